#include "compile/child.h"

#include "base/drivers.h"
#include "base/host_memory.h"
#include "base/util.h"
#include "base/warning.h"
#include "device/driver_cache.h"
#include "device/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MS = 20, LONGEST_GAP_NS = 100000000, PIPE_BYTES = 1 << 20 };

// The limit on data counts what a driver reserves and never touches. PoCL takes 256 MB just to
// measure a binary, and crashes if it is refused.
enum { DRIVER_RESERVE_BYTES = 1 << 30 };

struct child_outcome {
    struct error error;
    char scratch[PATH_MAX]; // its folder, until it is known to have lasted
};

static bool is_expected(const struct device *device, const struct target *expected,
                        struct error *error)
{
    const struct target *found = device_target(device);
    if (strcmp(target_identity(found).hex, target_identity(expected).hex) == 0)
        return true;
    return fail(error, ERROR_DEVICE_LOST, "the OpenCL driver has changed: it is now %s for %s",
                found->driver, found->name);
}

// ERROR_DEVICE_LOST is kept for a driver that has changed.
static bool work_on_device(const struct child *child, const struct child_device *wanted,
                           child_work *work, void *context)
{
    struct error *error = &child->outcome->error;
    struct device *device = device_open(&wanted->options, error);
    if (!device)
        return fail(error, ERROR_BUSY, "cannot compile now: %s", error->message);
    FILE *report = fdopen(child->report_fd, "w");
    if (!report)
        out_of_memory();
    bool is_same = is_expected(device, wanted->target, error);
    bool ok = is_same && work(device, context, report, error);
    if (is_same && error->code == ERROR_DEVICE_LOST)
        error->code = ERROR_COMPILE_FAILED;
    // The pipe stays open, since its closing tells of the exit.
    fflush(report);
    driver_cache_settle(target_driver(wanted->target));
    device_close(device);
    return ok;
}

static void work_in_scratch(const struct child *child, const struct child_device *wanted,
                            child_work *work, void *context)
{
    struct child_outcome *outcome = child->outcome;
    scratch_enter(wanted->options.folder);
    driver_cache_trim(target_driver(wanted->target));
    if (target_driver(wanted->target)->needs_scratch)
        snprintf(outcome->scratch, sizeof outcome->scratch, "%s", scratch_path());
    bool ok = work_on_device(child, wanted, work, context);
    if (ok)
        outcome->error.code = ERROR_NONE;
    // A folder that has failed stays as it is, for the parent and the next child to see.
    if (scratch_fault(outcome->scratch, ok ? 0 : SCRATCH_BYTES_TO_COMPILE))
        return;
    *outcome->scratch = '\0';
    scratch_leave();
}

static void stop_listening(struct child *child)
{
    if (child->report_fd >= 0)
        close(child->report_fd);
    child->report_fd = -1;
}

static void forget(struct child *child)
{
    stop_listening(child);
    free(child->report);
    if (child->outcome != MAP_FAILED)
        munmap(child->outcome, sizeof *child->outcome);
}

static bool fork_with_pipe(struct child *child)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    // So that a child seldom waits for a parent that is busy.
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
    child->pid = fork();
    child->report_fd = ends[child->pid == 0];
    close(ends[child->pid != 0]);
    return child->pid >= 0;
}

bool child_start(struct child *child, const struct child_device *device, child_work *work,
                 void *context, struct error *error)
{
    pid_t parent = getpid();
    *child = (struct child){.report_fd = -1};
    child->outcome = mmap(NULL, sizeof *child->outcome, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (child->outcome == MAP_FAILED || !fork_with_pipe(child)) {
        fail(error, ERROR_BUSY, "cannot start a process to compile in: %s", strerror(errno));
        forget(child);
        return false;
    }
    if (child->pid > 0)
        return true;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    if (process_memory() < INT64_MAX - DRIVER_RESERVE_BYTES)
        process_limit_memory(process_memory() + DRIVER_RESERVE_BYTES);
    work_in_scratch(child, device, work, context);
    _exit(EXIT_SUCCESS);
}

// How long the child has stood in line for a core, or 0 where Linux does not say.
static int64_t time_starved_ns(const struct child *child)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/%d/schedstat", child->pid);
    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    const char *second = fgets(text, sizeof text, file) ? strchr(text, ' ') : NULL;
    fclose(file);
    return second ? strtoll(second, NULL, 10) : 0;
}

static void hear(struct child *child)
{
    child->report = realloc(child->report, child->report_size + PIPE_BYTES);
    if (!child->report)
        out_of_memory();
    ssize_t got = read(child->report_fd, child->report + child->report_size, PIPE_BYTES);
    if (got > 0) {
        child->report_size += (size_t)got;
    } else if (got == 0 || errno != EINTR) {
        // Now, before another process clears away the folder of a child that crashed.
        child->scratch_fault = scratch_fault(child->outcome->scratch, SCRATCH_BYTES_TO_COMPILE);
        stop_listening(child);
    }
    child->silence_ns = 0;
    child->excused_ns = time_starved_ns(child);
}

// Neither a busy machine nor a long gap between two looks, as after a suspend, makes a hang.
static void bear_with(struct child *child, struct patience patience, int64_t waited_ns)
{
    child->silence_ns += min64(waited_ns, LONGEST_GAP_NS);
    if (patience.deadline_ns && monotonic_ns() > patience.deadline_ns)
        child->verdict = CHILD_LATE;
    else if (patience.silence_ns && child->silence_ns > patience.silence_ns &&
             child->silence_ns - (time_starved_ns(child) - child->excused_ns) > patience.silence_ns)
        child->verdict = CHILD_HUNG;
    else
        return;
    kill(child->pid, SIGKILL);
    stop_listening(child);
}

bool children_listen(struct child *children, int count, struct patience patience)
{
    struct pollfd pipes[MAX_CHILDREN];
    bool any = false;
    for (int i = 0; i < count; i++) {
        pipes[i] = (struct pollfd){.fd = children[i].report_fd, .events = POLLIN};
        any |= children[i].report_fd >= 0;
    }
    if (!any)
        return false;
    int64_t began = monotonic_ns();
    poll(pipes, (nfds_t)count, patience.silence_ns || patience.deadline_ns ? POLL_MS : -1);
    int64_t waited_ns = monotonic_ns() - began;
    for (int i = 0; i < count; i++) {
        if (pipes[i].revents)
            hear(&children[i]);
        if (children[i].report_fd >= 0)
            bear_with(&children[i], patience, waited_ns);
    }
    return true;
}

struct wire child_report(const struct child *child, size_t offset)
{
    const char *bytes = child->report ? child->report : "";
    return (struct wire){.at = bytes + offset, .end = bytes + child->report_size};
}

static int reap(const struct child *child)
{
    int status = 0;
    while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

static bool judge(const struct child *child, int status, struct error *error)
{
    if (child->scratch_fault)
        return fail(error, ERROR_BUSY, "the driver's scratch folder %s %s", child->outcome->scratch,
                    child->scratch_fault);
    if (child->verdict == CHILD_LATE)
        return fail(error, ERROR_DEADLINE_EXCEEDED, "the time for compiling ran out");
    if (child->verdict == CHILD_HUNG)
        return fail(error, ERROR_COMPILE_FAILED, "the OpenCL driver hung");
    if (WIFSIGNALED(status))
        return fail(error, ERROR_COMPILE_FAILED, "the OpenCL compiler crashed (%s)",
                    strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == EXIT_OUT_OF_MEMORY)
        return fail(error, ERROR_LIMIT_EXCEEDED, "compiling ran out of memory");
    if (WEXITSTATUS(status) != EXIT_SUCCESS)
        return fail(error, ERROR_COMPILE_FAILED, "the OpenCL compiler exited with status %d",
                    WEXITSTATUS(status));
    if (child->outcome->error.code == ERROR_NONE)
        return true;
    *error = child->outcome->error;
    return false;
}

bool child_finish(struct child *child, struct patience patience, struct arena *arena,
                  struct wire *report, struct error *error)
{
    while (children_listen(child, 1, patience))
        continue;
    bool ok = judge(child, reap(child), error);
    if (child->scratch_fault)
        warning("%s during a compile", error->message);
    if (report) {
        const char *bytes = arena_copy(arena, child->report, child->report_size);
        *report = (struct wire){.at = bytes, .end = bytes + child->report_size};
    }
    forget(child);
    return ok;
}
