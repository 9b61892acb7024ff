// The limits on a kernel, and the rule that weighs repeated work against a pass through memory.
#pragma once

#include "base/target.h"
#include "graph/ir.h"
#include "passes/fusion/fusion.h"

enum {
    MAX_KERNEL_OPERATORS = 64,
    MAX_KERNEL_PRIMITIVES = 512,
    MAX_KERNEL_OUTPUTS = 8,
};

int max_kernel_tensors(const struct fusion *fusion);

// Whether `extra_work` costs less than a launch that stores `count` elements for another to load.
bool cheaper_than_a_pass(const struct target *target, double extra_work, int64_t count);
