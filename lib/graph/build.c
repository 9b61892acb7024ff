// Graphs, bare nodes and leaves.
#include "graph/build.h"

#include "graph/checks.h"
#include "graph/query.h"
#include "graph/scalar.h"

struct graph *graph_new(struct arena *arena, struct error *error)
{
    struct graph *graph = arena_new(arena, struct graph, 1);
    graph->arena = arena;
    graph->error = error;
    return graph;
}

void graph_add_output(struct graph *graph, const char *name, struct node *node)
{
    list_push(graph->arena, &graph->outputs, (struct port){.name = name, .node = node});
}

static bool all_present(struct node *const *nodes, int count)
{
    for (int i = 0; i < count; i++)
        if (!nodes[i])
            return false;
    return true;
}

static struct node *add_node(struct graph *graph, const struct node *model,
                             struct node *const *inputs)
{
    if (!all_present(inputs, model->input_count))
        return NULL;
    // Right before the node, and so beside its first fields.
    struct node **own_inputs = arena_new(graph->arena, struct node *, (size_t)model->input_count);
    struct node *node = arena_copy(graph->arena, model, sizeof *model);
    node->inputs = own_inputs;
    for (int i = 0; i < node->input_count; i++)
        node->inputs[i] = inputs[i];
    for (int axis = node->shape.rank; axis < MAX_RANK; axis++)
        node->shape.dims[axis] = SIZE(0);
    node->is_constant = node_computes_constant(node);
    node->id = graph->nodes.count;
    node->users = 0;
    list_push(graph->arena, &graph->nodes, node);
    return node;
}

struct node *ir_node(struct graph *graph, enum primitive primitive, enum dtype dtype,
                     struct extents shape, struct node *const *inputs, int input_count)
{
    // An initialiser would zero only the first member of the attributes' union.
    static const struct node blank;
    struct node model = blank;
    model.primitive = primitive;
    model.dtype = dtype;
    model.shape = shape;
    model.input_count = input_count;
    model.origin = graph->origin;
    return add_node(graph, &model, inputs);
}

struct node *ir_clone(struct graph *graph, const struct node *node, struct node *const *inputs)
{
    struct node *clone = node ? add_node(graph, node, inputs) : NULL;
    if (clone && clone->primitive != PRIM_WEIGHT)
        clone->data = NULL;
    return clone;
}

struct node *ir_input(struct graph *graph, const char *name, enum dtype dtype, struct extents shape)
{
    struct node *node = checked_node(graph, PRIM_INPUT, dtype, shape, NULL, 0);
    if (!node)
        return NULL;
    node->input_index = graph->inputs.count;
    list_push(graph->arena, &graph->inputs, (struct port){.name = name, .node = node});
    return node;
}

struct node *ir_weight(struct graph *graph, enum dtype dtype, struct extents shape,
                       const void *data)
{
    static const int64_t nothing;
    if (!check_shape(graph, &shape))
        return NULL;
    struct node *node = ir_node(graph, PRIM_WEIGHT, dtype, shape, NULL, 0);
    node->data = size_is(node_count(node), 0) ? &nothing : data;
    return node;
}

struct node *ir_stored_weight(struct graph *graph, enum dtype dtype, struct extents shape,
                              struct stored stored)
{
    struct node *node = ir_weight(graph, dtype, shape, NULL);
    if (node)
        node->stored = stored;
    return node;
}

struct node *ir_literal(struct graph *graph, enum dtype dtype, union scalar value)
{
    struct node *node = ir_node(graph, PRIM_LITERAL, dtype, (struct extents){0}, NULL, 0);
    node->literal = scalar_cast(value, dtype, dtype);
    return node;
}

struct node *ir_real(struct graph *graph, enum dtype dtype, double value)
{
    return ir_literal(graph, dtype, scalar_cast((union scalar){.real = value}, DTYPE_F64, dtype));
}

struct node *ir_integer(struct graph *graph, enum dtype dtype, int64_t value)
{
    return ir_literal(graph, dtype,
                      scalar_cast((union scalar){.integer = value}, DTYPE_I64, dtype));
}

struct node *ir_zeros(struct graph *graph, enum dtype dtype, struct extents shape)
{
    return ir_broadcast(graph, ir_integer(graph, dtype, 0), shape);
}

struct node *ir_iota(struct graph *graph, struct size count)
{
    return checked_node(graph, PRIM_IOTA, DTYPE_I32, EXTENTS(count), NULL, 0);
}

struct node *ir_size(struct graph *graph, enum dtype dtype, struct size size)
{
    if (!size.open)
        return ir_integer(graph, dtype, size.literal);
    struct node *node = ir_node(graph, PRIM_SIZE, DTYPE_I64, (struct extents){0}, NULL, 0);
    node->size = size;
    return ir_cast(graph, node, dtype);
}
