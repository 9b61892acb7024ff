#include "passes/fusion/cost.h"

#include "base/util.h"
#include "graph/scalar.h"

enum {
    EXPENSIVE_COST = 16,
    STORE_AND_LOAD_COST = 8,
    // What each kind of device could have computed in the time of a launch.
    CPU_LAUNCH_COST = 400 * 1000,
    GPU_LAUNCH_COST = 2000 * 1000,
};

// A tensor takes a pointer and an offset. Room is kept for scratch, counters and the first group,
// and for any open sizes.
int max_kernel_tensors(const struct fusion *fusion)
{
    int64_t room = max64(fusion->target->max_parameter_bytes, 256) / 16;
    return (int)min64(room - 3 - (fusion->graph->sizes ? room / 4 : 0), 60);
}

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

bool cheaper_than_a_pass(const struct target *target, double extra_work, int64_t count)
{
    double launch = target->kind == TARGET_CPU ? CPU_LAUNCH_COST : GPU_LAUNCH_COST;
    return extra_work <= launch + STORE_AND_LOAD_COST * (double)count;
}
