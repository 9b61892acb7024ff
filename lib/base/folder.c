#include "base/folder.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool path_join(char path[PATH_MAX], const char *folder, const char *name)
{
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

bool path_absolute(char path[PATH_MAX], const char *given)
{
    char here[PATH_MAX];
    return *given == '/' ? path_join(path, "", given + 1)
                         : getcwd(here, sizeof here) && path_join(path, here, given);
}

bool folder_make(const char *path)
{
    char prefix[PATH_MAX];
    if (!path_join(prefix, path, ""))
        return false;
    for (char *slash = prefix; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(prefix, 0755) != 0 && errno != EEXIST)
            return false;
        *slash = '/';
    }
    // With its final slash, the path names only a folder.
    struct stat info;
    return stat(prefix, &info) == 0;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type, (void)place;
    return remove(path);
}

bool folder_remove(const char *path)
{
    return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0;
}
