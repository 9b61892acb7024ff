// How long launches take, and so how much of a run fits in a step.
#pragma once

#include "base/target.h"
#include "executable/plan.h"

struct pace {
    const struct plan *plan;
    const struct target *target;
    double *group_ns;   // for each launch, the time that one of its groups adds
    double *guessed_ns; // and the guess at that, for the plan's present sizes
    bool *is_skipped;   // the launches that this run leaves out
    int64_t wave;       // the fewest groups that keep the device busy
    int first_unproven; // launches from here on have only a guess
    double overrun;     // how many times its estimate this run's last step took, and at least 1
};

// A place in a run.
struct cursor {
    int launch;
    int64_t group;
};

struct pace pace_guess(struct arena *arena, const struct plan *plan, const struct target *target);
// Carries what was learned of a launch over to the plan's new sizes. Returns how many times as long
// a group should now take.
double pace_resize(struct pace *pace, int launch);

// Where a step from `from` ends, to take about `budget_ns` (0: no limit). It always advances,
// and stops before launch `end`.
struct cursor pace_step(const struct pace *pace, struct cursor from, int end, int64_t budget_ns);
double pace_estimate_ns(const struct pace *pace, struct cursor from, struct cursor to);
void pace_learn(struct pace *pace, struct cursor from, struct cursor to, int64_t elapsed_ns);

// The groups of one launch that lie between two places.
struct group_range {
    int64_t first, count;
};
struct group_range groups_between(const struct plan *plan, int launch, struct cursor from,
                                  struct cursor to);
// One past the last launch that a step to `to` touches.
static inline int launches_until(struct cursor to)
{
    return to.launch + (to.group > 0);
}
