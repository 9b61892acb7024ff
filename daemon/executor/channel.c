#include "daemon/executor/channel.h"

#include "base/util.h"
#include "daemon/closer.h"
#include "daemon/memory.h"
#include "daemon/receive.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PACKETS_A_TURN = 64, BYTES_A_TURN = MAX_PACKET_BYTES, SEND_BUFFER_BYTES = 4 << 20 };

struct unsent {
    STAILQ_ENTRY(unsent) entry;
    size_t size;
    char bytes[];
};

struct channel {
    struct task closing;
    struct session *session;
    const struct channel_handlers *handlers;
    int fd;
    uint32_t events;
    STAILQ_HEAD(, unsent) backlog;
    TAILQ_ENTRY(channel) entry;
};

bool channel_open(struct session *session, int fd, const struct channel_handlers *handlers,
                  struct error *error)
{
    struct executor *executor = session->executor;
    // What a packet brings must fit too, or the kernel would close it on this thread.
    if (!descriptor_fits(fd + MAX_FDS_A_MESSAGE, error) ||
        !account_fits(&session->account, RESOURCE_CHANNELS, 1, error))
        return false;
    struct channel *channel = allocate_one(struct channel);
    *channel =
        (struct channel){.session = session, .handlers = handlers, .fd = fd, .events = EPOLLIN};
    struct epoll_event event = {channel->events, {.ptr = channel}};
    if (epoll_ctl(executor->epoll, EPOLL_CTL_ADD, fd, &event) != 0) {
        free(channel);
        return fail(error, ERROR_BUSY, "cannot watch the channel: %s", strerror(errno));
    }
    // A packet must fit the buffer, and a large graph's profile is a large packet.
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int));
    STAILQ_INIT(&channel->backlog);
    TAILQ_INSERT_TAIL(&session->channels, channel, entry);
    account_add(&session->account, RESOURCE_CHANNELS, 1);
    counter_add(&executor->ledger->channels, 1);
    return true;
}

static void drop_first_unsent(struct channel *channel)
{
    struct unsent *unsent = STAILQ_FIRST(&channel->backlog);
    STAILQ_REMOVE_HEAD(&channel->backlog, entry);
    account_add(&channel->session->account, RESOURCE_UNREAD_BYTES, -(int64_t)unsent->size);
    free(unsent);
}

// Packets that were never read may hold descriptors.
static void free_channel(struct task *task)
{
    struct channel *channel = (struct channel *)task;
    close_impatiently(channel->fd);
    free(channel);
}

static void channel_close(struct channel *channel)
{
    struct session *session = channel->session;
    channel->handlers->on_close(session, channel);
    while (!STAILQ_EMPTY(&channel->backlog))
        drop_first_unsent(channel);
    epoll_ctl(session->executor->epoll, EPOLL_CTL_DEL, channel->fd, NULL);
    shutdown(channel->fd, SHUT_RDWR);
    TAILQ_REMOVE(&session->channels, channel, entry);
    account_add(&session->account, RESOURCE_CHANNELS, -1);
    counter_add(&session->executor->ledger->channels, -1);
    channel->closing.run = free_channel;
    pool_add(&channel->closing);
}

void channel_close_all(struct session *session)
{
    for (struct channel *next, *channel = TAILQ_FIRST(&session->channels); channel;
         channel = next) {
        next = TAILQ_NEXT(channel, entry);
        channel_close(channel);
    }
}

// A client that leaves too many replies unread is not listened to until it reads them.
static void update_events(struct channel *channel)
{
    struct error ignored;
    uint32_t events = EPOLLIN;
    if (!STAILQ_EMPTY(&channel->backlog))
        events = account_fits(&channel->session->account, RESOURCE_UNREAD_BYTES, 0, &ignored)
                     ? EPOLLIN | EPOLLOUT
                     : EPOLLOUT;
    if (events != channel->events)
        epoll_ctl(channel->session->executor->epoll, EPOLL_CTL_MOD, channel->fd,
                  &(struct epoll_event){events, {.ptr = channel}});
    channel->events = events;
}

// False where the packet must wait. A channel that cannot carry it is shut, and closes at its next
// event, when no caller holds its runs.
static bool try_send(const struct channel *channel, const char *bytes, size_t size)
{
    if (TEMP_FAILURE_RETRY(send(channel->fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL)) >= 0)
        return true;
    if (errno == EAGAIN)
        return false;
    shutdown(channel->fd, SHUT_RDWR);
    return true;
}

void channel_send(struct channel *channel, const struct message *message)
{
    size_t size = message_body_size(message);
    if (STAILQ_EMPTY(&channel->backlog) && try_send(channel, message_body(message), size))
        return;
    struct unsent *unsent = allocate(1, sizeof *unsent + size);
    unsent->size = size;
    memcpy(unsent->bytes, message_body(message), size);
    STAILQ_INSERT_TAIL(&channel->backlog, unsent, entry);
    account_add(&channel->session->account, RESOURCE_UNREAD_BYTES, (int64_t)size);
    update_events(channel);
}

// Its end reads as an empty packet does.
static bool has_ended(const struct channel *channel)
{
    return poll(&(struct pollfd){.fd = channel->fd, .events = POLLRDHUP}, 1, 0) != 0;
}

// Takes packets until either allowance is spent. False once the client has closed its end.
static bool receive(struct channel *channel, int packets, int64_t bytes)
{
    struct executor *executor = channel->session->executor;
    while (packets-- > 0 && bytes > 0 && (channel->events & EPOLLIN)) {
        ssize_t size = receive_packet(channel->fd, executor->packet, sizeof executor->packet,
                                      channel->session->tenant->uid);
        if (size < 0)
            return errno == EAGAIN || errno == EINTR;
        if (size == 0 && has_ended(channel))
            return false;
        channel->handlers->on_packet(channel->session, channel, (size_t)size);
        bytes -= size;
    }
    return true;
}

void channel_serve(struct channel *channel, uint32_t events)
{
    if (events & EPOLLOUT) {
        for (struct unsent *unsent; (unsent = STAILQ_FIRST(&channel->backlog)) &&
                                    try_send(channel, unsent->bytes, unsent->size);)
            drop_first_unsent(channel);
        update_events(channel);
    }
    if ((events & (EPOLLHUP | EPOLLERR)) || !receive(channel, PACKETS_A_TURN, BYTES_A_TURN))
        channel_close(channel);
}

void channel_catch_up(struct session *session)
{
    for (struct channel *next, *channel = TAILQ_FIRST(&session->channels); channel;
         channel = next) {
        next = TAILQ_NEXT(channel, entry);
        // Counted first, so that a client that keeps sending cannot keep the executor here.
        int bytes = 0;
        ioctl(channel->fd, FIONREAD, &bytes);
        if (!receive(channel, bytes, bytes))
            channel_close(channel);
    }
}
