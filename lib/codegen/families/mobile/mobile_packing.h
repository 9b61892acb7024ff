// The panels that the families with no local memory read, from a buffer or as an image.
#pragma once

#include "codegen/families/common/packing.h"

enum { SUBGROUP_ITEMS = 16, SUBGROUP_COLUMNS = 2 };

bool mobile_has_subgroups(const struct target *target);
// Whether a product's items should share their inputs within subgroups.
bool mobile_prefers_subgroups(const struct layer *layer);

bool mobile_prefers_images(const struct layer *layer);

// A panel is as wide as a cache line, which neighbouring items then share, or as a subgroup's tile.
// A right side that is no constant stays as it is.
struct packing mobile_packing(const struct layer *layer);
