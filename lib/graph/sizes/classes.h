// Classes of sizes: which runs share a plan, and the typical values by which it is laid out.
#pragma once

#include "graph/sizes/polynomial.h"

// The size that a dimension has when nothing else is known.
int64_t ordinary_size(enum dimension_role role);
// Whether a dimension of this size gets a plan in which it is a literal.
bool is_special_size(enum dimension_role role, int64_t size);

// Keeps each open dimension to a wide range round its example, which bounds what kernels hold.
void decide_ranges(struct sizes *sizes);
// Also keeps the product of the open dimensions within a factor of `ratio`, and makes the typical
// values suit it.
void decide_volume(struct sizes *sizes, int ratio);

// Until `end_ordinary`, typical values are the same in all of a model's plans, with a batch of 1.
// That is for choices that the plans must share.
struct typical_values {
    int64_t *of; // by symbol
};
struct typical_values begin_ordinary(struct sizes *sizes);
void end_ordinary(struct sizes *sizes, struct typical_values before);
