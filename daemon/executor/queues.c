#include "daemon/executor/queues.h"

#include "daemon/executor/device_buffers.h"
#include "daemon/executor/fences.h"
#include "daemon/executor/plans.h"
#include "daemon/executor/refits.h"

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
void queue_update(struct executor *executor, struct queue *queue)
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

void run_set_on_stream(struct run *run, bool is_on_stream)
{
    if (run->graph->is_on_stream == is_on_stream)
        return;
    run->graph->is_on_stream = is_on_stream;
    for (int priority = 0; priority < PRIORITY_COUNT; priority++)
        queue_update(run->session->executor, &run->session->queues[priority]);
}

// The first from `start` on that came the same way, or NULL.
static struct run *companion_of(const struct run *run, struct run *start)
{
    while (start && start->requester.channel != run->requester.channel)
        start = TAILQ_NEXT(start, entry);
    return start;
}

void run_enqueue(struct run *run)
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
    queue_update(executor, queue);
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
    run_recycle(run);
    graph_let_go(run->session->executor, graph);
}

void run_dequeue(struct run *run, bool has_succeeded)
{
    struct executor *executor = run->session->executor;
    struct queue *queue = &run->session->queues[run->priority];
    struct run *follower = run->leads ? companion_of(run, TAILQ_NEXT(run, entry)) : NULL;
    if (follower)
        follower->leads = true;
    TAILQ_REMOVE(&queue->runs, run, entry);
    queue_update(executor, queue);
    account_add(&run->session->account, RESOURCE_QUEUED_RUNS, -1);
    counter_add(&executor->ledger->queued_runs, -1);
    fences_let_go(run);
    each_placed (tensor, run) {
        if (tensor->is_output && tensor->buffer->is_on_device)
            device_tensor_settle(run, tensor, has_succeeded);
        lease_let_go(executor, &tensor->buffer->lease);
    }
    leave_graph(run);
}
