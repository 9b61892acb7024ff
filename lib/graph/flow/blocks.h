// Says in which block each node is computed. Private to this folder.
//
// A scope has a block for each *level*. An event follows the first block that can give it what it
// needs, so that reads which do not depend on each other share one wait for the device. A node is
// computed in the first block that needs it, and is a variable if another does too.
#pragma once

#include "graph/flow/scope.h"

struct block {
    struct scope *scope;
    int order; // in a run
    LIST(struct assignment) outputs;
};

// By node id.
struct use {
    int level;           // of the first block of its scope that could compute it
    bool is_light;       // it is made again in each block that needs it
    struct block *first; // that needs it; NULL for a dead node
    bool is_shared;      // with another
    struct block *home;  // that computes it, unless it is light
    struct variable *variable;
    struct block *copied_in;
    struct node *copy;
};

struct cutter {
    struct graph *graph;
    struct arena *arena;
    struct control *control;
    struct flow *flow; // that steps.c writes
    struct use *uses;
    int leveled, blocks; // how many nodes have a level, and how many blocks an order
};

static inline struct premises *premises_of(struct scope *scope)
{
    return scope->outer ? &scope->premises : NULL;
}

static inline struct scope *scope_of(const struct cutter *cutter, const struct node *node)
{
    return cutter->control->facts.items[node->id].scope;
}

static inline struct node *first_equal(const struct cutter *cutter, const struct node *node)
{
    return cutter->control->facts.items[node->id].first_equal;
}

static inline struct use *use_of(const struct cutter *cutter, const struct node *node)
{
    return &cutter->uses[first_equal(cutter, node)->id];
}

// NULL for any node but a branch's or a loop's.
static inline const struct leaf *leaf_of(const struct cutter *cutter, const struct node *node)
{
    return node->primitive == PRIM_INPUT && node->input_index < 0
               ? &cutter->control->leaves.items[-1 - node->input_index]
               : NULL;
}

// Gives each scope its blocks, and each of those what it must leave for others. The graph's outputs
// must be among what the outermost scope leaves.
void assign_blocks(struct cutter *cutter);
