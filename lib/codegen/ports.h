// A plan's inputs and outputs.
#pragma once

#include "codegen/open_fields.h"
#include "graph/ir.h"

// Each open size goes into one of the two: the second has those that depend on data.
void add_ports(const struct graph *graph, struct open_fields *from_shapes,
               struct open_fields *from_data, struct plan *plan);
// Once the plan is whole. Where a model may have other plans, no output's shape is the same in all.
void open_outputs(struct plan *plan);
