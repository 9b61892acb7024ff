// Frames to and from a socket, on the event loop. Sending never blocks and never calls a handler.
#pragma once

#include "daemon/front/descriptor.h"
#include "daemon/quota.h"
#include "proto/frame.h"

#include <sys/queue.h>
#include <uv.h>

// The descriptors that go with a frame: none, the first, or both.
struct cargo {
    struct descriptor *first, *second;
};

#define NO_CARGO ((struct cargo){0})

struct link;

struct link_handlers {
    // More of a frame is in the link's reader; if `whole`, all of it.
    void (*on_input)(struct link *link, bool whole);
    // No more will be read. `error` is NULL unless the framing was broken.
    void (*on_end)(struct link *link, const struct error *error);
    // May be NULL. After on_end: the peer can no longer be written to, or all has been written.
    void (*on_settled)(struct link *link, bool peer_has_gone);
};

struct link {
    uv_poll_t poll;
    int fd, events;
    const struct link_handlers *handlers;
    void *owner;
    struct frame_reader reader;
    int64_t uid; // of a peer that is not trusted
    bool parks_files;
    // May be NULL. Pays for unsent bytes; past its limit, the link reads nothing until they go.
    struct account *account;
    STAILQ_HEAD(, parcel) backlog;
    // For on_input to set where another frame is unlikely to follow at once. That saves the read
    // that would find none, and the next turn takes one that does.
    bool expects_a_lull;
    bool ended, broken, closed;
};

// Takes the socket.
struct link *link_open(uv_loop_t *loop, int fd, const struct link_handlers *handlers, void *owner);
// For a client. A frame then keeps a descriptor only if that came alone, and is a memfd, one end of
// a channel, or a regular file, which it may park. Others show as -1.
void link_distrust(struct link *link, int64_t uid);
// Drops what is unsent. No handler is called afterwards. Accepts NULL.
void link_close(struct link *link);
// Finishes the message, and sends it or keeps a copy.
void link_send(struct link *link, struct message *message, struct cargo cargo);
// Handles what the socket holds already, for at most so many reads.
void link_read(struct link *link, int reads);
void link_stop_reading(struct link *link);

static inline bool link_is_flushed(const struct link *link)
{
    return STAILQ_EMPTY(&link->backlog);
}
