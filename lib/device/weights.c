#include "device/weights.h"

#include "base/pages.h"
#include "device/opencl.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

// A segment is mapped whole, so that its small weights share huge pages.
struct mapping {
    struct shared shared;
    char *bytes;
    size_t size;
};

struct image {
    struct image_layout layout;
    struct buffer buffer;
    struct image *next;
};

struct weight {
    struct shared shared;
    struct device *device;
    struct mapping *mapping;
    char *bytes;
    size_t size;
    pthread_mutex_t lock; // of what follows
    struct buffer in_place;
    struct buffer *copy; // where the device cannot read the pages themselves
    struct image *images;
};

static void *allocate(size_t size)
{
    void *bytes = calloc(1, size);
    if (!bytes)
        out_of_memory();
    return bytes;
}

static struct digest name_of(int64_t segment, int64_t offset)
{
    struct digest name;
    snprintf(name.hex, sizeof name.hex, "%" PRId64 " %" PRId64, offset, segment);
    return name;
}

static struct mapping *map_segment(struct device *device, const struct weight_place *place)
{
    struct digest name = name_of(place->segment, 0);
    struct mapping *mapping = (struct mapping *)shared_find(device, &device->segments, &name);
    struct stat info;
    if (mapping || fstat(place->fd, &info) != 0)
        return mapping;
    char *bytes = pages_map((size_t)info.st_size, PROT_READ, MAP_PRIVATE, place->fd);
    if (!bytes)
        return NULL;
    mapping = allocate(sizeof *mapping);
    *mapping = (struct mapping){.bytes = bytes, .size = (size_t)info.st_size};
    shared_add(device, &device->segments, &mapping->shared, &name);
    return mapping;
}

static void unmap_segment(struct device *device, struct mapping *mapping)
{
    if (!shared_drop(device, &device->segments, &mapping->shared))
        return;
    munmap(mapping->bytes, mapping->size);
    free(mapping);
}

static struct weight *find_or_add(struct device *device, const struct weight_place *place,
                                  struct error *error)
{
    struct digest name = name_of(place->segment, place->offset);
    struct weight *weight = (struct weight *)shared_find(device, &device->weights, &name);
    if (weight)
        return weight;
    struct mapping *mapping = map_segment(device, place);
    if (!mapping) {
        opencl_ok(CL_OUT_OF_HOST_MEMORY, "map the weights", error);
        return NULL;
    }
    if (place->offset + place->bytes > (int64_t)mapping->size) {
        unmap_segment(device, mapping);
        fail(error, ERROR_INTERNAL, "the file that holds its weights has been cut short");
        return NULL;
    }
    weight = allocate(sizeof *weight);
    *weight = (struct weight){.device = device,
                              .mapping = mapping,
                              .bytes = mapping->bytes + place->offset,
                              .size = (size_t)place->bytes,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    shared_add(device, &device->weights, &weight->shared, &name);
    return weight;
}

// One at a time, so that no two threads add the same. It does not call the driver.
struct weight *weight_load(struct device *device, const struct weight_place *place,
                           struct error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    struct weight *weight = find_or_add(device, place, error);
    pthread_mutex_unlock(&lock);
    return weight;
}

static void free_memory(struct buffer *buffer)
{
    if (!buffer->memory)
        return;
    clReleaseMemObject(buffer->memory);
    buffer->device->bytes -= (int64_t)buffer->counted_bytes;
}

void weight_release(struct weight *weight)
{
    if (!weight || !shared_drop(weight->device, &weight->device->weights, &weight->shared))
        return;
    while (weight->images) {
        struct image *image = weight->images;
        weight->images = image->next;
        free_memory(&image->buffer);
        free(image);
    }
    free_memory(&weight->in_place);
    buffer_release(weight->copy);
    unmap_segment(weight->device, weight->mapping);
    free(weight);
}

static const struct buffer *place(struct weight *weight, struct error *error)
{
    struct device *device = weight->device;
    pages_populate(weight->bytes, weight->size);
    cl_mem memory = device->driver->reads_mapped_weights
                        ? memory_in_place(device, CL_MEM_READ_ONLY, weight->bytes, weight->size)
                        : NULL;
    if (memory) {
        weight->in_place =
            (struct buffer){.device = device, .memory = memory, .counted_bytes = weight->size};
        device->bytes += (int64_t)weight->size;
        return &weight->in_place;
    }
    return weight->copy = buffer_from_bytes(device, weight->bytes, weight->size, error);
}

// It waits for a thread that is placing the same, since a second copy might not fit.
const struct buffer *weight_as_buffer(struct weight *weight, struct error *error)
{
    pthread_mutex_lock(&weight->lock);
    const struct buffer *buffer = weight->in_place.memory ? &weight->in_place : weight->copy;
    if (!buffer)
        buffer = place(weight, error);
    pthread_mutex_unlock(&weight->lock);
    return buffer;
}

static struct image *find_image(const struct weight *weight, const struct image_layout *layout)
{
    struct image *image = weight->images;
    while (image &&
           (image->layout.offset != layout->offset || image->layout.dtype != layout->dtype ||
            image->layout.width != layout->width || image->layout.height != layout->height))
        image = image->next;
    return image;
}

static struct image *add_image(struct weight *weight, const struct image_layout *layout,
                               struct error *error)
{
    cl_image_format format = {CL_RGBA, layout->dtype == DTYPE_F16   ? CL_HALF_FLOAT
                                       : layout->dtype == DTYPE_I32 ? CL_SIGNED_INT32
                                                                    : CL_FLOAT};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D,
                           .image_width = (size_t)layout->width,
                           .image_height = (size_t)layout->height};
    size_t size = shape.image_width * shape.image_height * 4 * dtype_size(layout->dtype);
    cl_int status = CL_INVALID_VALUE;
    cl_mem memory = NULL;
    if ((size_t)layout->offset + size <= weight->size)
        memory = clCreateImage(weight->device->context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                               &format, &shape, weight->bytes + layout->offset, &status);
    if (!opencl_ok(status, "make an image", error))
        return NULL;
    struct image *image = allocate(sizeof *image);
    *image = (struct image){*layout,
                            {.device = weight->device, .memory = memory, .counted_bytes = size},
                            weight->images};
    weight->device->bytes += (int64_t)size;
    return weight->images = image;
}

const struct buffer *weight_as_image(struct weight *weight, const struct image_layout *layout,
                                     struct error *error)
{
    pthread_mutex_lock(&weight->lock);
    struct image *image = find_image(weight, layout);
    if (!image)
        image = add_image(weight, layout, error);
    pthread_mutex_unlock(&weight->lock);
    return image ? &image->buffer : NULL;
}
