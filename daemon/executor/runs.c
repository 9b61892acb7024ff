// The life of a run: queued, given the device a slice at a time, answered.
#include "base/util.h"
#include "daemon/executor/executor.h"

#include <sched.h>

static bool is_ready(const struct run *run)
{
    if (!run->leads || run->waits)
        return false;
    each_placed (tensor, run)
        if (!tensor_is_ready(tensor))
            return false;
    return plan_is_settled(&run->graph->first);
}

// A run that must wait holds up only those that came after it by the same socket or channel.
static void update_queue(struct executor *executor, struct queue *queue)
{
    bool contends = false;
    TAILQ_FOREACH (queue->ready, &queue->runs, entry) {
        if (!is_ready(queue->ready))
            continue;
        contends = true;
        if (!queue->ready->graph->is_on_stream)
            break;
    }
    if (contends != queue->contends)
        (contends ? scheduler_add : scheduler_remove)(&executor->scheduler, &queue->contender);
    queue->contends = contends;
    queue->contender.is_blocked = !queue->ready;
}

static void set_on_stream(struct run *run, bool is_on_stream)
{
    if (run->graph->is_on_stream == is_on_stream)
        return;
    run->graph->is_on_stream = is_on_stream;
    for (int priority = 0; priority < PRIORITY_COUNT; priority++)
        update_queue(run->session->executor, &run->session->queues[priority]);
}

// The first from `start` on that came the same way, or NULL.
static struct run *companion_of(const struct run *run, struct run *start)
{
    while (start && start->requester.channel != run->requester.channel)
        start = TAILQ_NEXT(start, entry);
    return start;
}

static void enqueue(struct run *run)
{
    struct executor *executor = run->session->executor;
    struct queue *queue = &run->session->queues[run->priority];
    run->serial = ++executor->runs_queued;
    run->leads = !companion_of(run, TAILQ_FIRST(&queue->runs));
    TAILQ_INSERT_TAIL(&queue->runs, run, entry);
    run->graph->lease.holders++;
    plan_want(executor, &run->graph->first);
    each_placed (tensor, run) {
        tensor->buffer->lease.holders++;
        run->reads_dma_buf |= tensor->buffer->dma_buf >= 0;
        tensor_prepare(executor, tensor);
    }
    update_queue(executor, queue);
    review_at(executor, run->deadline_ns);
    account_add(&run->session->account, RESOURCE_QUEUED_RUNS, 1);
    counter_add(&executor->ledger->queued_runs, 1);
}

static void leave_graph(struct run *run)
{
    struct installed_graph *graph = run->graph;
    if (graph->plan_asker == run)
        graph->plan_asker = NULL;
    if (graph->refit.asker == run)
        graph->refit.asker = NULL;
    if (graph->started == run) {
        graph->started = NULL;
        if (graph->state == STATE_LOST)
            workspace_forget(graph->workspace);
        if (graph->workspace) {
            plans_trim(run->session->executor, graph);
            refit_watch(run->session->executor, graph);
        }
    }
    free(run->registers);
    run->registers = NULL;
    run_recycle(run);
    let_go_of_graph(run->session->executor, graph);
}

static void dequeue(struct run *run, bool has_succeeded)
{
    struct executor *executor = run->session->executor;
    struct queue *queue = &run->session->queues[run->priority];
    struct run *follower = run->leads ? companion_of(run, TAILQ_NEXT(run, entry)) : NULL;
    if (follower)
        follower->leads = true;
    TAILQ_REMOVE(&queue->runs, run, entry);
    update_queue(executor, queue);
    account_add(&run->session->account, RESOURCE_QUEUED_RUNS, -1);
    counter_add(&executor->ledger->queued_runs, -1);
    fences_let_go(run);
    each_placed (tensor, run) {
        if (tensor->is_output && tensor->buffer->is_on_device)
            device_tensor_settle(run, tensor, has_succeeded);
        let_go_of_buffer(executor, tensor->buffer);
    }
    leave_graph(run);
}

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

static void refuse(struct run *run, const struct error *error)
{
    struct executor *executor = run->session->executor;
    struct message *reply = start_refusal(executor, &run->requester, error);
    if (error->code == ERROR_TOO_SMALL)
        shapes_put_outputs(reply, run);
    if (error->code == ERROR_NEEDS_FILES)
        shapes_put_example(reply, run);
    answer_send(executor, &run->requester);
    dequeue(run, false);
}

void runs_refuse_sizes(struct run *run, const struct error *cause)
{
    if (run->graph->started == run)
        return; // another run's plan has served it meanwhile
    struct error error = *cause, ignored;
    if (shapes_gather(run, &ignored))
        shapes_blame(run->graph, &error);
    refuse(run, &error);
}

void runs_submit(struct session *session, const struct requester *requester,
                 const msgpack_object *request, int64_t received_ns)
{
    struct error error;
    struct run *run = NULL;
    if (session->executor->stopping)
        daemon_is_stopping(&error);
    else if (account_fits(&session->account, RESOURCE_QUEUED_RUNS, 1, &error))
        run = run_from_request(session, request, received_ns, &error);
    if (!run) {
        start_refusal(session->executor, requester, &error);
        answer_send(session->executor, requester);
        return;
    }
    run->requester = *requester;
    enqueue(run);
}

static void review_queue(struct executor *executor, struct queue *queue, int64_t now_ns)
{
    for (struct run *next, *run = TAILQ_FIRST(&queue->runs); run; run = next) {
        next = TAILQ_NEXT(run, entry);
        run->waits = false;
        if (!run->deadline_ns || run->graph->started == run)
            continue;
        if (now_ns < run->deadline_ns) {
            review_at(executor, run->deadline_ns);
            continue;
        }
        struct error error;
        fail(&error, ERROR_DEADLINE_EXCEEDED, "the run had not started after %.3f ms",
             (double)(now_ns - run->received_ns) / 1e6);
        refuse(run, &error);
    }
    update_queue(executor, queue);
}

void runs_review(struct executor *executor)
{
    int64_t now_ns = monotonic_ns();
    executor->next_review_ns = 0;
    for (int i = 0; i < executor->sessions.count; i++) {
        struct session *session = registry_at(&executor->sessions, i);
        for (int priority = 0; priority < PRIORITY_COUNT; priority++)
            review_queue(executor, &session->queues[priority], now_ns);
    }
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

// The counters come first, so that a status asked for after the reply includes the run.
static void succeed(struct executor *executor, struct run *run, int64_t now_ns)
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
    int64_t state_length = run->graph->ports.states ? shapes_keep_state(run) : -1;
    if (state_length >= 0)
        put_int(reply, "state_length", state_length);
    if (run->graph->ports.are_open)
        shapes_put_outputs(reply, run);
    if (run->profile)
        put_profile(reply, run->instance);
    answer_send(executor, &run->requester);
    dequeue(run, true);
}

static void answer_prepared(struct executor *executor, struct run *run)
{
    shapes_put_outputs(answer_start(executor, &run->requester, NULL), run);
    answer_send(executor, &run->requester);
    dequeue(run, true);
}

static enum step await_turn(struct executor *executor, struct run *run, enum admission admission)
{
    run->waits = admission == RUN_WAITS;
    update_queue(executor, &run->session->queues[run->priority]);
    return admission == RUN_REFUSED ? STEP_FAILED : STEP_MORE;
}

static void end_slice(struct executor *executor, struct slice *slice, enum step result)
{
    struct run *run = slice->run;
    if (result != STEP_MORE)
        fences_let_go(run); // ahead of the reply, on which the client may give them to a writer
    int64_t now_ns = monotonic_ns();
    slices_charge(&executor->slices, now_ns);
    scheduler_end_slice(&executor->scheduler, slice->payer, slice->share_ns);
    slices_release(&executor->slices, slice);
    if (result == STEP_FAILED)
        refuse(run, &slice->error);
    else if (result == STEP_DONE && run->only_prepares)
        answer_prepared(executor, run);
    else if (result == STEP_DONE)
        succeed(executor, run, now_ns);
}

static void await_slice(struct executor *executor, struct slice *slice)
{
    struct run *run = slice->run;
    struct error *error = &slice->error;
    executor_begin_work(executor);
    enum step result =
        instance_await(run->instance, slice->has_overlapped ? slice->share_ns : INT64_MAX, error);
    // The device may still be writing, so the reply must wait until this process has gone.
    if (result == STEP_FAILED && error->code == ERROR_DEVICE_LOST)
        executor_give_up(executor, error, 0);
    set_on_stream(run, false);
    if (result > STEP_FAILED)
        result = await_turn(executor, run, run_put_back(run, result, error));
    end_slice(executor, slice, result);
}

static void begin_slice(struct executor *executor, struct slice *slice)
{
    struct run *run = slice->run;
    executor_begin_work(executor);
    enum admission admission = run->graph->started ? RUN_ADMITTED : run_admit(run, &slice->error);
    if (admission != RUN_ADMITTED) {
        end_slice(executor, slice, await_turn(executor, run, admission));
    } else if (run->only_prepares) {
        end_slice(executor, slice, STEP_DONE);
    } else {
        instance_enqueue(run->instance, slice->stream, slice->budget_ns, &slice->error);
        if (slices_leave(&executor->slices, slice))
            set_on_stream(run, true);
        else
            await_slice(executor, slice);
    }
}

static bool came_by(const struct run *run, const struct session *session,
                    const struct channel *channel)
{
    return run->session == session && (!channel || run->requester.channel == channel);
}

// No call cancels what has been enqueued, so that ends first.
void runs_cancel(struct session *session, const struct channel *channel)
{
    struct executor *executor = session->executor;
    each_slice (slice, &executor->slices)
        if (came_by(slice->run, session, channel))
            await_slice(executor, slice);
    for (int priority = 0; priority < PRIORITY_COUNT; priority++)
        for (struct run *next, *run = TAILQ_FIRST(&session->queues[priority].runs); run;
             run = next) {
            next = TAILQ_NEXT(run, entry);
            if (came_by(run, session, channel))
                dequeue(run, false);
        }
}

static void await_those_due(struct executor *executor)
{
    struct slices *slices = &executor->slices;
    executor_begin_work(executor);
    slices_charge(slices, monotonic_ns());
    for (struct slice *slice; (slice = slices_find_due(slices, slices->charged_ns));)
        await_slice(executor, slice);
}

// OpenCL has no wait for one of several queues or a socket, so the loop polls while any is busy.
bool runs_advance(struct executor *executor)
{
    struct slices *slices = &executor->slices;
    if (slices->count)
        await_those_due(executor);
    int64_t now_ns = monotonic_ns();
    if (executor->next_review_ns && now_ns >= executor->next_review_ns)
        runs_review(executor);
    struct queue *queue = (struct queue *)scheduler_pick(&executor->scheduler);
    struct slice *slice = NULL;
    if (queue) {
        // A run that waits for another run of its own graph lends that one its turn.
        struct run *started = queue->ready->graph->started;
        slice = slices_claim(slices, started ? started : queue->ready, &queue->contender, now_ns);
    }
    if (slice)
        begin_slice(executor, slice);
    else if (slices->count)
        sched_yield();
    return slice || slices->count;
}
