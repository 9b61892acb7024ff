// A plan with its binaries and the keys of its weights: what an executor installs.
#pragma once

#include "executable/code.h"

struct executable {
    struct plan plan;       // without its problems and planning
    struct code **codes;    // for each of the plan's programs
    struct digest *weights; // the key of each of the plan's
    struct digest hash;     // of the graph; the same for all of an open model's plans
    struct digest variant;  // tells those apart; see compile_key
    // A line for each problem that planning asked about: its key, a tab, and any tuned schedule.
    const char *tuning;
    bool is_outdated; // it kept to an earlier plan's schedules, rather than to those
    // Of the target that it was built for.
    struct digest identity;
    const char *device_name;
    // Of an open model's first plan; see compile/blueprint.h.
    struct binary blueprint;
    int spares; // its last weights, which no launch reads
};

// The bytes live in the arena.
struct binary executable_encode(struct arena *arena, const struct executable *executable);
// The same in a sealed memfd, or -1.
int executable_write(const struct executable *executable, struct error *error);

// All that these yield lives in the arena, or in the bytes. Of each code, they set the entry and
// the binary.
bool executable_decode(struct arena *arena, const struct binary *bytes,
                       struct executable *executable, struct error *error);
bool executable_read(struct arena *arena, int fd, struct executable *executable,
                     struct error *error);

// Room on the device for a copy of every input and output.
int64_t staging_bytes(const struct plan *plan);
// Whether its model leaves any dimension open, or its data decide one. It may then need more plans.
bool plan_is_open(const struct plan *plan);
