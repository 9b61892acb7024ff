// Builders for what a run decides as it goes: sizes from data, branches and loops.
//
// One that fails with no error has outdated the pass of lowering, which must then start again.
#pragma once

#include "graph/ir.h"

// The elements of a small integer or bool tensor that is not constant. `guess` is their example.
const struct size *ir_read_sizes(struct graph *graph, struct node *node, int64_t guess);
// Whether the node depends on the elements of an input, or on a size from data.
bool node_is_from_data(const struct graph *graph, const struct node *node);

struct result {
    struct node *node; // NULL for one that is not wanted
    // 1 in a run where it is only a placeholder of another shape, and so must not be read.
    struct size is_absent;
};

struct branch {
    struct size test; // positive for arm 0
    int count;
    bool (*build_arm)(void *context, int arm, struct result *results);
    void *context;
};

// Unless the test depends on data, only one arm is built. An arm that the sizes do not suit fails
// the run that takes it.
bool ir_branch(struct graph *graph, const struct branch *branch, struct result *results);
// For a value that is read here. A run in which it is absent finds no plan.
void require_presence(struct size is_absent);

struct trip {
    struct size number;  // from 0
    node_list carried;   // the body replaces each by the next trip's
    node_list rows;      // and adds these
    struct size goes_on; // 0 or 1, and 1 unless the body sets it
};

struct loop {
    struct size trips;  // the most
    struct size starts; // 0 or 1
    bool is_limited;    // by the daemon's limit on trips
    bool is_constant;   // the body reads nothing from outside that is not
    bool never_unrolls; // even a single trip, so that nothing is folded with what it carries
    bool never_peels;
    int result_count;    // carried and stacked; 0 where each trip has the shapes of the first
    bool has_true_sizes; // the examples of the open dimensions are a run's, and no guesses
    node_list carried;   // before the first trip, and afterwards after the last
    node_list stacks;    // afterwards: each trip's rows, along a new first axis
    bool (*build_body)(void *context, struct trip *trip);
    void *context;
};

bool ir_loop(struct graph *graph, struct loop *loop);

// Before each pass of lowering.
void control_start_again(struct graph *graph);
