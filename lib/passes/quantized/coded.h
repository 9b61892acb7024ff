// Takes a quantised value apart, whatever views lie on it.
#pragma once

#include "graph/codes.h"

// Each has the value's shape.
struct coded {
    struct node *codes, *zero, *scale;
};

// False unless the node is a view of a SCALAR_DEQUANTIZE, or of its cast to float16.
bool coded_of(struct graph *graph, struct node *node, struct coded *coded);
// The same view of another tensor, of the shape of the view's input.
struct node *same_view(struct graph *graph, const struct node *view, struct node *x);
const struct node *under_views(const struct node *node);
// All the views that lie on a node, of another tensor of its shape.
struct node *same_views(struct graph *graph, const struct node *views, struct node *x);

// Whether all its elements are one, and that one.
bool is_uniform(const struct node *node);
struct node *as_scalar(struct graph *graph, struct node *uniform);
// Bit d is set unless the views show that the node is the same all along axis d.
unsigned axes_that_vary(const struct node *node);
// Whether it is the same within each aligned block of that many elements along the axis.
bool is_even_in_blocks(const struct node *node, int axis, int64_t block);
// Every steps[d]-th element along axis d, or only the first for a step of 0. It is taken from under
// the views where it can be, so that folding it does not spell out their repeats.
struct node *sampled(struct graph *graph, struct node *node, const int64_t *steps);

// Signed bytes as unsigned ones that are 128 more, or the reverse.
struct node *flipped(struct graph *graph, struct node *bytes);

static inline bool is_byte(enum dtype dtype)
{
    return dtype == DTYPE_I8 || dtype == DTYPE_U8;
}
