#include "codegen/families/gpu/gpu_tilings.h"

#include "base/chains.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_TILE_SIDE = 256, MAX_TILE_DEPTH = 256, MAX_GROUP = 256, MAX_TURNS = 8 };
enum { MOST_LISTED_OF_A_TILE = 6 };

static const int item_parts[][2] = {{8, 8}, {8, 4}, {4, 8}, {4, 4}, {2, 4}, {1, 4}};
static const int warp_parts[][2] = {{64, 64}, {64, 32}, {32, 64}, {32, 32}, {16, 64},
                                    {32, 16}, {16, 32}, {16, 16}, {48, 64}, {48, 32}};
static const int split_counts[] = {1, 2, 3, 4, 6, 8, 9, 12, 16};
static const int stage_counts[] = {2, 3, 4, 6};

struct candidate {
    double cost;
    int tiling[TILING_VALUES];
};

struct search {
    const struct gpu_product *product;
    int tiling[TILING_VALUES];
    struct candidate best, best_stage; // the second only with `may_chain`
    bool may_chain;
    struct arena *arena; // if set, `all` is filled
    LIST(struct candidate) all;
};

static void keep_cheaper(struct candidate *best, struct candidate candidate, double cost)
{
    candidate.cost = cost;
    if (cost > 0 && (best->cost == 0 || cost < best->cost))
        *best = candidate;
}

static void consider(struct search *search)
{
    struct candidate candidate = {.cost = gpu_tiling_cost(search->product, search->tiling)};
    memcpy(candidate.tiling, search->tiling, sizeof candidate.tiling);
    if (search->arena)
        list_push(search->arena, &search->all, candidate);
    if (!gpu_product_is_long(search->product) && gpu_has_three_strips(search->tiling))
        return;
    // The list keeps its order without these, since a stored schedule counts only while it is
    // listed.
    double penalty = gpu_panel_penalty(search->product, search->tiling);
    keep_cheaper(&search->best, candidate,
                 gpu_long_launch_cost(search->product, search->tiling, candidate.cost) * penalty);
    if (search->may_chain && !gpu_has_three_strips(search->tiling))
        keep_cheaper(&search->best_stage, candidate,
                     gpu_stage_cost(search->product, search->tiling) * penalty);
}

// More than two stages pay only while copies run in the background.
static void try_stages(struct search *search)
{
    const struct gpu_product *product = search->product;
    int *tiling = search->tiling;
    bool is_pipelined = gpu_is_ampere_or_later(product->target) && gpu_product_may_copy(product);
    int64_t steps = gpu_product_steps(product, tiling);
    for (size_t i = 0; i < (is_pipelined ? COUNT_OF(stage_counts) : 1); i++) {
        tiling[STAGES] = (int)min64(stage_counts[i], steps + 1);
        if (gpu_product_local_bytes(product, tiling) > gpu_local_bytes(product->target))
            return;
        consider(search);
        if (tiling[STAGES] > steps)
            return;
    }
}

static bool may_split(const struct gpu_product *product, const int *tiling)
{
    int64_t tiles = gpu_product_tiles(product, tiling), units = product->target->compute_units;
    int64_t steps = gpu_product_steps(product, tiling);
    bool none_is_idle = (tiling[SPLITS] - 1) * steps * tiling[TILE_K] < product->depth;
    return gpu_is_ampere_or_later(product->target) && !product->region_rows && none_is_idle &&
           tiles < 2 * units && tiles * tiling[SPLITS] <= 6 * units;
}

// An open right side is bounded once for all tilings, by the most that any of them pads it.
static bool fits_an_index(const struct gpu_product *product, const int *tiling)
{
    const struct gpu_sizes *exact = &product->exact;
    struct size depth = gpu_product_padded_depth(product, tiling);
    struct size columns =
        size_round_up(size_round_up(exact->columns, product->packing.panel_width), tiling[TILE_N]);
    if (exact->parts.open || depth.open || columns.open) {
        depth = size_add(exact->depth, MAX_TILE_DEPTH * split_counts[COUNT_OF(split_counts) - 1]);
        columns = size_add(exact->columns, MAX_TILE_SIDE);
        return decide_at_most(size_mul(depth, columns), INT32_MAX);
    }
    return exact->parts.literal * columns.literal < INT32_MAX / depth.literal;
}

static void try_splits(struct search *search)
{
    for (size_t i = 0; i < COUNT_OF(split_counts); i++) {
        search->tiling[SPLITS] = split_counts[i];
        if ((i == 0 || may_split(search->product, search->tiling)) &&
            fits_an_index(search->product, search->tiling))
            try_stages(search);
    }
}

// A group must cover whole rows of both tiles in each turn, and need few turns.
static bool group_fits(const struct gpu_product *product, const int *tiling)
{
    if (product->region_rows && (tiling[TILE_M] != product->region_rows || tiling[SLICES] > 1))
        return false;
    int items = gpu_product_group_size(product, tiling);
    int covered = items * gpu_chunk(product->tensor_cores);
    int most = (int)min64(MAX_GROUP, product->target->max_group_size);
    int left_turns = product->reader == READ_VECTORS   ? MAX_TURNS
                     : product->reader == READ_SCALARS ? 4
                                                       : 2;
    return items <= most && items >= min64(2 * WARP, most / 2) && covered >= tiling[TILE_K] &&
           items * 4 >= tiling[TILE_N] && tiling[TILE_M] * tiling[TILE_K] <= left_turns * covered &&
           tiling[TILE_K] * tiling[TILE_N] <= MAX_TURNS * covered;
}

// A slice's share of a step is unrolled, so it is kept short. A row of a step is two slots only in
// a shallow product, since the cache serves such short rows slowly.
static void try_depths(struct search *search)
{
    const struct gpu_product *product = search->product;
    int *tiling = search->tiling, chunk = gpu_chunk(product->tensor_cores);
    int least = product->tensor_cores ? 16 : 4;
    int most = product->tensor_cores ? 64 : tiling[PART_M] * tiling[PART_N] > 32 ? 16 : 32;
    int most_slices = tiling[TILE_M] * tiling[TILE_N] <= 256 ? MAX_GROUP : 8;
    int first = product->depth < (int64_t)12 * chunk ? 2 * chunk : 4 * chunk;
    for (int depth = first; depth <= MAX_TILE_DEPTH; depth *= 2) {
        tiling[TILE_K] = depth;
        for (int share = least; share <= min64(depth, most); share *= 2) {
            tiling[SLICES] = depth / share;
            if (tiling[SLICES] <= most_slices && group_fits(product, tiling))
                try_splits(search);
        }
        if (depth >= max64(product->depth, (int64_t)8 * chunk))
            return;
    }
}

// A tile is not twice as large as the product, unless that is too small to occupy a group.
static void try_tiles(struct search *search, const int *part)
{
    const struct gpu_product *product = search->product;
    int *tiling = search->tiling;
    int64_t rows = max64(2 * product->rows - 1, product->tensor_cores ? 16 : 1);
    int64_t columns = max64(2 * product->columns - 1, 32);
    tiling[PART_M] = part[0];
    tiling[PART_N] = part[1];
    for (tiling[TILE_M] = part[0]; tiling[TILE_M] <= min64(rows, MAX_TILE_SIDE);
         tiling[TILE_M] *= 2)
        for (tiling[TILE_N] = part[1]; tiling[TILE_N] <= min64(columns, MAX_TILE_SIDE);
             tiling[TILE_N] *= 2)
            try_depths(search);
}

static void search_all(struct search *search)
{
    bool by_warps = search->product->tensor_cores;
    for (size_t i = 0; i < (by_warps ? COUNT_OF(warp_parts) : COUNT_OF(item_parts)); i++)
        try_tiles(search, by_warps ? warp_parts[i] : item_parts[i]);
}

double gpu_best_tiling(const struct gpu_product *product, struct schedule *schedule)
{
    struct search search = {.product = product, .may_chain = product->target->chains};
    search_all(&search);
    if (search.may_chain && search.best.cost > 0) {
        search.best.cost += LAUNCH_CYCLES;
        keep_cheaper(&search.best, search.best_stage, search.best_stage.cost);
    }
    memcpy(schedule->values, search.best.tiling, sizeof search.best.tiling);
    return search.best.cost;
}

static int by_cost(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    if (a->cost != b->cost)
        return a->cost < b->cost ? -1 : 1;
    return memcmp(a->tiling, b->tiling, sizeof a->tiling);
}

static void add_tiling(struct arena *arena, schedule_list *schedules, const struct schedule *known,
                       const int *tiling)
{
    struct schedule schedule = *known;
    memcpy(schedule.values, tiling, TILING_VALUES * sizeof *tiling);
    schedules_add(arena, schedules, known, schedule);
}

// Tiles of three strips to a warp are counted apart, since they differ from the rest in little
// else.
static void add_cheapest(struct arena *arena, schedule_list *schedules,
                         const struct schedule *known, const struct search *search,
                         bool has_three_strips, int most)
{
    int seen[9][9] = {{0}}, end = schedules->count + most; // by the sides' logarithms
    for (int i = 0; i < search->all.count && schedules->count < end; i++) {
        const int *tiling = search->all.items[i].tiling;
        int *same_tile =
            &seen[__builtin_ctz((unsigned)tiling[TILE_M])][__builtin_ctz((unsigned)tiling[TILE_N])];
        if (gpu_has_three_strips(tiling) == has_three_strips &&
            ++*same_tile <= MOST_LISTED_OF_A_TILE)
            add_tiling(arena, schedules, known, tiling);
    }
}

void gpu_list_tilings(const struct gpu_product *product, const struct schedule *known, int most,
                      struct arena *arena, schedule_list *schedules)
{
    struct arena scratch = {0};
    struct search search = {
        .product = product, .may_chain = target_can_chain(product->target), .arena = &scratch};
    search_all(&search);
    if (search.all.count > 0)
        qsort(search.all.items, (size_t)search.all.count, sizeof *search.all.items, by_cost);
    add_cheapest(arena, schedules, known, &search, false, most);
    add_cheapest(arena, schedules, known, &search, true, most / 4);
    // Either may be the default in another graph.
    if (search.best_stage.cost > 0) {
        add_tiling(arena, schedules, known, search.best.tiling);
        add_tiling(arena, schedules, known, search.best_stage.tiling);
    }
    arena_free(&scratch);
}
