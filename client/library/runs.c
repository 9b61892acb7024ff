// Runs in flight on the channel. Once warm, a run allocates nothing.
#include "base/util.h"
#include "client/library/client.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

struct run {
    int64_t id;
    void *tag;
    bool awaited; // by opfuse_run, which keeps it from opfuse_collect
    bool finished;
    opfuse_status status;
    char *message;
    struct run_call call; // without its inputs, and with `outputs` in place of the caller's
    opfuse_tensor **outputs;
    size_t output_capacity;
    TAILQ_ENTRY(run) entry;
};

static bool watch(const struct runs *runs, int fd)
{
    return epoll_ctl(runs->poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) ==
           0;
}

bool runs_open(struct runs *runs, struct error *error)
{
    *runs = (struct runs){.channel = -1,
                          .poller = epoll_create1(EPOLL_CLOEXEC),
                          .wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    TAILQ_INIT(&runs->in_flight);
    TAILQ_INIT(&runs->finished);
    TAILQ_INIT(&runs->spare);
    if (runs->poller < 0 || runs->wakeup < 0 || !watch(runs, runs->wakeup))
        return fail(error, ERROR_BUSY, "cannot make a descriptor: %s", strerror(errno));
    return reply_reserve(&runs->reply, MAX_PACKET_BYTES, error);
}

void runs_close(struct runs *runs)
{
    TAILQ_CONCAT(&runs->spare, &runs->in_flight, entry);
    TAILQ_CONCAT(&runs->spare, &runs->finished, entry);
    for (struct run *next, *run = TAILQ_FIRST(&runs->spare); run; run = next) {
        next = TAILQ_NEXT(run, entry);
        free(run->message);
        free(run->outputs);
        free(run);
    }
    const int fds[] = {runs->channel, runs->poller, runs->wakeup};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    reply_free(&runs->reply);
}

// Keeps the descriptor readable exactly while finished runs wait to be collected.
static void update_wakeup(struct runs *runs)
{
    bool wanted = !TAILQ_EMPTY(&runs->finished);
    eventfd_t count;
    if (wanted && !runs->awake)
        eventfd_write(runs->wakeup, 1);
    if (!wanted && runs->awake)
        eventfd_read(runs->wakeup, &count);
    runs->awake = wanted;
}

static void finish(struct runs *runs, struct run *run, opfuse_status status, const char *message,
                   const struct reply *reply)
{
    TAILQ_REMOVE(&runs->in_flight, run, entry);
    run_note_end(&run->call, run->id, status,
                 !reply   ? NULL
                 : status ? reply->error
                          : reply->result);
    run->finished = true;
    run->status = status;
    run->message = status == OPFUSE_OK ? NULL : strdup(message);
    if (!run->awaited)
        TAILQ_INSERT_TAIL(&runs->finished, run, entry);
}

// For a run that is on no list.
static opfuse_status retire(struct runs *runs, struct run *run)
{
    if (run->status != OPFUSE_OK)
        fail(last_error(),
             run->status == OPFUSE_DISCONNECTED ? ERROR_DEVICE_LOST : (int)run->status, "%s",
             run->message ? run->message : "the run failed");
    free(run->message);
    run->message = NULL;
    TAILQ_INSERT_HEAD(&runs->spare, run, entry);
    return run->status;
}

void runs_abandon(struct runs *runs, opfuse_status status, const char *message)
{
    if (runs->channel >= 0) {
        // A forked child's copy would keep it in the poller.
        epoll_ctl(runs->poller, EPOLL_CTL_DEL, runs->channel, NULL);
        close(runs->channel);
    }
    runs->channel = -1;
    while (!TAILQ_EMPTY(&runs->in_flight))
        finish(runs, TAILQ_FIRST(&runs->in_flight), status, message, NULL);
    update_wakeup(runs);
}

static void lose_channel(opfuse_client *client)
{
    struct error error;
    if (link_check(&client->link, true, &error))
        runs_abandon(&client->runs, OPFUSE_DEVICE_LOST,
                     "the device was lost during the run; run it again");
    else
        runs_abandon(&client->runs, OPFUSE_DISCONNECTED, error.message);
}

static void take_reply(struct runs *runs)
{
    int64_t id = map_int(&runs->reply.decoded.root, "id", -1);
    struct run *run = TAILQ_FIRST(&runs->in_flight);
    while (run && run->id != id)
        run = TAILQ_NEXT(run, entry);
    struct error error;
    error.code = ERROR_NONE;
    runs->poll_ns = map_int(runs->reply.result, "poll_us", 0) * 1000;
    if (runs->reply.error)
        error_from_map(runs->reply.error, &error);
    if (run)
        finish(runs, run, (opfuse_status)error.code, error.message, &runs->reply);
}

// Takes one reply, or notices that the channel has closed. False if there was nothing yet.
static bool receive(opfuse_client *client, int flags)
{
    struct runs *runs = &client->runs;
    struct error error;
    ssize_t size;
    // A peer that closed with requests unread reports a reset once, ahead of its last replies.
    do
        size = recv(runs->channel, runs->reply.bytes, runs->reply.capacity, flags);
    while (size < 0 && (errno == EINTR || errno == ECONNRESET));
    if (size < 0 && errno == EAGAIN)
        return false;
    if (size > 0 && reply_decode(&runs->reply, (size_t)size, &error))
        take_reply(runs);
    else
        lose_channel(client);
    return true;
}

void runs_settle(opfuse_client *client)
{
    if (client->link.owner != getpid())
        return;
    while (!TAILQ_EMPTY(&client->runs.in_flight))
        receive(client, 0);
    update_wakeup(&client->runs);
}

static bool open_channel(opfuse_client *client, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(error, ERROR_BUSY, "cannot make a channel: %s", strerror(errno));
    link_request(&client->link, "channel");
    bool ok = link_call(&client->link, ends[1], NULL, error) &&
              (watch(&client->runs, ends[0]) ||
               fail(error, ERROR_BUSY, "cannot watch a channel: %s", strerror(errno)));
    close(ends[1]);
    if (ok)
        client->runs.channel = ends[0];
    else
        close(ends[0]);
    return ok;
}

// False where the channel has closed, so that the daemon never saw the request.
static bool send_packet(opfuse_client *client, const struct message *request)
{
    const struct runs *runs = &client->runs;
    while (runs->channel >= 0) {
        if (send(runs->channel, message_body(request), message_body_size(request),
                 MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
            return true;
        // The daemon stops reading from a client that leaves its replies unread.
        if (errno == EAGAIN || errno == EINTR)
            poll(&(struct pollfd){.fd = runs->channel, .events = POLLIN | POLLOUT}, 1, -1);
        else
            shutdown(runs->channel, SHUT_RDWR);
        receive(client, MSG_DONTWAIT);
    }
    return false;
}

// The run stays among the spare ones until it has been sent.
static struct run *spare_run(struct runs *runs, size_t output_count, struct error *error)
{
    struct run *run = TAILQ_FIRST(&runs->spare);
    if (!run && (run = calloc(1, sizeof *run)))
        TAILQ_INSERT_HEAD(&runs->spare, run, entry);
    if (run && run->output_capacity < output_count) {
        free(run->outputs);
        run->outputs = calloc(output_count, sizeof(opfuse_tensor *));
        run->output_capacity = run->outputs ? output_count : 0;
    }
    if (run && run->output_capacity >= output_count)
        return run;
    fail(error, ERROR_INTERNAL, "out of memory");
    return NULL;
}

static struct run *launch(const struct run_call *call, struct run *run, void *tag, bool awaited)
{
    opfuse_client *client = call->graph->client;
    TAILQ_REMOVE(&client->runs.spare, run, entry);
    run->id = client->link.last_id;
    run->tag = tag;
    run->awaited = awaited;
    run->finished = false;
    run->call =
        (struct run_call){.graph = call->graph, .outputs = run->outputs, .options = call->options};
    for (size_t i = 0; i < call->graph->info.output_count; i++)
        run->outputs[i] = call->outputs ? call->outputs[i] : NULL;
    run_note_start(&run->call, run->id);
    TAILQ_INSERT_TAIL(&client->runs.in_flight, run, entry);
    return run;
}

// For a graph with so many ports that its request fits no packet.
static struct run *run_on_socket(const struct run_call *call, struct run *run, void *tag,
                                 bool awaited)
{
    opfuse_client *client = call->graph->client;
    struct reply *reply = &client->runs.reply;
    runs_settle(client);
    reply->result = reply->error = NULL;
    opfuse_status status = status_of(link_call(&client->link, -1, reply, last_error()), client);
    finish(&client->runs, launch(call, run, tag, awaited), status, opfuse_last_error(), reply);
    return run;
}

// Only a request that the daemon never saw is sent again.
static struct run *start(const struct run_call *call, void *tag, bool awaited)
{
    enum { ATTEMPTS = 3 };
    opfuse_client *client = call->graph->client;
    struct error *error = last_error();
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct run *run = spare_run(&client->runs, call->graph->info.output_count, error);
        if (!run || !link_check(&client->link, false, error) ||
            (client->runs.channel < 0 && !open_channel(client, error)))
            return NULL;
        struct message *request = call_request(call, error);
        if (!request || !(message_finish(request) || fail(error, ERROR_INTERNAL, "out of memory")))
            return NULL;
        if (message_body_size(request) > MAX_PACKET_BYTES)
            return run_on_socket(call, run, tag, awaited);
        if (send_packet(client, request))
            return launch(call, run, tag, awaited);
    }
    fail(error, ERROR_DEVICE_LOST, "the device keeps failing; see the daemon's log");
    return NULL;
}

opfuse_status runs_execute(const struct run_call *call)
{
    opfuse_client *client = call->graph->client;
    struct run *run = start(call, NULL, true);
    int64_t poll_until_ns = monotonic_ns() + client->runs.poll_ns;
    while (run && !run->finished)
        if (!receive(client, monotonic_ns() < poll_until_ns ? MSG_DONTWAIT : 0))
            sched_yield();
    update_wakeup(&client->runs);
    return run ? retire(&client->runs, run) : status_of(false, client);
}

opfuse_status runs_submit(const struct run_call *call, void *tag)
{
    bool ok = start(call, tag, false);
    update_wakeup(&call->graph->client->runs);
    return status_of(ok, call->graph->client);
}

static void await_any(opfuse_client *client, int timeout_ms)
{
    struct runs *runs = &client->runs;
    int64_t deadline = monotonic_ns() + timeout_ms * INT64_C(1000000);
    while (TAILQ_EMPTY(&runs->finished) && runs->channel >= 0) {
        bool idle = TAILQ_EMPTY(&runs->in_flight);
        if (receive(client, timeout_ms < 0 && !idle ? 0 : MSG_DONTWAIT))
            continue;
        int64_t left = deadline - monotonic_ns();
        if (idle || left <= 0)
            return;
        poll(&(struct pollfd){.fd = runs->channel, .events = POLLIN}, 1,
             (int)ceil_div(left, 1000000));
    }
}

opfuse_status opfuse_collect(opfuse_client *client, int timeout_ms, void **tag)
{
    struct runs *runs = &client->runs;
    if (tag)
        *tag = NULL;
    if (client->link.owner != getpid())
        return status_of(link_check(&client->link, false, last_error()), client);
    await_any(client, timeout_ms);
    struct run *run = TAILQ_FIRST(&runs->finished);
    if (!run) {
        fail(last_error(), ERROR_BUSY, "no run has finished");
        return OPFUSE_NOT_READY;
    }
    TAILQ_REMOVE(&runs->finished, run, entry);
    update_wakeup(runs);
    if (tag)
        *tag = run->tag;
    return retire(runs, run);
}

int opfuse_fd(const opfuse_client *client)
{
    return client->runs.poller;
}
