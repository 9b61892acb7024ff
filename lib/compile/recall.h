// Knows a model again without planning it or reading its weights: one that is loaded, or that was
// precompiled.
#pragma once

#include "compile/loading.h"

// All that decides what a load yields, but for the cache. Empty unless the request has a stamp.
struct digest request_key(const struct loading *load);
// The rest of that: the schedules that the cache has for the plan, and its problems' tuning.
struct digest basis_of(const struct loading *load, bool cache_only);

// Fills in the result, where the model is known and all that it needs is at hand.
bool recall(struct loading *load);
