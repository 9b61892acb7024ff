// Chooses whose run gets the next slice of the device. Knows nothing of runs or of clocks.
//
// A higher priority goes first, but earns those that it keeps waiting a small share of its time.
// Within a priority, users get equal device time, and so do the connections of one user.
// Slices may overlap, but a free stream lets nobody get ahead of those that are on the device.
#pragma once

#include "daemon/ledger.h"

#include <sys/queue.h>

// Device time at one priority. Whoever was idle is brought up to the floor, and so saves nothing.
struct share {
    int64_t used_ns;
    int64_t floor_ns; // for the shares beneath this one
};

// One connection at one priority.
struct contender {
    enum priority priority;
    struct share *user;
    int64_t used_ns;
    int slices;      // on the device
    bool is_blocked; // it can have no further one until a slice ends
    TAILQ_ENTRY(contender) entry;
};

struct scheduler {
    struct level {
        TAILQ_HEAD(, contender) contenders;
        int64_t floor_ns, owed_ns;
    } levels[PRIORITY_COUNT];
};

void scheduler_init(struct scheduler *scheduler);
// A contender is in the scheduler while it has work.
void scheduler_add(struct scheduler *scheduler, struct contender *contender);
void scheduler_remove(struct scheduler *scheduler, struct contender *contender);
// NULL where there is none, or where all must wait for a slice to end.
struct contender *scheduler_pick(struct scheduler *scheduler);
// Whether another has work, at its priority or a higher one.
bool scheduler_has_rival(const struct scheduler *scheduler, const struct contender *contender);
// A slice is charged as it goes, and ends with the sum of that.
void contender_begin_slice(struct contender *contender);
void contender_charge(struct contender *contender, int64_t time_ns);
void scheduler_end_slice(struct scheduler *scheduler, struct contender *contender, int64_t time_ns);
