// The distinct kernels of some plans, and their binaries in the cache.
#pragma once

#include "base/table.h"
#include "cache/cache.h"
#include "device/device.h"
#include "executable/code.h"

typedef LIST(struct code *) code_list;

// Holds each distinct kernel of some plans once.
struct code_set {
    struct arena *arena;
    struct digest identity;
    struct table by_source;
    code_list all;
};

struct code_set code_set_for(struct arena *arena, const struct target *target);
// Returns the code of each of the plan's programs. The set does not point into the plan.
struct code **code_set_add(struct code_set *set, const struct plan *plan);
void code_set_look_up(struct code_set *set, struct cache *cache);
// Takes over what another set knows of the same kernels.
void code_set_inherit(struct code_set *set, const struct code_set *earlier);
// The first that the driver has refused, or NULL.
const struct code *code_set_refused(const struct code_set *set);
// Those that have yet to be built.
code_list code_set_missing(const struct code_set *set);

// The row that keeps the set's binaries in the cache. The caller adds what it knows of the graph.
struct cached_plan code_set_record(const struct code_set *set, const struct plan *plan,
                                   const struct target *target);
