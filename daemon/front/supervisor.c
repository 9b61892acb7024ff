#include "daemon/front/supervisor.h"

#include "base/util.h"
#include "daemon/front/process.h"
#include "daemon/front/service.h"
#include "daemon/front/watch.h"
#include "daemon/log.h"
#include "daemon/role.h"
#include "proto/memfd.h"

#include <signal.h>
#include <systemd/sd-daemon.h>

enum { FIRST_REST_MS = 10, LONGEST_REST_MS = 5000, STEADY_SECONDS = 10, STARTS_A_REQUEST = 3 };

enum executor_state {
    EXECUTOR_DOWN,    // it could not start, and is tried again when a request wants it
    EXECUTOR_RESTING, // the back-off before a start
    EXECUTOR_OPENING, // finding the device
    EXECUTOR_READY,
    EXECUTOR_ENDING,
};

static struct {
    const struct supervisor_handlers *handlers;
    enum executor_state state;
    struct process *process;
    uv_timer_t rest, patrol;
    int64_t generation;       // counts the executors that have opened the device
    int64_t started_ns, runs; // the time and the ledger's count when this one started
    int64_t ended_ns;
    bool has_opened;
    int failures; // in a row
    struct watch watch;
    struct error verdict; // why it is ending, if that is known
    struct death death;
    int64_t given_device_bytes; // the config's, or 0 to follow each device
} supervisor;

static void start(uv_timer_t *timer);

bool executor_is_open(void)
{
    return supervisor.state == EXECUTOR_READY;
}

int64_t executor_generation(void)
{
    return supervisor.generation;
}

static void rest_then_start(void)
{
    int64_t rest_ms =
        min64((int64_t)FIRST_REST_MS << min64(supervisor.failures, 16) >> 1, LONGEST_REST_MS);
    int64_t rested_ms = (monotonic_ns() - supervisor.ended_ns) / 1000000;
    supervisor.state = EXECUTOR_RESTING;
    uv_timer_start(&supervisor.rest, start, (uint64_t)max64(rest_ms - rested_ms, 0), 0);
}

void supervisor_want(void)
{
    if (supervisor.state == EXECUTOR_DOWN)
        rest_then_start();
}

static void kill_for(const struct error *verdict, struct death death)
{
    supervisor.verdict = *verdict;
    supervisor.death = death;
    supervisor.state = EXECUTOR_ENDING;
    watch_on_word(&supervisor.watch);
    process_kill(supervisor.process);
}

void supervisor_replace(const struct error *why)
{
    if (supervisor.process && supervisor.state != EXECUTOR_ENDING)
        kill_for(why, (struct death){.cause = DEATH_REPLACED});
}

void supervisor_move(void)
{
    struct error why;
    fail(&why, ERROR_DEVICE_LOST, "the daemon moved to another device");
    kill_for(&why, (struct death){.cause = DEATH_MOVED});
}

void supervisor_hurry(void)
{
    if (supervisor.state == EXECUTOR_RESTING && !supervisor.started_ns)
        uv_timer_start(&supervisor.rest, start, 0, 0);
}

static void send_op(const char *op)
{
    op_start(&service.message, op);
    supervisor_send(&service.message, NO_CARGO);
}

static void on_hang(int hangs, const char *doing, struct death death)
{
    struct error error;
    fail(&error, ERROR_DEVICE_LOST, "the executor %s for %lld ms%s",
         death.cause == DEATH_PAUSED ? "was paused" : "hung",
         (long long)(hangs * service.config.hang_ms), doing);
    // One that even SIGKILL does not end is stuck in the kernel's driver, and holds the device.
    if (supervisor.state == EXECUTOR_ENDING)
        supervisor.handlers->on_outage(&error);
    kill_for(&error, death);
}

static void patrol_open_executor(void)
{
    struct watch *watch = &supervisor.watch;
    if (watch_has_heard(watch))
        send_op("ping");
    int64_t graph;
    enum sighting sighting = watch_look(watch, &graph);
    if (sighting == FOUND_SILENT)
        on_hang(1, " on the device", (struct death){.cause = DEATH_FAULT});
    else if (sighting == FOUND_PAUSED)
        on_hang(1, "", (struct death){.cause = DEATH_PAUSED});
    else if (sighting == FOUND_STUCK_JOB)
        on_hang(HANGS_TO_LOAD,
                graph ? " while installing a graph" : " while pinning or freeing memory",
                (struct death){DEATH_STUCK_JOB, graph});
}

static void patrol(uv_timer_t *timer)
{
    (void)timer;
    bool is_opening = supervisor.state == EXECUTOR_OPENING;
    int hangs = is_opening ? HANGS_TO_LOAD : 1;
    if (executor_is_open())
        patrol_open_executor();
    else if (watch_count_silence(&supervisor.watch) >= hangs * LOOKS_A_HANG)
        on_hang(hangs, is_opening ? " while opening the device" : " while ending",
                supervisor.death);
}

void supervisor_watch(void)
{
    uint64_t period_ms = (uint64_t)service.config.hang_ms / LOOKS_A_HANG;
    if (supervisor.process && !uv_is_active((uv_handle_t *)&supervisor.patrol))
        uv_timer_start(&supervisor.patrol, patrol, period_ms, period_ms);
}

void supervisor_send(struct message *order, struct cargo cargo)
{
    if (!executor_is_open())
        return;
    process_send(supervisor.process, order, cargo);
    supervisor_watch();
}

static void on_opened(const msgpack_object *message)
{
    get_struct(message, "target", &service.target, sizeof service.target);
    get_struct(message, "identity", &service.identity, sizeof service.identity);
    service.config.limits[SCOPE_DAEMON][RESOURCE_DEVICE_BYTES] = supervisor.given_device_bytes;
    config_fit_device(&service.config, &service.target);
    log_line(LOG_INFO, "executor %d runs on %s (%s, driver %s)", supervisor.process->handle.pid,
             service.target.name, service.target.platform, service.target.driver);
    sd_notifyf(false, "STATUS=Running on %s", service.target.name);
    supervisor.generation++;
    supervisor.has_opened = true;
    supervisor.state = EXECUTOR_READY;
    supervisor.handlers->on_open();
    if (service.stopping)
        send_op("stop");
}

// An order that crossed the ping keeps the watch going.
static void on_pong(const msgpack_object *message)
{
    if (map_int(message, "idle", 0) && !supervisor.handlers->owes_answers() && !service.stopping &&
        supervisor.state == EXECUTOR_READY)
        uv_timer_stop(&supervisor.patrol);
}

static void on_giving_up(const msgpack_object *message)
{
    int64_t graph = map_int(message, "serial", 0);
    error_from_map(map_get(message, "error"), &supervisor.verdict);
    supervisor.death = (struct death){graph ? DEATH_LOST_DEVICE : DEATH_FAULT, graph};
    supervisor.state = EXECUTOR_ENDING;
}

static void on_news(const msgpack_object *message)
{
    const msgpack_object *op = map_get(message, "op");
    if (string_is(op, "working")) {
        supervisor_watch();
    } else if (string_is(op, "pong")) {
        on_pong(message);
    } else if (string_is(op, "opened")) {
        on_opened(message);
    } else if (string_is(op, "failed")) {
        on_giving_up(message);
    } else if (string_is(op, "stopped")) {
        supervisor.state = EXECUTOR_ENDING;
        process_dismiss(supervisor.process);
    } else {
        supervisor.handlers->on_news(message);
    }
}

static void on_message(struct process *process, const msgpack_object *message)
{
    watch_on_word(&supervisor.watch);
    if (map_get(message, "id")) {
        supervisor.handlers->on_answer(message);
        process->link->expects_a_lull = !supervisor.handlers->owes_answers();
    } else if (supervisor.state != EXECUTOR_ENDING) {
        on_news(message);
    }
}

static void note_failure(void)
{
    supervisor.ended_ns = monotonic_ns();
    bool was_steady = supervisor.ended_ns - supervisor.started_ns > STEADY_SECONDS * 1e9 ||
                      service.ledger->runs > supervisor.runs;
    supervisor.failures = supervisor.has_opened && was_steady ? 1 : supervisor.failures + 1;
}

// A device that was there is given a few chances to come back. Then requests fail rather than wait.
static void on_failed_start(const struct error *error)
{
    if (supervisor.handlers->has_other_device(error)) {
        rest_then_start();
        return;
    }
    if (!service.is_private)
        log_line(LOG_ERR, "%s", error->message);
    sd_notifyf(false, "STATUS=%s", error->message);
    if (supervisor.generation && supervisor.failures <= STARTS_A_REQUEST) {
        rest_then_start();
        return;
    }
    supervisor.state = EXECUTOR_DOWN;
    supervisor.handlers->on_outage(error);
    if (service.stopping)
        supervisor.handlers->on_stopped();
}

static void on_death(void)
{
    struct ledger *ledger = service.ledger;
    struct error *verdict = &supervisor.verdict;
    verdict->code = ERROR_DEVICE_LOST;
    bool is_fault = supervisor.death.cause != DEATH_MOVED;
    if (is_fault && !service.is_private)
        log_line(LOG_ERR, "%s; replacing it", verdict->message);
    service.counters.restarts += is_fault;
    if (watch_saw_suspension(&supervisor.watch))
        supervisor.death.cause = DEATH_PAUSED;
    supervisor.handlers->on_death(supervisor.death, verdict);
    ledger->queued_runs = ledger->channels = 0;
    rest_then_start();
}

// An executor that dumps core, or whose driver is slow to let go, has no pulse either. Only one
// that then took a SIGKILL to end was paused.
static void note_signal(int signal)
{
    if (signal == SIGKILL && !supervisor.verdict.code) {
        supervisor.death.cause = watch_saw_pause(&supervisor.watch) ? DEATH_PAUSED : DEATH_KILLED;
    } else if (signal != SIGKILL && supervisor.death.cause == DEATH_PAUSED) {
        supervisor.death.cause = DEATH_FAULT;
        supervisor.verdict.code = ERROR_NONE;
    }
}

static void on_exited(struct process *process, int status, int signal)
{
    (void)process;
    note_signal(signal);
    char how[128];
    describe_exit(how, sizeof how, status, signal);
    if (!supervisor.verdict.code)
        fail(&supervisor.verdict, ERROR_DEVICE_LOST, "the executor %s", how);
    supervisor.process = NULL;
    supervisor.state = EXECUTOR_DOWN;
    uv_timer_stop(&supervisor.patrol);
    note_failure();
    if (service.stopping) {
        supervisor.handlers->on_outage(&supervisor.verdict);
        supervisor.handlers->on_stopped();
    } else if (supervisor.has_opened) {
        on_death();
    } else {
        on_failed_start(&supervisor.verdict);
    }
}

static void start(uv_timer_t *timer)
{
    (void)timer;
    static const struct process_handlers handlers = {on_message, on_exited};
    supervisor.state = EXECUTOR_OPENING;
    supervisor.started_ns = monotonic_ns();
    supervisor.runs = service.ledger->runs;
    supervisor.verdict.code = ERROR_NONE;
    supervisor.death = (struct death){.cause = DEATH_FAULT};
    supervisor.has_opened = false;
    watch_start(&supervisor.watch, service.ledger);
    struct error error;
    supervisor.process =
        process_start(&service.loop, ROLE_EXECUTOR, &handlers, &supervisor, &error);
    if (!supervisor.process) {
        note_failure();
        on_failed_start(&error);
        return;
    }
    op_start(&service.message, "start");
    service_put_config(&service.message);
    process_send(supervisor.process, &service.message, (struct cargo){service.ledger_file, NULL});
    supervisor_watch();
}

void supervisor_stop(void)
{
    if (supervisor.state == EXECUTOR_READY) {
        send_op("stop");
    } else if (!supervisor.handlers->owes_answers() && supervisor.process) {
        supervisor.state = EXECUTOR_ENDING;
        process_kill(supervisor.process);
    } else if (!supervisor.handlers->owes_answers()) {
        uv_timer_stop(&supervisor.rest);
        supervisor.handlers->on_stopped();
    }
}

bool supervisor_init(const struct supervisor_handlers *handlers, int64_t delay_ms,
                     struct error *error)
{
    uv_timer_init(&service.loop, &supervisor.rest);
    uv_timer_init(&service.loop, &supervisor.patrol);
    supervisor.handlers = handlers;
    supervisor.given_device_bytes = service.config.limits[SCOPE_DAEMON][RESOURCE_DEVICE_BYTES];
    int fd = memfd_new("opfuse-ledger", sizeof *service.ledger, error);
    if (fd < 0)
        return false;
    service.ledger_file = descriptor_adopt(fd);
    service.ledger = memfd_map(fd, sizeof *service.ledger, true, error);
    if (!service.ledger)
        return false;
    supervisor.state = EXECUTOR_RESTING;
    if (delay_ms)
        uv_timer_start(&supervisor.rest, start, (uint64_t)delay_ms, 0);
    else
        start(&supervisor.rest);
    return true;
}

void supervisor_put_status(struct message *reply)
{
    static const char *const states[] = {
        [EXECUTOR_DOWN] = "down",        [EXECUTOR_RESTING] = "starting",
        [EXECUTOR_OPENING] = "starting", [EXECUTOR_READY] = "working",
        [EXECUTOR_ENDING] = "ending",
    };
    bool is_idle = supervisor.state == EXECUTOR_READY &&
                   !uv_is_active((const uv_handle_t *)&supervisor.patrol);
    put_string(reply, "device", service.target.name);
    put_int(reply, "executor_pid", supervisor.process ? supervisor.process->handle.pid : 0);
    put_string(reply, "executor_state", is_idle ? "idle" : states[supervisor.state]);
    if (supervisor.state == EXECUTOR_DOWN)
        put_string(reply, "executor_error", supervisor.verdict.message);
    put_int(reply, "restarts", service.counters.restarts);
}
