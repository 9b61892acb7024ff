// The panels that the families which tile in local memory read. A tile may span several of them,
// or take a part of one, so every tiling accepts them.
#pragma once

#include "codegen/families/common/packing.h"

// Whether a slot's channels run on into the next tap, since there are too few to pad.
bool gpu_spans_taps(const struct layer *layer, bool tensor_cores);
// A right side that is no constant stays one panel.
struct packing gpu_packing(const struct layer *layer, bool tensor_cores);
