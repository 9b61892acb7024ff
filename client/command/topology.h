// A document's nodes in the order of their dependencies. Bears a malformed one, cycles included.
#pragma once

#include "base/table.h"
#include "client/command/job.h"

struct node {
    const char *op, *name;
    word_list inputs, outputs; // with what its subgraphs read
    bool visited, varies;      // with the graph's inputs, so that the device computes it
    bool cleared;              // found to be right
    int stamp;
};

struct topology {
    struct job *job;
    struct table makers;
    LIST(struct node *) order; // producers first
    int stamp;
};

void topology_read(struct topology *topology, struct job *job);
// NULL for an input or a constant.
struct node *maker_of(const struct topology *topology, const char *tensor);
// Gives a new stamp to the node and to all that it depends on.
void stamp_ancestry(struct topology *topology, struct node *last);
