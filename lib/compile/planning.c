#include "compile/planning.h"

#include "codegen/planning.h"
#include "codegen/refusals.h"
#include "compile/blueprint.h"
#include "compile/examples.h"
#include "passes/hash.h"
#include "proto/decode.h"

#include <string.h>

static const char *recorded_schedule(const struct loading *load, const char *problem)
{
    const char *lines = arena_printf(load->arena, "\n%s\t", problem);
    const char *found = strstr(load->recorded, lines);
    if (!found)
        return NULL;
    found += strlen(lines);
    return arena_string(load->arena, found, strcspn(found, "\n"));
}

// Tuning outdates the plans that it touches, but not for a load that may not compile.
static const char *find_schedule(void *context, const char *problem)
{
    struct loading *load = context;
    const char *schedule = cache_find_tuned(load->cache, &load->hardware, problem);
    text_printf(&load->tuning, "%s\t%s\n", problem, schedule ? schedule : "");
    if (load->request->cache_only && load->recorded) {
        const char *recorded = recorded_schedule(load, problem);
        load->is_outdated |= schedule && (!recorded || strcmp(recorded, schedule) != 0);
        return recorded;
    }
    if (load->ignores_tuning)
        return NULL;
    load->has_tuned_schedule |= schedule != NULL;
    return schedule;
}

static const char *refusals_of(const struct loading *load)
{
    return load->refusals ? load->refusals : refusals_among(load->recorded);
}

const char *schedules_text(const struct loading *load)
{
    const struct plan *plan = &load->result->plan;
    struct text text = {.arena = load->arena};
    text_append(&text, example_text(load->arena, &load->open_inputs, load->lower.example));
    list_each (problem, &plan->problems)
        text_printf(&text, "\n%s\t%s", problem->key, problem->schedule);
    list_each (problem, &plan->apart)
        text_printf(&text, "\n%s\t%s", problem->key, problem->schedule);
    text_append(&text, plan->planning->options.refusals);
    return text_string(&text);
}

struct plan_options plan_options_of(struct loading *load)
{
    const struct compile_request *request = load->request;
    return (struct plan_options){.target = request->target,
                                 .precision = request->precision,
                                 .unfused = request->unfused,
                                 .plain = request->plain,
                                 .find_schedule = request->plain ? NULL : find_schedule,
                                 .context = load,
                                 .refusals = refusals_of(load)};
}

static void list_open_inputs(struct loading *load, const struct graph *graph)
{
    load->open_inputs = (name_list){0};
    list_each (input, &graph->inputs)
        if (input->traits.open_axes)
            list_push(load->arena, &load->open_inputs,
                      arena_printf(load->arena, "%s", input->name));
}

// Frees the graph and the plan of the last attempt.
static struct graph *lower_for(struct loading *load, const msgpack_object *example,
                               struct digest *hash)
{
    const struct compile_request *request = load->request;
    arena_free(load->graph_arena);
    load->result->needed = (name_list){0};
    load->result->plan = (struct plan){0};
    load->lower.example = example;
    struct graph *graph =
        lower_document(load->graph_arena, &load->lower, &load->result->needed, load->error);
    if (!graph)
        return NULL;
    list_open_inputs(load, graph);
    *hash = graph_hash(graph, request->precision, request->unfused);
    return graph;
}

static bool plan_for(struct loading *load, const msgpack_object *example)
{
    struct compile_result *result = load->result;
    struct digest hash;
    struct graph *graph = lower_for(load, example, &hash);
    if (!graph)
        return false;
    if (!*result->hash.hex)
        result->hash = hash;
    const char *sizes = example_text(load->arena, &load->open_inputs, example);
    load->variant =
        *sizes ? digest_of_text(arena_printf(load->arena, "%s %s", hash.hex, sizes)) : hash;
    load->key = compile_key(load->arena, load->request, &load->variant);
    load->recorded = cache_find_plan(load->cache, &load->key);
    load->tuning = (struct text){.arena = load->arena};
    load->is_outdated = false;
    struct plan_options options = plan_options_of(load);
    return plan_graph(graph, &options, &result->plan);
}

// A model goes by the hash of its graph at ordinary sizes, or if it has none, of its document.
static bool hash_model(struct loading *load, struct digest *hash)
{
    if (lower_for(load, NULL, hash))
        return true;
    if (!lower_for(load, load->request->lower.example, hash))
        return false;
    if (load->open_inputs.count)
        *hash = blueprint_hash(load->request);
    return true;
}

static bool identify_model(struct loading *load)
{
    const struct executable *first = load->first;
    struct digest *hash = &load->result->hash;
    if (!first)
        return hash_model(load, hash);
    *hash = first->hash;
    load->open_inputs = (name_list){0};
    list_each (input, &first->plan.inputs)
        if (input->open_axes)
            list_push(load->arena, &load->open_inputs, input->name);
    return true;
}

// Schedules go by the sizes that a plan is made for, so only those give its kernels again.
static bool plan_as_before(struct loading *load, const msgpack_object *wanted)
{
    const struct executable *first = load->first;
    bool has_ordinary = first && strcmp(first->variant.hex, first->hash.hex) == 0;
    cached_examples remembered =
        cache_list_examples(load->cache, &load->result->hash, &load->hardware);
    example_list examples = examples_near(load->arena, &load->open_inputs, &remembered, wanted);
    list_each (example, &examples)
        if ((*example || !has_ordinary) && plan_for(load, *example) &&
            example_is_accepted(load->arena, &load->result->plan, wanted))
            return true;
    return false;
}

static bool plan_near(struct loading *load, const msgpack_object *example)
{
    return plan_as_before(load, example) || plan_for(load, example);
}

// A first plan that reads no weight, as for an empty batch, would keep them all unpacked, beside
// what later plans pack.
static bool is_poor_start(const struct loading *load)
{
    struct blueprint *blueprint = load->request->blueprint;
    return blueprint && !load->first && blueprint_is_unused(blueprint, &load->result->plan);
}

// Precompiling counts on each example's own plan.
static bool choose_plan(struct loading *load)
{
    const struct compile_request *request = load->request;
    const msgpack_object *example = request->lower.example;
    if (example && !identify_model(load))
        return false;
    bool may_differ = example && !map_get(example, MEASURED_KEY) && load->open_inputs.count &&
                      !request->pin && request->tune_seconds <= 0;
    if (!may_differ)
        return plan_for(load, example);
    return plan_near(load, example) &&
           (!is_poor_start(load) || (plan_for(load, NULL) && check_device_memory(load)) ||
            plan_near(load, example));
}

bool make_plan(struct loading *load)
{
    load->result->hash = (struct digest){{0}};
    blueprint_watch(load->request->blueprint, true);
    bool ok = choose_plan(load);
    blueprint_watch(load->request->blueprint, false);
    return ok;
}

// Each is planned as precompiling would, and not as one in the cache that accepts it.
static bool visit_examples(struct loading *load, const example_list *examples,
                           const struct plan_visitor *visitor, const char *skipped)
{
    list_each (example, examples) {
        if (!*example && skipped)
            continue;
        if (!plan_for(load, *example))
            return false;
        const struct plan *plan = &load->result->plan;
        const msgpack_object *sizes = example_of_plan(load->arena, plan);
        if (!skipped || strcmp(skipped, example_text(load->arena, &load->open_inputs, sizes)) != 0)
            visitor->visit(visitor->context, plan, sizes);
    }
    return true;
}

// A model with no ordinary sizes may yet have plans for given ranges.
bool visit_plans(struct loading *load, const range_list *ranges, const struct plan_visitor *visitor)
{
    const struct compile_request *request = load->request;
    const struct plan *plan = &load->result->plan;
    const char *first = NULL;
    if (make_plan(load)) {
        const msgpack_object *sizes = example_of_plan(load->arena, plan);
        visitor->visit(visitor->context, plan, sizes);
        if (request->lower.example || !load->open_inputs.count)
            return true;
        first = example_text(load->arena, &load->open_inputs, sizes);
    } else if (!ranges->count || load->error->code != ERROR_INVALID_GRAPH) {
        return false;
    }
    struct plan_options options = plan_options_of(load);
    example_list examples;
    return plan_examples(load->arena, &request->lower, &options, ranges, &examples, load->error) &&
           visit_examples(load, &examples, visitor, first);
}
