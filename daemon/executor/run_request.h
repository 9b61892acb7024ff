// Checks a `run` request, whichever way it came, and finds its tensors.
#pragma once

#include "daemon/executor/queued_run.h"

// False for one that is refused to its user, or could not be restored.
bool graph_can_run(const struct installed_graph *graph, struct error *error);
// The run holds nothing yet.
struct run *run_from_request(struct session *session, const msgpack_object *request,
                             int64_t received_ns, struct error *error);
