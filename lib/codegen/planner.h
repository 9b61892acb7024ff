// From a lowered graph to a plan. A pure function of graph, target and schedules.
#pragma once

#include "base/precision.h"
#include "executable/plan.h"
#include "graph/ir.h"

struct plan_options {
    const struct target *target;
    enum precision precision; // as precision_on gives it
    bool unfused;             // fuse: false
    bool plain;               // the simplest schedules, to verify the others against
    // May be NULL. Returns the schedule to use for a problem's key, or NULL for the default.
    // A schedule that is not legal for the problem is ignored.
    const char *(*find_schedule)(void *context, const char *key);
    void *context;
    const char *refusals; // see refusals.h; may be NULL
};

// Takes a sorted graph and rewrites it, so take its hash first. The plan lives in the graph's
// arena.
bool plan_graph(struct graph *graph, const struct plan_options *options, struct plan *plan);

// Whether a device without float64 refuses a graph for this node.
bool needs_doubles(const struct node *node);

// What the host must compute and put among a plan's weights.
struct plan_constant {
    struct node *node;
    enum dtype dtype;
    int weight;
    int64_t offset;
};

typedef LIST(struct plan_constant) constant_list;

// Empty for a plan without its planning.
constant_list plan_constants(const struct plan *plan);
// The host's memory that its graph and its planning take.
int64_t plan_memory(const struct plan *plan);

typedef LIST(const char *) schedule_names;

// The schedules that are legal for a problem: the default, then the likeliest first.
schedule_names problem_schedules(struct arena *arena, const struct problem *problem);

// A graph of the problem alone, with seeded weights, for timing and checking its schedules.
// Planned with the same options, it has a problem of the same key. Where sizes are open, the plan
// runs at the example, and cannot be resized.
struct graph *problem_graph(struct arena *arena, const struct problem *problem,
                            struct error *error);
