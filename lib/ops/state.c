#include "ops/state.h"

#include "graph/checks.h"
#include "ops/axes.h"
#include "ops/caches.h"
#include "ops/dimensions.h"
#include "proto/decode.h"

#include <string.h>

// A cache that starts as an empty tensor is exported as a Concat of the past alone.
static bool is_identity(const struct operation *operation)
{
    return operation->inputs.count == 1 && (strcmp(operation->origin.op, "Identity") == 0 ||
                                            strcmp(operation->origin.op, "Concat") == 0);
}

static const struct value *before_identities(const struct value *value)
{
    while (value && value->producer && is_identity(value->producer))
        value = value->producer->inputs.items[0];
    return value;
}

static const struct operation *concat_before(const struct value *output)
{
    output = before_identities(output);
    const struct operation *producer = output ? output->producer : NULL;
    return producer && strcmp(producer->origin.op, "Concat") == 0 && producer->inputs.count > 1
               ? producer
               : NULL;
}

int growing_axis(const struct value *input, const struct value *output)
{
    int cached = cache_axis(input, before_identities(output));
    if (cached >= 0)
        return cached;
    const struct operation *concat = concat_before(output);
    int64_t axis, rank = input->shape.rank;
    if (!concat || before_identities(concat->inputs.items[0]) != input ||
        !as_int(map_get(concat->attributes, "axis"), &axis) || axis < -rank || axis >= rank)
        return -1;
    return (int)(axis < 0 ? axis + rank : axis);
}

static int place_of(const value_list *values, const msgpack_object *name)
{
    for (int i = 0; i < values->count; i++)
        if (string_is(name, values->items[i]->name))
            return i;
    return -1;
}

static bool pair(struct document *document, const msgpack_object_kv *names, struct error *error)
{
    if (names->val.type != MSGPACK_OBJECT_STR)
        return fail(error, ERROR_BAD_REQUEST, "'state' must map output names to input names");
    int output = place_of(&document->outputs, &names->key);
    int place = place_of(&document->inputs, &names->val);
    if (output < 0 || place < 0)
        return fail(error, ERROR_BAD_REQUEST, "'state' names '%.*s', which is not an %s",
                    STRING_ARGS(output < 0 ? &names->key : &names->val),
                    output < 0 ? "output" : "input");
    struct value *input = document->inputs.items[place];
    if (input->port.is_state)
        return fail(error, ERROR_BAD_REQUEST, "'state' names input '%.200s' twice", input->name);
    input->port.is_state = true;
    input->port.partner = output;
    input->port.append_axis = growing_axis(input, document->outputs.items[output]);
    int axis = input->port.append_axis;
    return axis < 0 || input->port.open_axes >> axis & 1 ||
           fail(error, ERROR_INVALID_GRAPH,
                "state '%.200s' grows along dimension %d, which is fixed", input->name, axis);
}

bool pair_state(struct document *document, const msgpack_object *pairs, struct error *error)
{
    if (pairs && pairs->type != MSGPACK_OBJECT_MAP)
        return fail(error, ERROR_BAD_REQUEST, "'state' must map output names to input names");
    for (uint32_t i = 0; pairs && i < pairs->via.map.size; i++)
        if (!pair(document, &pairs->via.map.ptr[i], error))
            return false;
    return true;
}

struct node *state_input(struct graph *graph, const struct value *input, enum dtype dtype)
{
    int outermost =
        input->port.is_state && input->port.append_axis > 0 ? input->port.append_axis : 0;
    struct extents shape = input_extents(input), stored = shape;
    for (int axis = 0; outermost && axis <= outermost; axis++)
        stored.dims[axis] = shape.dims[axis ? axis - 1 : outermost];
    struct node *node = ir_input(graph, input->name, dtype, stored);
    if (node)
        graph->inputs.items[node->input_index].traits = input->port;
    return outermost ? move_axis(graph, node, 0, outermost) : node;
}

// The present is no concat where the past or what follows it is empty.
static struct node *appended_part(struct graph *graph, const struct node *past,
                                  struct node *present, int axis)
{
    struct size old = past->shape.dims[axis];
    struct node *added =
        present->primitive == PRIM_CONCAT && present->inputs[0] == past
            ? ir_concat(graph, present->inputs + 1, present->input_count - 1, axis)
            : ir_slice(graph, present, axis, old, size_sub(present->shape.dims[axis], old), 1);
    return move_axis(graph, added, axis, 0);
}

static bool fits_input(struct graph *graph, const struct value *input, const struct value *output)
{
    const struct node *before = input->node, *after = output->node;
    bool fits = before->dtype == after->dtype && before->shape.rank == after->shape.rank;
    for (int axis = 0; fits && axis < before->shape.rank; axis++)
        fits = input->port.open_axes >> axis & 1 ||
               decide_equal(before->shape.dims[axis], after->shape.dims[axis]);
    return fits || refuse(graph, "output '%.200s' is %s %s, which state '%.200s' cannot hold",
                          output->name, dtype_name(after->dtype), SHAPE_OF(after), input->name);
}

bool add_outputs(struct graph *graph, const struct document *document)
{
    list_each (output, &document->outputs)
        graph_add_output(graph, (*output)->name, (*output)->node);
    for (int i = 0; i < document->inputs.count; i++) {
        const struct value *input = document->inputs.items[i];
        if (!input->port.is_state)
            continue;
        const struct value *output = document->outputs.items[input->port.partner];
        struct port *port = &graph->outputs.items[input->port.partner];
        int axis = input->port.append_axis;
        port->traits = (struct port_traits){.is_state = true, .partner = i, .append_axis = axis};
        if (!fits_input(graph, input, output) ||
            (axis >= 0 && !(port->node = appended_part(graph, input->node, output->node, axis))))
            return false;
    }
    return true;
}
