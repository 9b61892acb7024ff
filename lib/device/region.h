// Host memory that runs read and write: in place where the device allows, by transfers otherwise.
#pragma once

#include "base/plane.h"
#include "device/device.h"

struct extent {
    size_t offset, size;
};

struct host_plane {
    struct region *region;
    struct plane plane;
};

// What to wrap for a tensor, of `size` bytes whose rest others may be writing meanwhile. An empty
// extent means that the tensor must be copied.
struct extent region_extent_for(const struct device *device, size_t size, struct extent tensor);
// Whether wrapping so much takes too little time to delay a run.
bool region_wraps_quickly(const struct device *device, size_t size);

// `base` is page-aligned, and stays mapped until the release. Does not touch the bytes. Never
// fails: memory that the driver will not wrap is copied to and fro. Safe from any thread.
struct region *region_wrap(struct device *device, void *base, size_t size);
// The same for a dma-buf and its mapping, which runs only read. The descriptor stays the caller's,
// and open until the release.
struct region *region_import(struct device *device, int fd, void *base, size_t size);
// One that the driver knows nothing of.
struct region *region_for_copies(void *base);
// No run that uses the region may be in progress. Accepts NULL. Safe from any thread.
void region_release(struct region *region);

// These bracket a run's use of an imported region, on the thread that runs. They nest, and wait for
// the driver. A region that it will not take is copied from then on.
void region_acquire(struct region *region);
void region_yield(struct region *region);

char *region_base(const struct region *region);
// The buffer through which kernels reach the region in place, or NULL.
const struct buffer *region_buffer(const struct region *region);
// The same, but only for a dma-buf.
const struct buffer *region_imported(const struct region *region);
