// Requests that name a model's file in place of a graph.
#include "tests/tools/sweep/probe.h"

#include "read/references.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

static const struct source *refuse_file(void *context, const char *name, struct error *error)
{
    (void)context;
    fail(error, ERROR_UNSUPPORTED, "the probe reads no external data, such as %.200s", name);
    return NULL;
}

static const struct source *find_buffer(void *model, int64_t handle, struct error *error)
{
    const struct source *file = model_file(model, handle);
    if (!file)
        fail(error, ERROR_BAD_REQUEST, "the probe has no buffers");
    return file;
}

bool find_document(struct job *job, struct lower_request *lower)
{
    char path[PATH_MAX];
    if (!as_string(map_get(job->request, "file"), path, sizeof path)) {
        lower->document = map_get(job->request, "graph");
        return true;
    }
    lower->document = &job->model.document;
    lower->find_buffer = find_buffer;
    lower->context = &job->model;
    if (job->file.name)
        return true;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(&job->error, ERROR_BAD_REQUEST, "%.200s: %s", path, strerror(errno));
    if (!source_open(&job->file, fd, "the model", &job->error)) {
        job->file.name = NULL;
        close(fd);
        return false;
    }
    job->model.find_file = refuse_file;
    return model_read(&job->model, &job->file, model_format_of_path(path), &job->error) &&
           model_find_files(&job->model, &job->error);
}

void close_document(struct job *job)
{
    model_free(&job->model);
    if (job->file.name)
        close(job->file.fd);
}
