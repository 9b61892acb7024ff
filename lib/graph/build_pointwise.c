// Pointwise nodes, and the broadcasting of their operands.
#include "graph/checks.h"
#include "graph/codes.h"
#include "graph/query.h"
#include "graph/scalar.h"

enum { MOST_OPERANDS = 3 };

struct operation {
    enum scalar_op op;
    enum dtype dtype; // of the result
    int count;
    struct node *operands[MOST_OPERANDS];
};

static bool widen_to_hold(struct graph *graph, struct extents *shape, const struct extents *other)
{
    struct extents wide = shape->rank >= other->rank ? *shape : *other;
    const struct extents *narrow = shape->rank >= other->rank ? other : shape;
    for (int axis = 0; axis < narrow->rank; axis++) {
        struct size *extent = &wide.dims[axis + wide.rank - narrow->rank];
        if (!decide_broadcast(*extent, narrow->dims[axis], extent))
            return fail(graph->error, ERROR_INVALID_GRAPH, "shapes %s and %s do not broadcast",
                        extents_text(shape).string, extents_text(other).string);
    }
    *shape = wide;
    return true;
}

// The shape with extent 1 wherever every operand is a broadcast.
static struct extents varying_part(const struct operation *operation, struct extents shape)
{
    unsigned varying = 0;
    for (int i = 0; i < operation->count; i++) {
        const struct node *operand = operation->operands[i];
        varying |= node_varying_axes(operand) << (shape.rank - operand->shape.rank);
    }
    for (int axis = 0; axis < shape.rank; axis++)
        if (!(varying >> axis & 1))
            shape.dims[axis] = SIZE(1);
    return shape;
}

// Broadcasts `x` to `shape`, or cuts short its own broadcasts where `shape` has extent 1.
static struct node *fit(struct graph *graph, struct node *x, struct extents shape)
{
    struct strided_map map = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        map.from[axis] = axis + shape.rank - x->shape.rank;
        map.step[axis] = !size_is(x->shape.dims[axis], 1);
    }
    return ir_strided(graph, x, shape, &map);
}

// NULL unless every operand is a literal.
static struct node *apply_to_literals(struct graph *graph, const struct operation *operation)
{
    union scalar values[MOST_OPERANDS] = {0};
    for (int i = 0; i < operation->count; i++) {
        const struct node *literal = node_literal(operation->operands[i]);
        if (!literal)
            return NULL;
        values[i] = literal->literal;
    }
    enum dtype from = operation->operands[0]->dtype;
    return ir_literal(graph, operation->dtype,
                      scalar_evaluate(operation->op, from, operation->dtype, values));
}

static struct node *apply_in_shape(struct graph *graph, const struct operation *operation,
                                   struct extents shape)
{
    struct node *inputs[MOST_OPERANDS];
    for (int i = 0; i < operation->count; i++) {
        inputs[i] = fit(graph, operation->operands[i], shape);
        if (!inputs[i])
            return NULL;
    }
    struct node *node =
        checked_node(graph, PRIM_POINTWISE, operation->dtype, shape, inputs, operation->count);
    if (node)
        node->op = operation->op;
    return node;
}

static struct node *apply(struct graph *graph, const struct operation *operation)
{
    struct extents shape = {0};
    for (int i = 0; i < operation->count; i++)
        if (!widen_to_hold(graph, &shape, &operation->operands[i]->shape))
            return NULL;
    if (!check_shape(graph, &shape))
        return NULL;
    if (size_is(extents_count(&shape), 0))
        return ir_weight(graph, operation->dtype, shape, NULL);
    struct node *result = apply_to_literals(graph, operation);
    if (!result)
        result = apply_in_shape(graph, operation, varying_part(operation, shape));
    return ir_broadcast(graph, result, shape);
}

static bool check_op(struct graph *graph, enum scalar_op op, int arity, enum dtype dtype)
{
    if (op == SCALAR_CAST || scalar_op_arity(op) != arity)
        return fail(graph->error, ERROR_INTERNAL, "%s is not an operation on %d operands",
                    scalar_op_name(op), arity);
    return scalar_op_takes(op, dtype) ||
           fail(graph->error, ERROR_INVALID_GRAPH, "%s does not take %s", scalar_op_name(op),
                dtype_name(dtype));
}

struct node *ir_cast(struct graph *graph, struct node *x, enum dtype dtype)
{
    if (!x || x->dtype == dtype)
        return x;
    return apply(graph, &(struct operation){SCALAR_CAST, dtype, 1, {x}});
}

struct node *ir_unary(struct graph *graph, enum scalar_op op, struct node *x)
{
    if (!x || !check_op(graph, op, 1, x->dtype))
        return NULL;
    return apply(graph, &(struct operation){op, x->dtype, 1, {x}});
}

struct node *ir_binary(struct graph *graph, enum scalar_op op, struct node *a, struct node *b)
{
    if (!a || !b || !check_same_dtype(graph, a, b) || !check_op(graph, op, 2, a->dtype))
        return NULL;
    enum dtype dtype = scalar_op_compares(op) ? DTYPE_BOOL : a->dtype;
    return apply(graph, &(struct operation){op, dtype, 2, {a, b}});
}

struct node *ir_select(struct graph *graph, struct node *test, struct node *yes, struct node *no)
{
    if (!test || !yes || !no || !check_same_dtype(graph, yes, no))
        return NULL;
    if (test->dtype != DTYPE_BOOL)
        return refuse(graph, "a condition must be bool, not %s", dtype_name(test->dtype));
    return apply(graph, &(struct operation){SCALAR_SELECT, yes->dtype, 3, {test, yes, no}});
}

struct node *ir_quantize(struct graph *graph, struct node *steps, struct node *zero_point)
{
    if (!steps || !zero_point)
        return NULL;
    return apply(graph,
                 &(struct operation){SCALAR_QUANTIZE, zero_point->dtype, 2, {steps, zero_point}});
}

struct node *ir_dequantize(struct graph *graph, struct node *codes, struct node *zero_point,
                           struct node *scale)
{
    if (!codes || !zero_point || !scale || !check_same_dtype(graph, codes, zero_point))
        return NULL;
    return apply(
        graph, &(struct operation){SCALAR_DEQUANTIZE, scale->dtype, 3, {codes, zero_point, scale}});
}

struct node *ir_multiply_add(struct graph *graph, struct node *a, struct node *b, struct node *c)
{
    return a && b && c
               ? apply(graph, &(struct operation){SCALAR_MULTIPLY_ADD, a->dtype, 3, {a, b, c}})
               : NULL;
}

struct node *ir_look_up(struct graph *graph, struct node *bytes, struct node *table)
{
    struct node *first = ir_reshape(graph, ir_slice(graph, ir_resident(graph, table), 0, 0, 1, 1),
                                    (struct extents){0});
    return bytes && first
               ? apply(graph, &(struct operation){SCALAR_LOOK_UP, table->dtype, 2, {bytes, first}})
               : NULL;
}
