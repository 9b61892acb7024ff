// The life of a run: queued, given the device a slice at a time, answered.
#include "base/util.h"
#include "daemon/executor/executor.h"

static int port_count(const struct run *run)
{
    return run->graph->inputs + run->graph->outputs;
}

static void review_at(struct executor *executor, int64_t time_ns)
{
    if (time_ns && (!executor->next_review_ns || time_ns < executor->next_review_ns))
        executor->next_review_ns = time_ns;
}

static bool is_clear_of_jobs(struct executor *executor, struct installed_graph *graph)
{
    int64_t now_ns = monotonic_ns();
    if (!graph->apart_until_ns) {
        graph->apart_until_ns = now_ns + APART_NS;
        jobs_hold_until(executor->jobs, graph->apart_until_ns);
    }
    if (now_ns >= graph->apart_until_ns || !jobs_are_at_work(executor->jobs))
        return true;
    review_at(executor, graph->apart_until_ns);
    return false;
}

static bool is_ready(const struct run *run)
{
    struct installed_graph *graph = run->graph;
    for (int i = 0; i < port_count(run); i++)
        if (!tensor_is_ready(&run->tensors[i]))
            return false;
    if (!graph->instance)
        return graph->failure;
    return !graph->is_suspected || is_clear_of_jobs(run->session->executor, graph);
}

// A queue whose first run must wait holds up no other.
static void update_queue(struct executor *executor, struct queue *queue)
{
    bool contends = !TAILQ_EMPTY(&queue->runs) && is_ready(TAILQ_FIRST(&queue->runs));
    if (contends != queue->contends)
        (contends ? scheduler_add : scheduler_remove)(&executor->scheduler, &queue->contender);
    queue->contends = contends;
}

static void enqueue(struct run *run)
{
    struct executor *executor = run->session->executor;
    struct queue *queue = &run->session->queues[run->priority];
    TAILQ_INSERT_TAIL(&queue->runs, run, entry);
    run->graph->lease.holders++;
    graph_want(executor, run->graph);
    for (int i = 0; i < port_count(run) && run->tensors[i].buffer; i++) {
        run->tensors[i].buffer->lease.holders++;
        tensor_prepare(executor, &run->tensors[i]);
    }
    update_queue(executor, queue);
    review_at(executor, run->deadline_ns);
    account_add(&run->session->account, RESOURCE_QUEUED_RUNS, 1);
    counter_add(&executor->ledger->queued_runs, 1);
}

static void dequeue(struct run *run)
{
    struct executor *executor = run->session->executor;
    struct queue *queue = &run->session->queues[run->priority];
    TAILQ_REMOVE(&queue->runs, run, entry);
    update_queue(executor, queue);
    account_add(&run->session->account, RESOURCE_QUEUED_RUNS, -1);
    counter_add(&executor->ledger->queued_runs, -1);
    if (run->graph->started == run)
        run->graph->started = NULL;
    for (int i = 0; i < port_count(run) && run->tensors[i].buffer; i++)
        let_go_of_buffer(executor, run->tensors[i].buffer);
    run_recycle(run);
    let_go_of_graph(executor, run->graph);
}

static void refuse(struct executor *executor, const struct requester *requester,
                   const struct error *error)
{
    struct ledger *ledger = executor->ledger;
    counter_add(error->code == ERROR_BUSY                ? &ledger->runs_busy
                : error->code == ERROR_DEADLINE_EXCEEDED ? &ledger->runs_late
                                                         : &ledger->runs_failed,
                1);
    answer_start(executor, requester, error);
    answer_send(executor, requester);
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
        refuse(session->executor, requester, &error);
        return;
    }
    run->requester = *requester;
    enqueue(run);
}

void runs_cancel(struct session *session, const struct channel *channel)
{
    for (int priority = 0; priority < PRIORITY_COUNT; priority++)
        for (struct run *next, *run = TAILQ_FIRST(&session->queues[priority].runs); run;
             run = next) {
            next = TAILQ_NEXT(run, entry);
            if (!channel || run->requester.channel == channel)
                dequeue(run);
        }
}

static void expire_queue(struct executor *executor, struct queue *queue, int64_t now_ns)
{
    for (struct run *next, *run = TAILQ_FIRST(&queue->runs); run; run = next) {
        next = TAILQ_NEXT(run, entry);
        if (!run->deadline_ns || run->graph->started == run)
            continue;
        if (now_ns < run->deadline_ns) {
            review_at(executor, run->deadline_ns);
            continue;
        }
        struct error error;
        fail(&error, ERROR_DEADLINE_EXCEEDED, "the run had not started after %.3f ms",
             (double)(now_ns - run->received_ns) / 1e6);
        refuse(executor, &run->requester, &error);
        dequeue(run);
    }
}

void runs_review(struct executor *executor)
{
    int64_t now_ns = monotonic_ns();
    executor->next_review_ns = 0;
    for (int i = 0; i < executor->sessions.count; i++) {
        struct session *session = registry_at(&executor->sessions, i);
        for (int priority = 0; priority < PRIORITY_COUNT; priority++) {
            expire_queue(executor, &session->queues[priority], now_ns);
            update_queue(executor, &session->queues[priority]);
        }
    }
}

static void begin(struct run *run)
{
    for (const struct placed_port *tensor = run->tensors; tensor < run->tensors + port_count(run);
         tensor++)
        run->bindings[tensor->port->index] =
            tensor->buffer ? tensor_bind(tensor) : (struct binding){0};
    instance_begin(run->graph->instance, run->bindings, run->bindings + run->graph->inputs,
                   run->profile);
    run->graph->started = run;
}

static void put_profile(struct message *reply, const struct instance *instance)
{
    const struct plan *plan = instance_plan(instance);
    const struct launch_time *time = instance_profile(instance);
    open_array(reply, "launches");
    list_each (launch, &plan->launches) {
        open_map(reply, NULL);
        put_string(reply, "name", plan->programs.items[launch->program].name);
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
    counter_add(&run->graph->counters->runs, 1);
    latencies_record(&ledger->latencies[run->priority], (now_ns - run->received_ns) / 1000);
    struct message *reply = answer_start(executor, &run->requester, NULL);
    put_int(reply, "run_us", ceil_div(run->device_ns, 1000));
    if (run->profile)
        put_profile(reply, run->graph->instance);
    answer_send(executor, &run->requester);
}

static enum step step(struct executor *executor, struct run *run, struct error *error)
{
    struct ledger *ledger = executor->ledger;
    if (!run->graph->instance) {
        graph_can_run(run->graph, error);
        return STEP_FAILED;
    }
    executor_begin_work(executor);
    ledger->suspect = run->graph->identity;
    ledger->suspect.came_by_channel = run->requester.channel != NULL;
    atomic_store_explicit(&ledger->running, true, memory_order_release);
    if (!run->graph->started)
        begin(run);
    enum step result = instance_step(run->graph->instance, executor->config.slice_us * 1000, error);
    // The device may still be writing, so the reply must wait until this process has gone.
    if (result == STEP_FAILED && error->code == ERROR_DEVICE_LOST)
        executor_give_up(executor, error, 0);
    atomic_store_explicit(&ledger->running, false, memory_order_release);
    return result;
}

bool runs_advance(struct executor *executor)
{
    int64_t start_ns = monotonic_ns();
    if (executor->next_review_ns && start_ns >= executor->next_review_ns)
        runs_review(executor);
    struct queue *queue = (struct queue *)scheduler_pick(&executor->scheduler);
    if (!queue)
        return false;
    // A run that waits for its own graph's run of another priority lends that one its turn.
    struct run *first = TAILQ_FIRST(&queue->runs);
    struct run *run = first->graph->started ? first->graph->started : first;

    struct error error;
    enum step result = step(executor, run, &error);
    int64_t end_ns = monotonic_ns();
    run->device_ns += end_ns - start_ns;
    counter_add(&run->graph->counters->device_ns, end_ns - start_ns);
    counter_add(&executor->ledger->device_ns, end_ns - start_ns);
    atomic_store_explicit(&executor->ledger->last_busy_ns, end_ns, memory_order_relaxed);
    scheduler_charge(&executor->scheduler, &queue->contender, end_ns - start_ns);
    if (result == STEP_DONE)
        succeed(executor, run, end_ns);
    if (result == STEP_FAILED)
        refuse(executor, &run->requester, &error);
    if (result != STEP_MORE)
        dequeue(run);
    return true;
}
