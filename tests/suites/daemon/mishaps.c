// Preloaded, this plays what a test cannot arrange in the kernel. OPFUSE_MISHAPS names a folder.
//
//   close      while this file exists, closing a descriptor whose name holds its text blocks, as a
//              file system in user space or a huge memfd can make it. Only the front and the
//              executor are affected. Each close that blocks adds a byte to `blocked`.
//   busy       while this file exists, a thread that is about to close a descriptor loses its core
//              for a moment, and a new child does for longer.
//   suspended  while this file exists, the machine seems to have been suspended for an hour.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static const char *path_of(const char *name, char path[PATH_MAX])
{
    const char *folder = getenv("OPFUSE_MISHAPS");
    snprintf(path, PATH_MAX, "%s/%s", folder ? folder : "/nonexistent", name);
    return path;
}

static bool exists(const char *name)
{
    char path[PATH_MAX];
    return access(path_of(name, path), F_OK) == 0;
}

static bool blocks(int fd)
{
    char path[PATH_MAX], text[NAME_MAX] = "", name[PATH_MAX] = "";
    if (!exists("close") || strcmp(program_invocation_name, "opfuse-compile") == 0)
        return false;
    int file = open(path_of("close", path), O_RDONLY | O_CLOEXEC);
    ssize_t size = read(file, text, sizeof text - 1);
    syscall(SYS_close, file);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return size > 0 && readlink(path, name, sizeof name - 1) > 0 && strstr(name, text);
}

static void block(void)
{
    char path[PATH_MAX];
    int tally = open(path_of("blocked", path), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (write(tally, "+", 1) != 1)
        abort();
    syscall(SYS_close, tally);
    while (exists("close"))
        usleep(20000);
}

EXPORTED int close(int fd)
{
    bool is_slow = blocks(fd);
    int result = (int)syscall(SYS_close, fd);
    if (is_slow)
        block();
    return result;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
EXPORTED int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer)
{
    int (*real)(clockid_t, struct sigevent *, timer_t *) = dlsym(RTLD_NEXT, "timer_create");
    if (exists("busy"))
        usleep(200000);
    return real(clock, event, timer);
}

static void delay_child(void)
{
    if (exists("busy"))
        usleep(400000);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, delay_child);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
EXPORTED int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_BOOTTIME && exists("suspended"))
        time->tv_sec += 3600;
    return result;
}
