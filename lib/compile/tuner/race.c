// Compares trials' results and their speed.
#include "base/median.h"
#include "base/util.h"
#include "compile/tuner/tuner.h"

#include <math.h>
#include <string.h>

enum { MIN_LAPS = 3, MAX_LAPS = 200 };
// The device's clock misses what passes between two launches.
enum { LAUNCH_GAP_NS = 2000 };
// How much further than the whole a single element may be off.
enum { ELEMENT_SLACK = 30 };

// Tensors run to tens of millions of elements, and the budget is better spent on the device.
static const float *table_of_halves(void)
{
    static float table[UINT16_MAX + 1];
    for (int bits = table[1] == 0 ? UINT16_MAX : 0; bits > 0; bits--)
        table[bits] = half_to_float((uint16_t)bits);
    return table;
}

// `halves` is NULL for float32.
static double element(const void *tensor, const float *halves, int64_t index)
{
    return halves ? halves[((const uint16_t *)tensor)[index]] : ((const float *)tensor)[index];
}

static bool floats_agree(const struct plan_port *port, const void *found, const void *expected,
                         double tolerance)
{
    int64_t count = shape_count(&port->shape);
    const float *halves = port->dtype == DTYPE_F16 ? table_of_halves() : NULL;
    double squares = 0, error_squares = 0, worst = 0, allowed = ELEMENT_SLACK * tolerance;
    for (int64_t i = 0; i < count; i++) {
        double right = element(expected, halves, i);
        if (!isfinite(right))
            continue;
        double off = fabs(element(found, halves, i) - right);
        double excess = off - allowed * fabs(right);
        squares += right * right;
        error_squares += off * off;
        worst = excess > worst ? excess : worst;
    }
    return error_squares <= tolerance * tolerance * squares &&
           worst * worst * (double)count <= allowed * allowed * squares;
}

// A whole graph's integers are positions and classes, which a rounding may rightly change.
bool outputs_agree(const struct trial *trial, const struct trial *reference, double tolerance)
{
    for (int i = 0; i < trial->plan.outputs.count; i++) {
        const struct plan_port *port = &trial->plan.outputs.items[i];
        const void *found = trial->outputs[i], *expected = reference->outputs[i];
        if (dtype_is_float(port->dtype)
                ? !floats_agree(port, found, expected, tolerance)
                : trial->is_alone && memcmp(found, expected, (size_t)port->bytes) != 0)
            return false;
    }
    return true;
}

// A profile launches each stage of a chain alone, and misses the host's part. So a graph is also
// timed as it really runs, which is the sample after its launches'.
static bool run_lap(struct trial *trial, int lap, int64_t *samples, struct error *error)
{
    int count = trial->plan.launches.count;
    // Untimed, since the rival has just had the caches.
    if (trial->is_alone ? !direct_profile(trial->direct, error)
                        : !direct_repeat(trial->direct, error))
        return false;
    int64_t began = monotonic_ns();
    if (!trial->is_alone && !direct_repeat(trial->direct, error))
        return false;
    samples[count * MAX_LAPS + lap] = monotonic_ns() - began;
    const struct launch_time *times = direct_profile(trial->direct, error);
    for (int i = 0; times && i < count; i++)
        samples[i * MAX_LAPS + lap] = times[i].duration_ns;
    return times;
}

// Other work on the machine only ever adds time, so this is steadier than the median.
static int64_t lower_quartile(int64_t *samples, int laps)
{
    median_of(samples, laps);
    return samples[laps / 4];
}

static void sum_up(struct trial *trial, int64_t *samples, int laps)
{
    for (int i = 0; i < trial->plan.launches.count; i++, samples += MAX_LAPS)
        trial->launch_ns[i] = lower_quartile(samples, laps) + LAUNCH_GAP_NS;
    trial->run_ns = lower_quartile(samples, laps);
}

bool race(struct trial *const *trials, int count, int64_t time_ns, struct error *error)
{
    const struct tune_request *request = trials[0]->tuner->request;
    struct arena memory = {0};
    int64_t **samples = arena_new(&memory, int64_t *, (size_t)count);
    for (int i = 0; i < count; i++)
        samples[i] =
            arena_new(&memory, int64_t, ((size_t)trials[i]->plan.launches.count + 1) * MAX_LAPS);
    int64_t end = monotonic_ns() + time_ns;
    int laps = 0;
    bool ok = true;
    for (; ok && laps < MAX_LAPS && (laps < MIN_LAPS || monotonic_ns() < end); laps++) {
        if (request->make_way && (laps == 0 || laps >= MIN_LAPS))
            request->make_way(request->context);
        for (int i = 0; ok && i < count; i++)
            ok = run_lap(trials[i], laps, samples[i], error);
    }
    for (int i = 0; i < count; i++)
        sum_up(trials[i], samples[i], laps);
    arena_free(&memory);
    return ok;
}

int64_t trial_total_ns(const struct trial *trial)
{
    int64_t total = 0;
    for (int i = 0; i < trial->plan.launches.count; i++)
        total += trial->launch_ns[i];
    return total;
}
