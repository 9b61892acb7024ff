// Gives graphs and their plans to the executor: as the last step of a load, when a run lacks a
// plan, and again to each new executor. A plan whose binaries the driver cannot use is first
// rebuilt by a helper.
#pragma once

#include "daemon/front/handles.h"

// Gives a compiled graph its handle, and replies to the load once it is installed.
bool install_submit(const struct ticket *ticket, const struct load_options *options,
                    const msgpack_object *compiled, struct descriptor *executable,
                    struct error *error);
// Gives a new executor the connection's buffers and graphs.
void install_restore(struct connection *connection);
// Gives the graph the plan that it lacked.
bool install_late_plan(struct loaded_graph *graph, const msgpack_object *compiled,
                       struct descriptor *executable, struct error *error);
// Tells the executor that it has had the plan, or with an error, why there will be none.
void install_end_planning(struct loaded_graph *graph, const struct error *error);
// What the executor says of a plan: "installed", "dropped", "stale" or "wanted". Returns the plan
// if it must be rebuilt.
struct loaded_plan *install_on_news(const msgpack_object *news, bool *is_wanted);
// The end of a rebuild, for the target of that generation. One of the last two is NULL.
void install_on_rebuilt(struct loaded_plan *plan, int64_t generation, struct descriptor *executable,
                        const struct error *error);
// By its serial number. NULL if it has gone.
struct loaded_plan *install_find(int64_t serial);
