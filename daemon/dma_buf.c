#include "daemon/dma_buf.h"

#include "daemon/interrupts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { PATIENCE_MS = 2 };

static bool is_named_as_one(int fd)
{
    static const char prefix[] = "/dmabuf:";
    char path[32], name[sizeof prefix] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return readlink(path, name, sizeof name - 1) > 0 && strcmp(name, prefix) == 0;
}

static bool has_exporter(int fd)
{
    char path[32], facts[512] = "";
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", fd);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t size = read(file, facts, sizeof facts - 1);
    close(file);
    return size > 0 && strstr(facts, "\nexp_name:");
}

// Any file can be given the name. And the facts of some other kinds take long to list.
bool is_dma_buf(int fd)
{
    return is_named_as_one(fd) && has_exporter(fd);
}

bool dma_buf_size(int fd, size_t *size, struct error *error)
{
    off_t end = lseek(fd, 0, SEEK_END);
    if (end <= 0)
        return fail(error, ERROR_BAD_REQUEST, "the dma-buf has no size");
    if ((uint64_t)end > SIZE_MAX / 2)
        return fail(error, ERROR_LIMIT_EXCEEDED, "the dma-buf is too large to map");
    *size = (size_t)end;
    return true;
}

// The call waits without limit for a fence that was added after the poll.
static int synchronise(int fd, uint64_t edge)
{
    struct interrupts interrupts = interrupts_begin();
    struct dma_buf_sync sync = {edge | DMA_BUF_SYNC_READ};
    int cause = ioctl(fd, DMA_BUF_IOCTL_SYNC, &sync) == 0 ? 0 : errno;
    interrupts_end(interrupts);
    return cause == EINTR ? EAGAIN : cause;
}

// The poll comes first since the kernel drops the CPU's cached lines before it waits, not after.
int dma_buf_begin_reading(int fd)
{
    if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PATIENCE_MS) <= 0)
        return EAGAIN;
    return synchronise(fd, DMA_BUF_SYNC_START);
}

// An exporter that is interrupted here is waiting for the buffer's next writer.
void dma_buf_end_reading(int fd)
{
    synchronise(fd, DMA_BUF_SYNC_END);
}
