// Lowers a list of a document's operations, in one pass. Private to lowering.
#pragma once

#include "graph/sizes/polynomial.h"
#include "ops/unsupported.h"

// Lowering goes on past what is unsupported, to find the rest; what depends on it is skipped.
struct lowering {
    const struct lower_request *request;
    struct document document;
    struct graph *graph;
    struct unsupported unsupported;
    int first_node; // after the constants'
    const struct operation *failed;
    const struct operation *unread; // was skipped, for want of elements that it must read
    int earlier_nonzeros;           // the conditions of that kind before the last operation's own
};

bool define_value(struct graph *graph, struct value *value, struct node *node);
bool lower_operations(struct lowering *lowering, const operation_list *operations);

static inline bool is_stale(const struct graph *graph)
{
    return graph->sizes && graph->sizes->is_stale;
}

static inline bool is_outdated(const struct graph *graph)
{
    return graph->sizes && (graph->sizes->is_stale || graph->sizes->is_outdated);
}
