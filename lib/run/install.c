// Puts an executable on the device, and takes it off.
#include "base/util.h"
#include "device/driver_cache.h"
#include "run/installed.h"

#include <stdio.h>
#include <string.h>

static const struct plan *plan_of(const struct instance *instance)
{
    return &instance->executable.plan;
}

static void note_progress(_Atomic int64_t *progress)
{
    if (progress)
        ++*progress;
}

// Another driver's binaries are never loaded.
static bool check_driver(const struct instance *instance, struct error *error)
{
    const struct target *target = device_target(instance->device);
    if (strcmp(target_identity(target).hex, instance->executable.identity.hex) == 0)
        return true;
    if (strcmp(instance->executable.device_name, target->name) == 0)
        return fail(error, ERROR_COMPILE_FAILED, "the graph was compiled by another driver");
    return fail(error, ERROR_UNSUPPORTED,
                "the graph was compiled for %s, and the device is now %s: load it again",
                instance->executable.device_name, target->name);
}

static bool load_programs(struct instance *instance, _Atomic int64_t *progress, struct error *error)
{
    size_t count = (size_t)plan_of(instance)->programs.count;
    instance->programs = arena_new(&instance->memory, struct program *, count);
    instance->chains = arena_new(&instance->memory, struct chain *, count);
    for (size_t i = 0; i < count; i++) {
        note_progress(progress);
        const struct code *code = instance->executable.codes[i];
        instance->programs[i] = program_load(instance->device, code->binary, error);
        if (!instance->programs[i])
            return false;
        struct kernel_entry entry = {code->entry, code->program.source, code->program.group_size};
        if (!kernel_try(instance->programs[i], entry, &(int){0}, error) ||
            (code->program.bodies &&
             !(instance->chains[i] = chain_create(instance->programs[i], entry, error))))
            return fail_in(error, "kernel %s", code->program.name);
    }
    return true;
}

static void list_ports(struct instance *instance)
{
    const struct plan *plan = plan_of(instance);
    instance->port_count = plan->inputs.count + plan->outputs.count;
    instance->ports = arena_new(&instance->memory, struct port_state, (size_t)instance->port_count);
    list_reserve(&instance->memory, &instance->ports_aside, instance->port_count);
    for (int i = 0; i < instance->port_count; i++) {
        const struct plan_port *port = i < plan->inputs.count
                                           ? &plan->inputs.items[i]
                                           : &plan->outputs.items[i - plan->inputs.count];
        instance->ports[i] = (struct port_state){.port = port, .bytes = port->bytes};
    }
}

static bool load_weights(struct instance *instance, const struct weight_place *places,
                         struct error *error)
{
    const struct plan *plan = plan_of(instance);
    instance->weights = arena_new(&instance->memory, struct weight *, (size_t)plan->weights.count);
    for (int i = 0; i < plan->weights.count; i++)
        if (!(instance->weights[i] = weight_load(instance->device, &places[i], error)))
            return false;
    return true;
}

static const struct buffer *weight_for(const struct instance *instance,
                                       const struct plan_argument *argument, struct error *error)
{
    struct weight *weight = instance->weights[argument->port];
    struct image_layout layout = {argument->offset, argument->dtype, argument->image_width,
                                  argument->image_height};
    return argument->space == SPACE_IMAGE ? weight_as_image(weight, &layout, error)
                                          : weight_as_buffer(weight, error);
}

static void add_use(struct instance *instance, struct port_state *port, struct port_use use)
{
    bool is_piece = use.argument->space == SPACE_INPUT && use.argument->bytes < port->bytes;
    list_each (piece, &port->pieces) {
        if (piece->argument->offset == use.argument->offset)
            break;
        use.piece++;
    }
    if (is_piece && use.piece == port->pieces.count)
        list_push(&instance->memory, &port->pieces, use);
    list_push(&instance->memory, &port->uses, use);
}

// Only a weight's buffer is the same for every run.
static bool add_argument(struct instance *instance, int launch, int parameter,
                         const struct plan_argument *argument, struct error *error)
{
    struct dispatch *dispatch = instance->dispatches[launch];
    if (argument->space == SPACE_INPUT || argument->space == SPACE_OUTPUT) {
        int first = argument->space == SPACE_OUTPUT ? plan_of(instance)->inputs.count : 0;
        add_use(instance, &instance->ports[first + argument->port],
                (struct port_use){dispatch, launch, parameter, argument, 0});
    } else if (argument->space == SPACE_IMAGE ||
               (argument->space == SPACE_WEIGHTS && !argument->shares_buffer)) {
        const struct buffer *buffer = weight_for(instance, argument, error);
        if (!buffer)
            return false;
        dispatch_set_buffer(dispatch, parameter, buffer);
    }
    return true;
}

static bool make_dispatch(struct instance *instance, int index, struct error *error)
{
    const struct plan_launch *launch = &plan_of(instance)->launches.items[index];
    const struct code *code = instance->executable.codes[launch->program];
    int count = size_vectors(launch->sizes.count);
    list_each (argument, &launch->arguments)
        count += parameters_of(argument);
    struct chain *chain = instance->chains[launch->program];
    struct dispatch *dispatch =
        chain ? chain_dispatch(chain, launch->body, count)
              : dispatch_create(instance->programs[launch->program], code->entry,
                                code->program.group_size, count, error);
    instance->dispatches[index] = dispatch;
    int parameter = 0;
    list_each (argument, &launch->arguments) {
        if (!dispatch || !add_argument(instance, index, parameter, argument, error))
            return fail_in(error, "kernel %s", code->program.name);
        parameter += parameters_of(argument);
    }
    return dispatch;
}

static bool make_dispatches(struct instance *instance, _Atomic int64_t *progress,
                            struct error *error)
{
    const struct plan *plan = plan_of(instance);
    size_t count = (size_t)plan->launches.count;
    instance->dispatches = arena_new(&instance->memory, struct dispatch *, count);
    instance->times = arena_new(&instance->memory, struct launch_time, count);
    instance->is_bound = arena_new(&instance->memory, bool, count);
    instance->is_open = arena_new(&instance->memory, bool, count);
    list_each (field, &plan->sizes.fields)
        if (field->kind >= FIELD_GROUPS && field->kind <= FIELD_SKIP)
            instance->is_open[field->owner] = true;
    instance->pace = pace_guess(&instance->memory, plan, device_target(instance->device));
    list_ports(instance);
    if (has_instructions(instance))
        course_create(instance);
    for (int i = 0; i < plan->launches.count; i++) {
        note_progress(progress);
        if (!make_dispatch(instance, i, error))
            return false;
    }
    return true;
}

// First, so that a graph which does not fit fails soon.
static bool reserve_arena(struct instance *instance, struct error *error)
{
    const struct plan *plan = plan_of(instance);
    instance->workspace =
        workspace_create(instance->device, plan->inputs.count + plan->outputs.count);
    instance->workspace->slabs[SLAB_ARENA].needed = max64(plan->arena_bytes, 1);
    workspace_aim_exactly(instance->workspace);
    return workspace_refit(instance->workspace, error);
}

// No port has a binding yet, so each gets room.
static bool reserve_staging(struct instance *instance, struct error *error)
{
    instance_place_ports(instance);
    workspace_aim_exactly(instance->workspace);
    if (!workspace_refit(instance->workspace, error))
        return false;
    instance_bind(instance);
    for (int i = 0; i < plan_of(instance)->launches.count; i++)
        bind_if_due(instance, i);
    return true;
}

// So that the first run need not.
static bool bind_dispatches(struct instance *instance, struct error *error)
{
    const struct plan *plan = plan_of(instance);
    for (int i = 0; i < plan->launches.count; i++)
        if (!dispatch_bind(instance->dispatches[i], error))
            return fail_in(error, "kernel %s",
                           plan->programs.items[plan->launches.items[i].program].name);
    return true;
}

static struct instance *install(struct device *device, struct workspace *shared, int executable_fd,
                                const struct weight_place *weights, _Atomic int64_t *progress,
                                struct error *error)
{
    struct arena memory = {0};
    struct instance *instance = arena_new(&memory, struct instance, 1);
    *instance = (struct instance){
        .memory = memory, .device = device, .workspace = shared, .shares_workspace = shared};
    if (executable_read(&instance->memory, executable_fd, &instance->executable, error) &&
        check_driver(instance, error) && load_weights(instance, weights, error) &&
        (shared || reserve_arena(instance, error)) && load_programs(instance, progress, error) &&
        make_dispatches(instance, progress, error) &&
        (shared || reserve_staging(instance, error)) && bind_dispatches(instance, error)) {
        bundle_create(instance);
        return instance;
    }
    instance_release(instance);
    return NULL;
}

bool executable_is_finished(const struct device *device, int executable_fd)
{
    const struct target *target = device_target(device);
    struct arena arena = {0};
    struct executable executable;
    bool is_finished = true;
    if (target_driver(target)->cache &&
        executable_read(&arena, executable_fd, &executable, &(struct error){0}) &&
        strcmp(target_identity(target).hex, executable.identity.hex) == 0)
        for (int i = 0; is_finished && i < executable.plan.programs.count; i++)
            is_finished =
                driver_cache_has(target_driver(target), &executable.codes[i]->binary->digest);
    arena_free(&arena);
    return is_finished;
}

struct instance *instance_install(struct device *device, int executable_fd,
                                  const struct weight_place *weights, _Atomic int64_t *progress,
                                  struct error *error)
{
    return install(device, NULL, executable_fd, weights, progress, error);
}

struct instance *instance_install_in(struct workspace *workspace, int executable_fd,
                                     const struct weight_place *weights, _Atomic int64_t *progress,
                                     struct error *error)
{
    return install(workspace->device, workspace, executable_fd, weights, progress, error);
}

void instance_release(struct instance *instance)
{
    if (!instance)
        return;
    for (int i = 0; instance->dispatches && i < plan_of(instance)->launches.count; i++)
        dispatch_release(instance->dispatches[i]);
    for (int i = 0; instance->programs && i < plan_of(instance)->programs.count; i++) {
        chain_release(instance->chains[i]);
        program_release(instance->programs[i]);
    }
    bundle_release(instance);
    if (!instance->shares_workspace)
        workspace_release(instance->workspace);
    for (int i = 0; instance->weights && i < plan_of(instance)->weights.count; i++)
        weight_release(instance->weights[i]);
    struct arena memory = instance->memory;
    arena_free(&memory);
}

const struct plan *instance_plan(const struct instance *instance)
{
    return plan_of(instance);
}

struct digest code_compatibility(const struct target *target)
{
    char text[sizeof(struct digest) + 16];
    snprintf(text, sizeof text, "%d %s", GENERATOR_VERSION, target_identity(target).hex);
    return digest_of(text, strlen(text));
}
