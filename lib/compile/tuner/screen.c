// Checks and times candidates by themselves, each against its problem's default schedule.
#include "base/util.h"
#include "compile/tuner/tuner.h"

enum { RACE_NS = 6000000, CLOSE_RACE_NS = 30000000 };
// A candidate that takes under this share of the default's time gets the longer race too.
#define CLOSE_RATIO 1.05
// Half of the error that is promised for a whole network.
#define SINGLE_TOLERANCE 5e-5
#define HALF_TOLERANCE 5e-3

struct batch {
    struct tuner *tuner;
    candidate_list waiting;
    struct trial reference; // the default of the subject at hand
    struct subject *subject;
};

static bool start_alone(struct trial *trial, struct batch *batch, struct candidate *candidate,
                        struct device *device, struct error *error)
{
    struct trial *rival = trial == &batch->reference ? NULL : &batch->reference;
    return trial_plan_alone(trial, batch->tuner, candidate, error) &&
           (trial_is_built(trial) || fail(error, ERROR_COMPILE_FAILED, "it did not build")) &&
           trial_start(trial, rival, device, error);
}

static bool start_reference(struct batch *batch, struct subject *subject, struct device *device,
                            struct error *error)
{
    if (batch->subject == subject)
        return true;
    trial_free(&batch->reference);
    bool ok = start_alone(&batch->reference, batch, default_of(subject), device, error);
    batch->subject = ok ? subject : NULL;
    return ok;
}

static bool time_against(struct trial *trial, struct trial *reference, struct trial_record *record,
                         struct error *error)
{
    struct trial *both[] = {trial, reference};
    if (!race(both, 2, RACE_NS, error))
        return false;
    bool is_close = (double)trial_total_ns(trial) < CLOSE_RATIO * (double)trial_total_ns(reference);
    if (is_close && !race(both, 2, CLOSE_RACE_NS, error))
        return false;
    record->alone_ns = trial_total_ns(trial);
    record->default_ns = trial_total_ns(reference);
    return true;
}

static double tolerance_of(const struct trial *trial)
{
    bool is_half = trial->tuner->request->options.precision != PRECISION_F32;
    list_each (port, &trial->plan.outputs)
        is_half |= port->dtype == DTYPE_F16;
    return is_half ? HALF_TOLERANCE : SINGLE_TOLERANCE;
}

// Returns the outcome.
static const char *try_candidate(struct batch *batch, struct candidate *candidate,
                                 struct trial *trial, struct device *device)
{
    struct error error;
    if (!start_reference(batch, candidate->subject, device, &error) ||
        !start_alone(trial, batch, candidate, device, &error))
        return outcome_of_error(&error);
    if (!outputs_agree(trial, &batch->reference, tolerance_of(trial)))
        return "wrong";
    bool ok = time_against(trial, &batch->reference, &candidate->record, &error);
    return ok ? "timed" : outcome_of_error(&error);
}

static bool run_batch(struct device *device, void *context, FILE *report, struct error *error)
{
    (void)error;
    struct batch *batch = context;
    list_each (candidate, &batch->waiting) {
        struct trial trial = {0};
        (*candidate)->record.outcome = try_candidate(batch, *candidate, &trial, device);
        trial_free(&trial);
        wire_put_string(report, (*candidate)->record.outcome);
        wire_put_int(report, (*candidate)->record.alone_ns);
        wire_put_int(report, (*candidate)->record.default_ns);
        fflush(report);
        // It may have harmed the context, or the reference.
        if (has_outcome(*candidate, "crashed") || has_outcome(*candidate, "wrong"))
            break;
    }
    trial_free(&batch->reference);
    return true;
}

static void settle_first(candidate_list *waiting, const char *outcome)
{
    waiting->items[0]->record.outcome = outcome;
    waiting->items++;
    waiting->count--;
}

static void take_report(candidate_list *waiting, struct wire report)
{
    while (waiting->count > 0) {
        const char *outcome = wire_string(&report);
        waiting->items[0]->record.alone_ns = wire_int(&report);
        waiting->items[0]->record.default_ns = wire_int(&report);
        if (report.failed)
            return;
        settle_first(waiting, outcome);
    }
}

// A child that dies is replaced, and the candidate that it was trying has lost.
static bool measure(struct tuner *tuner, candidate_list candidates)
{
    struct batch batch = {.tuner = tuner, .waiting = candidates};
    while (batch.waiting.count > 0) {
        struct wire report = {0};
        bool ended = run_on_device(tuner, run_batch, &batch, &report);
        take_report(&batch.waiting, report);
        if (!ended && !child_was_harmed(tuner->error))
            return false;
        if (!ended && batch.waiting.count > 0)
            settle_first(&batch.waiting, "crashed");
    }
    return true;
}

// Plans are large and quick to make, so only their kernels are kept: the child plans again.
static void add_kernels(struct tuner *tuner, struct candidate *candidate)
{
    struct trial trial;
    struct error ignored;
    trial_plan_alone(&trial, tuner, candidate, &ignored);
    trial_free(&trial);
}

bool screen(struct tuner *tuner, const candidate_list *candidates)
{
    const struct subject *last = NULL;
    list_each (candidate, candidates) {
        if ((*candidate)->subject != last)
            add_kernels(tuner, default_of((*candidate)->subject));
        last = (*candidate)->subject;
        add_kernels(tuner, *candidate);
    }
    bool ok = build_in_children(&tuner->builders, tuner->request->codes, tuner->error) &&
              measure(tuner, *candidates);
    return keep_trials(tuner, candidates) && ok;
}
