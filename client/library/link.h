// A connection to a daemon, with one request on it at a time.
#pragma once

#include "client/opfuse.h"
#include "proto/decode.h"
#include "proto/frame.h"

#include <limits.h>

#define SYSTEM_SOCKET "/run/opfuse/opfuse.sock"

// Where a link leads. Paths are absolute, so that they survive a change of directory.
struct address {
    bool is_private;
    char socket[PATH_MAX];
    char program[PATH_MAX], cache_dir[PATH_MAX], config[PATH_MAX], device[256];
    bool shares_stderr; // or else a private daemon's log is kept, to explain its end
};

bool address_resolve(struct address *address, const opfuse_connect_options *options,
                     struct error *error);
// $XDG_CACHE_HOME/opfuse, or ~/.cache/opfuse.
bool user_cache_dir(char path[PATH_MAX], struct error *error);
bool absolute_path(char path[PATH_MAX], const char *given, struct error *error);

// Start one as `struct link link = CLOSED_LINK`.
struct link {
    int socket, log;
    pid_t daemon; // a private one, or 0
    pid_t owner;  // the process that opened it
    int64_t last_id;
    struct message request;
    struct frame_reader reader;
};

#define CLOSED_LINK ((struct link){.socket = -1, .log = -1})

// Zero-initialise before use. It may be used again, and holds on to its memory until freed.
struct reply {
    char *bytes;
    size_t capacity;
    struct decoded decoded;
    const msgpack_object *result, *error;
};

bool reply_reserve(struct reply *reply, size_t size, struct error *error);
// Decodes the first `size` of the reply's bytes.
bool reply_decode(struct reply *reply, size_t size, struct error *error);
void reply_free(struct reply *reply);

bool link_open(struct link *link, const struct address *address, struct error *error);
// Waits for a private daemon to end.
void link_close(struct link *link);
// Starts a request, to which the caller adds its parameters.
struct message *link_request(struct link *link, const char *method);
// Sends that request, with `fd` unless it is -1, and waits. `reply` may be NULL. A daemon that has
// gone gives ERROR_DEVICE_LOST, and closes the link.
bool link_call(struct link *link, int fd, struct reply *reply, struct error *error);
// False, in the same way, if the daemon has gone or this process is a forked child.
bool link_check(struct link *link, bool probe, struct error *error);

// Shares a memfd or a dma-buf with the daemon. Returns its handle, or -1.
int64_t link_attach(struct link *link, int fd, struct error *error);
// The same for new memory on the device.
int64_t link_allocate(struct link *link, size_t bytes, struct error *error);
// Sends `detach` or `unload`, whose failure leaves nothing to do.
void link_release(struct link *link, const char *method, const char *key, int64_t handle);
