// What one element of a node costs to compute, in simple scalar operations.
#pragma once

#include "graph/ir.h"

int node_cost(const struct node *node);
bool node_is_expensive(const struct node *node);
