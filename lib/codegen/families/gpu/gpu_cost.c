// Estimates a tiling's time from the instructions, bytes and round trips that it needs. The
// constants are a least-squares fit to timings on a Hopper GPU, so few are the hardware's own.
#include "codegen/families/gpu/gpu_tilings.h"

#include <math.h>

enum { SCHEDULERS = 4 };

// What a compute unit does in a cycle. Pairs are for single precision, then tensor cores.
static const struct {
    double products[2], local_reads[2], spilled_sums;
    double fetched_bytes, stored_bytes, joined_bytes, streamed_bytes;
    double cached_bytes; // when all units fetch at once
    double odd_sums;     // for the extra passes of three strips
} rate = {
    .products = {120, 1900},
    .local_reads = {95, 87},
    .spilled_sums = 8.6,
    .fetched_bytes = 200,
    .stored_bytes = 15,
    .joined_bytes = 39,
    .streamed_bytes = 21,
    .cached_bytes = 50,
    .odd_sums = 50,
};

// Instructions.
static const struct {
    double slot, windowed_slot; // to fetch one
    double scalar, inner_tap;   // to fetch an element, or each of its taps
    double code;                // to decode one
    double step, finish;        // for each warp
    double region_tap;
} count = {
    .slot = 19,
    .windowed_slot = 22,
    .scalar = 25,
    .inner_tap = 12,
    .code = 8,
    .step = 27,
    .finish = 150,
    .region_tap = 44,
};

// Cycles that a lone work-group waits.
static const struct {
    double copy, load, step;
    double turn, slice, region_tap;
    double join, joined_turn;
} wait = {
    .copy = 690,
    .load = 540,
    .step = 68,
    .turn = 210,
    .slice = 21,
    .region_tap = 30,
    .join = 1500,
    .joined_turn = 260,
};

// Cycles in a chain: from one of a worker's groups to its next, of a stage that only loads and
// stores, and of the longest that pays.
static const struct {
    double turn, shortest, longest;
} chained = {.turn = 1500, .shortest = 3500, .longest = 20000};

// One work-group's part in one step, or in what follows the last, in cycles.
struct work {
    double issue, local, traffic; // for which it occupies each part of the compute unit
    double latency;               // that it takes with the unit to itself
};

static double fetch_instructions(const struct gpu_product *product, const int *tiling)
{
    double chunk = gpu_chunk(product->tensor_cores), taps = (double)sliding_taps(&product->windows);
    double left = count.inner_tap * taps;
    if (product->reader == READ_VECTORS)
        left = (taps > 1 ? count.windowed_slot : count.slot) / chunk;
    else if (product->reader == READ_SCALARS)
        left = count.scalar / gpu_product_left_run(product);
    double right = product->decoding == DECODE_IN_LOADS ? count.code : count.slot / chunk;
    return (left * tiling[TILE_M] + right * tiling[TILE_N]) * tiling[TILE_K] / WARP;
}

static struct work step_work(const struct gpu_product *product, const int *tiling, double warps)
{
    double depth = tiling[TILE_K], volume = depth * tiling[TILE_M] * tiling[TILE_N];
    double bytes = depth * (tiling[TILE_M] + tiling[TILE_N]) * (product->tensor_cores ? 2 : 4);
    double reads = volume * (1.0 / tiling[PART_M] + 1.0 / tiling[PART_N]);
    struct work work = {
        .issue = volume / rate.products[product->tensor_cores] +
                 (fetch_instructions(product, tiling) + count.step * warps) / SCHEDULERS,
        .local = reads / rate.local_reads[product->tensor_cores],
        .traffic = bytes / rate.fetched_bytes,
    };
    double trip = gpu_product_may_copy(product) ? wait.copy / (tiling[STAGES] - 1) : wait.load;
    double alone = wait.step + 2.1 * work.issue / fmin(warps, SCHEDULERS);
    work.latency = sqrt(trip * trip + alone * alone);
    return work;
}

static struct work finish_work(const struct gpu_product *product, const int *tiling, double warps)
{
    double area = (double)tiling[TILE_M] * tiling[TILE_N];
    double turns = ceil(area / gpu_chunk(product->tensor_cores) / (warps * WARP));
    double taps = (double)product->region_taps * tiling[TILE_N] / 4 / WARP;
    double bytes = product->tensor_cores ? 2 : 4;
    struct work work = {
        .issue = (count.finish * warps + count.region_tap * taps) / SCHEDULERS,
        .local = area * tiling[SLICES] / rate.spilled_sums,
        .traffic = area * (tiling[SPLITS] > 1 ? 8 : bytes) / rate.stored_bytes,
        .latency =
            turns * (wait.turn + wait.slice * tiling[SLICES]) + wait.region_tap * taps / warps,
    };
    if (tiling[SPLITS] > 1)
        work.latency +=
            wait.join + wait.joined_turn * turns + area * tiling[SPLITS] * 4 / rate.joined_bytes;
    return work;
}

static double resident_groups(const struct gpu_product *product, const int *tiling, double warps)
{
    double sums = (double)tiling[PART_M] * tiling[PART_N] / (product->tensor_cores ? WARP : 1);
    double registers = gpu_product_may_copy(product) ? 44 + 1.55 * sums : 120 + sums;
    double memory = (gpu_is_ampere_or_later(product->target) ? 228 : 64) * 1024.0;
    double by_memory = memory / (double)(gpu_product_local_bytes(product, tiling) + 1024);
    return fmax(1, floor(fmin(2048 / registers / warps, by_memory)));
}

// A soft maximum, since nothing overlaps perfectly.
static double cycles_of(struct work work, double groups, double waves)
{
    double busy = work.issue * work.issue + work.local * work.local + work.traffic * work.traffic;
    return sqrt(groups * groups * busy + waves * waves * work.latency * work.latency);
}

// With at most so many work-groups on a compute unit at once.
static double cost_with(const struct gpu_product *product, const int *tiling, double resident,
                        double wave_cycles)
{
    double warps = (double)ceil_div(gpu_product_group_size(product, tiling), WARP);
    double mean = (double)(gpu_product_tiles(product, tiling) * tiling[SPLITS]) /
                  product->target->compute_units;
    double groups = 0.72 * ceil(mean) + 0.28 * mean;
    double waves = ceil(ceil(mean) / fmin(resident, resident_groups(product, tiling, warps)));
    double steps = (double)gpu_product_steps(product, tiling);
    return steps * cycles_of(step_work(product, tiling, warps), groups, waves) +
           cycles_of(finish_work(product, tiling, warps), groups, waves) + waves * wave_cycles;
}

double gpu_tiling_cost(const struct gpu_product *product, const int *tiling)
{
    return cost_with(product, tiling, INFINITY, 0);
}

// A worker has a compute unit to itself, and needs four warps to keep it busy.
double gpu_stage_cost(const struct gpu_product *product, const int *tiling)
{
    if (gpu_product_group_size(product, tiling) < SCHEDULERS * WARP)
        return 0;
    double cost = cost_with(product, tiling, 1, chained.turn) - chained.turn;
    return cost <= chained.longest ? cost : 0;
}

// A product that is too small for four warps loses nothing.
bool gpu_suits_chain(const struct gpu_product *product, const int *tiling)
{
    double cost = gpu_stage_cost(product, tiling);
    return gpu_product_tiles(product, tiling) * tiling[SPLITS] <= product->target->compute_units ||
           (cost > 0 && cost <= gpu_tiling_cost(product, tiling) + LAUNCH_CYCLES);
}

double gpu_panel_penalty(const struct gpu_product *product, const int *tiling)
{
    bool is_sliver = product->layer.weights->is_constant &&
                     product->packing.panel_width.literal >= (int64_t)4 * tiling[TILE_N];
    return is_sliver ? 1.2 : 1;
}

// With a halo, a part of 48 by 64 has the most sums that leave registers for its addresses.
static double long_launch_factor(const int *tiling, bool has_halo)
{
    bool has_one_round = tiling[TILE_K] / tiling[SLICES] == 16;
    double halo = tiling[PART_M] == 48 && tiling[PART_N] == 64 ? 0.85 : 0.95;
    return (has_halo ? halo : 1) * (tiling[SPLITS] > 1 ? 1.15 : 1) * (has_one_round ? 1.1 : 1);
}

double gpu_long_launch_cost(const struct gpu_product *product, const int *tiling, double cost)
{
    if (!gpu_product_is_long(product))
        return cost;
    double tiles = (double)gpu_product_tiles(product, tiling) / product->target->compute_units;
    double halo = (double)gpu_product_halo_rows(product, tiling);
    double rows = halo > 0 ? halo / (double)sliding_taps(&product->windows) : tiling[TILE_M];
    double fetching =
        tiles * (double)product->depth * (rows + tiling[TILE_N]) * 2 / rate.cached_bytes;
    cost *= long_launch_factor(tiling, halo > 0);
    if (gpu_has_three_strips(tiling))
        cost += tiles * tiling[TILE_M] * tiling[TILE_N] / rate.odd_sums;
    return sqrt(hypot(cost * cost, fetching * fetching));
}

double gpu_pass_cost(const struct target *target, double bytes)
{
    return LAUNCH_CYCLES + bytes / rate.streamed_bytes / target->compute_units;
}

double gpu_window_cost(const struct problem *problem, const struct node *root)
{
    double elements = (double)(typical_count(root) + typical_count(root->inputs[0]));
    double cost = gpu_pass_cost(problem->target, elements * (problem->half ? 2 : 4));
    return problem->target->chains ? cost - LAUNCH_CYCLES + chained.shortest : cost;
}
