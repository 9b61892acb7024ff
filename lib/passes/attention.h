// Recognises attention: a matrix product, a softmax over its rows, and a product with the result.
#pragma once

#include "graph/ir.h"

// A new PRIM_ATTENTION with the value of `product`, where nothing else reads the scores; or NULL.
// The graph is left as it was, but for nodes that nothing uses.
struct node *attention_ending_in(struct graph *graph, const struct node *product);
// Whether each run of so many heads of an attention reads the same keys and values.
bool heads_share_keys(const struct node *attention, int heads);
