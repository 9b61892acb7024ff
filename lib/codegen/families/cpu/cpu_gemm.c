// Convolutions and matrix products on a CPU, as products of rows by packed panels.
#include "codegen/families/common/words.h"
#include "codegen/families/cpu/cpu_packing.h"

extern const char skeleton_cpu_gemm[], skeleton_cpu_gemm_rows_plain[],
    skeleton_cpu_gemm_rows_staged[], skeleton_cpu_gemm_panel_packed[],
    skeleton_cpu_gemm_panel_staged[];
extern const struct family cpu_gemm_family;

// With BY_PANEL a group's outer loop is over panels, and with BY_COLUMN the grid's is.
enum { M0, N0, ROW_PARTS, COLUMN_PARTS, BY_PANEL, BY_COLUMN };
enum { INPUT, RIGHT, ZEROS };

// Multiply-adds of a work-group: enough to hide its overhead.
enum { LEAST_GROUP_WORK = 1 << 17 };
// The tiles that must share a panel for its fetching to hide behind their arithmetic.
enum { TILES_PER_FETCH = 8 };

// Row tiles of a group, where their count is open.
enum { MOST_OPEN_TILES = 64 };

struct gemm {
    const struct target *target;
    struct sliding sizes;
    struct cpu_tile tile;
    struct size depth, row_tiles, panels;
    int64_t panel_width;
    int64_t run_pitch; // vectors that a staged pixel takes
    bool stages_panels;
    bool decodes;     // quantised weights, which would otherwise be packed as floats at each run
    bool widens_rows; // of pairs of bytes, as it stages them
};

static struct gemm gemm_of(const struct problem *problem, int m0, int n0)
{
    struct gemm gemm = {problem->target, .sizes = sliding_flattened(problem->root)};
    gemm.tile =
        (struct cpu_tile){m0, n0, cpu_width_for(problem->target, size_typical(gemm.sizes.outputs))};
    gemm.decodes = problem->root->encoding.bits;
    gemm.widens_rows = problem->root->inputs[0]->dtype == DTYPE_U16;
    gemm.depth = sliding_depth(&gemm.sizes);
    gemm.panel_width = (int64_t)n0 * gemm.tile.width;
    gemm.row_tiles = size_ceil_div(sliding_rows(&gemm.sizes), m0);
    gemm.panels = size_ceil_div(gemm.sizes.outputs, gemm.panel_width);
    gemm.run_pitch = ceil_div(size_most(gemm.sizes.channels), gemm.tile.width);
    struct size panel_bytes = size_mul(gemm.depth, gemm.panel_width * 4);
    gemm.stages_panels =
        gemm.decodes ? panel_bytes.literal <= CPU_OPEN_STAGE_BYTES
                     : !problem->root->inputs[1]->is_constant && cpu_stage_fits(panel_bytes);
    return gemm;
}

// How many row tiles a group has room for.
static int64_t table_capacity(const struct gemm *gemm)
{
    int64_t tiles = CPU_STAGE_BYTES / (sliding_taps(&gemm->sizes) * gemm->tile.m0 * 8);
    return gemm->row_tiles.open ? min64(tiles, MOST_OPEN_TILES) : tiles;
}

static int64_t stage_capacity(const struct gemm *gemm)
{
    int64_t run_bytes = gemm->run_pitch * gemm->tile.width * 4;
    return CPU_STAGE_BYTES / (sliding_taps(&gemm->sizes) * gemm->tile.m0 * run_bytes);
}

static struct size tile_work(const struct gemm *gemm)
{
    return size_mul(gemm->depth, gemm->tile.m0 * gemm->panel_width);
}

// For each part.
static struct size share_of_groups(const struct gemm *gemm, int for_a_core)
{
    return size_ceil_div((int64_t)for_a_core * cpu_cores(gemm->target),
                         sliding_parts(&gemm->sizes));
}

// How the grid divides each part.
struct blocks {
    struct size rows, columns;
    bool by_panel;
    struct size by_column;
};

static struct blocks blocks_of(const struct gemm *gemm, struct size rows, struct size panels,
                               bool by_panel, bool by_column)
{
    struct size tiles =
        size_min(table_capacity(gemm), size_ceil_div(CPU_MOST_GROUP_WORK, tile_work(gemm)));
    rows = size_max(rows, size_ceil_div(gemm->row_tiles, tiles));
    struct size work = size_mul(tile_work(gemm), size_ceil_div(gemm->row_tiles, rows));
    panels = size_min(panels, size_div(CPU_MOST_GROUP_WORK, work));
    return (struct blocks){size_min(rows, gemm->row_tiles),
                           size_ceil_div(gemm->panels, size_max(panels, 1)),
                           by_panel || gemm->stages_panels, SIZE(by_column)};
}

// Small weights stay in the cache, while rows stream through once and outputs are written in order.
static struct blocks by_rows(const struct gemm *gemm)
{
    struct size tiles = size_ceil_div(LEAST_GROUP_WORK, size_mul(tile_work(gemm), gemm->panels));
    struct size blocks =
        size_max(size_div(gemm->row_tiles, tiles), share_of_groups(gemm, CPU_GROUPS_PER_CORE));
    return blocks_of(gemm, size_round_up(blocks, cpu_cores(gemm->target)), gemm->panels, false,
                     false);
}

static struct size panels_per_group(const struct gemm *gemm, struct size row_blocks)
{
    struct size work = size_mul(tile_work(gemm), size_ceil_div(gemm->row_tiles, row_blocks));
    return size_min(
        size_ceil_div(LEAST_GROUP_WORK, work),
        size_div(size_mul(gemm->panels, row_blocks), share_of_groups(gemm, CPU_GROUPS_PER_CORE)));
}

// A block of rows stays in the cache, while large weights stream through. Each core keeps to its
// own rows, which it probably wrote.
static struct blocks by_panels(const struct gemm *gemm, int64_t cache_bytes)
{
    int64_t pixels = gemm->sizes.window.stride[0] * gemm->sizes.window.stride[1];
    int64_t row_bytes =
        min64(pixels, sliding_taps(&gemm->sizes)) * size_typical(gemm->sizes.channels) * 4;
    int64_t tiles = max64(cache_bytes / (row_bytes * gemm->tile.m0), (int64_t)3 * TILES_PER_FETCH);
    if (gemm->row_tiles.open)
        tiles = min64(tiles, table_capacity(gemm));
    struct size blocks =
        size_round_up(size_ceil_div(gemm->row_tiles, tiles), share_of_groups(gemm, 1));
    return blocks_of(gemm, blocks, panels_per_group(gemm, blocks), true, false);
}

// With few rows the weights' way from memory counts, so each core keeps to its own panels.
static struct blocks by_columns(const struct gemm *gemm)
{
    struct size parts = size_mul(sliding_parts(&gemm->sizes), gemm->panels);
    struct size least = size_ceil_div(gemm->row_tiles, (int64_t)8 * TILES_PER_FETCH);
    struct size blocks = cpu_even_shares(gemm->target, parts, least, gemm->row_tiles);
    return blocks_of(gemm, blocks, panels_per_group(gemm, blocks), true, true);
}

// `test` is 0 or 1.
static struct size either(struct size test, struct size yes, struct size no)
{
    struct size chosen = size_add(no, size_mul(test, size_sub(yes, no)));
    return size_within(chosen, min64(size_least(yes), size_least(no)),
                       max64(size_most(yes), size_most(no)));
}

// Which way a group goes through its panels and rows is in its code. The rest may follow each run.
static struct blocks blocks_by_panel(const struct gemm *gemm)
{
    struct size are_many =
        size_min(size_div(gemm->row_tiles, (int64_t)TILES_PER_FETCH * cpu_cores(gemm->target)), 1);
    struct blocks many = by_panels(gemm, CPU_CACHE_BYTES), few = by_columns(gemm);
    return (struct blocks){either(are_many, many.rows, few.rows),
                           either(are_many, many.columns, few.columns), true,
                           size_sub(1, are_many)};
}

static struct blocks usual_blocks(const struct gemm *gemm)
{
    bool weights_stay =
        size_typical(gemm->depth) * size_typical(gemm->panels) * gemm->panel_width * 4 <=
        CPU_CACHE_BYTES;
    bool has_many_rows = size_typical(gemm->row_tiles) >=
                         2 * size_typical(share_of_groups(gemm, CPU_GROUPS_PER_CORE));
    return weights_stay && !gemm->stages_panels && has_many_rows ? by_rows(gemm)
                                                                 : blocks_by_panel(gemm);
}

static bool is_open(const struct gemm *gemm)
{
    return gemm->row_tiles.open || gemm->panels.open || gemm->depth.open || gemm->sizes.batch.open;
}

static struct schedule schedule_of(const struct gemm *gemm, struct blocks blocks)
{
    struct schedule schedule = {&cpu_gemm_family,
                                {gemm->tile.m0, gemm->tile.n0, [BY_PANEL] = blocks.by_panel}};
    if (!is_open(gemm)) {
        schedule.values[ROW_PARTS] = cpu_block_count(blocks.rows);
        schedule.values[COLUMN_PARTS] = cpu_block_count(blocks.columns);
        schedule.values[BY_COLUMN] = cpu_block_count(blocks.by_column);
    }
    return schedule;
}

static struct blocks scheduled_blocks(const struct gemm *gemm, const int *values)
{
    if (is_open(gemm))
        return values[BY_PANEL] ? blocks_by_panel(gemm) : by_rows(gemm);
    return (struct blocks){SIZE(values[ROW_PARTS]), SIZE(values[COLUMN_PARTS]), values[BY_PANEL],
                           SIZE(values[BY_COLUMN])};
}

static bool is_legal(const struct gemm *gemm)
{
    struct size packed = size_mul(size_mul(sliding_parts(&gemm->sizes), gemm->depth),
                                  size_mul(gemm->panels, gemm->panel_width));
    return table_capacity(gemm) > 0 && (!gemm->widens_rows || stage_capacity(gemm) > 0) &&
           (!gemm->decodes || gemm->stages_panels || gemm->tile.n0 == 1) &&
           decide_at_most(packed, INT32_MAX - 1);
}

static int tiles_for(const struct problem *problem, struct cpu_tile tiles[CPU_MAX_TILES])
{
    struct layer layer = layer_of(problem, problem->root);
    return cpu_accepted_tiles(
        &layer, false,
        size_typical(size_div(node_count(problem->root), size_mul(layer.parts, layer.outputs))),
        tiles);
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    struct sliding sizes;
    if (problem->target->kind != TARGET_CPU || problem->inner ||
        problem->root->primitive == PRIM_POOL || !sliding_of(problem->root, &sizes))
        return false;
    struct cpu_tile tiles[CPU_MAX_TILES];
    int count = tiles_for(problem, tiles);
    *preferred = true;
    for (int i = 0; i < count; i++) {
        struct gemm gemm = gemm_of(problem, tiles[i].m0, tiles[i].n0);
        if (is_legal(&gemm)) {
            *schedule = schedule_of(&gemm, usual_blocks(&gemm));
            return true;
        }
    }
    return false;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct schedule known;
    bool preferred;
    if (!pick(problem, &known, &preferred))
        return;
    struct cpu_tile tiles[CPU_MAX_TILES];
    int count = tiles_for(problem, tiles);
    for (int i = 0; i < min64(count, 4); i++) {
        struct gemm gemm = gemm_of(problem, tiles[i].m0, tiles[i].n0);
        if (!is_legal(&gemm))
            continue;
        schedules_add(arena, schedules, &known, schedule_of(&gemm, usual_blocks(&gemm)));
        if (i > 1)
            continue;
        schedules_add(arena, schedules, &known, schedule_of(&gemm, by_columns(&gemm)));
        schedules_add(arena, schedules, &known,
                      schedule_of(&gemm, by_panels(&gemm, CPU_CACHE_BYTES / 2)));
        schedules_add(arena, schedules, &known, schedule_of(&gemm, by_rows(&gemm)));
    }
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const struct node *root = problem->root;
    struct gemm gemm = gemm_of(problem, schedule->values[M0], schedule->values[N0]);
    struct stage stage = {.problem = problem, .schedule = schedule};
    struct layer layer = layer_of(problem, root);
    struct packing packing = cpu_packing(&layer, gemm.tile.n0);
    if (gemm.stages_panels)
        packing.panel_width = layer.outputs;
    struct node *operands[] = {root->inputs[0], pack_panels(graph, &layer, packing), NULL};

    int64_t passes = ceil_div(size_typical(gemm.panels) * gemm.panel_width, 512);
    stage.operands[INPUT].reads = (int)(sliding_taps(&gemm.sizes) * min64(passes, 8));
    if (stage_capacity(&gemm) == 0)
        stage.operands[INPUT] = (struct operand_policy){OPERAND_PLAIN, STORAGE_SINGLE, 0};
    if (gemm.stages_panels)
        stage.operands[RIGHT].reads =
            (int)size_typical(scheduled_blocks(&gemm, schedule->values).rows);
    else
        stage.operands[RIGHT] = packed_policy(&layer);
    if (!sliding_is_padded(&gemm.sizes))
        return ir_stage(graph, &stage, root->shape, operands, 2);
    operands[ZEROS] = padding_of(graph, root, gemm.sizes.channels);
    stage.operands[ZEROS] = (struct operand_policy){OPERAND_DENSE, STORAGE_SINGLE, 0};
    return ir_stage(graph, &stage, root->shape, operands, 3);
}

static struct access input_access(const struct gemm *gemm)
{
    const struct sliding *s = &gemm->sizes;
    return (struct access){EXTENTS(s->batch, s->images, s->in[0], s->in[1], s->groups, s->channels),
                           5, gemm->tile.width};
}

static bool must_stage_rows(struct writer *writer, const struct gemm *gemm)
{
    struct plain_operand plain;
    return !writer_is_plain(writer, INPUT, input_access(gemm), &plain) ||
           dtype_size(plain.dtype) != 4 || (plain.step != 1 && !size_is(gemm->sizes.channels, 1));
}

static void write_rows(struct writer *writer, const struct node *node, const struct gemm *gemm,
                       bool staged, int64_t tiles)
{
    int64_t slots = tiles * gemm->tile.m0 * sliding_taps(&gemm->sizes);
    // Left as a loop, the table is filled by scatters, which take longer than a narrow layer's
    // sums.
    int64_t taps = sliding_taps(&gemm->sizes);
    writer_define(writer, "TAP_UNROLL", !staged && taps <= 9 ? taps : 1);
    writer_define(writer, "ROW_STAGE", staged ? slots * gemm->run_pitch : 1);
    if (staged) {
        writer_define(writer, "RUN_PITCH", gemm->run_pitch);
        padding_define(writer, node, ZEROS);
        writer_load(writer, "load_input", INPUT, input_access(gemm));
        writer_skeleton(writer, skeleton_cpu_gemm_rows_staged);
        return;
    }
    bool is_padded = sliding_is_padded(&gemm->sizes);
    if (is_padded)
        writer_plain(writer, "zeros_at", ZEROS,
                     (struct access){EXTENTS(gemm->sizes.channels), 0, 1});
    writer_define_text(writer, "ZEROS", is_padded ? "zeros_at(ARGS, 0)" : "0");
    writer_plain(writer, "input_at", INPUT, input_access(gemm));
    writer_skeleton(writer, skeleton_cpu_gemm_rows_plain);
}

// Each tile of a block fetches its share of the next panel.
static void write_panels(struct writer *writer, const struct node *node, const struct gemm *gemm,
                         struct size tiles)
{
    struct size parts = sliding_parts(&gemm->sizes);
    int64_t fetched = 0;
    if (gemm->stages_panels) {
        struct extents view = EXTENTS(parts, gemm->depth, gemm->sizes.outputs);
        cpu_private_panels(writer);
        writer_load(writer, "load_right", RIGHT, (struct access){view, 2, gemm->tile.width});
    } else {
        int bytes = cpu_packed_panels(writer, node, RIGHT, size_mul(parts, gemm->panels));
        if (node->stage->schedule->values[BY_PANEL] && !size_is(tiles, 1))
            fetched = gemm->panel_width * bytes;
    }
    cpu_define_lookahead(writer, fetched, tiles);
    writer_define(writer, "PANEL_STAGE",
                  gemm->stages_panels ? size_most(gemm->depth) * gemm->tile.n0 : 1);
    writer_skeleton(writer, gemm->stages_panels ? skeleton_cpu_gemm_panel_staged
                                                : skeleton_cpu_gemm_panel_packed);
}

static int64_t most_staged_tiles(const struct gemm *gemm)
{
    return min64(16, stage_capacity(gemm));
}

// Staged rows cost a pass for each group that needs them, so a group takes all the panels it can.
static struct blocks blocks_for_staged_rows(const struct gemm *gemm, struct blocks blocks)
{
    struct size cores = share_of_groups(gemm, 1);
    struct size rows =
        size_max(size_ceil_div(gemm->row_tiles, most_staged_tiles(gemm)), blocks.rows);
    struct size shared = size_min(size_round_up(rows, cores), gemm->row_tiles);
    blocks.rows = either(size_min(size_sub(rows, 1), 1), shared, SIZE(1));
    struct size work = size_mul(
        size_mul(tile_work(gemm), size_ceil_div(gemm->row_tiles, blocks.rows)), gemm->panels);
    struct size columns =
        size_max(size_ceil_div(cores, blocks.rows), size_ceil_div(work, CPU_MOST_GROUP_WORK));
    blocks.columns = size_min(columns, blocks.columns);
    return blocks;
}

static void define_blocks(struct writer *writer, const struct gemm *gemm, struct blocks blocks,
                          int64_t tiles)
{
    writer_define(writer, "ROWS", sliding_rows(&gemm->sizes));
    writer_define(writer, "TAPS", sliding_taps(&gemm->sizes));
    writer_define(writer, "DEPTH", gemm->depth);
    writer_define(writer, "PANELS", gemm->panels);
    writer_define(writer, "MB", tiles);
    writer_define(writer, "ROW_TILES", gemm->row_tiles);
    writer_define(writer, "BLOCK_ROWS", tiles * gemm->tile.m0);
    writer_define(writer, "ROW_BLOCKS", blocks.rows);
    writer_define(writer, "COLUMN_BLOCKS", blocks.columns);
    writer_define(writer, "COLUMNS_OUTERMOST", blocks.by_column);
    writer_define(writer, "IS_ONE_LINE", size_is(sliding_rows(&gemm->sizes), gemm->sizes.out[1]));
}

// A group fetches each panel behind the one before, but waits for its first, and for its rows.
// Where a core has few panels, it so takes them in slices: this many for each tap, or else 0.
static int64_t cuts_of(const struct gemm *gemm, struct blocks blocks, int64_t tiles)
{
    enum { FEW_PANELS = 3, SLICE_DEPTH = 128, LEAST_TILES = 3 };
    struct size channels = gemm->sizes.channels;
    int64_t panels =
        size_typical(size_mul(sliding_parts(&gemm->sizes), size_mul(blocks.rows, gemm->panels)));
    if (!blocks.by_panel || gemm->stages_panels || channels.open ||
        panels > (int64_t)FEW_PANELS * cpu_cores(gemm->target))
        return 0;
    bool gains = gemm->depth.literal >= (int64_t)2 * SLICE_DEPTH &&
                 channels.literal >= SLICE_DEPTH / 2 &&
                 size_typical(size_ceil_div(gemm->row_tiles, blocks.rows)) >= LEAST_TILES;
    bool fits = tiles * gemm->tile.m0 * gemm->panel_width * 4 <= CPU_STAGE_BYTES;
    return gains && fits ? ceil_div(channels.literal, SLICE_DEPTH) : 0;
}

static void define_cuts(struct writer *writer, const struct gemm *gemm, int64_t cuts)
{
    int64_t channels = gemm->sizes.channels.literal,
            cut = cuts ? round_up(ceil_div(channels, cuts), 2) : 0;
    writer_define(writer, "CUT", cut);
    writer_define(writer, "CUTS", cuts ? ceil_div(channels, cut) : 0);
}

static void write_gemm(struct writer *writer, const struct node *node)
{
    const int *values = node->stage->schedule->values;
    struct gemm gemm = gemm_of(node->stage->problem, values[M0], values[N0]);
    const struct sliding *sizes = &gemm.sizes;
    bool staged = must_stage_rows(writer, &gemm);
    struct blocks blocks = scheduled_blocks(&gemm, values);
    if (staged)
        blocks = blocks_for_staged_rows(&gemm, blocks);
    int64_t tiles =
        min64(size_most(size_ceil_div(gemm.row_tiles, blocks.rows)), table_capacity(&gemm));
    tiles = staged ? min64(tiles, most_staged_tiles(&gemm)) : tiles;
    sliding_define(writer, sizes);
    define_blocks(writer, &gemm, blocks, tiles);
    define_cuts(writer, &gemm, cuts_of(&gemm, blocks, tiles));
    cpu_define_store_unroll(writer, gemm.tile.m0, size_typical(gemm.depth));
    cpu_write_tile(writer, gemm.tile.width, size_typical(sizes->channels), staged);
    write_rows(writer, node, &gemm, staged, tiles);
    write_panels(writer, node, &gemm, size_max(size_div(gemm.row_tiles, blocks.rows), 1));
    struct extents view = EXTENTS(sizes->batch, sliding_rows(sizes), sizes->groups, sizes->outputs);
    int width = cpu_define_store_width(writer, gemm.tile, sizes->outputs);
    cpu_write_store(writer, (struct access){view, 3, width});
    writer_skeleton(writer, skeleton_cpu_gemm);
    writer_grid(writer, size_mul(sliding_parts(sizes), size_mul(blocks.rows, blocks.columns)), 1);
}

const struct family cpu_gemm_family = {
    .name = "cpu_gemm",
    .parameters = {"m0", "n0", "row_parts", "column_parts", "by_panel", "by_column"},
    .method = METHOD_GEMM,
    .takes_words = true,
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_gemm,
};
