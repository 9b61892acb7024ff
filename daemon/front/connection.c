#include "daemon/front/connection.h"

#include "daemon/dma_buf.h"
#include "daemon/front/service.h"

#include <sys/socket.h>

// Connections past a limit that are kept, so that their first request can be told so.
enum { MAX_UNADMITTED = 8 };

static const struct connection_handlers *owner;
static struct registry users, connections; // by uid, and by serial
static struct decoded decoded;             // the request at hand

void connections_init(const struct connection_handlers *handlers)
{
    owner = handlers;
}

const struct registry *connections_all(void)
{
    return &connections;
}

static struct user *user_join(int64_t uid)
{
    struct user *user = registry_find(&users, uid);
    if (!user) {
        user = allocate_one(struct user);
        user->uid = uid;
        user->account = account_under(&service.account, &service.config);
        registry_add(&users, uid, user);
    }
    user->connections++;
    return user;
}

bool connection_is_privileged(const struct connection *connection)
{
    return connection->user->uid == 0 || connection->user->uid == geteuid() || service.is_private;
}

struct message *ticket_start(const struct ticket *ticket, const struct error *error)
{
    struct message *reply = &service.message;
    reply_start(reply, &ticket->id, error);
    return reply;
}

// A connection that has had its last reply is only shut here. It closes on the event that follows,
// when no caller holds anything of it.
static void send_reply(const struct ticket *ticket, struct cargo cargo)
{
    struct connection *connection = ticket->connection;
    struct link *link = connection->link;
    link_send(link, &service.message, cargo);
    if (--connection->unanswered == 0 && link->ended && link_is_flushed(link))
        shutdown(link->fd, SHUT_RDWR);
}

void ticket_send(const struct ticket *ticket)
{
    send_reply(ticket, NO_CARGO);
}

void ticket_answer(const struct ticket *ticket, const msgpack_object *result,
                   const struct error *error)
{
    put_entries(ticket_start(ticket, error), result);
    ticket_send(ticket);
}

static struct ticket ticket_new(struct connection *connection, msgpack_object id)
{
    connection->unanswered++;
    return (struct ticket){connection, id};
}

// For a fault that belongs to no request.
static void send_notice(struct connection *connection, const struct error *error)
{
    struct ticket ticket = ticket_new(connection, (msgpack_object){.type = MSGPACK_OBJECT_NIL});
    ticket_answer(&ticket, NULL, error);
}

static bool admit(struct connection *connection, struct error *error)
{
    if (!connection->admitted)
        connection->admitted = descriptor_fits(connection->link->fd, error) &&
                               account_take(&connection->account, RESOURCE_CONNECTIONS, 1, error);
    return connection->admitted;
}

static void on_input(struct link *link, bool whole)
{
    struct connection *connection = link->owner;
    intake_advance(&connection->intake, &link->reader);
    size_t offset, waste = intake_take_waste(&connection->intake, &link->reader, &offset);
    if (waste)
        punch_later(link->reader.spill_fd, &(struct hole){(int64_t)offset, (int64_t)waste}, 1);
    if (!whole)
        return;
    struct request request;
    struct error error;
    bool ok = intake_finish(&connection->intake, &link->reader, &decoded, &request, &error);
    struct ticket ticket = ticket_new(connection, request.id);
    if (!admit(connection, &error))
        link_stop_reading(link);
    if (!ok || !connection->admitted || !owner->on_request(&ticket, &request, &error))
        ticket_answer(&ticket, NULL, &error);
    // Most clients wait for each reply. One that does not soon has more than one request out.
    link->expects_a_lull = connection->unanswered == 1;
    intake_reset(&connection->intake);
}

// A client that has only shut its sending side still gets its replies.
static void on_end(struct link *link, const struct error *error)
{
    struct connection *connection = link->owner;
    intake_reset(&connection->intake);
    frame_reader_free(&link->reader);
    if (error)
        send_notice(connection, error);
}

static void on_settled(struct link *link, bool peer_has_gone)
{
    struct connection *connection = link->owner;
    if (!peer_has_gone && connection->unanswered > 0)
        return;
    connection_close(connection);
    owner->on_hang_up();
}

static void turn_away_oldest(const struct error *error)
{
    if (connections.count - service.account.used[RESOURCE_CONNECTIONS] <= MAX_UNADMITTED)
        return;
    struct connection *oldest = registry_at(&connections, 0);
    for (int i = 1; oldest->admitted; i++)
        oldest = registry_at(&connections, i);
    send_notice(oldest, error);
    connection_close(oldest);
}

static void open_for(int fd, struct ucred peer)
{
    static const struct link_handlers handlers = {on_input, on_end, on_settled};
    struct connection *connection = allocate_one(struct connection);
    connection->serial = ++service.serial;
    connection->pid = peer.pid;
    connection->user = user_join(peer.uid);
    connection->account = account_under(&connection->user->account, &service.config);
    connection->intake =
        (struct intake){.config = &service.config, .account = &connection->account};
    connection->link = link_open(&service.loop, fd, &handlers, connection);
    link_distrust(connection->link, peer.uid);
    // Linux limits a user's descriptors in flight, and a private daemon's user is its client's.
    connection->link->parks_files = !service.is_private;
    connection->link->account = &connection->account;
    connection->link->reader.max_bytes = (size_t)service.config.frame_bytes;
    connection->link->reader.spill_bytes = SMALL_FRAME_BYTES;
    registry_add(&connections, connection->serial, connection);
    struct error error;
    if (!admit(connection, &error))
        turn_away_oldest(&error);
}

void connection_open(int fd)
{
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    open_for(fd, peer);
}

bool ticket_answer_with_connection(const struct ticket *ticket, struct error *error)
{
    const struct connection *asker = ticket->connection;
    int ends[2];
    if (!account_fits(&asker->account, RESOURCE_CONNECTIONS, 1, error))
        return false;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return out_of_descriptors(error);
    open_for(ends[0], (struct ucred){.pid = (pid_t)asker->pid, .uid = (uid_t)asker->user->uid});
    struct descriptor *theirs = descriptor_adopt(ends[1]);
    ticket_start(ticket, NULL);
    send_reply(ticket, (struct cargo){theirs, NULL});
    descriptor_release(theirs);
    return true;
}

void connection_close(struct connection *connection)
{
    owner->on_close(connection);
    intake_reset(&connection->intake);
    link_close(connection->link);
    account_add(&connection->account, RESOURCE_CONNECTIONS, -connection->admitted);
    if (--connection->user->connections == 0)
        free(registry_remove(&users, connection->user->uid));
    free(registry_remove(&connections, connection->serial));
}

struct descriptor *ticket_take_descriptor(const struct ticket *ticket, struct error *error)
{
    struct passed_fds *passed = &ticket->connection->link->reader.passed;
    if (passed->count == 1 && !passed->lost)
        return descriptor_adopt(passed->fds[--passed->count]);
    if (passed->lost)
        out_of_descriptors(error);
    else
        fail(error, ERROR_BAD_REQUEST,
             "exactly one descriptor must come with the frame's first byte, by SCM_RIGHTS");
    return NULL;
}

struct descriptor *ticket_take_file(const struct ticket *ticket, struct error *error)
{
    struct descriptor *file = ticket_take_descriptor(ticket, error);
    if (!file || (file->fd >= 0 && !is_channel_end(file->fd) && !is_dma_buf(file->fd)))
        return file;
    descriptor_release(file);
    fail(error, ERROR_BAD_REQUEST, "the descriptor is not that of a regular file");
    return NULL;
}
