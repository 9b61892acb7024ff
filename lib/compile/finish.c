#include "compile/finish.h"

#include "weights/pack.h"

static bool find_weight(void *context, struct packed_weight *weight)
{
    const struct loading *load = context;
    const struct store_calls *store = load->request->store;
    bool is_held = false;
    store->hold(store->context, weight, 1, &is_held);
    return is_held || models_find_weight(load->models, weight);
}

// Loads of one graph mostly have the same weights, which the first then packs for all.
static bool obtain_weights(struct loading *load)
{
    const struct store_calls *store = load->request->store;
    struct compile_result *result = load->result;
    store->claim(store->context, &result->hash);
    struct packing packing;
    if (!pack_weights(load->arena, &result->plan, find_weight, load, &packing, load->error))
        return false;
    result->weights = packing.weights;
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
    if (!obtain_weights(load) || !request->check_sources(request->context, load->error))
        return false;
    struct executable executable = executable_of(load);
    keep_if_precompiled(load, &executable);
    load->result->executable_fd = executable_write(&executable, load->error);
    return load->result->executable_fd >= 0;
}
