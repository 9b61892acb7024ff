// Gives quantised models their kernels and their small weights. Lowering has left every spelling as
// the primitives of graph/codes.h; this makes them an encoding on each root that reads them.
#pragma once

#include "base/dots.h"
#include "graph/ir.h"

bool has_quantized_nodes(const struct graph *graph);
// Takes and leaves a sorted graph.
bool encode_quantized(struct graph *graph, const struct target *target);
