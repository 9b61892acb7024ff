#include "daemon/executor/fences.h"

#include "base/util.h"
#include "daemon/dma_buf.h"
#include "daemon/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

// It holds its buffers, and outlives the run by a job.
struct access {
    struct job job;
    struct executor *executor;
    struct run *run; // NULL once that has ended
    int64_t until_ns;
    bool is_waiting, is_acquired;
    int count;
    int begun, cause; // the job's: buffers that may be read, and the errno value for the next
    struct placed_port tensors[];
};

static void begin_reading(struct job *job)
{
    struct access *access = (struct access *)job;
    while (access->begun < access->count &&
           !(access->cause = dma_buf_begin_reading(access->tensors[access->begun].buffer->dma_buf)))
        access->begun++;
}

static void end_reading(struct job *job)
{
    struct access *access = (struct access *)job;
    for (int i = 0; i < access->begun; i++)
        dma_buf_end_reading(access->tensors[i].buffer->dma_buf);
}

static void finish_ending(struct job *job)
{
    struct access *access = (struct access *)job;
    for (int i = 0; i < access->count; i++)
        lease_let_go(access->executor, &access->tensors[i].buffer->lease);
    free(access);
}

static void add_job(struct access *access, void (*work)(struct job *), void (*finish)(struct job *))
{
    access->job = (struct job){.work = work,
                               .finish = finish,
                               .lane = JOB_LANE_FENCE,
                               .uid = access->tensors[0].buffer->lease.uid};
    executor_add_job(access->executor, &access->job);
}

static void finish_waiting(struct job *job)
{
    struct access *access = (struct access *)job;
    if (!access->run)
        add_job(access, end_reading, finish_ending);
    else if (access->cause == EAGAIN && monotonic_ns() < access->until_ns)
        add_job(access, begin_reading, finish_waiting);
    else
        access->is_waiting = false;
}

// The run's tensors are in order of address, so a buffer's planes are neighbours.
static struct access *start_access(struct run *run)
{
    struct executor *executor = run->session->executor;
    struct access *access =
        allocate(1, sizeof *access + (size_t)run->tensor_count * sizeof *access->tensors);
    access->executor = executor;
    access->run = run;
    access->until_ns = monotonic_ns() + executor->config.fence_ms * 1000000;
    access->is_waiting = true;
    each_placed (tensor, run) {
        if (tensor->buffer->dma_buf < 0 ||
            (tensor > run->tensors && tensor[-1].buffer == tensor->buffer))
            continue;
        tensor->buffer->lease.holders++;
        access->tensors[access->count++] = *tensor;
    }
    add_job(access, begin_reading, finish_waiting);
    return access;
}

static void explain(const struct access *access, struct error *error)
{
    if (access->cause == EAGAIN)
        fail(error, ERROR_DEADLINE_EXCEEDED,
             "its dma-buf was still being written after [executor] fence_ms = %" PRId64,
             access->executor->config.fence_ms);
    else
        fail(error, ERROR_BAD_REQUEST, "cannot synchronise its dma-buf: %s",
             strerror(access->cause));
    fail_in(error, "input \"%.200s\"", access->tensors[access->begun].port->port.name);
}

enum admission fences_await(struct run *run, struct error *error)
{
    if (!run->reads_dma_buf)
        return RUN_ADMITTED;
    if (!run->access)
        run->access = start_access(run);
    struct access *access = run->access;
    if (access->is_waiting)
        return RUN_WAITS;
    if (access->cause) {
        explain(access, error);
        return RUN_REFUSED;
    }
    for (int i = 0; !access->is_acquired && i < access->count; i++)
        region_acquire(tensor_bind(&access->tensors[i]).region);
    access->is_acquired = true;
    return RUN_ADMITTED;
}

void fences_let_go(struct run *run)
{
    struct access *access = run->access;
    if (!access)
        return;
    run->access = NULL;
    access->run = NULL;
    executor_begin_work(access->executor);
    for (int i = 0; access->is_acquired && i < access->count; i++)
        region_yield(tensor_bind(&access->tensors[i]).region);
    if (!access->is_waiting)
        add_job(access, end_reading, finish_ending);
}
