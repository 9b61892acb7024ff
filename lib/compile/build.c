#include "compile/build.h"

#include "base/cores.h"
#include "base/drivers.h"
#include "base/host_memory.h"
#include "base/util.h"
#include "base/warning.h"
#include "compile/join.h"
#include "device/driver_cache.h"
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

// A builder's report is a series of these, each with the place of a kernel in its share.
enum news { NEWS_OF_PROGRAM, NEWS_OF_REFUSAL };

static void report_news(struct share *share, enum news news, int place, int number,
                        const void *bytes, size_t size)
{
    if (!share->report)
        return;
    wire_put_int(share->report, news);
    wire_put_int(share->report, place);
    wire_put_int(share->report, number);
    wire_put_bytes(share->report, bytes, size);
    fflush(share->report);
}

static void assign_binary(struct share *share, int first, int count, struct binary binary)
{
    const struct binary *kept = arena_copy(share->arena, &binary, sizeof binary);
    for (int i = first; i < first + count; i++)
        share->codes.items[i]->binary = share->codes.items[i]->refusal ? NULL : kept;
    report_news(share, NEWS_OF_PROGRAM, first, count, binary.bytes, binary.size);
}

static void refuse(struct share *share, int place, int most_items, const char *why)
{
    share->codes.items[place]->refusal = arena_printf(share->arena, "%s", why);
    share->codes.items[place]->most_items = most_items;
    share->refusals++;
    report_news(share, NEWS_OF_REFUSAL, place, most_items, why, strlen(why));
}

bool check_none_refused(const struct code_set *set, struct error *error)
{
    const struct code *code = code_set_refused(set);
    return !code ||
           fail(error, ERROR_COMPILE_FAILED, "kernel %s: %s", code->program.name, code->refusal);
}

static struct kernel_entry entry_of(const struct code *code)
{
    return (struct kernel_entry){code->entry, code->program.source, code->program.group_size};
}

// Does here, in parallel and under the limits of a compile, all that the driver would otherwise
// leave to the executor, and finds the kernels that it would not launch.
static bool finish_program(struct device *device, struct share *share, int first, int count,
                           const struct binary *binary, struct error *error)
{
    const struct driver *driver = target_driver(device_target(device));
    bool has_work = driver->cache && share->report;
    for (int i = first; i < first + count; i++)
        has_work |= kernel_needs_trying(device, entry_of(share->codes.items[i]));
    if (!has_work)
        return true;
    struct program *program = program_load(device, binary, error);
    bool ok = program;
    for (int i = first, most_items; ok && i < first + count; i++) {
        if (kernel_try(program, entry_of(share->codes.items[i]), &most_items, error))
            continue;
        ok = error->code == ERROR_COMPILE_FAILED;
        if (ok)
            refuse(share, i, most_items, error->message);
    }
    program_release(program);
    if (ok)
        driver_cache_mark(driver, &binary->digest);
    return ok;
}

static bool build_program(struct device *device, struct share *share, int first, int count,
                          struct error *error)
{
    const char *source = join_sources(share->arena, share->codes.items + first, count);
    struct binary binary;
    if (!program_compile(device, source, share->arena, &binary, error) ||
        !finish_program(device, share, first, count, &binary, error))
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
        refuse(share, first, 0, error->message);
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
    return build_programs(device, &share, error) && check_none_refused(set, error);
}

static bool build_share(struct device *device, void *context, FILE *report, struct error *error)
{
    struct share *share = context;
    share->report = report;
    return build_programs(device, share, error);
}

// False until the whole of another piece has been heard.
static bool take_news(struct share *share, const struct child *child)
{
    struct wire report = child_report(child, share->bytes_taken);
    const char *start = report.at;
    bool is_refusal = wire_int(&report) == NEWS_OF_REFUSAL;
    int place = (int)wire_int(&report);
    int number = (int)wire_int(&report);
    size_t size;
    const char *bytes = wire_bytes(&report, &size);
    if (report.failed)
        return false;
    share->bytes_taken += (size_t)(report.at - start);
    bytes = arena_string(share->arena, bytes, size);
    if (is_refusal)
        refuse(share, place, number, bytes);
    else
        assign_binary(share, place, number, (struct binary){bytes, size, digest_of(bytes, size)});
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
static int builders_for(const struct builders *builders, const code_list *codes)
{
    int64_t kernels = 0;
    list_each (code, codes)
        kernels += max64((*code)->program.bodies, 1);
    int64_t useful = target_driver(builders->device.target)->opens_in_turn
                         ? (int64_t)ceil(sqrt((double)kernels / 2))
                         : ceil_div(kernels, MIN_KERNELS_FOR_BUILDER);
    return (int)min64(builders_allowed(builders), min64(useful, codes->count));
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
static void blame(struct share *share, const char *why)
{
    for (int i = 0; i < share->codes.count; i++) {
        if (!share->codes.items[i]->binary && !share->codes.items[i]->refusal) {
            refuse(share, i, 0, why);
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
            while (take_news(&shares[i], &children[i]))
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
        blame(share, ok ? "the OpenCL compiler exited" : fault.message);
    return true;
}

struct attempt {
    int kernels_in_program, scratch_losses;
};

static bool build_once(const struct builders *builders, struct code_set *set,
                       struct attempt *attempt, struct error *error)
{
    code_list missing = code_set_missing(set);
    int count = builders_for(builders, &missing);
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
    return builders->keep_going || check_none_refused(set, error);
}

static bool build_nothing(struct device *device, void *context, FILE *report, struct error *error)
{
    (void)report;
    return program_compile(device, "kernel void zero(global int *x) { *x = 0; }", context,
                           &(struct binary){0}, error);
}

static bool work_in_child(const struct builders *builders, child_work *work, void *context,
                          struct error *error)
{
    struct child child;
    return child_start(&child, &builders->device, work, context, error) &&
           child_finish(&child, builders->patience, NULL, NULL, error);
}

bool compiler_works(const struct builders *builders, struct arena *arena)
{
    return work_in_child(builders, build_nothing, arena, &(struct error){0});
}

static int by_binary(const void *a, const void *b)
{
    return strcmp((*(struct code *const *)a)->binary->digest.hex,
                  (*(struct code *const *)b)->binary->digest.hex);
}

static bool finish_share(struct device *device, void *context, FILE *report, struct error *error)
{
    struct share *share = context;
    struct code **codes = share->codes.items;
    share->report = report;
    qsort(codes, (size_t)share->codes.count, sizeof(struct code *), by_binary);
    for (int first = 0, end = 0; first < share->codes.count; first = end) {
        while (end < share->codes.count && by_binary(&codes[first], &codes[end]) == 0)
            end++;
        if (!finish_program(device, share, first, end - first, codes[first]->binary, error))
            return false;
    }
    return !share->refusals || fail(error, ERROR_COMPILE_FAILED, "the driver refuses a kernel");
}

bool finish_in_child(const struct builders *builders, struct arena *arena, code_list codes,
                     struct error *error)
{
    return work_in_child(builders, finish_share, &(struct share){.arena = arena, .codes = codes},
                         error);
}
