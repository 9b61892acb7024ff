#include "daemon/executor/loop.h"

#include "base/util.h"
#include "daemon/closer.h"
#include "daemon/executor/channel.h"
#include "daemon/executor/orders.h"
#include "daemon/executor/refits.h"
#include "daemon/executor/runs.h"
#include "daemon/executor/slices.h"
#include "proto/memfd.h"

#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { EVENTS_A_TURN = 64 };

static void finish_jobs(struct executor *executor)
{
    jobs_collect(executor->jobs);
    runs_review(executor);
}

// Orders come last, since one may close a channel that has an event in this batch.
static bool serve_events(struct executor *executor, int timeout_ms)
{
    struct epoll_event events[EVENTS_A_TURN];
    int count = epoll_wait(executor->epoll, events, EVENTS_A_TURN, timeout_ms);
    bool has_orders = false;
    for (int i = 0; i < count; i++) {
        void *source = events[i].data.ptr;
        if (source == &executor->front)
            has_orders = true;
        else if (source == executor->jobs)
            finish_jobs(executor);
        else
            channel_serve(source, events[i].events);
    }
    return !has_orders || orders_read(executor);
}

static bool has_runs(const struct executor *executor)
{
    return executor->account.used[RESOURCE_QUEUED_RUNS] > 0;
}

static void report_if_drained(struct executor *executor)
{
    if (executor->draining && !has_runs(executor) && jobs_are_done(executor->jobs)) {
        executor->draining = false;
        executor_tell(executor, "stopped");
    }
}

// Returns how long the loop may then sleep, as epoll takes it.
static int work(struct executor *executor)
{
    if (executor->next_shrink_ns)
        refits_review(executor);
    jobs_dispatch(executor->jobs);
    if (has_runs(executor) && runs_advance(executor) && has_runs(executor))
        return 0;
    int64_t wake_ns = earlier(jobs_dispatch(executor->jobs), executor->next_shrink_ns);
    report_if_drained(executor);
    if (monotonic_ns() < executor->poll_until_ns) {
        sched_yield();
        return 0;
    }
    if (has_runs(executor))
        wake_ns = earlier(wake_ns, executor->next_review_ns);
    if (!wake_ns)
        return -1;
    return (int)min64(ceil_div(max64(wake_ns - monotonic_ns(), 0), 1000000), INT_MAX);
}

// Touches no driver, so it stops only when the whole process is paused.
static void *answer_pulses(void *context)
{
    struct ledger *ledger = context;
    for (;;)
        if (sem_wait(&ledger->pulse_wanted) == 0)
            counter_add(&ledger->pulses, 1);
    return NULL;
}

static bool start_threads(struct executor *executor)
{
    pthread_t thread;
    return closer_start() && pthread_create(&thread, NULL, answer_pulses, executor->ledger) == 0 &&
           pthread_detach(thread) == 0;
}

static bool watch(const struct executor *executor, int fd, void *source)
{
    struct epoll_event event = {EPOLLIN, {.ptr = source}};
    return epoll_ctl(executor->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

static bool set_up(struct executor *executor, struct error *error)
{
    static const struct frame_calls calls = {frame_receive, close_later, unmap_later};
    static struct slices slices;
    struct passed_fds *passed = &executor->front.reader.passed;
    if (passed->count != 1)
        return out_of_descriptors(error);
    executor->ledger = memfd_map(passed->fds[0], sizeof(struct ledger), true, error);
    passed_fds_close(passed);
    struct device_options options = {executor->config.device, executor->config.cache_folder};
    if (!executor->ledger || !(executor->device = device_open(&options, error)))
        return false;
    executor->account =
        (struct account){.scope = SCOPE_DAEMON, .limits = executor->config.limits[SCOPE_DAEMON]};
    scheduler_init(&executor->scheduler);
    executor->slices = &slices;
    slices_init(&slices, executor->device, &executor->config, executor->ledger);
    executor->epoll = epoll_create1(EPOLL_CLOEXEC);
    executor->jobs = jobs_open(executor->ledger->jobs);
    executor->front.reader.calls = &calls;
    return (executor->jobs && start_threads(executor) &&
            fcntl(FRONT_SOCKET, F_SETFL, O_NONBLOCK) == 0 &&
            watch(executor, FRONT_SOCKET, &executor->front) &&
            watch(executor, jobs_descriptor(executor->jobs), executor->jobs)) ||
           fail(error, ERROR_INTERNAL, "the executor is out of threads or descriptors");
}

// Once a large block has been freed, malloc raises its threshold, and each thread's heap keeps up
// to twice as much at its end, out of malloc_trim's reach. Setting the threshold holds it still.
static void keep_heaps_short(void)
{
    enum { MALLOC_DEFAULT = 128 << 10 };
    mallopt(M_TRIM_THRESHOLD, MALLOC_DEFAULT);
}

int executor_main(void)
{
    static struct executor executor;
    struct error error;
    keep_heaps_short();
    role_start(ROLE_EXECUTOR, &executor.front, &executor.config);
    if (!set_up(&executor, &error))
        executor_give_up(&executor, &error, 0);
    op_start(&executor.message, "opened");
    const struct target *target = device_target(executor.device);
    struct digest identity = code_compatibility(target);
    put_binary(&executor.message, "target", target, sizeof *target);
    put_binary(&executor.message, "identity", &identity, sizeof identity);
    role_send(&executor.message, NULL, 0);

    for (int timeout_ms = -1; serve_events(&executor, timeout_ms);)
        timeout_ms = work(&executor);
    executor.watched = true; // there is no front left to tell
    while (executor.sessions.count)
        session_close(registry_last(&executor.sessions));
    jobs_close(executor.jobs);
    device_close(executor.device);
    return EXIT_SUCCESS;
}
