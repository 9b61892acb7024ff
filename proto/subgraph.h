// A subgraph of a graph document: the value of an attribute, as {"inputs", "nodes", "outputs"}.
#pragma once

#include "proto/decode.h"
#include "proto/scan.h"

// Any other map among the attributes is a tensor.
static inline bool is_subgraph(const msgpack_object *attribute)
{
    return map_get(attribute, "nodes") || map_get(attribute, "outputs");
}

// The document's own graph lies at depth 0.
static inline bool check_subgraph_depth(int depth, struct error *error)
{
    return depth <= MAX_SUBGRAPH_DEPTH ||
           fail(error, ERROR_LIMIT_EXCEEDED, "its subgraphs are nested over %d deep",
                MAX_SUBGRAPH_DEPTH);
}
