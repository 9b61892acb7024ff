// Makes one product of a sum of two, as where a residual block's shortcut is a projection.
#pragma once

#include "graph/ir.h"

// A sum of two 1x1 convolutions becomes one, of their inputs' channels together. It saves a launch,
// and a tensor's trip through memory, for a family that reads the two inputs where they lie.
void merge_conv_sums(struct graph *graph);

// Whether the root is such a convolution. Its input is then a concat of two parts, each with whole
// vectors of eight channels.
static inline bool is_conv_sum(const struct node *root)
{
    return root->primitive == PRIM_CONV && root->inputs[0]->primitive == PRIM_CONCAT &&
           root->inputs[0]->prepares;
}
