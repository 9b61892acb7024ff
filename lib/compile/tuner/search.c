// Decides what to try next: the candidates that are expected to save the most time.
//
// A rule that is wrong for a device is wrong in the same way for many layers. So the logarithm of a
// candidate's time over the default's is taken as a sum of effects, one set for each way in which
// the two differ, and most effects are common to all problems. Each is a normal distribution, which
// every timing narrows.
#include "compile/tuner/tuner.h"

#include <math.h>
#include <stdlib.h>

struct normal {
    double mean, variance;
};

struct effect {
    struct normal prior, now;
};

// Of another family than the default's; and of a parameter, by its direction and by its new value.
static const struct normal any_family = {0.25, 0.16}, family_here = {0, 0.04};
static const struct normal any_direction = {0.02, 0.005}, any_value = {0.03, 0.008},
                           value_here = {0, 0.005};
// What no effect explains. A family lists its likeliest schedules first.
#define RESIDUAL_VARIANCE 0.0025
#define COST_OF_RANK 0.02
// One extreme time, or a fault, must not decide an effect for all problems.
#define LEAST_LOGARITHM (-1.5)
#define MOST_LOGARITHM 0.7
// As a share of all subjects' time. Less is not worth a kernel.
#define LEAST_SAVING 5e-5

static void add_effect(struct tuner *tuner, struct candidate *candidate, const char *name,
                       struct normal prior)
{
    struct effect *effect = table_get(&tuner->effects_by_name, name, strlen(name));
    if (!effect) {
        effect = arena_copy(tuner->arena, &(struct effect){.prior = prior}, sizeof *effect);
        table_put(&tuner->effects_by_name, name, strlen(name), effect);
        list_push(tuner->arena, &tuner->effects, effect);
    }
    list_push(tuner->arena, &candidate->effects, effect);
}

// A schedule is its family's name, and then a word NAME=VALUE for each parameter.
static void find_effects(struct tuner *tuner, struct candidate *candidate)
{
    struct arena scratch = {0};
    const struct subject *subject = candidate->subject;
    const char *own = candidate->record.schedule, *usual = default_of(subject)->record.schedule,
               *first = candidate->first_of_family->record.schedule;
    const char *family = arena_string(&scratch, own, strcspn(own, " "));
    if (candidate->first_of_family != default_of(subject)) {
        add_effect(tuner, candidate,
                   arena_printf(&scratch, "%s for %.*s", family, (int)strcspn(usual, " "), usual),
                   any_family);
        add_effect(tuner, candidate, arena_printf(&scratch, "%s in %s", family, subject->key),
                   family_here);
    }
    while ((own = strchr(own, ' ')) && (first = strchr(first, ' '))) {
        int length = (int)strcspn(++own, "=") + 1;
        long value = strtol(own + length, NULL, 10), before = strtol(++first + length, NULL, 10);
        if (value == before)
            continue;
        const char *name = arena_printf(&scratch, "%s %.*s", family, length, own);
        add_effect(tuner, candidate,
                   arena_printf(&scratch, "%s%s", name, value > before ? "more" : "less"),
                   any_direction);
        add_effect(tuner, candidate, arena_printf(&scratch, "%s%ld", name, value), any_value);
        add_effect(tuner, candidate,
                   arena_printf(&scratch, "%s%ld in %s", name, value, subject->key), value_here);
    }
    arena_free(&scratch);
}

void begin_search(struct tuner *tuner)
{
    list_each (subject, &tuner->subjects)
        list_each (candidate, &(*subject)->candidates)
            find_effects(tuner, *candidate);
}

static struct normal forecast(const struct candidate *candidate)
{
    struct normal sum = {COST_OF_RANK * log(1 + candidate->rank), RESIDUAL_VARIANCE};
    list_each (effect, &candidate->effects) {
        sum.mean += (*effect)->now.mean;
        sum.variance += (*effect)->now.variance;
    }
    return sum;
}

// A step of Kalman's filter, without covariances.
static void learn(const struct candidate *candidate, double logarithm)
{
    struct normal expected = forecast(candidate);
    list_each (effect, &candidate->effects) {
        struct normal *now = &(*effect)->now;
        double gain = now->variance / expected.variance;
        now->mean += gain * (logarithm - expected.mean);
        now->variance *= 1 - gain;
    }
}

static double bounded_logarithm(double ratio)
{
    return fmin(fmax(log(ratio), LEAST_LOGARITHM), MOST_LOGARITHM);
}

static void learn_from_trials(struct tuner *tuner)
{
    list_each (effect, &tuner->effects)
        (*effect)->now = (*effect)->prior;
    list_each (subject, &tuner->subjects) {
        (*subject)->best = 0;
        list_each (candidate, &(*subject)->candidates) {
            if (!(*candidate)->record.outcome)
                continue;
            double logarithm = bounded_logarithm(ratio_of(*candidate));
            learn(*candidate, logarithm);
            if (!has_outcome(*candidate, "lost"))
                (*subject)->best = fmin((*subject)->best, logarithm);
        }
    }
}

// The mean of how far a value lies below the bound, where one above it counts as 0.
static double expected_improvement(struct normal value, double bound)
{
    double deviation = sqrt(value.variance), z = (bound - value.mean) / deviation;
    return deviation * (z * erfc(-z / M_SQRT2) / 2 + exp(-z * z / 2) / sqrt(2 * M_PI));
}

// Two roots that are apart must be timed so before anything can challenge that.
static void consider_subject(const struct subject *subject, struct candidate **choice, double *most)
{
    const struct candidate *holder = holder_of(subject);
    double best_ns = (double)subject->graph_ns *
                     exp(fmin(subject->best - bounded_logarithm(holders_ratio(subject)), 0));
    list_each (candidate, &subject->candidates) {
        if (!is_untried(*candidate) || (holder && is_untried(holder) && *candidate != holder))
            continue;
        double saving_ns = best_ns * expected_improvement(forecast(*candidate), subject->best);
        if (saving_ns > *most) {
            *most = saving_ns;
            *choice = *candidate;
        }
    }
}

// Each that is chosen is taken to do as forecast, so that the next asks another question, and
// perhaps of another subject.
candidate_list choose_candidates(struct tuner *tuner, int count)
{
    double least_ns = 0;
    list_each (subject, &tuner->subjects)
        least_ns += LEAST_SAVING * (double)(*subject)->graph_ns;
    learn_from_trials(tuner);
    while (count-- > 0) {
        struct candidate *choice = NULL;
        double most = least_ns;
        list_each (subject, &tuner->subjects)
            consider_subject(*subject, &choice, &most);
        if (!choice)
            break;
        choice->is_chosen = true;
        struct normal expected = forecast(choice);
        choice->subject->best -= expected_improvement(expected, choice->subject->best);
        learn(choice, expected.mean);
    }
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
