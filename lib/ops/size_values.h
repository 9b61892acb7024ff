// Shape arithmetic: the elements of a small tensor as sizes.
#pragma once

#include "graph/ir.h"

// The same tensor as literals and sizes side by side, so that a fixed dimension of an open shape is
// a constant. The node itself where that would take a condition.
struct node *as_joined_sizes(struct graph *graph, struct node *node);

// The remainders of `a` over a positive `b`, rounding down, in the shape and dtype of `result`;
// NULL unless both hold sizes. Spelt out with comparisons, a remainder of 0 would take its own
// plan.
struct node *size_remainders(struct graph *graph, const struct node *result, struct node *a,
                             struct node *b);

enum size_kind { AS_EXTENTS, AS_OFFSETS };

// One size for each element. A run reads what depends on data. Where other arithmetic has no such
// form, the sizes that go into it are fixed instead, and lowering starts again.
const struct size *size_elements(struct graph *graph, struct node *node, enum size_kind kind);
// The same for a node of one element, which a run also reads rather than that sizes be fixed.
const struct size *scalar_size(struct graph *graph, struct node *node);
// The same, or NULL where it would have to read or fix any.
const struct size *known_elements(struct graph *graph, struct node *node);
// Fixes each size that the node depends on.
void fix_sizes_of(struct graph *graph, struct node *node);
