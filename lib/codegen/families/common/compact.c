// The positions at which a mask is true. A work-group takes one chunk of it. Where there may be
// several, an earlier launch counts what each will yield.
#include "base/util.h"
#include "codegen/families/common/scalar_roots.h"
#include "codegen/families/common/selections.h"

extern const char skeleton_compact[];
extern const struct family compact_family;

enum { CHUNK };
enum { POSITIONS, COUNTS, SUBTOTALS };

enum { LANES = 16 };
// In vectors for each item: the longest mask that one group takes, and the chunks of a longer one.
enum { CPU_LONGEST = 4096, CPU_CHUNK = 1024, GPU_LONGEST = 4, GPU_CHUNK = 1 };

static struct size mask_length(const struct node *root)
{
    return node_count(root->inputs[0]);
}

// An empty mask has a chunk too, whose group writes the count.
static struct size chunk_count(const struct stage *stage)
{
    struct size length = mask_length(stage->problem->root);
    int chunk = stage->schedule->values[CHUNK];
    return size_at_most(length, chunk) ? SIZE(1) : size_max(size_ceil_div(length, chunk), 1);
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    if (problem->root->primitive != PRIM_COMPACT)
        return false;
    bool is_cpu = problem->target->kind == TARGET_CPU;
    int step = LANES * selection_group_size(problem->target);
    int longest = step * (is_cpu ? CPU_LONGEST : GPU_LONGEST);
    *schedule = (struct schedule){&compact_family,
                                  {size_at_most(mask_length(problem->root), longest)
                                       ? longest
                                       : step * (is_cpu ? CPU_CHUNK : GPU_CHUNK)}};
    *preferred = true;
    return true;
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    struct stage positions = {problem, schedule, .step = POSITIONS};
    struct node *operands[3] = {problem->root->inputs[0]};
    if (size_is(chunk_count(&positions), 1))
        return ir_stage(graph, &positions, problem->root->shape, operands, 1);
    struct stage counting = {problem, schedule, COUNTS, .is_partial = true};
    struct node *counts = ir_stage(graph, &counting, EXTENTS(chunk_count(&counting)), operands, 1);
    int added = add_piece_counts(graph, (struct stage){problem, schedule, .step = SUBTOTALS},
                                 counts, &operands[1]);
    return added ? ir_stage(graph, &positions, problem->root->shape, operands, 1 + added) : NULL;
}

static void write_chunks(struct writer *writer, const struct node *node)
{
    writer_define(writer, "LENGTH", mask_length(node->stage->problem->root));
    writer_define(writer, "ONLY_COUNTS", node->stage->step == COUNTS);
    writer_load(writer, "load_mask", 0, (struct access){node->inputs[0]->shape, 0, LANES});
    writer_store(writer, "store", scalar_access(node->shape));
    write_group_helpers(writer, node->stage->problem->target);
    write_piece_starts(writer, node, 1);
    writer_skeleton(writer, skeleton_compact);
    writer_grid(writer, chunk_count(node->stage),
                selection_group_size(node->stage->problem->target));
}

static void write_compact(struct writer *writer, const struct node *node)
{
    (node->stage->step == SUBTOTALS ? write_subtotals : write_chunks)(writer, node);
}

const struct family compact_family = {
    .name = "compact",
    .parameters = {"chunk"},
    .pick = pick,
    .prepare = prepare,
    .write = write_compact,
};
