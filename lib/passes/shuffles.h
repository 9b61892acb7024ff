// Takes the shuffles of channels that follow a concat, as in ShuffleNet, into the weights of the
// convolutions on both sides, so that no data moves.
#pragma once

#include "graph/ir.h"

void fold_shuffles(struct graph *graph);
