// A 1x1 convolution and the depthwise one after it in one CPU kernel, so that the wide tensor of an
// inverted bottleneck never leaves the core's cache.
#include "codegen/families.h"
#include "codegen/families/common/window_tile.h"
#include "codegen/families/cpu/cpu_packing.h"

extern const char skeleton_cpu_product_depthwise[];
extern const struct family cpu_product_depthwise_family;

enum { M0, N0, BANDS };
enum { INPUT, PANELS, BETWEEN, WEIGHTS };
// The second is for cores that would otherwise be idle.
enum { USUAL_LEAST_ROWS = 7, LEAST_ROWS = 2 };

// A tile of the product may run on into one more row.
static int64_t ring_rows(const struct sliding *depthwise, int m0)
{
    const struct window *window = &depthwise->window;
    int64_t rows =
        min64((window->size[0] - 1) * window->dilation[0] + 1, size_most(depthwise->in[0]));
    return rows + (depthwise->in[1].open ? m0 > 1 : ceil_div(m0 - 1, depthwise->in[1].literal));
}

// Bands compute the rows that they share twice, so there are no more than give each core its own,
// and keep a work-group short.
static struct size usual_bands(const struct problem *problem, int64_t panel_width)
{
    struct sliding depthwise = sliding_sizes(problem->root);
    int64_t panels = ceil_div(depthwise.groups, panel_width);
    struct size parts = size_mul(depthwise.images, panels);
    struct size thin = size_min(size_div(depthwise.out[0], LEAST_ROWS),
                                size_div(cpu_cores(problem->target), parts));
    struct size most = size_max(size_max(size_div(depthwise.out[0], USUAL_LEAST_ROWS), thin), 1);
    struct size work = size_div(size_div(problem_flops(problem), depthwise.images), panels);
    struct size least = size_max(size_ceil_div(cpu_cores(problem->target), depthwise.images),
                                 size_ceil_div(work, CPU_MOST_GROUP_WORK));
    return cpu_even_shares(problem->target, parts, size_min(least, most), most);
}

static bool schedule_for(const struct problem *problem, struct cpu_tile tile,
                         struct schedule *schedule)
{
    struct sliding depthwise = sliding_sizes(problem->root);
    int64_t panel_width = (int64_t)tile.n0 * tile.width;
    *schedule =
        (struct schedule){&cpu_product_depthwise_family,
                          {tile.m0, tile.n0, cpu_block_count(usual_bands(problem, panel_width))}};
    return cpu_stage_fits(
        size_mul(depthwise.in[1], ring_rows(&depthwise, tile.m0) * panel_width * 4));
}

static int tiles_for(const struct problem *problem, struct cpu_tile tiles[CPU_MAX_TILES])
{
    const struct size *dims = problem->inner->shape.dims;
    struct layer layer = layer_of(problem, problem->inner);
    return cpu_accepted_tiles(&layer, false, size_typical(size_mul(dims[1], dims[2])), tiles);
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    struct sliding depthwise;
    if (problem->target->kind != TARGET_CPU || !problem->inner ||
        !is_depthwise(problem->root, &depthwise) || !size_is(depthwise.outputs, 1) ||
        !problem->root->inputs[1]->is_constant || !cpu_is_packed_product(problem, problem->inner))
        return false;
    struct cpu_tile tiles[CPU_MAX_TILES];
    int count = tiles_for(problem, tiles);
    // Each panel reads the whole input, which costs little only if that is the narrow side.
    *preferred = problem->inner->inputs[0]->shape.dims[3].literal <= depthwise.groups;
    for (int i = 0; i < min64(count, 4); i++)
        if (schedule_for(problem, tiles[i], schedule))
            return true;
    return false;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct schedule known, schedule;
    struct cpu_tile tiles[CPU_MAX_TILES];
    bool preferred;
    int count = pick(problem, &known, &preferred) ? tiles_for(problem, tiles) : 0;
    for (int i = 0; i < count; i++) {
        if (!schedule_for(problem, tiles[i], &schedule))
            continue;
        schedules_add(arena, schedules, &known, schedule);
        schedule.values[BANDS] *= 2;
        if (i < 3 && size_at_most(schedule.values[BANDS], problem->root->shape.dims[1]))
            schedules_add(arena, schedules, &known, schedule);
    }
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const struct node *root = problem->root, *inner = problem->inner;
    struct layer product = layer_of(problem, inner), depthwise = layer_of(problem, root);
    struct node *operands[] = {
        inner->inputs[0],
        pack_panels(graph, &product, cpu_packing(&product, schedule->values[N0])),
        ir_between_roots(graph, problem),
        pack_channelwise(graph, &depthwise),
    };
    struct stage stage = {.problem = problem, .schedule = schedule};
    stage.operands[INPUT] = (struct operand_policy){OPERAND_PLAIN, STORAGE_SINGLE, 0};
    stage.operands[PANELS] = packed_policy(&product);
    stage.operands[WEIGHTS] = packed_policy(&depthwise);
    stage.operands[BETWEEN].use = OPERAND_INLINE;
    return ir_stage(graph, &stage, root->shape, operands, COUNT_OF(operands));
}

static void write_pair(struct writer *writer, const struct node *node)
{
    const struct problem *problem = node->stage->problem;
    const int *values = node->stage->schedule->values;
    struct sliding depthwise = sliding_sizes(problem->root);
    int width = cpu_width_for(problem->target, depthwise.groups);
    int64_t depth = node->inputs[INPUT]->shape.dims[3].literal;
    struct size pixels = size_mul(depthwise.in[0], depthwise.in[1]);
    struct size bands =
        values[BANDS] ? SIZE(values[BANDS]) : usual_bands(problem, (int64_t)values[N0] * width);
    int64_t panels = ceil_div(depthwise.groups, (int64_t)values[N0] * width);

    window_tile_define(writer, problem->root);
    writer_define(writer, "DEPTH", depth);
    writer_define(writer, "PANELS", panels);
    int64_t row_bytes =
        (int64_t)values[N0] * width * cpu_packed_panels(writer, node, PANELS, SIZE(panels));
    cpu_define_lookahead(writer, row_bytes,
                         size_ceil_div(size_add(size_div(pixels, bands), 1), values[M0]));
    writer_define(writer, "BAND_COUNT", bands);
    writer_define(writer, "RING_ROWS", ring_rows(&depthwise, values[M0]));
    writer_define_divisor(writer, "RING_PIXELS",
                          size_mul(depthwise.in[1], ring_rows(&depthwise, values[M0])));
    writer_define(writer, "MOST_IN_W", size_most(depthwise.in[1]));
    writer_define(writer, "FILL_STEP",
                  depthwise.in[1].open ? size_min(values[M0], depthwise.in[1]) : SIZE(values[M0]));
    writer_define_text(writer, "READ_INPUT(n, y, x, c)",
                       "stage[((uint)(y) % RING_ROWS * IN_W + (long)(x)) * N0]");
    writer_define_text(writer, "WRITE_OUTPUT(n, y, x, c, value)", "store(ARGS, n, y, x, c, value)");
    cpu_define_store_unroll(writer, values[M0], depth);
    writer_plain(writer, "input_at", INPUT,
                 (struct access){EXTENTS(depthwise.images, pixels, depth), 2, 1});
    writer_load(writer, "between", BETWEEN,
                (struct access){EXTENTS(depthwise.images, pixels, depthwise.groups), 2, width});
    depthwise_load_weights(writer, node, WEIGHTS, width);
    writer_store(writer, "store", (struct access){node->shape, 3, width});
    cpu_write_tile(writer, width, depth, false);
    window_tile_write(writer, problem->target, problem->root,
                      window_tile_pixels(depthwise.out[1], CPU_WINDOW_PIXELS));
    writer_skeleton(writer, skeleton_cpu_product_depthwise);
    writer_grid(writer, size_mul(size_mul(depthwise.images, bands), panels), 1);
}

const struct family cpu_product_depthwise_family = {
    .name = "cpu_product_depthwise",
    .parameters = {"m0", "n0", "bands"},
    .method = METHOD_DIRECT,
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_pair,
};
