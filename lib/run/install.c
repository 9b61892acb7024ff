// Puts an executable on the device, and takes it off.
#include "base/util.h"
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
    for (size_t i = 0; i < count; i++) {
        note_progress(progress);
        instance->programs[i] =
            program_load(instance->device, instance->executable.codes[i]->binary, error);
        if (!instance->programs[i])
            return false;
    }
    return true;
}

// Passing between two queues costs about as much as moving this many bytes.
static bool gains_by_moving_aside(const struct instance *instance, const struct port_state *port)
{
    enum { LEAST_BYTES = 512 << 10 };
    if (!queue_can_overlap((struct queue){.device = instance->device}) ||
        port->bytes < LEAST_BYTES || port->uses.count == 0)
        return false;
    int last = port->uses.items[port->uses.count - 1].launch;
    return port_is_input(instance, port) ? port->uses.items[0].launch > 0
                                         : last < plan_of(instance)->launches.count - 1;
}

static bool reserve_staging(struct instance *instance, struct error *error)
{
    struct port_state *end = instance->ports + instance->port_count;
    int64_t shared_bytes = 0;
    for (struct port_state *port = instance->ports; port < end; port++) {
        port->moves_aside = gains_by_moving_aside(instance, port);
        if (port->moves_aside) {
            list_push(&instance->memory, &instance->ports_aside, port);
            if (!(port->staging = buffer_create(instance->device, (size_t)port->bytes, error)))
                return false;
        } else {
            port->staging_offset = shared_bytes;
            shared_bytes += round_up(port->bytes, TENSOR_ALIGNMENT);
        }
    }
    instance->staging = buffer_create(instance->device, (size_t)shared_bytes, error);
    for (struct port_state *port = instance->ports; port < end; port++)
        if (!port->moves_aside)
            port->staging = instance->staging;
    return instance->staging;
}

static void list_ports(struct instance *instance)
{
    const struct plan *plan = plan_of(instance);
    instance->port_count = plan->inputs.count + plan->outputs.count;
    instance->ports = arena_new(&instance->memory, struct port_state, (size_t)instance->port_count);
    for (int i = 0; i < plan->inputs.count; i++)
        instance->ports[i].bytes = plan->inputs.items[i].bytes;
    for (int i = 0; i < plan->outputs.count; i++)
        instance->ports[plan->inputs.count + i].bytes = plan->outputs.items[i].bytes;
}

static bool reserve_memory(struct instance *instance, const struct weight_place *places,
                           struct error *error)
{
    const struct plan *plan = plan_of(instance);
    instance->weights = arena_new(&instance->memory, struct weight *, (size_t)plan->weights.count);
    for (int i = 0; i < plan->weights.count; i++)
        if (!(instance->weights[i] = weight_load(instance->device, &places[i], error)))
            return false;
    instance->arena = buffer_create(instance->device, (size_t)plan->arena_bytes, error);
    return instance->arena;
}

static bool bind_image(struct instance *instance, struct dispatch *dispatch, int parameter,
                       const struct plan_argument *argument, struct error *error)
{
    struct image_layout layout = {argument->offset, argument->dtype, argument->image_width,
                                  argument->image_height};
    const struct buffer *image = weight_as_image(instance->weights[argument->port], &layout, error);
    return image && dispatch_set_image(dispatch, parameter, image, error);
}

// Ports are bound when a run says where they are.
static bool bind_argument(struct instance *instance, int launch, int parameter,
                          const struct plan_argument *argument, struct error *error)
{
    struct dispatch *dispatch = instance->dispatches[launch];
    uint64_t offset = (uint64_t)(argument->offset + argument->skip);
    if (argument->space == SPACE_IMAGE)
        return bind_image(instance, dispatch, parameter, argument, error);
    if (argument->shares_buffer)
        return dispatch_set_offset(dispatch, parameter, offset, error);
    if (argument->space == SPACE_WEIGHTS) {
        const struct buffer *buffer = weight_as_buffer(instance->weights[argument->port], error);
        return buffer && dispatch_set_tensor(dispatch, parameter, buffer, offset, error);
    }
    if (argument->space == SPACE_ARENA)
        return dispatch_set_tensor(dispatch, parameter, instance->arena, offset, error);
    int first = argument->space == SPACE_OUTPUT ? plan_of(instance)->inputs.count : 0;
    list_push(&instance->memory, &instance->ports[first + argument->port].uses,
              (struct port_use){dispatch, launch, parameter, argument->skip});
    return true;
}

static int parameters_of(const struct plan_argument *argument)
{
    return argument->space == SPACE_IMAGE || argument->shares_buffer ? 1 : 2;
}

static bool make_dispatch(struct instance *instance, int index, struct error *error)
{
    const struct plan_launch *launch = &plan_of(instance)->launches.items[index];
    const struct code *code = instance->executable.codes[launch->program];
    int count = 0;
    list_each (argument, &launch->arguments)
        count += parameters_of(argument);
    struct dispatch *dispatch = dispatch_create(instance->programs[launch->program], code->entry,
                                                code->program.group_size, count, error);
    instance->dispatches[index] = dispatch;
    int parameter = 0;
    list_each (argument, &launch->arguments) {
        if (!dispatch || !bind_argument(instance, index, parameter, argument, error))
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
    instance->pace = pace_guess(&instance->memory, plan, device_target(instance->device));
    list_ports(instance);
    for (int i = 0; i < plan->launches.count; i++) {
        note_progress(progress);
        if (!make_dispatch(instance, i, error))
            return false;
    }
    return true;
}

struct instance *instance_install(struct device *device, int executable_fd,
                                  const struct weight_place *weights, _Atomic int64_t *progress,
                                  struct error *error)
{
    struct arena memory = {0};
    struct instance *instance = arena_new(&memory, struct instance, 1);
    instance->memory = memory;
    instance->device = device;
    if (executable_read(&instance->memory, executable_fd, &instance->executable, error) &&
        check_driver(instance, error) && reserve_memory(instance, weights, error) &&
        load_programs(instance, progress, error) && make_dispatches(instance, progress, error) &&
        reserve_staging(instance, error))
        return instance;
    instance_release(instance);
    return NULL;
}

void instance_release(struct instance *instance)
{
    if (!instance)
        return;
    for (int i = 0; instance->dispatches && i < plan_of(instance)->launches.count; i++)
        dispatch_release(instance->dispatches[i]);
    for (int i = 0; instance->programs && i < plan_of(instance)->programs.count; i++)
        program_release(instance->programs[i]);
    list_each (port, &instance->ports_aside)
        buffer_release((*port)->staging);
    buffer_release(instance->staging);
    buffer_release(instance->arena);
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
