// Resampling: each result is a weighted sum of a few elements, its taps.
#pragma once

#include "ops/lowerings.h"

// The dtype in which values of this one are interpolated.
static inline enum dtype float_for(enum dtype dtype)
{
    return dtype == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32;
}

// The weight of a tap at a distance, which may be negative. `a` is the cubic's slope at 1.
struct node *linear_weights(struct call *call, struct node *distance);
struct node *cubic_weights(struct call *call, struct node *distance, double a);

// Tables of one shape. Their first axis runs over the taps, and the others are those of the tensor,
// or broadcast to them. A source outside the tensor reads as zero.
struct taps {
    struct node *sources, *weights;
};

// Resamples one axis of `x`, which takes the extent that the tables have there.
struct node *sum_taps(struct graph *graph, struct node *x, int axis, struct taps taps);
