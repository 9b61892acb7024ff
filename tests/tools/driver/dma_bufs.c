// The three extensions that import a dma-buf, for any descriptor that can be mapped.
//
// Under Khronos's, the device sees rubbish unless it has acquired the buffer.
#include "tests/tools/driver/driver.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { DMABUF_HOST_PTR_QCOM = 0x411D, MOST_IMPORTS = 64 };

static struct import {
    cl_mem _Atomic memory;
    _Atomic bool is_taken;
    void *mapping, *seen; // by the device, if that must acquire it
    size_t size;
    int owned_fd;
    bool is_acquired;
} imports[MOST_IMPORTS];

static void forget(cl_mem memory, void *context)
{
    (void)memory;
    struct import *import = context;
    if (import->is_acquired || (import->owned_fd >= 0 && close(import->owned_fd) != 0))
        abort();
    munmap(import->mapping, import->size);
    free(import->seen);
    import->memory = NULL;
    import->is_taken = false;
}

static cl_mem import_fd(cl_context context, cl_mem_flags flags, const char *extension, int fd,
                        size_t size, cl_int *status)
{
    bool is_khronos = strcmp(extension, "cl_khr_external_memory_dma_buf") == 0;
    if (!offers(extension) || !(flags & CL_MEM_READ_ONLY))
        abort();
    cl_int fault = intercept("import", extension, CL_INVALID_OPERATION);
    if (fault != CL_SUCCESS)
        return refuse_memory(fault, status);
    struct import *import = imports;
    while (atomic_exchange(&import->is_taken, true))
        if (++import == imports + MOST_IMPORTS)
            abort();
    import->mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    import->seen = is_khronos ? memset(aligned_alloc(4096, size), RUBBISH, size) : NULL;
    import->size = size;
    import->owned_fd = is_khronos ? fd : -1;
    import->memory = backend.clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, size,
                                            is_khronos ? import->seen : import->mapping, status);
    backend.clSetMemObjectDestructorCallback(import->memory, forget, import);
    return adopt(import->memory);
}

cl_mem import_by_arm(cl_context context, cl_mem_flags flags, const int *fd, size_t size,
                     cl_int *status)
{
    return import_fd(context, flags, "cl_arm_import_memory_dma_buf", *fd, size, status);
}

cl_mem import_by_qualcomm(cl_context context, cl_mem_flags flags, const cl_mem_ion_host_ptr *source,
                          size_t size, cl_int *status)
{
    if (!(flags & CL_MEM_USE_HOST_PTR) || !source->ion_hostptr ||
        source->ext_host_ptr.allocation_type != DMABUF_HOST_PTR_QCOM)
        return refuse_memory(CL_INVALID_VALUE, status);
    return import_fd(context, flags, "cl_qcom_dmabuf_host_ptr", source->ion_filedesc, size, status);
}

static cl_mem import_by_khronos(cl_context context, const cl_ulong *properties, cl_mem_flags flags,
                                size_t size, void *host, cl_int *status)
{
    if (properties[0] != CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR || properties[2] || host)
        return refuse_memory(CL_INVALID_PROPERTY, status);
    return import_fd(context, flags, "cl_khr_external_memory_dma_buf", (int)properties[1], size,
                     status);
}

static cl_int hand_over(cl_command_queue queue, cl_mem memory, bool acquires)
{
    cl_int fault = intercept("hand-over", acquires ? "acquire" : "release", CL_INVALID_OPERATION);
    if (fault != CL_SUCCESS)
        return fault;
    struct import *import = imports;
    while (import->memory != memory)
        import++;
    if (import->is_acquired == acquires)
        abort();
    import->is_acquired = acquires;
    cl_int status = backend.clFinish(queue);
    if (acquires)
        memcpy(import->seen, import->mapping, import->size);
    else
        memset(import->seen, RUBBISH, import->size);
    return status;
}

static cl_int acquire(cl_command_queue queue, cl_uint count, const cl_mem *memory, cl_uint waits,
                      const cl_event *wait_for, cl_event *event)
{
    (void)wait_for;
    return count != 1 || waits || event ? CL_INVALID_VALUE : hand_over(queue, *memory, true);
}

static cl_int release(cl_command_queue queue, cl_uint count, const cl_mem *memory, cl_uint waits,
                      const cl_event *wait_for, cl_event *event)
{
    (void)wait_for;
    return count != 1 || waits || event ? CL_INVALID_VALUE : hand_over(queue, *memory, false);
}

void *find_hand_over(const char *name)
{
    if (strcmp(name, "clEnqueueAcquireExternalMemObjectsKHR") == 0)
        return acquire;
    return strcmp(name, "clEnqueueReleaseExternalMemObjectsKHR") == 0 ? release : NULL;
}

void override_dma_bufs(void)
{
    ours.clCreateBufferWithProperties = (void *)import_by_khronos;
}
