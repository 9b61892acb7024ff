#include "proto/frame.h"

#include "proto/memfd.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

union control {
    struct cmsghdr alignment;
    char bytes[CMSG_SPACE(MAX_PASSED_FDS * sizeof(int))];
};

void passed_fds_close(struct passed_fds *passed)
{
    for (int i = 0; i < passed->count; i++)
        close(passed->fds[i]);
    *passed = (struct passed_fds){0};
}

ssize_t socket_send(int socket, const void *bytes, size_t size, const int *fds, int fd_count)
{
    union control control = {.bytes = {0}};
    struct msghdr header = {.msg_iov = &(struct iovec){(void *)bytes, size}, .msg_iovlen = 1};
    if (fd_count > MAX_PASSED_FDS) {
        errno = EINVAL;
        return -1;
    }
    if (fd_count > 0) {
        size_t length = (size_t)fd_count * sizeof(int);
        header.msg_control = control.bytes;
        header.msg_controllen = CMSG_SPACE(length);
        control.alignment.cmsg_len = CMSG_LEN(length);
        control.alignment.cmsg_level = SOL_SOCKET;
        control.alignment.cmsg_type = SCM_RIGHTS;
        memcpy(control.bytes + CMSG_LEN(0), fds, length);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL));
}

static void take_fds(struct msghdr *header, struct passed_fds *passed)
{
    passed->lost |= (header->msg_flags & MSG_CTRUNC) != 0;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(header); part; part = CMSG_NXTHDR(header, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = 0; CMSG_LEN(at) < part->cmsg_len; at += sizeof(int)) {
            int fd;
            memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
            if (passed->count < MAX_PASSED_FDS) {
                passed->fds[passed->count++] = fd;
            } else {
                close(fd);
                passed->lost = true;
            }
        }
    }
}

ssize_t frame_receive(struct frame_reader *reader, int socket, void *bytes, size_t capacity)
{
    union control control;
    struct msghdr header = {.msg_iov = &(struct iovec){bytes, capacity},
                            .msg_iovlen = 1,
                            .msg_control = control.bytes,
                            .msg_controllen = sizeof control.bytes};
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC));
    if (size >= 0)
        take_fds(&header, &reader->passed);
    if (size >= 0 && (header.msg_flags & MSG_TRUNC)) {
        errno = EMSGSIZE;
        return -1;
    }
    return size;
}

bool frame_send(int socket, const struct message *message, const int *fds, int fd_count,
                struct error *error)
{
    if (message->failed)
        return fail(error, ERROR_LIMIT_EXCEEDED, "the message does not fit in memory or a frame");
    for (size_t sent = 0; sent < message->size;) {
        ssize_t size = socket_send(socket, message->bytes + sent, message->size - sent, fds,
                                   sent ? 0 : fd_count);
        if (size >= 0)
            sent += (size_t)size;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = socket, .events = POLLOUT}, 1, -1);
        else
            return fail(error,
                        errno == EPIPE || errno == ECONNRESET ? ERROR_DEVICE_LOST : ERROR_INTERNAL,
                        "cannot send on the socket: %s", strerror(errno));
    }
    return true;
}

static void close_here(int fd)
{
    close(fd);
}

static void unmap_here(void *bytes, size_t size)
{
    munmap(bytes, size);
}

static const struct frame_calls *calls_of(const struct frame_reader *reader)
{
    static const struct frame_calls plain = {frame_receive, close_here, unmap_here};
    return reader->calls ? reader->calls : &plain;
}

static void drop_body(struct frame_reader *reader)
{
    if (reader->spilled) {
        calls_of(reader)->unmap(reader->bytes, reader->size);
        calls_of(reader)->close(reader->spill_fd);
    } else {
        free(reader->bytes);
    }
    reader->bytes = NULL;
    reader->capacity = 0;
    reader->spilled = false;
}

static bool spill_body(struct frame_reader *reader, struct error *error)
{
    reader->spill_fd = memfd_new("opfuse-frame", reader->size, error);
    if (reader->spill_fd < 0)
        return false;
    reader->bytes = memfd_map(reader->spill_fd, reader->size, true, error);
    reader->spilled = reader->bytes != NULL;
    if (!reader->spilled)
        close(reader->spill_fd);
    return reader->spilled;
}

static bool reserve_body(struct frame_reader *reader, struct error *error)
{
    uint32_t big_endian;
    memcpy(&big_endian, reader->header, sizeof big_endian);
    reader->size = ntohl(big_endian);
    if (reader->size > reader->max_bytes)
        return fail(error, ERROR_LIMIT_EXCEEDED, "a frame of %zu bytes exceeds the limit of %zu",
                    reader->size, reader->max_bytes);
    if (reader->size <= reader->capacity)
        return true;
    drop_body(reader);
    if (reader->spill_bytes && reader->size > reader->spill_bytes)
        return spill_body(reader, error);
    reader->bytes = malloc(reader->size);
    if (!reader->bytes)
        return fail(error, ERROR_BUSY, "no memory for a frame of %zu bytes", reader->size);
    reader->capacity = reader->size;
    return true;
}

static bool is_whole(const struct frame_reader *reader)
{
    return reader->header_received == FRAME_HEADER_BYTES && reader->received == reader->size;
}

enum frame_status frame_read_step(struct frame_reader *reader, int socket, struct error *error)
{
    if (is_whole(reader))
        frame_reader_reset(reader);
    bool in_header = reader->header_received < FRAME_HEADER_BYTES;
    size_t *done = in_header ? &reader->header_received : &reader->received;
    char *bytes = in_header ? (char *)reader->header : reader->bytes;
    size_t wanted = (in_header ? FRAME_HEADER_BYTES : reader->size) - *done;
    ssize_t size = calls_of(reader)->receive(reader, socket, bytes + *done, wanted);
    if (size < 0 && errno == EAGAIN)
        return FRAME_WAITING;
    if (size < 0 && errno == EMFILE) {
        fail(error, ERROR_BUSY, "there is no room for the descriptors that were sent");
        return FRAME_BROKEN;
    }
    if (size <= 0) {
        fail(error, ERROR_DEVICE_LOST, "the connection was closed");
        return FRAME_CLOSED;
    }
    *done += (size_t)size;
    if (in_header && *done == FRAME_HEADER_BYTES && !reserve_body(reader, error))
        return FRAME_BROKEN;
    return is_whole(reader) ? FRAME_READY : FRAME_PARTIAL;
}

enum frame_status frame_read(struct frame_reader *reader, int socket, struct error *error)
{
    enum frame_status status;
    do
        status = frame_read_step(reader, socket, error);
    while (status == FRAME_PARTIAL);
    return status;
}

void frame_reader_reset(struct frame_reader *reader)
{
    if (reader->spilled)
        drop_body(reader);
    for (int i = 0; i < reader->passed.count; i++)
        calls_of(reader)->close(reader->passed.fds[i]);
    reader->passed = (struct passed_fds){0};
    reader->header_received = reader->received = reader->size = 0;
}

void frame_reader_free(struct frame_reader *reader)
{
    drop_body(reader);
    frame_reader_reset(reader);
}
