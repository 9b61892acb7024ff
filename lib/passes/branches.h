// Parallel branches of a convolutional network. In a chain, launches that are neighbours and do not
// read each other run at the same time.
#pragma once

#include "graph/ir.h"

// By id: how many roots lie on the longest way to a node, itself included. No node is put far
// before those that precede it, since its result would then have to be kept.
int *branch_depths(struct arena *arena, const struct graph *graph);

// Sorts a scheduled graph by those depths, if it has convolutions.
void interleave_branches(struct graph *graph);
