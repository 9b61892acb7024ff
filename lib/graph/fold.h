// Computes constant nodes on the host: shape arithmetic while lowering, packed weights after.
#pragma once

#include "graph/ir.h"

// The node's elements, dense, aligned and in its dtype, kept for the graph's lifetime.
// NULL, with graph->error set, on failure, as when the work would not fit in memory.
const void *fold_value(struct graph *graph, struct node *node);

// The nodes that folding visits, each after its inputs. It does not look behind one that has data.
node_list fold_steps(struct arena *arena, struct node *node);

// The most that fold_into would hold at once, counted without doing any of it.
int64_t fold_peak_bytes(struct node *node, enum dtype dtype);
// Whether that fits in this process's memory, beside `held_bytes`.
bool fold_fits(struct node *node, enum dtype dtype, int64_t held_bytes, struct error *error);

// Writes the elements to `out` as `dtype`, and keeps nothing that served to make them. It changes
// no node, so several threads may fold at once.
bool fold_into(struct node *node, enum dtype dtype, void *out, struct error *error);
