// Scatters. Updates to one element must apply in order, and nothing orders the work-groups of a
// launch. So each launch applies one chunk of the updates, all to the first launch's result.
#include "base/util.h"
#include "codegen/families/common/scalar_roots.h"
#include "graph/sizes/conditions.h"

extern const char skeleton_scatter_updates[], skeleton_scatter_first[], skeleton_scatter_next[],
    skeleton_scatter_last[];
extern const struct family scatter_family;

enum { CHUNK };
enum { FIRST, NEXT, LAST };
// Then come the launch that this one must follow, which it does not read, and its first update.
enum { DATA, ROWS, UPDATES, PREVIOUS, START };

enum { CPU_CHUNK = 1 << 14, GPU_CHUNK = 1 << 12, GPU_ITEMS = 4096, COPY_LANES = 4 };

static struct size update_count(const struct node *root)
{
    return node_count(root->inputs[ROWS]);
}

static int usual_chunk(const struct problem *problem)
{
    return (int)min64(size_most(update_count(problem->root)),
                      problem->target->kind == TARGET_CPU ? CPU_CHUNK : GPU_CHUNK);
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    if (problem->root->primitive != PRIM_SCATTER)
        return false;
    *schedule = (struct schedule){&scatter_family, {usual_chunk(problem)}};
    *preferred = true;
    return true;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    int chunk = (int)ceil_div(usual_chunk(problem), 4);
    list_push(arena, schedules, (struct schedule){&scatter_family, {chunk}});
}

// A count from data has no class of one chunk, so that fewer of its values cause a compile.
static int64_t planned_updates(const struct node *root, int64_t chunk)
{
    struct size count = update_count(root);
    return !size_has_data(count) && decide_at_most(count, chunk) ? chunk : decide_bound(count);
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const struct node *root = problem->root;
    int64_t chunk = schedule->values[CHUNK], updates = planned_updates(root, chunk);
    struct stage stage = {problem, schedule, FIRST, .is_partial = chunk < updates,
                          .in_place = true};
    struct node *data = ir_stage(graph, &stage, root->shape, root->inputs, 3), *previous = data;
    if (!data || !stage.is_partial)
        return data;

    stage.step = NEXT;
    stage.operands[DATA] = (struct operand_policy){OPERAND_DENSE, STORAGE_SINGLE, 0};
    for (int64_t start = chunk; previous && start < updates; start += chunk) {
        struct node *operands[] = {data, root->inputs[ROWS], root->inputs[UPDATES], previous,
                                   launch_numbers(graph, (struct size[]){SIZE(start)}, 1)};
        previous = ir_stage(graph, &stage, EXTENTS(1), operands, COUNT_OF(operands));
    }
    struct stage last = {problem, schedule, .step = LAST};
    return ir_stage(graph, &last, root->shape, (struct node *[]){data, previous}, 2);
}

// Each band of rows looks at every update, so there are only as many as the device can use. One
// that is also copied takes no longer for that than for its updates.
static struct size band_height(const struct stage *stage)
{
    const struct size *dims = stage->problem->root->shape.dims;
    int64_t items = stage->problem->target->kind == TARGET_CPU ? 1 : GPU_ITEMS;
    struct size band = size_ceil_div(dims[0], size_ceil_div(items, dims[1]));
    return stage->step == FIRST ? size_min(band, max64(stage->schedule->values[CHUNK], 16)) : band;
}

static void write_updates(struct writer *writer, const struct node *node)
{
    const struct node *root = node->stage->problem->root;
    define_value_types(writer, root->dtype);
    if (root->scatter.combines)
        define_combine(writer, root->scatter.op, root->dtype);
    else
        writer_define_text(writer, "COMBINE(a, b)", "b");
    writer_define(writer, "HEIGHT", root->shape.dims[0]);
    writer_define(writer, "WIDTH", root->shape.dims[1]);
    writer_define(writer, "BAND", band_height(node->stage));
    writer_define(writer, "UPDATES", update_count(root));
    writer_load(writer, "load_row", ROWS, scalar_access(root->inputs[ROWS]->shape));
    writer_load(writer, "load_update", UPDATES, scalar_access(root->inputs[UPDATES]->shape));
    writer_skeleton(writer, skeleton_scatter_updates);
}

static void write_bands(struct writer *writer, const struct node *node)
{
    const struct size *dims = node->stage->problem->root->shape.dims,
                      band = band_height(node->stage);
    int64_t steps = node->stage->schedule->values[CHUNK];
    write_updates(writer, node);
    if (node->stage->step == FIRST) {
        writer_load(writer, "load_data", DATA, scalar_access(node->shape));
        writer_result(writer, "RESULT");
        writer_skeleton(writer, skeleton_scatter_first);
        steps += size_typical(band);
    } else {
        writer_load(writer, "load_start", START, scalar_access(EXTENTS(1)));
        writer_earlier_result(writer, "RESULT", DATA);
        writer_skeleton(writer, skeleton_scatter_next);
    }
    write_map_grid(writer, size_ceil_div(dims[0], band), dims[1], 4 * steps);
}

static void write_last(struct writer *writer, const struct node *node)
{
    struct access all = {EXTENTS(1, node_count(node)), 1, COPY_LANES};
    writer_define(writer, "LANES", COPY_LANES);
    writer_load(writer, "load_data", DATA, all);
    writer_store(writer, "store", all);
    writer_skeleton(writer, skeleton_scatter_last);
    write_map_grid(writer, 1, size_ceil_div(node_count(node), COPY_LANES), 2 * COPY_LANES);
}

static void write_scatter(struct writer *writer, const struct node *node)
{
    (node->stage->step == LAST ? write_last : write_bands)(writer, node);
}

const struct family scatter_family = {
    .name = "scatter",
    .parameters = {"chunk"},
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_scatter,
};
