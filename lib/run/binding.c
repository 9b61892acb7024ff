// Fits an instance to a run: its sizes, the launches that it needs, and where each tensor lies.
#include "base/util.h"
#include "run/installed.h"

#include <string.h>

void instance_resize(struct instance *instance, const struct shape *inputs)
{
    struct plan *plan = &instance->executable.plan;
    int same = 0;
    while (same < plan->inputs.count && shape_equal(&plan->inputs.items[same].shape, &inputs[same]))
        same++;
    if (same == plan->inputs.count)
        return;
    plan_resize(plan, inputs);

    for (int i = 0; i < plan->launches.count; i++) {
        if (!instance->is_open[i])
            continue;
        dispatch_expect(instance->dispatches[i], pace_resize(&instance->pace, i));
        instance->is_bound[i] = false;
    }
}

// Passing between two queues costs about as much as moving this many bytes.
static bool gains_by_moving_aside(const struct instance *instance, const struct port_state *port)
{
    enum { LEAST_BYTES = 512 << 10 };
    if (port->bytes < LEAST_BYTES || port->uses.count == 0 || port->port->is_state ||
        !queue_can_overlap((struct queue){.device = instance->device}))
        return false;
    int last = port->uses.items[port->uses.count - 1].launch;
    return port_is_input(instance, port) ? port->uses.items[0].launch > 0
                                         : last < instance_plan(instance)->launches.count - 1;
}

static void choose_launches(struct instance *instance)
{
    const struct plan *plan = instance_plan(instance);
    bool *is_skipped = instance->pace.is_skipped;
    memset(is_skipped, true, (size_t)plan->launches.count);
    for (int i = plan->inputs.count; i < instance->port_count; i++)
        list_each (use, &instance->ports[i].uses)
            if (!instance->ports[i].binding.is_unwanted && use->argument->is_written)
                is_skipped[use->launch] = false;
    for (int i = plan->launches.count - 1; i >= 0; i--)
        for (int j = 0; !is_skipped[i] && j < plan->launches.items[i].needs.count; j++)
            is_skipped[plan->launches.items[i].needs.items[j]] = false;
}

// An output that nobody wants is still stored if a launch that runs cannot do without it.
static bool is_used(const struct instance *instance, const struct port_state *port)
{
    if (has_instructions(instance))
        return port_is_input(instance, port) &&
               instance->course.variables[port - instance->ports].is_needed;
    list_each (use, &port->uses)
        if (!instance->pace.is_skipped[use->launch] &&
            !(port->binding.is_unwanted && use->argument->may_be_unwanted))
            return true;
    return false;
}

static struct slab *slab_of(const struct instance *instance, const struct port_state *port)
{
    return &instance->workspace->slabs[SLAB_PORTS + (port - instance->ports)];
}

static struct port_state *input_paired_with(const struct instance *instance,
                                            const struct port_state *output)
{
    return &instance->ports[output->port->partner];
}

static bool appends(const struct instance *instance, const struct port_state *port)
{
    return port->port->append_axis >= 0 && !port_is_input(instance, port);
}

// What a run appends lies right after what it is given.
static void place_state(struct instance *instance, struct port_state *port)
{
    const struct port_state *owner =
        appends(instance, port) ? input_paired_with(instance, port) : port;
    int64_t offset = owner == port ? 0 : owner->bytes;
    port->state = slab_of(instance, owner);
    port->state->needed = offset + port->bytes;
    port->binding.offset = (size_t)offset;
}

bool port_is_in_place(const struct port_state *port)
{
    const struct binding *binding = &port->binding;
    return (port->state || binding->buffer ||
            (binding->region && region_buffer(binding->region))) &&
           binding->offset % TENSOR_ALIGNMENT == 0;
}

static bool has_pieces(const struct port_state *port)
{
    return port->pieces.count > 0 && port->pieces.count <= MAX_INPUT_PIECES;
}

static bool can_move_aside(const struct port_state *port)
{
    return port->binding.region && !region_imported(port->binding.region);
}

static void place_pieces(struct instance *instance, struct port_state *port)
{
    list_each (first, &port->pieces)
        piece_slab(instance, first->piece)->needed = first->argument->bytes;
    port->pieces_awaited = 0;
    port->moves_aside = can_move_aside(port);
    instance->ports_aside.items[instance->ports_aside.count++] = port;
}

// Its staging does not depend on its binding, since a fixed plan reserves that at the install.
static void place_port(struct instance *instance, struct port_state *port)
{
    port->state = NULL;
    port->bytes = port->port->data_axes ? 0 : port->port->bytes;
    if (port->port->is_state && instance->shares_workspace)
        place_state(instance, port);
    port->route = port->bytes == 0           ? ROUTE_EMPTY
                  : !is_used(instance, port) ? ROUTE_NONE
                  : port_is_in_place(port)   ? ROUTE_IN_PLACE
                  : has_pieces(port)         ? ROUTE_IN_PIECES
                                             : ROUTE_STAGED;
    port->moves_aside = false;
    if (port->route == ROUTE_IN_PIECES)
        place_pieces(instance, port);
    if (port->route != ROUTE_STAGED)
        return;
    bool has_own = gains_by_moving_aside(instance, port);
    port->staging = has_own ? slab_of(instance, port) : &instance->workspace->slabs[SLAB_STAGING];
    port->staging_offset = port->staging->needed;
    port->staging->needed += round_up(port->bytes, TENSOR_ALIGNMENT);
    port->moves_aside = has_own && can_move_aside(port);
    if (port->moves_aside)
        instance->ports_aside.items[instance->ports_aside.count++] = port;
}

void instance_place_ports(struct instance *instance)
{
    const struct plan *plan = instance_plan(instance);
    struct slab *slabs = instance->workspace->slabs;
    for (int i = 0; i < instance->workspace->count; i++)
        slabs[i].needed = 0;
    instance->ports_aside.count = 0;
    for (int i = 0; i < instance->port_count; i++)
        place_port(instance, &instance->ports[i]);
    // Even a tensor with no bytes is given a buffer.
    slabs[SLAB_ARENA].needed = has_instructions(instance) ? 1 : max64(plan->arena_bytes, 1);

    slabs[SLAB_STAGING].needed = max64(slabs[SLAB_STAGING].needed, 1);
}

void instance_place(struct instance *instance, const struct binding *inputs,
                    const struct binding *outputs)
{
    const struct plan *plan = instance_plan(instance);
    bool wants_others = false;
    for (int i = 0; i < instance->port_count; i++) {
        struct binding binding =
            i < plan->inputs.count ? inputs[i] : outputs[i - plan->inputs.count];
        wants_others |= binding.is_unwanted != instance->ports[i].binding.is_unwanted;
        instance->ports[i].binding = binding;
    }
    if (wants_others)
        (has_instructions(instance) ? variables_choose_launches : choose_launches)(instance);
    instance_place_ports(instance);
}

struct place port_home(const struct port_state *port)
{
    const struct binding *binding = &port->binding;
    return (struct place){port->state       ? port->state->buffer
                          : binding->buffer ? binding->buffer
                                            : region_buffer(binding->region),
                          binding->offset};
}

int port_planes(const struct port_state *port, struct host_plane planes[MAX_PLANES])
{
    const struct binding *binding = &port->binding;
    for (int i = 0; i < binding->plane_count; i++)
        planes[i] = binding->planes[i];
    if (!binding->region)
        return binding->plane_count;
    planes[0] =
        (struct host_plane){binding->region, dense_plane((int64_t)binding->offset, port->bytes)};
    return 1;
}

struct place port_place(const struct instance *instance, const struct port_state *port)
{
    if (port->route == ROUTE_IN_PLACE)
        return port_home(port);
    return port->route == ROUTE_STAGED
               ? port_staging(port)
               : (struct place){instance->workspace->slabs[SLAB_STAGING].buffer, 0};
}

static struct place place_for_use(const struct instance *instance, const struct port_state *port,
                                  const struct port_use *use)
{
    if (port->route == ROUTE_IN_PIECES)
        return (struct place){piece_slab(instance, use->piece)->buffer, 0};
    struct place place = port_place(instance, port);
    place.offset += (size_t)use->argument->offset;
    return place;
}

static void bind_port(const struct instance *instance, struct port_state *port)
{
    list_each (use, &port->uses) {
        struct place place = place_for_use(instance, port, use);
        dispatch_set_buffer(use->dispatch, use->parameter, place.buffer);
        dispatch_set_offset(use->dispatch, use->parameter + 1,
                            port->route == ROUTE_NONE ? OFFSET_UNWANTED
                                                      : place.offset + (size_t)use->argument->skip);
    }
}

// One that no trip has written has no place, and no elements.
static void bind_variable(const struct instance *instance, struct dispatch *dispatch, int parameter,
                          const struct plan_argument *argument)
{
    struct place place = instance->course.variables[argument->port].place;
    if (!argument->shares_buffer)
        dispatch_set_buffer(dispatch, parameter - 1, place.buffer ? place.buffer : instance->arena);
    dispatch_set_offset(dispatch, parameter,
                        place.offset + (uint64_t)(argument->offset + argument->skip));
}

// Ports are bound by their uses, and a weight's buffer once, at the install.
void bind_launch(const struct instance *instance, int index)
{
    const struct plan_launch *launch = &instance_plan(instance)->launches.items[index];
    struct dispatch *dispatch = instance->dispatches[index];
    int end = 0;
    list_each (argument, &launch->arguments) {
        end += parameters_of(argument);
        if (argument->space == SPACE_ARENA && !argument->shares_buffer)
            dispatch_set_buffer(dispatch, end - 2, instance->arena);
        if (argument->space == SPACE_ARENA || argument->space == SPACE_WEIGHTS)
            dispatch_set_offset(dispatch, end - 1, (uint64_t)(argument->offset + argument->skip));
        if (argument->space == SPACE_VARIABLE)
            bind_variable(instance, dispatch, end - 1, argument);
    }
    dispatch_set_sizes(dispatch, end, launch->sizes.items, launch->sizes.count);
}

// A block binds its own.
void bind_if_due(struct instance *instance, int index)
{
    if (!instance->is_bound[index] && !has_instructions(instance))
        bind_launch(instance, index);
    instance->is_bound[index] = true;
}

void instance_bind(struct instance *instance)
{
    const struct workspace *workspace = instance->workspace;
    instance->arena = workspace->slabs[SLAB_ARENA].buffer;
    if (instance->refits != workspace->refits)
        memset(instance->is_bound, false, (size_t)instance_plan(instance)->launches.count);
    instance->refits = workspace->refits;
    for (int i = 0; i < instance->port_count; i++)
        bind_port(instance, &instance->ports[i]);
}

// A state that is replaced has two slabs, which change places.
void instance_keep_state(struct instance *instance)
{
    for (int i = instance_plan(instance)->inputs.count; i < instance->port_count; i++) {
        const struct port_state *port = &instance->ports[i];
        if (!port->state)
            continue;
        struct slab *input = input_paired_with(instance, port)->state, before = *input;
        *input = *port->state;
        input->kept = (int64_t)port->binding.offset + port->bytes;
        if (input != port->state) {
            *port->state = before;
            port->state->kept = 0;
        }
    }
}
