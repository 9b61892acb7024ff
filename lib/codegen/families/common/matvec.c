// A row or a few by quantised weights, as for each token of a decoder. Such a product takes as long
// as its weights take to come from memory, so they are decoded in registers and read once.
#include "codegen/families/common/sliding.h"
#include "passes/quantized/coded.h"

extern const char skeleton_matvec[], skeleton_unroll[];
extern const struct family matvec_family;

enum { WIDTH, LANES, SLICES };
enum { LEFT, CODES, SCALES };
enum { MOST_ROWS = 4, PANEL_WIDTH = 16, LONGEST_RUN = 32 };
// Multiply-adds of a CPU's work-group, about a millisecond's: an urgent run must wait for its end.
enum { MOST_GROUP_WORK = 1 << 23, GROUPS_PER_CORE = 2 };

// Terms that share a scale, and that one trip of the kernel's loop takes.
static int64_t run_of(const struct node *root)
{
    int64_t depth = root->inputs[1]->shape.dims[1].literal;
    return gcd(depth,
               root->encoding.block ? min64(root->encoding.block, LONGEST_RUN) : LONGEST_RUN);
}

// On a GPU, LANES items take a panel's columns, and as many SLICES as fill the device its depth.
static struct schedule usual_schedule(const struct problem *problem)
{
    const struct target *target = problem->target;
    const struct node *root = problem->root;
    if (target->kind == TARGET_CPU)
        return (struct schedule){&matvec_family, {cpu_width(target), 1, 1}};
    int lanes = (int)min64(PANEL_WIDTH / 4, target->max_group_size);
    int64_t runs = root->inputs[1]->shape.dims[1].literal / run_of(root);
    int64_t items = min64(target->kind == TARGET_NVIDIA ? 256 : 64, target->max_group_size);
    return (struct schedule){&matvec_family,
                             {4, lanes, vector_width_for(runs, (int)items / lanes)}};
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    const struct node *root = problem->root;
    if (root->primitive != PRIM_MATMUL || root->encoding.kind != ENCODING_WEIGHTS ||
        !size_at_most(root->shape.dims[1], MOST_ROWS) || root->shape.dims[1].open)
        return false;
    *schedule = usual_schedule(problem);
    *preferred = true;
    return true;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct schedule other = usual_schedule(problem);
    while ((other.values[SLICES] /= 2) * other.values[LANES] >= 16)
        list_push(arena, schedules, other);
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const struct node *root = problem->root;
    struct coded weights;
    if (!coded_of(graph, root->inputs[1], &weights))
        return NULL;
    struct node *operands[] = {
        root->inputs[0],
        ir_dequantize(graph, weights.codes, weights.zero, ir_real(graph, DTYPE_F32, 1)),
        sampled(graph, weights.scale, (int64_t[]){1, root->encoding.block ? run_of(root) : 0, 1}),
    };
    struct stage stage = {.problem = problem, .schedule = schedule};
    stage.operands[LEFT] = (struct operand_policy){OPERAND_PLAIN, STORAGE_SINGLE, 0};
    return ir_stage(graph, &stage, root->shape, operands, COUNT_OF(operands));
}

// The steps of WIDTH * LANES columns that a work-group takes.
static int64_t steps_of_a_group(const struct problem *problem, int64_t steps)
{
    const struct node *root = problem->root;
    if (problem->target->kind != TARGET_CPU)
        return 1;
    int64_t work = typical_count(root->inputs[0]) * cpu_width(problem->target);
    int64_t share = ceil_div(steps, (int64_t)GROUPS_PER_CORE * problem->target->compute_units);
    return even_block(steps, min64(share, MOST_GROUP_WORK / work));
}

static void write_matvec(struct writer *writer, const struct node *node)
{
    const struct problem *problem = node->stage->problem;
    const int *values = node->stage->schedule->values;
    const struct size *dims = node->shape.dims;
    int64_t run = run_of(problem->root), runs = node->inputs[CODES]->shape.dims[1].literal / run;
    int64_t steps = ceil_div(dims[2].literal, (int64_t)values[WIDTH] * values[LANES]);
    int64_t span = steps_of_a_group(problem, steps), pieces = ceil_div(steps, span);
    int64_t word = gcd(run, 32 / problem->root->encoding.bits);
    writer_define(writer, "ROWS", dims[1]);
    writer_define(writer, "COLUMNS", dims[2]);
    writer_define(writer, "RUN", run);
    writer_define(writer, "RUNS", runs);
    writer_define(writer, "WORD", word);
    writer_define(writer, "SPAN", span);
    writer_define(writer, "PIECES", pieces);
    writer_define(writer, "HAS_BLOCKS", problem->root->encoding.block != 0);
    writer_define(writer, "IS_CPU", problem->target->kind == TARGET_CPU);
    writer_define_repeat(writer, "EACH_ROW", dims[1].literal);
    writer_define_repeat(writer, "EACH_FIELD", word);
    writer_load(writer, "load_left", LEFT,
                (struct access){EXTENTS(dims[0], dims[1], runs, run / word, word), 4, 1});
    writer_load(
        writer, "load_codes", CODES,
        (struct access){EXTENTS(dims[0], runs, run / word, word, dims[2]), 4, values[WIDTH]});
    writer_load(writer, "load_scales", SCALES,
                (struct access){node->inputs[SCALES]->shape, 2, values[WIDTH]});
    writer_store(writer, "store", (struct access){node->shape, 2, values[WIDTH]});
    writer_skeleton(writer, skeleton_unroll);
    writer_skeleton(writer, skeleton_matvec);
    writer_grid(writer, size_mul(dims[0], pieces), values[LANES] * values[SLICES]);
}

const struct family matvec_family = {
    .name = "matvec",
    .parameters = {"width", "lanes", "slices"},
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_matvec,
};
