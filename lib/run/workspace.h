// The device memory that the plans of one model share: temporaries, staging and state. It lies in
// slabs, each of which is replaced when it must grow or may shrink.
#pragma once

#include "device/buffer.h"
#include "executable/plan.h"

// Each port has a slab too, in the plan's order: for its state, or for staging that moves aside.
enum { SLAB_ARENA, SLAB_STAGING, SLAB_PIECES, SLAB_PORTS = SLAB_PIECES + MAX_INPUT_PIECES };

struct slab {
    struct buffer *buffer; // NULL while it has no capacity
    int64_t capacity;
    int64_t needed; // by the run at hand
    int64_t kept;   // the bytes of state at its start, which outlive a refit
    int64_t peak;   // the most that a run has needed since the last workspace_aim_lower
    int64_t target; // the capacity that the next refit gives it
};

struct workspace {
    struct device *device;
    uint64_t refits;
    int64_t zero_bytes;      // at the arena's start, where launches count
    bool is_stale;           // a run has stopped inside a launch, so not even those are zero
    uint32_t draws, entropy; // for random operators
    int count;
    struct slab slabs[];
};

// With no memory yet.
struct workspace *workspace_create(struct device *device, int ports);
// Accepts NULL.
void workspace_release(struct workspace *workspace);

int64_t workspace_bytes(const struct workspace *workspace);
// Notes that a run needs so much of it.
bool slab_has(struct slab *slab, int64_t bytes);
// Whether each slab has what is needed. Also notes the peaks.
bool workspace_suffices(struct workspace *workspace);
// False if a slab needs more than the device allows one buffer.
bool workspace_check(const struct workspace *workspace, struct error *error);

// These set the targets. They return the most that is held during the refit: with room to grow
// further, or with nothing beyond what is needed.
int64_t workspace_aim_high(struct workspace *workspace);
int64_t workspace_aim_exactly(struct workspace *workspace);
// Lets go of what the runs since the last call have left unused. False if that is little.
bool workspace_aim_lower(struct workspace *workspace);
// Whether a spell without runs would let it shrink.
bool workspace_has_slack(const struct workspace *workspace);

// Gives each slab its target. May be slow, and is safe from any thread, but not beside a run. State
// survives a failure.
bool workspace_refit(struct workspace *workspace, struct error *error);

// State then starts again from zeros.
void workspace_forget(struct workspace *workspace);
