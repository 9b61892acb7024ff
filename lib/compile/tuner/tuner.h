// What the files of this folder share.
#pragma once

#include "compile/direct.h"
#include "compile/tuner/tune.h"

#include <string.h>

#define SECOND_NS INT64_C(1000000000)

struct candidate {
    struct subject *subject;
    struct candidate *first_of_family;
    int rank;                   // among that family's
    struct trial_record record; // its outcome is NULL until it has been tried
    // The search's.
    LIST(struct effect *) effects;
    bool is_chosen; // for the round in progress
};

typedef LIST(struct candidate *) candidate_list;

// One problem of the graph.
struct subject {
    const char *key;
    const struct problem *problem;
    const char *schedule;      // the one in use
    candidate_list candidates; // the default first
    int64_t graph_ns;          // its launches' part of a run
    double best;               // the logarithm of the least ratio that the search expects
};

struct tuner {
    struct arena *arena;
    const struct tune_request *request;
    struct error *error;
    struct builders builders;
    struct digest hardware;
    LIST(struct subject *) subjects;
    struct table subjects_by_key;
    LIST(struct effect *) effects;
    struct table effects_by_name;
    int64_t run_ns; // of the whole graph
};

static inline bool is_apart(const char *schedule)
{
    return strcmp(schedule, SCHEDULE_APART) == 0;
}

// tune.c

// In a child, with the tuner's patience. Sets the tuner's error.
bool run_on_device(struct tuner *tuner, child_work *work, void *context, struct wire *report);
const char *outcome_of_error(const struct error *error);

// subjects.c

void add_subjects(struct tuner *tuner);
bool has_choices(const struct tuner *tuner);
bool has_outcome(const struct candidate *candidate, const char *outcome);
bool is_untried(const struct candidate *candidate);
// NULL where it has no such schedule.
struct candidate *find_candidate(const struct subject *subject, const char *schedule);
// Its time alone over the default's. Infinite where there is none.
double ratio_of(const struct candidate *candidate);
// That of the schedule in use, or 1 where there is none.
double holders_ratio(const struct subject *subject);
// For each subject that has one, the timed candidate with the best claim to its place.
candidate_list choose_challengers(struct tuner *tuner, bool regrouping);
// Whether it would join two roots, or part them.
bool regroups(const struct candidate *challenger);
// The nanoseconds that it should save a run, by its time alone.
double promise_of(const struct candidate *challenger);
bool keep_trials(struct tuner *tuner, const candidate_list *candidates);

static inline struct candidate *default_of(const struct subject *subject)
{
    return subject->candidates.items[0];
}

static inline struct candidate *holder_of(const struct subject *subject)
{
    return find_candidate(subject, subject->schedule);
}

// search.c

void begin_search(struct tuner *tuner);
// Up to `count` untried candidates, those of one subject together.
candidate_list choose_candidates(struct tuner *tuner, int count);

// screen.c and final.c. These fail only where tuning cannot go on.

bool screen(struct tuner *tuner, const candidate_list *candidates);
// Learns where the graph's time goes.
bool weigh_subjects(struct tuner *tuner);
bool hold_final(struct tuner *tuner, const candidate_list *challengers);
// Puts the rules' schedules back if those that were stored make this graph slower.
bool check_stored_schedules(struct tuner *tuner);

// trial.c

// A plan with the schedules in use, except for those of some candidates.
struct trial {
    struct arena memory;
    struct tuner *tuner;
    candidate_list changes;
    bool is_alone; // one problem, not the whole graph
    struct plan plan;
    struct code **codes;
    // In a child, once started:
    struct direct *direct;
    const void **inputs;
    void **outputs, **rivals_outputs;
    int64_t *launch_ns;
    int64_t run_ns; // of a whole graph, by the host's clock, with its transfers and its chains
};

// These add the plan's kernels to the tuner's set. Free the trial either way.
bool trial_plan_alone(struct trial *trial, struct tuner *tuner, struct candidate *candidate,
                      struct error *error);
bool trial_plan_graph(struct trial *trial, struct tuner *tuner, candidate_list changes,
                      struct error *error);
// As if nothing had been tuned. Its kernels are not added.
bool plan_by_rules(struct arena *arena, const struct tuner *tuner, struct plan *plan);
bool trial_is_built(const struct trial *trial);
// Runs it once on seeded inputs, between guard zones. Tensors are costly to make and to pin, so it
// borrows those of a started `rival`, if there is one, and must be freed first.
bool trial_start(struct trial *trial, struct trial *rival, struct device *device,
                 struct error *error);
void trial_free(struct trial *trial);

// race.c

// Whether the outputs are within `tolerance` of the reference's, as a whole and one by one.
bool outputs_agree(const struct trial *trial, const struct trial *reference, double tolerance);
// Runs them by turns for about `time_ns`, and sets their times.
bool race(struct trial *const *trials, int count, int64_t time_ns, struct error *error);
int64_t trial_total_ns(const struct trial *trial);
