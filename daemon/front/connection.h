// Clients' connections and their users: admission, reading requests, replying, and the one
// teardown.
#pragma once

#include "daemon/front/intake.h"
#include "daemon/front/link.h"
#include "daemon/registry.h"

// Every load first looks in the cache, which is quick. One that misses needs a place among the
// builds. If there is none it gives up its helper and its memory, and starts again when there is.
enum lane { LANE_LOOKUP, LANE_BUILD, LANE_TUNE, LANE_COUNT };

struct user {
    int64_t uid;
    int connections;
    struct account account;
    int64_t last_turns[LANE_COUNT];
};

struct connection {
    int64_t serial, pid;
    struct user *user;
    struct link *link;
    struct intake intake;
    struct account account;
    int64_t last_turns[LANE_COUNT];
    struct registry buffers, graphs; // by handle
    int64_t last_handle;
    int unanswered;
    bool admitted;      // if not, it waits only to be told why
    bool has_a_session; // in an executor
};

// A request that has been read, and will get one reply.
struct ticket {
    struct connection *connection;
    msgpack_object id;
};

struct connection_handlers {
    // Sees to a reply, now or later, unless it returns false.
    bool (*on_request)(const struct ticket *ticket, const struct request *request,
                       struct error *error);
    void (*on_close)(struct connection *connection); // lets go of all that it owns
    void (*on_hang_up)(void);                        // after a client has ended a connection
};

void connections_init(const struct connection_handlers *handlers);
// By serial.
const struct registry *connections_all(void);

// Takes the socket.
void connection_open(int fd);
void connection_close(struct connection *connection);
// Root and the daemon's own user.
bool connection_is_privileged(const struct connection *connection);
// Starts the service's message as the ticket's reply, with its result or error left open.
struct message *ticket_start(const struct ticket *ticket, const struct error *error);
void ticket_send(const struct ticket *ticket);
// An error, or else a result with the entries of `result`, which may be NULL.
void ticket_answer(const struct ticket *ticket, const msgpack_object *result,
                   const struct error *error);
// An empty result, which comes with the client's end of a new connection.
bool ticket_answer_with_connection(const struct ticket *ticket, struct error *error);
// The one that came with the request at hand, or NULL.
struct descriptor *ticket_take_descriptor(const struct ticket *ticket, struct error *error);
// The same, which must be a regular file or a memfd.
struct descriptor *ticket_take_file(const struct ticket *ticket, struct error *error);
