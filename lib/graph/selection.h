// Builders of the roots that yield a selection; see ir.h.
#pragma once

#include "graph/build.h"

// Where a bool tensor is true, in row-major order.
struct node *ir_compact(struct graph *graph, struct node *mask);

// The inputs of PRIM_SUPPRESS. The last three have one element each.
enum {
    SUPPRESS_SCORES,      // float32 [batches, classes, boxes]
    SUPPRESS_BOXES,       // float32 [batches, boxes, 4]
    SUPPRESS_LIMIT,       // int64: how many boxes each class may keep
    SUPPRESS_OVERLAP,     // float32: a kept box drops those whose intersection over union is higher
    SUPPRESS_LEAST_SCORE, // float32, or NULL: only higher scores count
    SUPPRESS_INPUTS,
};

// The scores of the boxes that are kept, class by class, each in the order of PRIM_TOPK.
struct node *ir_suppress(struct graph *graph, struct node *const inputs[SUPPRESS_INPUTS],
                         bool is_centred);

// A selection's positions alone, with a length that is read from it.
struct node *ir_selected(struct graph *graph, struct node *selection);
