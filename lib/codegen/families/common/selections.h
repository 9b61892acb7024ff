// What the families share that yield a selection. Each work-group has a piece of it, which starts
// at the sum of the counts of the pieces before.
#pragma once

#include "codegen/writer.h"

// One item on a CPU.
int selection_group_size(const struct target *target);

// GROUP_MEMORY, `sum_before` and `bits_of`; see group_alone.cl and lane_bits.cl.
void write_group_helpers(struct writer *writer, const struct target *target);

// Adds `counts` to the operands of a launch that calls `start_of_piece`. Where there may be many,
// it adds their subtotals too, from a launch of `subtotals`. Returns how many operands it added,
// or 0 on failure.
int add_piece_counts(struct graph *graph, struct stage subtotals, struct node *counts,
                     struct node **operands);
void write_subtotals(struct writer *writer, const struct node *node);
// `int start_of_piece(PARAMS, GROUP_MEMORY int *exchange, int piece)`, for a whole group to call.
// The counts are the node's last operands, from `first` on; without any, there is one piece.
void write_piece_starts(struct writer *writer, const struct node *node, int first);
