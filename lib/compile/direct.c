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
    struct device *device;
    struct executable executable; // with a plan of its own, which has no guards
    const struct weight_place *weights;
    int segment;

    // The rest is for the plan's present sizes.
    struct arena sized;
    struct instance *instance;
    guard_list arena_guards;
    // Every port lies in one mapping, between guards of its own.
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

// Each variable gets a place after the temporaries.
static void drop_instructions(struct arena *arena, struct plan *plan)
{
    int64_t *bytes = arena_new(arena, int64_t, (size_t)plan->lifetimes.count),
            *places = arena_new(arena, int64_t, (size_t)plan->lifetimes.count);
    list_each (launch, &plan->launches)
        list_each (argument, &launch->arguments)
            if (argument->space == SPACE_VARIABLE)
                bytes[argument->port] =
                    max64(bytes[argument->port], argument->offset + argument->bytes);
    for (int i = 0; i < plan->lifetimes.count; i++) {
        places[i] = plan->arena_bytes;
        plan->arena_bytes += round_up(bytes[i] + 1, TENSOR_ALIGNMENT);
    }
    list_each (launch, &plan->launches)
        list_each (argument, &launch->arguments)
            if (argument->space == SPACE_VARIABLE) {
                argument->space = SPACE_ARENA;
                argument->offset += places[argument->port];
            }
    plan->instructions.count = 0;
}

// The last instance stays until this one shares its programs and weights. The guards move offsets,
// which nothing may then work out anew.
static bool try_install(struct direct *direct, struct error *error)
{
    struct executable executable = direct->executable;
    executable.plan.sizes = (struct plan_sizes){0};
    if (direct->options.guards && !executable.plan.instructions.count)
        direct->arena_guards =
            guard_arena(&direct->sized, &executable.plan, direct->options.separate);
    int executable_fd = executable_write(&executable, error);
    if (executable_fd < 0)
        return false;
    struct instance *last = direct->instance;
    direct->instance =
        instance_install(direct->device, executable_fd, direct->weights, NULL, error);
    instance_release(last);
    close(executable_fd);
    return direct->instance && guards_fill(&direct->arena_guards, direct->instance->arena, error);
}

// A driver need not accept its own binaries.
static bool build_afresh(struct direct *direct, struct error *error)
{
    struct code_set set = code_set_for(&direct->memory, device_target(direct->device));
    direct->executable.codes = code_set_add(&set, &direct->executable.plan);
    return build_here(direct->device, &set, error);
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

static bool install(struct direct *direct, const struct plan *plan, struct error *error)
{
    const struct target *target = device_target(direct->device);
    struct executable executable = {
        .plan = *plan,
        .codes = direct->options.codes,
        .weights = arena_new(&direct->memory, struct digest, (size_t)plan->weights.count),
        .identity = target_identity(target),
        .device_name = target->name};
    struct packing packing;
    if ((!executable.codes &&
         !(executable.codes = obtain_code(direct, direct->device, plan, error))) ||
        !pack_weights(&direct->memory, plan, NULL, NULL, &packing, error))
        return false;
    direct->segment = packing.fd;
    direct->weights = places_of(&direct->memory, &packing);
    struct binary copy = executable_encode(&direct->memory, &executable);
    if (!executable_decode(&direct->memory, &copy, &direct->executable, error))
        return false;
    if (direct->options.rehearses)
        drop_instructions(&direct->memory, &direct->executable.plan);
    return try_install(direct, error) ||
           (error->code == ERROR_COMPILE_FAILED && build_afresh(direct, error) &&
            try_install(direct, error));
}

static bool map_tensors(struct direct *direct, struct error *error)
{
    const struct instance *instance = direct->instance;
    direct->bindings = arena_new(&direct->sized, struct binding, (size_t)instance->port_count);
    direct->size = 0;
    for (int i = 0; i < instance->port_count; i++) {
        direct->bindings[i].offset = direct->size + GUARD_BYTES;
        direct->bindings[i].room = instance->ports[i].port->bytes;
        direct->size +=
            (size_t)round_up(instance->ports[i].port->bytes, GUARD_BYTES) + 2 * GUARD_BYTES;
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

static void forget_sizes(struct direct *direct)
{
    region_release(direct->region);
    if (direct->region)
        munmap(direct->tensors, direct->size);
    direct->region = NULL;
    arena_free(&direct->sized);
}

struct direct *direct_open(struct device *device, const struct plan *plan,
                           const struct direct_options *options, struct error *error)
{
    struct arena memory = {0};
    struct direct *direct = arena_new(&memory, struct direct, 1);
    *direct = (struct direct){memory, .device = device, .segment = -1};
    if (options)
        direct->options = *options;
    const struct direct *lender = direct->options.lender;
    if (install(direct, plan, error) &&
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
    forget_sizes(direct);
    if (direct->segment >= 0)
        close(direct->segment);
    struct arena memory = direct->memory;
    arena_free(&memory);
}

const struct plan *direct_plan(const struct direct *direct)
{
    return &direct->executable.plan;
}

bool direct_resize(struct direct *direct, const struct shape *inputs, struct error *error)
{
    struct plan *plan = &direct->executable.plan;
    if (!plan_accepts(plan, inputs))
        return fail(error, ERROR_BAD_REQUEST, "the plan does not accept these sizes");
    plan_resize(plan, inputs);
    forget_sizes(direct);
    return try_install(direct, error) && map_tensors(direct, error);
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
    if (direct->options.split && !has_instructions(instance) && !run_in_parts(instance, error))
        return false;
    enum step step = instance_step(instance, direct->options.peers, 0, error);
    if (step == STEP_LACKS_MEMORY) {
        workspace_aim_high(instance->workspace);
        return workspace_refit(instance->workspace, error) && execute(direct, profile, error);
    }
    if (step == STEP_LACKS_ROOM || step == STEP_LACKS_PLAN)
        fail(error, ERROR_UNSUPPORTED, "sizes that depend on data need the daemon");
    return step == STEP_DONE;
}

static char *tensor_of(const struct direct *direct, int port)
{
    return direct->tensors + direct->bindings[port].offset;
}

static int zone_of(const struct direct *direct, int port)
{
    return port >= direct_plan(direct)->inputs.count;
}

static bool check_port(const struct direct *direct, int index, const struct plan_port *port,
                       const void *input, struct error *error)
{
    const char *tensor = tensor_of(direct, index);
    int zone = zone_of(direct, index);
    if (!guard_is_intact(tensor, -GUARD_BYTES, GUARD_BYTES, zone) ||
        !guard_is_intact(tensor, port->bytes, GUARD_BYTES, zone))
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
    for (int i = 0; direct->options.guards && i < direct->instance->port_count; i++)
        guard_fill(tensor_of(direct, i), -GUARD_BYTES, direct->bindings[i].room + 2 * GUARD_BYTES,
                   zone_of(direct, i));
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
