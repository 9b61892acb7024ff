// Takes a very long sum in parts, which a reduction then combines. A work-group never shares one
// result's terms with another, so its time would otherwise grow with their number.
#pragma once

#include "graph/build.h"

// The most terms of one result that a product, a convolution or a pool may have.
enum { MOST_TERMS = 1 << 16 };

// Equal parts of an axis, from `start` on.
struct parts {
    int64_t start;
    struct size count;
    int64_t size;
};

// Parts of at most `most`. They cover the extent if it has a divisor that is not much smaller.
struct parts equal_parts(int64_t extent, int64_t most);
// What those leave of the extent, as one part, whose size may be 0.
struct parts last_part(struct parts parts, int64_t extent);
// The parts of x, with the axis turned into two: the part, then the place in it.
struct node *ir_parts(struct graph *graph, struct node *x, int axis, struct parts parts);

// The same for an open axis, which is first padded with `fill` to whole parts.
struct node *ir_padded_parts(struct graph *graph, struct node *x, int axis, int64_t size,
                             struct node *fill);

// Only the taps that meet the input count, at any size.
int64_t pool_terms(const struct node *pool);

// Each takes a root of over MOST_TERMS terms, and gives a node of the same value.
struct node *product_in_parts(struct graph *graph, const struct node *product);
struct node *conv_in_parts(struct graph *graph, const struct node *conv);
struct node *pool_in_parts(struct graph *graph, const struct node *pool);
