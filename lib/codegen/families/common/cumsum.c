// Running sums. An item takes one chunk of a line. Where a line has several, earlier launches find
// the chunks' totals and, in the same way, the running sums of those.
#include "base/util.h"
#include "codegen/families/common/scalar_roots.h"
#include "graph/sizes/conditions.h"

extern const char skeleton_cumsum[], skeleton_cumsum_totals[];
extern const struct family cumsum_family;

enum { CHUNK };
enum { SUMS, TOTALS };

// The longest line that one item takes, and the chunks of a longer one.
enum { CPU_LONGEST_LINE = 1 << 16, CPU_CHUNK = 1 << 13 };
enum { GPU_LONGEST_LINE = 1 << 11, GPU_CHUNK = 1 << 8 };
enum { LEAST_CHUNK = 4 };

// Chunks serve a short line too, so a length from data needs no condition.
static bool is_no_longer(struct size length, int most)
{
    return size_has_data(length) ? size_at_most(length, most) : decide_at_most(length, most);
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    if (problem->root->primitive != PRIM_CUMSUM)
        return false;
    bool is_cpu = problem->target->kind == TARGET_CPU;
    struct size length = problem->root->shape.dims[1];
    // Where lines lie side by side, each step may miss a CPU's cache.
    int on_cpu = size_is(problem->root->shape.dims[2], 1) ? CPU_LONGEST_LINE : CPU_CHUNK;
    bool is_short = is_no_longer(length, is_cpu ? on_cpu : GPU_LONGEST_LINE);
    *schedule = (struct schedule){&cumsum_family,
                                  {is_short ? (int)size_most(length)
                                   : is_cpu ? CPU_CHUNK
                                            : GPU_CHUNK}};
    *preferred = true;
    return true;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    for (int chunk = GPU_CHUNK; chunk >= LEAST_CHUNK; chunk /= 8)
        if (size_below(chunk, problem->root->shape.dims[1]))
            list_push(arena, schedules, (struct schedule){&cumsum_family, {chunk}});
}

// Totals of halves are single, since they would round, and may overflow where no result does.
static struct node *add_stage(struct graph *graph, const struct stage *stage, struct extents shape,
                              struct node *const *operands, int operand_count)
{
    struct node *node = ir_stage(graph, stage, shape, operands, operand_count);
    if (node && stage->is_partial && node->dtype == DTYPE_F16)
        node->dtype = DTYPE_F32;
    return node;
}

static struct node *running_sums(struct graph *graph, const struct stage *sums, struct node *x)
{
    struct extents all_but_last = x->shape;
    all_but_last.dims[1] =
        size_div(size_max(size_sub(x->shape.dims[1], 1), 0), sums->schedule->values[CHUNK]);
    if (is_no_longer(x->shape.dims[1], sums->schedule->values[CHUNK]))
        return add_stage(graph, sums, x->shape, &x, 1);
    struct stage partial = {sums->problem, sums->schedule, TOTALS, .is_partial = true};
    struct node *totals = add_stage(graph, &partial, all_but_last, &x, 1);
    partial.step = SUMS;
    if (totals && !size_is(all_but_last.dims[1], 1))
        totals = running_sums(graph, &partial, totals);
    return totals ? add_stage(graph, sums, x->shape, (struct node *[]){x, totals}, 2) : NULL;
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    struct stage sums = {problem, schedule, .step = SUMS};
    return running_sums(graph, &sums, problem->root->inputs[0]);
}

static void write_cumsum(struct writer *writer, const struct node *node)
{
    const struct extents *lines = &node->inputs[0]->shape;
    bool is_totals = node->stage->step == TOTALS, has_totals = node->input_count > 1;
    int64_t chunk = min64(node->stage->schedule->values[CHUNK], size_most(lines->dims[1]));
    struct size chunks = is_totals    ? node->shape.dims[1]
                         : has_totals ? size_ceil_div(lines->dims[1], chunk)
                                      : SIZE(1);
    define_value_types(writer, node->dtype);
    writer_define(writer, "LENGTH", lines->dims[1]);
    writer_define(writer, "CHUNKS", chunks);
    writer_load(writer, "load_input", 0, scalar_access(*lines));
    if (has_totals)
        writer_load(writer, "load_sum", 1, scalar_access(node->inputs[1]->shape));
    writer_define_text(writer, "SUM_UP_TO(outer, chunk, inner)",
                       has_totals ? "load_sum(ARGS, outer, chunk, inner)" : "0");
    writer_store(writer, "store", scalar_access(node->shape));
    writer_skeleton(writer, is_totals ? skeleton_cumsum_totals : skeleton_cumsum);
    write_map_grid(writer, size_mul(lines->dims[0], chunks), lines->dims[2], 4 * chunk);
}

const struct family cumsum_family = {
    .name = "cumsum",
    .parameters = {"chunk"},
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_cumsum,
};
