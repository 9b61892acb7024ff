#include "device/buffer.h"

#include "base/pages.h"
#include "base/util.h"
#include "device/opencl.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

cl_mem memory_in_place(struct device *device, cl_mem_flags access, void *pages, size_t size)
{
    // The mapping covers whole pages, and Intel's driver copies anything else.
    size = (size_t)round_up((int64_t)size, PAGE_BYTES);
    if (device->import_memory) {
        const cl_import_properties_arm host[] = {CL_IMPORT_TYPE_ARM, CL_IMPORT_TYPE_HOST_ARM, 0};
        return device->import_memory(device->context, access, host, pages, size, NULL);
    }
    if (device->uses_host_pointers)
        return clCreateBuffer(device->context, access | CL_MEM_USE_HOST_PTR, size, pages, NULL);
    return NULL;
}

// On a CPU, fresh pages are zero already, cost nothing until a run uses them, and can be huge.
static cl_int allocate_pages(struct buffer *buffer, size_t size)
{
    // Rounding up lets the last part be huge too, where that wastes little.
    size_t whole = (size_t)round_up((int64_t)size, HUGE_PAGE_BYTES);
    buffer->mapped_bytes = whole - size < size / 2 ? whole : size;
    void *pages = pages_map(buffer->mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
    if (!pages)
        return CL_OUT_OF_HOST_MEMORY;
    buffer->pages = pages;
    madvise(pages, buffer->mapped_bytes, MADV_HUGEPAGE);
    cl_int status;
    buffer->memory =
        clCreateBuffer(buffer->device->context, CL_MEM_USE_HOST_PTR, size, pages, &status);
    return status;
}

static cl_int fill_with_zeros(const struct buffer *buffer)
{
    const cl_uint zero = 0;
    cl_command_queue queue = buffer->device->load_queue;
    cl_int status = clEnqueueFillBuffer(queue, buffer->memory, &zero, sizeof zero, 0,
                                        buffer->counted_bytes, 0, NULL, NULL);
    return status ? status : clFinish(queue);
}

static bool allocate(struct buffer *buffer, size_t size, struct error *error)
{
    struct device *device = buffer->device;
    if (device->target.is_cpu && device->uses_host_pointers)
        return opencl_ok(allocate_pages(buffer, size), "allocate memory", error);
    cl_int status;
    buffer->memory = clCreateBuffer(device->context, CL_MEM_READ_WRITE, size, NULL, &status);
    // Drivers allocate at the first use, and some then report a shortage as they would a fault.
    if (status == CL_SUCCESS)
        status = fill_with_zeros(buffer);
    return opencl_ok(status == CL_OUT_OF_RESOURCES ? CL_MEM_OBJECT_ALLOCATION_FAILURE : status,
                     "allocate memory", error);
}

struct buffer *buffer_create(struct device *device, size_t size, struct error *error)
{
    struct buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer) {
        opencl_ok(CL_OUT_OF_HOST_MEMORY, "allocate memory", error);
        return NULL;
    }
    size = (size_t)round_up(max64((int64_t)size, 1), PAGE_BYTES);
    *buffer =
        (struct buffer){.device = device, .serial = ++device->buffers_made, .counted_bytes = size};
    device->bytes += (int64_t)size;
    if (allocate(buffer, size, error))
        return buffer;
    buffer_release(buffer);
    return NULL;
}

struct buffer *buffer_from_bytes(struct device *device, const void *bytes, size_t size,
                                 struct error *error)
{
    struct buffer *buffer = buffer_create(device, size, error);
    if (!buffer || buffer_write(buffer, 0, bytes, size, error))
        return buffer;
    buffer_release(buffer);
    return NULL;
}

void buffer_release(struct buffer *buffer)
{
    if (!buffer)
        return;
    if (buffer->memory)
        clReleaseMemObject(buffer->memory);
    if (buffer->pages)
        munmap(buffer->pages, buffer->mapped_bytes);
    buffer->device->bytes -= (int64_t)buffer->counted_bytes;
    free(buffer);
}

bool buffer_zero(struct buffer *buffer, struct error *error)
{
    return opencl_ok(fill_with_zeros(buffer), "clear memory", error);
}

bool buffer_copy(struct buffer *to, const struct buffer *from, size_t size, struct error *error)
{
    if (to->pages && from->pages) {
        memcpy(to->pages, from->pages, size);
        return true;
    }
    cl_command_queue queue = to->device->load_queue;
    cl_event event = NULL;
    cl_int status = clEnqueueCopyBuffer(queue, from->memory, to->memory, 0, 0, size, 0, NULL,
                                        to->device->pool ? &event : NULL);
    if (status == CL_SUCCESS)
        status = event ? complete_command(queue, event) : clFinish(queue);
    return opencl_ok(status, "copy on the device", error);
}

bool buffer_write(struct buffer *buffer, size_t offset, const void *bytes, size_t size,
                  struct error *error)
{
    // A blocking write returns once the bytes have left the host, not once they have arrived.
    cl_command_queue queue = buffer->device->load_queue;
    cl_int status =
        clEnqueueWriteBuffer(queue, buffer->memory, CL_TRUE, offset, size, bytes, 0, NULL, NULL);
    return opencl_ok(status ? status : clFinish(queue), "write to the device", error);
}

bool buffer_read(struct buffer *buffer, size_t offset, void *bytes, size_t size,
                 struct error *error)
{
    return opencl_ok(clEnqueueReadBuffer(buffer->device->load_queue, buffer->memory, CL_TRUE,
                                         offset, size, bytes, 0, NULL, NULL),
                     "read from the device", error);
}
