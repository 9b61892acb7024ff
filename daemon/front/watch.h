// Tells a hung executor from a slow or a paused one, by a look at it every so often.
//
// Looks are counted rather than timed, and count towards a hang only where the executor had a
// pulse, so that neither a suspended machine nor a paused process is taken for one.
#pragma once

#include "daemon/ledger.h"

enum { LOOKS_A_HANG = 4, HANGS_TO_LOAD = 6 }; // the second, for opening the device and for a job

struct watch {
    struct ledger *ledger;
    int silent_looks, paused_looks; // since the executor's last word
    int64_t pulses;
    bool awaits_pulse;
    int64_t asleep_ns; // the machine's time in suspension, at the start
    struct {
        int64_t progress;
        int looks;
    } jobs[LEDGER_JOBS];
};

enum sighting { FOUND_NOTHING, FOUND_SILENT, FOUND_PAUSED, FOUND_STUCK_JOB };

// Before an executor starts. Clears what its predecessor left in the ledger.
void watch_start(struct watch *watch, struct ledger *ledger);
void watch_on_word(struct watch *watch);
// Whether the executor has said something since the last look.
bool watch_has_heard(const struct watch *watch);
// For an executor that has no pulse to give, as it starts or ends. Returns its silent looks so far.
int watch_count_silence(struct watch *watch);
// `graph` is set for a stuck job, as in its record.
enum sighting watch_look(struct watch *watch, int64_t *graph);
// Whether it had no pulse at its end.
bool watch_saw_pause(const struct watch *watch);
// Whether the machine has been suspended under it, which a device need not survive.
bool watch_saw_suspension(const struct watch *watch);
