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
