// Finds the pointwise operators between two roots that one kernel could compute together.
#pragma once

#include "graph/ir.h"

// The convolution, pool or matrix product that `operand` is an element-for-element function of,
// up to a reshape, where nothing else reads it or anything in between, and where few other tensors
// take part; NULL if there is none. The operand itself must have `operand_users` users.
struct node *root_before(const struct node *operand, int operand_users);

// Stands for the root's result in a kernel that has it in registers.
struct node *ir_hole(struct graph *graph, const struct node *root);

// A copy of the function that root_before found, with another node in the root's place.
struct node *with_root_replaced(struct graph *graph, const struct node *operand,
                                const struct node *root, struct node *replacement);
