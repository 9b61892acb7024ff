// Graphs: each is known by its ports as soon as it is ordered, and can run once a plan is
// installed.
#pragma once

#include "daemon/executor/session.h"

void session_add_graph(struct session *session, const msgpack_object *order);
// These answer the call once the graph's first plan is settled, and once the graph is freed.
void session_await_graph(struct session *session, int64_t handle, int64_t call);
void session_unload(struct session *session, int64_t handle, int64_t call);
