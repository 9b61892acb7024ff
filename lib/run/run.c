// The commands of a run: its transfers and its launches.
#include "base/util.h"
#include "run/installed.h"

#include <string.h>

void instance_begin(struct instance *instance, const struct binding *inputs,
                    const struct binding *outputs, bool profile)
{
    const struct plan *plan = instance_plan(instance);
    instance_place(instance, inputs, outputs);
    instance_bind(instance);
    if (has_instructions(instance))
        course_begin(instance);
    instance->cursor = (struct cursor){0};
    instance->has_started = false;
    instance->is_profiled = profile;
    instance->epoch_ns = 0;
    if (profile)
        memset(instance->times, 0, (size_t)plan->launches.count * sizeof *instance->times);
}

void instance_limit(struct instance *instance, struct run_limits limits)
{
    instance->limits = limits;
}

static bool is_moved(const struct instance *instance, const struct port_state *port)
{
    return port->route == ROUTE_STAGED && !port->binding.is_unwanted && !instance->skips_transfers;
}

static struct transfer transfer_of(const struct port_state *port)
{
    return (struct transfer){port->staging->buffer, (size_t)port->staging_offset,
                             region_base(port->binding.region) + port->binding.offset,
                             (size_t)port->bytes};
}

// The input's bytes from `first` up to `end`, in turn with the launches.
static bool stage_bytes(struct queue queue, struct place to, const struct port_state *port,
                        int64_t first, int64_t end, struct error *error)
{
    struct host_plane planes[MAX_PLANES];
    int count = port_planes(port, planes);
    if (count == 0) {
        struct place from = port_home(port);
        from.offset += (size_t)first;
        return queue_copy(queue, to, from, (size_t)(end - first), error);
    }
    for (int i = 0; i < count; i++) {
        int64_t bytes = plane_bytes(planes[i].plane), own_end = min64(end, bytes);
        while (first < own_end) {
            struct host_plane part = {planes[i].region,
                                      plane_part(planes[i].plane, first, own_end)};
            if (!queue_upload_plane(queue, to, &part, error))
                return false;
            to.offset += (size_t)plane_bytes(part.plane);
            first += plane_bytes(part.plane);
        }
        first -= bytes;
        end -= bytes;
    }
    return true;
}

static bool stage_input(struct queue queue, const struct port_state *port, struct error *error)
{
    if (!port->moves_aside)
        return stage_bytes(queue, port_staging(port), port, 0, port->bytes, error);
    struct transfer transfer = transfer_of(port);
    return queue_upload_aside(queue, &transfer, error);
}

static bool deliver_output(struct queue queue, const struct port_state *port, struct error *error)
{
    if (!port->binding.region)
        return queue_copy(queue, port_home(port), port_staging(port), (size_t)port->bytes, error);
    struct transfer transfer = transfer_of(port);
    return (port->moves_aside ? queue_download_aside : queue_download)(queue, &transfer, error);
}

static bool stage_inputs(struct instance *instance, struct queue queue, bool aside,
                         struct error *error)
{
    for (struct port_state *port = instance->ports; port_is_input(instance, port); port++)
        if (port->moves_aside == aside && is_moved(instance, port) && !is_bundled(instance, port) &&
            !stage_input(queue, port, error))
            return false;
    return true;
}

// A run leaves its own counters zero, and may dirty all that follows them.
bool zero_counters(struct instance *instance, struct queue queue, int64_t bytes,
                   struct error *error)
{
    struct workspace *workspace = instance->workspace;
    if (workspace->is_stale ? !buffer_zero(instance->arena, error)
                            : workspace->zero_bytes < bytes &&
                                  !queue_zero(queue, instance->arena, (size_t)bytes, error))
        return false;
    workspace->zero_bytes = bytes;
    workspace->is_stale = false;
    return true;
}

static bool zero_new_state(struct instance *instance, struct queue queue, struct error *error)
{
    for (struct port_state *port = instance->ports; port_is_input(instance, port); port++)
        if (port->state && port->state->kept < port->bytes &&
            !queue_zero(queue, port->state->buffer, (size_t)round_up(port->bytes, sizeof(int)),
                        error))
            return false;
    return true;
}

bool start_run(struct instance *instance, struct queue queue, struct error *error)
{
    instance->has_started = true;
    // A block sees to its own counters.
    int64_t counter_bytes = has_instructions(instance) ? instance->workspace->zero_bytes
                                                       : instance_plan(instance)->counter_bytes;
    return zero_counters(instance, queue, counter_bytes, error) &&
           zero_new_state(instance, queue, error) &&
           (instance->skips_transfers || bundle_upload(instance, queue, error)) &&
           stage_inputs(instance, queue, false, error) &&
           stage_inputs(instance, queue, true, error);
}

static bool upload_piece(const struct instance *instance, struct queue queue,
                         const struct port_state *port, int piece, struct error *error)
{
    if (piece == port->pieces.count || instance->skips_transfers)
        return true;
    const struct plan_argument *part = port->pieces.items[piece].argument;
    struct place to = {piece_slab(instance, piece)->buffer, 0};
    if (!port->moves_aside)
        return stage_bytes(queue, to, port, part->offset, part->offset + part->bytes, error);
    struct transfer transfer = {
        to.buffer, 0, region_base(port->binding.region) + port->binding.offset + part->offset,
        (size_t)part->bytes};
    return queue_upload_aside(queue, &transfer, error);
}

// A join awaits all that has been sent, so the next piece is sent only after it.
static bool await_pieces(const struct instance *instance, struct queue queue,
                         struct port_state *port, int launch, struct error *error)
{
    for (int *next = &port->pieces_awaited;
         *next < port->pieces.count && port->pieces.items[*next].launch <= launch; ++*next)
        if ((*next == 0 && !upload_piece(instance, queue, port, 0, error)) ||
            !queue_join(queue, error) || !upload_piece(instance, queue, port, *next + 1, error))
            return false;
    return true;
}

static bool await_inputs(struct instance *instance, struct queue queue, int launch,
                         struct error *error)
{
    list_each (item, &instance->ports_aside) {
        struct port_state *port = *item;
        bool is_due = port_is_input(instance, port) && port->uses.items[0].launch == launch;
        if (port->route == ROUTE_IN_PIECES ? !await_pieces(instance, queue, port, launch, error)
                                           : is_due && !queue_join(queue, error))
            return false;
    }
    return true;
}

static bool download_finished(struct instance *instance, struct queue queue, int launch,
                              struct error *error)
{
    list_each (item, &instance->ports_aside) {
        const struct port_state *port = *item;
        if (!port_is_input(instance, port) && is_moved(instance, port) &&
            port->uses.items[port->uses.count - 1].launch == launch &&
            !deliver_output(queue, port, error))
            return false;
    }
    return true;
}

static bool has_work(const struct instance *instance, int launch)
{
    return !instance->pace.is_skipped[launch] &&
           instance_plan(instance)->launches.items[launch].groups > 0;
}

bool enqueue_launches(struct instance *instance, struct queue queue, struct cursor to,
                      struct error *error)
{
    const struct plan *plan = instance_plan(instance);
    for (int i = instance->cursor.launch, level = -1; i < launches_until(to); i++) {
        const struct plan_launch *launch = &plan->launches.items[i];
        struct group_range range = groups_between(plan, i, instance->cursor, to);
        if (!await_inputs(instance, queue, i, error))
            return false;
        if (range.count > 0 && has_work(instance, i)) {
            struct groups groups = {range.first, range.count, launch->level == level};
            bind_if_due(instance, i);
            if (!queue_launch(queue, instance->dispatches[i], groups, error))
                return fail_in(error, "kernel %s", launch->name);
            level = launch->level;
        }
        if (i < to.launch && !download_finished(instance, queue, i, error))
            return false;
    }
    return true;
}

bool deliver_outputs(struct instance *instance, struct queue queue, struct error *error)
{
    for (int i = instance_plan(instance)->inputs.count; i < instance->port_count; i++) {
        const struct port_state *port = &instance->ports[i];
        if (!port->moves_aside && is_moved(instance, port) && !deliver_output(queue, port, error))
            return false;
    }
    return true;
}

// The parts of a launch that was cut add up.
void collect_times(struct instance *instance, struct cursor from, struct cursor to)
{
    for (int i = from.launch; i < launches_until(to); i++) {
        int64_t start_ns, end_ns;
        if (!has_work(instance, i) ||
            !dispatch_take_times(instance->dispatches[i], &start_ns, &end_ns))
            continue;
        if (instance->epoch_ns == 0)
            instance->epoch_ns = start_ns;
        if (instance->times[i].duration_ns == 0)
            instance->times[i].start_ns = start_ns - instance->epoch_ns;
        instance->times[i].duration_ns += end_ns - start_ns;
    }
}

const struct launch_time *instance_profile(const struct instance *instance)
{
    return instance->times;
}
