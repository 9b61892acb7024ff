// Runs an installed instance, a step at a time.
#include "base/util.h"
#include "run/installed.h"

#include <string.h>

void instance_begin(struct instance *instance, const struct binding *inputs,
                    const struct binding *outputs, bool profile)
{
    const struct plan *plan = instance_plan(instance);
    for (int i = 0; i < instance->port_count; i++)
        instance->ports[i].binding =
            i < plan->inputs.count ? inputs[i] : outputs[i - plan->inputs.count];
    instance->arena_is_stale |= instance->cursor.group > 0;
    instance->cursor = (struct cursor){0};
    instance->has_started = false;
    instance->is_profiled = profile;
    instance->epoch_ns = 0;
    if (profile)
        memset(instance->times, 0, (size_t)plan->launches.count * sizeof *instance->times);
}

static bool is_in_place(const struct port_state *port)
{
    return port->bytes > 0 && region_buffer(port->binding.region) &&
           port->binding.offset % TENSOR_ALIGNMENT == 0;
}

static bool is_moved(const struct instance *instance, const struct port_state *port)
{
    return port->bytes > 0 && !is_in_place(port) && !instance->skips_transfers;
}

static struct transfer transfer_of(const struct port_state *port)
{
    return (struct transfer){port->staging, (size_t)port->staging_offset,
                             region_base(port->binding.region) + port->binding.offset,
                             (size_t)port->bytes};
}

// Calls the driver only for a tensor that has moved since the last run.
static bool bind_port(struct port_state *port, struct error *error)
{
    bool in_place = is_in_place(port);
    uint64_t serial = in_place ? region_serial(port->binding.region) : 0;
    size_t offset = in_place ? port->binding.offset : (size_t)port->staging_offset;
    if (port->is_bound && port->bound_serial == serial && port->bound_offset == offset)
        return true;
    const struct buffer *buffer = in_place ? region_buffer(port->binding.region) : port->staging;
    port->is_bound = false;
    list_each (use, &port->uses)
        if (!dispatch_set_tensor(use->dispatch, use->parameter, buffer, offset + (size_t)use->skip,
                                 error))
            return false;
    port->is_bound = true;
    port->bound_serial = serial;
    port->bound_offset = offset;
    return true;
}

static bool upload_inputs(struct instance *instance, struct queue queue, bool aside,
                          struct error *error)
{
    for (struct port_state *port = instance->ports; port_is_input(instance, port); port++) {
        if (port->moves_aside != aside || !is_moved(instance, port) || port->uses.count == 0)
            continue;
        struct transfer transfer = transfer_of(port);
        if (!(aside ? queue_upload_aside : queue_upload)(queue, &transfer, error))
            return false;
    }
    return true;
}

static bool start(struct instance *instance, struct queue queue, struct error *error)
{
    if (instance->arena_is_stale && !buffer_zero(instance->arena, error))
        return false;
    instance->arena_is_stale = false;
    instance->has_started = true;
    for (int i = 0; i < instance->port_count; i++)
        if (!bind_port(&instance->ports[i], error))
            return false;
    return upload_inputs(instance, queue, false, error) &&
           upload_inputs(instance, queue, true, error);
}

static bool await_inputs(struct instance *instance, struct queue queue, int launch,
                         struct error *error)
{
    list_each (port, &instance->ports_aside)
        if (port_is_input(instance, *port) && (*port)->uses.items[0].launch == launch)
            return queue_join(queue, error);
    return true;
}

static bool download_finished(struct instance *instance, struct queue queue, int launch,
                              struct error *error)
{
    list_each (item, &instance->ports_aside) {
        const struct port_state *port = *item;
        if (port_is_input(instance, port) || !is_moved(instance, port) ||
            port->uses.items[port->uses.count - 1].launch != launch)
            continue;
        struct transfer transfer = transfer_of(port);
        if (!queue_download_aside(queue, &transfer, error))
            return false;
    }
    return true;
}

static bool enqueue_launches(struct instance *instance, struct queue queue, struct cursor to,
                             struct error *error)
{
    const struct plan *plan = instance_plan(instance);
    for (int i = instance->cursor.launch; i < launches_until(to); i++) {
        struct group_range range = groups_between(plan, i, instance->cursor, to);
        if (!await_inputs(instance, queue, i, error))
            return false;
        if (range.count > 0 &&
            !queue_launch(queue, instance->dispatches[i], range.first, range.count, error))
            return fail_in(error, "kernel %s",
                           plan->programs.items[plan->launches.items[i].program].name);
        if (i < to.launch && !download_finished(instance, queue, i, error))
            return false;
    }
    return true;
}

static bool download_outputs(struct instance *instance, struct queue queue, struct error *error)
{
    for (int i = instance_plan(instance)->inputs.count; i < instance->port_count; i++) {
        const struct port_state *port = &instance->ports[i];
        if (port->moves_aside || !is_moved(instance, port))
            continue;
        struct transfer transfer = transfer_of(port);
        if (!queue_download(queue, &transfer, error))
            return false;
    }
    return true;
}

// The parts of a launch that was cut add up.
static void collect_times(struct instance *instance, struct cursor to)
{
    for (int i = instance->cursor.launch; i < launches_until(to); i++) {
        int64_t start_ns, end_ns;
        if (!dispatch_take_times(instance->dispatches[i], &start_ns, &end_ns))
            continue;
        if (instance->epoch_ns == 0)
            instance->epoch_ns = start_ns;
        if (instance->times[i].duration_ns == 0)
            instance->times[i].start_ns = start_ns - instance->epoch_ns;
        instance->times[i].duration_ns += end_ns - start_ns;
    }
}

enum step instance_step_to(struct instance *instance, struct cursor to, struct error *error)
{
    struct queue queue = {instance->device, instance->is_profiled};
    bool is_last = to.launch == instance_plan(instance)->launches.count;
    int64_t began = monotonic_ns();
    bool enqueued = (instance->has_started || start(instance, queue, error)) &&
                    enqueue_launches(instance, queue, to, error) &&
                    (!is_last || download_outputs(instance, queue, error));
    // Even after a failure: nothing may touch the client's tensors once the run is answered.
    if (!queue_wait(queue, error) || !enqueued) {
        instance->arena_is_stale = true;
        return STEP_FAILED;
    }
    pace_learn(&instance->pace, instance->cursor, to, monotonic_ns() - began);
    if (instance->is_profiled)
        collect_times(instance, to);
    instance->cursor = to;
    return is_last ? STEP_DONE : STEP_MORE;
}

enum step instance_step(struct instance *instance, int64_t budget_ns, struct error *error)
{
    return instance_step_to(instance, pace_step(&instance->pace, instance->cursor, budget_ns),
                            error);
}

const struct launch_time *instance_profile(const struct instance *instance)
{
    return instance->times;
}
