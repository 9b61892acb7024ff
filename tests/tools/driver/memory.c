// Buffers and images: counted against the device's memory, and full of rubbish until written.
#include "tests/tools/driver/driver.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE_BYTES = 4096 };

static atomic_int_fast64_t bytes_held;

cl_mem refuse_memory(cl_int fault, cl_int *status)
{
    if (status)
        *status = fault;
    return NULL;
}

static cl_int check_room(const char *subject, size_t size)
{
    const struct target *limits = &persona.target;
    if (limits->max_buffer_bytes && (int64_t)size > limits->max_buffer_bytes)
        return CL_INVALID_BUFFER_SIZE;
    if (limits->global_bytes && bytes_held + (int64_t)size > limits->global_bytes)
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return intercept("allocate", subject, CL_MEM_OBJECT_ALLOCATION_FAILURE);
}

static void give_back(cl_mem memory, void *size)
{
    (void)memory;
    bytes_held -= (intptr_t)size;
}

static cl_mem hold(cl_mem memory, size_t size)
{
    if (memory) {
        bytes_held += (int64_t)size;
        backend.clSetMemObjectDestructorCallback(memory, give_back, (void *)size); // NOLINT
    }
    return adopt(memory);
}

static cl_mem create_rubbish(cl_context context, cl_mem_flags flags, size_t size, cl_int *status)
{
    void *rubbish = malloc(size);
    if (!rubbish)
        return refuse_memory(CL_OUT_OF_HOST_MEMORY, status);
    cl_mem memory = backend.clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, size,
                                           memset(rubbish, RUBBISH, size), status);
    free(rubbish);
    return memory;
}

static const char *host_subject(cl_mem_flags flags)
{
    return flags & CL_MEM_READ_ONLY ? "read-only host" : "host";
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                            cl_int *status)
{
    if (flags & CL_MEM_EXT_HOST_PTR_QCOM)
        return import_by_qualcomm(context, flags, host, size, status);
    cl_int fault = check_room(host ? host_subject(flags) : "device", size);
    if (fault != CL_SUCCESS)
        return refuse_memory(fault, status);
    if ((flags & CL_MEM_USE_HOST_PTR) && persona.copies_host_pointers)
        flags ^= CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;
    return hold(host ? backend.clCreateBuffer(context, flags, size, host, status)
                     : create_rubbish(context, flags, size, status),
                size);
}

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                           const cl_image_desc *shape, void *host, cl_int *status)
{
    const struct target *limits = &persona.target;
    if ((limits->max_image_width && shape->image_width > (size_t)limits->max_image_width) ||
        (limits->max_image_height && shape->image_height > (size_t)limits->max_image_height))
        return refuse_memory(CL_INVALID_IMAGE_SIZE, status);
    size_t size = shape->image_width * shape->image_height *
                  (format->image_channel_data_type == CL_HALF_FLOAT ? 8 : 16);
    cl_int fault = check_room("image", size);
    if (fault != CL_SUCCESS)
        return refuse_memory(fault, status);
    return hold(backend.clCreateImage(context, flags, format, shape, host, status), size);
}

static cl_mem import_memory(cl_context context, cl_mem_flags flags,
                            const cl_import_properties_arm *properties, void *pages, size_t size,
                            cl_int *status)
{
    if (properties[1] == CL_IMPORT_TYPE_DMA_BUF_ARM)
        return import_by_arm(context, flags, pages, size, status);
    cl_int fault =
        (uintptr_t)pages % PAGE_BYTES ? CL_INVALID_VALUE : check_room(host_subject(flags), size);
    if (fault != CL_SUCCESS)
        return refuse_memory(fault, status);
    return adopt(import_pages(context, flags, pages, size, status));
}

static void *find_extension(cl_platform_id platform, const char *name)
{
    (void)platform;
    if (strcmp(name, "clImportMemoryARM") == 0)
        return offers("cl_arm_import_memory") ? import_memory : NULL;
    return offers("cl_khr_external_memory") ? find_hand_over(name) : NULL;
}

void override_memory(void)
{
    ours.clCreateBuffer = create_buffer;
    ours.clCreateImage = create_image;
    ours.clGetExtensionFunctionAddressForPlatform = find_extension;
}
