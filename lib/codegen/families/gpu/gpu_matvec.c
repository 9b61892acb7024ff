// A row or a few by float weights, as for each token of a decoder. In a chain such a product takes
// as long as its round trips to memory do. So a group takes the whole depth, has its weights in
// registers before the rows are ready, and sees to a gate or an RMS norm itself.
#include "base/chains.h"
#include "codegen/families/common/sliding.h"
#include "codegen/families/gpu/gpu_device.h"
#include "codegen/families/gpu/gpu_packing.h"
#include "passes/factors.h"

extern const char skeleton_gpu_ahead[], skeleton_gpu_matvec[], skeleton_unroll[];
extern const struct family gpu_matvec_family;

enum { LANES };
// Gains and scales follow, where there are any.
enum { LEFT, WEIGHTS, FACTORS };
enum { MOST_ROWS = 4, MOST_LANES = 8, LONGEST_RUN = 4, MOST_HELD_FLOATS = 96 };
// Two lanes read a whole sector of the cache.
enum { FEWEST_LANES = 2 };

_Static_assert(MOST_ROWS *MOST_LANES * 8 <= LARGEST_WORKER, "an item stores one result");

struct matvec {
    struct layer layer;
    struct packing packing;
    int64_t batch, rows, depth, columns;
    int width, most_lanes;
};

static struct matvec matvec_of(const struct problem *problem)
{
    const struct node *root = problem->root;
    bool tensor_cores = gpu_may_use_tensor_cores(problem);
    struct matvec matvec = {.layer = layer_of(problem, root), .width = gpu_chunk(tensor_cores)};
    matvec.packing = gpu_packing(&matvec.layer, tensor_cores);
    matvec.batch = matvec.layer.parts.literal;
    matvec.rows = root->shape.dims[1].literal;
    matvec.depth = matvec.layer.channels.literal;
    matvec.columns = matvec.layer.outputs.literal;
    matvec.most_lanes = (int)gcd(matvec.packing.panel_width.literal / matvec.width, MOST_LANES);
    return matvec;
}

static int64_t groups_of(const struct matvec *matvec, int lanes)
{
    return matvec->batch * ceil_div(matvec->columns, (int64_t)lanes * matvec->width);
}

// A stage that takes at most half of a chain's workers leaves the others to read ahead for the
// next.
static struct schedule usual_schedule(const struct problem *problem)
{
    struct matvec matvec = matvec_of(problem);
    const struct target *target = problem->target;
    int64_t most_groups = target->chains ? target->compute_units / 2 : 4 * target->compute_units;
    int lanes = (int)min64(FEWEST_LANES, matvec.most_lanes);
    while (lanes < matvec.most_lanes && groups_of(&matvec, lanes) > most_groups)
        lanes *= 2;
    return (struct schedule){&gpu_matvec_family, {lanes}};
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    const struct node *root = problem->root;
    if (!gpu_is_ampere_or_later(problem->target) || root->primitive != PRIM_MATMUL ||
        root->encoding.kind != ENCODING_NONE || !root->inputs[1]->is_constant ||
        (root->dtype != DTYPE_F32 && root->dtype != DTYPE_F16) || root->shape.dims[1].open ||
        root->shape.dims[1].literal > MOST_ROWS)
        return false;
    *schedule = usual_schedule(problem);
    *preferred = problem->is_in_token;
    return problem->target->max_group_size >= LARGEST_WORKER;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct schedule known = usual_schedule(problem);
    for (int lanes = 1; lanes <= matvec_of(problem).most_lanes; lanes *= 2)
        schedules_add(arena, schedules, &known, (struct schedule){&gpu_matvec_family, {lanes}});
}

// What a norm reads may be far outside a half's range.
static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    struct matvec matvec = matvec_of(problem);
    struct node *left = problem->root->inputs[0];
    struct factors factors =
        problem->is_unfused ? (struct factors){left, NULL, NULL} : factors_of(graph, left);
    struct node *operands[FACTORS + 2] = {factors.values,
                                          pack_panels(graph, &matvec.layer, matvec.packing)};
    struct stage stage = {.problem = problem, .schedule = schedule};
    struct operand_policy policy = {.reads = (int)groups_of(&matvec, schedule->values[LANES])};
    if (factors.scales)
        policy = (struct operand_policy){OPERAND_PLAIN, STORAGE_SINGLE, 0};
    stage.operands[LEFT] = stage.operands[FACTORS] = policy;
    stage.operands[WEIGHTS] = packed_policy(&matvec.layer);
    int count = FACTORS;
    if (factors.gains)
        operands[count++] = factors.gains;
    if (factors.scales) {
        stage.operands[count] = (struct operand_policy){.use = OPERAND_INLINE};
        operands[count++] = factors.scales;
    }
    return ir_stage(graph, &stage, problem->root->shape, operands, count);
}

static void write_factors(struct writer *writer, const struct node *node, int run)
{
    int last = node->input_count - 1;
    bool is_scaled = node->stage->operands[last].use == OPERAND_INLINE;
    bool has_gains = last - is_scaled == FACTORS;
    struct access lines = {node->inputs[LEFT]->shape, 2, run};
    writer_load(writer, "load_left", LEFT, lines);
    if (has_gains)
        writer_load(writer, "load_gains", FACTORS, lines);
    if (is_scaled)
        writer_load(writer, "load_scales", last, (struct access){node->inputs[last]->shape, 1, 1});
    writer_define(writer, "IS_SCALED", is_scaled);
    writer_define_text(writer, "GAIN(batch, m, k)",
                       has_gains ? "load_gains(ARGS, batch, m, k)" : "1.0f");
    writer_define_text(writer, "SCALE(batch, m, squares)",
                       is_scaled ? "load_scales(ARGS, batch, m, squares)" : "1.0f");
}

static void write_matvec(struct writer *writer, const struct node *node)
{
    const struct problem *problem = node->stage->problem;
    const int *values = node->stage->schedule->values;
    struct matvec matvec = matvec_of(problem);
    int64_t groups = groups_of(&matvec, values[LANES]);
    int64_t turns = ceil_div(matvec.depth, LARGEST_WORKER / values[LANES]);
    int run = (int)gcd(gcd(turns, matvec.depth), LONGEST_RUN);
    bool suits_chain = problem->target->chains && groups <= 2 * problem->target->compute_units;
    writer_define(writer, "ROWS", matvec.rows);
    writer_define(writer, "DEPTH", matvec.depth);
    writer_define(writer, "COLUMNS", matvec.columns);
    writer_define(writer, "PANEL", matvec.packing.panel_width);
    writer_define(writer, "WIDTH", matvec.width);
    writer_define(writer, "MOST_HELD",
                  MOST_HELD_FLOATS / (matvec.width * run) / (suits_chain ? 1 : 2));
    writer_define(writer, "RUN", run);
    write_factors(writer, node, run);
    writer_load(writer, "load_weights", WEIGHTS,
                (struct access){node->inputs[WEIGHTS]->shape, 2, matvec.width});
    writer_store_in_two(writer, "store", (struct access){node->shape, 2, 1});
    writer_skeleton(writer, skeleton_unroll);
    gpu_write_primitives(writer, problem, false);
    writer_skeleton(writer, skeleton_gpu_ahead);
    writer_skeleton(writer, skeleton_gpu_matvec);
    writer_grid(writer, groups, LARGEST_WORKER);
    writer_reads_ahead(writer);
    writer_suits_chain(writer, suits_chain);
}

const struct family gpu_matvec_family = {
    .name = "gpu_matvec",
    .parameters = {"lanes"},
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_matvec,
};
