// Resize by a filter of any width: cubic, antialiased, or over a crop.
#pragma once

#include "ops/lowerings/stretches.h"

// False where an output is a blend of its two neighbours, at a place that sizes alone give.
bool needs_filter(const struct call *call, const struct stretch *stretch);
struct node *filter_axis(struct call *call, struct node *x, int axis,
                         const struct stretch *stretch);
