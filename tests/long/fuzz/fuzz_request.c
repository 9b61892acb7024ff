// A client's bytes, from the socket to a checked `load` or `run`. Each input is sent as one frame,
// read both as a short and as a long one, and then as a raw stream.
#include "base/util.h"
#include "daemon/executor/executor.h"
#include "daemon/front/intake.h"
#include "tests/long/fuzz/fuzz.h"

#include <arpa/inet.h>
#include <assert.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { INPUTS = 3, PORTS = 5, BUFFERS = 4, MAX_INPUT_BYTES = 1 << 15, PIECES = 3 };

static struct plan_port ports[PORTS] = {{"a", DTYPE_F32, {0}, 64},
                                        {"b", DTYPE_U8, {0}, 3},
                                        {"empty", DTYPE_F32, {0}, 0},
                                        {"y", DTYPE_I64, {0}, 128},
                                        {"z", DTYPE_F16, {0}, 2}};
// The first two are one memfd.
static struct mapped_buffer buffers[BUFFERS] = {{.size = 256, .inode = 1, .writable = true},
                                                {.size = 512, .inode = 1, .writable = true},
                                                {.size = 130, .inode = 2, .writable = true},
                                                {.size = 64, .inode = 3}};
static struct installed_graph graph;
static struct session session;
static struct config config;

static void set_up(void)
{
    config_defaults(&config);
    index_ports(&graph, ports, INPUTS, PORTS - INPUTS);
    registry_add(&session.graphs, 1, &graph);
    for (int i = 0; i < BUFFERS; i++)
        registry_add(&session.buffers, 2 + i, &buffers[i]);
}

static bool overlap(const struct placed_port *a, const struct placed_port *b)
{
    return a != b && b->buffer && a->buffer->inode == b->buffer->inode &&
           a->offset < b->offset + b->port->port->bytes &&
           b->offset < a->offset + a->port->port->bytes;
}

static void check_tensor(const struct run *run, const struct placed_port *tensor)
{
    const struct plan_port *port = tensor->port->port;
    assert((tensor->buffer != NULL) == (port->bytes > 0));
    if (!tensor->buffer)
        return;
    assert(tensor->offset >= 0 && tensor->offset + port->bytes <= (int64_t)tensor->buffer->size);
    assert(tensor->offset % (int64_t)dtype_size(port->dtype) == 0);
    for (int i = 0; tensor->port->index >= INPUTS && i < PORTS; i++)
        assert(tensor->buffer->writable && !overlap(tensor, &run->tensors[i]));
}

static bool serve(const struct request *request, struct error *error)
{
    struct load_options options;
    if (!string_is(request->method, "run"))
        return load_options_read(&options, request, error);
    struct run *run = run_from_request(&session, request->map, 0, error);
    for (int i = 0; run && i < PORTS; i++)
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
    struct account account = {.limits = config.limits[SCOPE_CONNECTION]};
    struct intake intake = {.config = &config, .account = &account};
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
    if (!graph.ports)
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
