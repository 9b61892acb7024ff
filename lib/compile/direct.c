#include "compile/direct.h"

#include "base/text.h"
#include "base/util.h"
#include "compile/build.h"
#include "compile/guards.h"
#include "run/installed.h"
#include "weights/pack.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SPLIT_PARTS = 3 };

struct direct {
    struct arena memory;
    struct direct_options options;
    struct instance *instance;
    guard_list arena_guards;
    // Every port lies in one mapping, with a guard before each and after the last.
    char *tensors;
    size_t size;
    struct region *region;
    struct binding *bindings; // inputs, then outputs
};

// With no graph to hash, a set of kernels is stored under their keys.
static void remember(struct cache *cache, const struct code_set *set, const struct plan *plan,
                     const struct target *target)
{
    struct text keys = {.arena = set->arena};
    list_each (code, &set->all)
        text_append(&keys, (*code)->key.hex);
    struct cached_plan record = code_set_record(set, plan, target);
    record.key = record.hash = digest_of(text_string(&keys), keys.length);
    cache_store_plan(cache, &record);
}

static struct code **obtain_code(struct direct *direct, struct device *device,
                                 const struct plan *plan, struct error *error)
{
    struct code_set set = code_set_for(&direct->memory, device_target(device));
    struct code **codes = code_set_add(&set, plan);
    struct cache *cache = cache_open(
        &direct->memory, &(struct cache_options){.folder = direct->options.cache_folder});
    code_set_look_up(&set, cache);
    bool is_new = code_set_missing(&set).count > 0;
    bool ok = build_here(device, &set, error);
    if (ok && is_new)
        remember(cache, &set, plan, device_target(device));
    cache_close(cache);
    return ok ? codes : NULL;
}

static bool try_install(struct direct *direct, struct device *device,
                        const struct executable *executable, const struct weight_place *weights,
                        struct error *error)
{
    int executable_fd = executable_write(executable, error);
    if (executable_fd < 0)
        return false;
    direct->instance = instance_install(device, executable_fd, weights, NULL, error);
    close(executable_fd);
    return direct->instance;
}

// A driver need not accept its own binaries.
static bool build_afresh(struct direct *direct, struct device *device,
                         struct executable *executable, struct error *error)
{
    struct code_set set = code_set_for(&direct->memory, device_target(device));
    executable->codes = code_set_add(&set, &executable->plan);
    return build_here(device, &set, error);
}

static const struct weight_place *places_of(struct arena *arena, const struct packing *packing)
{
    static atomic_int_fast64_t segments;
    int64_t segment = ++segments;
    LIST(struct weight_place) places = {0};
    list_each (weight, &packing->weights)
        list_push(arena, &places,
                  (struct weight_place){segment, weight->fd, weight->offset, weight->bytes});
    return places.items;
}

static bool install(struct direct *direct, struct device *device, const struct plan *plan,
                    struct error *error)
{
    struct executable executable = {.plan = *plan,
                                    .codes = direct->options.codes,
                                    .identity = target_identity(device_target(device)),
                                    .device_name = device_target(device)->name};
    if (!executable.codes && !(executable.codes = obtain_code(direct, device, plan, error)))
        return false;
    if (direct->options.guards)
        direct->arena_guards =
            guard_arena(&direct->memory, &executable.plan, direct->options.separate);
    struct packing packing;
    if (!pack_weights(&direct->memory, plan, NULL, NULL, &packing, error))
        return false;
    const struct weight_place *weights = places_of(&direct->memory, &packing);
    executable.weights = arena_new(&direct->memory, struct digest, (size_t)plan->weights.count);
    if (!try_install(direct, device, &executable, weights, error) &&
        error->code == ERROR_COMPILE_FAILED && build_afresh(direct, device, &executable, error))
        try_install(direct, device, &executable, weights, error);
    close(packing.fd);
    return direct->instance && guards_fill(&direct->arena_guards, direct->instance->arena, error);
}

static bool map_tensors(struct direct *direct, struct error *error)
{
    const struct instance *instance = direct->instance;
    direct->bindings = arena_new(&direct->memory, struct binding, (size_t)instance->port_count);
    direct->size = GUARD_BYTES;
    for (int i = 0; i < instance->port_count; i++) {
        direct->bindings[i].offset = direct->size;
        direct->size += (size_t)round_up(instance->ports[i].bytes, GUARD_BYTES) + GUARD_BYTES;
    }
    void *pages =
        mmap(NULL, direct->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return fail(error, ERROR_LIMIT_EXCEEDED, "no memory for the inputs and outputs");
    direct->tensors = pages;
    direct->region = region_wrap(instance->device, pages, direct->size);
    for (int i = 0; i < instance->port_count; i++)
        direct->bindings[i].region = direct->region;
    return true;
}

static bool borrow_tensors(struct direct *direct, const struct direct *lender)
{
    direct->tensors = lender->tensors;
    direct->size = lender->size;
    direct->bindings = lender->bindings;
    return true;
}

struct direct *direct_open(struct device *device, const struct plan *plan,
                           const struct direct_options *options, struct error *error)
{
    struct arena memory = {0};
    struct direct *direct = arena_new(&memory, struct direct, 1);
    direct->memory = memory;
    if (options)
        direct->options = *options;
    const struct direct *lender = direct->options.lender;
    if (install(direct, device, plan, error) &&
        (lender ? borrow_tensors(direct, lender) : map_tensors(direct, error)))
        return direct;
    direct_close(direct);
    return NULL;
}

void direct_close(struct direct *direct)
{
    if (!direct)
        return;
    instance_release(direct->instance);
    region_release(direct->region);
    if (direct->region)
        munmap(direct->tensors, direct->size);
    struct arena memory = direct->memory;
    arena_free(&memory);
}

static bool run_in_parts(struct instance *instance, struct error *error)
{
    const struct plan *plan = instance_plan(instance);
    for (int i = 0; i < plan->launches.count; i++) {
        int64_t groups = plan->launches.items[i].groups, part = ceil_div(groups, SPLIT_PARTS);
        for (int64_t end = part; end < groups; end += part)
            if (instance_step_to(instance, (struct cursor){i, end}, error) == STEP_FAILED)
                return false;
    }
    return true;
}

static bool execute(struct direct *direct, bool profile, struct error *error)
{
    struct instance *instance = direct->instance;
    instance_begin(instance, direct->bindings,
                   direct->bindings + instance_plan(instance)->inputs.count, profile);
    return (!direct->options.split || run_in_parts(instance, error)) &&
           instance_step(instance, 0, error) == STEP_DONE;
}

static char *tensor_of(const struct direct *direct, int port)
{
    return direct->tensors + direct->bindings[port].offset;
}

static bool check_port(const struct direct *direct, int index, const struct plan_port *port,
                       const void *input, struct error *error)
{
    const char *tensor = tensor_of(direct, index);
    if (!guard_is_intact(tensor - GUARD_BYTES, GUARD_BYTES) ||
        !guard_is_intact(tensor + port->bytes, GUARD_BYTES))
        return fail(error, ERROR_INTERNAL, "a kernel wrote outside tensor '%s'", port->name);
    if (input && memcmp(tensor, input, (size_t)port->bytes) != 0)
        return fail(error, ERROR_INTERNAL, "a kernel wrote to input '%s'", port->name);
    return true;
}

static bool check_guards(const struct direct *direct, const void *const *inputs,
                         struct error *error)
{
    const struct plan *plan = instance_plan(direct->instance);
    for (int i = 0; i < plan->inputs.count; i++)
        if (!check_port(direct, i, &plan->inputs.items[i], inputs[i], error))
            return false;
    for (int i = 0; i < plan->outputs.count; i++)
        if (!check_port(direct, plan->inputs.count + i, &plan->outputs.items[i], NULL, error))
            return false;
    return guards_check(&direct->arena_guards, direct->instance->arena, error);
}

static void copy(void *to, const void *from, int64_t bytes)
{
    if (bytes > 0)
        memcpy(to, from, (size_t)bytes);
}

bool direct_run(struct direct *direct, const void *const *inputs, void *const *outputs,
                struct error *error)
{
    const struct plan *plan = instance_plan(direct->instance);
    if (direct->options.guards)
        memset(direct->tensors, GUARD_FILL, direct->size);
    for (int i = 0; i < plan->inputs.count; i++)
        copy(tensor_of(direct, i), inputs[i], plan->inputs.items[i].bytes);
    if (!execute(direct, false, error))
        return false;
    for (int i = 0; i < plan->outputs.count; i++)
        copy(outputs[i], tensor_of(direct, plan->inputs.count + i), plan->outputs.items[i].bytes);
    return !direct->options.guards || check_guards(direct, inputs, error);
}

bool direct_repeat(struct direct *direct, struct error *error)
{
    return execute(direct, false, error);
}

const struct launch_time *direct_profile(struct direct *direct, struct error *error)
{
    direct->instance->skips_transfers = true;
    bool ok = execute(direct, true, error);
    direct->instance->skips_transfers = false;
    return ok ? instance_profile(direct->instance) : NULL;
}

bool direct_run_once(struct device *device, const struct plan *plan,
                     const struct direct_options *options, const void *const *inputs,
                     void *const *outputs, struct error *error)
{
    struct direct *direct = direct_open(device, plan, options, error);
    bool ok = direct && direct_run(direct, inputs, outputs, error);
    direct_close(direct);
    return ok;
}
