#include "daemon/front/listener.h"

#include "base/folder.h"
#include "daemon/front/connection.h"
#include "daemon/front/service.h"
#include "daemon/log.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

enum { ACCEPTS_A_TURN = 16, PAUSE_MS = 100 };

static struct {
    uv_poll_t poll;
    uv_timer_t pause;
    int fd;
    bool owns_path;
} listener;

static void on_connections(uv_poll_t *poll, int status, int events);

static void resume(uv_timer_t *timer)
{
    (void)timer;
    uv_poll_start(&listener.poll, UV_READABLE, on_connections);
}

static void on_connections(uv_poll_t *poll, int status, int events)
{
    (void)events;
    closer_settle(); // so that descriptors which were let go leave room
    int fd = 0;
    for (int i = 0; fd >= 0 && i < ACCEPTS_A_TURN; i++)
        if ((fd = accept4(listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0)
            connection_open(fd);
    // Out of descriptors, the socket would stay readable and the loop would spin.
    if (status < 0 || (fd < 0 && errno != EAGAIN)) {
        uv_poll_stop(poll);
        uv_timer_start(&listener.pause, resume, PAUSE_MS, 0);
    }
}

// Only a socket that nobody listens on is removed.
static bool clear_path(const struct sockaddr_un *address, struct error *error)
{
    const char *path = address->sun_path;
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return fail(error, ERROR_BAD_REQUEST, "%s exists and is not a socket", path);
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int outcome = connect(probe, (const struct sockaddr *)address, sizeof *address) ? errno : 0;
    close(probe);
    if (outcome == ECONNREFUSED)
        unlink(path);
    return (outcome != 0 && outcome != EAGAIN) ||
           fail(error, ERROR_BUSY, "another daemon is listening on %s", path);
}

static bool listen_on(const char *path, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char folder[sizeof address.sun_path];
    if (!*path || strlen(path) >= sizeof address.sun_path)
        return fail(error, ERROR_BAD_REQUEST, "a socket's path must have 1 to %zu bytes: \"%s\"",
                    sizeof address.sun_path - 1, path);
    memcpy(address.sun_path, path, strlen(path));
    memcpy(folder, address.sun_path, sizeof folder);
    if (!clear_path(&address, error))
        return false;
    listener.fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    listener.owns_path = listener.fd >= 0 && folder_make(dirname(folder)) &&
                         bind(listener.fd, (struct sockaddr *)&address, sizeof address) == 0;
    return (listener.owns_path && listen(listener.fd, SOMAXCONN) == 0) ||
           fail(error, ERROR_INTERNAL, "cannot listen on %s: %s; --socket chooses another path",
                path, strerror(errno));
}

static bool inherit(int count, struct error *error)
{
    listener.fd = SD_LISTEN_FDS_START;
    return (count == 1 && sd_is_socket(listener.fd, AF_UNIX, SOCK_STREAM, true) > 0) ||
           fail(error, ERROR_BAD_REQUEST,
                "socket activation must pass one listening Unix stream socket (Accept=no)");
}

bool listener_open(struct error *error)
{
    int inherited = sd_listen_fds(true);
    if (!(inherited > 0 ? inherit(inherited, error) : listen_on(service.config.socket, error)))
        return false;
    uv_poll_init(&service.loop, &listener.poll, listener.fd);
    uv_timer_init(&service.loop, &listener.pause);
    resume(&listener.pause);
    log_line(LOG_INFO, "release " OPFUSE_VERSION " listens on %s",
             listener.owns_path ? service.config.socket : "the socket that it was given");
    return true;
}

// systemd's socket stays open there, and its waiting clients go to the next daemon.
void listener_close(void)
{
    if (listener.owns_path)
        unlink(service.config.socket);
    uv_close((uv_handle_t *)&listener.poll, NULL);
    uv_close((uv_handle_t *)&listener.pause, NULL);
    close_later(listener.fd);
}
