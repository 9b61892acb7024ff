// What the steps of one load share. Private to this folder.
#pragma once

#include "base/text.h"
#include "cache/models.h"
#include "compile/build.h"
#include "compile/code_set.h"
#include "compile/compile.h"
#include "executable/executable.h"

struct loading {
    struct arena *arena;
    const struct compile_request *request;
    struct compile_result *result;
    struct error *error;
    struct cache *cache;
    struct kept_models *models;
    const struct executable *first; // for a late plan, the model's first; else NULL
    struct digest hardware, variant, key;

    struct lower_request lower; // with the example that the plan is made for
    struct arena *graph_arena;  // of the graph and its plan
    name_list open_inputs;

    const char *recorded; // the schedules of the cached plan, or NULL
    // What this load has found the driver to refuse; NULL while it goes by the cached plan's.
    const char *refusals;
    struct text tuning; // as in an executable
    bool is_outdated, has_tuned_schedule, ignores_tuning, has_waited, has_working_compiler;
    struct code_set set;
    struct code **codes; // for each of the plan's programs
};

// Gives the result its sizes, and checks them against the request and the device.
bool check_device_memory(const struct loading *load);

struct builders builders_of(const struct compile_request *request);
struct cache *open_cache_of(struct arena *arena, const struct compile_request *request);
