#include "passes/factors.h"

#include "graph/build.h"
#include "graph/codes.h"
#include "graph/query.h"
#include "passes/root_pairs.h"

enum { MOST_SCALE_NODES = 24 };

static struct size last_extent(const struct node *node)
{
    return node->shape.rank ? node->shape.dims[node->shape.rank - 1] : SIZE(0);
}

static bool is_narrow_float(const struct node *node)
{
    return node->dtype == DTYPE_F32 || node->dtype == DTYPE_F16;
}

// Past reshapes that keep the rows, and casts between single and half.
static struct node *same_rows(struct node *node)
{
    while ((node->primitive == PRIM_RESHAPE || node_applies(node, SCALAR_CAST)) &&
           is_narrow_float(node) && is_narrow_float(node->inputs[0]) &&
           size_is(last_extent(node->inputs[0]), last_extent(node)))
        node = node->inputs[0];
    return node;
}

static bool sums_squares(const struct node *node, struct node *values)
{
    if (node->primitive != PRIM_REDUCE || node->reduce.op != SCALAR_ADD ||
        node->reduce.axes != 1U << (node->shape.rank - 1))
        return false;
    const struct node *squares = same_rows(node->inputs[0]);
    return node_applies(squares, SCALAR_MUL) && squares->inputs[0] == squares->inputs[1] &&
           same_rows(squares->inputs[0]) == same_rows(values);
}

// A copy with a hole for the sum, or NULL if it depends on anything else.
static struct node *of_squares(struct graph *graph, struct node *node, struct node *values,
                               int *budget)
{
    if (node_literal(node))
        return node;
    if (sums_squares(node, values))
        return ir_hole(graph, node);
    if (--*budget < 0 || node->is_constant || !is_narrow_float(node) ||
        (node->primitive != PRIM_POINTWISE && node->primitive != PRIM_RESHAPE))
        return NULL;
    struct node *inputs[3] = {0};
    for (int i = 0; i < node->input_count; i++)
        if (!(inputs[i] = of_squares(graph, node->inputs[i], values, budget)))
            return NULL;
    return ir_clone(graph, node, inputs);
}

// What the node spreads along its last axis, a value for each row; or NULL.
static struct node *spread_over_rows(const struct node *node)
{
    if (node->primitive != PRIM_STRIDED || node->is_constant)
        return NULL;
    struct node *rows = node->inputs[0];
    if (rows->shape.rank != node->shape.rank || !size_is(last_extent(rows), 1))
        return NULL;
    for (int axis = 0; axis < rows->shape.rank - 1; axis++)
        if (!size_is(rows->shape.dims[axis], node->shape.dims[axis]) ||
            (!size_is(rows->shape.dims[axis], 1) &&
             (node->strided.from[axis] != axis || node->strided.step[axis] != 1)))
            return NULL;
    return rows;
}

// Without gains, and in the shapes that they have in the graph.
static struct factors as_normalised(struct graph *graph, struct node *node)
{
    bool divides = node_applies(node, SCALAR_DIV);
    for (int i = 0; i < (divides ? 1 : node_applies(node, SCALAR_MUL) ? 2 : 0); i++) {
        struct node *values = node->inputs[i], *scales = spread_over_rows(node->inputs[1 - i]);
        if (!scales || !(scales = of_squares(graph, scales, values, &(int){MOST_SCALE_NODES})))
            continue;
        if (divides)
            scales = ir_binary(graph, SCALAR_DIV, ir_real(graph, scales->dtype, 1), scales);
        return (struct factors){same_rows(values), NULL, scales};
    }
    return (struct factors){0};
}

// One that is stored whole anyway.
static bool is_computed(const struct node *node)
{
    return !node->is_constant && node->primitive != PRIM_STRIDED;
}

static struct factors find_factors(struct graph *graph, struct node *left)
{
    struct node *node = same_rows(left);
    struct factors factors = as_normalised(graph, node);
    if (factors.values || !node_applies(node, SCALAR_MUL))
        return factors;
    struct node *const *sides = node->inputs;
    for (int i = 0; i < 2; i++) {
        if (sides[i]->is_constant)
            factors = as_normalised(graph, same_rows(sides[1 - i]));
        if (factors.values)
            return (struct factors){factors.values, sides[i], factors.scales};
    }
    bool is_gate =
        node->users == 1 && sides[0] != sides[1] && is_computed(sides[0]) && is_computed(sides[1]);
    return is_gate ? (struct factors){sides[0], sides[1], NULL} : factors;
}

struct factors factors_of(struct graph *graph, struct node *left)
{
    struct factors found = find_factors(graph, left);
    if (!found.values)
        return (struct factors){left, NULL, NULL};
    const struct size *dims = left->shape.dims;
    return (struct factors){ir_reshape(graph, found.values, left->shape),
                            ir_reshape(graph, found.gains, left->shape),
                            ir_reshape(graph, found.scales, EXTENTS(dims[0], dims[1]))};
}
