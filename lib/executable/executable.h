// A plan with its binaries, and its weights: the two sealed memfds that an executor installs.
#pragma once

#include "executable/code.h"

struct executable {
    struct plan plan;    // without its problems and planning
    struct code **codes; // for each of the plan's programs
    struct digest weights;
    // Of the target that it was built for.
    struct digest identity;
    const char *device_name;
};

// Returns a descriptor, or -1.
int executable_write(const struct executable *executable, struct error *error);

// All that it yields lives in the arena. Of each code, it sets the entry and the binary.
bool executable_read(struct arena *arena, int fd, struct executable *executable,
                     struct error *error);

// Room on the device for a copy of every input and output.
int64_t staging_bytes(const struct plan *plan);
