#include "daemon/executor/outcomes.h"

#include "base/util.h"
#include "daemon/executor/queues.h"
#include "daemon/executor/shapes.h"

// `too_small` is a question, which clients ask as a matter of course.
static struct message *start_refusal(struct executor *executor, const struct requester *requester,
                                     const struct error *error)
{
    struct ledger *ledger = executor->ledger;
    counter_add(error->code == ERROR_BUSY                ? &ledger->runs_busy
                : error->code == ERROR_DEADLINE_EXCEEDED ? &ledger->runs_late
                                                         : &ledger->runs_failed,
                error->code != ERROR_TOO_SMALL);
    return answer_start(executor, requester, error);
}

void refuse_request(struct executor *executor, const struct requester *requester,
                    const struct error *error)
{
    start_refusal(executor, requester, error);
    answer_send(executor, requester);
}

void run_refuse(struct run *run, const struct error *error)
{
    struct executor *executor = run->session->executor;
    struct message *reply = start_refusal(executor, &run->requester, error);
    if (error->code == ERROR_TOO_SMALL)
        shapes_put_outputs(reply, run);
    if (error->code == ERROR_NEEDS_FILES)
        shapes_put_example(reply, run);
    answer_send(executor, &run->requester);
    run_dequeue(run, false);
}

static void put_profile(struct message *reply, const struct instance *instance)
{
    const struct plan *plan = instance_plan(instance);
    const struct launch_time *time = instance_profile(instance);
    open_array(reply, "launches");
    list_each (launch, &plan->launches) {
        open_map(reply, NULL);
        put_string(reply, "name", launch->name);
        put_string(reply, "label", launch->label ? launch->label : "");
        put_double(reply, "start_us", (double)time->start_ns / 1e3);
        put_double(reply, "time_us", (double)time->duration_ns / 1e3);
        put_int(reply, "flops", launch->flops);
        put_int(reply, "bytes", launch->bytes);
        close_nested(reply);
        time++;
    }
}

static void report_innocence(struct executor *executor, struct installed_graph *graph)
{
    graph->is_suspected = false;
    jobs_hold_until(executor->jobs, 0);
    op_start(&executor->message, "innocent");
    put_binary(&executor->message, "suspect", &graph->identity, sizeof graph->identity);
    role_send(&executor->message, NULL, 0);
}

// To wake a thread can take as long as a short run. A device that shares the host's memory shares
// its cores or its power too.
static void invite_polling(struct executor *executor, const struct run *run, struct message *reply,
                           int64_t now_ns)
{
    int64_t longest_ns = executor->config.poll_us * 1000, pause_ns = longest_ns / 4;
    bool follows_closely = run->received_ns - executor->answered_ns < pause_ns;
    executor->answered_ns = now_ns;
    if (device_target(executor->device)->shares_host_memory || run->has_overlapped ||
        executor->account.used[RESOURCE_QUEUED_RUNS] > 1 || now_ns - run->received_ns >= longest_ns)
        return;
    put_int(reply, "poll_us", executor->config.poll_us);
    if (follows_closely)
        executor->poll_until_ns = now_ns + pause_ns;
}

// The counters come first, so that a status asked for after the reply includes the run.
void run_succeed(struct executor *executor, struct run *run, int64_t now_ns)
{
    struct ledger *ledger = executor->ledger;
    if (run->graph->is_suspected)
        report_innocence(executor, run->graph);
    counter_add(&ledger->runs, 1);
    counter_add(&ledger->runs_overlapped, run->has_overlapped);
    counter_add(&run->graph->counters->runs, 1);
    latencies_record(&ledger->latencies[run->priority], (now_ns - run->received_ns) / 1000);
    struct message *reply = answer_start(executor, &run->requester, NULL);
    put_int(reply, "run_us", ceil_div(run->device_ns, 1000));
    invite_polling(executor, run, reply, now_ns);
    int64_t state_length = run->graph->ports.states ? shapes_keep_state(run) : -1;
    if (state_length >= 0)
        put_int(reply, "state_length", state_length);
    if (run->graph->ports.are_open)
        shapes_put_outputs(reply, run);
    if (run->profile)
        put_profile(reply, run->instance);
    answer_send(executor, &run->requester);
    run_dequeue(run, true);
}

void run_answer_prepared(struct executor *executor, struct run *run)
{
    shapes_put_outputs(answer_start(executor, &run->requester, NULL), run);
    answer_send(executor, &run->requester);
    run_dequeue(run, true);
}
