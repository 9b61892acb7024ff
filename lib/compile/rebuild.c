#include "compile/rebuild.h"

#include "base/drivers.h"
#include "base/warning.h"
#include "compile/build.h"
#include "compile/loading.h"
#include "executable/executable.h"

#include <string.h>

struct rebuild {
    const struct compile_request *request;
    const struct compile_result *result;
    struct cache *cache;
    struct code_set set;
    struct digest key;
    bool has_waited;
};

// With no graph, there is no plan to store. The binaries are kept as a plan's progress, so that
// other handles of the graph find them, as does its next load, which finishes the plan.
static void record_progress(void *context)
{
    const struct rebuild *rebuild = context;
    struct cached_plan record =
        code_set_record(&rebuild->set, &rebuild->result->plan, rebuild->request->target);
    record.key = rebuild->key;
    record.hash = rebuild->result->hash;
    record.label = rebuild->request->label;
    cache_store_progress(rebuild->cache, &record);
}

static struct builders builders_for(struct rebuild *rebuild)
{
    struct builders builders = builders_of(rebuild->request);
    builders.on_progress = record_progress;
    builders.context = rebuild;
    return builders;
}

static void await_turn(struct rebuild *rebuild, int kernels)
{
    const struct compile_request *request = rebuild->request;
    if (kernels && request->before_build && !rebuild->has_waited)
        request->before_build(request->context, &rebuild->result->hash, kernels);
    rebuild->has_waited |= kernels > 0;
}

// The binaries may be sound, and only missing from the driver's own cache.
static bool finish(struct rebuild *rebuild, const struct executable *executable)
{
    int count = executable->plan.programs.count;
    if (!target_driver(rebuild->request->target)->cache)
        return false;
    await_turn(rebuild, count);
    struct builders builders = builders_for(rebuild);
    struct error error;
    code_list codes = {executable->codes, count, 0};
    if (finish_in_child(&builders, rebuild->set.arena, codes, &error))
        return true;
    warning("the driver did not take the cached binaries: %s", error.message);
    return false;
}

// Where the driver has refused its own binaries, those in the cache are the same ones.
static bool build(struct rebuild *rebuild, bool was_refused, int *compiled, struct error *error)
{
    if (!was_refused)
        code_set_look_up(&rebuild->set, rebuild->cache);
    *compiled = code_set_missing(&rebuild->set).count;
    await_turn(rebuild, *compiled);
    struct builders builders = builders_for(rebuild);
    builders.starts_small = !was_refused && cache_has_progress(rebuild->cache, &rebuild->key);
    return build_in_children(&builders, &rebuild->set, error);
}

bool rebuild_executable(struct arena *arena, const struct compile_request *request, int fd,
                        struct compile_result *result, struct error *error)
{
    struct executable executable;
    if (!executable_read(arena, fd, &executable, error))
        return false;
    result->plan = executable.plan;
    struct rebuild rebuild = {.request = request,
                              .result = result,
                              .cache = open_cache_of(arena, request),
                              .set = code_set_for(arena, request->target)};
    rebuild.key = compile_key(arena, request, &executable.variant);
    bool was_refused = strcmp(executable.identity.hex, rebuild.set.identity.hex) == 0;
    bool ok = was_refused && finish(&rebuild, &executable);
    if (!ok) {
        executable.codes = code_set_add(&rebuild.set, &executable.plan);
        ok = build(&rebuild, was_refused, &result->compiled, error);
        if (ok && result->compiled < rebuild.set.all.count)
            finish(&rebuild, &executable);
    }
    cache_close(rebuild.cache);
    executable.identity = rebuild.set.identity;
    return ok && (result->executable_fd = executable_write(&executable, error)) >= 0;
}
