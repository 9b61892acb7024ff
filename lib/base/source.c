#include "base/source.h"

#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

// A file system with no fractions may count in twos of seconds, as FAT does.
#define COARSEST_STEP_NS INT64_C(2000000000)

static bool is_frozen(int fd)
{
    int seals = fcntl(fd, F_GET_SEALS);
    return seals >= 0 && (seals & F_SEAL_WRITE) && (seals & F_SEAL_SHRINK);
}

// By the clock that dates files. Negative for one from the future.
static int64_t age_ns(const struct stat *status)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return timespec_ns(now) - timespec_ns(status->st_ctim);
}

// A write in the same tick as the last one would leave no trace, so that tick is waited out. Nor
// would the rest of one that is under way, which holds a lock that a search for data waits for.
static void let_settle(const struct source *source)
{
    struct timespec tick;
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    if (source->status.st_nlink > 0 && llabs(age_ns(&source->status)) <= timespec_ns(tick))
        nanosleep(&tick, NULL);
    lseek(source->fd, INT64_MAX, SEEK_DATA);
}

// Such a mount checks the caller's user at each use of a descriptor, not only when it is opened.
static const char *advice_for(int cause)
{
    return cause != EACCES ? ""
                           : "; if it lies on a FUSE mount, mount that with allow_other, or use a "
                             "private daemon";
}

bool source_open(struct source *source, int fd, const char *name, struct error *error)
{
    *source = (struct source){.fd = fd, .name = name};
    int flags = fcntl(fd, F_GETFL);
    if (fstat(fd, &source->status) != 0 && errno != EBADF)
        return fail(error, ERROR_BAD_REQUEST, "the daemon cannot examine it: %s%s", strerror(errno),
                    advice_for(errno));
    if (!S_ISREG(source->status.st_mode) || (flags & O_PATH) || (flags & O_ACCMODE) == O_WRONLY)
        return fail(error, ERROR_BAD_REQUEST,
                    "the descriptor is not that of a regular file, open for reading");
    source->size = source->status.st_size;
    let_settle(source);
    return true;
}

static bool has_changed(const struct source *source, struct error *error)
{
    return fail(error, ERROR_INVALID_GRAPH,
                "%s changed while it was being read; load it again once it is whole", source->name);
}

bool source_read(const struct source *source, int64_t offset, void *bytes, size_t size,
                 struct error *error)
{
    if (source->read)
        return source->read(source, offset, bytes, size, error);
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(source->fd, (char *)bytes + done, size - done, (off_t)offset + (off_t)done));
        if (got == 0)
            return has_changed(source, error);
        if (got < 0)
            return fail(error, ERROR_INVALID_GRAPH, "cannot read %s: %s%s", source->name,
                        strerror(errno), advice_for(errno));
        done += (size_t)got;
    }
    return true;
}

// Not by its ctime, which renaming a new file over it changes too.
bool file_is_unchanged(int fd, const struct stat *before)
{
    struct stat now;
    return fstat(fd, &now) == 0 && now.st_size == before->st_size &&
           timespec_ns(now.st_mtim) == timespec_ns(before->st_mtim);
}

bool source_is_unchanged(const struct source *source, struct error *error)
{
    return file_is_unchanged(source->fd, &source->status) || has_changed(source, error);
}

struct digest boot_id(void)
{
    char text[64];
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    ssize_t size = fd >= 0 ? read(fd, text, sizeof text) : 0;
    if (fd >= 0)
        close(fd);
    return size > 0 ? digest_of(text, (size_t)size) : (struct digest){{0}};
}

// A file system in user space says what it likes, and a memfd is written through its mapping.
static bool times_can_be_believed(const struct source *source)
{
    const struct stat *status = &source->status;
    struct statfs system;
    if (is_frozen(source->fd))
        return true;
    return status->st_nlink > 0 && fstatfs(source->fd, &system) == 0 &&
           system.f_type != FUSE_SUPER_MAGIC &&
           (status->st_ctim.tv_nsec % 10000000 != 0 || llabs(age_ns(status)) > COARSEST_STEP_NS);
}

// An image of a root file system may give each release's files the same numbers and times, so a
// stamp holds for one boot.
bool source_stamp(const struct source *source, struct digest *stamp)
{
    const struct stat *status = &source->status;
    const int64_t facts[] = {(int64_t)status->st_dev, (int64_t)status->st_ino, status->st_size,
                             timespec_ns(status->st_ctim), timespec_ns(status->st_mtim)};
    struct digest boot = boot_id(), file = digest_of(facts, sizeof facts);
    *stamp = digest_of_both(&boot, &file);
    return *boot.hex && times_can_be_believed(source);
}

struct digest source_path(const struct source *source)
{
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", source->fd);
    ssize_t size = source->status.st_nlink > 0 ? readlink(link, path, sizeof path) : 0;
    return size > 0 ? digest_of(path, (size_t)size) : (struct digest){{0}};
}
