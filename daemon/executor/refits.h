// Grows a graph's workspace when a run needs more, and shrinks it once that has lain unused.
//
// The front keeps the accounts. To grow, the executor says "reserve", with an ample and an exact
// size, and the front's "reserved" grants one or neither. After each refit, "holds" gives the rest
// back. No run of the graph begins meanwhile.
#pragma once

#include "daemon/executor/queued_run.h"

// Sets about giving the graph's workspace what it needs.
void refit_grow(struct run *run);
void refit_on_reserved(struct executor *executor, const msgpack_object *order);
// Call when it may have come to hold more than it needs.
void refit_watch(struct executor *executor, struct installed_graph *graph);
void refit_shrink_if_due(struct executor *executor, struct installed_graph *graph, int64_t now_ns);
void refits_review(struct executor *executor);
