#include "daemon/executor/buffers.h"

#include "daemon/executor/answers.h"
#include "daemon/memory.h"
#include "daemon/receive.h"
#include "proto/memfd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// A tensor that would need a further one is copied.
enum { MAX_WINDOWS = 64 };

// Part of a buffer that the device has been given. It lasts as long as the buffer.
struct window {
    struct job job;
    struct executor *executor;
    struct mapped_buffer *buffer;
    struct extent extent;
    struct region *region; // the job's, until it is open
    bool is_open;
    struct window *next;
};

static void free_buffer(struct job *job)
{
    struct mapped_buffer *buffer = (struct mapped_buffer *)job;
    for (struct window *window; (window = buffer->windows); free(window)) {
        buffer->windows = window->next;
        region_release(window->region);
    }
    region_release(buffer->copied);
    buffer_release(buffer->memory);
    losses_free(&buffer->losses);
    if (buffer->dma_buf >= 0) {
        munmap(buffer->bytes, buffer->size); // whole, since an exporter may count its mappings
        close(buffer->dma_buf);
    } else if (!buffer->is_on_device) {
        memfd_unmap(buffer->bytes, buffer->size);
    }
}

struct lease buffer_lease(const struct session *session)
{
    return lease_for(session->tenant->uid, free_buffer);
}

static bool refuse_mapping(const char *kind, struct error *error)
{
    return fail(error, errno == ENOMEM ? ERROR_LIMIT_EXCEEDED : ERROR_BAD_REQUEST,
                "cannot map the %s: %s", kind, strerror(errno));
}

// A driver may pin pages for writing even where it only reads them. So a frozen memfd gets a
// private writable mapping, which would go stale for one that can still change. No page is touched.
static bool map_memfd(struct mapped_buffer *buffer, int fd, struct error *error)
{
    buffer->writable = memfd_is_writable(fd);
    if (!buffer->writable && !(fcntl(fd, F_GET_SEALS) & F_SEAL_WRITE))
        return fail(error, ERROR_BAD_REQUEST,
                    "the memfd must be open for writing, or else sealed with F_SEAL_WRITE");
    buffer->bytes = mmap(NULL, buffer->size ? buffer->size : 1, PROT_READ | PROT_WRITE,
                         buffer->writable ? MAP_SHARED : MAP_PRIVATE, fd, 0);
    return buffer->bytes != MAP_FAILED || refuse_mapping("memfd", error);
}

// It keeps a descriptor, for the fences.
static bool map_dma_buf(struct mapped_buffer *buffer, int fd, struct error *error)
{
    if (!descriptor_fits(fd + MAX_FDS_A_MESSAGE, error))
        return false;
    buffer->bytes = mmap(NULL, buffer->size, PROT_READ, MAP_SHARED, fd, 0);
    if (buffer->bytes == MAP_FAILED)
        return refuse_mapping("dma-buf", error);
    buffer->dma_buf = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (buffer->dma_buf < 0)
        munmap(buffer->bytes, buffer->size);
    return buffer->dma_buf >= 0 || out_of_descriptors(error);
}

bool session_attach(struct session *session, const msgpack_object *order, int fd,
                    struct error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return refuse_mapping("buffer", error);
    struct mapped_buffer draft = {.lease = buffer_lease(session),
                                  .size = (size_t)map_int(order, "size", 0),
                                  .identity = {status.st_dev, status.st_ino},
                                  .dma_buf = -1};
    if (!(map_int(order, "dma_buf", 0) ? map_dma_buf : map_memfd)(&draft, fd, error))
        return false;
    struct mapped_buffer *buffer = allocate_one(struct mapped_buffer);
    *buffer = draft;
    buffer->copied = region_for_copies(buffer->bytes);
    registry_add(&session->buffers, map_int(order, "handle", 0), buffer);
    return true;
}

static void wrap(struct job *job)
{
    struct window *window = (struct window *)job;
    struct device *device = window->executor->device;
    int dma_buf = window->buffer->dma_buf;
    char *base = (char *)window->buffer->bytes + window->extent.offset;
    window->region = dma_buf >= 0 ? region_import(device, dma_buf, base, window->extent.size)
                                  : region_wrap(device, base, window->extent.size);
}

static void finish_wrap(struct job *job)
{
    struct window *window = (struct window *)job;
    window->is_open = true;
    lease_let_go(window->executor, &window->buffer->lease);
}

static struct window *add_window(struct executor *executor, struct mapped_buffer *buffer,
                                 struct extent extent)
{
    struct window *window = allocate_one(struct window);
    *window = (struct window){.job = {.work = wrap,
                                      .finish = finish_wrap,
                                      .lane = JOB_LANE_WRAP,
                                      .uid = buffer->lease.uid},
                              .executor = executor,
                              .buffer = buffer,
                              .extent = extent,
                              .is_open = buffer->dma_buf < 0 &&
                                         region_wraps_quickly(executor->device, extent.size),
                              .next = buffer->windows};
    buffer->windows = window;
    if (!window->is_open) {
        buffer->lease.holders++;
        executor_add_job(executor, &window->job);
    }
    return window;
}

void tensor_prepare(struct executor *executor, struct placed_port *tensor)
{
    struct mapped_buffer *buffer = tensor->buffer;
    if (buffer->is_on_device)
        return;
    struct extent own = {(size_t)tensor->offset, (size_t)tensor->bytes};
    struct extent wanted = buffer->dma_buf >= 0
                               ? (struct extent){0, buffer->size}
                               : region_extent_for(executor->device, buffer->size, own);
    struct window *window = buffer->windows;
    int count = 0;
    for (; window && memcmp(&window->extent, &wanted, sizeof wanted) != 0; window = window->next)
        count++;
    if (!window && wanted.size > 0 && count < MAX_WINDOWS)
        window = add_window(executor, buffer, wanted);
    tensor->window = window;
}

bool tensor_is_ready(const struct placed_port *tensor)
{
    return tensor->window ? tensor->window->is_open : !tensor->buffer->is_allocating;
}

struct binding tensor_bind(const struct placed_port *tensor)
{
    struct window *window = tensor->window;
    if (!window)
        return (struct binding){tensor->buffer->copied, (size_t)tensor->offset,
                                .buffer = tensor->buffer->memory};
    if (!window->region)
        wrap(&window->job);
    return (struct binding){window->region,
                            .offset = (size_t)tensor->offset - window->extent.offset};
}

// The front has checked the handle; it is missing here only if it could not be restored.
void session_detach(struct session *session, int64_t handle, int64_t call)
{
    struct mapped_buffer *buffer = registry_remove(&session->buffers, handle);
    if (!buffer) {
        answer_call(session->executor, call, NULL);
        return;
    }
    buffer->lease.call = call;
    lease_let_go(session->executor, &buffer->lease);
}
