// 3x3 convolutions on a CPU by Winograd's method, with both transforms inside the one kernel.
// Floats' weights are transformed at load. Pairs of bytes keep a product's packing.
#include "codegen/families/common/winograd.h"
#include "codegen/families/common/words.h"
#include "codegen/families/cpu/cpu_packing.h"

#include <math.h>
#include <stdlib.h>

extern const char skeleton_cpu_winograd[], skeleton_winograd_input[],
    skeleton_cpu_winograd_floats[], skeleton_cpu_winograd_pairs[];
extern const struct family cpu_winograd_family;

enum { TILE, M0, N0, ROW_BLOCKS, COLUMN_BLOCKS };
enum { INPUT, WEIGHTS, PADDING };
// For a group's transformed patches and products together.
enum { MOST_STAGE_BYTES = 1 << 20, SMALL_STAGE_BYTES = 128 << 10 };

struct tiled {
    struct sliding conv;
    int side, cores;
    struct cpu_tile tile;
    struct size row_tiles;
    int64_t positions, panels, run_pitch;
    // The rest differ between floats and pairs.
    int64_t filter_bytes;   // in memory, for one channel and one output
    int64_t staged_vectors; // of weights that the kernel transforms, for each position of a panel
    int64_t stage_bytes;    // what a group usually takes
    bool is_exact;
};

static int64_t row_tile_bytes(const struct tiled *tiled)
{
    struct cpu_tile tile = tiled->tile;
    return tiled->positions * tile.m0 * (tiled->run_pitch + tile.n0) * tile.width * 4;
}

static int64_t filter_count(const struct tiled *tiled)
{
    return tiled->conv.channels.literal * tiled->conv.outputs.literal;
}

static int64_t weight_count(const struct tiled *tiled)
{
    return tiled->positions * filter_count(tiled);
}

static int64_t weight_bytes(const struct tiled *tiled)
{
    return filter_count(tiled) * tiled->filter_bytes;
}

static bool weights_stay(const struct tiled *tiled)
{
    return weight_count(tiled) * 4 <= (int64_t)3 * CPU_CACHE_BYTES;
}

static void take_floats(struct tiled *tiled, const struct layer *layer)
{
    tiled->filter_bytes = tiled->positions * (winograd_layer(layer, tiled->side).half ? 2 : 4);
    tiled->stage_bytes = weights_stay(tiled) ? SMALL_STAGE_BYTES : MOST_STAGE_BYTES;
    tiled->is_exact = true;
}

// Each block of rows transforms the weights anew. The transforms multiply a sum of products of
// bytes by 4, or by 64 and an odd number, and it must still fit an int.
static void take_pairs(struct tiled *tiled)
{
    int64_t channels = tiled->conv.channels.literal;
    tiled->filter_bytes = (int64_t)WINOGRAD_TAPS * 2;
    tiled->staged_vectors = channels * tiled->tile.n0;
    tiled->stage_bytes =
        max64(2 * SMALL_STAGE_BYTES, min64(4 * row_tile_bytes(tiled), MOST_STAGE_BYTES / 2));
    tiled->is_exact =
        channels * 2 * WINOGRAD_TAPS * 128 * 128 * (tiled->side == 2 ? 4 : 64) <= INT32_MAX;
}

static struct tiled tiled_of(const struct problem *problem, int side, int m0, int n0)
{
    struct tiled tiled = {.conv = sliding_sizes(problem->root), .side = side};
    tiled.cores = cpu_cores(problem->target);
    tiled.tile =
        (struct cpu_tile){m0, n0, cpu_width_for(problem->target, tiled.conv.outputs.literal)};
    tiled.positions = winograd_positions(side);
    tiled.row_tiles = size_ceil_div(winograd_tiles(&tiled.conv, side), m0);
    tiled.panels = ceil_div(tiled.conv.outputs.literal, (int64_t)n0 * tiled.tile.width);
    tiled.run_pitch = ceil_div(tiled.conv.channels.literal, tiled.tile.width);
    struct layer layer = layer_of(problem, problem->root);
    if (has_words(problem->root))
        take_pairs(&tiled);
    else
        take_floats(&tiled, &layer);
    return tiled;
}

// Weights are staged a row of positions at a time.
static bool is_legal(const struct tiled *tiled)
{
    int64_t staged = (tiled->side + 2) * tiled->staged_vectors * tiled->tile.width * 4;
    return tiled->is_exact && row_tile_bytes(tiled) + staged <= MOST_STAGE_BYTES;
}

struct blocks {
    struct size rows, columns;
};

static int64_t tiles_within(const struct tiled *tiled, int64_t stage_bytes)
{
    return max64(stage_bytes / row_tile_bytes(tiled), 1);
}

// Each block of rows reads all the weights, and each block of columns transforms all the input;
// the second is the cheaper, so cores divide the columns while the rows are few.
static struct blocks blocks_within(const struct tiled *tiled, struct size row_tiles,
                                   int64_t stage_bytes)
{
    struct size rows = size_ceil_div(row_tiles, tiles_within(tiled, stage_bytes));
    struct size columns = size_min(size_ceil_div(tiled->cores, rows), tiled->panels);
    rows = size_min(size_round_up(rows, size_ceil_div(tiled->cores, columns)), row_tiles);
    struct size work =
        size_mul(size_ceil_div(row_tiles, rows), tiled->tile.m0 * weight_count(tiled));
    columns =
        size_min(size_round_up(size_ceil_div(work, CPU_MOST_GROUP_WORK), columns), tiled->panels);
    return (struct blocks){rows, columns};
}

static struct schedule schedule_within(const struct tiled *tiled, int64_t stage_bytes)
{
    struct blocks blocks = {0};
    if (!tiled->row_tiles.open)
        blocks = blocks_within(tiled, tiled->row_tiles, stage_bytes);
    return (struct schedule){&cpu_winograd_family,
                             {tiled->side, tiled->tile.m0, tiled->tile.n0,
                              cpu_block_count(blocks.rows), cpu_block_count(blocks.columns)}};
}

static struct schedule usual_blocks(const struct tiled *tiled)
{
    return schedule_within(tiled, tiled->stage_bytes);
}

static struct blocks scheduled_blocks(const struct tiled *tiled, const int *values)
{
    return tiled->row_tiles.open
               ? blocks_within(tiled, tiled->row_tiles, tiled->stage_bytes)
               : (struct blocks){SIZE(values[ROW_BLOCKS]), SIZE(values[COLUMN_BLOCKS])};
}

// Arithmetic and the weights' way from memory overlap, but not wholly. Memory gives all the cores
// together about 8 bytes a cycle, and twice that on the machines with the widest vectors.
static double overlapped(double arithmetic, int64_t weights, int width)
{
    double transfer = (double)weights / (double)max64(width, 8);
    return fmax(arithmetic, transfer) + 0.25 * fmin(arithmetic, transfer);
}

// The slowest core's time. With no more groups than cores, that is the largest group's.
static double winograd_cycles(const struct tiled *tiled)
{
    enum { CYCLES_PER_TRANSFORMED_VECTOR = 4 };
    int64_t row_tiles = size_typical(tiled->row_tiles);
    struct blocks blocks = blocks_within(tiled, SIZE(row_tiles), tiled->stage_bytes);
    int64_t row_blocks = blocks.rows.literal, columns = blocks.columns.literal;
    int64_t passes = ceil_div(row_blocks * columns, tiled->cores);
    int64_t tiles = ceil_div(row_tiles * passes, row_blocks) * tiled->tile.m0;
    int64_t vectors = ceil_div(tiled->panels, columns) * tiled->tile.n0;
    double cycles = cpu_tile_cycles(tiled->tile, tiles, vectors * tiled->tile.width) *
                        (double)tiled->conv.channels.literal +
                    (double)(tiles * (tiled->run_pitch + vectors)) * CYCLES_PER_TRANSFORMED_VECTOR;
    cycles += (double)(passes * ceil_div(tiled->panels, columns) * tiled->staged_vectors);
    return overlapped(cycles * (double)tiled->positions,
                      weight_bytes(tiled) *
                          (weights_stay(tiled) ? 1 : ceil_div(row_blocks, tiled->cores)),
                      tiled->tile.width);
}

// The share of a product's taps that do not fall in the padding, and so are not skipped.
static double share_inside(const struct sliding *conv, int axis, int64_t tile_pixels)
{
    int64_t inside = 0, extent = size_typical(conv->out[axis]);
    for (int tap = 0; tap < 3; tap++) {
        int64_t first =
            tap * conv->window.dilation[axis] - size_typical(conv->window.pad_before[axis]);
        int64_t count = min64(first + extent, size_typical(conv->in[axis])) - max64(first, 0);
        inside += count > 0 ? min64(count + tile_pixels - 1, extent) : 0;
    }
    return (double)inside / (double)(3 * extent);
}

static double product_cycles(const struct problem *problem, const struct sliding *conv)
{
    const struct target *target = problem->target;
    int64_t rows = size_typical(sliding_rows(conv)), depth = sliding_depth(conv).literal;
    struct cpu_tile tile = cpu_best_tile(target, rows, conv->outputs.literal);
    bool has_pairs = has_words(problem->root);
    double step = cpu_tile_cycles(tile, rows, conv->outputs.literal);
    if (!has_pairs)
        step = step * share_inside(conv, 0, 1) * share_inside(conv, 1, tile.m0);
    return overlapped(step * (double)depth / cpu_cores(target),
                      depth * conv->outputs.literal * (problem->half || has_pairs ? 2 : 4),
                      tile.width);
}

static int by_cycles(const void *a, const void *b)
{
    const struct tiled *first = a, *second = b;
    double gap = winograd_cycles(first) - winograd_cycles(second);
    if (gap != 0)
        return gap < 0 ? -1 : 1;
    return first->tile.m0 != second->tile.m0 ? second->tile.m0 - first->tile.m0
                                             : second->tile.n0 - first->tile.n0;
}

// The layer with the register tile of that rank among those whose stage fits; false if none is
// left.
static bool ranked(const struct problem *problem, int side, int rank, struct tiled *tiled)
{
    struct sliding conv = sliding_sizes(problem->root);
    struct cpu_tile tiles[CPU_MAX_TILES];
    struct tiled all_tiled[CPU_MAX_TILES];
    struct layer layer = layer_of(problem, problem->root);
    int all = winograd_allows(problem, side)
                  ? cpu_accepted_tiles(&layer, !has_words(problem->root),
                                       size_typical(winograd_tiles(&conv, side)), tiles)
                  : 0;
    int count = 0;
    for (int i = 0; i < all; i++) {
        all_tiled[count] = tiled_of(problem, side, tiles[i].m0, tiles[i].n0);
        count += is_legal(&all_tiled[count]);
    }
    qsort(all_tiled, (size_t)count, sizeof *all_tiled, by_cycles);
    if (rank < count)
        *tiled = all_tiled[rank];
    return rank < count;
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    struct sliding conv;
    struct tiled best, large;
    const struct node *weights = problem->root->inputs[1];
    if (problem->target->kind != TARGET_CPU || !winograd_applies(problem, &conv) ||
        (has_words(problem->root) && (weights->dtype != DTYPE_U16 || !weights->is_constant)) ||
        !ranked(problem, problem->winograd_tile == 4 ? 4 : 2, 0, &best))
        return false;
    if (ranked(problem, 4, 0, &large) && winograd_cycles(&large) < winograd_cycles(&best))
        best = large;
    *schedule = usual_blocks(&best);
    *preferred = weights->is_constant && conv.channels.literal >= 8 &&
                 winograd_cycles(&best) < 0.9 * product_cycles(problem, &conv);
    return true;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct schedule known;
    struct tiled tiled;
    bool preferred;
    if (!pick(problem, &known, &preferred))
        return;
    int side = known.values[TILE];
    if (ranked(problem, side == 2 ? 4 : 2, 0, &tiled))
        schedules_add(arena, schedules, &known, usual_blocks(&tiled));
    for (int rank = 0; rank < 4 && ranked(problem, side, rank, &tiled); rank++) {
        schedules_add(arena, schedules, &known, usual_blocks(&tiled));
        for (int bytes = SMALL_STAGE_BYTES; rank < 2 && bytes <= MOST_STAGE_BYTES; bytes *= 2)
            schedules_add(arena, schedules, &known, schedule_within(&tiled, bytes));
    }
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const int *values = schedule->values;
    const struct node *root = problem->root;
    struct tiled tiled = tiled_of(problem, values[TILE], values[M0], values[N0]);
    struct layer layer = layer_of(problem, root), products = winograd_layer(&layer, values[TILE]);
    struct packing packing = cpu_packing(&layer, values[N0]);
    struct node *operands[] = {root->inputs[0],
                               has_words(root)
                                   ? pack_panels(graph, &layer, packing)
                                   : pack_winograd(graph, &layer, packing, values[TILE], true),
                               root->input_count > PADDING ? root->inputs[PADDING] : NULL};
    struct stage stage = {.problem = problem, .schedule = schedule};
    stage.operands[INPUT].reads =
        (values[TILE] == 2 ? 4 : 2) * (int)size_typical(scheduled_blocks(&tiled, values).columns);
    stage.operands[WEIGHTS] = packed_policy(&products);
    stage.operands[PADDING] = (struct operand_policy){OPERAND_DENSE, STORAGE_SINGLE, 0};
    return ir_stage(graph, &stage, root->shape, operands, root->input_count);
}

// Positions lie an odd count of vectors apart, so that they fall in different sets of the cache.
static void define_stages(struct writer *writer, const struct tiled *tiled, int64_t block_tiles)
{
    int64_t rows = block_tiles * tiled->tile.m0;
    writer_define(writer, "RUN_PITCH", tiled->run_pitch);
    writer_define(writer, "PATCH_PITCH", rows * tiled->run_pitch | 1);
    writer_define(writer, "PRODUCT_PITCH", rows * tiled->tile.n0 | 1);
    writer_define_text(writer, "WRITE_PATCH(position, value)",
                       "to[(position) * PATCH_PITCH] = value");
    writer_define_text(writer, "READ_PRODUCT(position)", "from[(position) * PRODUCT_PITCH]");
}

static void write_floats(struct writer *writer, const struct node *node, const struct tiled *tiled)
{
    writer_define_text(writer, "LANES", "WIDTH");
    writer_define_text(writer, "READ_WEIGHTS(position, input, output)",
                       "READ_PANEL(panel_at(ARGS, (output) / PANEL_WIDTH * POSITIONS + (position), "
                       "(input) * PANEL_WIDTH + (output) % PANEL_WIDTH))");
    cpu_packed_panels(writer, node, WEIGHTS, SIZE(tiled->panels * tiled->positions));
    cpu_write_tile(writer, tiled->tile.width, tiled->conv.channels.literal, true);
    winograd_write_transforms(writer, &tiled->conv, tiled->side, false);
    winograd_write_output(writer, node, INPUT);
    writer_skeleton(writer, skeleton_cpu_winograd_floats);
}

static void write_pairs(struct writer *writer, const struct node *node, const struct tiled *tiled)
{
    struct size words = size_div(node_count(node->inputs[WEIGHTS]), tiled->panels);
    writer_plain(writer, "panel_at", WEIGHTS, (struct access){EXTENTS(tiled->panels, words), 1, 1});
    cpu_private_panels(writer);
    cpu_write_tile(writer, tiled->tile.width, tiled->conv.channels.literal, true);
    padding_define(writer, node, PADDING);
    winograd_write_tiles(writer, &tiled->conv, tiled->side, false);
    writer_skeleton(writer, skeleton_cpu_winograd_pairs);
}

static void write_winograd(struct writer *writer, const struct node *node)
{
    const int *values = node->stage->schedule->values;
    struct tiled tiled = tiled_of(node->stage->problem, values[TILE], values[M0], values[N0]);
    int width = tiled.tile.width;
    struct blocks blocks = scheduled_blocks(&tiled, values);

    sliding_define(writer, &tiled.conv);
    writer_define(writer, "ROW_TILES", tiled.row_tiles);
    writer_define(writer, "PANELS", tiled.panels);
    writer_define(writer, "BLOCKS_DOWN", blocks.rows);
    writer_define(writer, "BLOCKS_ACROSS", blocks.columns);
    int64_t fetched = ceil_div(tiled.filter_bytes * values[N0] * width, tiled.positions);
    if (weight_bytes(&tiled) <= CPU_CACHE_BYTES)
        fetched = 0;
    cpu_define_lookahead(writer, fetched, size_max(size_div(tiled.row_tiles, blocks.rows), 1));
    define_stages(writer, &tiled,
                  tiled.row_tiles.open ? tiles_within(&tiled, tiled.stage_bytes)
                                       : size_ceil_div(tiled.row_tiles, blocks.rows).literal);
    writer_load(writer, "load_input", INPUT, (struct access){node->inputs[INPUT]->shape, 3, width});
    writer_store(writer, "store", (struct access){node->shape, 3, width});
    (has_words(node->stage->problem->root) ? write_pairs : write_floats)(writer, node, &tiled);
    writer_skeleton(writer, skeleton_winograd_input);
    writer_skeleton(writer, skeleton_cpu_winograd);
    writer_grid(writer, size_mul(blocks.rows, blocks.columns), 1);
}

const struct family cpu_winograd_family = {
    .name = "cpu_winograd",
    .parameters = {"tile", "m0", "n0", "row_blocks", "column_blocks"},
    .method = METHOD_WINOGRAD,
    .takes_words = true,
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_winograd,
};
