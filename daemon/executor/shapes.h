// The shapes of a run whose turn has come: its inputs', its state's and its outputs'.
#pragma once

#include "daemon/executor/queued_run.h"

// Sets the graph's `shapes` to the run's, with the state as the run would find it.
bool shapes_gather(const struct run *run, struct error *error);
// These two add those to an error, which returns false, and to a message.
bool shapes_blame(const struct installed_graph *graph, struct error *error);
void shapes_put_example(struct message *message, const struct run *run);
// The rest are for a run whose instance has been given its sizes.
const struct plan_port *shapes_port_of(const struct run *run, const struct placed_port *tensor);
bool shapes_check_limit(const struct run *run, struct error *error);
// Before a run, `are_known` is false, and sizes from data put the check off.
bool shapes_check_rooms(const struct run *run, bool are_known, struct error *error);
void shapes_put_outputs(struct message *message, const struct run *run);
// Once it has succeeded. Returns the state's length, or -1 if none has an axis.
int64_t shapes_keep_state(const struct run *run);
