#include "compile/compile.h"

#include "base/text.h"
#include "base/warning.h"
#include "codegen/refusals.h"
#include "compile/blueprint.h"
#include "compile/build.h"
#include "compile/examples.h"
#include "compile/finish.h"
#include "compile/planning.h"
#include "compile/recall.h"
#include "compile/tuner/tune.h"
#include "proto/decode.h"
#include "weights/pack.h"

#include <string.h>

struct digest compile_key(struct arena *arena, const struct compile_request *request,
                          const struct digest *variant)
{
    const char *text =
        arena_printf(arena, "%d %s %s %d", GENERATOR_VERSION, target_identity(request->target).hex,
                     variant->hex, request->plain);
    return digest_of_text(text);
}

static struct cached_plan record_of(const struct loading *load)
{
    const struct compile_result *result = load->result;
    struct cached_plan record = code_set_record(&load->set, &result->plan, load->request->target);
    record.key = load->key;
    record.hash = result->hash;
    record.label = load->request->label;
    return record;
}

// The load may be killed at any moment, for its time or its turn.
static void record_progress(void *context)
{
    const struct loading *load = context;
    struct cached_plan record = record_of(load);
    if (record.code.count < load->set.all.count)
        cache_store_progress(load->cache, &record);
}

static void record_plan(const struct loading *load)
{
    const struct compile_result *result = load->result;
    struct cached_plan record = record_of(load);
    record.schedules = schedules_text(load);
    record.pin = load->request->pin;
    if (result->hit && strcmp(load->recorded, record.schedules) == 0)
        cache_use_plan(load->cache, &record);
    else
        cache_store_plan(load->cache, &record);
}

// Looks again, since another process may have built the same meanwhile.
static void wait_to_build(struct loading *load)
{
    const struct compile_request *request = load->request;
    int missing = code_set_missing(&load->set).count;
    if (request->cache_only || !request->before_build || load->has_waited || missing == 0)
        return;
    request->before_build(request->context, &load->result->hash, missing);
    load->has_waited = true;
    load->recorded = cache_find_plan(load->cache, &load->key);
    code_set_look_up(&load->set, load->cache);
}

// Kernels are first built with no thought of refusals, so that a driver which builds nothing is
// soon known, and a passing fault refuses none.
static bool build_or_refuse(struct loading *load, struct builders builders)
{
    if (!load->has_working_compiler) {
        if (build_in_children(&builders, &load->set, load->error))
            return true;
        if (load->error->code != ERROR_COMPILE_FAILED ||
            (code_set_missing(&load->set).count && !compiler_works(&builders, load->arena)))
            return false;
    }
    load->has_working_compiler = builders.keep_going = true;
    return build_in_children(&builders, &load->set, load->error) &&
           check_none_refused(&load->set, load->error);
}

static void look_up(struct loading *load)
{
    struct code_set earlier = load->set;
    load->set = code_set_for(load->arena, load->request->target);
    load->codes = code_set_add(&load->set, &load->result->plan);
    code_set_inherit(&load->set, &earlier);
    code_set_look_up(&load->set, load->cache);
}

static bool obtain_binaries(struct loading *load)
{
    struct compile_result *result = load->result;
    wait_to_build(load);
    result->compiled += code_set_missing(&load->set).count;
    result->hit = load->recorded && result->compiled == 0;
    if (load->request->cache_only && result->compiled > 0 &&
        map_get(load->lower.example, MEASURED_KEY))
        return fail(load->error, ERROR_NOT_CACHED,
                    "graph %.12s needs another plan for these data, which is not in the cache for "
                    "%s: run it on such data once without cache_only",
                    result->hash.hex, load->request->target->name);
    if (load->request->cache_only && (load->first ? result->compiled > 0 : !result->hit))
        return fail(load->error, ERROR_NOT_CACHED,
                    "graph %.12s is not in the cache for %s%s: run `opfuse precompile` on it%s",
                    result->hash.hex, load->request->target->name,
                    load->lower.example ? " at these sizes" : "",
                    load->lower.example ? ", with a range that holds them" : "");
    struct builders builders = builders_of(load->request);
    // An earlier attempt was cut short, perhaps before it finished even one program.
    builders.starts_small = !result->hit && cache_has_progress(load->cache, &load->key);
    builders.on_progress = record_progress;
    builders.context = load;
    if (!build_or_refuse(load, builders))
        return false;
    record_plan(load);
    return true;
}

// The limits apply to the sizes that are asked for, and not to those that the plan was made for.
static bool plan_fits(struct loading *load)
{
    struct plan *plan = &load->result->plan;
    if (load->request->lower.example)
        example_resize(load->arena, plan, load->request->lower.example);
    return check_device_memory(load) && pack_fits(plan, load->error);
}

// What a driver refused of another release's kernels, it may take of this one's. Precompiling asks
// again too, since a compiler may have died of something else.
static bool doubts_refusals(const struct loading *load)
{
    const struct compile_request *request = load->request;
    return !load->refusals && *refusals_among(load->recorded) && !request->cache_only &&
           (code_set_missing(&load->set).count > 0 || request->pin || request->tune_seconds > 0);
}

// False if there is no kernel to make smaller, or one that cannot be.
static bool note_refusals(struct loading *load)
{
    const struct plan *plan = &load->result->plan;
    const char *refusals = load->refusals ? load->refusals : "";
    if (load->error->code != ERROR_COMPILE_FAILED || code_set_missing(&load->set).count > 0)
        return false;
    for (int i = 0; i < plan->programs.count; i++) {
        const struct code *code = load->codes[i];
        if (!code->refusal)
            continue;
        fail(load->error, ERROR_COMPILE_FAILED, "kernel %s: %s", code->program.name, code->refusal);
        if (!refusals_add(load->arena, &refusals, plan, i, code->most_items, code->refusal))
            return false;
        warning("planning a smaller kernel in place of %s: %s", code->program.name, code->refusal);
    }
    load->refusals = refusals;
    return code_set_refused(&load->set);
}

static bool plan_and_build(struct loading *load)
{
    for (;;) {
        bool is_planned = make_plan(load) && plan_fits(load);
        if (is_planned)
            look_up(load);
        if (is_planned && doubts_refusals(load)) {
            load->refusals = "";
        } else if (is_planned && obtain_binaries(load)) {
            return true;
        } else if (!is_planned || !note_refusals(load)) {
            // A schedule that was tuned for another graph may not fit.
            if (!load->has_tuned_schedule || load->ignores_tuning ||
                load->error->code != ERROR_LIMIT_EXCEEDED)
                return false;
            load->ignores_tuning = true;
        }
    }
}

static bool tune_and_build(struct loading *load)
{
    const struct compile_request *request = load->request;
    if (request->tune_seconds <= 0 || request->plain || request->cache_only)
        return true;
    if (request->before_build && !load->has_waited)
        request->before_build(request->context, &load->result->hash, 0);
    load->has_waited = true;
    struct tune_request tuning = {.lower = &load->lower,
                                  .options = plan_options_of(load),
                                  .plan = &load->result->plan,
                                  .codes = &load->set,
                                  .builders = builders_of(request),
                                  .cache = load->cache,
                                  .make_way = request->make_way,
                                  .context = request->context,
                                  .budget_ns = (int64_t)(request->tune_seconds * 1e9)};
    if (!tune(load->arena, &tuning, load->error))
        return false;
    // Its programs hold the losers too.
    load->set = (struct code_set){0};
    return plan_and_build(load);
}

static struct loading begin_load(struct arena *arena, const struct compile_request *request,
                                 struct compile_result *result, struct error *error)
{
    *result = (struct compile_result){.executable_fd = -1};
    return (struct loading){.arena = arena,
                            .request = request,
                            .result = result,
                            .error = error,
                            .cache = open_cache_of(arena, request),
                            .hardware = target_hardware(request->target),
                            .lower = request->lower,
                            .graph_arena = arena_new(arena, struct arena, 1)};
}

static int64_t distinct_bytes(struct arena *arena, const packed_weights *weights)
{
    struct table seen = {.arena = arena};
    int64_t bytes = 0;
    list_each (weight, weights) {
        bytes += table_get(&seen, &weight->key, sizeof weight->key) ? 0 : weight->bytes;
        table_put(&seen, &weight->key, sizeof weight->key, &seen);
    }
    return bytes;
}

static bool compile(struct loading *load)
{
    const struct compile_request *request = load->request;
    struct compile_result *result = load->result;
    struct model_options kept = {request->cache_folder, request->max_model_bytes,
                                 request->store->was_checked, request->store->context};
    load->models = models_open(load->arena, &kept);
    result->request_key = request_key(load);
    bool ok = recall(load);
    if (!ok && load->first)
        blueprint_locate_parts(request->blueprint, request->store);
    ok = ok || (plan_and_build(load) && tune_and_build(load) && finish_load(load));
    cache_close(load->cache);
    if (ok)
        result->weight_bytes = distinct_bytes(load->arena, &result->weights);
    return ok;
}

bool compile_graph(struct arena *arena, const struct compile_request *request,
                   struct compile_result *result, struct error *error)
{
    struct loading load = begin_load(arena, request, result, error);
    return compile(&load);
}

bool compile_late_plan(struct arena *arena, struct compile_request *request, int first_fd,
                       struct compile_result *result, struct error *error)
{
    struct executable first;
    if (!executable_read(arena, first_fd, &first, error) ||
        !blueprint_decode(arena, &first.blueprint, request, error))
        return false;
    struct loading load = begin_load(arena, request, result, error);
    load.first = &first;
    return compile(&load);
}

bool compile_plans(struct arena *arena, const struct compile_request *request,
                   const range_list *ranges, const struct plan_visitor *visitor,
                   struct compile_result *result, struct error *error)
{
    struct loading load = begin_load(arena, request, result, error);
    bool ok = visit_plans(&load, ranges, visitor);
    cache_close(load.cache);
    return ok;
}
