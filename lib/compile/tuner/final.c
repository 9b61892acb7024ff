// Times the whole graph: as it stands, and with challengers in their problems' places.
#include "base/util.h"
#include "compile/tuner/tuner.h"

#include <math.h>
#include <string.h>

enum { WEIGHING_NS = SECOND_NS / 5, FINAL_NS = SECOND_NS / 2, FINAL_RUNS = 100 };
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
    times[count] = trial->run_ns;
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
static const char *time_both(struct final *final, candidate_list challengers)
{
    struct tuner *tuner = final->tuner;
    struct error *error = tuner->error;
    if (!trial_plan_graph(&final->holder, tuner, (candidate_list){0}, error))
        return NULL;
    if (!trial_plan_graph(&final->challenger, tuner, challengers, error))
        return "refused";
    code_set_look_up(tuner->request->codes, tuner->request->cache);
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

static const char *stage_final(struct final *final, candidate_list challengers)
{
    const char *outcome = time_both(final, challengers);
    trial_free(&final->holder);
    trial_free(&final->challenger);
    return outcome;
}

static bool wins(const struct final *final, int place, double ratio)
{
    return (double) final->challenger_ns[place] < ratio * (double) final->holder_ns[place];
}

static bool wins_as_a_whole(const struct final *final)
{
    return wins(final, final->tuner->subjects.count, WINNING_RATIO_OF_GRAPH);
}

static void note_times(const struct final *final, struct candidate *challenger, int place)
{
    challenger->record.graph_ns = final->challenger_ns[place];
    challenger->record.rival_ns = final->holder_ns[place];
}

static void install(struct candidate *winner)
{
    winner->record.outcome = "won";
    winner->subject->schedule = winner->record.schedule;
}

// Returns those whose own launches were faster. A subject has no time at all once a regrouping has
// taken it out of the graph.
static candidate_list judge_each(const struct final *final, const candidate_list *challengers)
{
    candidate_list faster = {0};
    list_each (challenger, challengers) {
        struct subject *subject = (*challenger)->subject;
        int place = place_of(final->tuner, subject->key);
        subject->graph_ns = min64(final->holder_ns[place], final->challenger_ns[place]);
        note_times(final, *challenger, place);
        if (subject->graph_ns > 0 && wins(final, place, WINNING_RATIO))
            list_push(final->tuner->arena, &faster, *challenger);
        else if (subject->graph_ns > 0)
            (*challenger)->record.outcome = "lost";
    }
    return faster;
}

// Nothing wins but by a faster run. After a defeat, the more promising may try again.
static void judge_together(const struct final *final, const candidate_list *challengers)
{
    bool have_won = wins_as_a_whole(final);
    double least = INFINITY, most = -INFINITY;
    list_each (challenger, challengers) {
        least = fmin(least, promise_of(*challenger));
        most = fmax(most, promise_of(*challenger));
    }
    list_each (challenger, challengers) {
        if (!have_won && promise_of(*challenger) > (least + most) / 2)
            continue;
        if (!have_won || regroups(*challenger))
            note_times(final, *challenger, final->tuner->subjects.count);
        if (have_won)
            install(*challenger);
        else
            (*challenger)->record.outcome = "lost";
    }
}

// Where the challengers fail together, they are halved until the one at fault stands alone.
static bool judge(struct tuner *tuner, candidate_list challengers, bool one_by_one)
{
    struct final final = {.tuner = tuner};
    const char *outcome = stage_final(&final, challengers);
    if (!outcome)
        return false;
    int count = challengers.count, half = count / 2;
    if (strcmp(outcome, "timed") == 0) {
        candidate_list left = one_by_one ? judge_each(&final, &challengers) : challengers;
        if (left.count < count)
            return left.count == 0 || judge(tuner, left, false);
        judge_together(&final, &left);
    } else if (count == 1) {
        challengers.items[0]->record.outcome = outcome;
    } else {
        return judge(tuner, (candidate_list){challengers.items, half, 0}, one_by_one) &&
               judge(tuner, (candidate_list){challengers.items + half, count - half, 0},
                     one_by_one);
    }
    return true;
}

// Regrouping moves work between subjects, so only the whole graph's time tells.
bool hold_final(struct tuner *tuner, const candidate_list *challengers)
{
    bool ok = judge(tuner, *challengers, !regroups(challengers->items[0]));
    return keep_trials(tuner, challengers) && ok;
}

static void add_displaced(struct tuner *tuner, const problem_list *problems,
                          candidate_list *displaced)
{
    list_each (problem, problems) {
        int place = place_of(tuner, problem->key);
        const struct subject *subject = place < 0 ? NULL : tuner->subjects.items[place];
        struct candidate *usual = subject ? find_candidate(subject, problem->schedule) : NULL;
        if (usual && usual != holder_of(subject))
            list_push(tuner->arena, displaced, usual);
    }
}

// They may have won in another graph, or with another release's kernels. Each may challenge again.
bool check_stored_schedules(struct tuner *tuner)
{
    struct arena memory = {0};
    struct plan plan;
    candidate_list usual = {0}, changed = {0};
    if (plan_by_rules(&memory, tuner, &plan)) {
        add_displaced(tuner, &plan.problems, &usual);
        add_displaced(tuner, &plan.apart, &usual);
    }
    arena_free(&memory);
    struct final final = {.tuner = tuner};
    const char *outcome = usual.count ? stage_final(&final, usual) : "";
    if (!outcome || strcmp(outcome, "timed") != 0 || !wins_as_a_whole(&final))
        return outcome;
    list_each (candidate, &usual) {
        struct candidate *holder = holder_of((*candidate)->subject);
        if (holder && holder->record.alone_ns) {
            holder->record.outcome = "timed";
            list_push(tuner->arena, &changed, holder);
        }
        note_times(&final, *candidate, tuner->subjects.count);
        install(*candidate);
        list_push(tuner->arena, &changed, *candidate);
    }
    return keep_trials(tuner, &changed);
}
