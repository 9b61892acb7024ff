// Cuts a window's results into patches, for families that hold a patch's inputs, its *region*, in
// local memory.
#pragma once

#include "codegen/families/common/sliding.h"

// Height first.
struct patches {
    int64_t size[2], region[2], count[2]; // the last is typical
};

// The fewest patches whose regions have at most `pixels`, and whose width is a multiple of `step`.
// Counts are 0 if there are none.
struct patches patches_for(const struct sliding *conv, int pixels, int step);
struct size patches_along(const struct sliding *conv, const struct patches *patches, int axis);
// PATCH, REGION and the divisors PATCHES, with _H and _W. No dividend is above `most`.
void patches_define(struct writer *writer, const struct sliding *conv,
                    const struct patches *patches, struct size most);
