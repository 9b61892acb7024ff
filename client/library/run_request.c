// Writes a `run` request, and takes what its reply says of tensors and state.
#include "client/library/client.h"

static void put_shape(struct message *request, const struct shape *shape)
{
    open_array(request, "shape");
    for (int axis = 0; axis < shape->rank; axis++)
        put_int(request, NULL, shape->dims[axis]);
    close_nested(request);
}

static const opfuse_tensor *tensor_for(const struct run_call *call, const opfuse_port *port,
                                       const opfuse_tensor *given, struct error *error)
{
    if (given && given->client == call->graph->client && given->size >= port->bytes)
        return given;
    fail(error, ERROR_BAD_REQUEST, "'%s' needs a tensor of this client", port->name);
    if (!port->is_open)
        fail(error, ERROR_BAD_REQUEST, "%s, with at least %zu bytes", error->message, port->bytes);
    return NULL;
}

// A fixed port takes any tensor that is large enough, unless that one's size is its shape's.
static bool check_shape(const struct run_call *call, const opfuse_port *port,
                        const opfuse_tensor *tensor, struct error *error)
{
    const struct shape *shape = &tensor->shape;
    if (!port->is_open) {
        if (!tensor->grows || shape->rank == NO_SHAPE)
            return true;
        struct shape fixed = port_shape(port);
        return shape_equal(shape, &fixed) ||
               fail(error, ERROR_BAD_REQUEST, "input '%s' must be %s, not %s", port->name,
                    shape_text(&fixed).string, shape_text(shape).string);
    }
    if (shape->rank == NO_SHAPE)
        return fail(error, ERROR_BAD_REQUEST,
                    "input '%s' is open, so its tensor needs a shape; call opfuse_tensor_reshape",
                    port->name);
    return call->prepares || (uint64_t)tensor_bytes(port->dtype, shape) <= tensor->size ||
           fail(error, ERROR_BAD_REQUEST, "input '%s' is %s, which its %zu bytes cannot hold",
                port->name, shape_text(shape).string, tensor->size);
}

static bool put_input(const struct run_call *call, size_t index, struct error *error)
{
    struct message *request = &call->graph->client->link.request;
    const opfuse_port *port = opfuse_input(call->graph, index);
    if (call->prepares && !port->is_open)
        return true;
    const opfuse_tensor *tensor =
        tensor_for(call, port, call->inputs ? call->inputs[index] : NULL, error);
    if (!tensor || !check_shape(call, port, tensor, error))
        return false;
    if (tensor->is_blank && !call->prepares)
        return fail(error, ERROR_STATE_LOST,
                    "no run has written the device tensor for '%s' since it was made, moved or "
                    "restored",
                    port->name);
    open_map(request, port->name);
    if (!call->prepares && !tensor->plane_count)
        put_int(request, "buffer", tensor->handle);
    else if (!call->prepares && !planes_put(tensor, request, error))
        return fail_in(error, "input '%s'", port->name);
    if (port->is_open)
        put_shape(request, &tensor->shape);
    close_nested(request);
    return true;
}

static bool put_inputs(const struct run_call *call, struct message *request, struct error *error)
{
    open_map(request, "inputs");
    for (size_t i = 0; i < call->graph->info.input_count; i++)
        if (!put_input(call, i, error))
            return false;
    for (size_t i = 0; i < call->options.state_shape_count; i++) {
        const opfuse_shape *given = &call->options.state_shapes[i];
        const char *name = given->name ? given->name : "";
        struct shape shape;
        if (!shape_from_dims(&shape, given->rank, given->dims, error))
            return fail_in(error, "state '%s'", name);
        if (given->data)
            return fail(error, ERROR_UNSUPPORTED, "state '%s' cannot be given data", name);
        open_map(request, name);
        put_shape(request, &shape);
        close_nested(request);
    }
    close_nested(request);
    return true;
}

static bool put_outputs(const struct run_call *call, struct message *request, struct error *error)
{
    open_map(request, "outputs");
    for (size_t i = 0; call->outputs && i < call->graph->info.output_count; i++) {
        const opfuse_port *port = opfuse_output(call->graph, i);
        const opfuse_tensor *tensor = call->outputs[i];
        if (!tensor)
            continue;
        if (!tensor_for(call, port, tensor, error))
            return false;
        if (tensor->plane_count)
            return fail(error, ERROR_UNSUPPORTED,
                        "output '%s': an imported tensor serves only for inputs", port->name);
        open_map(request, port->name);
        put_int(request, "buffer", tensor->handle);
        if (port->is_open)
            put_int(request, "bytes", (int64_t)(tensor->grows ? tensor->room : tensor->size));
        close_nested(request);
    }
    close_nested(request);
    return true;
}

static bool put_options(const opfuse_run_options *options, struct message *request,
                        struct error *error)
{
    if (options->priority < OPFUSE_LOW || options->priority > OPFUSE_HIGH)
        return fail(error, ERROR_BAD_REQUEST, "%d is not an opfuse_priority", options->priority);
    if ((unsigned)options->state > OPFUSE_STATE_SHORTEN)
        return fail(error, ERROR_BAD_REQUEST, "%d is not an opfuse_state_action", options->state);
    if (options->priority != OPFUSE_NORMAL)
        put_string(request, "priority", options->priority == OPFUSE_LOW ? "low" : "high");
    if (options->deadline_ms != 0)
        put_double(request, "deadline_ms", options->deadline_ms);
    if (options->state == OPFUSE_STATE_RESET)
        put_bool(request, "reset", true);
    if (options->state == OPFUSE_STATE_SHORTEN)
        put_int(request, "keep", options->state_length);
    return true;
}

static bool check_graph(const struct run_call *call, struct error *error)
{
    if (call->graph->handle < 0)
        return fail(error, ERROR_BAD_REQUEST, "this graph was not restored; reconnect again");
    return !call->graph->has_lost_state || call->options.state == OPFUSE_STATE_RESET ||
           fail(error, ERROR_STATE_LOST,
                "the state was lost with the daemon or its device; run with OPFUSE_STATE_RESET");
}

struct message *call_request(const struct run_call *call, struct error *error)
{
    struct message *request = link_request(&call->graph->client->link, "run");
    put_int(request, "graph", call->graph->handle);
    if (call->prepares)
        put_bool(request, "prepare", true);
    bool ok = check_graph(call, error) && put_inputs(call, request, error) &&
              (call->prepares || put_outputs(call, request, error)) &&
              put_options(&call->options, request, error);
    return ok ? request : NULL;
}

struct message *run_request(opfuse_graph *graph, opfuse_tensor *const *inputs,
                            opfuse_tensor *const *outputs, struct error *error)
{
    return call_request(&(struct run_call){.graph = graph, .inputs = inputs, .outputs = outputs},
                        error);
}

void run_note_start(const struct run_call *call, int64_t id)
{
    for (size_t i = 0; i < call->graph->info.output_count; i++) {
        const opfuse_port *port = opfuse_output(call->graph, i);
        opfuse_tensor *tensor = call->outputs[i];
        if (tensor && port->is_open) {
            tensor->shaper = id;
            // Submitting prepares one that grows, so the next run need not wait for its shape.
            if (!tensor->grows)
                tensor->shape.rank = NO_SHAPE;
        }
    }
}

static void take_shape(opfuse_tensor *tensor, const opfuse_port *port, bool has_run,
                       const msgpack_object *shapes)
{
    tensor->shaper = 0;
    if (!tree_to_shape(map_get(shapes, port->name), &tensor->shape))
        tensor->shape.rank = NO_SHAPE;
    else if (has_run && tensor->grows)
        tensor->size = (size_t)tensor_bytes(port->dtype, &tensor->shape);
}

void run_note_end(const struct run_call *call, int64_t id, opfuse_status status,
                  const msgpack_object *answer)
{
    opfuse_graph *graph = call->graph;
    bool has_run = status == OPFUSE_OK;
    const msgpack_object *shapes = map_get(answer, "shapes");
    for (size_t i = 0; i < graph->info.output_count; i++) {
        opfuse_tensor *tensor = call->outputs[i];
        if (tensor && tensor->shaper == id)
            take_shape(tensor, opfuse_output(graph, i), has_run, shapes);
        if (tensor && has_run)
            tensor->is_blank = false;
    }
    if (!graph->info.state_count)
        return;
    if (has_run)
        graph->info.state_length = (int)map_int(answer, "state_length", 0);
    if (has_run && call->options.state == OPFUSE_STATE_RESET)
        graph->has_lost_state = false;
    // With no reply, nobody knows whether the state has moved on.
    if (!has_run && !answer)
        graph->has_lost_state = true;
}
