// Gives a dma-buf to the device, by whichever extension its driver has.
#include "device/extensions.h"
#include "device/opencl.h"

#include <CL/cl_icd.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

// Not in every release of the headers; Qualcomm's is in none.
enum { HANDLE_DMA_BUF_KHR = 0x2067, DMABUF_HOST_PTR_QCOM = 0x411D };

typedef cl_mem(CL_API_CALL *create_with_properties_function)(cl_context, const cl_ulong *,
                                                             cl_mem_flags, size_t, void *,
                                                             cl_int *);

static void *find_function(const struct device *device, const char *name)
{
    return clGetExtensionFunctionAddressForPlatform(device->platform, name);
}

static bool is_listed(const char *names, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = names; (at = strstr(at, name)); at += length)
        if (at[length] == ' ' || !at[length])
            return true;
    return false;
}

static cl_mem import_by_arm(struct device *device, struct dma_import *import)
{
    const cl_import_properties_arm type[] = {CL_IMPORT_TYPE_ARM, CL_IMPORT_TYPE_DMA_BUF_ARM, 0};
    import_memory_function function =
        (import_memory_function)find_function(device, "clImportMemoryARM");
    return function
               ? function(device->context, CL_MEM_READ_ONLY, type, &import->fd, import->size, NULL)
               : NULL;
}

// A device that reads past a buffer's end needs padding, which no exporter has left.
static cl_mem import_by_qualcomm(struct device *device, struct dma_import *import)
{
    size_t padding = 0;
    if (clGetDeviceInfo(device->id, CL_DEVICE_EXT_MEM_PADDING_IN_BYTES_QCOM, sizeof padding,
                        &padding, NULL) != CL_SUCCESS ||
        padding > 0)
        return NULL;
    cl_mem_ion_host_ptr source = {
        {DMABUF_HOST_PTR_QCOM, CL_MEM_HOST_UNCACHED_QCOM}, import->fd, import->mapping};
    return clCreateBuffer(device->context,
                          CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR | CL_MEM_EXT_HOST_PTR_QCOM,
                          import->size, &source, NULL);
}

// The call is OpenCL 3.0's, as the extension is, and an older loader lacks it. So it is taken from
// the driver's own table. By the specification, a descriptor that is imported becomes the driver's.
static cl_mem import_by_khronos(struct device *device, struct dma_import *import)
{
    const cl_icd_dispatch *functions = *(const cl_icd_dispatch **)device->context;
    import->acquire =
        (hand_over_function)find_function(device, "clEnqueueAcquireExternalMemObjectsKHR");
    import->release =
        (hand_over_function)find_function(device, "clEnqueueReleaseExternalMemObjectsKHR");
    if (device->target.api_version < 30 || !functions->clCreateBufferWithProperties ||
        !import->acquire || !import->release)
        return NULL;
    int fd =
        device->driver->borrows_descriptors ? import->fd : fcntl(import->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return NULL;
    const cl_ulong properties[] = {HANDLE_DMA_BUF_KHR, (cl_ulong)fd, 0};
    cl_mem memory = ((create_with_properties_function)functions->clCreateBufferWithProperties)(
        device->context, properties, CL_MEM_READ_ONLY, import->size, NULL, NULL);
    if (!memory && fd != import->fd)
        close(fd);
    return memory;
}

// A vendor's own comes first, since it needs no hand-over at each run.
cl_mem memory_from_dma_buf(struct device *device, struct dma_import *import)
{
    struct arena arena = {0};
    const char *names = device_extensions(device, &arena);
    cl_mem memory = NULL;
    if (is_listed(names, "cl_arm_import_memory_dma_buf"))
        memory = import_by_arm(device, import);
    else if (is_listed(names, "cl_qcom_dmabuf_host_ptr"))
        memory = import_by_qualcomm(device, import);
    if (!memory && is_listed(names, "cl_khr_external_memory_dma_buf"))
        memory = import_by_khronos(device, import);
    arena_free(&arena);
    return memory;
}
