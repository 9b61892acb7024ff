#include "proto/memfd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool fail_from_errno(struct error *error, const char *action)
{
    bool passing = errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOSPC;
    return fail(error, passing ? ERROR_BUSY : ERROR_INTERNAL, "cannot %s shared memory: %s", action,
                strerror(errno));
}

int memfd_new(const char *name, size_t size, struct error *error)
{
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && ftruncate(fd, (off_t)size) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
        return fd;
    fail_from_errno(error, "create");
    if (fd >= 0)
        close(fd);
    return -1;
}

static bool write_all(int fd, const char *bytes, size_t size, struct error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t step = TEMP_FAILURE_RETRY(pwrite(fd, bytes + done, size - done, (off_t)done));
        if (step <= 0)
            return fail_from_errno(error, "fill");
        done += (size_t)step;
    }
    return true;
}

int memfd_from_bytes(const char *name, const void *bytes, size_t size, struct error *error)
{
    int fd = memfd_new(name, size, error);
    if (fd < 0 || (write_all(fd, bytes, size, error) && memfd_freeze(fd, error)))
        return fd;
    close(fd);
    return -1;
}

bool memfd_freeze(int fd, struct error *error)
{
    return fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) == 0 ||
           fail_from_errno(error, "seal");
}

// The seal comes first: only behind it does the size mean anything.
bool memfd_check(int fd, size_t *size, struct error *error)
{
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0)
        return fail(error, ERROR_BAD_REQUEST, "the descriptor is not a memfd or a dma-buf");
    if (!(seals & F_SEAL_SHRINK))
        return fail(error, ERROR_BAD_REQUEST,
                    "the memfd is not sealed against shrinking; add F_SEAL_SHRINK");
    struct stat status;
    struct statfs file_system;
    if (fstat(fd, &status) != 0 || fstatfs(fd, &file_system) != 0)
        return fail_from_errno(error, "examine");
    if (file_system.f_type != TMPFS_MAGIC)
        return fail(error, ERROR_BAD_REQUEST, "the memfd is not on tmpfs; leave out MFD_HUGETLB");
    if ((uint64_t)status.st_size > SIZE_MAX / 2)
        return fail(error, ERROR_LIMIT_EXCEEDED, "the memfd is too large to map");
    *size = (size_t)status.st_size;
    return true;
}

bool memfd_is_writable(int fd)
{
    return (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR &&
           !(fcntl(fd, F_GET_SEALS) & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE));
}

// Before Linux 6.7 a frozen memfd refuses every shared mapping. As it cannot change, a private one
// shows the same pages; so does a private one of any memfd, while nobody writes through it.
void *memfd_map(int fd, size_t size, bool writable, struct error *error)
{
    void *bytes = mmap(NULL, size ? size : 1, writable ? PROT_READ | PROT_WRITE : PROT_READ,
                       writable ? MAP_SHARED : MAP_PRIVATE, fd, 0);
    if (bytes != MAP_FAILED)
        return bytes;
    fail_from_errno(error, "map");
    return NULL;
}

// In pieces, since the process's other threads can map nothing meanwhile.
void memfd_unmap(const void *bytes, size_t size)
{
    enum { PIECE_BYTES = 4 << 20 };
    if (!bytes)
        return;
    char *at = (char *)bytes;
    for (; size > PIECE_BYTES; at += PIECE_BYTES, size -= PIECE_BYTES)
        munmap(at, PIECE_BYTES);
    munmap(at, size ? size : 1);
}
