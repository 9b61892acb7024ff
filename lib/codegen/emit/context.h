// The kernel that is being written, and what has been written of it.
#pragma once

#include "codegen/emit/sections.h"
#include "codegen/family.h"
#include "codegen/planning.h"

struct size_parameter {
    struct size value;
    int number;         // in its name
    int64_t most_scale; // that the source multiplies it by
};

typedef LIST(struct size_parameter) size_parameters;

enum chaining { CHAINING_IF_SMALL, CHAINING_PAYS, CHAINING_COSTS };

struct writer {
    struct arena *arena; // lasts for this kernel
    struct planning *planning;
    const struct target *target;
    const struct fusion *fusion;
    const struct kernel *kernel;
    struct schedule schedule; // of its root, as it is written
    struct index_context indices;
    struct sections sections;
    argument_list arguments; // in the graph's arena
    size_parameters sizes;   // the same
    const char *kind;        // starts the kernel's name
    struct size groups;
    int group_size;
    enum chaining chaining;
    bool reads_ahead;
    bool is_settled;   // all that the last load has reached
    const char *fault; // how a family misused the writer
};
