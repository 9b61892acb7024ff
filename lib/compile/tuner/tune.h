// Finds faster schedules for a graph's problems, and keeps them in the cache.
//
// Candidates are first timed by themselves against the default. The best of them must then win
// again inside the whole graph, where caches are colder and consumers are fused in, and together
// they must shorten a real run.
#pragma once

#include "codegen/planner.h"
#include "compile/build.h"
#include "ops/lower.h"

struct tune_request {
    const struct lower_request *lower;
    struct plan_options options; // the tuner supplies find_schedule
    const struct plan *plan;     // as it stands
    struct code_set *codes;      // holds its binaries, and gains the candidates'
    struct builders builders;
    struct cache *cache;
    int64_t budget_ns;
    void (*make_way)(void *context); // as in compile_request
    void *context;
};

// Has the needs of compile_graph. A candidate's fault is no failure.
bool tune(struct arena *arena, const struct tune_request *request, struct error *error);
