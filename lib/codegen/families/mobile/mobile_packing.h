// The panels that the families with no local memory read, from a buffer or as an image.
#pragma once

#include "codegen/families/common/packing.h"

enum { SUBGROUP_ITEMS = 16, SUBGROUP_COLUMNS = 2 };

struct mobile_tile {
    int m0, n0, k0;
};

// The tile that the target's generation does best with. `half`: it has native halves to multiply.
struct mobile_tile mobile_generation_tile(const struct target *target, bool half);
bool mobile_has_subgroups(const struct target *target);
// Whether a product's items should share their inputs within subgroups.
bool mobile_prefers_subgroups(const struct layer *layer);

// A panel is as wide as the generation's tile, or a subgroup's. A right side that is no constant
// stays as it is.
struct packing mobile_packing(const struct layer *layer);
