// What other families take from TopK's.
#pragma once

#include "codegen/writer.h"

// The positions along the middle axis of `x`, largest first, as a step of another problem.
struct node *launches_to_sort(struct graph *graph, const struct problem *whole, struct node *x);

// For a kernel that ranks its operand 0 along the middle axis of the view `lines`: PAIR,
// `pair_at(ARGS, line, i)`, `comes_before(a, b)` and POSITION_OF(pair).
void write_ranking_order(struct writer *writer, struct extents lines, bool largest);
