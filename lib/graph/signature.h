// What tells one node from another.
#pragma once

#include "graph/ir.h"

// A node's primitive, dtype, shape and attributes. Nodes with equal signatures and inputs have
// equal values, weights, holes and scheduled nodes excepted.
struct signature {
    int count;
    int64_t words[4 + 4 * MAX_RANK];
};
struct signature node_signature(const struct node *node);
