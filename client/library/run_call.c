// The calls that run a graph, and what they do first so that the run can succeed.
#include "base/util.h"
#include "client/library/client.h"

static opfuse_tensor *own_tensor(const struct run_call *call, opfuse_tensor *const *tensors,
                                 size_t index)
{
    opfuse_tensor *tensor = tensors ? tensors[index] : NULL;
    return tensor && tensor->client == call->graph->client ? tensor : NULL;
}

// Whether the request depends on how the runs in flight end.
static bool awaits_results(const struct run_call *call)
{
    const opfuse_graph *graph = call->graph;
    bool awaits = graph->has_lost_state || (call->prepares && graph->info.state_count);
    for (size_t i = 0; i < graph->info.input_count; i++) {
        const opfuse_tensor *tensor = own_tensor(call, call->inputs, i);
        awaits |=
            tensor && (tensor->is_blank || (tensor->shaper && tensor->shape.rank == NO_SHAPE));
    }
    return awaits;
}

// Without `shapes`, a tensor that has proved too small has the shape that it could not hold.
static bool find_shape(const msgpack_object *shapes, const opfuse_port *port,
                       const opfuse_tensor *tensor, struct shape *shape)
{
    if (shapes)
        return tree_to_shape(map_get(shapes, port->name), shape);
    *shape = tensor->shape;
    return tensor->grows && shape->rank != NO_SHAPE &&
           tensor_bytes(port->dtype, shape) > (int64_t)tensor->room;
}

// Of the fixed outputs, and of the open ones that `shapes` names.
static bool shape_outputs(const struct run_call *call, const msgpack_object *shapes,
                          struct error *error)
{
    for (size_t i = 0; i < call->graph->info.output_count; i++) {
        const opfuse_port *port = opfuse_output(call->graph, i);
        opfuse_tensor *tensor = own_tensor(call, call->outputs, i);
        struct shape shape = port_shape(port);
        if (!tensor || (port->is_open && !find_shape(shapes, port, tensor, &shape)))
            continue;
        if (shape_count(&shape) < 0)
            tensor->shape.rank = NO_SHAPE; // only the run can tell
        else if (!tensor_set_shape(tensor, port->dtype, &shape, error))
            return fail_in(error, "output '%s'", port->name);
    }
    return true;
}

static bool has_growing_output(const struct run_call *call)
{
    for (size_t i = 0; i < call->graph->info.output_count; i++) {
        const opfuse_tensor *tensor = own_tensor(call, call->outputs, i);
        if (tensor && tensor->grows && opfuse_output(call->graph, i)->is_open)
            return true;
    }
    return false;
}

// On the socket, where it does not queue behind the runs in flight.
static bool ask_shapes(const struct run_call *call, struct reply *reply, struct error *error)
{
    struct link *link = &call->graph->client->link;
    return link_check(link, false, error) && call_request(call, error) &&
           link_call(link, -1, reply, error);
}

// A second load holds the weights that the plan lacks, until the graph itself does.
static int64_t load_second(const struct run_call *call, const struct reply *reply,
                           struct error *error)
{
    const msgpack_object *example = map_get(reply->error, "example");
    return error->code == ERROR_NEEDS_FILES && example && call->graph->recipe
               ? graph_load_example(call->graph, example, error)
               : -1;
}

static bool ask_with_files(const struct run_call *call, struct reply *reply, struct error *error)
{
    int64_t second = load_second(call, reply, error);
    bool ok = second >= 0 && ask_shapes(call, reply, error);
    link_release(&call->graph->client->link, "unload", "graph", second);
    return ok;
}

static bool prepare(struct run_call call, struct error *error)
{
    struct reply reply = {0};
    call.prepares = true;
    if (awaits_results(&call))
        runs_settle(call.graph->client);
    bool ok = (ask_shapes(&call, &reply, error) || ask_with_files(&call, &reply, error)) &&
              shape_outputs(&call, map_get(reply.result, "shapes"), error);
    reply_free(&reply);
    return ok;
}

static bool begin(struct run_call *call, const opfuse_run_options *options, struct error *error)
{
    if (!options_copy(&call->options, sizeof call->options, options, error))
        return false;
    if (awaits_results(call))
        runs_settle(call->graph->client);
    return shape_outputs(call, NULL, error);
}

static int64_t start_deadline(const struct run_call *call)
{
    return call->options.deadline_ms > 0 ? monotonic_ns() : 0;
}

// A deadline counts from the caller's call, and not from each of its requests.
static bool shorten_deadline(struct run_call *call, int64_t *since_ns, struct error *error)
{
    if (!*since_ns)
        return true;
    int64_t now = monotonic_ns();
    call->options.deadline_ms -= (double)(now - *since_ns) / 1e6;
    *since_ns = now;
    return call->options.deadline_ms > 0 ||
           fail(error, ERROR_DEADLINE_EXCEEDED, "the deadline passed while the run was prepared");
}

// A run may lack a plan for its sizes, and then one for its data.
static opfuse_status execute_with_files(struct run_call *call, int64_t *since_ns,
                                        struct error *error)
{
    enum { MOST_LOADS = 4 };
    opfuse_client *client = call->graph->client;
    opfuse_status status = runs_execute(call);
    for (int loads = 0; status == OPFUSE_NEEDS_FILES && loads < MOST_LOADS; loads++) {
        int64_t second = load_second(call, &client->runs.reply, error);
        bool ok = second >= 0 && shorten_deadline(call, since_ns, error);
        status = ok ? runs_execute(call) : status_of(false, client);
        link_release(&client->link, "unload", "graph", second);
        if (!ok)
            break;
    }
    return status;
}

opfuse_status opfuse_run(opfuse_graph *graph, opfuse_tensor *const *inputs,
                         opfuse_tensor *const *outputs, const opfuse_run_options *options)
{
    struct run_call call = {.graph = graph, .inputs = inputs, .outputs = outputs};
    struct error *error = last_error();
    if (!begin(&call, options, error))
        return status_of(false, graph->client);
    int64_t since_ns = start_deadline(&call);
    opfuse_status status = execute_with_files(&call, &since_ns, error);
    if (status != OPFUSE_TOO_SMALL || !has_growing_output(&call))
        return status;
    bool ok = shape_outputs(&call, NULL, error) && shorten_deadline(&call, &since_ns, error);
    return ok ? execute_with_files(&call, &since_ns, error) : status_of(false, graph->client);
}

opfuse_status opfuse_prepare(opfuse_graph *graph, opfuse_tensor *const *inputs,
                             opfuse_tensor *const *outputs, const opfuse_run_options *options)
{
    struct run_call call = {.graph = graph, .inputs = inputs, .outputs = outputs};
    struct error *error = last_error();
    return status_of(begin(&call, options, error) && prepare(call, error), graph->client);
}

opfuse_status opfuse_submit(opfuse_graph *graph, opfuse_tensor *const *inputs,
                            opfuse_tensor *const *outputs, const opfuse_run_options *options,
                            void *tag)
{
    struct run_call call = {.graph = graph, .inputs = inputs, .outputs = outputs};
    struct error *error = last_error();
    bool ok = begin(&call, options, error);
    // To send it again once it has proved too small would put it behind later runs.
    if (ok && has_growing_output(&call)) {
        int64_t since_ns = start_deadline(&call);
        ok = prepare(call, error) && shorten_deadline(&call, &since_ns, error);
    }
    return ok ? runs_submit(&call, tag) : status_of(false, graph->client);
}
