#include "device/queue.h"

#include "base/util.h"
#include "device/opencl.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>

// A kernel object serves one thread, so each member of a thread pool has its own.
struct clone {
    cl_kernel handle;
    cl_uint first_group; // as bound
};

struct dispatch {
    struct device *device;
    struct clone clones[MAX_POOL_THREADS];
    int clone_count;
    void *code; // from pocl_hold_code
    size_t group_size;
    cl_uint last_parameter;
    double group_ns; // on a thread pool
    // Of the last timed launch: an event, or on a thread pool, the host's clock.
    cl_event event;
    int64_t start_ns, end_ns;
};

static cl_int bind_all(struct dispatch *dispatch, int index, size_t size, const void *value)
{
    cl_int status = CL_SUCCESS;
    for (int i = 0; status == CL_SUCCESS && i < dispatch->clone_count; i++)
        status = clSetKernelArg(dispatch->clones[i].handle, (cl_uint)index, size, value);
    return status;
}

struct dispatch *dispatch_create(struct program *program, const char *name, int group_size,
                                 int parameters, struct error *error)
{
    struct dispatch *dispatch = calloc(1, sizeof *dispatch);
    if (!dispatch)
        out_of_memory();
    dispatch->device = program->device;
    dispatch->clone_count = (int)max64(1, program->device->pool_size);
    dispatch->code = pocl_hold_code(&program->device->target, name);
    dispatch->group_size = (size_t)group_size;
    dispatch->last_parameter = (cl_uint)parameters;
    cl_int status = CL_SUCCESS;
    for (int i = 0; status == CL_SUCCESS && i < dispatch->clone_count; i++)
        dispatch->clones[i].handle = clCreateKernel(program->handle, name, &status);
    if (status == CL_SUCCESS)
        status = bind_all(dispatch, parameters, sizeof(cl_uint), &(cl_uint){0});
    if (opencl_ok(status, "make a kernel", error))
        return dispatch;
    dispatch_release(dispatch);
    return NULL;
}

static void forget_times(struct dispatch *dispatch)
{
    if (dispatch->event)
        clReleaseEvent(dispatch->event);
    dispatch->event = NULL;
    dispatch->end_ns = 0;
}

void dispatch_release(struct dispatch *dispatch)
{
    if (!dispatch)
        return;
    forget_times(dispatch);
    for (int i = 0; i < dispatch->clone_count && dispatch->clones[i].handle; i++)
        clReleaseKernel(dispatch->clones[i].handle);
    if (dispatch->code)
        dlclose(dispatch->code);
    free(dispatch);
}

bool dispatch_set_image(struct dispatch *dispatch, int index, const struct buffer *image,
                        struct error *error)
{
    return opencl_ok(bind_all(dispatch, index, sizeof(cl_mem), &image->memory), "bind an image",
                     error);
}

bool dispatch_set_offset(struct dispatch *dispatch, int index, uint64_t offset, struct error *error)
{
    return opencl_ok(bind_all(dispatch, index, sizeof offset, &offset), "bind an offset", error);
}

bool dispatch_set_tensor(struct dispatch *dispatch, int index, const struct buffer *buffer,
                         uint64_t offset, struct error *error)
{
    return opencl_ok(bind_all(dispatch, index, sizeof(cl_mem), &buffer->memory), "bind a tensor",
                     error) &&
           dispatch_set_offset(dispatch, index + 1, offset, error);
}

static cl_int flush_if_due(struct queue queue)
{
    struct device *device = queue.device;
    if (!device->launches_per_flush || ++device->unflushed < device->launches_per_flush)
        return CL_SUCCESS;
    device->unflushed = 0;
    return clFlush(queue_handle(queue));
}

static cl_int enqueue(cl_command_queue queue, struct dispatch *dispatch, struct clone *clone,
                      int64_t first_group, int64_t groups, cl_event *event)
{
    if (clone->first_group != first_group) {
        cl_uint group = (cl_uint)first_group;
        cl_int status =
            clSetKernelArg(clone->handle, dispatch->last_parameter, sizeof group, &group);
        if (status != CL_SUCCESS)
            return status;
        clone->first_group = group;
    }
    size_t items = (size_t)groups * dispatch->group_size;
    return clEnqueueNDRangeKernel(queue, clone->handle, 1, NULL, &items, &dispatch->group_size, 0,
                                  NULL, event);
}

// The command has normally run before it is back from being enqueued. But PoCL may leave it to
// another thread, and clFinish on this device would not wait for that.
static cl_int complete(cl_command_queue queue, cl_event event)
{
    cl_int state = CL_QUEUED, status;
    while (!(status = clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state,
                                     NULL)) &&
           state > CL_COMPLETE) {
        clFlush(queue);
        sched_yield();
    }
    clReleaseEvent(event);
    return status ? status : state;
}

static int run_groups(void *context, int member, int64_t first, int64_t count)
{
    struct dispatch *dispatch = context;
    cl_command_queue queue = dispatch->device->pool_queues[member];
    cl_event event;
    cl_int status = enqueue(queue, dispatch, &dispatch->clones[member], first, count, &event);
    return status ? status : complete(queue, event);
}

static cl_int launch_on_pool(struct dispatch *dispatch, int64_t first_group, int64_t groups)
{
    dispatch->start_ns = monotonic_ns();
    cl_int status = thread_pool_run(dispatch->device->pool, run_groups, dispatch, first_group,
                                    groups, &dispatch->group_ns);
    dispatch->end_ns = monotonic_ns();
    return status;
}

bool queue_launch(struct queue queue, struct dispatch *dispatch, int64_t first_group,
                  int64_t groups, struct error *error)
{
    forget_times(dispatch);
    cl_int status = queue.device->pool
                        ? launch_on_pool(dispatch, first_group, groups)
                        : enqueue(queue_handle(queue), dispatch, dispatch->clones, first_group,
                                  groups, queue.timed ? &dispatch->event : NULL);
    return opencl_ok(status ? status : flush_if_due(queue), "launch a kernel", error);
}

bool dispatch_take_times(struct dispatch *dispatch, int64_t *start_ns, int64_t *end_ns)
{
    *start_ns = dispatch->start_ns;
    *end_ns = dispatch->end_ns;
    bool ok = dispatch->end_ns ||
              (dispatch->event &&
               clGetEventProfilingInfo(dispatch->event, CL_PROFILING_COMMAND_START,
                                       sizeof *start_ns, start_ns, NULL) == CL_SUCCESS &&
               clGetEventProfilingInfo(dispatch->event, CL_PROFILING_COMMAND_END, sizeof *end_ns,
                                       end_ns, NULL) == CL_SUCCESS);
    forget_times(dispatch);
    return ok;
}
