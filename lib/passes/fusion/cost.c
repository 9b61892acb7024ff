#include "passes/fusion/cost.h"

#include "base/util.h"

enum {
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

bool cheaper_than_a_pass(const struct target *target, double extra_work, int64_t count)
{
    double launch = target->kind == TARGET_CPU ? CPU_LAUNCH_COST : GPU_LAUNCH_COST;
    return extra_work <= launch + STORE_AND_LOAD_COST * (double)count;
}
