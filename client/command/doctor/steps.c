#include "client/command/doctor/steps.h"

#include "base/arena.h"
#include "base/util.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct outcome {
    bool has_ended, ok;
    struct error error;
};

void *shared_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        out_of_memory();
    return memory;
}

// What a driver prints must stay out of the report.
static _Noreturn void be_step(step_function *function, void *context, struct outcome *outcome)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    outcome->ok = function(context, &outcome->error);
    outcome->has_ended = true;
    _exit(EXIT_SUCCESS);
}

static bool ends_within(pid_t child, double seconds, int *status)
{
    enum { PAUSE_NS = 10000000 };
    int64_t start = monotonic_ns();
    while (waitpid(child, status, WNOHANG) == 0) {
        if ((double)(monotonic_ns() - start) > seconds * 1e9)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
    return true;
}

static bool judge(pid_t child, double seconds, const struct outcome *outcome, struct error *error)
{
    int status = 0;
    if (!ends_within(child, seconds, &status)) {
        // One that is stuck in the kernel's driver is left behind.
        kill(child, SIGKILL);
        ends_within(child, 1, &status);
        return fail(error, ERROR_DEADLINE_EXCEEDED, "it hung for %g s", seconds);
    }
    if (outcome->has_ended) {
        *error = outcome->error;
        return outcome->ok;
    }
    if (WIFSIGNALED(status))
        return fail(error, ERROR_DEVICE_LOST, "it crashed (%s)", strsignal(WTERMSIG(status)));
    return fail(error, ERROR_DEVICE_LOST, "it exited with status %d", WEXITSTATUS(status));
}

bool step_run(step_function *function, void *context, double seconds, struct error *error)
{
    struct outcome *outcome = shared_memory(sizeof *outcome);
    fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        be_step(function, context, outcome);
    bool ok = child > 0 ? judge(child, seconds, outcome, error)
                        : fail(error, ERROR_BUSY, "cannot start a process: %s", strerror(errno));
    munmap(outcome, sizeof *outcome);
    return ok;
}
