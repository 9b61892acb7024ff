// The legal tilings of a product, and which of them should be fastest.
#pragma once

#include "codegen/families/gpu/gpu_product.h"

// What every launch costs, in cycles.
enum { LAUNCH_CYCLES = 9000, USUAL_LIST = 41 };

// Such tiles often fill the device where powers of two leave a quarter of it idle.
static inline bool gpu_has_three_strips(const int *tiling)
{
    return tiling[PART_M] == 48;
}

// The launch's estimated cycles, LAUNCH_CYCLES aside.
double gpu_tiling_cost(const struct gpu_product *product, const int *tiling);

// The same as a stage of a chain; 0 where the tiling does not suit one.
double gpu_stage_cost(const struct gpu_product *product, const int *tiling);
bool gpu_suits_chain(const struct gpu_product *product, const int *tiling);

// The factor by which that grows where a tile takes little of each line of a panel.
double gpu_panel_penalty(const struct gpu_product *product, const int *tiling);

// That cost, with what shows only in the launches of an unchained graph on tensor cores: chiefly,
// that its tiles together may fetch as much as the device's cache can give.
double gpu_long_launch_cost(const struct gpu_product *product, const int *tiling, double cost);

// What a launch costs that only reads and writes so many bytes, LAUNCH_CYCLES included.
double gpu_pass_cost(const struct target *target, double bytes);
// What a depthwise convolution or a pool costs as such a launch, or as a stage of a chain.
double gpu_window_cost(const struct problem *problem, const struct node *root);

// Sets the schedule's tiling to the cheapest, and returns its cost; 0 if none is legal. Where
// launches are chained, one that is best alone costs LAUNCH_CYCLES more.
double gpu_best_tiling(const struct gpu_product *product, struct schedule *schedule);

// Adds up to `most` copies of `known` with other tilings: the cheapest, though not too many of one
// tile.
void gpu_list_tilings(const struct gpu_product *product, const struct schedule *known, int most,
                      struct arena *arena, schedule_list *schedules);
