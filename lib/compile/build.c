#include "compile/build.h"

#include "base/drivers.h"
#include "base/host_memory.h"
#include "base/parallel.h"
#include "base/util.h"
#include "base/warning.h"
#include "compile/join.h"
#include "device/program.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// A graph that shares one kernel with another loads the whole program that holds it.
enum { MAX_KERNELS_IN_PROGRAM = 32 };
// A builder is silent for as long as one program takes.
enum { WATCHED_KERNELS_IN_PROGRAM = 8 };
// Starting a builder costs as much as several kernels, and hundreds of megabytes.
enum { MIN_KERNELS_FOR_BUILDER = 3, MAX_BUILDERS = MAX_CHILDREN, MEMORY_FOR_BUILDER = 768 << 20 };

// The kernels that one process builds.
struct share {
    struct arena *arena;
    code_list codes;
    size_t source_bytes;
    int kernels_in_program, refusals;
    bool keep_going, starts_small;
    FILE *report;       // to the parent, if there is one
    size_t bytes_taken; // of the report, by the parent
};

// An empty binary is a refusal.
static void assign_binary(struct share *share, int first, int count, struct binary binary)
{
    const struct binary *kept = arena_copy(share->arena, &binary, sizeof binary);
    for (int i = first; i < first + count; i++) {
        share->codes.items[i]->binary = binary.size ? kept : NULL;
        share->codes.items[i]->is_refused = !binary.size;
    }
    if (!share->report)
        return;
    wire_put_int(share->report, first);
    wire_put_int(share->report, count);
    wire_put_bytes(share->report, binary.bytes, binary.size);
    fflush(share->report);
}

// NVIDIA's binaries still need assembling. Loading one here does that in parallel, and leaves the
// result in the driver's cache, where the executor finds it.
static bool warm_driver(struct device *device, const struct binary *binary, struct error *error)
{
    struct program *program = program_load(device, binary, error);
    program_release(program);
    return program;
}

static bool build_program(struct device *device, struct share *share, int first, int count,
                          struct error *error)
{
    const char *source = join_sources(share->arena, share->codes.items + first, count);
    bool must_warm = share->report && device_target(device)->kind == TARGET_NVIDIA;
    struct binary binary;
    if (!program_compile(device, source, share->arena, &binary, error) ||
        (must_warm && !warm_driver(device, &binary, error)))
        return false;
    assign_binary(share, first, count, binary);
    return true;
}

// A program that the compiler refuses is halved until the kernel at fault stands alone.
static bool build_range(struct device *device, struct share *share, int first, int count,
                        struct error *error)
{
    if (build_program(device, share, first, count, error))
        return true;
    if (error->code != ERROR_COMPILE_FAILED)
        return false;
    if (count == 1) {
        if (!share->keep_going)
            return fail_in(error, "kernel %s", share->codes.items[first]->program.name);
        assign_binary(share, first, 1, (struct binary){.bytes = ""});
        share->refusals++;
        return true;
    }
    const char *why = arena_printf(share->arena, "%s", error->message);
    int refusals = share->refusals;
    if (!build_range(device, share, first, count / 2, error) ||
        !build_range(device, share, first + count / 2, count - count / 2, error))
        return false;
    if (share->refusals == refusals)
        warning("%d kernels build apart, but not as one program: %s", count, why);
    return true;
}

static bool build_programs(struct device *device, struct share *share, struct error *error)
{
    int64_t most = share->starts_small ? 1 : share->kernels_in_program;
    for (int first = 0, count; first < share->codes.count; first += count) {
        int left = share->codes.count - first;
        count = (int)ceil_div(left, ceil_div(left, most));
        if (!build_range(device, share, first, count, error))
            return false;
        most = min64(2 * most, share->kernels_in_program);
    }
    return true;
}

bool build_here(struct device *device, struct code_set *set, struct error *error)
{
    struct share share = {.arena = set->arena,
                          .codes = code_set_missing(set),
                          .kernels_in_program = MAX_KERNELS_IN_PROGRAM};
    return build_programs(device, &share, error);
}

static bool build_share(struct device *device, void *context, FILE *report, struct error *error)
{
    struct share *share = context;
    share->report = report;
    return build_programs(device, share, error);
}

// False until the whole of another program has been heard.
static bool take_program(struct share *share, const struct child *child)
{
    struct wire report = child_report(child, share->bytes_taken);
    const char *start = report.at;
    int first = (int)wire_int(&report);
    int count = (int)wire_int(&report);
    size_t size;
    const void *bytes = wire_bytes(&report, &size);
    if (report.failed)
        return false;
    share->bytes_taken += (size_t)(report.at - start);
    bytes = arena_string(share->arena, bytes, size);
    assign_binary(share, first, count, (struct binary){bytes, size, digest_of(bytes, size)});
    return true;
}

int builders_allowed(const struct builders *builders)
{
    if (builders->count > 0)
        return (int)min64(builders->count, MAX_BUILDERS);
    int64_t memory = host_memory();
    return (int)max64(1, min64(min64(core_count(), MAX_BUILDERS), memory / MEMORY_FOR_BUILDER));
}

// NVIDIA's driver opens contexts one at a time, each for as long as a kernel or two takes to build.
static int builders_for(const struct builders *builders, int kernels)
{
    int64_t useful = target_driver(builders->device.target)->opens_in_turn
                         ? (int64_t)ceil(sqrt(kernels / 2.0))
                         : ceil_div(kernels, MIN_KERNELS_FOR_BUILDER);
    return (int)min64(builders_allowed(builders), useful);
}

static int longer_source_first(const void *a, const void *b)
{
    size_t first = strlen((*(struct code *const *)a)->program.source);
    size_t second = strlen((*(struct code *const *)b)->program.source);
    return (first < second) - (first > second);
}

static int shorter_source_first(const void *a, const void *b)
{
    return -longer_source_first(a, b);
}

// The longest go first, which balances the shares best, unless the aim is to finish something soon.
static void deal(code_list *codes, struct share *shares, int count)
{
    qsort(codes->items, (size_t)codes->count, sizeof(struct code *),
          shares->starts_small ? shorter_source_first : longer_source_first);
    list_each (code, codes) {
        struct share *lightest = shares;
        for (int i = 1; i < count; i++)
            if (shares[i].source_bytes < lightest->source_bytes)
                lightest = &shares[i];
        list_push(lightest->arena, &lightest->codes, *code);
        lightest->source_bytes += strlen((*code)->program.source);
    }
}

// Where kernels are built one by one, the first without a binary is the one that did the harm.
static void blame(struct share *share)
{
    list_each (code, &share->codes) {
        if (!(*code)->binary && !(*code)->is_refused) {
            (*code)->is_refused = true;
            return;
        }
    }
}

static void follow(const struct builders *builders, struct share *shares, struct child *children,
                   int count)
{
    bool has_news = true;
    do {
        for (int i = 0; i < count; i++)
            while (take_program(&shares[i], &children[i]))
                has_news = true;
        if (has_news && builders->on_progress)
            builders->on_progress(builders->context);
        has_news = false;
    } while (children_listen(children, count, builders->patience));
}

static bool collect(struct share *share, struct child *child, bool may_retry, struct error *error)
{
    struct error fault;
    bool ok = child_finish(child, (struct patience){0}, NULL, NULL, &fault);
    if (child->scratch_fault && may_retry)
        return true;
    if (!ok && (!share->keep_going || !child_was_harmed(&fault))) {
        *error = fault;
        return false;
    }
    if (share->keep_going && share->kernels_in_program == 1)
        blame(share);
    return true;
}

struct attempt {
    int kernels_in_program, scratch_losses;
};

static bool build_once(const struct builders *builders, struct code_set *set,
                       struct attempt *attempt, struct error *error)
{
    code_list missing = code_set_missing(set);
    int count = builders_for(builders, missing.count);
    struct share shares[MAX_BUILDERS];
    struct child children[MAX_BUILDERS];
    for (int i = 0; i < MAX_BUILDERS; i++)
        shares[i] = (struct share){.arena = set->arena,
                                   .kernels_in_program = attempt->kernels_in_program,
                                   .keep_going = builders->keep_going,
                                   .starts_small = builders->starts_small};
    deal(&missing, shares, count);
    int started = 0;
    while (started < count &&
           child_start(&children[started], &builders->device, build_share, &shares[started], error))
        started++;
    follow(builders, shares, children, started);
    bool ok = started == count, lost_scratch = false;
    for (int i = 0; i < started; i++) {
        ok &= collect(&shares[i], &children[i], attempt->scratch_losses + 1 < SCRATCH_TRIES, error);
        lost_scratch |= children[i].scratch_fault != NULL;
    }
    if (lost_scratch)
        attempt->scratch_losses++;
    else
        attempt->kernels_in_program = 1;
    return ok;
}

bool build_in_children(const struct builders *builders, struct code_set *set, struct error *error)
{
    struct attempt attempt = {.kernels_in_program = builders->patience.silence_ns
                                                        ? WATCHED_KERNELS_IN_PROGRAM
                                                        : MAX_KERNELS_IN_PROGRAM};
    while (code_set_missing(set).count > 0) {
        if (attempt.kernels_in_program == 1 && !builders->keep_going)
            return fail(error, ERROR_COMPILE_FAILED,
                        "the OpenCL compiler exited before it finished");
        if (!build_once(builders, set, &attempt, error))
            return false;
    }
    return true;
}
