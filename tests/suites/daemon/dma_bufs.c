// Preloaded, this passes off each memfd that is named "dmabuf" as a dma-buf, for a kernel that has
// no exporter. `make test-boot` has real ones. OPFUSE_DMA_BUFS names a folder.
//
//   fence       while this file exists, they all have a writer's fence
//   late-fence  the same, but for a fence that came after the poll
//   waits       gains a byte for each wait that a fence outlasts
//   syncs       gains "(" for each start of reading, and ")" for each end
//
// It aborts on a wait in a process's main thread.
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/dma-buf.h>
#include <poll.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static const char *path_of(const char *name, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%s", getenv("OPFUSE_DMA_BUFS"), name);
    return path;
}

static bool exists(const char *name)
{
    char path[PATH_MAX];
    return access(path_of(name, path), F_OK) == 0;
}

static void note(const char *name, char letter)
{
    char path[PATH_MAX];
    int fd = openat(AT_FDCWD, path_of(name, path), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (gettid() == getpid() || write(fd, &letter, 1) != 1)
        abort();
    close(fd);
}

static bool is_posing(long fd)
{
    char path[PATH_MAX], name[PATH_MAX] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%ld", fd);
    return readlinkat(AT_FDCWD, path, name, sizeof name - 1) > 0 && strstr(name, "/memfd:dmabuf ");
}

static bool names_a_poser(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && is_posing(strtol(path + length, NULL, 10));
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORTED ssize_t readlink(const char *path, char *name, size_t size)
{
    static const char link[] = "/dmabuf:";
    if (!names_a_poser(path, "/proc/self/fd/"))
        return readlinkat(AT_FDCWD, path, name, size);
    size = size < sizeof link - 1 ? size : sizeof link - 1;
    memcpy(name, link, size);
    return (ssize_t)size;
}

EXPORTED int open(const char *path, int flags, ...)
{
    static const char facts[] = "pos:\t0\nexp_name:\ttest\n";
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    if (!names_a_poser(path, "/proc/self/fdinfo/"))
        return openat(AT_FDCWD, path, flags, mode);
    int fd = memfd_create("fdinfo", MFD_CLOEXEC);
    if (pwrite(fd, facts, sizeof facts - 1, 0) < 0)
        abort();
    return fd;
}

EXPORTED int poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    int (*real)(struct pollfd *, nfds_t, int) = dlsym(RTLD_NEXT, "poll");
    if (count != 1 || !exists("fence") || !is_posing(fds->fd))
        return real(fds, count, timeout_ms);
    note("waits", '+');
    return real(NULL, 0, timeout_ms);
}

EXPORTED int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    const struct dma_buf_sync *sync = va_arg(rest, void *);
    va_end(rest);
    if (request != DMA_BUF_IOCTL_SYNC || !is_posing(fd))
        return (int)syscall(SYS_ioctl, fd, request, sync);
    if (!(sync->flags & DMA_BUF_SYNC_END) && exists("late-fence")) {
        note("waits", '+');
        return pause();
    }
    note("syncs", sync->flags & DMA_BUF_SYNC_END ? ')' : '(');
    return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
