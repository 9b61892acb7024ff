// Runs a plan in this process on plain host buffers: for tests, the tuner and work on kernels.
#pragma once

#include "run/instance.h"

struct direct_options {
    const char *cache_folder; // keeps binaries between processes; may be NULL
    // Puts a guard zone of NaNs on either side of each input and output and of the arena, fills
    // outputs and an open plan's temporaries with NaNs beforehand, and fails a run that wrote to a
    // guard or an input.
    bool guards;
    // With `guards`: gives each extent of the arena that an argument names its own guarded place.
    bool separate;
    // Runs each launch in several ranges of groups, as a busy executor may.
    bool split;
    int peers; // the runs that it leaves room for, as on a busy device
    // Runs each launch of a plan with instructions once, at the example sizes, and gives no
    // results.
    bool rehearses;
    struct code **codes; // for each program, if they are built already
    // One with the same ports, which outlives this one and lends it its memory for them.
    const struct direct *lender;
};

// Builds the plan's programs and packs its weights. `options` may be NULL.
struct direct *direct_open(struct device *device, const struct plan *plan,
                           const struct direct_options *options, struct error *error);
void direct_close(struct direct *direct);

// Its own copy of the plan, at the present sizes.
const struct plan *direct_plan(const struct direct *direct);
// Moves to other sizes that the plan accepts, with a shape for each input, and the guards with it.
// Not for one that lends or borrows its ports. After a failure of the device it can only be closed.
bool direct_resize(struct direct *direct, const struct shape *inputs, struct error *error);

// One pointer for each port, of any alignment.
bool direct_run(struct direct *direct, const void *const *inputs, void *const *outputs,
                struct error *error);
// Runs again on the last inputs, and checks no guards.
bool direct_repeat(struct direct *direct, struct error *error);

// Runs the launches once more on the last inputs, without transfers. Returns their times, or NULL.
const struct launch_time *direct_profile(struct direct *direct, struct error *error);

// Opens, runs once and closes.
bool direct_run_once(struct device *device, const struct plan *plan,
                     const struct direct_options *options, const void *const *inputs,
                     void *const *outputs, struct error *error);
