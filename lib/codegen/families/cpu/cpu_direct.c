// Convolutions on a CPU from a staged patch of the input: for first layers, whose few channels
// would make the runs of cpu_gemm short.
#include "codegen/families/common/words.h"
#include "codegen/families/cpu/cpu_packing.h"

extern const char skeleton_cpu_direct[];
extern const struct family cpu_direct_family;

enum { M0, N0, MB, NB };
enum { INPUT, WEIGHTS, PADDING };
enum { PATCH_BYTES = 24 << 10, MOST_CHANNELS = 16 };

static int64_t lead_columns(const struct sliding *conv, int width)
{
    return round_up(size_most(conv->window.pad_before[1]), width);
}

// In vectors, for a group of `pixels`.
static int64_t line_pitch(const struct sliding *conv, int width, int64_t pixels)
{
    const struct window *window = &conv->window;
    int64_t skew =
        !size_at_most(conv->out[1], pixels) && pixels * window->stride[1] % width ? width - 1 : 0;
    int64_t span = (pixels - 1) * window->stride[1] + (window->size[1] - 1) * window->dilation[1];
    return ceil_div(skew + lead_columns(conv, width) - size_least(window->pad_before[1]) + span + 1,
                    width);
}

static int64_t patch_bytes(const struct sliding *conv, struct cpu_tile tile, int64_t tiles)
{
    int64_t lines = conv->channels.literal * conv->window.size[0];
    return lines * line_pitch(conv, tile.width, tiles * tile.m0) * tile.width * 4;
}

static bool schedule_for(const struct problem *problem, struct cpu_tile tile,
                         struct schedule *schedule)
{
    struct sliding conv = sliding_sizes(problem->root);
    int64_t row_tiles = ceil_div(size_typical(conv.out[1]), tile.m0),
            panel_width = (int64_t)tile.n0 * tile.width;
    int64_t panels = ceil_div(conv.outputs.literal, panel_width), tiles = min64(row_tiles, 64);
    while (tiles > 1 && patch_bytes(&conv, tile, tiles) > PATCH_BYTES)
        tiles--;
    tiles = even_block(row_tiles, tiles);
    int64_t panel_size = sliding_depth(&conv).literal * panel_width;
    int block = even_block(panels, min64(CPU_MOST_GROUP_WORK / (panel_size * tiles * tile.m0),
                                         CPU_CACHE_BYTES / (panel_size * 4)));
    *schedule = (struct schedule){&cpu_direct_family, {tile.m0, tile.n0, (int)tiles, block}};
    return patch_bytes(&conv, tile, tiles) <= CPU_STAGE_BYTES &&
           conv.groups * panels * panel_size < INT32_MAX;
}

static int tiles_for(const struct problem *problem, struct cpu_tile tiles[CPU_MAX_TILES])
{
    struct layer layer = layer_of(problem, problem->root);
    return cpu_accepted_tiles(&layer, false, size_typical(problem->root->shape.dims[2]), tiles);
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    struct sliding conv;
    if (problem->target->kind != TARGET_CPU || problem->inner ||
        problem->root->primitive != PRIM_CONV || !sliding_of(problem->root, &conv))
        return false;
    // With many channels it is several times slower than a product, and would waste the tuner's
    // time.
    if (conv.channels.literal > MOST_CHANNELS && problem->root->conv.method != METHOD_DIRECT)
        return false;
    int64_t terms =
        has_words(problem->root) ? (int64_t)dtype_size(problem->root->inputs[0]->dtype) : 1;
    *preferred = conv.channels.literal * terms < 8 && sliding_taps(&conv) > 1 && conv.groups == 1;
    struct cpu_tile tiles[CPU_MAX_TILES];
    return tiles_for(problem, tiles) > 0 && schedule_for(problem, tiles[0], schedule);
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct cpu_tile tiles[CPU_MAX_TILES];
    int count = tiles_for(problem, tiles);
    for (int i = 1; i < min64(count, 4); i++) {
        struct schedule schedule;
        if (schedule_for(problem, tiles[i], &schedule))
            list_push(arena, schedules, schedule);
    }
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const struct node *root = problem->root;
    const struct window *window = &root->conv.window;
    struct layer layer = layer_of(problem, root);
    struct node *operands[] = {
        root->inputs[0], pack_panels(graph, &layer, cpu_packing(&layer, schedule->values[N0])),
        root->input_count > 2 ? padding_of(graph, root, SIZE(1)) : NULL};
    struct stage stage = {.problem = problem, .schedule = schedule};
    stage.operands[INPUT].reads = (int)ceil_div(window->size[0], window->stride[0]);
    stage.operands[WEIGHTS] = packed_policy(&layer);
    return ir_stage(graph, &stage, root->shape, operands, root->input_count);
}

static void write_direct(struct writer *writer, const struct node *node)
{
    const struct problem *problem = node->stage->problem;
    const int *values = node->stage->schedule->values;
    struct sliding conv = sliding_sizes(problem->root);
    int width = cpu_width_for(problem->target, conv.outputs.literal);
    int64_t pixels = (int64_t)values[MB] * values[M0];
    struct size row_blocks = size_ceil_div(conv.out[1], pixels);
    int64_t panels = ceil_div(conv.outputs.literal, (int64_t)values[N0] * width);
    int64_t blocks = ceil_div(panels, values[NB]);

    sliding_define(writer, &conv);
    writer_define(writer, "PANELS", panels);
    writer_define(writer, "ROW_BLOCKS", row_blocks);
    writer_define(writer, "COLUMN_BLOCKS", blocks);
    writer_define(writer, "LEAD", lead_columns(&conv, width));
    writer_define(writer, "LINE_PITCH", line_pitch(&conv, width, pixels));
    padding_define(writer, node, PADDING);
    cpu_define_store_unroll(writer, values[M0], sliding_depth(&conv).literal);
    cpu_packed_panels(writer, node, WEIGHTS, SIZE(conv.groups * panels));
    cpu_write_tile(writer, width, conv.channels.literal * conv.window.size[0], true);
    writer_load(writer, "load_input", INPUT, (struct access){node->inputs[INPUT]->shape, 2, width});
    struct extents view =
        EXTENTS(conv.images, conv.out[0], conv.out[1], conv.groups, conv.outputs.literal);
    struct cpu_tile tile = {values[M0], values[N0], width};
    cpu_write_store(writer,
                    (struct access){view, 4, cpu_define_store_width(writer, tile, conv.outputs)});
    writer_skeleton(writer, skeleton_cpu_direct);
    writer_grid(
        writer,
        size_mul(size_mul(conv.images, conv.out[0]), size_mul(row_blocks, conv.groups * blocks)),
        1);
}

const struct family cpu_direct_family = {
    .name = "cpu_direct",
    .parameters = {"m0", "n0", "mb", "nb"},
    .method = METHOD_DIRECT,
    .takes_words = true,
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_direct,
};
