#include "device/region.h"

#include "base/arena.h"
#include "device/opencl.h"

#include <stdlib.h>
#include <unistd.h>

// Pinning makes pages real, and a sparse file costs its sender nothing.
#define MAX_PINNED_BYTES ((size_t)1 << 30)

enum { QUICKLY_PINNED_BYTES = 1 << 20 };

struct region {
    char *base;
    struct buffer in_place;
    cl_mem pin;
    struct dma_import import; // with no mapping for other memory
    int users;                // between region_acquire and region_yield
};

// A discrete GPU's driver locks the pages that a buffer wraps, and then transfers from any address
// in them at full speed. The buffer itself is never used.
static cl_mem pin_pages(struct device *device, void *base, size_t size)
{
    if (device->target.shares_host_memory || size > MAX_PINNED_BYTES)
        return NULL;
    return clCreateBuffer(device->context, CL_MEM_USE_HOST_PTR, size, base, NULL);
}

// Arm's driver hands an import back by invalidating the CPU's cache over each of its pages, which
// loses what was written there meanwhile. So it gets only pages that a tensor has to itself.
struct extent region_extent_for(const struct device *device, size_t size, struct extent tensor)
{
    if (!device->import_memory)
        return (struct extent){0, size};
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return tensor.offset % page == 0 && tensor.size % page == 0 ? tensor : (struct extent){0};
}

// A CPU pins nothing.
bool region_wraps_quickly(const struct device *device, size_t size)
{
    return (device->target.is_cpu && device->uses_host_pointers) || size <= QUICKLY_PINNED_BYTES;
}

struct region *region_for_copies(void *base)
{
    struct region *region = calloc(1, sizeof *region);
    if (!region)
        out_of_memory();
    region->base = base;
    return region;
}

struct region *region_wrap(struct device *device, void *base, size_t size)
{
    struct region *region = region_for_copies(base);
    region->in_place = (struct buffer){.device = device, .serial = ++device->buffers_made};
    region->in_place.memory = memory_in_place(device, CL_MEM_READ_WRITE, base, size);
    if (!region->in_place.memory)
        region->pin = pin_pages(device, base, size);
    return region;
}

// A mapping of a dma-buf is not ordinary memory: it cannot be pinned, and may be uncached.
struct region *region_import(struct device *device, int fd, void *base, size_t size)
{
    struct region *region = region_for_copies(base);
    region->import = (struct dma_import){fd, base, .size = size};
    region->in_place = (struct buffer){.device = device, .serial = ++device->buffers_made};
    region->in_place.memory = memory_from_dma_buf(device, &region->import);
    return region;
}

// It waits, since a run may use any of the device's queues.
static void hand_over(struct region *region, hand_over_function function)
{
    struct buffer *buffer = &region->in_place;
    if (!function || !buffer->memory)
        return;
    cl_command_queue queue = buffer->device->streams[0].run_queue;
    if (function(queue, 1, &buffer->memory, 0, NULL, NULL) == CL_SUCCESS &&
        clFinish(queue) == CL_SUCCESS)
        return;
    clReleaseMemObject(buffer->memory);
    buffer->memory = NULL;
}

void region_acquire(struct region *region)
{
    if (region->users++ == 0)
        hand_over(region, region->import.acquire);
}

void region_yield(struct region *region)
{
    if (--region->users == 0)
        hand_over(region, region->import.release);
}

void region_release(struct region *region)
{
    if (!region)
        return;
    if (region->in_place.memory)
        clReleaseMemObject(region->in_place.memory);
    if (region->pin)
        clReleaseMemObject(region->pin);
    free(region);
}

char *region_base(const struct region *region)
{
    return region->base;
}

const struct buffer *region_buffer(const struct region *region)
{
    return region->in_place.memory ? &region->in_place : NULL;
}

const struct buffer *region_imported(const struct region *region)
{
    return region->import.mapping ? region_buffer(region) : NULL;
}
