// Chooses which loads have a helper. Users take turns, as do a user's connections, and equal builds
// are merged. A load that keeps another waiting for long gives up its place, and starts again
// later.
#pragma once

#include "daemon/front/queue.h"

// The load that should take a free place, or NULL. `candidate` may be NULL, or else one that has a
// helper but no place here yet.
struct load *lane_next(enum lane lane, const struct load *candidate);

struct handover {
    struct load *from, *to; // NULL where none is wanted
    int64_t due_ns;         // 0 for at once, before the turn is over
};

// The earliest that is wanted in a lane with no free place for it.
struct handover lane_next_handover(enum lane lane);
// Whether a load that has missed the cache may build now.
bool load_may_build(struct load *load);
int lane_count_running(enum lane lane);

void turn_begin(struct load *load);
void turn_yield(struct turn *turn);
// The helper is about to build so many kernels.
void turn_begin_building(struct turn *turn, int64_t missing);
