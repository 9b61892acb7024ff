// Admits loads and rebuilds to the queue, and gives them helpers as the lanes allow.
#pragma once

#include "daemon/front/handles.h"

void loads_init(void);
bool load_submit(const struct ticket *ticket, const struct request *request, struct error *error);
// Queues the graph for a helper, unless it is queued already.
void loads_rebuild(struct loaded_graph *graph, bool is_wanted);
void loads_cancel_rebuild(const struct loaded_graph *graph);
void loads_fail_all(const struct error *error);
void loads_cancel(struct connection *connection);
int loads_building(void);
