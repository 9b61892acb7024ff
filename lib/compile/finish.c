#include "compile/finish.h"

#include "compile/blueprint.h"

static bool find_weight(void *context, struct packed_weight *weight)
{
    const struct loading *load = context;
    const struct store_calls *store = load->request->store;
    bool is_held = false;
    store->hold(store->context, weight, 1, &is_held);
    return is_held || models_find_weight(load->models, weight);
}

static const struct source *find_part(void *context, const struct digest *key, int64_t *offset)
{
    const struct loading *load = context;
    return blueprint_find_part(load->request->blueprint, key, offset);
}

// Loads of one graph mostly have the same weights, which the first then packs for all.
static bool obtain_weights(struct loading *load, const source_list *spares, struct packing *packing)
{
    const struct store_calls *store = load->request->store;
    struct compile_result *result = load->result;
    const struct existing_weights existing = {find_weight, find_part, load};
    store->claim(store->context, &result->hash);
    if (!pack_weights(load->arena, &result->plan, &existing, spares, packing, load->error))
        return false;
    result->weights = packing->weights;
    return true;
}

static struct executable executable_of(const struct loading *load)
{
    const struct compile_result *result = load->result;
    struct executable executable = {
        .plan = result->plan,
        .codes = load->codes,
        .weights = arena_new(load->arena, struct digest, (size_t)result->weights.count),
        .hash = result->hash,
        .variant = load->variant,
        .tuning = text_string(&load->tuning),
        .is_outdated = load->is_outdated,
        .identity = load->set.identity,
        .device_name = load->request->target->name};
    for (int i = 0; i < result->weights.count; i++)
        executable.weights[i] = result->weights.items[i].key;
    return executable;
}

static bool locate_all(const struct loading *load)
{
    const struct store_calls *store = load->request->store;
    list_each (weight, &load->result->weights)
        if (weight->fd < 0 && !store->locate(store->context, weight))
            return false;
    return true;
}

// Any load of a precompiled model makes again what has been lost of it. No other writes weights.
static void keep_if_precompiled(const struct loading *load, const struct executable *executable)
{
    const struct compile_request *request = load->request;
    struct compile_result *result = load->result;
    struct kept_model model = {
        .plan = load->key,
        .contents =
            digest_of(executable->weights, (size_t)result->weights.count * sizeof(struct digest)),
        .origin = request->origin,
        .request = result->request_key,
        .label = request->label ? request->label : "",
        .weights = &result->weights};
    if (request->pin)
        cache_set_pin(load->cache, &model.plan, pin_for(&model.contents));
    if (!models_are_meant_for(load->models, load->cache, &model) || !locate_all(load))
        return;
    model.executable = executable_encode(load->arena, executable);
    result->is_kept = models_keep(load->models, load->cache, &model, request->pin);
}

bool finish_load(struct loading *load)
{
    const struct compile_request *request = load->request;
    struct plan *plan = &load->result->plan;
    bool has_blueprint = !load->first && plan_is_open(plan);
    source_list spares =
        has_blueprint ? blueprint_add_spares(request->blueprint, plan) : (source_list){0};
    struct packing packing;
    if (!check_device_memory(load) || !obtain_weights(load, &spares, &packing) ||
        !request->check_sources(request->context, load->error))
        return false;
    struct executable executable = executable_of(load);
    executable.spares = spares.count;
    if (has_blueprint)
        executable.blueprint = blueprint_encode(request->blueprint, request, &packing.parts);
    if (!load->first)
        keep_if_precompiled(load, &executable);
    load->result->executable_fd = executable_write(&executable, load->error);
    return load->result->executable_fd >= 0;
}
