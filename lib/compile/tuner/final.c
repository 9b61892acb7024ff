// Times the whole graph: as it stands, and with challengers in their problems' places.
#include "base/util.h"
#include "compile/tuner/tuner.h"

#include <math.h>
#include <string.h>

enum { WEIGHING_NS = SECOND_NS / 5, FINAL_NS = SECOND_NS / 2, FINAL_RUNS = 40 };
#define WINNING_RATIO 0.985
#define WINNING_RATIO_OF_GRAPH 0.995
// Ten times the error that is promised, since a network may be chaotic on random inputs.
#define SINGLE_TOLERANCE 1e-3
#define HALF_TOLERANCE 1e-1

struct final {
    struct tuner *tuner;
    struct trial holder, challenger;
    int64_t *holder_ns, *challenger_ns; // for each subject, then for the whole graph
};

static int place_of(const struct tuner *tuner, const char *key)
{
    for (int i = 0; i < tuner->subjects.count; i++)
        if (strcmp(tuner->subjects.items[i]->key, key) == 0)
            return i;
    return -1;
}

static bool has_problem(const struct plan *plan, const char *key)
{
    list_each (problem, &plan->problems)
        if (strcmp(problem->key, key) == 0)
            return true;
    return false;
}

// A schedule decides whether its producers need launches of their own. So a launch that serves no
// problem of both plans is charged to the next that does.
static void report_times(FILE *report, struct trial *trial, const struct plan *other)
{
    const struct plan *plan = &trial->plan;
    size_t count = (size_t)trial->tuner->subjects.count;
    int64_t *times = arena_new(&trial->memory, int64_t, count + 1), pending = 0;
    for (int i = 0; i < plan->launches.count; i++) {
        int problem = plan->launches.items[i].problem;
        const char *key = problem < 0 ? "" : plan->problems.items[problem].key;
        int place = has_problem(other, key) ? place_of(trial->tuner, key) : -1;
        pending += trial->launch_ns[i];
        if (place >= 0) {
            times[place] += pending;
            pending = 0;
        }
    }
    times[count] = trial_total_ns(trial);
    wire_put_bytes(report, times, (count + 1) * sizeof *times);
}

static int64_t *take_times(const struct tuner *tuner, struct wire *report)
{
    size_t count = (size_t)tuner->subjects.count + 1;
    int64_t *times = arena_new(tuner->arena, int64_t, count);
    wire_copy(report, times, count * sizeof *times);
    return times;
}

static bool run_weighing(struct device *device, void *context, FILE *report, struct error *error)
{
    struct trial *trial = context;
    bool ok = trial_start(trial, NULL, device, error) && race(&trial, 1, WEIGHING_NS, error);
    if (ok)
        report_times(report, trial, &trial->plan);
    trial_free(trial);
    return ok;
}

bool weigh_subjects(struct tuner *tuner)
{
    const struct tune_request *request = tuner->request;
    struct trial trial = {.tuner = tuner,
                          .plan = *request->plan,
                          .codes = code_set_add(request->codes, request->plan)};
    // Zeros serve as well for timing, and packing can take seconds.
    trial.plan.planning = NULL;
    struct wire report;
    if (!run_on_device(tuner, run_weighing, &trial, &report))
        return fail_in(tuner->error, "timing the graph before tuning");
    const int64_t *times = take_times(tuner, &report);
    tuner->run_ns = times[tuner->subjects.count];
    // A pair that is apart has no launch of its own, and counts as an average one.
    for (int i = 0; i < tuner->subjects.count; i++)
        tuner->subjects.items[i]->graph_ns =
            times[i] ? times[i] : tuner->run_ns / request->plan->launches.count;
    return true;
}

static const char *contest(struct final *final, struct device *device, struct error *error)
{
    struct trial *both[] = {&final->holder, &final->challenger};
    const struct tuner *tuner = final->tuner;
    if (!trial_start(both[0], NULL, device, error) || !trial_start(both[1], both[0], device, error))
        return outcome_of_error(error);
    if (!outputs_agree(both[1], both[0],
                       tuner->request->options.precision != PRECISION_F32 ? HALF_TOLERANCE
                                                                          : SINGLE_TOLERANCE))
        return "wrong";
    int64_t time_ns = min64(max64(FINAL_NS, FINAL_RUNS * tuner->run_ns), 4L * FINAL_NS);
    return race(both, 2, time_ns, error) ? "timed" : outcome_of_error(error);
}

static bool run_final(struct device *device, void *context, FILE *report, struct error *error)
{
    struct final *final = context;
    const char *outcome = contest(final, device, error);
    wire_put_string(report, outcome);
    if (strcmp(outcome, "timed") == 0) {
        report_times(report, &final->holder, &final->challenger.plan);
        report_times(report, &final->challenger, &final->holder.plan);
    }
    trial_free(&final->challenger);
    trial_free(&final->holder);
    return true;
}

// Returns the outcome for the challengers together, or NULL where tuning cannot go on.
static const char *stage_final(struct final *final, candidate_list challengers)
{
    struct tuner *tuner = final->tuner;
    struct error *error = tuner->error;
    if (!trial_plan_graph(&final->holder, tuner, (candidate_list){0}, error))
        return NULL;
    if (!trial_plan_graph(&final->challenger, tuner, challengers, error))
        return "refused";
    if (!build_in_children(&tuner->builders, tuner->request->codes, error))
        return NULL;
    if (!trial_is_built(&final->holder) || !trial_is_built(&final->challenger))
        return "refused";
    struct wire report;
    if (!run_on_device(tuner, run_final, final, &report))
        return child_was_harmed(error) ? "crashed" : NULL;
    const char *outcome = wire_string(&report);
    final->holder_ns = take_times(tuner, &report);
    final->challenger_ns = take_times(tuner, &report);
    return *outcome ? outcome : "crashed";
}

static void settle(const struct final *final, struct candidate *challenger, int place, bool has_won)
{
    challenger->record.graph_ns = final->challenger_ns[place];
    challenger->record.rival_ns = final->holder_ns[place];
    challenger->record.outcome = has_won ? "won" : "lost";
    if (has_won)
        challenger->subject->schedule = challenger->record.schedule;
}

static bool wins(const struct final *final, int place, double ratio)
{
    return (double) final->challenger_ns[place] < ratio * (double) final->holder_ns[place];
}

// A subject has no time at all once a regrouping has taken it out of the graph.
static void judge_each(const struct final *final, const candidate_list *challengers)
{
    list_each (challenger, challengers) {
        struct subject *subject = (*challenger)->subject;
        int place = place_of(final->tuner, subject->key);
        subject->graph_ns = min64(final->holder_ns[place], final->challenger_ns[place]);
        if (subject->graph_ns > 0)
            settle(final, *challenger, place, wins(final, place, WINNING_RATIO));
    }
}

// Regrouping moves work between subjects, so only the whole graph's time tells. After a defeat,
// the more promising may try again.
static void judge_together(const struct final *final, const candidate_list *challengers)
{
    int whole = final->tuner->subjects.count;
    bool have_won = wins(final, whole, WINNING_RATIO_OF_GRAPH);
    double least = INFINITY, most = 0;
    list_each (challenger, challengers) {
        least = fmin(least, promise_of(*challenger));
        most = fmax(most, promise_of(*challenger));
    }
    list_each (challenger, challengers)
        if (have_won || promise_of(*challenger) <= (least + most) / 2)
            settle(final, *challenger, whole, have_won);
}

// Where the challengers fail together, they are halved until the one at fault stands alone.
bool hold_final(struct tuner *tuner, const candidate_list *challengers)
{
    struct final final = {.tuner = tuner};
    const char *outcome = stage_final(&final, *challengers);
    trial_free(&final.holder);
    trial_free(&final.challenger);
    if (!outcome)
        return false;
    int count = challengers->count, half = count / 2;
    if (strcmp(outcome, "timed") == 0) {
        (regroups(challengers->items[0]) ? judge_together : judge_each)(&final, challengers);
    } else if (count == 1) {
        challengers->items[0]->record.outcome = outcome;
    } else {
        return hold_final(tuner, &(candidate_list){challengers->items, half, 0}) &&
               hold_final(tuner, &(candidate_list){challengers->items + half, count - half, 0});
    }
    return keep_trials(tuner, challengers);
}
