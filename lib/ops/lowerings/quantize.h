// What the quantised operators share.
#pragma once

#include "graph/codes.h"
#include "ops/lowerings.h"

// The last two broadcast against the codes. A member is NULL where it could not be made.
struct quantized {
    struct node *codes, *zero_point, *scale;
};

enum { PER_TENSOR = -1 };

// The input `operand` with its `operand`_zero_point and `operand`_scale, which are 0 and 1 if
// absent. Each is a scalar, or varies along `axis`. Where that is an axis of a batch of matrices,
// each matrix may have its own.
struct quantized read_quantized(struct call *call, const char *operand, int axis);
// To uint8, over the range that x has in this run.
struct quantized quantize_dynamically(struct call *call, struct node *x);
// The zero points of constant codes of so many bits, as a literal if all are the middle code.
struct node *literal_if_centred(struct graph *graph, struct node *zero_point, int bits);
// A view that has each element of `axis` for `block` of `extent` codes. A scalar stays one.
struct node *spread_over_blocks(struct graph *graph, struct node *given, int axis, int64_t block,
                                struct size extent);

static inline struct node *dequantized(struct graph *graph, struct quantized x)
{
    return ir_dequantize(graph, x.codes, x.zero_point, x.scale);
}

static inline struct node *quantized_to(struct graph *graph, struct node *x, struct node *scale,
                                        struct node *zero_point)
{
    return ir_quantize(graph, ir_binary(graph, SCALAR_DIV, x, scale), zero_point);
}
