// Each primitive on the host. These take the values of a node's inputs, and return its own, for the
// caller to release. As on a device, a float16 result may be held unrounded, as float32.
#pragma once

#include "graph/host/array.h"

// A constant's extents are literals.
static inline struct shape node_shape(const struct node *node)
{
    return example_shape(&node->shape);
}

static inline enum dtype working_dtype(enum dtype dtype)
{
    return dtype == DTYPE_F16 ? DTYPE_F32 : dtype;
}

struct array host_pointwise(const struct node *node, const struct array *inputs);

struct array host_literal(const struct node *node, const struct array *inputs);
struct array host_iota(const struct node *node, const struct array *inputs);
struct array host_reshape(const struct node *node, const struct array *inputs);
struct array host_strided(const struct node *node, const struct array *inputs);
struct array host_pad(const struct node *node, const struct array *inputs);
struct array host_concat(const struct node *node, const struct array *inputs);
struct array host_gather(const struct node *node, const struct array *inputs);
struct array host_scatter(const struct node *node, const struct array *inputs);
// For PRIM_PACK and PRIM_UNPACK.
struct array host_fields(const struct node *node, const struct array *inputs);

struct array host_reduce(const struct node *node, const struct array *inputs);
struct array host_cumsum(const struct node *node, const struct array *inputs);
struct array host_topk(const struct node *node, const struct array *inputs);
// Fills `positions` with those of one line of an array of rank 3, in the order of PRIM_TOPK.
void rank_line(const struct array *array, int64_t number, bool largest, int32_t *positions);

struct array host_compact(const struct node *node, const struct array *inputs);
struct array host_suppress(const struct node *node, const struct array *inputs);

struct array host_pool(const struct node *node, const struct array *inputs);
struct array host_roi_pool(const struct node *node, const struct array *inputs);
struct array host_conv(const struct node *node, const struct array *inputs);
struct array host_matmul(const struct node *node, const struct array *inputs);
// Whether the product comes out row-major and in that dtype, and so can be made where it is wanted.
bool host_matmul_is_dense(const struct node *node, enum dtype dtype);
struct array host_matmul_in_place(const struct node *node, const struct array *inputs, void *out);
