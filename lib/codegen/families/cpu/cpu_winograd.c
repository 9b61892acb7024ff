// 3x3 convolutions on a CPU by Winograd's method, with both transforms inside the one kernel.
#include "codegen/families/common/winograd.h"
#include "codegen/families/cpu/cpu_tile.h"

#include <math.h>
#include <stdlib.h>

extern const char skeleton_cpu_winograd[], skeleton_winograd_input[];
extern const struct family cpu_winograd_family;

enum { TILE, M0, N0, ROW_BLOCKS, COLUMN_BLOCKS };
enum { INPUT, WEIGHTS };
// For a group's transformed patches and products together.
enum { MOST_STAGE_BYTES = 1 << 20, SMALL_STAGE_BYTES = 128 << 10 };

struct layer {
    struct sliding conv;
    int side, cores;
    struct cpu_tile tile;
    int64_t positions, row_tiles, panels, run_pitch;
};

static struct layer layer_of(const struct problem *problem, int side, int m0, int n0)
{
    struct layer layer = {.conv = sliding_sizes(problem->root), .side = side};
    layer.cores = cpu_cores(problem->target);
    layer.tile = (struct cpu_tile){m0, n0, cpu_width_for(problem->target, layer.conv.outputs)};
    layer.positions = winograd_positions(side);
    layer.row_tiles = ceil_div(winograd_tiles(&layer.conv, side), m0);
    layer.panels = ceil_div(layer.conv.outputs, (int64_t)n0 * layer.tile.width);
    layer.run_pitch = ceil_div(layer.conv.channels, layer.tile.width);
    return layer;
}

static int64_t row_tile_bytes(const struct layer *layer)
{
    struct cpu_tile tile = layer->tile;
    return layer->positions * tile.m0 * (layer->run_pitch + tile.n0) * tile.width * 4;
}

static int64_t weight_bytes(const struct layer *layer)
{
    return layer->positions * layer->conv.channels * layer->conv.outputs * 4;
}

// Each block of rows reads all the weights, and each block of columns transforms all the input;
// the second is the cheaper, so cores divide the columns while the rows are few.
static struct schedule blocks_within(const struct layer *layer, int64_t stage_bytes)
{
    int64_t rows = ceil_div(layer->row_tiles, max64(stage_bytes / row_tile_bytes(layer), 1));
    int64_t columns = min64(ceil_div(layer->cores, rows), layer->panels);
    rows = min64(round_up(rows, ceil_div(layer->cores, columns)), layer->row_tiles);
    int64_t work = ceil_div(layer->row_tiles, rows) * layer->tile.m0 * (weight_bytes(layer) / 4);
    columns = min64(round_up(ceil_div(work, CPU_MOST_GROUP_WORK), columns), layer->panels);
    return (struct schedule){
        &cpu_winograd_family,
        {layer->side, layer->tile.m0, layer->tile.n0, (int)rows, (int)columns}};
}

static bool weights_stay(const struct layer *layer)
{
    return weight_bytes(layer) <= (int64_t)3 * CPU_CACHE_BYTES;
}

static struct schedule usual_blocks(const struct layer *layer)
{
    return blocks_within(layer, weights_stay(layer) ? SMALL_STAGE_BYTES : MOST_STAGE_BYTES);
}

// Arithmetic and the weights' way from memory overlap, but not wholly. Memory gives all the cores
// together about 8 bytes a cycle, and twice that on the machines with the widest vectors.
static double overlapped(double arithmetic, int64_t weights, int width)
{
    double transfer = (double)weights / (double)max64(width, 8);
    return fmax(arithmetic, transfer) + 0.25 * fmin(arithmetic, transfer);
}

// The slowest core's time. With no more groups than cores, that is the largest group's.
static double winograd_cycles(const struct layer *layer)
{
    enum { CYCLES_PER_TRANSFORMED_VECTOR = 4 };
    struct schedule schedule = usual_blocks(layer);
    int64_t row_blocks = schedule.values[ROW_BLOCKS], columns = schedule.values[COLUMN_BLOCKS];
    int64_t passes = ceil_div(row_blocks * columns, layer->cores);
    int64_t tiles = ceil_div(layer->row_tiles * passes, row_blocks) * layer->tile.m0;
    int64_t vectors = ceil_div(layer->panels, columns) * layer->tile.n0;
    double cycles = cpu_tile_cycles(layer->tile, tiles, vectors * layer->tile.width) *
                        (double)layer->conv.channels +
                    (double)(tiles * (layer->run_pitch + vectors)) * CYCLES_PER_TRANSFORMED_VECTOR;
    return overlapped(cycles * (double)layer->positions,
                      weight_bytes(layer) *
                          (weights_stay(layer) ? 1 : ceil_div(row_blocks, layer->cores)),
                      layer->tile.width);
}

// The share of a product's taps that do not fall in the padding, and so are not skipped.
static double share_inside(const struct sliding *conv, int axis, int64_t tile_pixels)
{
    int64_t inside = 0, extent = conv->out[axis];
    for (int tap = 0; tap < 3; tap++) {
        int64_t first = tap * conv->window.dilation[axis] - conv->window.pad_before[axis];
        int64_t count = min64(first + extent, conv->in[axis]) - max64(first, 0);
        inside += count > 0 ? min64(count + tile_pixels - 1, extent) : 0;
    }
    return (double)inside / (double)(3 * extent);
}

static double product_cycles(const struct target *target, const struct sliding *conv)
{
    int64_t rows = sliding_rows(conv), depth = sliding_depth(conv);
    struct cpu_tile tile = cpu_best_tile(target, rows, conv->outputs);
    double step = cpu_tile_cycles(tile, rows, conv->outputs) * share_inside(conv, 0, 1) *
                  share_inside(conv, 1, tile.m0);
    return overlapped(step * (double)depth / cpu_cores(target), depth * conv->outputs * 4,
                      tile.width);
}

static int by_cycles(const void *a, const void *b)
{
    const struct layer *first = a, *second = b;
    double gap = winograd_cycles(first) - winograd_cycles(second);
    if (gap != 0)
        return gap < 0 ? -1 : 1;
    return first->tile.m0 != second->tile.m0 ? second->tile.m0 - first->tile.m0
                                             : second->tile.n0 - first->tile.n0;
}

// The layer with the register tile of that rank among those whose stage fits; false if none is
// left.
static bool ranked_layer(const struct problem *problem, int side, int rank, struct layer *layer)
{
    struct sliding conv = sliding_sizes(problem->root);
    struct cpu_tile tiles[CPU_MAX_TILES];
    struct layer layers[CPU_MAX_TILES];
    int all = cpu_tiles(problem->target, winograd_tiles(&conv, side), conv.outputs, tiles);
    int count = 0;
    for (int i = 0; i < all; i++) {
        layers[count] = layer_of(problem, side, tiles[i].m0, tiles[i].n0);
        count += row_tile_bytes(&layers[count]) <= MOST_STAGE_BYTES;
    }
    qsort(layers, (size_t)count, sizeof *layers, by_cycles);
    if (rank < count)
        *layer = layers[rank];
    return rank < count;
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    struct sliding conv;
    struct layer best, large;
    if (problem->target->kind != TARGET_CPU || !winograd_applies(problem, &conv) ||
        !ranked_layer(problem, 2, 0, &best))
        return false;
    if (ranked_layer(problem, 4, 0, &large) && winograd_cycles(&large) < winograd_cycles(&best))
        best = large;
    *schedule = usual_blocks(&best);
    *preferred = problem->root->inputs[1]->is_constant && conv.channels >= 8 &&
                 winograd_cycles(&best) < 0.9 * product_cycles(problem->target, &conv);
    return true;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct schedule known;
    struct layer layer;
    bool preferred;
    if (!pick(problem, &known, &preferred))
        return;
    int side = known.values[TILE];
    if (ranked_layer(problem, side == 2 ? 4 : 2, 0, &layer))
        schedules_add(arena, schedules, &known, usual_blocks(&layer));
    for (int rank = 0; rank < 3 && ranked_layer(problem, side, rank, &layer); rank++) {
        schedules_add(arena, schedules, &known, usual_blocks(&layer));
        for (int bytes = SMALL_STAGE_BYTES; rank == 0 && bytes <= MOST_STAGE_BYTES; bytes *= 2)
            schedules_add(arena, schedules, &known, blocks_within(&layer, bytes));
    }
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const int *values = schedule->values;
    const struct node *root = problem->root;
    int64_t panel_width = (int64_t)values[N0] * cpu_width_for(problem->target, root->shape.dims[3]);
    struct node *operands[] = {root->inputs[0],
                               winograd_weights(graph, root, values[TILE], panel_width)};
    struct stage stage = {.problem = problem, .schedule = schedule};
    stage.operands[INPUT].reads = (values[TILE] == 2 ? 4 : 2) * values[COLUMN_BLOCKS];
    // The larger transform would magnify the rounding of half weights too much.
    stage.operands[WEIGHTS] = (struct operand_policy){OPERAND_DENSE, STORAGE_SINGLE, 0};
    return ir_stage(graph, &stage, root->shape, operands, 2);
}

// Positions lie an odd count of vectors apart, so that they fall in different sets of the cache.
static void define_stages(struct writer *writer, const struct layer *layer, int64_t block_tiles)
{
    int64_t rows = block_tiles * layer->tile.m0;
    writer_define(writer, "RUN_PITCH", layer->run_pitch);
    writer_define(writer, "PATCH_PITCH", rows * layer->run_pitch | 1);
    writer_define(writer, "PRODUCT_PITCH", rows * layer->tile.n0 | 1);
    writer_define_text(writer, "WRITE_PATCH(position, value)",
                       "to[(position) * PATCH_PITCH] = value");
    writer_define_text(writer, "READ_PRODUCT(position)", "from[(position) * PRODUCT_PITCH]");
    writer_define_text(writer, "LANES", "WIDTH");
    writer_define_text(writer, "READ_WEIGHTS(position, input, output)",
                       "READ_PANEL(panel_at(ARGS, (output) / PANEL_WIDTH * POSITIONS + (position), "
                       "(input) * PANEL_WIDTH + (output) % PANEL_WIDTH))");
}

static void write_winograd(struct writer *writer, const struct node *node)
{
    const int *values = node->stage->schedule->values;
    struct layer layer = layer_of(node->stage->problem, values[TILE], values[M0], values[N0]);
    int width = layer.tile.width;
    int64_t fewest_tiles = layer.row_tiles / values[ROW_BLOCKS];

    sliding_define(writer, &layer.conv);
    writer_define(writer, "ROW_TILES", layer.row_tiles);
    writer_define(writer, "PANELS", layer.panels);
    writer_define(writer, "LOOKAHEAD",
                  weight_bytes(&layer) <= CPU_CACHE_BYTES
                      ? 0
                      : ceil_div((int64_t)values[N0] * width * 4, fewest_tiles));
    define_stages(writer, &layer, ceil_div(layer.row_tiles, values[ROW_BLOCKS]));
    cpu_packed_panels(writer, node, WEIGHTS, layer.panels * layer.positions);
    cpu_write_tile(writer, width, layer.conv.channels, true);
    winograd_write_transforms(writer, &layer.conv, layer.side, false);
    writer_load(writer, "load_input", INPUT, (struct access){node->inputs[INPUT]->shape, 3, width});
    writer_store(writer, "store", (struct access){node->shape, 3, width});
    writer_skeleton(writer, skeleton_winograd_input);
    winograd_write_output(writer, node, INPUT);
    writer_skeleton(writer, skeleton_cpu_winograd);
    writer_grid(writer, (int64_t)values[ROW_BLOCKS] * values[COLUMN_BLOCKS], 1);
}

const struct family cpu_winograd_family = {
    .name = "cpu_winograd",
    .parameters = {"tile", "m0", "n0", "row_blocks", "column_blocks"},
    .method = METHOD_WINOGRAD,
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_winograd,
};
