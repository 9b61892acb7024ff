#include "daemon/front/helpers.h"

#include "base/util.h"
#include "daemon/front/install.h"
#include "daemon/front/lanes.h"
#include "daemon/front/questions.h"
#include "daemon/front/service.h"
#include "daemon/front/strikes.h"
#include "daemon/front/supervisor.h"
#include "daemon/log.h"
#include "daemon/role.h"

static bool check_strikes(const struct load *load, struct error *error)
{
    int64_t until_ns = strikes_refusal(load->ticket.connection->user->uid, &load->hash);
    int64_t now_ns = monotonic_ns();
    return until_ns <= now_ns || graph_is_refused(until_ns - now_ns, error);
}

static void fail_aloud(struct load *load, const struct error *error)
{
    log_line(LOG_NOTICE, "cannot %s \"%s\": %s",
             load->stale   ? "rebuild"
             : load->graph ? "make a plan for"
                           : "load",
             load->options.label, error->message);
    load_fail(load, error);
}

static void on_miss(struct load *load, int64_t missing)
{
    load->claims.count = 0; // the lanes merge builds
    queue_wake();
    turn_begin_building(&load->turn, missing);
    if (load->lane == LANE_LOOKUP && !load_may_build(load)) {
        load_set_aside(load);
        return;
    }
    op_start(&service.message, "build");
    process_send(load->helper, &service.message, NO_CARGO);
}

// The helper found a newer driver than the executor's. The load starts again on a new executor.
static void on_driver_change(struct load *load, const struct error *error)
{
    if (load->generation == executor_generation())
        supervisor_replace(error);
    load->saw_driver_change = true;
    load_set_aside(load);
}

static void on_refusal(struct load *load, const msgpack_object *message)
{
    struct error error;
    error_from_map(map_get(message, "error"), &error);
    if (error.code == ERROR_DEVICE_LOST && !load->saw_driver_change) {
        on_driver_change(load, &error);
        return;
    }
    bool is_our_fault = error.code == ERROR_COMPILE_FAILED || error.code == ERROR_INTERNAL;
    if (load->graph) {
        (load->stale || is_our_fault ? fail_aloud : load_fail)(load, &error);
        return;
    }
    if (is_our_fault)
        log_line(LOG_NOTICE, "cannot load \"%s\": %s", load->options.label, error.message);
    service.counters.loads_failed +=
        load->options.method == METHOD_LOAD && !map_int(message, "question", 0);
    put_entries(ticket_start(&load->ticket, &error), map_get(message, "details"));
    ticket_send(&load->ticket);
    load_end(load);
}

static void on_compiled(struct load *load, const msgpack_object *compiled)
{
    struct descriptor *executable = process_take_descriptor(load->helper);
    struct error error;
    if (check_strikes(load, &error) &&
        (load->graph ? install_late_plan(load->graph, compiled, executable, &error)
                     : install_submit(&load->ticket, &load->options, compiled, executable, &error)))
        load_end(load);
    else
        load_fail(load, &error);
    descriptor_release(executable);
}

static void on_rebuilt(struct load *load, const msgpack_object *message)
{
    struct descriptor *executable = process_take_descriptor(load->helper);
    struct error error;
    if (!executable) {
        out_of_descriptors(&error);
        fail_aloud(load, &error);
        return;
    }
    log_line(LOG_INFO, "rebuilt \"%s\" (%.12s), compiling %lld kernels", load->options.label,
             load->hash.hex, (long long)map_int(message, "compiled", 0));
    install_on_rebuilt(load->stale, load->generation, executable, NULL);
    descriptor_release(executable);
    load_end(load);
}

static void on_message(struct process *process, const msgpack_object *message)
{
    struct load *load = process->owner;
    const msgpack_object *op = map_get(message, "op");
    as_string(map_get(message, "hash"), load->hash.hex, sizeof load->hash.hex);
    load->heard_ns = monotonic_ns();
    if (question_answer(load, message))
        return;
    if (string_is(op, "miss")) {
        on_miss(load, map_int(message, "missing", 0));
    } else if (map_get(message, "error")) {
        on_refusal(load, message);
    } else if (load->options.method != METHOD_LOAD) {
        ticket_answer(&load->ticket, map_get(message, "result"), NULL);
        load_end(load);
    } else if (load->stale) {
        on_rebuilt(load, message);
    } else {
        on_compiled(load, message);
    }
}

static void on_exited(struct process *process, int status, int signal)
{
    struct load *load = process->owner;
    struct error error;
    char how[128];
    describe_exit(how, sizeof how, status, signal);
    if (!signal && status == EXIT_OUT_OF_MEMORY)
        fail(&error, ERROR_LIMIT_EXCEEDED,
             "compiling ran out of memory; the limit [compile] memory_bytes is %lld",
             (long long)service.config.compile_bytes);
    else
        fail(&error, ERROR_COMPILE_FAILED, "the compile helper %s", how);
    fail_aloud(load, &error);
}

static void on_deadline(uv_timer_t *timer)
{
    struct load *load = timer->data;
    struct error error;
    fail(&error, ERROR_LIMIT_EXCEEDED,
         "compiling took longer than the limit [compile] seconds = %lld",
         (long long)service.config.compile_seconds);
    fail_aloud(load, &error);
}

static void put_example(struct message *message, const struct message *example)
{
    struct decoded decoded = {0};
    message_decode(example, &decoded);
    put_object(message, "example", &decoded.root);
    decoded_free(&decoded);
}

static void send_start(const struct load *load)
{
    struct target target = service.target;
    if (!load_needs_device(load))
        target_from_name(load->options.target, &target);
    struct message *message = &service.message;
    op_start(message, "start");
    service_put_config(message);
    put_binary(message, "options", &load->options, sizeof load->options);
    put_binary(message, "target", &target, sizeof target);
    if (load->stale)
        put_string(message, "rebuild", load->hash.hex);
    else if (load->graph)
        put_example(message, &load->example);
    put_int(message, "device_bytes",
            account_limit(&load->ticket.connection->account, RESOURCE_DEVICE_BYTES));
    process_send(load->helper, message,
                 (struct cargo){load->frame, load->lane == LANE_TUNE ? service.ledger_file : NULL});
}

void helper_start(struct load *load)
{
    static const struct process_handlers handlers = {on_message, on_exited};
    struct error error;
    load->helper = process_start(&service.loop, ROLE_HELPER, &handlers, load, &error);
    if (!load->helper) {
        load_fail(load, &error);
        return;
    }
    load->generation = executor_generation();
    double seconds = (double)service.config.compile_seconds +
                     (load->lane == LANE_TUNE ? load->options.tune_seconds : 0);
    uv_timer_start(&load->deadline, on_deadline, (uint64_t)(seconds * 1000), 0);
    send_start(load);
}
