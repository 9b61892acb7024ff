// A compile helper's job: from a load request to an executable and its packed weights.
//
// The calling process never loads a driver: on a miss it forks builders, which die with it. So it
// must have one thread, must not have used OpenCL, and must not ignore or handle SIGCHLD.
#pragma once

#include "base/digest.h"
#include "base/target.h"
#include "compile/coverage.h"
#include "compile/store.h"
#include "executable/plan.h"
#include "ops/lower.h"

struct compile_request {
    struct lower_request lower;
    struct blueprint *blueprint; // set by blueprint_new, which an open model needs
    const struct target *target; // from the executor's device_target
    const char *device;          // the selector with which the executor opened it
    enum precision precision;    // this and the next two as in plan_options
    bool unfused, plain;
    // Stands for the document and its weights, but not for the example, so that a model can be
    // known again; or is empty.
    struct digest stamp;
    struct digest origin; // of its file's path; may be empty
    bool cache_only;
    bool pin;            // keep the plan and its binaries from eviction, and its weights too
    double tune_seconds; // tune first, for about this long; 0 for not at all
    const char *label;   // for `opfuse cache list`; may be NULL

    const char *cache_folder; // made if missing; NULL for no cache
    const char *seed_cache;   // may be NULL
    int64_t max_cache_bytes;  // 0 for no limit
    int64_t max_model_bytes;  // the same for precompiled models
    int64_t max_device_bytes; // of this load, weights included; 0 for no limit
    int builders;             // processes that build at once; 0 for one a core

    // May be NULL. Called once the result has its hash, before any builder starts. It may wait.
    // `missing` counts the kernels that the cache lacks.
    void (*before_build)(void *context, const struct digest *hash, int missing);
    // May be NULL. The tuner calls it before it uses the device, from any of its processes. It
    // waits while others' runs need the device, for at most a second.
    void (*make_way)(void *context);
    // Fails if what the weights were read from has changed meanwhile.
    bool (*check_sources)(void *context, struct error *error);
    void *context;
    const struct store_calls *store;
};

struct compile_result {
    struct plan plan; // for its inputs, outputs, kernels and launches.count; in the arena
    struct digest hash;
    bool hit;
    int compiled;
    bool is_kept;              // as a precompiled model, by this load
    struct digest request_key; // by which an equal load can claim its executable; may be empty
    int executable_fd;         // sealed
    packed_weights weights;    // for each of the plan's; those with no descriptor are held already
    int64_t weight_bytes;      // on the device, shared with other loads
    int64_t private_bytes;     // on the device, for this load alone
    name_list needed;          // as lower_document sets it
};

// ERROR_DEVICE_LOST means that the installed driver is no longer the one that `target` describes:
// replace the executor, and ask again with its target.
bool compile_graph(struct arena *arena, const struct compile_request *request,
                   struct compile_result *result, struct error *error);

// Another plan of an open model, for the request's example. The graph and its options come from
// the model's first executable, whose descriptor stays the caller's and whose weights are held.
bool compile_late_plan(struct arena *arena, struct compile_request *request, int first_fd,
                       struct compile_result *result, struct error *error);

struct plan_visitor {
    // The plan lasts for the call, and the example, which has its open inputs' shapes, for longer.
    void (*visit)(void *context, const struct plan *plan, const msgpack_object *example);
    void *context;
};

// Only lowers and plans, with any tuned schedules in the cache, and sets the result's `needed`. The
// target need not be present. It visits the plan that a load would make. Unless the request has an
// example, it goes on to the others that an open model needs for the ranges.
bool compile_plans(struct arena *arena, const struct compile_request *request,
                   const range_list *ranges, const struct plan_visitor *visitor,
                   struct compile_result *result, struct error *error);

// The key of a plan in the cache. Its variant is its graph's hash, together with any example.
struct digest compile_key(struct arena *arena, const struct compile_request *request,
                          const struct digest *variant);
