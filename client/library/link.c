#include "client/library/link.h"

#include "client/library/private.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MAX_REPLY_BYTES = 1 << 30 };

bool reply_reserve(struct reply *reply, size_t size, struct error *error)
{
    if (size <= reply->capacity)
        return true;
    free(reply->bytes);
    reply->bytes = malloc(size);
    reply->capacity = reply->bytes ? size : 0;
    return reply->bytes || fail(error, ERROR_INTERNAL, "out of memory");
}

bool reply_decode(struct reply *reply, size_t size, struct error *error)
{
    reply->result = reply->error = NULL;
    if (!decode_map(&reply->decoded, reply->bytes, size, 0, error))
        return fail(error, ERROR_INTERNAL, "the daemon's reply is malformed: %s", error->message);
    reply->result = map_get(&reply->decoded.root, "result");
    reply->error = map_get(&reply->decoded.root, "error");
    return true;
}

void reply_free(struct reply *reply)
{
    free(reply->bytes);
    decoded_free(&reply->decoded);
    *reply = (struct reply){0};
}

static bool refuse_connection(const char *path, int cause, struct error *error)
{
    bool is_system = strcmp(path, SYSTEM_SOCKET) == 0, denied = cause == EACCES || cause == EPERM;
    const char *advice = is_system ? "start the daemon with `systemctl start opfused.socket`"
                                   : "check the path, or start opfused with it as --socket";
    if (denied)
        advice = is_system ? "join its group with `sudo adduser $USER opfuse`, and log in again"
                           : "ask its owner to let you in";
    return fail(error, denied ? ERROR_PERMISSION_DENIED : ERROR_DEVICE_LOST,
                "cannot connect to %s: %s; %s", path, strerror(cause), advice);
}

// Returns an errno value. A path too long for an address is reached through a descriptor.
static int connect_to(int socket, const char *path)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int file = -1;
    if (snprintf(name.sun_path, sizeof name.sun_path, "%s", path) >= (int)sizeof name.sun_path) {
        if ((file = open(path, O_PATH | O_CLOEXEC)) < 0)
            return errno;
        snprintf(name.sun_path, sizeof name.sun_path, "/proc/self/fd/%d", file);
    }
    bool failed = TEMP_FAILURE_RETRY(connect(socket, (struct sockaddr *)&name, sizeof name));
    int cause = failed ? errno : 0;
    if (file >= 0)
        close(file);
    return cause;
}

static bool open_shared(struct link *link, const char *path, struct error *error)
{
    link->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (link->socket < 0)
        return fail(error, ERROR_BUSY, "cannot make a socket: %s", strerror(errno));
    int cause = connect_to(link->socket, path);
    return !cause || refuse_connection(path, cause, error);
}

bool link_open(struct link *link, const struct address *address, struct error *error)
{
    link->owner = getpid();
    link->reader.max_bytes = MAX_REPLY_BYTES;
    if (address->is_private ? private_start(link, address, error)
                            : open_shared(link, address->socket, error))
        return true;
    link_close(link);
    return false;
}

void link_close(struct link *link)
{
    bool is_owner = link->owner == getpid();
    // Closing alone would leave the connection to any forked child.
    if (link->socket >= 0 && is_owner)
        shutdown(link->socket, SHUT_RDWR);
    if (link->socket >= 0)
        close(link->socket);
    if (link->log >= 0)
        close(link->log);
    if (link->daemon && is_owner)
        private_wait(link->daemon);
    message_free(&link->request);
    frame_reader_free(&link->reader);
    *link = (struct link){.socket = -1, .log = -1, .owner = link->owner, .last_id = link->last_id};
}

static bool lose(struct link *link, struct error *error)
{
    if (link->daemon)
        private_explain_end(link, error);
    else
        fail(error, ERROR_DEVICE_LOST, "the daemon has closed the connection; its log may say why");
    link_close(link);
    return false;
}

bool link_check(struct link *link, bool probe, struct error *error)
{
    if (link->owner != getpid())
        return fail(error, ERROR_BAD_REQUEST,
                    "this client belongs to the parent process; connect again after fork");
    if (link->socket < 0)
        return fail(error, ERROR_DEVICE_LOST, "the connection to the daemon is lost; reconnect");
    struct pollfd end = {.fd = link->socket, .events = POLLRDHUP};
    return !probe || poll(&end, 1, 0) <= 0 || lose(link, error);
}

struct message *link_request(struct link *link, const char *method)
{
    message_start(&link->request);
    put_int(&link->request, "id", ++link->last_id);
    put_string(&link->request, "method", method);
    return &link->request;
}

static bool receive(struct link *link, struct reply *reply, struct error *error)
{
    struct frame_reader *reader = &link->reader;
    enum frame_status status = frame_read(reader, link->socket, error);
    if (status == FRAME_CLOSED)
        return lose(link, error);
    if (status != FRAME_READY) {
        link_close(link);
        return fail(error, ERROR_DEVICE_LOST, "the peer is not an opfuse daemon: %s",
                    error->message);
    }
    if (!reply_reserve(reply, reader->size + 1, error))
        return false;
    if (reader->size)
        memcpy(reply->bytes, reader->bytes, reader->size);
    return reply_decode(reply, reader->size, error) &&
           (!reply->error || error_from_map(reply->error, error));
}

bool link_call(struct link *link, int fd, struct reply *reply, struct error *error)
{
    if (!link_check(link, false, error))
        return false;
    message_finish(&link->request);
    // A daemon that refuses a connection or a frame says why before it closes, so read on.
    if (!frame_send(link->socket, &link->request, &fd, fd >= 0, error) &&
        error->code != ERROR_DEVICE_LOST)
        return false;
    if (link->request.size > MAX_PACKET_BYTES)
        message_free(&link->request);
    struct reply unwanted = {0};
    bool ok = receive(link, reply ? reply : &unwanted, error);
    reply_free(&unwanted);
    return ok;
}

static int64_t call_for_buffer(struct link *link, int fd, struct error *error)
{
    struct reply reply = {0};
    int64_t handle = link_call(link, fd, &reply, error) ? map_int(reply.result, "buffer", 0) : -1;
    reply_free(&reply);
    return handle;
}

int64_t link_attach(struct link *link, int fd, struct error *error)
{
    link_request(link, "attach");
    return call_for_buffer(link, fd, error);
}

int64_t link_allocate(struct link *link, size_t bytes, struct error *error)
{
    put_int(link_request(link, "allocate"), "bytes", (int64_t)bytes);
    return call_for_buffer(link, -1, error);
}

void link_release(struct link *link, const char *method, const char *key, int64_t handle)
{
    struct error ignored;
    if (handle < 0)
        return;
    put_int(link_request(link, method), key, handle);
    link_call(link, -1, NULL, &ignored);
}
