// Puts nodes in the place of others.
#pragma once

#include "base/table.h"
#include "graph/ir.h"

// By id, for the nodes that the graph had when this was made. NULL leaves a node as it is.
struct replacements {
    struct node **of;
    int count;
};

struct replacements replacements_for(struct arena *arena, const struct graph *graph);
void replace_inputs(struct node *node, struct replacements replacements);
void replace_outputs(struct graph *graph, struct replacements replacements);
// In every node's inputs and in the outputs; then sorts the graph.
void replace_everywhere(struct graph *graph, struct replacements replacements);

// Nodes by their signatures and inputs. Zero-initialise, then set `known.arena`.
struct equal_nodes {
    struct table known;
    LIST(int64_t) key;
};

// The first node given here that has the same value; the node itself where there is none.
struct node *first_equal_node(struct equal_nodes *nodes, struct node *node);
