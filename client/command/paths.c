#include "client/command/paths.h"

#include "client/library/paths.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool opened_open(struct opened *opened, const char *path, struct error *error)
{
    int fd = file_open(path, error);
    return fd >= 0 && source_open(&opened->file, fd, path, error);
}

static const struct source *find_file(void *context, const char *name, struct error *error)
{
    struct opened *opened = context;
    int fd = file_open_beside(opened->file.name, name, error);
    if (fd < 0)
        return NULL;
    list_push(&opened->arena, &opened->named, fd);
    struct source *file = arena_new(&opened->arena, struct source, 1);
    return source_open(file, fd, name, error) ? file : NULL;
}

void opened_serve(struct opened *opened, struct model *model)
{
    model->find_file = find_file;
    model->context = opened;
}

void opened_close(struct opened *opened)
{
    if (opened->file.name)
        close(opened->file.fd);
    list_each (fd, &opened->named)
        close(*fd);
    arena_free(&opened->arena);
    *opened = (struct opened){0};
}

bool file_read_path(const char *path, struct file_bytes *whole, struct error *error)
{
    struct opened opened = {0};
    *whole = (struct file_bytes){0};
    bool ok = opened_open(&opened, path, error) && file_read(&opened.file, whole, error);
    opened_close(&opened);
    return ok;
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
