// Checks a `run` request, whichever way it came, and finds its tensors.
#include "base/util.h"
#include "daemon/executor/executor.h"
#include "daemon/memory.h"

#include <inttypes.h>
#include <string.h>

static int compare_ports(const void *left, const void *right)
{
    const struct named_port *a = left;
    const struct named_port *b = right;
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return a->length ? memcmp(a->name, b->name, a->length) : 0;
}

static void index_side(struct named_port *all, int first, const struct plan_port *ports, int count)
{
    for (int i = 0; i < count; i++)
        all[first + i] =
            (struct named_port){ports[i].name, strlen(ports[i].name), first + i, &ports[i]};
    qsort(all + first, (size_t)count, sizeof *all, compare_ports);
}

static struct run *take_run(struct installed_graph *graph)
{
    struct run *run = graph->spare;
    if (run) {
        graph->spare = run->next_spare;
        return run;
    }
    size_t ports = (size_t)graph->inputs + (size_t)graph->outputs;
    run = allocate_one(struct run);
    run->graph = graph;
    run->tensors = allocate(ports, sizeof *run->tensors);
    run->bindings = allocate(ports, sizeof *run->bindings);
    return run;
}

void run_recycle(struct run *run)
{
    run->next_spare = run->graph->spare;
    run->graph->spare = run;
}

void index_ports(struct installed_graph *graph, const struct plan_port *ports, int inputs,
                 int outputs)
{
    graph->inputs = inputs;
    graph->outputs = outputs;
    graph->ports = allocate((size_t)inputs + (size_t)outputs, sizeof *graph->ports);
    index_side(graph->ports, 0, ports, inputs);
    index_side(graph->ports, inputs, ports + inputs, outputs);
    run_recycle(take_run(graph));
}

static bool is_output(const struct run *run, const struct placed_port *tensor)
{
    return tensor->port->index >= run->graph->inputs;
}

static const char *side_of(const struct run *run, const struct placed_port *tensor)
{
    return is_output(run, tensor) ? "output" : "input";
}

static bool check_extent(const struct placed_port *tensor, bool written, struct error *error)
{
    const struct plan_port *port = tensor->port->port;
    int64_t size = (int64_t)tensor->buffer->size;
    if (tensor->offset < 0 || tensor->offset > size - port->bytes)
        return fail(error, ERROR_BAD_REQUEST,
                    "its %" PRId64 " bytes at offset %" PRId64 " lie outside the buffer's %" PRId64,
                    port->bytes, tensor->offset, size);
    if (tensor->offset % (int64_t)dtype_size(port->dtype) != 0)
        return fail(error, ERROR_BAD_REQUEST,
                    "offset %" PRId64 " is not a multiple of the element size, %zu", tensor->offset,
                    dtype_size(port->dtype));
    return !written || tensor->buffer->writable ||
           fail(error, ERROR_BAD_REQUEST, "the buffer is sealed against writing");
}

static bool place_tensor(const struct run *run, struct placed_port *tensor,
                         const msgpack_object *place, struct error *error)
{
    static const char *const keys[] = {"buffer", "offset", NULL};
    int64_t handle;
    if (place->type != MSGPACK_OBJECT_MAP)
        return fail(error, ERROR_BAD_REQUEST, "expected a map of \"buffer\" and \"offset\"");
    if (!refuse_other_keys(place, keys, error) ||
        !required_handle(place, "buffer", &handle, error) ||
        !optional_int(place, "offset", &tensor->offset, error))
        return false;
    tensor->buffer = registry_find(&run->session->buffers, handle);
    if (!tensor->buffer)
        return unknown_handle("buffer", handle, error);
    if (!check_extent(tensor, is_output(run, tensor), error))
        return false;
    if (tensor->port->port->bytes == 0)
        tensor->buffer = NULL;
    return true;
}

// Until the overlap check sorts them, the run's tensors parallel the graph's ports.
static bool place_side(struct run *run, const msgpack_object *request, bool outputs,
                       struct error *error)
{
    const struct installed_graph *graph = run->graph;
    const char *key = outputs ? "outputs" : "inputs";
    const msgpack_object *places = map_get(request, key);
    if (places && places->type != MSGPACK_OBJECT_MAP)
        return fail(error, ERROR_BAD_REQUEST, "\"%s\" must be a map from names to tensors", key);
    for (uint32_t i = 0; places && i < places->via.map.size; i++) {
        const msgpack_object *name = &places->via.map.ptr[i].key;
        struct named_port wanted = {.name = name->via.str.ptr, .length = name->via.str.size};
        const struct named_port *port = bsearch(
            &wanted, graph->ports + (outputs ? graph->inputs : 0),
            (size_t)(outputs ? graph->outputs : graph->inputs), sizeof *port, compare_ports);
        if (!port)
            return fail(error, ERROR_BAD_REQUEST, "\"%.*s\" is not among the graph's %s",
                        STRING_ARGS(name), key);
        struct placed_port *tensor = &run->tensors[port - graph->ports];
        if (!place_tensor(run, tensor, &places->via.map.ptr[i].val, error))
            return fail_in(error, "%s \"%.200s\"", side_of(run, tensor), port->name);
    }
    return true;
}

static int compare_places(const void *left, const void *right)
{
    const struct placed_port *a = left;
    const struct placed_port *b = right;
    if (!a->buffer || !b->buffer)
        return !a->buffer - !b->buffer;
    if (a->buffer->inode != b->buffer->inode)
        return a->buffer->inode < b->buffer->inode ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static int64_t end_of(const struct placed_port *tensor)
{
    return tensor->offset + tensor->port->port->bytes;
}

// In order of address, a tensor that overlaps any earlier one overlaps the one that reaches
// furthest; and an earlier output that is not that one has been refused already.
static bool check_overlaps(struct run *run, int count, struct error *error)
{
    qsort(run->tensors, (size_t)count, sizeof *run->tensors, compare_places);
    const struct placed_port *furthest = NULL;
    for (const struct placed_port *tensor = run->tensors; count-- > 0 && tensor->buffer; tensor++) {
        if (furthest && furthest->buffer->inode != tensor->buffer->inode)
            furthest = NULL;
        if (furthest && tensor->offset < end_of(furthest) &&
            (is_output(run, tensor) || is_output(run, furthest)))
            return fail(error, ERROR_BAD_REQUEST, "%s \"%.200s\" overlaps %s \"%.200s\"",
                        side_of(run, tensor), tensor->port->name, side_of(run, furthest),
                        furthest->port->name);
        if (!furthest || end_of(tensor) > end_of(furthest))
            furthest = tensor;
    }
    return true;
}

static bool place_tensors(struct run *run, const msgpack_object *request, struct error *error)
{
    int count = run->graph->inputs + run->graph->outputs;
    for (int i = 0; i < count; i++)
        run->tensors[i] = (struct placed_port){.port = &run->graph->ports[i]};
    if (!place_side(run, request, false, error) || !place_side(run, request, true, error))
        return false;
    for (const struct placed_port *tensor = run->tensors; tensor < run->tensors + count; tensor++)
        if (!tensor->buffer && tensor->port->port->bytes > 0)
            return fail(error, ERROR_BAD_REQUEST, "%s \"%.200s\" is missing", side_of(run, tensor),
                        tensor->port->name);
    return check_overlaps(run, count, error);
}

static bool read_options(struct run *run, const msgpack_object *request, struct error *error)
{
    int priority = PRIORITY_NORMAL;
    double deadline_ms = -1;
    run->profile = false;
    if (!optional_choice(request, "priority", priority_names, &priority, error) ||
        !optional_span(request, "deadline_ms", &deadline_ms, error) ||
        !optional_bool(request, "profile", &run->profile, error))
        return false;
    run->priority = (enum priority)priority;
    run->deadline_ns = deadline_ms < 0 ? 0 : run->received_ns + (int64_t)(deadline_ms * 1e6);
    return true;
}

bool graph_can_run(const struct installed_graph *graph, struct error *error)
{
    int64_t now_ns = monotonic_ns();
    if (now_ns < graph->refused_until_ns)
        return graph_is_refused(graph->refused_until_ns - now_ns, error);
    if (graph->failure)
        return fail(error, ERROR_DEVICE_LOST,
                    "the graph was lost with the device; load it again: %s",
                    graph->failure->message);
    return true;
}

struct run *run_from_request(struct session *session, const msgpack_object *request,
                             int64_t received_ns, struct error *error)
{
    static const char *const keys[] = {"id",       "method",      "graph",   "inputs", "outputs",
                                       "priority", "deadline_ms", "profile", NULL};
    int64_t handle;
    if (!refuse_other_keys(request, keys, error) ||
        !required_handle(request, "graph", &handle, error))
        return NULL;
    struct installed_graph *graph = registry_find(&session->graphs, handle);
    if (!graph || graph->load_call) {
        unknown_handle("graph", handle, error);
        return NULL;
    }
    if (!graph_can_run(graph, error))
        return NULL;
    struct run *run = take_run(graph);
    run->session = session;
    run->received_ns = received_ns;
    run->device_ns = 0;
    if (read_options(run, request, error) && place_tensors(run, request, error))
        return run;
    run_recycle(run);
    return NULL;
}
