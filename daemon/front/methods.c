#include "daemon/front/methods.h"

#include "base/util.h"
#include "daemon/front/calls.h"
#include "daemon/front/loads.h"
#include "daemon/front/queue.h"
#include "daemon/front/service.h"
#include "daemon/front/status.h"
#include "daemon/front/supervisor.h"
#include "daemon/receive.h"

static void relay_answer(struct call *call, const msgpack_object *result, const struct error *error)
{
    struct message *reply = ticket_start(&call->ticket, error);
    static const char *const details[] = {"shapes", "example"};
    for (size_t i = 0; error && i < COUNT_OF(details); i++)
        if (map_get(result, details[i]))
            put_object(reply, details[i], map_get(result, details[i]));
    put_entries(reply, error ? NULL : result);
    ticket_send(&call->ticket);
}

static bool has_room_for_a_call(const struct ticket *ticket, struct error *error)
{
    const struct connection *connection = ticket->connection;
    return account_fits(&connection->account, RESOURCE_QUEUED_RUNS, 1, error) &&
           account_fits(&connection->account, RESOURCE_REQUEST_BYTES,
                        (int64_t)connection->link->reader.size, error);
}

static void answer_hello(struct call *call, const msgpack_object *result, const struct error *error)
{
    (void)result;
    struct message *reply = ticket_start(&call->ticket, error);
    if (!error)
        put_hello(reply, call->ticket.connection);
    ticket_send(&call->ticket);
}

static bool serve_hello(const struct ticket *ticket, const struct request *request,
                        struct error *error)
{
    int64_t version = PROTOCOL_VERSION;
    if (!optional_int(request->map, "version", &version, error))
        return false;
    if (version != PROTOCOL_VERSION)
        return fail(error, ERROR_UNSUPPORTED, "this daemon speaks version %d, not %lld",
                    PROTOCOL_VERSION, (long long)version);
    if (executor_is_open()) {
        answer_hello(&(struct call){.ticket = *ticket}, NULL, NULL);
        return true;
    }
    if (!has_room_for_a_call(ticket, error))
        return false;
    struct call *call = call_new(ticket, "hello");
    call->on_answer = answer_hello;
    call_submit(call, NO_CARGO);
    return true;
}

static void reply_attached(const struct ticket *ticket, struct client_buffer *buffer)
{
    struct message *reply = ticket_start(ticket, NULL);
    buffer->state = HANDLE_OPEN;
    put_int(reply, "buffer", buffer->handle);
    if (!buffer->is_file)
        put_int(reply, "size", buffer->size);
    ticket_send(ticket);
}

static void answer_attach(struct call *call, const msgpack_object *result,
                          const struct error *error)
{
    (void)result;
    if (!error) {
        reply_attached(&call->ticket, call->subject);
        return;
    }
    handles_remove_buffer(call->ticket.connection, call->subject);
    ticket_answer(&call->ticket, NULL, error);
}

static void submit_buffer(const struct ticket *ticket, const char *op, struct client_buffer *buffer)
{
    struct call *call = call_new(ticket, op);
    call->subject = buffer;
    call->on_answer = answer_attach;
    call_submit(call, handles_describe_buffer(buffer, &call->order));
}

static bool serve_attach(const struct ticket *ticket, const struct request *request,
                         struct error *error)
{
    bool is_file = false;
    if (!optional_bool(request->map, "file", &is_file, error))
        return false;
    struct descriptor *file = (is_file ? ticket_take_file : ticket_take_descriptor)(ticket, error);
    struct client_buffer *buffer =
        file ? handles_add_buffer(ticket->connection, file, is_file, error) : NULL;
    descriptor_release(file);
    if (!buffer)
        return false;
    if (is_file) {
        reply_attached(ticket, buffer);
        return true;
    }
    submit_buffer(ticket, "attach", buffer);
    return true;
}

static bool allocate_now(const struct ticket *ticket, int64_t bytes, struct error *error)
{
    if (bytes > service.target.max_buffer_bytes)
        return fail(error, ERROR_LIMIT_EXCEEDED, "the device's largest buffer is %lld bytes",
                    (long long)service.target.max_buffer_bytes);
    struct client_buffer *buffer = handles_add_device_buffer(ticket->connection, bytes, error);
    if (buffer)
        submit_buffer(ticket, "allocate", buffer);
    return buffer;
}

static void allocate_later(struct call *call, const msgpack_object *result,
                           const struct error *error)
{
    (void)result;
    struct error refusal;
    if (error || !allocate_now(&call->ticket, call->bytes, &refusal))
        ticket_answer(&call->ticket, NULL, error ? error : &refusal);
}

// The limits are known only once the device is open.
static bool serve_allocate(const struct ticket *ticket, const struct request *request,
                           struct error *error)
{
    int64_t bytes = map_int(request->map, "bytes", -1);
    if (bytes < 0)
        return fail(error, ERROR_BAD_REQUEST, "\"bytes\" must be given, as an integer from 0 up");
    if (executor_is_open())
        return allocate_now(ticket, bytes, error);
    if (!has_room_for_a_call(ticket, error))
        return false;
    struct call *call = call_new(ticket, "hello");
    call->bytes = bytes;
    call->on_answer = allocate_later;
    call_submit(call, NO_CARGO);
    return true;
}

static void reply_detached(const struct ticket *ticket, struct client_buffer *buffer)
{
    buffer->state = HANDLE_CLOSED;
    handles_sweep(ticket->connection, queue_oldest(ticket->connection));
    ticket_answer(ticket, NULL, NULL);
}

// Closing cannot fail: a handle that the executor could not hear of is not restored.
static void answer_detach(struct call *call, const msgpack_object *result,
                          const struct error *error)
{
    (void)result, (void)error;
    reply_detached(&call->ticket, call->subject);
}

static bool serve_detach(const struct ticket *ticket, const struct request *request,
                         struct error *error)
{
    int64_t handle;
    if (!required_handle(request->map, "buffer", &handle, error))
        return false;
    struct client_buffer *buffer = registry_find(&ticket->connection->buffers, handle);
    if (!buffer || buffer->state != HANDLE_OPEN)
        return unknown_handle("buffer", handle, error);
    buffer->closed_at = ++service.serial;
    if (buffer->is_file) {
        reply_detached(ticket, buffer);
        return true;
    }
    struct call *call = call_new(ticket, "detach");
    buffer->state = HANDLE_CLOSING;
    put_int(&call->order, "handle", handle);
    call->subject = buffer;
    call->on_answer = answer_detach;
    call_submit(call, NO_CARGO);
    return true;
}

static void answer_unload(struct call *call, const msgpack_object *result,
                          const struct error *error)
{
    (void)result, (void)error;
    handles_remove_graph(call->ticket.connection, call->subject);
    ticket_answer(&call->ticket, NULL, NULL);
}

static bool serve_unload(const struct ticket *ticket, const struct request *request,
                         struct error *error)
{
    int64_t handle;
    if (!required_handle(request->map, "graph", &handle, error))
        return false;
    struct loaded_graph *graph = registry_find(&ticket->connection->graphs, handle);
    if (!graph || graph->state != HANDLE_OPEN)
        return unknown_handle("graph", handle, error);
    graph->state = HANDLE_CLOSING;
    struct call *call = call_new(ticket, "unload");
    put_int(&call->order, "handle", handle);
    call->subject = graph;
    call->on_answer = answer_unload;
    call_submit(call, NO_CARGO);
    return true;
}

// The executor checks the request, as it does one from a channel.
static bool serve_run(const struct ticket *ticket, const struct request *request,
                      struct error *error)
{
    if (!has_room_for_a_call(ticket, error)) {
        service.counters.runs_busy++;
        return false;
    }
    struct call *call = call_new(ticket, "run");
    put_int(&call->order, "received", monotonic_ns());
    put_object(&call->order, "request", request->map);
    const struct loaded_graph *graph =
        registry_find(&ticket->connection->graphs, map_int(request->map, "graph", 0));
    call->has_state = graph && graph->has_state;
    call->is_run = true;
    call->on_answer = relay_answer;
    call_submit(call, NO_CARGO);
    return true;
}

static bool serve_channel(const struct ticket *ticket, const struct request *request,
                          struct error *error)
{
    (void)request;
    struct descriptor *socket =
        has_room_for_a_call(ticket, error) ? ticket_take_descriptor(ticket, error) : NULL;
    if (!socket)
        return false;
    if (!is_channel_end(socket->fd)) {
        descriptor_release(socket);
        return fail(error, ERROR_BAD_REQUEST, "a channel must be one end of a SOCK_SEQPACKET pair");
    }
    struct call *call = call_new(ticket, "channel");
    call->on_answer = relay_answer;
    call_submit(call, (struct cargo){socket, NULL});
    descriptor_release(socket);
    return true;
}

static bool serve_connect(const struct ticket *ticket, const struct request *request,
                          struct error *error)
{
    (void)request;
    if (!service.is_private)
        return fail(error, ERROR_BAD_REQUEST, "connect is for a private daemon; use the socket");
    return ticket_answer_with_connection(ticket, error);
}

static bool serve_status(const struct ticket *ticket, const struct request *request,
                         struct error *error)
{
    (void)request, (void)error;
    put_status(ticket_start(ticket, NULL), ticket->connection);
    ticket_send(ticket);
    return true;
}

#define KEYS(...) ((const char *const[]){"id", "method", __VA_ARGS__})

static const struct method {
    const char *name;
    bool (*serve)(const struct ticket *ticket, const struct request *request, struct error *error);
    const char *const *keys; // NULL where it checks its own
} methods[] = {
    {"run", serve_run, NULL},
    {"hello", serve_hello, KEYS("version", NULL)},
    {"attach", serve_attach, KEYS("file", NULL)},
    {"allocate", serve_allocate, KEYS("bytes", NULL)},
    {"detach", serve_detach, KEYS("buffer", NULL)},
    {"load", load_submit, NULL},
    {"explain", load_submit, NULL},
    {"survey", load_submit, NULL},
    {"unload", serve_unload, KEYS("graph", NULL)},
    {"channel", serve_channel, KEYS(NULL)},
    {"connect", serve_connect, KEYS(NULL)},
    {"status", serve_status, KEYS(NULL)},
};

bool method_serve(const struct ticket *ticket, const struct request *request, struct error *error)
{
    const struct method *method = methods;
    while (method < methods + COUNT_OF(methods) && !string_is(request->method, method->name))
        method++;
    if (method == methods + COUNT_OF(methods))
        return fail(error, ERROR_BAD_REQUEST, "unknown method \"%.*s\"",
                    STRING_ARGS(request->method));
    if (service.stopping)
        return daemon_is_stopping(error);
    return (!method->keys || refuse_other_keys(request->map, method->keys, error)) &&
           method->serve(ticket, request, error);
}
