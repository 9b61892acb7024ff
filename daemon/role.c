#include "daemon/role.h"

#include "base/arena.h"
#include "daemon/memory.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

// The front decides when its children stop, even if a signal goes to the whole service. Blocking
// holds against a driver that installs its own handlers.
static void block_stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    sigaddset(&signals, SIGTTOU);
    sigprocmask(SIG_BLOCK, &signals, NULL);
}

void role_start(const char *role, struct from_front *front, struct config *config)
{
    block_stop_signals();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, role);
    fcntl(FRONT_SOCKET, F_SETFD, FD_CLOEXEC);
    *front = (struct from_front){.reader.max_bytes = INT32_MAX};
    role_receive(front);
    if (!get_struct(&front->decoded.root, "config", config, sizeof *config))
        _exit(EXIT_FAILURE);
}

void role_receive(struct from_front *front)
{
    struct error error;
    if (frame_read(&front->reader, FRONT_SOCKET, &error) != FRAME_READY ||
        !decode_map(&front->decoded, front->reader.bytes, front->reader.size, 0, &error))
        _exit(EXIT_FAILURE);
}

void message_complete(struct message *message)
{
    if (!message_finish(message))
        out_of_memory();
}

void message_decode(const struct message *message, struct decoded *decoded)
{
    struct error error;
    if (!decode_map(decoded, message_body(message), message_body_size(message), 0, &error))
        out_of_memory();
}

void role_send(struct message *message, const int *fds, int fd_count)
{
    struct error error;
    message_complete(message);
    if (!frame_send(FRONT_SOCKET, message, fds, fd_count, &error))
        _exit(EXIT_FAILURE);
}

void op_start(struct message *message, const char *op)
{
    message_start(message);
    put_string(message, "op", op);
}

bool get_struct(const msgpack_object *map, const char *key, void *flat, size_t size)
{
    const msgpack_object *object = map_get(map, key);
    if (!object || object->type != MSGPACK_OBJECT_BIN || object->via.bin.size != size)
        return false;
    memcpy(flat, object->via.bin.ptr, size);
    return true;
}

void *get_structs(const msgpack_object *map, const char *key, size_t size, int *count)
{
    const msgpack_object *bytes = map_get(map, key);
    *count = bytes && bytes->type == MSGPACK_OBJECT_BIN ? (int)(bytes->via.bin.size / size) : 0;
    void *copy = allocate((size_t)*count + 1, size);
    return *count ? memcpy(copy, bytes->via.bin.ptr, (size_t)*count * size) : copy;
}
