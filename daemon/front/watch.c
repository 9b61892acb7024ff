#include "daemon/front/watch.h"

#include "base/util.h"

#include <string.h>

enum { LEAST_SUSPENSION_NS = 500000000 };

static int64_t time_asleep_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return timespec_ns(now) - monotonic_ns();
}

void watch_start(struct watch *watch, struct ledger *ledger)
{
    *watch = (struct watch){.ledger = ledger, .asleep_ns = time_asleep_ns()};
    memset(ledger->slices, 0, sizeof ledger->slices);
    memset(ledger->jobs, 0, sizeof ledger->jobs);
    sem_init(&ledger->pulse_wanted, true, 0);
}

void watch_on_word(struct watch *watch)
{
    watch->silent_looks = watch->paused_looks = 0;
}

bool watch_has_heard(const struct watch *watch)
{
    return watch->silent_looks + watch->paused_looks == 0;
}

int watch_count_silence(struct watch *watch)
{
    return watch->silent_looks++;
}

// Whether the executor has run since the last look. Asks again for the next.
static bool take_pulse(struct watch *watch)
{
    int64_t pulses = watch->ledger->pulses;
    if (watch->awaits_pulse && pulses == watch->pulses)
        return false;
    watch->pulses = pulses;
    watch->awaits_pulse = true;
    sem_post(&watch->ledger->pulse_wanted);
    return true;
}

// One that hangs may hold a lock of the driver's, so later ones prove nothing by hanging too.
static const struct job_record *longest_stuck(struct watch *watch)
{
    int longest = 0;
    for (int i = 0; i < LEDGER_JOBS; i++) {
        int64_t progress = watch->ledger->jobs[i].progress;
        bool is_stuck = progress && progress == watch->jobs[i].progress;
        watch->jobs[i].looks = is_stuck ? watch->jobs[i].looks + 1 : 0;
        watch->jobs[i].progress = progress;
        if (watch->jobs[i].looks > watch->jobs[longest].looks ||
            (watch->jobs[i].looks == watch->jobs[longest].looks &&
             progress < watch->jobs[longest].progress))
            longest = i;
    }
    bool is_late = watch->jobs[longest].looks >= LOOKS_A_HANG * HANGS_TO_LOAD;
    return is_late ? &watch->ledger->jobs[longest] : NULL;
}

enum sighting watch_look(struct watch *watch, int64_t *graph)
{
    if (!take_pulse(watch))
        return ++watch->paused_looks >= LOOKS_A_HANG ? FOUND_PAUSED : FOUND_NOTHING;
    if (watch->silent_looks++ >= LOOKS_A_HANG)
        return FOUND_SILENT;
    const struct job_record *stuck = longest_stuck(watch);
    *graph = stuck ? stuck->graph : 0;
    return stuck ? FOUND_STUCK_JOB : FOUND_NOTHING;
}

bool watch_saw_pause(const struct watch *watch)
{
    return watch->paused_looks > 0 && watch->ledger->pulses == watch->pulses;
}

bool watch_saw_suspension(const struct watch *watch)
{
    return time_asleep_ns() - watch->asleep_ns > LEAST_SUSPENSION_NS;
}
