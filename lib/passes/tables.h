// Holds a table once, whoever reads it and however many of its rows.
#pragma once

#include "graph/ir.h"

// Whether the node takes whole rows of input 0, as a gather or a slice of an embedding table does.
bool picks_rows(const struct node *node);

// Where a root has packed a table that is also gathered from, the gather reads the packed copy,
// through views that undo the packing. Takes and leaves a scheduled, sorted graph.
void tie_tables(struct graph *graph);

// Whether the node is the first of those views, which stands for its input as roots hold it.
bool shows_packed_weight(const struct node *node);
