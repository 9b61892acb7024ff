// The device's peaks, and the share of them that typical layers reach.
#include "base/median.h"
#include "base/util.h"
#include "client/command/doctor/parts.h"
#include "client/command/doctor/session.h"
#include "client/command/doctor/steps.h"
#include "client/command/terminal.h"
#include "device/bare.h"

#include <math.h>

enum { MOST_RUNS = 101 };
// Long enough for a governor to raise the clock.
enum { BUDGET_NS = 1000000000 };

// In shared memory.
struct timing {
    const struct exam *exam;
    struct peaks peaks;
    enum precision precision;
    struct layer {
        double flops, bytes, nanoseconds;
    } layers[MAX_SAMPLES];
    char families[MAX_SAMPLES][FAMILIES_BYTES];
};

static bool measure_peaks(void *context, struct error *error)
{
    struct timing *timing = context;
    const struct target *device = &timing->exam->device;
    return bare_peaks((struct bare_device){device->platform, device->name}, &timing->peaks, error);
}

// The least traffic: inputs and results stay single at the ports, whatever the precision.
static struct layer layer_of(const struct session *session, int sample, int64_t nanoseconds)
{
    const struct footprint *footprint = &session->document.footprints[sample];
    struct array result = session_result(session, sample);
    int64_t weights = footprint->weight_bytes / (session->precision == PRECISION_F32 ? 1 : 2);
    return (struct layer){2.0 * (double)array_count(&result) *
                              (double)session->samples.items[sample].terms,
                          (double)(footprint->input_bytes + weights + (int64_t)array_size(&result)),
                          (double)max64(nanoseconds, 1)};
}

static bool take_medians(struct timing *timing, struct session *session, struct error *error)
{
    int64_t times[MAX_SAMPLES][MOST_RUNS], start = monotonic_ns();
    int runs = 0;
    for (; !runs || (runs < MOST_RUNS && monotonic_ns() - start < BUDGET_NS); runs++) {
        int64_t run[MAX_SAMPLES];
        if (!session_time(session, run, error))
            return false;
        for (int i = 0; i < timed_samples.count; i++)
            times[i][runs] = run[i];
    }
    for (int i = 0; i < timed_samples.count; i++)
        timing->layers[i] = layer_of(session, i, median_of(times[i], runs));
    return true;
}

static bool time_layers(void *context, struct error *error)
{
    struct timing *timing = context;
    struct session session;
    bool ok =
        session_open(&session, &timing->exam->address, timed_samples, timing->precision, error) &&
        session_families(&session, timing->families, (char[REFUSED_BYTES]){0}, error) &&
        take_medians(timing, &session, error);
    session_close(&session);
    return ok;
}

static json_t *unless_zero(double value)
{
    return value > 0 ? json_real(value) : json_null();
}

static json_t *peaks_json(const struct peaks *peaks)
{
    return json_pack("{sf so sf sf so}", "gflops", peaks->gflops, "half_gflops",
                     unless_zero(peaks->half_gflops), "memory_gbps", peaks->memory_gbps,
                     "chained_launch_us", peaks->chained_launch_us, "upload_gbps",
                     unless_zero(peaks->upload_gbps));
}

// Only f16-fast adds in half, and so only it is held to that peak.
static json_t *layer_json(struct exam *exam, const struct timing *timing, int sample)
{
    const struct layer *layer = &timing->layers[sample];
    const struct peaks *peaks = &timing->peaks;
    double peak = timing->precision == PRECISION_F16_FAST ? fmax(peaks->half_gflops, peaks->gflops)
                                                          : peaks->gflops;
    double gflops = layer->flops / layer->nanoseconds, gbps = layer->bytes / layer->nanoseconds;
    double of_arithmetic = gflops / peak, of_memory = gbps / peaks->memory_gbps;
    json_t *families = public_words(exam, timing->families[sample]);
    return json_pack("{ss ss so sf sf sf sf ss}", "name", timed_samples.items[sample].name,
                     "precision", precision_name(timing->precision), "families", families,
                     "time_us", layer->nanoseconds / 1e3, "gflop_per_s", gflops, "gb_per_s", gbps,
                     "share", fmax(of_arithmetic, of_memory), "bound",
                     of_memory > of_arithmetic ? "memory" : "arithmetic");
}

static bool time_precision(struct exam *exam, struct timing *timing, enum precision precision)
{
    struct error error;
    *timing = (struct timing){exam, timing->peaks, .precision = precision};
    progress_start("timing layers in %s", precision_name(precision));
    if (!step_run(time_layers, timing, exam->seconds, &error)) {
        exam_find(exam, "failed_timing",
                  arena_printf(exam->arena, "timing layers in %s", precision_name(precision)),
                  error.message, NULL);
        return false;
    }
    for (int sample = 0; sample < timed_samples.count; sample++)
        json_array_append_new(json_object_get(exam->report, "layers"),
                              layer_json(exam, timing, sample));
    return true;
}

void examine_speed(struct exam *exam)
{
    struct timing *timing = shared_memory(sizeof *timing);
    struct error error;
    timing->exam = exam;
    progress_start("measuring the device's peaks");
    bool ok = step_run(measure_peaks, timing, exam->seconds, &error);
    if (!ok) {
        exam_find(exam, "failed_timing", "measuring the peaks", error.message, NULL);
        return;
    }
    json_object_set_new(exam->report, "peaks", peaks_json(&timing->peaks));
    json_object_set_new(exam->report, "layers", json_array());
    for (enum precision precision = 0; ok && precision <= PRECISION_F16_FAST; precision++)
        if (precision_on(&exam->device, precision) == precision)
            ok = time_precision(exam, timing, precision);
}
