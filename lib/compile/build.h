// Builds the binaries that a set of kernels lacks.
#pragma once

#include "compile/child.h"
#include "compile/code_set.h"

bool build_here(struct device *device, struct code_set *set, struct error *error);

struct builders {
    struct child_device device;
    int count; // 0 for one a core, as far as memory allows
    struct patience patience;
    // Marks a kernel as refused, rather than fail, where the driver refuses it, crashes or hangs.
    bool keep_going;
    // Each builder begins with one kernel in a program, and doubles that. It takes longer in all,
    // but even a little time gets something built.
    bool starts_small;
    // May be NULL. Called in this process once the builders have started, and then whenever more of
    // the set has its binaries.
    void (*on_progress)(void *context);
    void *context;
};

// In processes, as PoCL compiles one program at a time in each. After a failure, what was built
// has its binary all the same.
bool build_in_children(const struct builders *builders, struct code_set *set, struct error *error);

// Fails with the reason for the first refusal.
bool check_none_refused(const struct code_set *set, struct error *error);
// Whether it builds the simplest of kernels, so that a failure may be a kernel's doing.
bool compiler_works(const struct builders *builders, struct arena *arena);
// Has the driver make machine code of binaries that were built earlier, for its own cache.
bool finish_in_child(const struct builders *builders, struct arena *arena, code_list codes,
                     struct error *error);

int builders_allowed(const struct builders *builders);
