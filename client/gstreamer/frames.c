#include "client/gstreamer/frames.h"

#include <gst/allocators/allocators.h>
#include <string.h>
#include <sys/stat.h>

// As many as a decoder's pool may have.
enum { MOST_IMPORTS = 32 };

// A file's number cannot be reused while its import holds it open, as a descriptor's can.
struct place {
    guint64 device, inode, offset, stride;
};

struct import {
    struct place places[OPFUSE_MAX_PLANES];
    opfuse_tensor *tensor;
};

static bool locate_plane(const struct frames *frames, GstBuffer *buffer, size_t number,
                         opfuse_plane *plane, struct place *place)
{
    const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
    gsize offset = (meta ? meta->offset : frames->video.offset)[number], skip;
    int stride = (meta ? meta->stride : frames->video.stride)[number];
    guint index, count;
    struct stat status;
    if (stride <= 0 || !gst_buffer_find_memory(buffer, offset,
                                               (plane->rows - 1) * (gsize)stride + plane->row_bytes,
                                               &index, &count, &skip))
        return false;
    GstMemory *memory = gst_buffer_peek_memory(buffer, index);
    if (count != 1 || !gst_is_fd_memory(memory))
        return false;
    plane->fd = gst_fd_memory_get_fd(memory);
    plane->offset = memory->offset + skip;
    plane->stride = (size_t)stride;
    if (fstat(plane->fd, &status) != 0)
        return false;
    *place = (struct place){status.st_dev, status.st_ino, plane->offset, plane->stride};
    return true;
}

static int compare_places(const void *a, const void *b)
{
    const struct import *first = a, *second = b;
    return memcmp(first->places, second->places, sizeof first->places);
}

static void free_import(struct import *import)
{
    opfuse_tensor_free(import->tensor);
    g_free(import);
}

// Leaves the tensor NULL for memory that is not to be shared.
static opfuse_status import_frame(struct frames *frames, GstBuffer *buffer, opfuse_plane *planes,
                                  size_t count, opfuse_tensor **tensor)
{
    struct import wanted = {0};
    for (size_t i = 0; i < count; i++)
        if (!locate_plane(frames, buffer, i, &planes[i], &wanted.places[i]))
            return OPFUSE_OK;
    GList *known = g_queue_find_custom(&frames->imports, &wanted, compare_places);
    if (known) {
        g_queue_unlink(&frames->imports, known);
        g_queue_push_head_link(&frames->imports, known);
        *tensor = ((struct import *)known->data)->tensor;
        return OPFUSE_OK;
    }
    if (frames->imports.length == MOST_IMPORTS)
        free_import(g_queue_pop_tail(&frames->imports));
    opfuse_status status = opfuse_tensor_import(frames->client, planes, count, &wanted.tensor);
    if (status == OPFUSE_OK)
        g_queue_push_head(&frames->imports, g_memdup2(&wanted, sizeof wanted));
    *tensor = wanted.tensor;
    return status == OPFUSE_DISCONNECTED ? status : OPFUSE_OK;
}

static opfuse_status copy_frame(struct frames *frames, GstBuffer *buffer,
                                const opfuse_plane *planes, size_t count, opfuse_tensor **tensor)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += planes[i].rows * planes[i].row_bytes;
    opfuse_status status =
        frames->copy ? OPFUSE_OK : opfuse_tensor_new(frames->client, bytes, &frames->copy);
    GstVideoFrame frame;
    if (status != OPFUSE_OK || !gst_video_frame_map(&frame, &frames->video, buffer, GST_MAP_READ))
        return status;
    char *to = opfuse_tensor_data(frames->copy);
    for (size_t i = 0; i < count; i++)
        for (gssize row = 0; row < (gssize)planes[i].rows; row++, to += planes[i].row_bytes)
            memcpy(to, (char *)frame.data[i] + row * frame.info.stride[i], planes[i].row_bytes);
    gst_video_frame_unmap(&frame);
    *tensor = frames->copy;
    return OPFUSE_OK;
}

opfuse_status frames_take(struct frames *frames, GstBuffer *buffer, opfuse_tensor **tensor)
{
    opfuse_plane planes[OPFUSE_MAX_PLANES];
    size_t count;
    *tensor = NULL;
    opfuse_status status = opfuse_frame_planes(frames->seen->format, frames->seen->width,
                                               frames->seen->height, -1, 0, planes, &count);
    if (status == OPFUSE_OK)
        status = import_frame(frames, buffer, planes, count, tensor);
    frames->was_copied = !*tensor;
    return status == OPFUSE_OK && !*tensor ? copy_frame(frames, buffer, planes, count, tensor)
                                           : status;
}

void frames_forget(struct frames *frames)
{
    while (frames->imports.length)
        free_import(g_queue_pop_head(&frames->imports));
    g_clear_pointer(&frames->copy, opfuse_tensor_free);
}
