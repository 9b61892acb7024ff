#include "daemon/executor/shapes.h"

#include "base/util.h"

#include <inttypes.h>

// A decoder has dozens of inputs, which would bury the cause.
enum { MOST_BLAMED = 6 };

static int64_t max_tensor_bytes(const struct run *run)
{
    return run->session->executor->config.tensor_bytes;
}

static const struct shape *given_shape(const struct run *run, const struct named_port *port)
{
    const struct shape *shape = &run->shapes[port - run->graph->ports.items];
    return shape->rank == NO_SHAPE ? NULL : shape;
}

static struct shape new_state_shape(const struct run *run, const struct named_port *state)
{
    const struct shape *given = given_shape(run, state);
    struct shape shape = given ? *given : state->port.shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        const struct named_port *leader = state->leaders[axis].port;
        if (axis == state->port.append_axis)
            shape.dims[axis] = 0;
        else if (shape.dims[axis] < 0)
            shape.dims[axis] =
                leader ? given_shape(run, leader)->dims[state->leaders[axis].axis] : 1;
    }
    return shape;
}

static bool shorten(const struct run *run, int axis, struct shape *shape, struct error *error)
{
    if (axis < 0)
        return fail(error, ERROR_BAD_REQUEST,
                    "each run replaces it, so \"keep\" cannot shorten it");
    if (run->keep > shape->dims[axis])
        return fail(error, ERROR_BAD_REQUEST,
                    "\"keep\" is %" PRId64 ", and it has only %" PRId64 " positions", run->keep,
                    shape->dims[axis]);
    shape->dims[axis] = run->keep;
    return true;
}

static bool agrees(struct shape given, int axis, const struct shape *held, struct error *error)
{
    if (axis >= 0)
        given.dims[axis] = held->dims[axis];
    return shape_equal(&given, held) ||
           fail(error, ERROR_BAD_REQUEST, "it is %s, and takes another shape only with \"reset\"",
                shape_text(held).string);
}

static bool find_state_shape(const struct run *run, const struct named_port *state,
                             struct shape *shape, struct error *error)
{
    const struct shape *given = given_shape(run, state);
    int axis = state->port.append_axis;
    bool is_new = run->resets || run->graph->state != STATE_HELD;
    *shape = is_new ? new_state_shape(run, state) : run->graph->state_shapes[state->index];
    if (run->keep >= 0 && !shorten(run, axis, shape, error))
        return false;
    if (axis >= 0 && shape->dims[axis] == 0)
        *shape = new_state_shape(run, state);
    int64_t bytes;
    return (!given || agrees(*given, axis, shape, error)) &&
           port_takes(&state->port, shape, max_tensor_bytes(run), &bytes, error);
}

bool shapes_gather(const struct run *run, struct error *error)
{
    struct installed_graph *graph = run->graph;
    if (graph->state == STATE_LOST && !run->resets)
        return fail(error, ERROR_STATE_LOST,
                    "the graph's state was lost, with an executor or in a run that did not finish; "
                    "start again with \"reset\"");
    for (int i = 0; i < graph->ports.inputs; i++) {
        const struct named_port *input = &graph->ports.items[i];
        struct shape *shape = &graph->shapes[input->index];
        if (!input->port.is_state)
            *shape = input->port.open_axes ? run->shapes[i] : input->port.shape;
        else if (!find_state_shape(run, input, shape, error))
            return fail_in(error, "input \"%.200s\", a state", input->port.name);
    }
    return true;
}

bool shapes_blame(const struct installed_graph *graph, struct error *error)
{
    const struct plan *plan = instance_plan(graph->first.instance);
    int count = 0;
    for (int i = 0; i < plan->inputs.count; i++)
        if (plan->inputs.items[i].open_axes && count++ < MOST_BLAMED)
            fail(error, error->code, "%s%s input \"%.200s\" of %s", error->message,
                 count == 1 ? "; the run has" : ",", plan->inputs.items[i].name,
                 shape_text(&graph->shapes[i]).string);
    if (count > MOST_BLAMED)
        fail(error, error->code, "%s, and %d more", error->message, count - MOST_BLAMED);
    return false;
}

// An output that a run appends counts with what it is appended to. Instructions check their own.
static int64_t largest_tensor(const struct plan *plan, int64_t limit)
{
    int64_t largest = 0;
    list_each (output, &plan->outputs) {
        bool appends = output->is_state && output->append_axis >= 0;
        if (!output->data_axes)
            largest = max64(largest, output->bytes +
                                         (appends ? plan->inputs.items[output->partner].bytes : 0));
    }
    for (int i = 0;
         !plan->instructions.count && plan->arena_bytes > limit && i < plan->launches.count; i++)
        list_each (argument, &plan->launches.items[i].arguments)
            largest = max64(largest, argument->space == SPACE_ARENA ? argument->bytes : 0);
    return largest;
}

bool shapes_check_limit(const struct run *run, struct error *error)
{
    int64_t limit = max_tensor_bytes(run);
    int64_t largest = limit ? largest_tensor(instance_plan(run->instance), limit) : 0;
    if (largest <= limit)
        return true;
    fail(error, ERROR_LIMIT_EXCEEDED,
         "a tensor would take %" PRId64 " bytes, and the limit [request] tensor_bytes is %" PRId64,
         largest, limit);
    return shapes_blame(run->graph, error);
}

const struct plan_port *shapes_port_of(const struct run *run, const struct placed_port *tensor)
{
    const struct plan *plan = instance_plan(run->instance);
    int index = tensor->port->index;
    return tensor->is_output ? &plan->outputs.items[index - plan->inputs.count]
                             : &plan->inputs.items[index];
}

bool shapes_check_rooms(const struct run *run, bool are_known, struct error *error)
{
    if (!are_known && instance_plan(run->instance)->depends_on_data)
        return true;
    for (int i = 0; i < run->tensor_count; i++) {
        const struct placed_port *tensor = &run->tensors[i];
        const struct plan_port *port = shapes_port_of(run, tensor);
        if (!tensor->is_given || tensor->plane.rows || port->is_state ||
            port->bytes <= tensor->bytes)
            continue;
        if (!tensor->is_output)
            return fail(error, ERROR_INTERNAL, "a plan misjudges input \"%.200s\"", port->name);
        return fail(error, ERROR_TOO_SMALL,
                    "output \"%.200s\" of %s needs %" PRId64 " bytes, and has room for %" PRId64,
                    port->name, shape_text(&port->shape).string, port->bytes, tensor->bytes);
    }
    return true;
}

int64_t shapes_keep_state(const struct run *run)
{
    const struct plan *plan = instance_plan(run->instance);
    int64_t length = -1;
    for (int i = 0; i < plan->inputs.count; i++) {
        const struct plan_port *input = &plan->inputs.items[i];
        if (!input->is_state)
            continue;
        struct shape *shape = &run->graph->state_shapes[i];
        int axis = input->append_axis;
        *shape = plan->outputs.items[input->partner].shape;
        if (axis >= 0)
            shape->dims[axis] += input->shape.dims[axis];
        if (axis >= 0 && length < 0)
            length = shape->dims[axis];
    }
    run->graph->state = STATE_HELD;
    return length;
}

static void put_shape(struct message *message, const char *name, const struct shape *shape)
{
    open_array(message, name);
    for (int axis = 0; axis < shape->rank; axis++)
        put_int(message, NULL, shape->dims[axis]);
    close_nested(message);
}

void shapes_put_example(struct message *message, const struct run *run)
{
    const struct installed_graph *graph = run->graph;
    const struct plan *plan = instance_plan(graph->first.instance);
    open_map(message, "example");
    for (int i = 0; i < plan->inputs.count; i++)
        put_shape(message, plan->inputs.items[i].name, &graph->shapes[i]);
    if (run->registers) {
        open_array(message, MEASURED_KEY);
        for (int i = 0; i < run->register_count; i++)
            put_int(message, NULL, run->registers[i]);
        close_nested(message);
    }
    close_nested(message);
}

void shapes_put_outputs(struct message *message, const struct run *run)
{
    open_map(message, "shapes");
    list_each (output, &instance_plan(run->instance)->outputs) {
        struct shape shape = output->shape;
        for (int axis = 0; run->only_prepares && axis < shape.rank; axis++)
            if (output->data_axes >> axis & 1)
                shape.dims[axis] = -1;
        if (!output->is_state)
            put_shape(message, output->name, &shape);
    }
    close_nested(message);
}
