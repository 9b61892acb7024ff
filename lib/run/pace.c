#include "run/pace.h"

#include "base/util.h"

#include <math.h>

enum { LAUNCH_NS = 3000 };
// A step may run over by this much rather than leave a sliver of a launch for the next.
#define SLACK 1.15
// A sort, a gather or a chain of exponentials may take this much longer than its bytes suggest.
#define WORK_PER_BYTE 16.0

// On the slow side: a first step that is too short costs little, and corrects the rest.
static double guess_group_ns(const struct plan_launch *launch, const struct target *target)
{
    double flops_per_ns = (target->kind == TARGET_NVIDIA ? 100.0 : 15.0) * target->compute_units;
    double bytes_per_ns = (target->shares_host_memory ? 5.0 : 300.0) / WORK_PER_BYTE;
    double work_ns =
        fmax((double)launch->flops / flops_per_ns, (double)launch->bytes / bytes_per_ns);
    return (LAUNCH_NS + work_ns) / (double)max64(launch->groups, 1);
}

struct pace pace_guess(struct arena *arena, const struct plan *plan, const struct target *target)
{
    size_t count = (size_t)plan->launches.count;
    struct pace pace = {.plan = plan,
                        .target = target,
                        .group_ns = arena_new(arena, double, count),
                        .guessed_ns = arena_new(arena, double, count),
                        .is_skipped = arena_new(arena, bool, count),
                        .wave = (int64_t)target->compute_units * (target->is_cpu ? 1 : 4),
                        .overrun = 1};
    for (size_t i = 0; i < count; i++)
        pace.group_ns[i] = pace.guessed_ns[i] = guess_group_ns(&plan->launches.items[i], target);
    return pace;
}

// A launch is taken to stay as much faster than its guess as it has been.
double pace_resize(struct pace *pace, int launch)
{
    double guess = guess_group_ns(&pace->plan->launches.items[launch], pace->target);
    double factor = guess / pace->guessed_ns[launch];
    pace->guessed_ns[launch] = guess;
    pace->group_ns[launch] *= factor;
    return factor;
}

struct cursor pace_step(const struct pace *pace, struct cursor from, int end, int64_t budget_ns)
{
    const struct plan *plan = pace->plan;
    if (budget_ns <= 0)
        return (struct cursor){end, 0};
    // What slowed the last step, such as harder data, is likely to slow this one.
    double budget = (double)budget_ns / pace->overrun, spent = 0;
    for (struct cursor at = from; at.launch < end; at = (struct cursor){at.launch + 1, 0}) {
        if (pace->is_skipped[at.launch])
            continue;
        int64_t left = plan->launches.items[at.launch].groups - at.group;
        double cost = (double)left * pace->group_ns[at.launch];
        bool is_first = at.launch == from.launch;
        // A guess is timed apart from what is known, and from other guesses if it must be cut.
        bool is_guess = at.launch >= pace->first_unproven;
        if (is_guess && from.launch < pace->first_unproven)
            return at;
        if (spent + cost <= budget * SLACK || (is_first && left <= pace->wave)) {
            spent += cost;
            continue;
        }
        // Each cut leaves part of the device idle, so what fits in a step of its own is not cut.
        if (!is_first && (is_guess || cost <= budget * SLACK))
            return at;
        int64_t waves = (int64_t)(fmax(budget - spent, 0) / pace->group_ns[at.launch]) / pace->wave;
        return (struct cursor){at.launch, at.group + max64(waves, is_first) * pace->wave};
    }
    return (struct cursor){end, 0};
}

struct group_range groups_between(const struct plan *plan, int launch, struct cursor from,
                                  struct cursor to)
{
    int64_t first = launch == from.launch ? from.group : 0;
    int64_t end = launch == to.launch ? to.group : plan->launches.items[launch].groups;
    return (struct group_range){first, end - first};
}

double pace_estimate_ns(const struct pace *pace, struct cursor from, struct cursor to)
{
    double total = 0;
    for (int i = from.launch; i < launches_until(to); i++)
        if (!pace->is_skipped[i])
            total += (double)groups_between(pace->plan, i, from, to).count * pace->group_ns[i];
    return total;
}

static void scale(struct pace *pace, int first, int end, double factor)
{
    for (int i = first; i < end; i++)
        if (!pace->is_skipped[i])
            pace->group_ns[i] = fmax(pace->group_ns[i] * factor, 1e-3);
}

// Steps end in different places from run to run, which in time tells their launches apart.
void pace_learn(struct pace *pace, struct cursor from, struct cursor to, int64_t elapsed_ns)
{
    double expected = pace_estimate_ns(pace, from, to);
    if (expected <= 0)
        return;
    double ratio = (double)elapsed_ns / expected;
    int end = launches_until(to);
    pace->overrun = to.launch < pace->plan->launches.count ? fmax(ratio, 1) : 1;
    if (end > pace->first_unproven) {
        scale(pace, from.launch, end, fmin(ratio, 4));
        pace->first_unproven = end;
    } else {
        // Only part of the way, since one stall should not chop up the runs that follow.
        scale(pace, from.launch, end, sqrt(fmin(fmax(ratio, 0.25), 4)));
    }
}
