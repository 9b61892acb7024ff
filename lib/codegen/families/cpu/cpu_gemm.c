// Convolutions and matrix products on a CPU, as products of rows by packed panels.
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

struct gemm {
    struct sliding sizes;
    struct cpu_tile tile;
    int64_t depth, panel_width, row_tiles, panels;
    int64_t run_pitch; // vectors that a staged pixel takes
    bool stages_panels;
};

static struct gemm gemm_of(const struct problem *problem, int m0, int n0)
{
    struct gemm gemm = {.sizes = sliding_flattened(problem->root)};
    gemm.tile = (struct cpu_tile){m0, n0, cpu_width_for(problem->target, gemm.sizes.outputs)};
    gemm.depth = sliding_depth(&gemm.sizes);
    gemm.panel_width = (int64_t)n0 * gemm.tile.width;
    gemm.row_tiles = ceil_div(sliding_rows(&gemm.sizes), m0);
    gemm.panels = ceil_div(gemm.sizes.outputs, gemm.panel_width);
    gemm.run_pitch = ceil_div(gemm.sizes.channels, gemm.tile.width);
    gemm.stages_panels = !problem->root->inputs[1]->is_constant &&
                         gemm.depth * gemm.panel_width * 4 <= CPU_STAGE_BYTES;
    return gemm;
}

// How many row tiles a group has room for.
static int64_t table_capacity(const struct gemm *gemm)
{
    return CPU_STAGE_BYTES / (sliding_taps(&gemm->sizes) * gemm->tile.m0 * 8);
}

static int64_t stage_capacity(const struct gemm *gemm)
{
    int64_t run_bytes = gemm->run_pitch * gemm->tile.width * 4;
    return CPU_STAGE_BYTES / (sliding_taps(&gemm->sizes) * gemm->tile.m0 * run_bytes);
}

static int64_t tile_work(const struct gemm *gemm)
{
    return gemm->tile.m0 * gemm->depth * gemm->panel_width;
}

static int64_t wanted_groups(const struct problem *problem, const struct gemm *gemm)
{
    return ceil_div((int64_t)CPU_GROUPS_PER_CORE * cpu_cores(problem->target),
                    sliding_parts(&gemm->sizes));
}

static struct schedule schedule_of(const struct gemm *gemm, int64_t row_blocks, int64_t panels,
                                   bool by_panel, bool by_column)
{
    int64_t tiles = min64(table_capacity(gemm), ceil_div(CPU_MOST_GROUP_WORK, tile_work(gemm)));
    row_blocks = max64(row_blocks, ceil_div(gemm->row_tiles, tiles));
    panels = min64(panels,
                   CPU_MOST_GROUP_WORK / (tile_work(gemm) * ceil_div(gemm->row_tiles, row_blocks)));
    return (struct schedule){&cpu_gemm_family,
                             {gemm->tile.m0, gemm->tile.n0, (int)min64(row_blocks, gemm->row_tiles),
                              (int)ceil_div(gemm->panels, max64(panels, 1)),
                              by_panel || gemm->stages_panels, by_column}};
}

// Small weights stay in the cache, while rows stream through once and outputs are written in order.
static struct schedule by_rows(const struct problem *problem, const struct gemm *gemm)
{
    int64_t tiles = ceil_div(LEAST_GROUP_WORK, tile_work(gemm) * gemm->panels);
    int64_t blocks = max64(gemm->row_tiles / tiles, wanted_groups(problem, gemm));
    return schedule_of(gemm, round_up(blocks, cpu_cores(problem->target)), gemm->panels, false,
                       false);
}

static int64_t panels_per_group(const struct problem *problem, const struct gemm *gemm,
                                int64_t row_blocks)
{
    int64_t work = tile_work(gemm) * ceil_div(gemm->row_tiles, row_blocks);
    return min64(ceil_div(LEAST_GROUP_WORK, work),
                 gemm->panels * row_blocks / wanted_groups(problem, gemm));
}

// A block of rows stays in the cache, while large weights stream through. Each core keeps to its
// own rows, which it probably wrote.
static struct schedule by_panels(const struct problem *problem, const struct gemm *gemm,
                                 int64_t cache_bytes)
{
    int64_t pixels = gemm->sizes.window.stride[0] * gemm->sizes.window.stride[1];
    int64_t row_bytes = min64(pixels, sliding_taps(&gemm->sizes)) * gemm->sizes.channels * 4;
    int64_t tiles = max64(cache_bytes / (row_bytes * gemm->tile.m0), (int64_t)3 * TILES_PER_FETCH);
    int64_t blocks = round_up(ceil_div(gemm->row_tiles, tiles),
                              ceil_div(cpu_cores(problem->target), sliding_parts(&gemm->sizes)));
    return schedule_of(gemm, blocks, panels_per_group(problem, gemm, blocks), true, false);
}

// With few rows the weights' way from memory counts, so each core keeps to its own panels.
static struct schedule by_columns(const struct problem *problem, const struct gemm *gemm)
{
    int64_t parts = sliding_parts(&gemm->sizes) * gemm->panels;
    int64_t least = ceil_div(gemm->row_tiles, (int64_t)8 * TILES_PER_FETCH);
    int64_t blocks = cpu_even_shares(problem->target, parts, least, gemm->row_tiles);
    return schedule_of(gemm, blocks, panels_per_group(problem, gemm, blocks), true, true);
}

static struct schedule usual_blocks(const struct problem *problem, const struct gemm *gemm)
{
    bool weights_stay = gemm->depth * gemm->panels * gemm->panel_width * 4 <= CPU_CACHE_BYTES;
    if (weights_stay && !gemm->stages_panels && gemm->row_tiles >= 2 * wanted_groups(problem, gemm))
        return by_rows(problem, gemm);
    if (gemm->row_tiles >= (int64_t)TILES_PER_FETCH * cpu_cores(problem->target))
        return by_panels(problem, gemm, CPU_CACHE_BYTES);
    return by_columns(problem, gemm);
}

static bool is_legal(const struct gemm *gemm)
{
    int64_t packed = sliding_parts(&gemm->sizes) * gemm->depth * gemm->panels * gemm->panel_width;
    return table_capacity(gemm) > 0 && packed < INT32_MAX;
}

static int tiles_for(const struct problem *problem, struct cpu_tile tiles[CPU_MAX_TILES])
{
    struct layer layer = layer_of(problem, problem->root);
    return cpu_accepted_tiles(&layer, false,
                              node_count(problem->root) / (layer.parts * layer.outputs), tiles);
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
            *schedule = usual_blocks(problem, &gemm);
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
        schedules_add(arena, schedules, &known, usual_blocks(problem, &gemm));
        if (i > 1)
            continue;
        schedules_add(arena, schedules, &known, by_columns(problem, &gemm));
        schedules_add(arena, schedules, &known, by_panels(problem, &gemm, CPU_CACHE_BYTES / 2));
        schedules_add(arena, schedules, &known, by_rows(problem, &gemm));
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

    int64_t passes = ceil_div(gemm.panels * gemm.panel_width, 512);
    stage.operands[INPUT].reads = (int)(sliding_taps(&gemm.sizes) * min64(passes, 8));
    if (stage_capacity(&gemm) == 0)
        stage.operands[INPUT] = (struct operand_policy){OPERAND_PLAIN, STORAGE_SINGLE, 0};
    if (gemm.stages_panels)
        stage.operands[RIGHT].reads = schedule->values[ROW_PARTS];
    else
        stage.operands[RIGHT] = packed_policy(&layer);
    if (!sliding_is_padded(&gemm.sizes))
        return ir_stage(graph, &stage, root->shape, operands, 2);
    operands[ZEROS] = ir_zeros(graph, DTYPE_F32, SHAPE(gemm.sizes.channels));
    stage.operands[ZEROS] = (struct operand_policy){OPERAND_DENSE, STORAGE_SINGLE, 0};
    return ir_stage(graph, &stage, root->shape, operands, 3);
}

static struct access input_access(const struct gemm *gemm)
{
    const struct sliding *s = &gemm->sizes;
    return (struct access){SHAPE(s->batch, s->images, s->in[0], s->in[1], s->groups, s->channels),
                           5, gemm->tile.width};
}

static bool must_stage_rows(struct writer *writer, const struct gemm *gemm)
{
    struct plain_operand plain;
    return !writer_is_plain(writer, INPUT, input_access(gemm), &plain) ||
           plain.dtype != DTYPE_F32 || (plain.step != 1 && gemm->sizes.channels > 1);
}

static void write_rows(struct writer *writer, const struct gemm *gemm, bool staged, int64_t tiles)
{
    int64_t slots = tiles * gemm->tile.m0 * sliding_taps(&gemm->sizes);
    writer_define(writer, "ROW_STAGE", staged ? slots * gemm->run_pitch : 1);
    if (staged) {
        writer_define(writer, "RUN_PITCH", gemm->run_pitch);
        writer_load(writer, "load_input", INPUT, input_access(gemm));
        writer_skeleton(writer, skeleton_cpu_gemm_rows_staged);
        return;
    }
    bool is_padded = sliding_is_padded(&gemm->sizes);
    if (is_padded)
        writer_plain(writer, "zeros_at", ZEROS, (struct access){SHAPE(gemm->sizes.channels), 0, 1});
    writer_define_text(writer, "ZEROS", is_padded ? "zeros_at(ARGS, 0)" : "0");
    writer_plain(writer, "input_at", INPUT, input_access(gemm));
    writer_skeleton(writer, skeleton_cpu_gemm_rows_plain);
}

// Each tile of a block fetches its share of the next panel.
static void write_panels(struct writer *writer, const struct node *node, const struct gemm *gemm,
                         int64_t tiles)
{
    int64_t parts = sliding_parts(&gemm->sizes), lookahead = 0;
    if (gemm->stages_panels) {
        struct shape view = SHAPE(parts, gemm->depth, gemm->sizes.outputs);
        cpu_private_panels(writer);
        writer_load(writer, "load_right", RIGHT, (struct access){view, 2, gemm->tile.width});
    } else {
        int bytes = cpu_packed_panels(writer, node, RIGHT, parts * gemm->panels);
        if (node->stage->schedule->values[BY_PANEL] && tiles > 1)
            lookahead = ceil_div(gemm->panel_width * bytes, tiles);
    }
    writer_define(writer, "LOOKAHEAD", lookahead);
    writer_define(writer, "PANEL_STAGE", gemm->stages_panels ? gemm->depth * gemm->tile.n0 : 1);
    writer_skeleton(writer, gemm->stages_panels ? skeleton_cpu_gemm_panel_staged
                                                : skeleton_cpu_gemm_panel_packed);
}

struct blocks {
    int64_t rows, columns;
};

// Staged rows cost a pass for each group that needs them, so a group takes all the panels it can.
static struct blocks blocks_for_staged_rows(const struct problem *problem, const struct gemm *gemm,
                                            struct blocks wished)
{
    int64_t cores = ceil_div(cpu_cores(problem->target), sliding_parts(&gemm->sizes));
    int64_t rows = ceil_div(gemm->row_tiles, min64(16, stage_capacity(gemm)));
    rows = max64(rows, wished.rows);
    if (rows > 1)
        rows = min64(round_up(rows, cores), gemm->row_tiles);
    int64_t work = tile_work(gemm) * ceil_div(gemm->row_tiles, rows) * gemm->panels;
    int64_t columns = max64(ceil_div(cores, rows), ceil_div(work, CPU_MOST_GROUP_WORK));
    return (struct blocks){rows, min64(columns, wished.columns)};
}

static void write_gemm(struct writer *writer, const struct node *node)
{
    const struct problem *problem = node->stage->problem;
    const int *values = node->stage->schedule->values;
    struct gemm gemm = gemm_of(problem, values[M0], values[N0]);
    const struct sliding *sizes = &gemm.sizes;
    bool staged = must_stage_rows(writer, &gemm);
    struct blocks blocks = {values[ROW_PARTS], values[COLUMN_PARTS]};
    if (staged)
        blocks = blocks_for_staged_rows(problem, &gemm, blocks);
    int64_t tiles = ceil_div(gemm.row_tiles, blocks.rows);

    sliding_define(writer, sizes);
    writer_define(writer, "ROWS", sliding_rows(sizes));
    writer_define(writer, "TAPS", sliding_taps(sizes));
    writer_define(writer, "DEPTH", gemm.depth);
    writer_define(writer, "PANELS", gemm.panels);
    writer_define(writer, "MB", tiles);
    writer_define(writer, "ROW_TILES", gemm.row_tiles);
    writer_define(writer, "BLOCK_ROWS", tiles * gemm.tile.m0);
    writer_define(writer, "ROW_BLOCKS", blocks.rows);
    writer_define(writer, "COLUMN_BLOCKS", blocks.columns);
    cpu_define_store_unroll(writer, gemm.tile.m0, gemm.depth);
    cpu_write_tile(writer, gemm.tile.width, sizes->channels, staged);
    write_rows(writer, &gemm, staged, tiles);
    write_panels(writer, node, &gemm, gemm.row_tiles / blocks.rows);
    struct shape view = SHAPE(sizes->batch, sliding_rows(sizes), sizes->groups, sizes->outputs);
    writer_store(writer, "store", (struct access){view, 3, gemm.tile.width});
    writer_skeleton(writer, skeleton_cpu_gemm);
    writer_grid(writer, sliding_parts(sizes) * blocks.rows * blocks.columns, 1);
}

const struct family cpu_gemm_family = {
    .name = "cpu_gemm",
    .parameters = {"m0", "n0", "row_parts", "column_parts", "by_panel", "by_column"},
    .method = METHOD_GEMM,
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_gemm,
};
