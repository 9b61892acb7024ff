// A depthwise convolution or a pool and the 1x1 convolution after it, in one CPU kernel.
#include "codegen/families/common/window_tile.h"
#include "codegen/families/cpu/cpu_packing.h"

extern const char skeleton_cpu_window_product[];
extern const struct family cpu_window_product_family;

enum { M0, N0, BANDS };
enum { INPUT, PANELS, BETWEEN, WEIGHTS };
// A band has enough pixels to fill several tiles, since each band reads all the weights.
enum { BAND_PIXELS = 48 };

static struct size bands_of(const struct problem *problem, int64_t pixels)
{
    const struct size *dims = problem->root->shape.dims;
    struct size least = size_ceil_div(dims[1], size_ceil_div(pixels, dims[2]));
    return cpu_even_shares(problem->target, dims[0], least, dims[1]);
}

// Where the count of bands is open, a bound that holds for those of BAND_PIXELS.
static struct size band_pixels(const struct problem *problem, struct size bands)
{
    const struct size *dims = problem->root->shape.dims;
    return bands.open ? size_add(dims[2], BAND_PIXELS - 1)
                      : size_mul(size_ceil_div(dims[1], bands), dims[2]);
}

static bool schedule_for(const struct problem *problem, struct size bands, int rank,
                         struct schedule *schedule)
{
    const struct size *dims = problem->root->shape.dims;
    struct cpu_tile tiles[CPU_MAX_TILES];
    struct layer layer = layer_of(problem, problem->root);
    if (rank >= cpu_accepted_tiles(&layer, false,
                                   size_typical(size_mul(size_ceil_div(dims[1], bands), dims[2])),
                                   tiles))
        return false;
    struct cpu_tile tile = tiles[rank];
    *schedule =
        (struct schedule){&cpu_window_product_family, {tile.m0, tile.n0, cpu_block_count(bands)}};
    return cpu_stage_fits(
        size_mul(band_pixels(problem, bands),
                 round_up(problem->inner->shape.dims[3].literal, tile.width) * 4));
}

static bool is_window(const struct node *node)
{
    struct sliding sizes;
    if (node->primitive == PRIM_POOL)
        return sliding_of(node, &sizes);
    return is_depthwise(node, &sizes) && size_is(sizes.outputs, 1) &&
           node->inputs[1]->is_constant && node->conv.method == METHOD_ANY;
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    const struct node *root = problem->root;
    if (problem->target->kind != TARGET_CPU || !problem->inner || !is_window(problem->inner) ||
        !cpu_is_packed_product(problem, root))
        return false;
    struct size bands = bands_of(problem, BAND_PIXELS);
    int64_t groups = size_typical(size_mul(root->shape.dims[0], bands));
    // A band is at least a row, which under a large window is too long for a work-group.
    int64_t band_taps = typical_count(problem->inner) / groups * window_tile_taps(problem->inner);
    *preferred = typical_count(root->inputs[1]) * 4 <= CPU_CACHE_BYTES &&
                 band_taps <= CPU_MOST_GROUP_WORK / 8 && groups >= cpu_cores(problem->target) &&
                 root->shape.dims[3].literal > cpu_width(problem->target) / 2;
    return schedule_for(problem, bands, 0, schedule);
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct schedule known, schedule;
    bool preferred;
    if (!pick(problem, &known, &preferred))
        return;
    for (int rank = 1;
         rank < 3 && schedule_for(problem, bands_of(problem, BAND_PIXELS), rank, &schedule); rank++)
        schedules_add(arena, schedules, &known, schedule);
    if (schedule_for(problem, bands_of(problem, (int64_t)4 * BAND_PIXELS), 0, &schedule))
        schedules_add(arena, schedules, &known, schedule);
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const struct node *root = problem->root, *inner = problem->inner;
    struct layer product = layer_of(problem, root);
    struct node *operands[WEIGHTS + 1] = {
        inner->inputs[0],
        pack_panels(graph, &product, cpu_packing(&product, schedule->values[N0])),
        ir_between_roots(graph, problem),
    };
    struct stage stage = {.problem = problem, .schedule = schedule};
    stage.operands[INPUT].reads = window_tile_reads(inner);
    stage.operands[PANELS] = packed_policy(&product);
    stage.operands[BETWEEN].use = OPERAND_INLINE;
    if (inner->primitive == PRIM_POOL)
        return ir_stage(graph, &stage, root->shape, operands, BETWEEN + 1);
    struct layer depthwise = layer_of(problem, inner);
    operands[WEIGHTS] = pack_channelwise(graph, &depthwise);
    stage.operands[WEIGHTS] = packed_policy(&depthwise);
    return ir_stage(graph, &stage, root->shape, operands, WEIGHTS + 1);
}

static void write_window(struct writer *writer, const struct node *node, int width)
{
    const struct problem *problem = node->stage->problem;
    const struct node *inner = problem->inner;
    writer_define(writer, "RUN_PITCH", ceil_div(inner->shape.dims[3].literal, width));
    writer_define_text(writer, "READ_INPUT(n, y, x, c)", "load_input(ARGS, n, y, x, c)");
    writer_define_text(writer, "WRITE_OUTPUT(n, y, x, c, value)",
                       "stage[(x) * RUN_PITCH] = between(ARGS, n, y, x, c, value)");
    writer_load(writer, "load_input", INPUT, (struct access){node->inputs[INPUT]->shape, 3, width});
    writer_load(writer, "between", BETWEEN, (struct access){inner->shape, 3, width});
    if (inner->primitive == PRIM_CONV)
        depthwise_load_weights(writer, node, WEIGHTS, width);
    window_tile_write(writer, problem->target, inner,
                      window_tile_pixels(inner->shape.dims[2], CPU_WINDOW_PIXELS));
}

static void write_pair(struct writer *writer, const struct node *node)
{
    const struct problem *problem = node->stage->problem;
    const int *values = node->stage->schedule->values;
    const struct size *dims = node->shape.dims;
    struct size bands = values[BANDS] ? SIZE(values[BANDS]) : bands_of(problem, BAND_PIXELS);
    int width = cpu_width_for(problem->target, dims[3].literal);
    int64_t depth = problem->inner->shape.dims[3].literal;
    int64_t panels = ceil_div(dims[3].literal, (int64_t)values[N0] * width);

    window_tile_define(writer, problem->inner);
    writer_define(writer, "BAND_COUNT", bands);
    writer_define(writer, "MOST_PIXELS", size_most(band_pixels(problem, bands)));
    writer_define(writer, "COLUMNS", dims[3]);
    writer_define(writer, "PANELS", panels);
    cpu_define_store_unroll(writer, values[M0], depth);
    cpu_packed_panels(writer, node, PANELS, SIZE(panels));
    cpu_write_tile(writer, width, depth, true);
    write_window(writer, node, width);
    cpu_write_store(
        writer, (struct access){EXTENTS(dims[0], size_mul(dims[1], dims[2]), dims[3]), 2, width});
    writer_skeleton(writer, skeleton_cpu_window_product);
    writer_grid(writer, size_mul(dims[0], bands), 1);
}

const struct family cpu_window_product_family = {
    .name = "cpu_window_product",
    .parameters = {"m0", "n0", "bands"},
    .method = METHOD_GEMM,
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_pair,
};
