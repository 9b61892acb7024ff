// Knows a model again without planning it or reading its weights: one that is loaded, or that was
// precompiled.
#pragma once

#include "compile/loading.h"

// All that decides what a load yields, but for the cache and the sizes in its example. Empty for a
// load with no stamp.
struct digest request_key(const struct loading *load);

// Fills in the result, where the model is known and all that it needs is at hand.
bool recall(struct loading *load);
