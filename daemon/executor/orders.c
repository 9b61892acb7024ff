#include "daemon/executor/orders.h"

#include "base/util.h"
#include "daemon/executor/channel.h"
#include "daemon/executor/device_buffers.h"
#include "daemon/executor/graphs.h"
#include "daemon/executor/installs.h"
#include "daemon/executor/plan_choice.h"
#include "daemon/executor/refits.h"
#include "daemon/executor/runs.h"

enum { ORDERS_A_TURN = 64 };

static bool read_request(struct executor *executor, size_t size, struct request *request,
                         struct error *error)
{
    if (size > sizeof executor->packet) {
        request->id = request_salvage_id(executor->packet, sizeof executor->packet);
        return fail(error, ERROR_LIMIT_EXCEEDED, "a packet may have at most %zu bytes",
                    sizeof executor->packet);
    }
    return request_decode(request, &executor->decoded, executor->packet, size,
                          (int)executor->config.nesting, error) &&
           (string_is(request->method, "run") ||
            fail(error, ERROR_BAD_REQUEST, "a channel carries only \"run\", not \"%.*s\"",
                 STRING_ARGS(request->method)));
}

static void take_packet(struct session *session, struct channel *channel, size_t size)
{
    struct executor *executor = session->executor;
    struct request request = {0};
    struct error error;
    bool ok = read_request(executor, size, &request, &error);
    struct requester requester = {channel, request.id};
    if (ok) {
        runs_submit(session, &requester, request.map, monotonic_ns());
    } else {
        answer_start(executor, &requester, &error);
        answer_send(executor, &requester);
    }
}

void session_close(struct session *session)
{
    runs_cancel(session, NULL);
    channel_close_all(session);
    while (session->graphs.count)
        session_unload(session, session->graphs.entries[0].number, 0);
    while (session->buffers.count)
        session_detach(session, session->buffers.entries[0].number, 0);
    session_free(session);
}

static void answer_ping(struct executor *executor)
{
    executor->watched = executor->worked || !jobs_are_done(executor->jobs);
    executor->worked = false;
    op_start(&executor->message, "pong");
    put_int(&executor->message, "idle", !executor->watched);
    role_send(&executor->message, NULL, 0);
}

// Takes the runs that the channels already hold, and no more after them.
static void begin_stop(struct executor *executor)
{
    for (int i = 0; i < executor->sessions.count; i++)
        channel_catch_up(registry_at(&executor->sessions, i));
    executor->stopping = executor->draining = true;
}

static void take_descriptor(struct session *session, const msgpack_object *order, int64_t call)
{
    static const struct channel_handlers handlers = {take_packet, runs_cancel};
    struct passed_fds *passed = &session->executor->front.reader.passed;
    struct error error;
    bool ok = passed->count == 1 || out_of_descriptors(&error);
    if (ok && string_is(map_get(order, "op"), "attach"))
        ok = session_attach(session, order, passed->fds[0], &error);
    else if (ok && (ok = channel_open(session, passed->fds[0], &handlers, &error)))
        passed->count = 0;
    answer_call(session->executor, call, ok ? NULL : &error);
}

static void obey_for_session(struct session *session, const msgpack_object *order, int64_t call)
{
    const msgpack_object *op = map_get(order, "op");
    struct requester requester = requester_of_call(call);
    // The runs that were sent before these may still lie in a channel.
    if (string_is(op, "detach") || string_is(op, "unload"))
        channel_catch_up(session);
    if (string_is(op, "run"))
        runs_submit(session, &requester, map_get(order, "request"), map_int(order, "received", 0));
    else if (string_is(op, "attach") || string_is(op, "channel"))
        take_descriptor(session, order, call);
    else if (string_is(op, "allocate"))
        session_allocate(session, map_int(order, "handle", 0), (size_t)map_int(order, "size", 0),
                         call);
    else if (string_is(op, "graph"))
        session_add_graph(session, order);
    else if (string_is(op, "await"))
        session_await_graph(session, map_int(order, "handle", 0), call);
    else if (string_is(op, "detach"))
        session_detach(session, map_int(order, "handle", 0), call);
    else if (string_is(op, "unload"))
        session_unload(session, map_int(order, "handle", 0), call);
    else if (string_is(op, "disconnect"))
        session_close(session);
    else // "hello" only waits for the device
        answer_call(session->executor, call, NULL);
}

static void obey(struct executor *executor, const msgpack_object *order)
{
    const msgpack_object *op = map_get(order, "op");
    int64_t call = map_int(order, "call", 0);
    int64_t connection = map_int(order, "connection", 0);
    if (connection)
        obey_for_session(session_get(executor, connection, map_int(order, "uid", 0)), order, call);
    else if (string_is(op, "ping"))
        answer_ping(executor);
    else if (string_is(op, "segment"))
        segment_files_add(&executor->segments, map_int(order, "serial", 0),
                          &executor->front.reader.passed);
    else if (string_is(op, "install"))
        plan_install(executor, order, &executor->front.reader.passed);
    else if (string_is(op, "planned"))
        plans_on_planned(executor, order);
    else if (string_is(op, "reserved"))
        refit_on_reserved(executor, order);
    else if (string_is(op, "stop"))
        begin_stop(executor);
}

bool orders_read(struct executor *executor)
{
    struct from_front *front = &executor->front;
    struct error error;
    for (int i = 0; i < ORDERS_A_TURN; i++) {
        enum frame_status status = frame_read(&front->reader, FRONT_SOCKET, &error);
        if (status != FRAME_READY)
            return status == FRAME_WAITING;
        if (!decode_map(&front->decoded, front->reader.bytes, front->reader.size, 0, &error))
            executor_give_up(executor, &error, 0);
        obey(executor, &front->decoded.root);
        frame_reader_reset(&front->reader);
    }
    return true;
}
