#include "daemon/executor/run_request.h"

#include "base/util.h"
#include "daemon/executor/planes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *side_of(const struct placed_port *tensor)
{
    return tensor->is_output ? "output" : "input";
}

static bool check_extent(const struct placed_port *tensor, struct error *error)
{
    int64_t size = (int64_t)tensor->buffer->size;
    size_t element = dtype_size(tensor->port->port.dtype);
    if (tensor->offset < 0 || tensor->offset > size - tensor->bytes)
        return fail(error, ERROR_BAD_REQUEST,
                    "its %" PRId64 " bytes at offset %" PRId64 " lie outside the buffer's %" PRId64,
                    tensor->bytes, tensor->offset, size);
    if (tensor->offset % (int64_t)element != 0)
        return fail(error, ERROR_BAD_REQUEST,
                    "offset %" PRId64 " is not a multiple of the element size, %zu", tensor->offset,
                    element);
    if (tensor->is_output && tensor->buffer->dma_buf >= 0)
        return fail(error, ERROR_UNSUPPORTED, "a dma-buf serves only for inputs");
    return !tensor->is_output || tensor->buffer->writable ||
           fail(error, ERROR_BAD_REQUEST, "the buffer is sealed against writing");
}

static bool read_dimensions(const msgpack_object *list, struct shape *shape, struct error *error)
{
    bool ok = list->type == MSGPACK_OBJECT_ARRAY && list->via.array.size <= MAX_RANK;
    shape->rank = ok ? (int)list->via.array.size : 0;
    for (int axis = 0; ok && axis < shape->rank; axis++)
        ok = as_int(&list->via.array.ptr[axis], &shape->dims[axis]);
    return ok || fail(error, ERROR_BAD_REQUEST,
                      "\"shape\" must be a list of a signed 64-bit integer for each dimension");
}

static bool read_shape(struct run *run, struct placed_port *tensor, const msgpack_object *place,
                       struct error *error)
{
    const struct plan_port *port = &tensor->port->port;
    const msgpack_object *dimensions = map_get(place, "shape");
    struct shape *shape = &run->shapes[tensor - run->tensors];
    if (!dimensions)
        return (!port->open_axes && !port->is_state) ||
               fail(error, ERROR_BAD_REQUEST, "\"shape\" must be given");
    return read_dimensions(dimensions, shape, error) &&
           port_takes(port, shape, run->session->executor->config.tensor_bytes, &tensor->bytes,
                      error);
}

static bool read_room(const struct run *run, struct placed_port *tensor,
                      const msgpack_object *place, struct error *error)
{
    if (run->graph->ports.are_open && !run->only_prepares && !map_get(place, "bytes"))
        return fail(error, ERROR_BAD_REQUEST, "\"bytes\" must be given, since its shape is open");
    return optional_int(place, "bytes", &tensor->bytes, error) &&
           (tensor->bytes >= 0 || fail(error, ERROR_BAD_REQUEST, "\"bytes\" is negative"));
}

static bool find_memory(struct run *run, struct placed_port *tensor, const msgpack_object *place,
                        struct error *error)
{
    int64_t handle;
    if (map_get(place, "planes"))
        return planes_place(run, tensor, place, error);
    if (tensor->bytes == 0 && !map_get(place, "buffer"))
        return true;
    if (!required_handle(place, "buffer", &handle, error) ||
        !optional_int(place, "offset", &tensor->offset, error))
        return false;
    tensor->buffer = registry_find(&run->session->buffers, handle);
    if (!tensor->buffer)
        return unknown_handle("buffer", handle, error);
    if (!check_extent(tensor, error))
        return false;
    if (tensor->bytes == 0)
        tensor->buffer = NULL;
    return true;
}

static bool place_tensor(struct run *run, struct placed_port *tensor, const msgpack_object *place,
                         struct error *error)
{
    static const char *const input_keys[] = {"buffer", "offset", "shape", "planes", NULL};
    static const char *const output_keys[] = {"buffer", "offset", "bytes", NULL};
    static const char *const state_keys[] = {"shape", NULL};
    tensor->is_given = true;
    if (place->type != MSGPACK_OBJECT_MAP)
        return fail(error, ERROR_BAD_REQUEST, "expected a map of \"buffer\" and \"offset\"");
    if (tensor->port->port.is_state)
        return (refuse_other_keys(place, state_keys, error) || fail_in(error, "it is a state")) &&
               read_shape(run, tensor, place, error);
    return refuse_other_keys(place, tensor->is_output ? output_keys : input_keys, error) &&
           (tensor->is_output ? read_room(run, tensor, place, error)
                              : read_shape(run, tensor, place, error)) &&
           (run->only_prepares || find_memory(run, tensor, place, error));
}

// Until the overlap check sorts them, the run's tensors parallel the graph's ports.
static bool place_side(struct run *run, const msgpack_object *request, bool outputs,
                       struct error *error)
{
    const struct ports *ports = &run->graph->ports;
    const char *key = outputs ? "outputs" : "inputs";
    const msgpack_object *places = map_get(request, key);
    if (places && places->type != MSGPACK_OBJECT_MAP)
        return fail(error, ERROR_BAD_REQUEST, "\"%s\" must be a map from names to tensors", key);
    for (uint32_t i = 0; places && i < places->via.map.size; i++) {
        const msgpack_object *name = &places->via.map.ptr[i].key;
        const struct named_port *port =
            ports_find(ports, outputs, name->via.str.ptr, name->via.str.size);
        if (!port)
            return fail(error, ERROR_BAD_REQUEST, "\"%.*s\" is not among the graph's %s",
                        STRING_ARGS(name), key);
        struct placed_port *tensor = &run->tensors[port - ports->items];
        if (!place_tensor(run, tensor, &places->via.map.ptr[i].val, error))
            return fail_in(error, "%s \"%.200s\"", side_of(tensor), port->port.name);
    }
    return true;
}

static int compare_buffers(const struct placed_port *a, const struct placed_port *b)
{
    return memcmp(&a->buffer->identity, &b->buffer->identity, sizeof a->buffer->identity);
}

static int compare_places(const void *left, const void *right)
{
    const struct placed_port *a = left;
    const struct placed_port *b = right;
    if (!a->buffer || !b->buffer)
        return !a->buffer - !b->buffer;
    int order = compare_buffers(a, b);
    return order ? order : (a->offset > b->offset) - (a->offset < b->offset);
}

static int64_t end_of(const struct placed_port *tensor)
{
    return tensor->offset + tensor->bytes;
}

// In order of address, a tensor that overlaps any earlier one overlaps the one that reaches
// furthest; and an earlier output that is not that one has been refused already.
static bool check_overlaps(struct run *run, struct error *error)
{
    qsort(run->tensors, (size_t)run->tensor_count, sizeof *run->tensors, compare_places);
    const struct placed_port *furthest = NULL;
    each_placed (tensor, run) {
        if (furthest && compare_buffers(furthest, tensor) != 0)
            furthest = NULL;
        if (furthest && tensor->offset < end_of(furthest) &&
            (tensor->is_output || furthest->is_output))
            return fail(error, ERROR_BAD_REQUEST, "%s \"%.200s\" overlaps %s \"%.200s\"",
                        side_of(tensor), tensor->port->port.name, side_of(furthest),
                        furthest->port->port.name);
        if (!furthest || end_of(tensor) > end_of(furthest))
            furthest = tensor;
    }
    return true;
}

static bool is_missing(const struct run *run, const struct placed_port *input)
{
    const struct plan_port *port = &input->port->port;
    return !input->is_given && !port->is_state &&
           (port->open_axes || (port->bytes > 0 && !run->only_prepares));
}

static bool place_tensors(struct run *run, const msgpack_object *request, struct error *error)
{
    const struct ports *ports = &run->graph->ports;
    run->tensor_count = ports->count;
    for (int i = 0; i < ports->count; i++)
        run->tensors[i] = (struct placed_port){.port = &ports->items[i],
                                               .bytes = ports->items[i].port.bytes,
                                               .is_output = i >= ports->inputs};
    for (int i = 0; i < ports->inputs; i++)
        run->shapes[i].rank = NO_SHAPE;
    if (!place_side(run, request, false, error) || !place_side(run, request, true, error))
        return false;
    for (int i = 0; i < ports->inputs; i++)
        if (is_missing(run, &run->tensors[i]))
            return fail(error, ERROR_BAD_REQUEST, "input \"%.200s\" is missing",
                        ports->items[i].port.name);
    return check_overlaps(run, error);
}

static bool read_state_options(struct run *run, const msgpack_object *request, struct error *error)
{
    run->keep = -1;
    if (!optional_bool(request, "reset", &run->resets, error) ||
        !optional_int(request, "keep", &run->keep, error))
        return false;
    if (run->keep < 0 && map_get(request, "keep"))
        return fail(error, ERROR_BAD_REQUEST, "\"keep\" is negative");
    return run->graph->ports.states || (!run->resets && run->keep < 0) ||
           fail(error, ERROR_BAD_REQUEST, "\"%s\" is for a graph that was loaded with \"state\"",
                run->resets ? "reset" : "keep");
}

static bool read_options(struct run *run, const msgpack_object *request, struct error *error)
{
    int priority = PRIORITY_NORMAL;
    double deadline_ms = -1;
    if (!optional_choice(request, "priority", priority_names, &priority, error) ||
        !optional_span(request, "deadline_ms", &deadline_ms, error) ||
        !optional_bool(request, "profile", &run->profile, error) ||
        !optional_bool(request, "prepare", &run->only_prepares, error))
        return false;
    run->priority = (enum priority)priority;
    run->deadline_ns = deadline_ms < 0 ? 0 : run->received_ns + (int64_t)(deadline_ms * 1e6);
    return read_state_options(run, request, error);
}

bool graph_can_run(const struct installed_graph *graph, struct error *error)
{
    int64_t now_ns = monotonic_ns();
    if (now_ns < graph->refused_until_ns)
        return graph_is_refused(graph->refused_until_ns - now_ns, error);
    if (graph->first.failure)
        return fail(error, ERROR_DEVICE_LOST,
                    "the graph was lost with the device; load it again: %s",
                    graph->first.failure->message);
    return true;
}

struct run *run_from_request(struct session *session, const msgpack_object *request,
                             int64_t received_ns, struct error *error)
{
    static const char *const keys[] = {"id",      "method",   "graph",       "inputs",
                                       "outputs", "priority", "deadline_ms", "profile",
                                       "prepare", "reset",    "keep",        NULL};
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
    struct run *run = run_take(graph);
    run->session = session;
    run->received_ns = received_ns;
    if (read_options(run, request, error) && place_tensors(run, request, error))
        return run;
    run_recycle(run);
    return NULL;
}
