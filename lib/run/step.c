// A step of a run: enqueued on a stream, and then awaited.
#include "base/util.h"
#include "run/installed.h"

void pending_add(struct instance *instance, struct cursor to, double expected_ns, int64_t now_ns)
{
    struct pending *pending = &instance->pending;
    if (pending->pieces++ == 0)
        pending->since_ns = now_ns;
    pending->from = instance->cursor;
    pending->to = to;
    pending->expected_ns += expected_ns;
}

// Alone it would have taken between its share and the whole, so only an estimate outside is wrong.
static int64_t time_alone_ns(const struct instance *instance, int64_t share_ns)
{
    const struct pending *pending = &instance->pending;
    double expected_ns = pace_estimate_ns(&instance->pace, pending->from, pending->to);
    return min64(max64((int64_t)expected_ns, share_ns), monotonic_ns() - pending->since_ns);
}

bool pending_await(struct instance *instance, int64_t share_ns, struct error *error)
{
    struct pending *pending = &instance->pending;
    if (!queue_wait(pending->queue, error))
        return false;
    if (pending->pieces == 1 && pending->outcome != STEP_FAILED)
        pace_learn(&instance->pace, pending->from, pending->to, time_alone_ns(instance, share_ns));
    if (pending->pieces && instance->is_profiled)
        collect_times(instance, pending->from, pending->to);
    pending->pieces = 0;
    pending->expected_ns = 0;
    return true;
}

static void open_step(struct instance *instance, int stream, int peers)
{
    struct queue queue = {instance->device, instance->is_profiled, stream, peers};
    instance->pending = (struct pending){queue, .outcome = STEP_MORE};
}

static enum step enqueue_to(struct instance *instance, struct cursor to, struct error *error)
{
    struct queue queue = instance->pending.queue;
    bool is_last = to.launch == instance_plan(instance)->launches.count;
    pending_add(instance, to, pace_estimate_ns(&instance->pace, instance->cursor, to),
                monotonic_ns());
    bool ok = (instance->has_started || start_run(instance, queue, error)) &&
              enqueue_launches(instance, queue, to, error) &&
              (!is_last || deliver_outputs(instance, queue, error));
    instance->cursor = to;
    return !ok ? STEP_FAILED : is_last ? STEP_DONE : STEP_MORE;
}

void instance_enqueue(struct instance *instance, int stream, int peers, int64_t budget_ns,
                      struct error *error)
{
    int end = instance_plan(instance)->launches.count;
    open_step(instance, stream, peers);
    instance->pending.outcome =
        has_instructions(instance)
            ? course_enqueue(instance, budget_ns, error)
            : enqueue_to(instance, pace_step(&instance->pace, instance->cursor, end, budget_ns),
                         error);
}

// A step that has failed is awaited at once.
int64_t instance_leave(struct instance *instance)
{
    if (instance->pending.outcome != STEP_FAILED)
        queue_mark(instance->pending.queue);
    return (int64_t)instance->pending.expected_ns;
}

bool instance_is_busy(const struct instance *instance)
{
    return queue_is_busy(instance->pending.queue);
}

// Even after a failure: nothing may touch the client's tensors once the run is answered.
enum step instance_await(struct instance *instance, int64_t share_ns, struct error *error)
{
    enum step step = instance->pending.outcome;
    if (!pending_await(instance, share_ns, error)) {
        instance->workspace->is_stale = true;
        return STEP_FAILED;
    }
    if (has_instructions(instance))
        course_end_step(instance, step);
    else
        instance->workspace->is_stale = step == STEP_FAILED || instance->cursor.group > 0;
    if (step == STEP_DONE)
        instance_keep_state(instance);
    return step;
}

enum step instance_step(struct instance *instance, int peers, int64_t budget_ns,
                        struct error *error)
{
    instance_enqueue(instance, 0, peers, budget_ns, error);
    return instance_await(instance, INT64_MAX, error);
}

enum step instance_step_to(struct instance *instance, struct cursor to, struct error *error)
{
    open_step(instance, 0, 0);
    instance->pending.outcome = enqueue_to(instance, to, error);
    return instance_await(instance, INT64_MAX, error);
}
