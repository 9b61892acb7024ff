#include "codegen/families/common/recurrence.h"

#include "base/util.h"
#include "codegen/emit/scalar_text.h"
#include "graph/recurrence.h"

extern const char skeleton_unroll[], skeleton_recurrent_cell[], skeleton_shared_recurrence[];

enum { GROUP_ITEMS };
enum { SHARED_WIDTH = 4, FEWEST_ITEMS = 32, MOST_ITEMS = 1024, LEAST_SLICE = 8 };

struct node *recurrence_stage(struct graph *graph, const struct problem *problem,
                              const struct schedule *schedule, struct node *packed)
{
    const struct node *root = problem->root;
    struct layer layer = layer_of(problem, root);
    struct stage stage = {.problem = problem, .schedule = schedule};
    struct node *operands[MAX_OPERANDS];
    for (int i = 0; i < root->input_count; i++)
        operands[i] = i == RECURRENCE_WEIGHTS ? packed : root->inputs[i];
    stage.operands[RECURRENCE_WEIGHTS] = packed_policy(&layer);
    stage.operands[RECURRENCE_BIAS].reads = (int)size_typical(root->shape.dims[1]);
    return ir_stage(graph, &stage, root->shape, operands, root->input_count);
}

// With an axis for the gates, or the parts of the state, before that of the units.
static struct access by_unit(const struct node *node, int64_t hidden, int lanes)
{
    struct extents view = node->shape;
    view.dims[view.rank - 1] = size_div(view.dims[view.rank - 1], hidden);
    view.dims[view.rank++] = SIZE(hidden);
    return (struct access){view, view.rank - 1, lanes};
}

static void define_activation(struct writer *writer, const char *name, enum scalar_op op, int lanes)
{
    writer_define_text(writer, name,
                       operation_text(writer, op, DTYPE_F32, lanes, (const char *[]){"x"}));
}

static void write_weights(struct writer *writer, const struct layer *layer, struct packing packing,
                          int width)
{
    struct extents view = EXTENTS(layer->parts, size_ceil_div(layer->outputs, packing.panel_width),
                                  packing.tap_depth, packing.panel_width);
    writer_define(writer, "WIDTH", width);
    writer_define(writer, "VECTORS", size_ceil_div(layer->outputs, width));
    writer_define(writer, "PANEL_WIDTH", packing.panel_width);
    writer_load(writer, "load_panel", RECURRENCE_WEIGHTS, (struct access){view, 3, width});
}

void write_recurrent_cell(struct writer *writer, const struct node *node, struct packing packing,
                          int width, int lanes)
{
    static const char *const loads[] = {[RECURRENCE_GIVEN] = "load_given",
                                        [RECURRENCE_STATE] = "load_state",
                                        [RECURRENCE_BIAS] = "load_bias"};
    const struct node *root = node->stage->problem->root;
    struct layer layer = layer_of(node->stage->problem, root);
    int64_t hidden = layer.channels.literal;
    writer_define(writer, "IS_GRU", root->cell == CELL_GRU);
    writer_define(writer, "IS_LSTM", root->cell == CELL_LSTM);
    writer_define(writer, "STEPS", node->shape.dims[1]);
    writer_define(writer, "BATCH", node->shape.dims[2]);
    writer_define(writer, "LANES", lanes);
    writer_define(writer, "HIDDEN", hidden);
    writer_define(writer, "GATES", size_div(layer.outputs, hidden));
    define_activation(writer, "SIGMOID_OF_X", SCALAR_SIGMOID, lanes);
    define_activation(writer, "TANH_OF_X", SCALAR_TANH, lanes);
    write_weights(writer, &layer, packing, width);
    for (int i = 0; i < node->input_count; i++)
        if (loads[i])
            writer_load(writer, loads[i], i, by_unit(node->inputs[i], hidden, lanes));
    writer_store(writer, "store", by_unit(node, hidden, lanes));
    writer_skeleton(writer, skeleton_unroll);
    writer_skeleton(writer, skeleton_recurrent_cell);
}

// How a group's items divide a step's product.
struct shares {
    int64_t hidden;
    int64_t vectors; // of columns
    int64_t slices;  // of the depth
};

static struct shares shares_of(const struct problem *problem, int items)
{
    struct layer layer = layer_of(problem, problem->root);
    int64_t hidden = layer.channels.literal,
            vectors = ceil_div(layer.outputs.literal, SHARED_WIDTH);
    return (struct shares){hidden, vectors, max64(min64(items / vectors, hidden / LEAST_SLICE), 1)};
}

// The group must fit the device, and have work for most of its items.
static bool suits(const struct problem *problem, int items)
{
    struct shares shares = shares_of(problem, items);
    int64_t sums = shares.slices * shares.vectors;
    int64_t bytes = (sums * SHARED_WIDTH + 2 * shares.hidden) * (int64_t)sizeof(float);
    return items <= problem->target->max_group_size && bytes < problem->target->local_bytes &&
           (items <= FEWEST_ITEMS || items / 2 < max64(sums, shares.hidden));
}

bool shared_recurrence_pick(const struct problem *problem, int most_items,
                            struct schedule *schedule)
{
    if (problem->root->primitive != PRIM_RECURRENCE)
        return false;
    int items = most_items;
    while (items > 0 && !suits(problem, items))
        items /= 2;
    schedule->values[GROUP_ITEMS] = items;
    return items > 0;
}

void shared_recurrence_list(const struct family *family, const struct problem *problem,
                            struct arena *arena, schedule_list *schedules)
{
    for (int items = MOST_ITEMS; items >= FEWEST_ITEMS; items /= 2)
        if (suits(problem, items))
            list_push(arena, schedules, (struct schedule){family, {items}});
}

void write_shared_recurrence(struct writer *writer, const struct node *node, struct packing packing)
{
    int items = node->stage->schedule->values[GROUP_ITEMS];
    writer_define(writer, "SLICES", shares_of(node->stage->problem, items).slices);
    write_recurrent_cell(writer, node, packing, SHARED_WIDTH, 1);
    writer_skeleton(writer, skeleton_shared_recurrence);
    writer_grid(writer, size_mul(node->shape.dims[0], node->shape.dims[2]), items);
}
