// The panels that all the CPU families read.
#pragma once

#include "codegen/families/cpu/cpu_tile.h"

// The tiles for so many rows that accept the layer's packing, as cpu_tiles gives them. Their `n0`
// is that of its panels, or any where the weights are no constant. None if it has no panels.
int cpu_accepted_tiles(const struct layer *layer, bool is_winograd, int64_t rows,
                       struct cpu_tile tiles[CPU_MAX_TILES]);
// With panels of `n0` vectors.
struct packing cpu_packing(const struct layer *layer, int n0);
