// Lets a large batch's first layers run while the rest of it is still on its way to the device.
#pragma once

#include "base/target.h"
#include "graph/ir.h"

// Cuts the largest input along its first axis, and repeats the first layers for each piece, for
// about as long as the next takes to arrive. A piece is a PRIM_INPUT with an `input_start`.
bool cut_batch_into_pieces(struct graph *graph, const struct target *target, bool half);
