// Joins the parts of the front, starts them, and stops them cleanly.
#include "daemon/front/front.h"

#include "daemon/front/blame.h"
#include "daemon/front/calls.h"
#include "daemon/front/install.h"
#include "daemon/front/listener.h"
#include "daemon/front/loads.h"
#include "daemon/front/methods.h"
#include "daemon/front/news.h"
#include "daemon/front/placement.h"
#include "daemon/front/queue.h"
#include "daemon/front/service.h"
#include "daemon/role.h"

#include "base/util.h"
#include "daemon/log.h"

#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <systemd/sd-daemon.h>

// At a stop, clients get about a second to read their last replies.
enum { FLUSH_TRIES = 100, FLUSH_PERIOD_MS = 10, LAST_READS = 4096 };
enum { SHORT_TURN_NS = 100000 };

static uv_signal_t signals[4];
static uv_timer_t watchdog, stop_timer;
static int flush_tries;
static int64_t first_connection; // the serial of the one that a private daemon ends with

static void close_handle(uv_handle_t *handle, void *context)
{
    (void)context;
    if (handle->type != UV_PROCESS && !uv_is_closing(handle))
        uv_close(handle, NULL);
}

static bool replies_are_out(void)
{
    for (int i = 0; i < connections_all()->count; i++)
        if (!link_is_flushed(((struct connection *)registry_at(connections_all(), i))->link))
            return false;
    return true;
}

static void finish_once_flushed(uv_timer_t *timer)
{
    (void)timer;
    if (!replies_are_out() && ++flush_tries < FLUSH_TRIES)
        return;
    while (connections_all()->count)
        connection_close(registry_last(connections_all()));
    uv_walk(&service.loop, close_handle, NULL);
}

static void on_executor_gone(void)
{
    uv_timer_start(&stop_timer, finish_once_flushed, 0, FLUSH_PERIOD_MS);
}

static void cut_stop_short(uv_timer_t *timer)
{
    (void)timer;
    struct error error;
    fail(&error, ERROR_DEVICE_LOST, "the daemon stopped before the request had finished");
    supervisor_replace(&error);
}

// Runs that were sent before the stop are finished; compiles are not.
static void front_stop(void)
{
    log_line(LOG_INFO, "stopping");
    sd_notify(false, "STOPPING=1");
    if (!service.is_private)
        listener_close();
    for (int i = 0; i < connections_all()->count; i++)
        link_read(((struct connection *)registry_at(connections_all(), i))->link, LAST_READS);
    service.stopping = true;
    struct error error;
    daemon_is_stopping(&error);
    loads_fail_all(&error);
    uv_timer_start(&stop_timer, cut_stop_short, (uint64_t)service.config.stop_seconds * 1000, 0);
    placement_stop();
    supervisor_stop();
}

// SIGCHLD also tells of an executor that was stopped, which no channel's client could report.
static void on_signal(uv_signal_t *handle, int number)
{
    (void)handle;
    if (number == SIGCHLD)
        supervisor_watch();
    else if (service.stopping)
        cut_stop_short(&stop_timer);
    else
        front_stop();
}

static void handle_signals(void)
{
    static const int numbers[COUNT_OF(signals)] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD};
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction inherited;
        sigaction(numbers[i], NULL, &inherited);
        if (numbers[i] == SIGHUP && inherited.sa_handler == SIG_IGN)
            continue; // as under nohup
        uv_signal_init(&service.loop, &signals[i]);
        uv_signal_start(&signals[i], on_signal, numbers[i]);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void feed_watchdog(uv_timer_t *timer)
{
    (void)timer;
    sd_notify(false, "WATCHDOG=1");
}

static void report_ready(void)
{
    uint64_t limit_us;
    uv_timer_init(&service.loop, &watchdog);
    if (sd_watchdog_enabled(true, &limit_us) > 0) {
        uint64_t period_ms = limit_us / 2000 + 1;
        uv_timer_start(&watchdog, feed_watchdog, period_ms, period_ms);
    }
    sd_notify(false, "READY=1");
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

// From Linux 6.12, a task that asks for short turns gets the CPU as soon as it wakes, rather than
// after a CPU device's threads have had theirs. Earlier kernels ignore it. The children must not
// inherit it, which would also cost them a raised priority.
static void ask_for_short_turns(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t turn_ns, deadline, period;
    } request = {.size = sizeof request,
                 .flags = SCHED_FLAG_RESET_ON_FORK,
                 .nice = getpriority(PRIO_PROCESS, 0),
                 .turn_ns = SHORT_TURN_NS};
    if (sched_getscheduler(0) == SCHED_OTHER && request.nice >= 0)
        syscall(SYS_sched_setattr, 0, &request, 0);
}

static void on_connection_close(struct connection *connection)
{
    loads_cancel(connection);
    calls_drop(connection);
    if (connection->has_a_session && executor_is_open()) {
        handles_keep_weights(connection);
        order_start(&service.message, "disconnect", connection);
        supervisor_send(&service.message, NO_CARGO);
    }
    handles_remove_all(connection);
}

static void on_hang_up(void)
{
    if (service.is_private && !service.stopping &&
        !registry_find(connections_all(), first_connection))
        front_stop();
}

static const struct connection_handlers connection_handlers = {method_serve, on_connection_close,
                                                               on_hang_up};

static void on_executor_open(void)
{
    for (int i = 0; i < connections_all()->count; i++)
        install_restore(registry_at(connections_all(), i));
    calls_send_waiting();
    queue_wake();
    placement_review();
}

static void on_executor_death(struct death death, const struct error *verdict)
{
    handles_on_executor_gone();
    calls_recall(blame_death(death, verdict), verdict);
}

static void on_outage(const struct error *error)
{
    calls_fail_all(error);
    loads_fail_all(error);
}

static const struct supervisor_handlers supervisor_handlers = {
    .on_open = on_executor_open,
    .on_answer = calls_on_answer,
    .on_news = news_take,
    .on_death = on_executor_death,
    .has_other_device = placement_try_cpu,
    .on_outage = on_outage,
    .on_stopped = on_executor_gone,
    .owes_answers = calls_are_waiting,
};

static bool set_up(int connection, struct error *error)
{
    raise_descriptor_limit();
    ask_for_short_turns();
    if (uv_loop_init(&service.loop) != 0)
        return out_of_descriptors(error);
    if (!closer_start())
        return fail(error, ERROR_INTERNAL, "cannot start a thread");
    service.account =
        (struct account){.scope = SCOPE_DAEMON, .limits = service.config.limits[SCOPE_DAEMON]};
    uv_timer_init(&service.loop, &stop_timer);
    connections_init(&connection_handlers);
    handles_init(loads_cancel_for);
    loads_init();
    handle_signals();
    if (service.is_private) {
        // The log is the user's terminal, and the service manager is the client's.
        log_keep_up_to(LOG_WARNING);
        unsetenv("NOTIFY_SOCKET");
        connection_open(connection);
        first_connection = service.serial;
    }
    return (service.is_private || listener_open(error)) &&
           supervisor_init(&supervisor_handlers, placement_init(), error);
}

int front_main(const struct config *config, int connection)
{
    struct error error;
    service.config = *config;
    service.is_private = connection >= 0;
    service.started_ns = monotonic_ns();
    if (!set_up(connection, &error)) {
        log_line(LOG_ERR, "%s", error.message);
        return error.code == ERROR_BAD_REQUEST ? EXIT_REFUSED : EXIT_FAILURE;
    }
    report_ready();
    uv_run(&service.loop, UV_RUN_DEFAULT);
    uv_loop_close(&service.loop);
    return EXIT_SUCCESS;
}
