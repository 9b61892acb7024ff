// The executor's loop, and the orders that it takes from the front.
//
// An order with a "call" is answered as a client's request is, with the call as its id. After
// "start" the executor says "opened", with its target. The front then orders every handle that
// there is, and its calls follow at once: each waits here for no more than it needs.
#include "daemon/executor/executor.h"

#include "base/util.h"
#include "daemon/closer.h"
#include "daemon/memory.h"
#include "proto/memfd.h"

#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { EVENTS_A_TURN = 64, ORDERS_A_TURN = 64 };

struct message *answer_start(struct executor *executor, const struct requester *requester,
                             const struct error *error)
{
    reply_start(&executor->message, &requester->id, error);
    return &executor->message;
}

void answer_send(struct executor *executor, const struct requester *requester)
{
    if (!requester->channel)
        role_send(&executor->message, NULL, 0);
    else if (message_finish(&executor->message))
        channel_send(requester->channel, &executor->message);
    else
        out_of_memory();
}

static struct requester requester_of_call(int64_t call)
{
    return (struct requester){.id = {MSGPACK_OBJECT_POSITIVE_INTEGER, {.i64 = call}}};
}

void answer_call(struct executor *executor, int64_t call, const struct error *error)
{
    if (!call)
        return;
    struct requester requester = requester_of_call(call);
    answer_start(executor, &requester, error);
    answer_send(executor, &requester);
}

static void tell(struct executor *executor, const char *op)
{
    op_start(&executor->message, op);
    role_send(&executor->message, NULL, 0);
}

// An idle front does not poll, so it must hear when work starts that it knows nothing of.
void executor_begin_work(struct executor *executor)
{
    executor->worked = true;
    if (executor->watched)
        return;
    executor->watched = true;
    tell(executor, "working");
}

void executor_add_job(struct executor *executor, struct job *job)
{
    executor_begin_work(executor);
    jobs_add(executor->jobs, job);
}

void executor_give_up(struct executor *executor, const struct error *error, int64_t graph)
{
    op_start(&executor->message, "failed");
    put_int(&executor->message, "serial", graph);
    open_error(&executor->message, error);
    role_send(&executor->message, NULL, 0);
    _exit(EXIT_FAILURE);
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
    struct passed_fds *passed = &session->executor->front.reader.passed;
    struct error error;
    bool ok = passed->count == 1 || out_of_descriptors(&error);
    if (ok && string_is(map_get(order, "op"), "attach"))
        ok = session_attach(session, order, passed->fds[0], &error);
    else if (ok && (ok = channel_open(session, passed->fds[0], &error)))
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

// False once the front has closed the socket.
static bool read_orders(struct executor *executor)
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

static void finish_jobs(struct executor *executor)
{
    jobs_collect(executor->jobs);
    runs_review(executor);
}

// Orders come last, since one may close a channel that has an event in this batch.
static bool serve_events(struct executor *executor, int timeout_ms)
{
    struct epoll_event events[EVENTS_A_TURN];
    int count = epoll_wait(executor->epoll, events, EVENTS_A_TURN, timeout_ms);
    bool has_orders = false;
    for (int i = 0; i < count; i++) {
        void *source = events[i].data.ptr;
        if (source == &executor->front)
            has_orders = true;
        else if (source == executor->jobs)
            finish_jobs(executor);
        else
            channel_serve(source, events[i].events);
    }
    return !has_orders || read_orders(executor);
}

static bool has_runs(const struct executor *executor)
{
    return executor->account.used[RESOURCE_QUEUED_RUNS] > 0;
}

static void report_if_drained(struct executor *executor)
{
    if (executor->draining && !has_runs(executor) && jobs_are_done(executor->jobs)) {
        executor->draining = false;
        tell(executor, "stopped");
    }
}

// Returns how long the loop may then sleep, as epoll takes it.
static int work(struct executor *executor)
{
    if (executor->next_shrink_ns)
        refits_review(executor);
    jobs_dispatch(executor->jobs);
    if (has_runs(executor) && runs_advance(executor) && has_runs(executor))
        return 0;
    int64_t wake_ns = earlier(jobs_dispatch(executor->jobs), executor->next_shrink_ns);
    report_if_drained(executor);
    if (has_runs(executor))
        wake_ns = earlier(wake_ns, executor->next_review_ns);
    if (!wake_ns)
        return -1;
    return (int)min64(ceil_div(max64(wake_ns - monotonic_ns(), 0), 1000000), INT_MAX);
}

// Touches no driver, so it stops only when the whole process is paused.
static void *answer_pulses(void *context)
{
    struct ledger *ledger = context;
    for (;;)
        if (sem_wait(&ledger->pulse_wanted) == 0)
            counter_add(&ledger->pulses, 1);
    return NULL;
}

static bool start_threads(struct executor *executor)
{
    pthread_t thread;
    return closer_start() && pthread_create(&thread, NULL, answer_pulses, executor->ledger) == 0 &&
           pthread_detach(thread) == 0;
}

static bool watch(const struct executor *executor, int fd, void *source)
{
    struct epoll_event event = {EPOLLIN, {.ptr = source}};
    return epoll_ctl(executor->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

static bool set_up(struct executor *executor, struct error *error)
{
    static const struct frame_calls calls = {frame_receive, close_later, unmap_later};
    struct passed_fds *passed = &executor->front.reader.passed;
    if (passed->count != 1)
        return out_of_descriptors(error);
    executor->ledger = memfd_map(passed->fds[0], sizeof(struct ledger), true, error);
    passed_fds_close(passed);
    struct device_options options = {executor->config.device, executor->config.cache_folder};
    if (!executor->ledger || !(executor->device = device_open(&options, error)))
        return false;
    executor->account =
        (struct account){.scope = SCOPE_DAEMON, .limits = executor->config.limits[SCOPE_DAEMON]};
    scheduler_init(&executor->scheduler);
    slices_init(&executor->slices, executor->device, &executor->config, executor->ledger);
    executor->epoll = epoll_create1(EPOLL_CLOEXEC);
    executor->jobs = jobs_open(executor->ledger->jobs);
    executor->front.reader.calls = &calls;
    return (executor->jobs && start_threads(executor) &&
            fcntl(FRONT_SOCKET, F_SETFL, O_NONBLOCK) == 0 &&
            watch(executor, FRONT_SOCKET, &executor->front) &&
            watch(executor, jobs_descriptor(executor->jobs), executor->jobs)) ||
           fail(error, ERROR_INTERNAL, "the executor is out of threads or descriptors");
}

// Once a large block has been freed, malloc raises its threshold, and each thread's heap keeps up
// to twice as much at its end, out of malloc_trim's reach. Setting the threshold holds it still.
static void keep_heaps_short(void)
{
    enum { MALLOC_DEFAULT = 128 << 10 };
    mallopt(M_TRIM_THRESHOLD, MALLOC_DEFAULT);
}

int executor_main(void)
{
    static struct executor executor;
    struct error error;
    keep_heaps_short();
    role_start(ROLE_EXECUTOR, &executor.front, &executor.config);
    if (!set_up(&executor, &error))
        executor_give_up(&executor, &error, 0);
    op_start(&executor.message, "opened");
    const struct target *target = device_target(executor.device);
    struct digest identity = code_compatibility(target);
    put_binary(&executor.message, "target", target, sizeof *target);
    put_binary(&executor.message, "identity", &identity, sizeof identity);
    role_send(&executor.message, NULL, 0);

    for (int timeout_ms = -1; serve_events(&executor, timeout_ms);)
        timeout_ms = work(&executor);
    executor.watched = true; // there is no front left to tell
    while (executor.sessions.count)
        session_close(registry_last(&executor.sessions));
    jobs_close(executor.jobs);
    device_close(executor.device);
    return EXIT_SUCCESS;
}
