#include "passes/tables.h"

#include "graph/build.h"
#include "graph/codes.h"
#include "passes/halves.h"
#include "passes/position.h"
#include "passes/stage.h"

bool picks_rows(const struct node *node)
{
    if (node->primitive != PRIM_GATHER && node->primitive != PRIM_STRIDED)
        return false;
    const struct node *table = node->inputs[0];
    int last = table->shape.rank - 1, own_last = node->shape.rank - 1;
    if (last < 1 || own_last < 0 || !size_is(node->shape.dims[own_last], table->shape.dims[last]))
        return false;
    if (node->primitive == PRIM_GATHER)
        return node->gather.from[last] == own_last;
    return node->strided.from[last] == own_last && node->strided.step[last] == 1 &&
           (node_count(node).open || typical_count(node) < typical_count(table));
}

// A reshape to the same shape, which no builder would make.
bool shows_packed_weight(const struct node *node)
{
    return node->is_constant && node->primitive == PRIM_RESHAPE &&
           extents_equal(&node->shape, &node->inputs[0]->shape);
}

static struct node *before_packing(struct node *node)
{
    while (is_one_to_one_view(node) || node->primitive == PRIM_PACK ||
           node->primitive == PRIM_RESIDENT || (node->primitive == PRIM_PAD && node->prepares))
        node = node->inputs[0];
    return node;
}

// The builders would see through these views, back to the table itself.
static struct node *view_of(struct graph *graph, struct node *x, enum primitive primitive,
                            struct extents shape)
{
    return ir_node(graph, primitive, x->dtype, shape, &x, 1);
}

// The input of a step of packing, as a view of its result.
static struct node *undone(struct graph *graph, const struct node *step, struct node *result)
{
    const struct extents *shape = &step->inputs[0]->shape;
    if (step->primitive == PRIM_RESIDENT)
        return result;
    if (step->primitive == PRIM_PACK)
        return ir_unpack(graph, result, step->inputs[0]->dtype, step->fields);
    if (step->primitive == PRIM_RESHAPE)
        return view_of(graph, result, PRIM_RESHAPE, *shape);
    struct node *view = view_of(graph, result, PRIM_STRIDED, *shape);
    for (int axis = 0; axis < step->shape.rank; axis++)
        view->strided.from[axis] = -1;
    for (int axis = 0; axis < shape->rank; axis++) {
        bool is_pad = step->primitive == PRIM_PAD;
        int moved = is_pad ? axis : step->strided.from[axis];
        if (is_pad)
            view->strided.start[axis] = step->pad_before[axis];
        if (!size_is(shape->dims[axis], 1)) {
            view->strided.from[moved] = axis;
            view->strided.step[moved] = 1;
        }
    }
    return view;
}

static struct node *unpacked(struct graph *graph, struct node *packed)
{
    const struct node *table = before_packing(packed);
    struct node *view = view_of(graph, packed, PRIM_RESHAPE, packed->shape);
    for (const struct node *step = packed; step != table; step = step->inputs[0])
        view = undone(graph, step, view);
    return view;
}

// The views that lead to `data`, on another copy of their table.
static struct node *viewed_as(struct graph *graph, struct arena *scratch, struct node *data,
                              struct node *table)
{
    node_list views = {0};
    for (; is_one_to_one_view(data) || data->primitive == PRIM_RESIDENT; data = data->inputs[0])
        if (data->primitive != PRIM_RESIDENT)
            list_push(scratch, &views, data);
    while (views.count)
        table = ir_clone(graph, views.items[--views.count], &table);
    return table;
}

struct packed_table {
    struct node *packed;
    bool is_rounded;
};

// By the table's id.
static struct packed_table *find_packed(struct arena *scratch, const struct graph *graph)
{
    struct packed_table *tables =
        arena_new(scratch, struct packed_table, (size_t)graph->nodes.count);
    list_each (item, &graph->nodes) {
        struct node *node = *item;
        if (node->primitive == PRIM_RESIDENT && node->prepares)
            tables[before_packing(node)->id].packed = node;
        if (node->primitive != PRIM_SCHEDULED ||
            node->stage->problem->root->primitive > PRIM_MATMUL)
            continue;
        for (int i = 0; i < node->input_count; i++) {
            struct node *operand = node->inputs[i];
            if (operand->is_constant && node->stage->operands[i].use != OPERAND_INLINE)
                tables[before_packing(operand)->id] = (struct packed_table){
                    operand, node->stage->problem->half && operand->dtype == DTYPE_F32};
        }
    }
    return tables;
}

// The slot through which a gather reads its table, which for quantised values is that of the codes.
static struct node **table_slot(struct node *gather)
{
    struct node *data = gather->inputs[0];
    while (is_one_to_one_view(data) || node_applies(data, SCALAR_CAST))
        data = data->inputs[0];
    return node_applies(data, SCALAR_DEQUANTIZE) && !data->is_constant ? &data->inputs[0]
                                                                       : &gather->inputs[0];
}

void tie_tables(struct graph *graph)
{
    struct arena scratch = {0};
    int count = graph->nodes.count;
    const struct packed_table *tables = find_packed(&scratch, graph);
    const struct fate *fates = find_fates(&scratch, &graph->nodes);
    for (int id = 0; id < count; id++) {
        struct node *gather = graph->nodes.items[id];
        if (gather->primitive != PRIM_GATHER || gather->is_constant)
            continue;
        struct node **slot = table_slot(gather);
        if ((*slot)->id >= count)
            continue;
        struct packed_table table = tables[before_packing(*slot)->id];
        if (!table.packed || (table.is_rounded && fates[id].needs_all_places))
            continue;
        graph->origin = gather->origin;
        // Of constant codes, the values themselves would be folded.
        if (slot != gather->inputs && table.packed->is_constant)
            table.packed = ir_resident(graph, table.packed);
        *slot = viewed_as(graph, &scratch, *slot, unpacked(graph, table.packed));
    }
    if (graph->nodes.count > count)
        graph_sort(graph);
    arena_free(&scratch);
}
