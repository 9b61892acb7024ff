// Finds out, before any run, whether a driver will launch a kernel.
#include "device/opencl.h"
#include "device/program.h"

#include <inttypes.h>
#include <string.h>

static bool check_limits(const struct device *device, cl_kernel kernel, int group_size,
                         int *most_items, struct error *error)
{
    size_t items = 0;
    cl_ulong local_bytes = 0;
    clGetKernelWorkGroupInfo(kernel, device->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof items, &items,
                             NULL);
    clGetKernelWorkGroupInfo(kernel, device->id, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_bytes,
                             &local_bytes, NULL);
    if (items > 0 && items < (size_t)group_size) {
        *most_items = (int)items;
        return fail(error, ERROR_COMPILE_FAILED,
                    "the OpenCL driver launches it in groups of at most %zu items, not %d", items,
                    group_size);
    }
    return local_bytes <= (cl_ulong)device->target.local_bytes ||
           fail(error, ERROR_COMPILE_FAILED,
                "it takes %" PRIu64 " bytes of local memory, and the device has %" PRId64,
                (uint64_t)local_bytes, device->target.local_bytes);
}

// It is a buffer, which alone takes NULL, or an offset or a vector of sizes.
static cl_int bind_idly(cl_kernel kernel, cl_uint parameter, cl_mem buffer)
{
    const cl_int4 zeros = {0};
    if (clSetKernelArg(kernel, parameter, sizeof(cl_mem), NULL) == CL_SUCCESS)
        return clSetKernelArg(kernel, parameter, sizeof(cl_mem), &buffer);
    if (clSetKernelArg(kernel, parameter, sizeof(cl_ulong), &zeros) == CL_SUCCESS)
        return CL_SUCCESS;
    return clSetKernelArg(kernel, parameter, sizeof zeros, &zeros);
}

static cl_int launch_idly(struct device *device, cl_kernel kernel, size_t group_size, cl_mem buffer)
{
    const cl_uint first_group = CL_UINT_MAX;
    cl_uint count = 0;
    cl_int status = clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    for (cl_uint i = 0; status == CL_SUCCESS && i + 1 < count; i++)
        status = bind_idly(kernel, i, buffer);
    if (status == CL_SUCCESS)
        status = clSetKernelArg(kernel, count - 1, sizeof first_group, &first_group);
    if (status == CL_SUCCESS)
        status = clEnqueueNDRangeKernel(device->load_queue, kernel, 1, NULL, &group_size,
                                        &group_size, 0, NULL, NULL);
    return status ? status : clFinish(device->load_queue);
}

// A driver that compiles now may only now know that the group is too large.
static bool check_launch(struct device *device, cl_kernel kernel, int group_size, int *most_items,
                         struct error *error)
{
    // Llvmpipe makes a short kernel's loads even past the guard.
    enum { IDLE_BYTES = 1 << 20 };
    cl_int status;
    cl_mem buffer = clCreateBuffer(device->context, CL_MEM_READ_WRITE, IDLE_BYTES, NULL, &status);
    if (buffer) {
        status = launch_idly(device, kernel, (size_t)group_size, buffer);
        clReleaseMemObject(buffer);
    }
    if (status != CL_INVALID_WORK_GROUP_SIZE && status != CL_INVALID_WORK_ITEM_SIZE)
        return opencl_ok(status, "launch a kernel", error);
    *most_items = group_size / 2;
    return fail(error, ERROR_COMPILE_FAILED,
                "the OpenCL driver does not launch it in groups of %d items", group_size);
}

static bool may_not_fit(const struct device *device, struct kernel_entry entry)
{
    return entry.group_size > 1 && !device->driver->understates_groups;
}

// One that was planned for another driver has no guard.
static bool needs_launch(const struct device *device, struct kernel_entry entry)
{
    return device->driver->compiles_at_launch && strstr(entry.source, IDLE_GUARD);
}

bool kernel_needs_trying(const struct device *device, struct kernel_entry entry)
{
    return may_not_fit(device, entry) || needs_launch(device, entry);
}

bool kernel_try(struct program *program, struct kernel_entry entry, int *most_items,
                struct error *error)
{
    struct device *device = program->device;
    *most_items = 0;
    if (!kernel_needs_trying(device, entry))
        return true;
    cl_int status;
    cl_kernel kernel = clCreateKernel(program->handle, entry.name, &status);
    if (!opencl_ok(status, "make a kernel", error))
        return false;
    bool ok = !may_not_fit(device, entry) ||
              check_limits(device, kernel, entry.group_size, most_items, error);
    if (ok && needs_launch(device, entry))
        ok = check_launch(device, kernel, entry.group_size, most_items, error);
    clReleaseKernel(kernel);
    return ok;
}
