// Admits loads, late plans and rebuilds to the queue, and gives them helpers as the lanes allow.
#pragma once

#include "daemon/front/handles.h"

void loads_init(void);
bool load_submit(const struct ticket *ticket, const struct request *request, struct error *error);
// Sees to a plan for the sizes in `example`, or to the reason why there is none.
void loads_add_plan(struct loaded_graph *graph, const msgpack_object *example);
// Queues the plan for a helper, unless it is queued already.
void loads_rebuild(struct loaded_plan *plan, bool is_wanted);
// Ends those that start from the plan.
void loads_cancel_for(const struct loaded_plan *plan);
void loads_fail_all(const struct error *error);
void loads_cancel(struct connection *connection);
int loads_building(void);
