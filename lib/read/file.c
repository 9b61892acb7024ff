#include "read/file.h"

#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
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

bool file_refuse_stand_in(int fd, struct error *error)
{
    static const struct {
        const char *start, *message;
    } stand_ins[] = {
        {"version https://git-lfs", "this is a Git LFS pointer, not the file; run `git lfs pull`"},
        {"<!doctype html", "this is a web page; download the raw file"},
        {"<html", "this is a web page; download the raw file"},
        {"PK\3\4", "this is a zip archive, as a PyTorch checkpoint or an .npz is; export the model "
                   "to ONNX, or save one array with numpy.save"},
        {"\x1f\x8b\x08", "this is compressed with gzip; unpack it first"},
    };
    char bytes[32];
    ssize_t size = pread(fd, bytes, sizeof bytes, 0);
    if (size == 0)
        return fail(error, ERROR_BAD_REQUEST, "the file is empty");
    for (size_t i = 0; i < COUNT_OF(stand_ins); i++) {
        size_t length = strlen(stand_ins[i].start);
        if (size >= (ssize_t)length && strncasecmp(bytes, stand_ins[i].start, length) == 0)
            return fail(error, ERROR_BAD_REQUEST, "%s", stand_ins[i].message);
    }
    return true;
}

bool file_read(int fd, struct file_bytes *file, struct error *error)
{
    *file = (struct file_bytes){0};
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail(error, ERROR_BAD_REQUEST, "%s", strerror(errno));
    size_t size = (size_t)status.st_size;
    *file = (struct file_bytes){malloc(size + 1), size};
    if (!file->bytes)
        return fail(error, ERROR_INTERNAL, "out of memory for its %zu bytes", size);
    if (file_refuse_stand_in(fd, error) && file_read_at(fd, file->bytes, size, 0, error))
        return true;
    file_free(file);
    return false;
}

bool file_read_path(const char *path, struct file_bytes *file, struct error *error)
{
    *file = (struct file_bytes){0};
    int fd = file_open(path, error);
    if (fd < 0)
        return false;
    bool read = file_read(fd, file, error);
    close(fd);
    return read;
}

void file_free(struct file_bytes *file)
{
    free(file->bytes);
    *file = (struct file_bytes){0};
}

FILE *file_create(const char *path, struct error *error)
{
    FILE *file = strcmp(path, "-") == 0 ? fdopen(dup(STDOUT_FILENO), "wb") : fopen(path, "wbe");
    if (!file)
        fail(error, ERROR_BAD_REQUEST, "cannot write it: %s", strerror(errno));
    return file;
}

bool file_finish(FILE *file, struct error *error)
{
    bool failed = ferror(file);
    return (fclose(file) == 0 && !failed) ||
           fail(error, ERROR_INTERNAL, "cannot write it: %s", strerror(errno));
}

bool file_read_at(int fd, void *bytes, size_t size, int64_t offset, struct error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(fd, (char *)bytes + done, size - done, offset + (int64_t)done);
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            return fail(error, ERROR_BAD_REQUEST, "%s",
                        count ? strerror(errno) : "the file ends early");
    }
    return true;
}

void file_stamp(int fd, uint64_t *stamp)
{
    struct stat status = {0};
    fstat(fd, &status);
    const int64_t facts[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        *stamp = (*stamp ^ (uint64_t)facts[i]) * 0x100000001b3;
}

bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}
