#include "passes/node_cost.h"

#include "graph/scalar.h"

enum { EXPENSIVE_COST = 16 };

static int scalar_cost(const struct node *node)
{
    if (scalar_op_is_transcendental(node->op) || node->op == SCALAR_POW || node->op == SCALAR_REM)
        return EXPENSIVE_COST;
    if (node->op == SCALAR_DIV || node->op == SCALAR_SQRT)
        return dtype_is_float(node->dtype) ? 4 : EXPENSIVE_COST;
    if (node->op == SCALAR_LOOK_UP)
        return 8;
    return node->op == SCALAR_QUANTIZE ? 4 : node->op == SCALAR_DEQUANTIZE ? 3 : 1;
}

int node_cost(const struct node *node)
{
    switch (node->primitive) {
    case PRIM_POINTWISE:
        return scalar_cost(node);
    case PRIM_PAD:
    case PRIM_CONCAT:
    case PRIM_GATHER:
    case PRIM_UNPACK:
        return 2;
    default:
        return 0;
    }
}

bool node_is_expensive(const struct node *node)
{
    return node_cost(node) >= EXPENSIVE_COST;
}
