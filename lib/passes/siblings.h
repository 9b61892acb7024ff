// Joins products that read one input, as attention's queries, keys and values do.
#pragma once

#include "graph/ir.h"

// Matrix products, or ungrouped convolutions of one geometry, that share input 0 and have constant
// weights become one product and slices of it. Constant biases, and an activation that all have in
// common, go before the slices; siblings whose activations differ stay apart, since each would lose
// its own as a fused consumer. So do those whose weights have other readers.
// Takes a simplified graph and leaves one.
bool merge_sibling_products(struct graph *graph);
