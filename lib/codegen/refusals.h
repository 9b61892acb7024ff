// What a driver has refused of a graph's kernels, so that planning can ask for less.
//
// It is text, which the cache keeps after a plan's schedules. Each line names a problem, or a map
// or row kernel, what it must go without (a schedule, or groups over some size) and why. A chain's
// kernel that is refused ends all chains. The last resort is to give up fusing, and to try the
// others again. NULL is as good as "".
#pragma once

#include "base/target.h"
#include "executable/plan.h"

// Those at the end of a plan's schedules, which may be NULL.
const char *refusals_among(const char *schedules);

// Adds what would change one of the plan's programs, given the refusals that it was planned with.
// `most_items` is the group that the driver would launch, or 0 if that is not the trouble. False if
// there is nothing left to give up.
bool refusals_add(struct arena *arena, const char **refusals, const struct plan *plan, int program,
                  int most_items, const char *why);

struct refusal {
    const char *name, *choice, *reason;
};
typedef LIST(struct refusal) refusal_list;

refusal_list refusals_listed(struct arena *arena, const char *refusals);

bool refuses_schedule(const char *refusals, const char *problem, const char *schedule);
bool refuses_fusion(const char *refusals);
bool refuses_chains(const char *refusals);
// The target as a problem or a kernel is to see it: the same one, unless its groups are limited.
const struct target *target_allowed(struct arena *arena, const char *refusals, const char *name,
                                    const struct target *target);
