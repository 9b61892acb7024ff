// The left side of a matrix product as factors that its kernel can multiply itself, so that a gate
// or an RMS norm takes no step of its own.
#pragma once

#include "graph/ir.h"

struct factors {
    struct node *values, *gains; // of the left side's shape; the second may be NULL
    // [batch, rows], or NULL: a pointwise function of a hole, which stands for the sum of the
    // squares of a row of the values.
    struct node *scales;
};

// Where it has no such form, the values are the left side itself.
struct factors factors_of(struct graph *graph, struct node *left);
