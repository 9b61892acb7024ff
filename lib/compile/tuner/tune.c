// Shares the budget between screening and finals.
#include "base/folder.h"
#include "base/util.h"
#include "compile/tuner/tuner.h"

#include <string.h>

// Short rounds let each learn from the last; long ones spread the cost of starting the driver.
enum { ROUNDS = 8, ROUND_STARTS = 5, FIRST_CANDIDATES_FOR_BUILDER = 8, MAX_CANDIDATES = 384 };
enum { LEAST_CANDIDATES = 4 };
// Long enough for a slow board. The overtime lets a compile that hangs be found, and so not
// retried.
enum { BUILD_SILENCE_S = 30, OVERTIME_S = 75, TRIAL_SILENCE_S = 10, TRIAL_SILENCE_RUNS = 100 };

struct budget {
    int64_t total_ns, end_ns;
    int64_t candidate_ns, final_ns; // the cost of the last of each; 0 before the first
    int64_t start_ns;               // what a round costs before its first candidate
    int finals;
};

const char *outcome_of_error(const struct error *error)
{
    if (error->code == ERROR_DEVICE_LOST)
        return "crashed";
    return error->code == ERROR_INTERNAL && strstr(error->message, "a kernel wrote") ? "wrong"
                                                                                     : "refused";
}

bool run_on_device(struct tuner *tuner, child_work *work, void *context, struct wire *report)
{
    struct patience patience = tuner->builders.patience;
    // Until the graph has been timed, nothing tells a slow run from a hang.
    patience.silence_ns =
        tuner->run_ns ? TRIAL_SILENCE_S * SECOND_NS + TRIAL_SILENCE_RUNS * tuner->run_ns : 0;
    for (int tries = 1;; tries++) {
        struct child child;
        bool ok = child_start(&child, &tuner->builders.device, work, context, tuner->error) &&
                  child_finish(&child, patience, tuner->arena, report, tuner->error);
        if (!child.scratch_fault)
            return ok;
        // It may have blamed sound candidates.
        report->end = report->at;
        if (tries == SCRATCH_TRIES)
            return false;
    }
}

// It builds about one kernel for each challenger, and then times the graph, most often twice.
static int64_t final_cost_ns(const struct budget *budget, int challengers)
{
    return max64(budget->final_ns, 3 * budget->start_ns / 2 + challengers * budget->candidate_ns);
}

// Screening leaves time for a final of each kind that is needed.
static int64_t screening_end_ns(struct tuner *tuner, const struct budget *budget)
{
    int regroupings = choose_challengers(tuner, true).count;
    int64_t finals_ns = final_cost_ns(budget, choose_challengers(tuner, false).count) +
                        (regroupings ? final_cost_ns(budget, regroupings) : 0);
    return budget->end_ns - min64(finals_ns, 2 * budget->total_ns / 5);
}

// The first round is a guess at a third of the budget, with most of a second for each build.
static int affordable_candidates(const struct tuner *tuner, const struct budget *budget,
                                 int64_t end_ns)
{
    int64_t builders = builders_allowed(&tuner->builders);
    if (!budget->candidate_ns)
        return (int)min64(LEAST_CANDIDATES + builders * budget->total_ns / SECOND_NS / 3,
                          FIRST_CANDIDATES_FOR_BUILDER * builders);
    int64_t round_ns = max64(budget->total_ns / ROUNDS, ROUND_STARTS * budget->start_ns);
    int64_t time_ns = min64(end_ns - monotonic_ns(), round_ns) - budget->start_ns;
    int64_t count = min64(time_ns / budget->candidate_ns, MAX_CANDIDATES);
    return count >= LEAST_CANDIDATES ? (int)count : 0;
}

static bool hold_round(struct tuner *tuner, struct budget *budget, const candidate_list *chosen)
{
    int64_t began = monotonic_ns();
    if (!screen(tuner, chosen))
        return false;
    int64_t spent_ns = monotonic_ns() - began;
    budget->start_ns = min64(budget->start_ns, spent_ns / 2);
    budget->candidate_ns = (spent_ns - budget->start_ns) / chosen->count;
    return true;
}

static bool can_afford_final(const struct budget *budget)
{
    return !budget->final_ns || monotonic_ns() + 2 * budget->final_ns / 3 < budget->end_ns;
}

// The two kinds of final take turns.
static candidate_list next_challengers(struct tuner *tuner, struct budget *budget)
{
    bool regrouping = budget->finals++ % 2;
    candidate_list chosen = choose_challengers(tuner, regrouping);
    return chosen.count > 0 ? chosen : choose_challengers(tuner, !regrouping);
}

// However small the budget, one round and one final take place, so that tuning always advances.
static bool spend(struct tuner *tuner, struct budget *budget)
{
    for (;;) {
        int64_t began = monotonic_ns(), end_ns = screening_end_ns(tuner, budget);
        candidate_list chosen =
            choose_candidates(tuner, affordable_candidates(tuner, budget, end_ns));
        if (chosen.count > 0) {
            if (!hold_round(tuner, budget, &chosen))
                return false;
            continue;
        }
        chosen = next_challengers(tuner, budget);
        if (chosen.count == 0 || !can_afford_final(budget))
            return true;
        if (!hold_final(tuner, &chosen))
            return false;
        budget->final_ns = monotonic_ns() - began;
    }
}

static struct builders builders_for(struct arena *arena, const struct tune_request *request)
{
    struct builders builders = request->builders;
    builders.keep_going = true;
    builders.patience = (struct patience){.silence_ns = BUILD_SILENCE_S * SECOND_NS};
    // A folder apart, so that what a driver caches of the candidates can be removed.
    const char **folder = &builders.device.options.folder;
    if (*folder)
        *folder = arena_printf(arena, "%s/opfuse-tuning", *folder);
    return builders;
}

// The budget is for the search alone.
static bool check_and_search(struct tuner *tuner)
{
    int64_t began = monotonic_ns();
    if (!keep_trials(tuner, &(candidate_list){0}) || !weigh_subjects(tuner))
        return false;
    // A round opens the device twice, as weighing has just done once, and starts a compiler.
    struct budget budget = {.total_ns = tuner->request->budget_ns,
                            .start_ns = SECOND_NS + 2 * (monotonic_ns() - began)};
    if (!check_stored_schedules(tuner))
        return false;
    budget.end_ns = monotonic_ns() + budget.total_ns;
    tuner->builders.patience.deadline_ns = budget.end_ns + OVERTIME_S * SECOND_NS;
    begin_search(tuner);
    return spend(tuner, &budget) || tuner->error->code == ERROR_DEADLINE_EXCEEDED;
}

bool tune(struct arena *arena, const struct tune_request *request, struct error *error)
{
    struct tuner tuner = {.arena = arena,
                          .request = request,
                          .error = error,
                          .builders = builders_for(arena, request),
                          .hardware = target_hardware(request->options.target),
                          .subjects_by_key = {.arena = arena},
                          .effects_by_name = {.arena = arena}};
    add_subjects(&tuner);
    bool ok = !has_choices(&tuner) || check_and_search(&tuner);
    if (tuner.builders.device.options.folder)
        folder_remove(tuner.builders.device.options.folder);
    return ok;
}
