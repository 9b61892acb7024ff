// Packs a plan's weights, a tensor at a time, leaving out those that exist already.
#pragma once

#include "base/packed.h"
#include "executable/plan.h"

// Asked from any thread, but from one at a time. Where the weight exists, it returns true, and may
// set its place.
typedef bool weight_finder(void *context, struct packed_weight *weight);

struct packing {
    packed_weights weights; // for each of the plan's
    int fd; // the sealed segment of those that were packed, and the caller's to close
};

// Counts, without doing any of it, whether packing would fit in this process's memory.
bool pack_fits(const struct plan *plan, struct error *error);
// `find` may be NULL. A plan without its planning gets weights of zero.
bool pack_weights(struct arena *arena, const struct plan *plan, weight_finder *find, void *context,
                  struct packing *packing, struct error *error);
