// Imported tensors: planes in memory that the caller already has.
#include "base/util.h"
#include "client/library/client.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(OPFUSE_MAX_PLANES == MAX_PLANES, "the header has the protocol's limit");

// Attached once for all the planes in it, since a whole pool of frames may be one file.
struct source_file {
    int fd, holders;
    struct stat status;
    int64_t handle;
    bool is_copied; // the daemon will not map it
    LIST_ENTRY(source_file) entry;
};

// One that has grown must be attached again, and a copied one may since have been sealed.
static struct source_file *find_source(const opfuse_client *client, const struct stat *status)
{
    struct source_file *source;
    LIST_FOREACH (source, &client->sources, entry)
        if (source->status.st_dev == status->st_dev && source->status.st_ino == status->st_ino &&
            source->status.st_size == status->st_size && source->handle >= 0)
            break;
    return source;
}

// The daemon is the judge of what it can map. The rest is copied, if it can be read.
static bool attach(opfuse_client *client, struct source_file *source, struct error *error)
{
    source->handle = link_attach(&client->link, source->fd, error);
    source->is_copied = source->handle < 0 && error->code == ERROR_BAD_REQUEST &&
                        S_ISREG(source->status.st_mode) && pread(source->fd, &(char){0}, 1, 0) >= 0;
    return source->handle >= 0 || source->is_copied;
}

static struct source_file *add_source(opfuse_client *client, int fd, const struct stat *status,
                                      struct error *error)
{
    struct source_file *source = malloc(sizeof *source);
    if (!source) {
        fail(error, ERROR_INTERNAL, "out of memory");
        return NULL;
    }
    *source = (struct source_file){.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0), .status = *status};
    if (source->fd < 0) {
        fail(error, ERROR_BUSY, "cannot keep its descriptor: %s", strerror(errno));
    } else if (attach(client, source, error)) {
        LIST_INSERT_HEAD(&client->sources, source, entry);
        return source;
    } else {
        close(source->fd);
    }
    free(source);
    return NULL;
}

static int64_t clamped(size_t value)
{
    return (uint64_t)value > INT64_MAX ? INT64_MAX : (int64_t)value;
}

static bool add_plane(opfuse_tensor *tensor, const opfuse_plane *given, struct error *error)
{
    struct plane plane = {clamped(given->offset), clamped(given->stride), clamped(given->rows),
                          clamped(given->row_bytes)};
    struct stat status;
    if (fstat(given->fd, &status) != 0)
        return fail(error, ERROR_BAD_REQUEST, "descriptor %d: %s", given->fd, strerror(errno));
    // So that no sum of planes can overflow.
    if ((uint64_t)status.st_size > SIZE_MAX / 4 / MAX_PLANES)
        return fail(error, ERROR_LIMIT_EXCEEDED, "its file is too large");
    if (!plane_check(plane, status.st_size, error))
        return false;
    struct source_file *source = find_source(tensor->client, &status);
    if (!source && !(source = add_source(tensor->client, given->fd, &status, error)))
        return false;
    source->holders++;
    tensor->planes[tensor->plane_count++] = (struct imported_plane){source, plane};
    tensor->size += (size_t)plane_bytes(plane);
    return true;
}

static bool add_planes(opfuse_tensor *tensor, const opfuse_plane *planes, size_t count,
                       struct error *error)
{
    if (!planes || count < 1 || count > MAX_PLANES)
        return fail(error, ERROR_BAD_REQUEST, "a tensor has 1 to %d planes", MAX_PLANES);
    int64_t copied = 0;
    for (size_t i = 0; i < count; i++) {
        if (!add_plane(tensor, &planes[i], error))
            return fail_in(error, "plane %zu", i);
        if (tensor->planes[i].source->is_copied)
            copied += plane_span(tensor->planes[i].plane);
    }
    return !copied || tensor_allocate(tensor, (size_t)copied, error);
}

opfuse_status opfuse_tensor_import(opfuse_client *client, const opfuse_plane *planes, size_t count,
                                   opfuse_tensor **made)
{
    opfuse_tensor *tensor = *made = tensor_add(client, last_error());
    opfuse_status status =
        status_of(tensor && add_planes(tensor, planes, count, last_error()), client);
    if (tensor && status != OPFUSE_OK) {
        planes_free(tensor, true);
        tensor_free(tensor);
        *made = NULL;
    }
    return status;
}

// Read and not mapped, since its owner may shorten it. With its gaps, which takes one call.
static bool copy_span(const struct imported_plane *part, char *to, struct error *error)
{
    for (int64_t done = 0, size = plane_span(part->plane); done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(part->source->fd, to + done, (size_t)(size - done),
                                               (off_t)(part->plane.offset + done)));
        if (got <= 0)
            return fail(error, ERROR_BAD_REQUEST, "cannot copy it: %s",
                        got ? strerror(errno) : "its file has been shortened");
        done += got;
    }
    return true;
}

bool planes_put(const opfuse_tensor *tensor, struct message *request, struct error *error)
{
    int64_t copied = 0;
    open_array(request, "planes");
    for (int i = 0; i < tensor->plane_count; i++) {
        const struct imported_plane *part = &tensor->planes[i];
        bool is_copied = part->source->is_copied;
        if (is_copied && !copy_span(part, (char *)tensor->bytes + copied, error))
            return fail_in(error, "plane %d", i);
        open_map(request, NULL);
        put_int(request, "buffer", is_copied ? tensor->handle : part->source->handle);
        put_int(request, "offset", is_copied ? copied : part->plane.offset);
        put_int(request, "stride", part->plane.stride);
        put_int(request, "rows", part->plane.rows);
        put_int(request, "row_bytes", part->plane.row_bytes);
        close_nested(request);
        copied += is_copied ? plane_span(part->plane) : 0;
    }
    close_nested(request);
    return true;
}

void planes_free(opfuse_tensor *tensor, bool detaches)
{
    while (tensor->plane_count > 0) {
        struct source_file *source = tensor->planes[--tensor->plane_count].source;
        if (--source->holders > 0)
            continue;
        if (detaches)
            link_release(&tensor->client->link, "detach", "buffer", source->handle);
        LIST_REMOVE(source, entry);
        close(source->fd);
        free(source);
    }
}

void sources_forget_handles(opfuse_client *client)
{
    struct source_file *source;
    LIST_FOREACH (source, &client->sources, entry)
        source->handle = -1;
}

// Goes on past a failure, and reports the first.
bool sources_restore(opfuse_client *client, struct error *error)
{
    struct error later;
    bool ok = true;
    struct source_file *source;
    LIST_FOREACH (source, &client->sources, entry) {
        if (source->is_copied)
            continue;
        source->handle = link_attach(&client->link, source->fd, ok ? error : &later);
        ok &= source->handle >= 0;
    }
    return ok;
}
