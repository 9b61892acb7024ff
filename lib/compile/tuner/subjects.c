// The graph's problems, what is known of each one's schedules, and which may challenge for a place.
#include "codegen/family.h"
#include "codegen/refusals.h"
#include "compile/tuner/tuner.h"

#include <math.h>
#include <string.h>

// Timed alone, a challenger must take under this share of the time of the schedule in use.
#define CHALLENGE_RATIO 0.985
// Each defeat in the graph shows that timing this family alone flatters it.
#define DEFEAT_PENALTY 1.06

bool has_outcome(const struct candidate *candidate, const char *outcome)
{
    return candidate->record.outcome && strcmp(candidate->record.outcome, outcome) == 0;
}

struct candidate *find_candidate(const struct subject *subject, const char *schedule)
{
    list_each (candidate, &subject->candidates)
        if (strcmp((*candidate)->record.schedule, schedule) == 0)
            return *candidate;
    return NULL;
}

static void recall_trials(struct tuner *tuner, struct subject *subject)
{
    trial_records trials = cache_find_trials(tuner->request->cache, &tuner->hardware, subject->key);
    list_each (record, &trials) {
        struct candidate *candidate = find_candidate(subject, record->schedule);
        if (candidate)
            candidate->record = *record;
    }
}

static bool name_one_family(const char *a, const char *b)
{
    size_t length = strcspn(a, " ");
    return strcspn(b, " ") == length && strncmp(a, b, length) == 0;
}

static void add_candidate(struct arena *arena, struct subject *subject, const char *schedule)
{
    struct candidate *candidate = arena_new(arena, struct candidate, 1);
    *candidate =
        (struct candidate){subject, candidate, .record = {.problem = subject->key, schedule}};
    list_each (other, &subject->candidates) {
        if (name_one_family((*other)->record.schedule, schedule)) {
            candidate->first_of_family = (*other)->first_of_family;
            candidate->rank++;
        }
    }
    list_push(arena, &subject->candidates, candidate);
}

static void add_subject(struct tuner *tuner, const struct plan_problem *problem)
{
    struct arena *arena = tuner->arena;
    struct subject *subject = arena_new(arena, struct subject, 1);
    *subject = (struct subject){
        .key = problem->key, .problem = problem->problem, .schedule = problem->schedule};
    schedule_names schedules = problem_schedules(arena, problem->problem);
    const char *refusals = tuner->request->options.refusals;
    list_each (schedule, &schedules) {
        bool is_refused = refuses_schedule(refusals, subject->key, *schedule);
        // Candidates are checked and timed against the default.
        if (is_refused && schedule == schedules.items)
            return;
        if (!is_refused)
            add_candidate(arena, subject, *schedule);
        if (problem->problem->inner && schedule == schedules.items)
            add_candidate(arena, subject, SCHEDULE_APART);
    }
    recall_trials(tuner, subject);
    list_push(arena, &tuner->subjects, subject);
    table_put(&tuner->subjects_by_key, subject->key, strlen(subject->key), subject);
}

void add_subjects(struct tuner *tuner)
{
    list_each (problem, &tuner->request->plan->problems)
        add_subject(tuner, problem);
    list_each (problem, &tuner->request->plan->apart)
        add_subject(tuner, problem);
}

static bool is_default(const struct candidate *candidate)
{
    return candidate == default_of(candidate->subject);
}

double ratio_of(const struct candidate *candidate)
{
    const struct trial_record *record = &candidate->record;
    if (is_default(candidate))
        return 1;
    bool is_sound = has_outcome(candidate, "timed") || has_outcome(candidate, "won") ||
                    has_outcome(candidate, "lost");
    return is_sound && record->default_ns > 0
               ? (double)record->alone_ns / (double)record->default_ns
               : INFINITY;
}

bool is_untried(const struct candidate *candidate)
{
    return !candidate->record.outcome && !candidate->is_chosen && !is_default(candidate);
}

static bool same_family(const struct candidate *a, const struct candidate *b)
{
    return a->first_of_family == b->first_of_family;
}

double holders_ratio(const struct subject *subject)
{
    const struct candidate *holder = holder_of(subject);
    return holder && isfinite(ratio_of(holder)) ? ratio_of(holder) : 1;
}

static double handicapped_ratio(const struct candidate *candidate)
{
    double ratio = ratio_of(candidate);
    list_each (other, &candidate->subject->candidates)
        if (has_outcome(*other, "lost") && same_family(candidate, *other))
            ratio *= DEFEAT_PENALTY;
    return ratio;
}

static struct candidate *challenger_of(const struct subject *subject)
{
    struct candidate *choice = NULL;
    double least = CHALLENGE_RATIO * holders_ratio(subject);
    list_each (candidate, &subject->candidates) {
        bool is_ready = has_outcome(*candidate, "timed") ||
                        (is_default(*candidate) && !(*candidate)->record.outcome);
        if (is_ready && handicapped_ratio(*candidate) < least) {
            least = handicapped_ratio(*candidate);
            choice = *candidate;
        }
    }
    return choice;
}

bool regroups(const struct candidate *challenger)
{
    return is_apart(challenger->record.schedule) != is_apart(challenger->subject->schedule);
}

double promise_of(const struct candidate *challenger)
{
    const struct subject *subject = challenger->subject;
    return (double)subject->graph_ns * (1 - ratio_of(challenger) / holders_ratio(subject));
}

candidate_list choose_challengers(struct tuner *tuner, bool regrouping)
{
    candidate_list chosen = {0};
    list_each (subject, &tuner->subjects) {
        struct candidate *challenger = (*subject)->graph_ns ? challenger_of(*subject) : NULL;
        if (challenger && regroups(challenger) == regrouping)
            list_push(tuner->arena, &chosen, challenger);
    }
    return chosen;
}

bool has_choices(const struct tuner *tuner)
{
    list_each (subject, &tuner->subjects)
        if ((*subject)->candidates.count > 1)
            return true;
    return false;
}

bool keep_trials(struct tuner *tuner, const candidate_list *candidates)
{
    trial_records trials = {0};
    list_each (candidate, candidates)
        if ((*candidate)->record.outcome)
            list_push(tuner->arena, &trials, (*candidate)->record);
    return cache_store_trials(tuner->request->cache, &tuner->hardware, &trials) ||
           fail(tuner->error, ERROR_PERMISSION_DENIED,
                "tuning needs a cache that can be written; the daemon's log says what is amiss");
}
