// What the files of this folder share.
#pragma once

#include "compile/direct.h"
#include "compile/tuner/tune.h"

#include <string.h>

#define SECOND_NS INT64_C(1000000000)

enum { LEAST_CANDIDATES = 4 }; // in a round

struct candidate {
    struct subject *subject;
    struct candidate *first_of_family;
    struct trial_record record; // its outcome is NULL until it has been tried
    bool is_chosen;             // for the round in progress
};

typedef LIST(struct candidate *) candidate_list;

// One problem of the graph.
struct subject {
    const char *key;
    const struct problem *problem;
    const char *schedule;      // the one in use
    candidate_list candidates; // the default first
    int64_t graph_ns;          // its launches' part of a run
    int turns;                 // candidates tried or chosen
};

struct tuner {
    struct arena *arena;
    const struct tune_request *request;
    struct error *error;
    struct builders builders;
    struct digest hardware;
    LIST(struct subject *) subjects;
    struct table subjects_by_key;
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

// search.c

void add_subjects(struct tuner *tuner);
bool has_work(const struct tuner *tuner);
bool has_outcome(const struct candidate *candidate, const char *outcome);
// Up to `count` untried candidates, those of one subject together.
candidate_list choose_candidates(struct tuner *tuner, int count);
// For each subject that has one, the timed candidate with the best claim to its place.
candidate_list choose_challengers(struct tuner *tuner, bool regrouping);
// Whether it would join two roots, or part them.
bool regroups(const struct candidate *challenger);
// How many times faster than the schedule in use it was, alone.
double promise_of(const struct candidate *challenger);
bool keep_trials(struct tuner *tuner, const candidate_list *candidates);

// screen.c and final.c. These fail only where tuning cannot go on.

// Past `end_ns`, it leaves all but the first LEAST_CANDIDATES untried.
bool screen(struct tuner *tuner, const candidate_list *candidates, int64_t end_ns);
// Learns where the graph's time goes.
bool weigh_subjects(struct tuner *tuner);
bool hold_final(struct tuner *tuner, const candidate_list *challengers);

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
};

// These add the plan's kernels to the tuner's set. Free the trial either way.
bool trial_plan_alone(struct trial *trial, struct tuner *tuner, struct candidate *candidate,
                      struct error *error);
bool trial_plan_graph(struct trial *trial, struct tuner *tuner, candidate_list changes,
                      struct error *error);
bool trial_is_built(const struct trial *trial);
// Runs it once on seeded inputs, between guard zones. Tensors are costly to make and to pin, so it
// borrows those of a started `rival`, if there is one, and must be freed first.
bool trial_start(struct trial *trial, struct trial *rival, struct device *device,
                 struct error *error);
void trial_free(struct trial *trial);

// race.c

// Whether the outputs are within `tolerance` of the reference's, as a whole and one by one.
bool outputs_agree(const struct trial *trial, const struct trial *reference, double tolerance);
// Runs them by turns for about `time_ns`, and sets their launch_ns.
bool race(struct trial *const *trials, int count, int64_t time_ns, struct error *error);
int64_t trial_total_ns(const struct trial *trial);
