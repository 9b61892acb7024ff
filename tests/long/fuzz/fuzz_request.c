// A client's bytes, from the socket to a checked `load` or `run`. Each input is sent as one frame,
// read both as a short and as a long one, and then as a raw stream.
#include "base/util.h"
#include "daemon/executor/run_request.h"
#include "daemon/front/intake.h"
#include "daemon/memory.h"
#include "tests/long/fuzz/fuzz.h"

#include <arpa/inet.h>
#include <assert.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { BUFFERS = 4, MAX_INPUT_BYTES = 1 << 15, PIECES = 3, OPEN = -1, MAX_TENSOR_BYTES = 1 << 20 };
enum { FIXED_GRAPH = 1, OPEN_GRAPH = 6 };

// The first two are one memfd, and the last is a dma-buf.
static struct mapped_buffer buffers[BUFFERS] = {
    {.size = 256, .identity.inode = 1, .dma_buf = -1, .writable = true},
    {.size = 512, .identity.inode = 1, .dma_buf = -1, .writable = true},
    {.size = 130, .identity.inode = 2, .dma_buf = -1, .writable = true},
    {.size = 64, .identity.inode = 3, .dma_buf = 0}};
static struct executor executor;
static struct session session = {.executor = &executor};

static void put_port(struct message *result, const char *key, const char *name, enum dtype dtype,
                     struct shape shape)
{
    open_map(result, NULL);
    put_string(result, key, name);
    put_string(result, "dtype", dtype_name(dtype));
    if (shape_count(&shape) >= 0)
        put_int(result, "bytes", shape_count(&shape) * (int64_t)dtype_size(dtype));
    open_array(result, "shape");
    for (int axis = 0; axis < shape.rank; axis++)
        put_int(result, NULL, shape.dims[axis]);
    close_nested(result);
    close_nested(result);
}

// `rows` may be OPEN, and the graph then has state too.
static void add_graph(int64_t handle, int64_t rows)
{
    static struct message result;
    static struct decoded decoded;
    message_start(&result);
    open_array(&result, "inputs");
    put_port(&result, "name", "a", DTYPE_F32, SHAPE(rows, 4));
    put_port(&result, "name", "b", DTYPE_U8, SHAPE(3));
    put_port(&result, "name", "empty", DTYPE_F32, SHAPE(0, rows, rows));
    close_nested(&result);
    open_array(&result, "outputs");
    put_port(&result, "name", "y", DTYPE_I64, SHAPE(rows, 4));
    put_port(&result, "name", "z", DTYPE_F16, SHAPE(1));
    close_nested(&result);
    open_array(&result, "state");
    if (rows == OPEN)
        put_port(&result, "input", "h", DTYPE_F32, SHAPE(rows, 2));
    if (!message_finish(&result) || !decode_map(&decoded, message_body(&result),
                                                message_body_size(&result), 0, &(struct error){0}))
        abort();
    struct installed_graph *graph = allocate_one(struct installed_graph);
    graph->ports = ports_read(&graph->memory, &decoded.root);
    registry_add(&session.graphs, handle, graph);
}

static void set_up(void)
{
    config_defaults(&executor.config);
    executor.config.tensor_bytes = MAX_TENSOR_BYTES;
    add_graph(FIXED_GRAPH, 4);
    add_graph(OPEN_GRAPH, OPEN);
    for (int i = 0; i < BUFFERS; i++)
        registry_add(&session.buffers, 2 + i, &buffers[i]);
}

static bool overlap(const struct placed_port *a, const struct placed_port *b)
{
    return a != b && b->buffer && a->buffer->identity.inode == b->buffer->identity.inode &&
           a->offset < b->offset + b->bytes && b->offset < a->offset + a->bytes;
}

static int64_t bytes_of(const struct run *run, const struct placed_port *input)
{
    if (!input->plane.rows)
        return input->bytes;
    int64_t bytes = 0;
    each_placed (tensor, run)
        bytes += tensor->port == input->port ? plane_bytes(tensor->plane) : 0;
    return bytes;
}

// The sanitizer sees any overflow here.
static void check_shape(const struct run *run, const struct placed_port *input)
{
    const struct plan_port *port = &input->port->port;
    const struct shape *shape = &run->shapes[input->port - run->graph->ports.items];
    if (shape->rank == NO_SHAPE) {
        assert(port->is_state || (!port->open_axes && bytes_of(run, input) == port->bytes));
        return;
    }
    assert(shape->rank == port->shape.rank);
    int64_t bytes = (int64_t)dtype_size(port->dtype);
    for (int axis = 0; axis < shape->rank; axis++) {
        assert(shape->dims[axis] >= 0);
        assert(port->shape.dims[axis] == OPEN || port->shape.dims[axis] == shape->dims[axis]);
        bytes *= shape->dims[axis];
    }
    assert(bytes == bytes_of(run, input) && bytes <= MAX_TENSOR_BYTES);
}

static void check_tensor(const struct run *run, const struct placed_port *tensor)
{
    const struct plan_port *port = &tensor->port->port;
    bool is_placed =
        !run->only_prepares && !port->is_state && (tensor->is_given || !tensor->is_output);
    assert((tensor->buffer != NULL) == (is_placed && tensor->bytes != 0));
    if (!tensor->is_output)
        check_shape(run, tensor);
    if (!tensor->buffer)
        return;
    assert(tensor->offset >= 0 && tensor->bytes > 0);
    assert(tensor->offset + tensor->bytes <= (int64_t)tensor->buffer->size);
    assert(!tensor->plane.rows ||
           (tensor->plane.offset == tensor->offset && plane_span(tensor->plane) == tensor->bytes));
    assert(!tensor->is_output || tensor->offset % (int64_t)dtype_size(port->dtype) == 0);
    for (int i = 0; tensor->is_output && i < run->tensor_count; i++)
        assert(tensor->buffer->writable && !overlap(tensor, &run->tensors[i]));
}

// Runs are used again, so each meets the sizes that the last one left.
static bool serve(const struct request *request, struct error *error)
{
    struct load_options options;
    if (!string_is(request->method, "run"))
        return load_options_read(&options, request, error);
    struct run *run = run_from_request(&session, request->map, 0, error);
    for (int i = 0; run && i < run->tensor_count; i++)
        check_tensor(run, &run->tensors[i]);
    if (run)
        run_recycle(run);
    return run;
}

// Whatever was asked, the reply must be well formed.
static bool answer(struct intake *intake, const struct frame_reader *reader)
{
    static struct decoded decoded;
    static struct message reply;
    struct request request;
    struct error error;
    bool ok = intake_finish(intake, reader, &decoded, &request, &error) && serve(&request, &error);
    reply_start(&reply, &request.id, ok ? NULL : &error);
    bool is_well_formed =
        message_finish(&reply) &&
        decode_map(&decoded, message_body(&reply), message_body_size(&reply), 0, &error);
    assert(is_well_formed);
    intake_reset(intake);
    return ok;
}

// Returns how many requests were accepted.
static int feed(const uint8_t *bytes, size_t size, size_t spill_bytes)
{
    int pair[2], accepted = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) != 0)
        abort();
    struct account account = {.limits = executor.config.limits[SCOPE_CONNECTION]};
    struct intake intake = {.config = &executor.config, .account = &account};
    struct frame_reader reader = {.max_bytes = 1 << 20, .spill_bytes = spill_bytes};
    enum frame_status status = FRAME_WAITING;
    for (size_t piece = 0; piece < PIECES && status == FRAME_WAITING; piece++) {
        size_t from = size * piece / PIECES;
        socket_send(pair[0], bytes + from, size * (piece + 1) / PIECES - from, NULL, 0);
        struct error error;
        while ((status = frame_read_step(&reader, pair[1], &error)) <= FRAME_PARTIAL) {
            intake_advance(&intake, &reader);
            accepted += status == FRAME_READY && answer(&intake, &reader);
        }
    }
    intake_reset(&intake);
    assert(account.used[RESOURCE_REQUEST_BYTES] == 0);
    frame_reader_free(&reader);
    close(pair[0]);
    close(pair[1]);
    return accepted;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static uint8_t frame[FRAME_HEADER_BYTES + MAX_INPUT_BYTES];
    if (!session.graphs.count)
        set_up();
    if (size > MAX_INPUT_BYTES)
        return -1;
    memcpy(frame, &(uint32_t){htonl((uint32_t)size)}, FRAME_HEADER_BYTES);
    memcpy(frame + FRAME_HEADER_BYTES, bytes, size);
    // A long frame's graph is left to the helper, so only a short one's is refused for its keys.
    int as_short = feed(frame, FRAME_HEADER_BYTES + size, 0);
    int as_long = feed(frame, FRAME_HEADER_BYTES + size, 1);
    assert(as_long >= as_short);
    feed(bytes, size, 64);
    return 0;
}
