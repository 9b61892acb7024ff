// A problem by itself, as a graph that the tuner can time and check.
#include "codegen/family.h"
#include "codegen/planner.h"
#include "graph/query.h"
#include "graph/recurrence.h"
#include "graph/scalar.h"
#include "passes/position.h"

#include <math.h>

// Scaled so that sums over `depth` of them stay near 1, and so within a half's range.
static struct node *seeded_weight(struct graph *graph, enum dtype dtype,
                                  const struct extents *shape, int64_t depth)
{
    int64_t count = extents_count(shape).literal;
    void *data = arena_alloc(graph->arena, (size_t)count, dtype_size(dtype));
    double scale = dtype_is_float(dtype) ? 1 / sqrt((double)depth) : 4;
    uint32_t state = (uint32_t)graph->nodes.count;
    for (int64_t i = 0; i < count; i++) {
        state = state * 1664525U + 1013904223U;
        union scalar value = {.real = ((double)(state >> 8) / (1 << 23) - 1) * scale};
        scalar_store(data, dtype, i, scalar_cast(value, DTYPE_F64, dtype));
    }
    return ir_weight(graph, dtype, *shape, data);
}

static int64_t depth_of(const struct node *root)
{
    switch (root->primitive) {
    case PRIM_CONV:
        return typical_count(root->inputs[1]) / root->shape.dims[3].literal;
    case PRIM_MATMUL:
        return size_typical(root->inputs[0]->shape.dims[2]);
    case PRIM_RECURRENCE:
        return root->inputs[RECURRENCE_WEIGHTS]->shape.dims[1].literal;
    default:
        return 1;
    }
}

// Quantised weights are decoded in the same way, from seeded codes and scales.
static struct node *decoded_alike(struct graph *graph, const struct node *node, int64_t depth)
{
    if (node->is_constant && !node_literal(node) && !is_affine_view(node))
        return seeded_weight(graph, node->dtype, &node->shape, depth);
    struct node *inputs[MAX_OPERANDS];
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = decoded_alike(graph, node->inputs[i], depth);
    return ir_clone(graph, node, inputs);
}

static struct node *stand_in(struct graph *graph, const struct node *root, int number, bool half)
{
    const struct node *operand = root->inputs[number];
    enum dtype dtype = half ? DTYPE_F16 : operand->dtype;
    if (root->primitive == PRIM_ATTENTION && number == 3)
        return ir_node(graph, PRIM_HOLE, dtype, operand->shape, NULL, 0);
    if (number == 1 && root->encoding.bits)
        return ir_cast(graph, decoded_alike(graph, operand, 64 * depth_of(root)), dtype);
    if (!operand->is_constant)
        return ir_input(graph, arena_printf(graph->arena, "x%d", graph->inputs.count), dtype,
                        operand->shape);
    return seeded_weight(graph, dtype, &operand->shape, depth_of(root));
}

static struct node *root_alone(struct graph *graph, const struct node *root, struct node *first,
                               bool half)
{
    struct node *inputs[MAX_OPERANDS] = {first};
    for (int i = first ? 1 : 0; i < root->input_count; i++)
        inputs[i] = stand_in(graph, root, i, half);
    struct node *copy = ir_clone(graph, root, inputs);
    if (copy && half)
        copy->dtype = DTYPE_F16;
    return copy;
}

struct graph *problem_graph(struct arena *arena, const struct problem *problem, struct error *error)
{
    struct graph *graph = graph_new(arena, error);
    graph->sizes = problem->sizes;
    struct node *between = NULL;
    if (problem->inner) {
        between = root_alone(graph, problem->inner, NULL, problem->half);
        if (between)
            between = ir_binary(graph, SCALAR_MAX, between, ir_real(graph, between->dtype, 0));
        if (!between)
            return NULL;
    }
    struct node *result = root_alone(graph, problem->root, between, problem->half);
    if (!result)
        return NULL;
    graph_add_output(graph, "y", result);
    graph_sort(graph);
    return graph;
}
