#include "daemon/front/link.h"

#include "daemon/dma_buf.h"
#include "daemon/parking.h"
#include "daemon/receive.h"
#include "daemon/role.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READS_A_TURN = 32 };

struct parcel {
    STAILQ_ENTRY(parcel) entry;
    struct cargo cargo;
    size_t size, sent;
    char bytes[];
};

static void on_poll(uv_poll_t *poll, int status, int events);

static bool may_read(const struct link *link)
{
    struct error ignored;
    return !link->closed && !link->ended &&
           (link_is_flushed(link) ||
            account_fits(link->account, RESOURCE_UNREAD_BYTES, 0, &ignored));
}

// UV_PRIORITIZED serves to hear of a hang-up while nothing else is wanted.
static void update_events(struct link *link)
{
    int events = UV_PRIORITIZED | (may_read(link) ? UV_READABLE : 0) |
                 (link_is_flushed(link) ? 0 : UV_WRITABLE);
    if (events != link->events)
        uv_poll_start(&link->poll, events, on_poll);
    link->events = events;
}

// Returns how many bytes need no more care. A broken link is shut, which raises an event.
static size_t send_some(struct link *link, const char *bytes, size_t size, struct cargo cargo)
{
    int fds[2] = {cargo.first ? cargo.first->fd : -1, cargo.second ? cargo.second->fd : -1};
    ssize_t sent = socket_send(link->fd, bytes, size, fds, !!cargo.first + !!cargo.second);
    if (sent >= 0 || errno == EAGAIN)
        return sent < 0 ? 0 : (size_t)sent;
    link->broken = true;
    shutdown(link->fd, SHUT_RDWR);
    return size;
}

static void drop_first_parcel(struct link *link)
{
    struct parcel *parcel = STAILQ_FIRST(&link->backlog);
    STAILQ_REMOVE_HEAD(&link->backlog, entry);
    account_add(link->account, RESOURCE_UNREAD_BYTES, -(int64_t)parcel->size);
    descriptor_release(parcel->cargo.first);
    descriptor_release(parcel->cargo.second);
    free(parcel);
}

static void flush(struct link *link)
{
    for (struct parcel *parcel; (parcel = STAILQ_FIRST(&link->backlog)); drop_first_parcel(link)) {
        parcel->sent += send_some(link, parcel->bytes + parcel->sent, parcel->size - parcel->sent,
                                  parcel->sent ? NO_CARGO : parcel->cargo);
        if (parcel->sent < parcel->size)
            return;
    }
}

void link_send(struct link *link, struct message *message, struct cargo cargo)
{
    message_complete(message);
    size_t sent = link_is_flushed(link) ? send_some(link, message->bytes, message->size, cargo) : 0;
    if (sent == message->size)
        return;
    struct parcel *parcel = allocate(1, sizeof *parcel + message->size - sent);
    parcel->size = message->size - sent;
    memcpy(parcel->bytes, message->bytes + sent, parcel->size);
    if (sent == 0)
        parcel->cargo = (struct cargo){descriptor_hold(cargo.first), descriptor_hold(cargo.second)};
    STAILQ_INSERT_TAIL(&link->backlog, parcel, entry);
    account_add(link->account, RESOURCE_UNREAD_BYTES, (int64_t)parcel->size);
    update_events(link);
}

void link_stop_reading(struct link *link)
{
    link->ended = true;
    update_events(link);
}

static void read_some(struct link *link, int reads, bool stops_at_a_lull)
{
    link->expects_a_lull = false;
    while (reads-- > 0 && may_read(link) && !(stops_at_a_lull && link->expects_a_lull)) {
        struct error error;
        enum frame_status status = frame_read_step(&link->reader, link->fd, &error);
        if (status == FRAME_WAITING)
            return;
        if (status == FRAME_CLOSED || status == FRAME_BROKEN) {
            link_stop_reading(link);
            link->handlers->on_end(link, status == FRAME_BROKEN ? &error : NULL);
            return;
        }
        // A piece of a long frame costs as much as a turn of short ones.
        if (link->reader.spilled) {
            reads -= READS_A_TURN;
            receive_note_descriptor(link->reader.spill_fd);
        }
        link->handlers->on_input(link, status == FRAME_READY);
        if (status == FRAME_READY)
            frame_reader_reset(&link->reader);
    }
}

void link_read(struct link *link, int reads)
{
    read_some(link, reads, false);
}

static bool has_hung_up(const struct link *link)
{
    struct pollfd probe = {.fd = link->fd};
    return link->broken || poll(&probe, 1, 0) > 0;
}

// After an error, which is how a peer that closed with unread data shows, libuv stops polling.
static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct link *link = poll->data;
    if (status < 0)
        link->events = 0;
    if (status < 0 || (events & UV_WRITABLE))
        flush(link);
    read_some(link, READS_A_TURN, true);
    if (!link->closed)
        update_events(link);
    if (link->closed || !link->ended || !link->handlers->on_settled)
        return;
    bool peer_has_gone = has_hung_up(link);
    if (peer_has_gone || link_is_flushed(link))
        link->handlers->on_settled(link, peer_has_gone);
}

// Without asking its file system, which may not answer.
static bool is_regular_file(int fd)
{
    struct statx status;
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0 &&
           S_ISREG(status.stx_mode);
}

// Any other kind of descriptor could block a new child, which closes all that it inherits.
static int safe_form_of(const struct link *link, int fd, bool *fits)
{
    if (fcntl(fd, F_GET_SEALS) >= 0 || is_channel_end(fd) || is_dma_buf(fd))
        return fd;
    if (!is_regular_file(fd))
        return -1;
    int parked = link->parks_files ? park_file(fd) : fd;
    *fits = parked >= 0;
    return parked;
}

// No request takes two, and one that stalls must not hold the daemon's last.
static void keep_one(struct link *link, const struct arrivals *arrivals)
{
    struct passed_fds *passed = &link->reader.passed;
    struct error ignored;
    int first = arrivals->fds[0];
    bool is_alone = passed->count == 0 && arrivals->count == 1;
    bool fits = !is_alone || descriptor_fits(first, &ignored);
    int kept = is_alone && fits ? safe_form_of(link, first, &fits) : -1;
    if (passed->count)
        close_later(passed->fds[0]);
    *passed = (struct passed_fds){{kept, -1}, is_alone ? 1 : 2, !fits};
    if (kept != first)
        arrivals_close(arrivals, link->uid);
}

static ssize_t receive_from_client(struct frame_reader *reader, int socket, void *bytes,
                                   size_t capacity)
{
    struct link *link = (struct link *)((char *)reader - offsetof(struct link, reader));
    struct arrivals arrivals;
    ssize_t size = receive_stream(socket, bytes, capacity, link->uid, &arrivals);
    if (arrivals.count)
        keep_one(link, &arrivals);
    return size;
}

void link_distrust(struct link *link, int64_t uid)
{
    static const struct frame_calls calls = {receive_from_client, close_later, unmap_later};
    link->reader.calls = &calls;
    link->uid = uid;
    // Or else a read would drop urgent data, with its descriptors.
    setsockopt(link->fd, SOL_SOCKET, SO_OOBINLINE, &(int){1}, sizeof(int));
}

struct link *link_open(uv_loop_t *loop, int fd, const struct link_handlers *handlers, void *owner)
{
    static const struct frame_calls calls = {frame_receive, close_later, unmap_later};
    struct link *link = allocate_one(struct link);
    *link = (struct link){.fd = fd, .handlers = handlers, .owner = owner};
    link->reader = (struct frame_reader){.max_bytes = INT_MAX, .calls = &calls};
    STAILQ_INIT(&link->backlog);
    receive_note_descriptor(fd);
    if (uv_poll_init(loop, &link->poll, fd) != 0)
        out_of_memory();
    link->poll.data = link;
    update_events(link);
    return link;
}

static void free_link(uv_handle_t *handle)
{
    struct link *link = handle->data;
    frame_reader_free(&link->reader);
    free(link);
}

// Once it is shut, nothing more can arrive, and descriptors are in flight only beside unread bytes.
static void close_socket(int fd)
{
    int unread;
    shutdown(fd, SHUT_RDWR);
    if (ioctl(fd, FIONREAD, &unread) == 0 && unread == 0)
        close(fd);
    else
        close_later(fd);
}

void link_close(struct link *link)
{
    if (!link)
        return;
    link->closed = true;
    while (!link_is_flushed(link))
        drop_first_parcel(link);
    uv_close((uv_handle_t *)&link->poll, free_link);
    close_socket(link->fd);
}
