// Matrix products.
#include "ops/lowerings.h"

#include <math.h>

// The axes before the matrices, broadcast against each other.
static bool batch_shape(struct graph *graph, const struct node *a, const struct node *b,
                        struct extents *batch)
{
    *batch = (struct extents){.rank = (int)max64(a->shape.rank, b->shape.rank) - 2};
    for (int axis = 0; axis < batch->rank; axis++) {
        int in_a = axis - batch->rank + a->shape.rank - 2;
        int in_b = axis - batch->rank + b->shape.rank - 2;
        struct size left = in_a < 0 ? SIZE(1) : a->shape.dims[in_a];
        struct size right = in_b < 0 ? SIZE(1) : b->shape.dims[in_b];
        if (!decide_broadcast(left, right, &batch->dims[axis]))
            return refuse(graph, "the batches of shapes %s and %s do not broadcast", SHAPE_OF(a),
                          SHAPE_OF(b));
    }
    return check_shape(graph, batch);
}

static struct extents with_matrix(struct extents batch, struct size rows, struct size columns)
{
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = columns;
    return batch;
}

static struct node *as_batch(struct graph *graph, struct node *x, const struct extents *batch)
{
    struct size rows = x->shape.dims[x->shape.rank - 2], columns = x->shape.dims[x->shape.rank - 1];
    return ir_reshape(graph, ir_broadcast(graph, x, with_matrix(*batch, rows, columns)),
                      EXTENTS(extents_count(batch), rows, columns));
}

struct node *matrix_product(struct graph *graph, struct node *a, struct node *b)
{
    struct extents batch;
    if (!a || !b || !batch_shape(graph, a, b, &batch))
        return NULL;
    struct size rows = a->shape.dims[a->shape.rank - 2], depth = a->shape.dims[a->shape.rank - 1];
    struct size columns = b->shape.dims[b->shape.rank - 1];
    if (!decide_equal(b->shape.dims[b->shape.rank - 2], depth))
        return refuse(graph, "cannot multiply matrices of shapes %s and %s", SHAPE_OF(a),
                      SHAPE_OF(b));
    if (size_is(extent_between(&b->shape, 0, b->shape.rank - 2), 1)) {
        // One matrix serves the whole batch, which makes it one tall product.
        a = ir_reshape(graph, a, EXTENTS(1, size_mul(extents_count(&batch), rows), depth));
        b = ir_reshape(graph, b, EXTENTS(1, depth, columns));
    } else {
        a = as_batch(graph, a, &batch);
        b = as_batch(graph, b, &batch);
    }
    return ir_reshape(graph, ir_matmul(graph, a, b), with_matrix(batch, rows, columns));
}

struct node *without_vectors_axes(struct graph *graph, struct node *y, const struct node *a,
                                  const struct node *b)
{
    if (!y)
        return NULL;
    unsigned added = (a->shape.rank == 1 ? 1U : 0) | (b->shape.rank == 1 ? 2U : 0);
    return ir_reshape(graph, y, without_axes(&y->shape, added << (y->shape.rank - 2)));
}

struct node *product_of_any_rank(struct graph *graph, struct node *a, struct node *b)
{
    if (!a || !b)
        return NULL;
    struct node *y = matrix_product(graph, a->shape.rank == 1 ? along_axis(graph, a, 1, 2) : a,
                                    b->shape.rank == 1 ? along_axis(graph, b, 0, 2) : b);
    return without_vectors_axes(graph, y, a, b);
}

struct node *lower_matmul(struct call *call)
{
    struct node *a = call_input(call, "a"), *b = call_input(call, "b");
    if (!check_least_rank(call, a, 1) || !check_least_rank(call, b, 1))
        return NULL;
    return product_of_any_rank(call->graph, a, b);
}

struct node *transposed_if(struct call *call, struct node *x, const char *flag)
{
    int rank = x ? x->shape.rank : 0;
    return call_int(call, flag) && rank > 1 ? move_axis(call->graph, x, rank - 1, rank - 2) : x;
}

static struct node *scaled(struct graph *graph, struct node *x, enum dtype dtype, double factor)
{
    x = ir_cast(graph, x, dtype);
    return factor == 1 ? x : ir_binary(graph, SCALAR_MUL, x, ir_real(graph, dtype, factor));
}

struct node *lower_gemm(struct call *call)
{
    struct graph *graph = call->graph;
    const struct node *a = call_input(call, "a");
    if (!(call->schema->opset < 29 ? check_rank(graph, "'a'", a, 2)
                                   : check_least_rank(call, a, 1)) ||
        !check_rank(graph, "'b'", call_input(call, "b"), 2))
        return NULL;
    struct node *y =
        product_of_any_rank(graph, transposed_if(call, call_input(call, "a"), "transA"),
                            transposed_if(call, call_input(call, "b"), "transB"));
    double alpha = call_real(call, "alpha"), beta = call_real(call, "beta");
    bool is_whole = alpha == floor(alpha) && beta == floor(beta);
    enum dtype dtype = is_whole || call->dtype == DTYPE_F64 ? call->dtype : DTYPE_F32;
    y = scaled(graph, y, dtype, alpha);
    if (y && call_has(call, "c") && beta != 0) {
        struct node *c = scaled(graph, call_input(call, "c"), dtype, beta);
        y = ir_binary(graph, SCALAR_ADD, y, ir_broadcast(graph, c, y->shape));
    }
    return ir_cast(graph, y, call->dtype);
}

// `batch_flag` says that the matrices' rows lie along the first axis.
static struct node *fused_operand(struct call *call, const char *name, const char *flag,
                                  const char *batch_flag)
{
    struct node *x = call_input(call, name);
    if (!check_least_rank(call, x, call_int(call, batch_flag) ? 3 : 1))
        return NULL;
    if (call_int(call, batch_flag))
        x = move_axis(call->graph, x, 0, x->shape.rank - 2);
    return transposed_if(call, x, flag);
}

struct node *lower_fused_matmul(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *y = product_of_any_rank(graph, fused_operand(call, "a", "transA", "transBatchA"),
                                         fused_operand(call, "b", "transB", "transBatchB"));
    double alpha = call_real(call, "alpha");
    enum dtype dtype = alpha == 1 || call->dtype == DTYPE_F64 ? call->dtype : DTYPE_F32;
    return ir_cast(graph, scaled(graph, y, dtype, alpha), call->dtype);
}
