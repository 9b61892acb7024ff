// Tensors: their memory, in a memfd or on the device, and their shapes.
#include "base/dtype.h"
#include "base/util.h"
#include "client/library/client.h"
#include "proto/memfd.h"

#include <stdlib.h>
#include <unistd.h>

// So that a tensor which grows a little at each run seldom moves.
enum { MOST_HEADROOM = 64 << 20 };

static void unmap(opfuse_tensor *tensor)
{
    memfd_unmap(tensor->bytes, tensor->room);
    if (tensor->fd >= 0)
        close(tensor->fd);
}

bool tensor_restore(opfuse_tensor *tensor, struct error *error)
{
    struct link *link = &tensor->client->link;
    if (!tensor->room)
        return true;
    tensor->handle = tensor->on_device ? link_allocate(link, tensor->room, error)
                                       : link_attach(link, tensor->fd, error);
    return tensor->handle >= 0;
}

bool tensor_allocate(opfuse_tensor *tensor, size_t bytes, struct error *error)
{
    if (bytes > SIZE_MAX / 4)
        return fail(error, ERROR_LIMIT_EXCEEDED, "%zu bytes are too many", bytes);
    opfuse_tensor fresh = *tensor;
    fresh.fd = -1;
    fresh.bytes = NULL;
    fresh.is_blank = fresh.on_device;
    // Drivers use memory in place only in whole pages.
    fresh.room = (size_t)round_up(max64((int64_t)bytes, 1), sysconf(_SC_PAGESIZE));
    bool ok =
        (fresh.on_device || ((fresh.fd = memfd_new("opfuse-tensor", fresh.room, error)) >= 0 &&
                             (fresh.bytes = memfd_map(fresh.fd, fresh.room, true, error)))) &&
        tensor_restore(&fresh, error);
    if (!ok) {
        unmap(&fresh);
        return false;
    }
    link_release(&tensor->client->link, "detach", "buffer", tensor->handle);
    unmap(tensor);
    *tensor = fresh;
    return true;
}

opfuse_tensor *tensor_add(opfuse_client *client, struct error *error)
{
    opfuse_tensor *tensor = malloc(sizeof *tensor);
    if (!tensor) {
        fail(error, ERROR_INTERNAL, "out of memory");
        return NULL;
    }
    *tensor = (opfuse_tensor){.client = client, .handle = -1, .fd = -1, .shape.rank = NO_SHAPE};
    TAILQ_INSERT_TAIL(&client->tensors, tensor, entry);
    return tensor;
}

opfuse_status opfuse_tensor_create(opfuse_client *client, const opfuse_tensor_options *given,
                                   opfuse_tensor **made)
{
    opfuse_tensor_options options;
    *made = NULL;
    if (!options_copy(&options, sizeof options, given, last_error()))
        return status_of(false, client);
    opfuse_tensor *tensor = tensor_add(client, last_error());
    if (!tensor)
        return status_of(false, client);
    tensor->size = options.bytes;
    tensor->grows = options.grows;
    tensor->on_device = options.on_device;
    if (tensor_allocate(tensor, options.bytes, last_error()))
        *made = tensor;
    else
        tensor_free(tensor);
    return status_of(*made, client);
}

opfuse_status opfuse_tensor_new(opfuse_client *client, size_t bytes, opfuse_tensor **made)
{
    opfuse_tensor_options options = {sizeof options, .bytes = bytes};
    return opfuse_tensor_create(client, &options, made);
}

bool shape_from_dims(struct shape *shape, size_t rank, const int64_t *dims, struct error *error)
{
    if (rank > OPFUSE_MAX_RANK)
        return fail(error, ERROR_BAD_REQUEST, "the shape has over %d dimensions", OPFUSE_MAX_RANK);
    *shape = (struct shape){.rank = (int)rank};
    for (size_t axis = 0; axis < rank; axis++)
        shape->dims[axis] = dims[axis];
    return true;
}

int64_t tensor_bytes(opfuse_dtype dtype, const struct shape *shape)
{
    enum dtype known;
    int64_t count = shape_count(shape);
    return count >= 0 && dtype_from_onnx(dtype, &known) ? count * (int64_t)dtype_size(known) : -1;
}

bool tensor_set_shape(opfuse_tensor *tensor, opfuse_dtype dtype, const struct shape *shape,
                      struct error *error)
{
    int64_t bytes = tensor_bytes(dtype, shape);
    if (tensor->grows && (uint64_t)bytes > tensor->room) {
        int64_t headroom = tensor->size ? min64(bytes / 2, MOST_HEADROOM) : 0;
        runs_settle(tensor->client);
        if (!tensor_allocate(tensor, (size_t)min64(bytes + headroom, SSIZE_MAX), error))
            return false;
    }
    if (tensor->grows)
        tensor->size = (size_t)bytes;
    tensor->shape = *shape;
    tensor->shaper = 0;
    return true;
}

opfuse_status opfuse_tensor_reshape(opfuse_tensor *tensor, opfuse_dtype dtype, size_t rank,
                                    const int64_t *dims)
{
    struct error *error = last_error();
    struct shape shape;
    if (!shape_from_dims(&shape, rank, dims, error))
        return status_of(false, tensor->client);
    int64_t bytes = tensor_bytes(dtype, &shape);
    if (bytes < 0 || (!tensor->grows && (uint64_t)bytes > tensor->size))
        return status_of(fail(error, ERROR_BAD_REQUEST,
                              "a tensor of %zu bytes cannot hold the shape %s of dtype %d",
                              tensor->size, shape_text(&shape).string, dtype),
                         tensor->client);
    return status_of(tensor_set_shape(tensor, dtype, &shape, error), tensor->client);
}

const int64_t *opfuse_tensor_dims(const opfuse_tensor *tensor, size_t *rank)
{
    bool has_shape = tensor->shape.rank != NO_SHAPE;
    if (rank)
        *rank = has_shape ? (size_t)tensor->shape.rank : 0;
    return has_shape ? tensor->shape.dims : NULL;
}

void *opfuse_tensor_data(const opfuse_tensor *tensor)
{
    return tensor->plane_count ? NULL : tensor->bytes;
}

size_t opfuse_tensor_size(const opfuse_tensor *tensor)
{
    return tensor->size;
}

void tensor_free(opfuse_tensor *tensor)
{
    TAILQ_REMOVE(&tensor->client->tensors, tensor, entry);
    planes_free(tensor, false);
    unmap(tensor);
    free(tensor);
}

void opfuse_tensor_free(opfuse_tensor *tensor)
{
    if (!tensor)
        return;
    runs_settle(tensor->client);
    link_release(&tensor->client->link, "detach", "buffer", tensor->handle);
    planes_free(tensor, true);
    tensor_free(tensor);
}
