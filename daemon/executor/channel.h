// A client's own socket to the executor. The client may share the socket's flags, so every call
// says MSG_DONTWAIT for itself.
#pragma once

#include "daemon/executor/session.h"

struct channel_handlers {
    // It lies in the executor's `packet`, unless it is longer.
    void (*on_packet)(struct session *session, struct channel *channel, size_t size);
    void (*on_close)(struct session *session, const struct channel *channel);
};

// Takes the descriptor on success.
bool channel_open(struct session *session, int fd, const struct channel_handlers *handlers,
                  struct error *error);
void channel_close_all(struct session *session);
// Reads and writes what the socket allows. This may close the channel.
void channel_serve(struct channel *channel, uint32_t events);
// Takes all that the session's channels hold now. This may close some.
void channel_catch_up(struct session *session);
void channel_send(struct channel *channel, const struct message *message);
