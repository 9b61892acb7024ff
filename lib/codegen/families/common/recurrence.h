// Many steps of a small recurrent layer in one launch. A work-group takes rows of the batch in one
// direction, and keeps their state from step to step.
//
// At other shapes the layer is a loop of products, so each target's family reads their panels.
#pragma once

#include "codegen/families/common/packing.h"
#include "codegen/writer.h"

// `packed` is what pack_panels has made of the weights, in any shape.
struct node *recurrence_stage(struct graph *graph, const struct problem *problem,
                              const struct schedule *schedule, struct node *packed);
// What every such kernel has: its sizes, `load_panel(side, panel, k, column)` for vectors of
// `width` columns, and recurrent_cell.cl for vectors of `lanes` units.
void write_recurrent_cell(struct writer *writer, const struct node *node, struct packing packing,
                          int width, int lanes);

// For a GPU, whose items share a step through local memory. The one parameter is `group_items`.
bool shared_recurrence_pick(const struct problem *problem, int most_items,
                            struct schedule *schedule);
void shared_recurrence_list(const struct family *family, const struct problem *problem,
                            struct arena *arena, schedule_list *schedules);
void write_shared_recurrence(struct writer *writer, const struct node *node,
                             struct packing packing);
