// Writes a kernel, by its family or as a map or a row, and assembles its source.
#pragma once

#include "base/digest.h"
#include "codegen/emit/context.h"
#include "codegen/planning.h"

struct written_kernel {
    const char *name, *body;
    struct digest digest; // equal for equal kernels
    argument_list arguments;
    size_parameters sizes;
    struct size groups;
    int group_size;
    const struct chain_body *chained; // NULL if it cannot be part of a chain
};

bool write_kernel(struct arena *arena, struct planning *planning, const struct target *target,
                  const struct kernel *kernel, struct written_kernel *written);
// Complete, and fit to be joined with any other kernel's.
const char *kernel_source(struct arena *arena, const struct written_kernel *written);
