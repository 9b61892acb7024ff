#include "daemon/executor/ports.h"

#include "proto/tree.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *text_of(struct arena *arena, const msgpack_object *string)
{
    return arena_string(arena, string->via.str.ptr, string->via.str.size);
}

static struct named_port read_port(struct arena *arena, const msgpack_object *map, bool is_state)
{
    struct plan_port port = {.name = text_of(arena, map_get(map, is_state ? "input" : "name")),
                             .bytes = map_int(map, "bytes", 0),
                             .is_state = is_state,
                             .append_axis = (int)map_int(map, "axis", -1)};
    const msgpack_object *dims = map_get(map, "shape");
    dtype_from_name(text_of(arena, map_get(map, "dtype")), &port.dtype);
    tree_to_shape(dims, &port.shape);
    for (int axis = 0; axis < port.shape.rank; axis++) {
        const msgpack_object *dim = tree_at(dims, (size_t)axis);
        port.open_axes |= (unsigned)(port.shape.dims[axis] < 0) << axis;
        if (dim->type == MSGPACK_OBJECT_STR)
            port.axis_names[axis] = text_of(arena, dim);
    }
    return (struct named_port){.port = port, .name_length = strlen(port.name)};
}

static void read_list(struct arena *arena, struct ports *ports, const msgpack_object *list,
                      bool is_state)
{
    for (size_t i = 0; i < tree_count(list); i++) {
        ports->items[ports->count] = read_port(arena, tree_at(list, i), is_state);
        ports->are_open |= is_state ? ports->items[ports->count].port.open_axes != 0
                                    : !map_get(tree_at(list, i), "bytes");
        ports->count++;
    }
}

static int compare_ports(const void *left, const void *right)
{
    const struct named_port *a = left;
    const struct named_port *b = right;
    if (a->name_length != b->name_length)
        return a->name_length < b->name_length ? -1 : 1;
    return a->name_length ? memcmp(a->port.name, b->port.name, a->name_length) : 0;
}

static void find_leader(const struct ports *ports, struct named_port *state, int axis)
{
    for (const struct named_port *input = ports->items; input < ports->items + ports->inputs;
         input++)
        for (int at = 0; !input->port.is_state && at < input->port.shape.rank; at++) {
            const char *name = input->port.axis_names[at];
            if (name && strcmp(name, state->port.axis_names[axis]) == 0) {
                state->leaders[axis].port = input;
                state->leaders[axis].axis = at;
                return;
            }
        }
}

static void find_leaders(struct arena *arena, const struct ports *ports, struct named_port *state)
{
    state->leaders = arena_alloc(arena, (size_t)state->port.shape.rank, sizeof *state->leaders);
    for (int axis = 0; axis < state->port.shape.rank; axis++)
        if (state->port.axis_names[axis] && axis != state->port.append_axis)
            find_leader(ports, state, axis);
}

struct ports ports_read(struct arena *arena, const msgpack_object *result)
{
    const msgpack_object *inputs = map_get(result, "inputs"), *states = map_get(result, "state");
    const msgpack_object *outputs = map_get(result, "outputs");
    size_t count = tree_count(inputs) + tree_count(states) + tree_count(outputs);
    struct ports ports = {arena_new(arena, struct named_port, count),
                          .states = (int)tree_count(states)};
    read_list(arena, &ports, inputs, false);
    read_list(arena, &ports, states, true);
    ports.inputs = ports.count;
    read_list(arena, &ports, outputs, false);
    qsort(ports.items, (size_t)ports.inputs, sizeof *ports.items, compare_ports);
    qsort(ports.items + ports.inputs, tree_count(outputs), sizeof *ports.items, compare_ports);
    for (int i = 0; i < ports.inputs; i++)
        if (ports.items[i].port.is_state)
            find_leaders(arena, &ports, &ports.items[i]);
    return ports;
}

const struct named_port *ports_find(const struct ports *ports, bool is_output, const char *name,
                                    size_t length)
{
    struct named_port wanted;
    wanted.port.name = name;
    wanted.name_length = length;
    return bsearch(&wanted, ports->items + (is_output ? ports->inputs : 0),
                   (size_t)(is_output ? ports->count - ports->inputs : ports->inputs),
                   sizeof wanted, compare_ports);
}

static bool match_port(struct ports *ports, const struct plan_port *port, int index)
{
    bool is_output = index >= ports->inputs;
    if (is_output && port->is_state)
        return true;
    const struct named_port *found = ports_find(ports, is_output, port->name, strlen(port->name));
    if (!found || found->port.dtype != port->dtype || found->port.is_state != port->is_state ||
        (ports->are_indexed && found->index != index))
        return false;
    ports->items[found - ports->items].index = index;
    return true;
}

bool ports_match(struct ports *ports, const struct plan *plan, struct error *error)
{
    bool ok = plan->inputs.count == ports->inputs &&
              plan->outputs.count == ports->count - ports->inputs + ports->states;
    for (int i = 0; ok && i < plan->inputs.count; i++)
        ok = match_port(ports, &plan->inputs.items[i], i);
    for (int i = 0; ok && i < plan->outputs.count; i++)
        ok = match_port(ports, &plan->outputs.items[i], ports->inputs + i);
    ports->are_indexed |= ok;
    return ok || fail(error, ERROR_INTERNAL, "a plan does not have its graph's inputs and outputs");
}

bool port_takes(const struct plan_port *port, const struct shape *shape, int64_t max_bytes,
                int64_t *bytes, struct error *error)
{
    if (shape->rank != port->shape.rank)
        return fail(error, ERROR_BAD_REQUEST, "its shape has %d dimensions, and must have %d",
                    shape->rank, port->shape.rank);
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t dim = shape->dims[axis];
        if (dim < 0)
            return fail(error, ERROR_BAD_REQUEST, "dimension %d is negative", axis);
        if (!(port->open_axes >> axis & 1) && dim != port->shape.dims[axis])
            return fail(error, ERROR_BAD_REQUEST,
                        "dimension %d is %" PRId64 ", and is fixed at %" PRId64, axis, dim,
                        port->shape.dims[axis]);
    }
    int64_t count = shape_count(shape);
    if (count < 0)
        return fail(error, ERROR_LIMIT_EXCEEDED, "a shape of %s has too many elements to count",
                    shape_text(shape).string);
    *bytes = count * (int64_t)dtype_size(port->dtype);
    return !max_bytes || *bytes <= max_bytes ||
           fail(error, ERROR_LIMIT_EXCEEDED,
                "a shape of %s takes %" PRId64
                " bytes, and the limit [request] tensor_bytes is %" PRId64,
                shape_text(shape).string, *bytes, max_bytes);
}
