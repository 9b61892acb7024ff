// Each family's results on the device, against the host's.
#include "base/text.h"
#include "client/command/compare.h"
#include "client/command/doctor/parts.h"
#include "client/command/doctor/session.h"
#include "client/command/doctor/steps.h"
#include "client/command/terminal.h"

#include <math.h>
#include <string.h>

enum { MOST_HANGS = 2 };

// In shared memory. A step takes `count` samples from `first` on.
struct trial {
    const struct address *address;
    enum precision precision;
    int first, count;
    double errors[MAX_SAMPLES];
    char families[MAX_SAMPLES][FAMILIES_BYTES];
    char refused[REFUSED_BYTES];
};

struct checking {
    struct exam *exam;
    struct trial *trial;
    json_t *checks;
    bool has_failed[MAX_SAMPLES]; // to run at all, which it is not asked to do again
    word_list wrong;              // in the precision at hand
    int hangs, refusals;
};

static bool compare(struct session *session, double *errors, struct error *error)
{
    for (int i = 0; i < session->samples.count; i++) {
        struct array expected, result = session_result(session, i);
        if (!sample_result(&session->arena, &session->samples.items[i], &expected, error))
            return false;
        errors[i] = relative_error(&result, &expected);
    }
    return true;
}

static bool try_samples(void *context, struct error *error)
{
    struct trial *trial = context;
    struct samples samples = {checked_samples.items + trial->first, trial->count};
    struct session session;
    bool ok = session_open(&session, trial->address, samples, trial->precision, error) &&
              session_families(&session, trial->families + trial->first, trial->refused, error) &&
              compare(&session, trial->errors + trial->first, error);
    session_close(&session);
    return ok;
}

static bool attempt(struct checking *checking, int first, int count, struct error *error)
{
    checking->trial->first = first;
    checking->trial->count = count;
    bool ok = step_run(try_samples, checking->trial, checking->exam->seconds, error);
    checking->hangs += !ok && error->code == ERROR_DEADLINE_EXCEEDED;
    return ok;
}

static json_t *add_check(struct checking *checking, int sample, const char *verdict)
{
    struct trial *trial = checking->trial;
    json_t *families = public_words(checking->exam, trial->families[sample]);
    json_t *check =
        json_pack("{ss ss so ss}", "name", checked_samples.items[sample].name, "precision",
                  precision_name(trial->precision), "families", families, "verdict", verdict);
    json_array_append_new(checking->checks, check);
    return check;
}

static const char *subject_of(const struct checking *checking, int sample)
{
    return arena_printf(checking->exam->arena, "%s in %s", checked_samples.items[sample].name,
                        precision_name(checking->trial->precision));
}

static void record_result(struct checking *checking, int sample)
{
    const struct trial *trial = checking->trial;
    double error = trial->errors[sample];
    double allowed = trial->precision == PRECISION_F32 ? F32_TOLERANCE : F16_TOLERANCE;
    json_t *check = add_check(checking, sample, error <= allowed ? "ok" : "wrong");
    json_object_set_new(check, "error", isfinite(error) ? json_real(error) : json_null());
    if (!(error <= allowed))
        list_push(checking->exam->arena, &checking->wrong, checked_samples.items[sample].name);
}

static void find_wrong_results(struct checking *checking, enum precision precision)
{
    struct text names = {.arena = checking->exam->arena};
    list_each (name, &checking->wrong)
        text_printf(&names, "%s%s", names.length ? "; " : "", *name);
    if (checking->wrong.count)
        exam_find(checking->exam, "wrong_result",
                  arena_printf(names.arena, "wrong in %s", precision_name(precision)),
                  text_string(&names), NULL);
    checking->wrong.count = 0;
}

static void try_alone(struct checking *checking, int sample)
{
    struct error error;
    if (checking->has_failed[sample] || checking->has_failed[0] || checking->hangs > MOST_HANGS) {
        add_check(checking, sample, "skipped");
    } else if (attempt(checking, sample, 1, &error)) {
        record_result(checking, sample);
    } else {
        checking->has_failed[sample] = true;
        json_object_set_new(add_check(checking, sample, "failed"), "message",
                            public_text(checking->exam, error.message));
        exam_find(checking->exam, "failed_check", subject_of(checking, sample), error.message,
                  NULL);
    }
}

static bool any_has_failed(const struct checking *checking)
{
    return memchr(checking->has_failed, true, sizeof checking->has_failed);
}

// One graph of them all compiles several times faster, but tells nothing if it fails.
static void check_precision(struct checking *checking, enum precision precision)
{
    struct exam *exam = checking->exam;
    struct error error;
    *checking->trial = (struct trial){.address = &exam->address, .precision = precision};
    progress_start("checking results in %s", precision_name(precision));
    bool is_tried = !any_has_failed(checking) && checking->hangs <= MOST_HANGS;
    bool is_done = is_tried && attempt(checking, 0, checked_samples.count, &error);
    for (int sample = 0; sample < checked_samples.count; sample++)
        (is_done ? record_result : try_alone)(checking, sample);
    find_wrong_results(checking, precision);
    if (*checking->trial->refused) {
        exam_find(exam, "refused_kernel",
                  arena_printf(exam->arena, "kernels refused in %s", precision_name(precision)),
                  checking->trial->refused, NULL);
        checking->refusals++;
    }
    if (is_tried && !is_done && !any_has_failed(checking))
        exam_find(exam, "failed_check",
                  arena_printf(exam->arena, "all checks at once in %s", precision_name(precision)),
                  error.message, NULL);
}

bool examine_results(struct exam *exam)
{
    struct checking checking = {exam, shared_memory(sizeof(struct trial)), .checks = json_array()};
    int before = exam->findings.count;
    for (enum precision precision = 0; precision <= PRECISION_F16_FAST; precision++)
        if (precision_on(&exam->device, precision) == precision)
            check_precision(&checking, precision);
    json_object_set_new(exam->report, "checks", checking.checks);
    return exam->findings.count == before + checking.refusals;
}
