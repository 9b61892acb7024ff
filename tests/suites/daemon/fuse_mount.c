// Preloaded, this plays a FUSE mount of another user, which lacks allow_other: whatever lies in a
// folder named `fuse-mount` cannot be examined, even through a descriptor.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int fstat(int fd, struct stat *status)
{
    char link[32], name[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, name, sizeof name - 1) > 0 && strstr(name, "/fuse-mount/")) {
        errno = EACCES;
        return -1;
    }
    return fstatat(fd, "", status, AT_EMPTY_PATH);
}
