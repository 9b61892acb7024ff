#pragma once

#include "graph/flow/control.h"

// As ir_loop, with the first trip written out before a loop of the others. A sum that starts as
// one element broadcasts only in that trip, and no one body could serve it and the rest.
bool peel_first_trip(struct graph *graph, struct loop *loop, struct size has_trips);
