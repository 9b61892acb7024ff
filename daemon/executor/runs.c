#include "daemon/executor/runs.h"

#include "base/util.h"
#include "daemon/executor/admission.h"
#include "daemon/executor/fences.h"
#include "daemon/executor/outcomes.h"
#include "daemon/executor/queues.h"
#include "daemon/executor/run_request.h"
#include "daemon/executor/slices.h"

#include <sched.h>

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
        refuse_request(session->executor, requester, &error);
        return;
    }
    run->requester = *requester;
    run_enqueue(run);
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
        run_refuse(run, &error);
    }
    queue_update(executor, queue);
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

static enum step await_turn(struct executor *executor, struct run *run, enum admission admission)
{
    run->waits = admission == RUN_WAITS;
    queue_update(executor, &run->session->queues[run->priority]);
    return admission == RUN_REFUSED ? STEP_FAILED : STEP_MORE;
}

static void end_slice(struct executor *executor, struct slice *slice, enum step result)
{
    struct run *run = slice->run;
    if (result != STEP_MORE)
        fences_let_go(run); // ahead of the reply, on which the client may give them to a writer
    int64_t now_ns = monotonic_ns();
    slices_charge(executor->slices, now_ns);
    scheduler_end_slice(&executor->scheduler, slice->payer, slice->share_ns);
    slices_release(executor->slices, slice);
    if (result == STEP_FAILED)
        run_refuse(run, &slice->error);
    else if (result == STEP_DONE && run->only_prepares)
        run_answer_prepared(executor, run);
    else if (result == STEP_DONE)
        run_succeed(executor, run, now_ns);
}

static void await_slice(struct executor *executor, struct slice *slice)
{
    struct run *run = slice->run;
    struct error *error = &slice->error;
    executor_begin_work(executor);
    bool has_share = slice->is_left && slice->has_overlapped; // else it is not charged yet
    enum step result =
        instance_await(run->instance, has_share ? slice->share_ns : INT64_MAX, error);
    // The device may still be writing, so the reply must wait until this process has gone.
    if (result == STEP_FAILED && error->code == ERROR_DEVICE_LOST)
        executor_give_up(executor, error, 0);
    run_set_on_stream(run, false);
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
        instance_enqueue(run->instance, slice->stream, slice->peers, slice->budget_ns,
                         &slice->error);
        if (slices_leave(executor->slices, slice))
            run_set_on_stream(run, true);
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
    each_slice (slice, executor->slices)
        if (came_by(slice->run, session, channel))
            await_slice(executor, slice);
    for (int priority = 0; priority < PRIORITY_COUNT; priority++)
        for (struct run *next, *run = TAILQ_FIRST(&session->queues[priority].runs); run;
             run = next) {
            next = TAILQ_NEXT(run, entry);
            if (came_by(run, session, channel))
                run_dequeue(run, false);
        }
}

static void await_those_due(struct executor *executor)
{
    struct slices *slices = executor->slices;
    executor_begin_work(executor);
    slices_charge(slices, monotonic_ns());
    for (struct slice *slice; (slice = slices_find_due(slices, slices->charged_ns));)
        await_slice(executor, slice);
}

// OpenCL has no wait for one of several queues or a socket, so the loop polls while any is busy.
bool runs_advance(struct executor *executor)
{
    struct slices *slices = executor->slices;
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
