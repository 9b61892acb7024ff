// Decides what to try next.
#include "codegen/family.h"
#include "codegen/refusals.h"
#include "compile/tuner/tuner.h"

#include <math.h>
#include <string.h>

// Timed alone, a challenger must take under this share of the time of the schedule in use.
#define CHALLENGE_RATIO 0.985
// Each defeat in the graph shows that timing this family alone flatters it.
#define DEFEAT_PENALTY 1.06
// What is supposed of a candidate that has been chosen but not yet timed.
#define UNKNOWN_RATIO 1.5

bool has_outcome(const struct candidate *candidate, const char *outcome)
{
    return candidate->record.outcome && strcmp(candidate->record.outcome, outcome) == 0;
}

static struct candidate *find_candidate(const struct subject *subject, const char *schedule)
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
        if (candidate) {
            candidate->record = *record;
            subject->turns++;
        }
    }
}

// A schedule is its family's name, then a word for each parameter.
static bool name_one_family(const char *a, const char *b)
{
    size_t length = strcspn(a, " ");
    return strcspn(b, " ") == length && strncmp(a, b, length) == 0;
}

static void add_candidate(struct arena *arena, struct subject *subject, const char *schedule)
{
    struct candidate *candidate = arena_new(arena, struct candidate, 1);
    *candidate = (struct candidate){subject, candidate, {.problem = subject->key, schedule}, false};
    list_each (other, &subject->candidates) {
        if (name_one_family((*other)->record.schedule, schedule)) {
            candidate->first_of_family = *other;
            break;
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
    return candidate == candidate->subject->candidates.items[0];
}

// Its time alone over the default's. Infinite where there is none.
static double ratio_of(const struct candidate *candidate)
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

static bool is_untried(const struct candidate *candidate)
{
    return !candidate->record.outcome && !candidate->is_chosen && !is_default(candidate);
}

static bool same_family(const struct candidate *a, const struct candidate *b)
{
    return a->first_of_family == b->first_of_family;
}

static int words_apart(const char *a, const char *b)
{
    int apart = 0;
    while (*a || *b) {
        size_t first = strcspn(a, " "), second = strcspn(b, " ");
        apart += first != second || strncmp(a, b, first) != 0;
        a += first + (a[first] == ' ');
        b += second + (b[second] == ' ');
    }
    return apart;
}

// The family's next candidate, and its turns so far, weighted by how badly it has done.
static struct candidate *next_of_family(const struct candidate *first, double *cost)
{
    struct candidate *next = NULL;
    int turns = 0;
    double best = INFINITY;
    list_each (candidate, &first->subject->candidates) {
        if (!same_family(first, *candidate))
            continue;
        if (!is_untried(*candidate)) {
            turns++;
            best = fmin(best, (*candidate)->is_chosen ? UNKNOWN_RATIO : ratio_of(*candidate));
        } else if (!next) {
            next = *candidate;
        }
    }
    *cost = turns * pow(fmin(best, 3), 4);
    return next;
}

// For a family that has had no turn here: 0, unless it has been slow for every problem so far.
static double cost_of_first_turn(const struct tuner *tuner, const struct candidate *first)
{
    double best = INFINITY;
    list_each (subject, &tuner->subjects)
        list_each (other, &(*subject)->candidates)
            if ((*other)->record.alone_ns &&
                name_one_family((*other)->record.schedule, first->record.schedule))
                best = fmin(best, ratio_of(*other));
    return isfinite(best) && best > UNKNOWN_RATIO ? pow(fmin(best, 3), 4) / 2 : 0;
}

static struct candidate *next_in_order(const struct tuner *tuner, const struct subject *subject)
{
    struct candidate *choice = NULL;
    double least = INFINITY, cost;
    list_each (first, &subject->candidates) {
        struct candidate *next =
            *first == (*first)->first_of_family ? next_of_family(*first, &cost) : NULL;
        if (next && cost == 0 && !is_apart(next->record.schedule))
            cost = cost_of_first_turn(tuner, next);
        if (next && cost < least) {
            least = cost;
            choice = next;
        }
    }
    return choice;
}

static struct candidate *next_near_best(const struct subject *subject)
{
    struct candidate *best = subject->candidates.items[0], *choice = NULL;
    list_each (candidate, &subject->candidates)
        if (ratio_of(*candidate) < ratio_of(best) && !has_outcome(*candidate, "lost"))
            best = *candidate;
    int least = INT32_MAX;
    list_each (candidate, &subject->candidates) {
        if (!is_untried(*candidate) || !same_family(best, *candidate))
            continue;
        int apart = words_apart(best->record.schedule, (*candidate)->record.schedule);
        if (apart < least) {
            least = apart;
            choice = *candidate;
        }
    }
    return choice;
}

// What has done best for the graph's other problems.
static struct candidate *next_by_example(const struct tuner *tuner, const struct subject *subject)
{
    struct candidate *choice = NULL;
    double least = CHALLENGE_RATIO;
    list_each (other, &tuner->subjects) {
        list_each (example, &(*other)->candidates) {
            if (ratio_of(*example) >= least)
                continue;
            struct candidate *candidate = find_candidate(subject, (*example)->record.schedule);
            if (candidate && is_untried(candidate)) {
                least = ratio_of(*example);
                choice = candidate;
            }
        }
    }
    return choice;
}

// The default's own family is the likeliest to gain, so it goes first; but two roots are first
// timed apart.
static struct candidate *next_candidate(const struct tuner *tuner, const struct subject *subject)
{
    struct candidate *choice = NULL;
    double cost;
    if (subject->turns == 0 && !subject->problem->inner)
        choice = next_of_family(subject->candidates.items[0], &cost);
    if (subject->turns % 4 == 3)
        choice = next_by_example(tuner, subject);
    if (!choice && subject->turns % 2 == 1)
        choice = next_near_best(subject);
    return choice ? choice : next_in_order(tuner, subject);
}

static bool has_untried(const struct subject *subject)
{
    list_each (candidate, &subject->candidates)
        if (is_untried(*candidate))
            return true;
    return false;
}

// Where it has none, the default's.
static double holders_ratio(const struct subject *subject)
{
    const struct candidate *holder = find_candidate(subject, subject->schedule);
    return holder && isfinite(ratio_of(holder)) ? ratio_of(holder) : 1;
}

// Turns come in proportion to a subject's share of the graph's time. Two roots that are much faster
// apart than together are hardly worth more.
static struct subject *neediest(const struct tuner *tuner)
{
    struct subject *choice = NULL;
    double most = 0;
    list_each (subject, &tuner->subjects) {
        double need = (double)(*subject)->graph_ns / ((*subject)->turns + 1);
        if (is_apart((*subject)->schedule))
            need *= pow(holders_ratio(*subject), 4);
        if (need > most && has_untried(*subject)) {
            most = need;
            choice = *subject;
        }
    }
    return choice;
}

candidate_list choose_candidates(struct tuner *tuner, int count)
{
    for (struct subject *subject; count-- > 0 && (subject = neediest(tuner)); subject->turns++)
        next_candidate(tuner, subject)->is_chosen = true;
    candidate_list chosen = {0};
    list_each (subject, &tuner->subjects) {
        list_each (candidate, &(*subject)->candidates) {
            if ((*candidate)->is_chosen)
                list_push(tuner->arena, &chosen, *candidate);
            (*candidate)->is_chosen = false;
        }
    }
    return chosen;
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
    return holders_ratio(challenger->subject) / ratio_of(challenger);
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

bool has_work(const struct tuner *tuner)
{
    list_each (subject, &tuner->subjects)
        if (has_untried(*subject) || challenger_of(*subject))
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
