// The grid that depthwise convolutions and pools share, on every target. An item takes m0 pixels of
// a row and `span` vectors of n0 channels.
#pragma once

#include "codegen/families/common/window_tile.h"

// A schedule's first values.
enum { GRID_M0, GRID_N0, GRID_SPAN, GRID_ITEMS };

// The items that keep a GPU busy.
int64_t channel_grid_busy_items(const struct target *target);
// `m0` is the most that an item should take; GPUs get fewer where that would leave them idle.
struct schedule channel_grid_pick(const struct family *family, const struct problem *problem,
                                  int m0);
void channel_grid_list(const struct schedule *known, const struct problem *problem,
                       struct arena *arena, schedule_list *schedules);
// Writes the whole kernel, but for the READ_WEIGHTS of a convolution.
void channel_grid_write(struct writer *writer, const struct node *node);
