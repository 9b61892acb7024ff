// A row or a few by quantised weights, as for each token of a decoder. Such a product takes as long
// as its weights take to come from memory, so they are decoded in registers and read once.
#include "codegen/families/common/sliding.h"
#include "passes/quantized/coded.h"

extern const char skeleton_matvec[], skeleton_matvec_cpu[], skeleton_matvec_gpu[],
    skeleton_prefetch[], skeleton_unroll[];
extern const struct family matvec_family;

enum { WIDTH, N0, LANES, SLICES };
// The last are the panels of the codes, scales and zero points, of those that have any.
enum { LEFT, CODES, SCALES, PANELS, MOST_PANELS = 3 };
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

// A CPU takes whole lines of a panel.
// On a GPU, LANES items take a panel's columns, and as many SLICES as fill the device its depth.
static struct schedule usual_schedule(const struct problem *problem)
{
    const struct target *target = problem->target;
    const struct node *root = problem->root;
    if (target->kind == TARGET_CPU)
        return (struct schedule){
            &matvec_family,
            {cpu_width(target), (int)max64(PANEL_WIDTH / cpu_width(target), 2), 1, 1}};
    int lanes = (int)min64(PANEL_WIDTH / 4, target->max_group_size);
    int64_t runs = root->inputs[1]->shape.dims[1].literal / run_of(root);
    int64_t items = min64(target->kind == TARGET_NVIDIA ? 256 : 64, target->max_group_size);
    return (struct schedule){&matvec_family,
                             {4, 1, lanes, vector_width_for(runs, (int)items / lanes)}};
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

// [panels, sheets, rows, a panel's width], or NULL.
static struct node *panels_under(struct node *node)
{
    while (node->primitive != PRIM_RESIDENT && !node->is_constant)
        node = node->inputs[0];
    return node->is_constant ? NULL : node;
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const struct node *root = problem->root;
    struct coded weights;
    if (!coded_of(graph, root->inputs[1], &weights))
        return NULL;
    struct node *operands[PANELS + MOST_PANELS] = {
        root->inputs[0],
        ir_dequantize(graph, weights.codes, weights.zero, ir_real(graph, DTYPE_F32, 1)),
        sampled(graph, weights.scale, (int64_t[]){1, root->encoding.block ? run_of(root) : 0, 1}),
    };
    struct stage stage = {.problem = problem, .schedule = schedule};
    stage.operands[LEFT] = (struct operand_policy){OPERAND_PLAIN, STORAGE_SINGLE, 0};
    struct node *parts[MOST_PANELS] = {weights.codes, weights.scale, weights.zero};
    int count = PANELS;
    for (int i = 0; problem->target->kind == TARGET_CPU && i < MOST_PANELS; i++)
        if ((operands[count] = panels_under(parts[i])))
            stage.operands[count++].reads = RARELY_READ;
    return ir_stage(graph, &stage, root->shape, operands, count);
}

// The steps of columns that a work-group takes.
static int64_t steps_of_a_group(const struct problem *problem, int64_t steps, int64_t columns)
{
    const struct node *root = problem->root;
    if (problem->target->kind != TARGET_CPU)
        return 1;
    int64_t work = typical_count(root->inputs[0]) * columns;
    int64_t share = ceil_div(steps, (int64_t)GROUPS_PER_CORE * problem->target->compute_units);
    return even_block(steps, min64(share, MOST_GROUP_WORK / work));
}

static void write_fetching(struct writer *writer, const struct node *node, int64_t columns)
{
    static const char *const names[MOST_PANELS][4] = {
        {"STEP_BYTES_0", "PANELS_0", "panels_0", "panels_0(ARGS, 0)"},
        {"STEP_BYTES_1", "PANELS_1", "panels_1", "panels_1(ARGS, 0)"},
        {"STEP_BYTES_2", "PANELS_2", "panels_2", "panels_2(ARGS, 0)"},
    };
    for (int i = 0; i < MOST_PANELS; i++) {
        const struct node *panels =
            PANELS + i < node->input_count ? node->inputs[PANELS + i] : NULL;
        int64_t column_bytes =
            panels ? panels->shape.dims[2].literal * (int64_t)dtype_size(panels->dtype) : 0;
        writer_define(writer, names[i][0], columns * column_bytes);
        writer_define_text(writer, names[i][1], panels ? names[i][3] : "0");
        if (panels)
            writer_plain(writer, names[i][2], PANELS + i,
                         (struct access){EXTENTS(node_count(panels)), 0, 1});
    }
    writer_skeleton(writer, skeleton_prefetch);
}

static void write_matvec(struct writer *writer, const struct node *node)
{
    const struct problem *problem = node->stage->problem;
    const int *values = node->stage->schedule->values;
    const struct size *dims = node->shape.dims;
    int64_t run = run_of(problem->root), runs = node->inputs[CODES]->shape.dims[1].literal / run;
    int64_t columns = (int64_t)values[WIDTH] * values[N0] * values[LANES];
    int64_t steps = ceil_div(dims[2].literal, columns);
    bool is_cpu = problem->target->kind == TARGET_CPU;
    int64_t span = steps_of_a_group(problem, steps, columns), pieces = ceil_div(steps, span);
    int64_t word = gcd(run, 32 / problem->root->encoding.bits);
    int left_width = problem->target->kind == TARGET_NVIDIA ? (int)gcd(word, 4) : 1;
    writer_define(writer, "ROWS", dims[1]);
    writer_define(writer, "COLUMNS", dims[2]);
    writer_define(writer, "RUN", run);
    writer_define(writer, "RUNS", runs);
    writer_define(writer, "WORD", word);
    writer_define(writer, "LEFT_WIDTH", left_width);
    writer_define(writer, "SPAN", span);
    writer_define(writer, "PIECES", pieces);
    writer_define(writer, "HAS_BLOCKS", problem->root->encoding.block != 0);
    writer_define(writer, "CHAINS", is_cpu && dims[1].literal * values[N0] < 4 ? 2 : 1);
    writer_define_repeat(writer, "EACH_VECTOR", values[N0]);
    writer_define_repeat(writer, "EACH_ROW", dims[1].literal);
    writer_define_repeat(writer, "EACH_FIELD", word);
    writer_load(writer, "load_left", LEFT,
                (struct access){EXTENTS(dims[0], dims[1], runs, run / word, word), 4, left_width});
    writer_load(
        writer, "load_codes", CODES,
        (struct access){EXTENTS(dims[0], runs, run / word, word, dims[2]), 4, values[WIDTH]});
    writer_load(writer, "load_scales", SCALES,
                (struct access){node->inputs[SCALES]->shape, 2, values[WIDTH]});
    writer_store(writer, "store", (struct access){node->shape, 2, values[WIDTH]});
    writer_skeleton(writer, skeleton_unroll);
    writer_skeleton(writer, skeleton_matvec);
    if (is_cpu)
        write_fetching(writer, node, columns);
    writer_skeleton(writer, is_cpu ? skeleton_matvec_cpu : skeleton_matvec_gpu);
    writer_grid(writer, size_mul(dims[0], pieces), values[LANES] * values[SLICES]);
}

const struct family matvec_family = {
    .name = "matvec",
    .parameters = {"width", "n0", "lanes", "slices"},
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_matvec,
};
