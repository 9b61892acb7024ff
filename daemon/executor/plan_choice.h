// Chooses a plan for a run, or asks for one that is missing.
//
// A graph asks for one plan at a time. To its "lacks" the front answers "planned", with an error or
// after the plan's "install".
#pragma once

#include "daemon/executor/queued_run.h"

// Gives the run the instance of a plan that accepts the graph's `shapes`, or sets about getting
// one.
enum admission plans_choose(struct run *run, struct error *error);
// For a run that has stopped with STEP_LACKS_PLAN.
void plans_pass_over(struct run *run);
void plans_on_planned(struct executor *executor, const msgpack_object *order);
// One and all that follow it. Accepts NULL.
void refusals_free(struct refusal *refusal);
