#include "client/library/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int file_open(const char *path, struct error *error)
{
    // Without O_NONBLOCK, opening a pipe would wait for its writer.
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        fail(error, ERROR_BAD_REQUEST, "%s", strerror(errno));
    else if (!S_ISREG(status.st_mode))
        fail(error, ERROR_BAD_REQUEST, "this is %s; name a regular file",
             S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device");
    else
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

static bool lies_beside(const char *real_path, const char *neighbour)
{
    char copy[PATH_MAX], folder[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", neighbour);
    if (!realpath(dirname(copy), folder))
        return false;
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(real_path, folder, length) == 0 && real_path[length] == '/';
}

// Model hubs keep a model and its data as links into one other folder, so that one counts too.
static bool resolve_beside(const char *model_path, const char *name, char *real_path,
                           struct error *error)
{
    char copy[PATH_MAX], path[PATH_MAX], real_model[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", model_path);
    if (snprintf(path, sizeof path, "%s/%s", dirname(copy), name) >= (int)sizeof path)
        return fail(error, ERROR_BAD_REQUEST, "the name is too long");
    if (name[0] != '/' && !realpath(path, real_path))
        return fail(error, ERROR_BAD_REQUEST, "%s; it belongs in the model's folder, as %s",
                    strerror(errno), path);
    if (name[0] != '/' &&
        (lies_beside(real_path, model_path) ||
         (realpath(model_path, real_model) && lies_beside(real_path, real_model))))
        return true;
    return fail(error, ERROR_BAD_REQUEST,
                "it lies outside the model's folder; move it there and give a relative name");
}

int file_open_beside(const char *model_path, const char *name, struct error *error)
{
    char path[PATH_MAX];
    if (!model_path) {
        fail(error, ERROR_BAD_REQUEST, "a graph in memory cannot name files; load it by its path");
        return -1;
    }
    return resolve_beside(model_path, name, path, error) ? file_open(path, error) : -1;
}
