#include "daemon/front/blame.h"

#include "daemon/front/install.h"
#include "daemon/front/service.h"
#include "daemon/front/strikes.h"
#include "daemon/log.h"

// An install is given up at the second death if it was alone then, and otherwise at the third.
enum { DEATHS_ALONE = 2, DEATHS_IN_COMPANY = 3 };

// True if that settles the death: it was alone, or is now given up.
static bool blame_install(int64_t serial, bool was_alone, bool earns_strike,
                          const struct error *verdict)
{
    struct loaded_plan *plan = install_find(serial);
    if (!plan)
        return was_alone;
    const struct loaded_graph *graph = plan->graph;
    struct install_history *history = &plan->history;
    history->had_company = !was_alone;
    if (++history->deaths < (was_alone ? DEATHS_ALONE : DEATHS_IN_COMPANY))
        return was_alone;
    int64_t uid = graph->connection->user->uid;
    history->failure = allocate_one(struct error);
    fail(history->failure, ERROR_DEVICE_LOST, "installing this graph kept failing: %s",
         verdict->message);
    log_line(LOG_WARNING, "gave up installing \"%s\" (%.12s) for uid %lld", graph->options.label,
             graph->hash.hex, (long long)uid);
    if (earns_strike && was_alone)
        strikes_add(&(struct suspect){.uid = uid, .hash = graph->hash}, false);
    return true;
}

static int count_jobs(const struct ledger *ledger)
{
    int count = 0;
    for (int i = 0; i < LEDGER_JOBS; i++)
        count += ledger->jobs[i].progress != 0;
    return count;
}

static int list_runs(const struct ledger *ledger, const struct suspect *runs[LEDGER_SLICES])
{
    int count = 0;
    for (int i = 0; i < LEDGER_SLICES; i++)
        if (ledger->slices[i].is_running)
            runs[count++] = &ledger->slices[i].suspect;
    return count;
}

static struct findings blame_those_at_work(bool from_outside, const struct error *verdict)
{
    const struct ledger *ledger = service.ledger;
    const struct suspect *suspects[LEDGER_SLICES];
    int runs = list_runs(ledger, suspects), jobs = count_jobs(ledger);
    if (runs == 1 && jobs == 0) {
        strikes_add(suspects[0], from_outside);
        return (struct findings){suspects[0], true};
    }
    for (int i = 0; i < runs; i++)
        strikes_suspect(suspects[i], from_outside);
    struct findings findings = {0};
    // A kill may be chance, or the kernel's answer to an install that does not fit in memory.
    // The installs at work count it, which bounds the repeats; the calls that wait had no part.
    bool was_alone = jobs == 1 && runs == 0 && !from_outside;
    for (const struct job_record *job = ledger->jobs; job < ledger->jobs + LEDGER_JOBS; job++)
        if (job->progress && job->graph)
            findings.is_explained |=
                blame_install(job->graph, was_alone, true, verdict) || from_outside;
    return findings;
}

struct findings blame_death(struct death death, const struct error *verdict)
{
    switch (death.cause) {
    case DEATH_FAULT:
    case DEATH_KILLED:
        return blame_those_at_work(death.cause == DEATH_KILLED, verdict);
    case DEATH_STUCK_JOB:
    case DEATH_LOST_DEVICE:
        return (struct findings){
            .is_explained = death.graph && blame_install(death.graph, true,
                                                         death.cause == DEATH_STUCK_JOB, verdict)};
    default:
        return (struct findings){.is_explained = death.cause == DEATH_PAUSED};
    }
}
