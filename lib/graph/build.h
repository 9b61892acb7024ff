// Makes nodes, checking dtypes and shapes.
//
// A builder that fails sets graph->error and returns NULL; one that is given NULL returns NULL.
// So calls nest, and only the last result needs a check. A builder may return an existing node
// (a reshape to the same shape) or a simpler one: two strided maps become one, an empty result is
// an empty weight, a reduction or product over nothing is a broadcast literal, and a pointwise
// operation on literals is a literal. So no kernel sees an empty tensor. A node has fewer than
// 2^31 elements.
//
// Where sizes are open, what a builder checks becomes a condition of the plan. An open extent is at
// least 1 unless it depends on data, and may be 1; only the literal 1 is a unit axis.
#pragma once

#include "graph/ir.h"

struct graph *graph_new(struct arena *arena, struct error *error);
void graph_add_output(struct graph *graph, const char *name, struct node *node);

// The unchecked base of all builders. Copies `inputs`; attributes are left zero.
struct node *ir_node(struct graph *graph, enum primitive primitive, enum dtype dtype,
                     struct extents shape, struct node *const *inputs, int input_count);
// The same primitive, attributes and origin on other inputs of the same shapes.
struct node *ir_clone(struct graph *graph, const struct node *node, struct node *const *inputs);

struct node *ir_input(struct graph *graph, const char *name, enum dtype dtype,
                      struct extents shape);
// `data` must outlive the graph, and need not be aligned.
struct node *ir_weight(struct graph *graph, enum dtype dtype, struct extents shape,
                       const void *data);
struct node *ir_stored_weight(struct graph *graph, enum dtype dtype, struct extents shape,
                              struct stored stored);
// Rank-0 literals, converted to the dtype.
struct node *ir_real(struct graph *graph, enum dtype dtype, double value);
struct node *ir_integer(struct graph *graph, enum dtype dtype, int64_t value);
struct node *ir_literal(struct graph *graph, enum dtype dtype, union scalar value);
struct node *ir_zeros(struct graph *graph, enum dtype dtype, struct extents shape);
struct node *ir_iota(struct graph *graph, struct size count);
// A scalar of any dtype: a literal, unless the size is open.
struct node *ir_size(struct graph *graph, enum dtype dtype, struct size size);

// The value of an integer scalar, which the caller knows to lie within these bounds. Unless the
// node is constant, a run reads it from the device, between blocks of launches.
struct size ir_read_size(struct graph *graph, struct node *scalar, int64_t least, struct size most);
// An int32 scalar that is another each time a run comes to it. Seeded ones count from 0 for each
// handle.
struct node *ir_draw(struct graph *graph, bool is_seeded);

// These broadcast their operands as NumPy does.
struct node *ir_cast(struct graph *graph, struct node *x, enum dtype dtype);
struct node *ir_unary(struct graph *graph, enum scalar_op op, struct node *x);
struct node *ir_binary(struct graph *graph, enum scalar_op op, struct node *a, struct node *b);
struct node *ir_select(struct graph *graph, struct node *test, struct node *yes, struct node *no);

struct node *ir_reshape(struct graph *graph, struct node *x, struct extents shape);
struct node *ir_strided(struct graph *graph, struct node *x, struct extents shape,
                        const struct strided_map *map);
// Output axis d is input axis order[d].
struct node *ir_transpose(struct graph *graph, struct node *x, const int *order);
// `count` elements from `start`, `step` apart; all of them must exist.
struct node *ir_slice(struct graph *graph, struct node *x, int axis, struct size start,
                      struct size count, int64_t step);
#define ir_slice(graph, x, axis, start, count, step)                                               \
    ir_slice(graph, x, axis, SIZE(start), SIZE(count), step)
struct node *ir_broadcast(struct graph *graph, struct node *x, struct extents shape);
// Amounts are per axis and not negative.
struct node *ir_pad(struct graph *graph, struct node *x, const struct size *before,
                    const struct size *after, struct node *fill);
// These three add to the end of one axis: `count` of `fill`, as many zeros, or zeros up to a
// multiple.
struct node *ir_pad_end(struct graph *graph, struct node *x, int axis, struct size count,
                        struct node *fill);
struct node *ir_add_zeros(struct graph *graph, struct node *x, int axis, struct size count);
struct node *ir_pad_to_multiple(struct graph *graph, struct node *x, int axis, int64_t multiple);
struct node *ir_concat(struct graph *graph, struct node *const *parts, int count, int axis);
// The indices, int32 or int64, are broadcast to `shape`.
struct node *ir_gather(struct graph *graph, struct node *data, struct extents shape,
                       const struct gather_map *map, struct node *const *indices);

struct node *ir_reduce(struct graph *graph, enum scalar_op op, struct node *x, unsigned axes);
// e / sum(e) with e = exp(x - max(x)): the form in which attention is recognised.
struct node *ir_softmax(struct graph *graph, struct node *x, unsigned axes);

// The caller gives the output's size, since ceil mode lets windows pass the padding.
struct node *ir_pool(struct graph *graph, struct node *x, enum pool_kind kind,
                     const struct window *window, struct size height, struct size width);
struct node *ir_conv(struct graph *graph, struct node *x, struct node *weights,
                     const struct window *window, int64_t groups, enum conv_method method);
struct node *ir_matmul(struct graph *graph, struct node *a, struct node *b);
struct node *ir_cumsum(struct graph *graph, struct node *x);
struct node *ir_topk(struct graph *graph, struct node *x, struct size k, bool largest);
// `combine` is NULL to replace.
struct node *ir_scatter(struct graph *graph, struct node *data, struct node *rows,
                        struct node *updates, const enum scalar_op *combine);
