#include "passes/layout.h"

struct preference {
    struct order order;
    int64_t weight; // the elements that another order would have to move
};

// How deep each axis lies in memory; -1 for an axis that has no say.
struct depths {
    int of[MAX_RANK];
};

static struct depths depths_of(const struct order *order, int rank)
{
    struct depths depths = {{0}};
    for (int i = 0; i < rank; i++)
        depths.of[order->axes[i]] = i;
    return depths;
}

// An axis with no say follows the one before it, so that the two can be merged later.
static struct order order_by_depth(struct depths depths, int rank)
{
    struct order order = order_row_major();
    for (int axis = 1; axis < rank; axis++) {
        if (depths.of[axis] < 0)
            depths.of[axis] = depths.of[axis - 1];
        int i = axis;
        for (; i > 0 && depths.of[order.axes[i - 1]] > depths.of[axis]; i--)
            order.axes[i] = order.axes[i - 1];
        order.axes[i] = axis;
    }
    return order;
}

static struct order through_map(const struct node *node, const int *from, const struct order *order)
{
    const struct extents *input = &node->inputs[0]->shape;
    struct depths inputs = depths_of(order, input->rank), depths;
    for (int axis = 0; axis < MAX_RANK; axis++)
        depths.of[axis] = -1;
    for (int axis = 0; axis < input->rank; axis++)
        if (from[axis] >= 0)
            depths.of[from[axis]] = inputs.of[axis];
    return order_by_depth(depths, node->shape.rank);
}

// An axis lies as deep as the input axis that its neighbouring elements differ on.
static struct order through_reshape(const struct node *node, const struct order *order)
{
    const struct extents *input = &node->inputs[0]->shape;
    struct depths inputs = depths_of(order, input->rank), depths = {{0}};
    int source = input->rank;
    struct size source_span = SIZE(1), stride = SIZE(1);
    for (int axis = node->shape.rank - 1; axis >= 0; axis--) {
        depths.of[axis] = -1;
        if (size_is(node->shape.dims[axis], 1))
            continue;
        while (source > 0 &&
               (size_divides(source_span, stride, NULL) || size_at_most(source_span, stride)))
            source_span = size_mul(source_span, input->dims[--source]);
        depths.of[axis] = inputs.of[source];
        stride = size_mul(stride, node->shape.dims[axis]);
    }
    return order_by_depth(depths, node->shape.rank);
}

static struct preference heaviest_input(const struct node *node, const struct preference *known)
{
    struct preference best = known[node->inputs[0]->id];
    for (int i = 1; i < node->input_count; i++)
        if (known[node->inputs[i]->id].weight > best.weight)
            best = known[node->inputs[i]->id];
    return best;
}

// A gather of the same rank, as a resize is, keeps its data's order for the roots after it. With
// none, it takes the outputs' order while the tensor is still small.
static struct order through_gather(const struct node *node, const struct order *order,
                                   bool reaches_root)
{
    bool keeps = reaches_root && node->shape.rank == node->inputs[0]->shape.rank;
    return keeps ? *order : order_row_major();
}

static bool *find_paths_to_roots(struct arena *arena, const struct graph *graph)
{
    bool *reaches_root = arena_new(arena, bool, (size_t)graph->nodes.count);
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        const struct node *node = graph->nodes.items[id];
        for (int i = 0; i < node->input_count; i++)
            reaches_root[node->inputs[i]->id] |=
                reaches_root[id] || node->primitive == PRIM_SCHEDULED;
    }
    return reaches_root;
}

static struct preference preference_of(const struct node *node, const struct preference *known,
                                       bool reaches_root)
{
    if (node->is_constant || node->primitive == PRIM_IOTA || node->primitive == PRIM_SIZE ||
        node->primitive == PRIM_RESIDENT)
        return (struct preference){order_row_major(), 0};
    if (node->primitive == PRIM_SCHEDULED)
        return (struct preference){order_row_major(), 2 * typical_count(node)};
    if (node->input_count == 0)
        return (struct preference){order_row_major(), typical_count(node)};
    if (node->primitive == PRIM_POINTWISE || node->primitive == PRIM_CONCAT)
        return heaviest_input(node, known);
    struct preference input = known[node->inputs[0]->id];
    if (node->primitive == PRIM_RESHAPE)
        input.order = through_reshape(node, &input.order);
    else if (node->primitive == PRIM_STRIDED)
        input.order = through_map(node, node->strided.from, &input.order);
    else if (node->primitive == PRIM_GATHER)
        input.order = through_gather(node, &input.order, reaches_root);
    if (input.weight > 2 * typical_count(node))
        input.weight = 2 * typical_count(node);
    return input;
}

struct order *choose_layouts(const struct graph *graph)
{
    size_t count = (size_t)graph->nodes.count;
    struct order *orders = arena_new(graph->arena, struct order, count);
    struct arena scratch = {0};
    struct preference *known = arena_new(&scratch, struct preference, count);
    const bool *reaches_root = find_paths_to_roots(&scratch, graph);
    for (size_t id = 0; id < count; id++) {
        known[id] = preference_of(graph->nodes.items[id], known, reaches_root[id]);
        orders[id] = known[id].order;
    }
    arena_free(&scratch);
    return orders;
}
