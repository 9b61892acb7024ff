// Reduces one slot in passes: each feeds the reductions whose inputs the passes before have made
// ready, and stores what it is the first to be able to compute.
#pragma once

#include "codegen/emit/emitter.h"

enum { WARP_SIZE = 32 };

struct row_schedule {
    struct size rows, length;
    int width;
    bool lanes_are_rows; // else a vector's lanes are neighbours within one row
    struct size slots;   // rows, or vectors of rows
    struct size vectors; // in one slot
    int shares;          // the items that divide a slot
    int share_stride;    // between their numbers
    int group_size;
    bool rereads;  // there is more than one pass
    bool shuffles; // the items of a warp read each other's registers
};

// The steps of a pass whose values a GPU's item can keep in its registers.
int most_unrolled_steps(const struct target *target, int width);

// The statements that reduce one slot, with the variables that kernels/common/row.cl passes.
struct emitter emit_slot(struct writer *writer, const struct row_schedule *schedule);
