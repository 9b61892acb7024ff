// Puts the operations of one graph in order.
#pragma once

#include "ops/document.h"

// The document's own, or a subgraph.
struct unordered {
    const operation_list *operations;
    const value_list *outputs;
    struct operation *owner; // of a subgraph, which gets what that captures
    int depth;
};

// Marks and lists what the outputs need, each after what it reads. Refuses any cycle.
bool order_operations(struct arena *arena, struct unordered graph, operation_list *live,
                      struct error *error);
