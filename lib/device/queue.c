#include "device/queue.h"

#include "base/util.h"
#include "device/dispatch.h"

#include <sched.h>
#include <stdlib.h>

// Another target's kernels, which the tests run on a CPU, may not suit.
static bool suits_pool(const struct dispatch *dispatch)
{
    cl_ulong local_bytes = 1;
    if (dispatch->device->pool && dispatch->group_size == 1)
        clGetKernelWorkGroupInfo(dispatch->kernel, dispatch->device->id, CL_KERNEL_LOCAL_MEM_SIZE,
                                 sizeof local_bytes, &local_bytes, NULL);
    return local_bytes == 0;
}

struct dispatch *dispatch_allocate(struct device *device, int parameters)
{
    struct dispatch *dispatch =
        calloc(1, sizeof *dispatch + (size_t)parameters * sizeof(struct parameter));
    if (!dispatch)
        out_of_memory();
    dispatch->device = device;
    dispatch->last_parameter = (cl_uint)parameters;
    return dispatch;
}

static void give_to_pool(struct dispatch *dispatch, pocl_group_function *function)
{
    dispatch->function = function;
    dispatch->arguments = calloc(dispatch->last_parameter + 1, sizeof *dispatch->arguments);
    if (!dispatch->arguments)
        out_of_memory();
    dispatch->arguments[dispatch->last_parameter] = &dispatch->first_group;
}

struct dispatch *dispatch_create(struct program *program, const char *name, int group_size,
                                 int parameters, struct error *error)
{
    struct dispatch *dispatch = dispatch_allocate(program->device, parameters);
    dispatch->group_size = (size_t)group_size;
    cl_int status;
    dispatch->kernel = clCreateKernel(program->handle, name, &status);
    if (status == CL_SUCCESS)
        status =
            clSetKernelArg(dispatch->kernel, (cl_uint)parameters, sizeof(cl_uint), &(cl_uint){0});
    if (!opencl_ok(status, "make a kernel", error)) {
        dispatch_release(dispatch);
        return NULL;
    }
    if (suits_pool(dispatch))
        give_to_pool(dispatch, pocl_find_function(program, name));
    return dispatch;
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
    if (dispatch->kernel)
        clReleaseKernel(dispatch->kernel);
    free(dispatch->arguments);
    free(dispatch);
}

// By words, since a struct that is written in parts and then copied stalls the CPU.
static void set_parameter(struct dispatch *dispatch, int index, uint64_t low, uint64_t high,
                          size_t size)
{
    struct parameter *own = &dispatch->parameters[index];
    if (own->size && own->value.words[0] == low && own->value.words[1] == high)
        return;
    own->value.words[0] = low;
    own->value.words[1] = high;
    own->size = size;
    own->has_changed = dispatch->has_changed = true;
}

void dispatch_set_buffer(struct dispatch *dispatch, int index, const struct buffer *buffer)
{
    set_parameter(dispatch, index, (uintptr_t)buffer->memory, buffer->serial, sizeof(cl_mem));
    dispatch->parameters[index].is_buffer = true;
}

void dispatch_set_offset(struct dispatch *dispatch, int index, uint64_t offset)
{
    set_parameter(dispatch, index, offset, 0, sizeof offset);
}

void dispatch_set_sizes(struct dispatch *dispatch, int index, const int64_t *sizes, int count)
{
    for (int first = 0; first < count; first += 4) {
        struct parameter vector = {0};
        for (int i = first; i < min64(first + 4, count); i++)
            vector.value.sizes[i - first] = (cl_int)sizes[i];
        set_parameter(dispatch, index++, vector.value.words[0], vector.value.words[1],
                      sizeof(cl_int4));
    }
}

// False for an image, and for any buffer that is not the host's own pages.
static bool find_address(cl_mem memory, void **address)
{
    cl_mem_flags flags = 0;
    return !memory ||
           (!clGetMemObjectInfo(memory, CL_MEM_FLAGS, sizeof flags, &flags, NULL) &&
            flags & CL_MEM_USE_HOST_PTR &&
            !clGetMemObjectInfo(memory, CL_MEM_HOST_PTR, sizeof *address, address, NULL));
}

static bool bind_addresses(struct dispatch *dispatch)
{
    for (cl_uint i = 0; i < dispatch->last_parameter; i++) {
        struct parameter *one = &dispatch->parameters[i];
        if (one->has_changed && one->is_buffer && !find_address(one->value.memory, &one->address))
            return false;
        one->has_changed = false;
        dispatch->arguments[i] = one->is_buffer ? (void *)&one->address : &one->value;
    }
    return true;
}

static cl_int bind_changes(struct dispatch *dispatch)
{
    if (!dispatch->has_changed || dispatch->chain)
        return CL_SUCCESS;
    bool leaves_pool = dispatch->function && !bind_addresses(dispatch);
    if (leaves_pool)
        dispatch->function = NULL;
    for (cl_uint i = 0; !dispatch->function && i < dispatch->last_parameter; i++) {
        struct parameter *one = &dispatch->parameters[i];
        cl_int status = one->has_changed || (leaves_pool && one->size)
                            ? clSetKernelArg(dispatch->kernel, i, one->size, &one->value)
                            : CL_SUCCESS;
        if (status != CL_SUCCESS)
            return status;
        one->has_changed = false;
    }
    dispatch->has_changed = false;
    return CL_SUCCESS;
}

bool dispatch_bind(struct dispatch *dispatch, struct error *error)
{
    return opencl_ok(bind_changes(dispatch), "bind an argument", error);
}

void dispatch_expect(struct dispatch *dispatch, double factor)
{
    dispatch->group_ns *= factor;
}

static cl_int flush_if_due(struct queue queue)
{
    struct device *device = queue.device;
    int period = device->driver->launches_per_flush;
    if (!period || ++device->unflushed < period)
        return CL_SUCCESS;
    device->unflushed = 0;
    return clFlush(queue_handle(queue));
}

static cl_int enqueue(cl_command_queue queue, struct dispatch *dispatch, int64_t first_group,
                      int64_t groups, cl_event *event)
{
    if (dispatch->first_group != first_group) {
        cl_uint group = (cl_uint)first_group;
        cl_int status =
            clSetKernelArg(dispatch->kernel, dispatch->last_parameter, sizeof group, &group);
        if (status != CL_SUCCESS)
            return status;
        dispatch->first_group = group;
    }
    size_t items = (size_t)groups * dispatch->group_size;
    return clEnqueueNDRangeKernel(queue, dispatch->kernel, 1, NULL, &items, &dispatch->group_size,
                                  0, NULL, event);
}

// The command has normally run before it is back from being enqueued. But PoCL may leave it to
// another thread, and clFinish on this device would not wait for that.
cl_int complete_command(cl_command_queue queue, cl_event event)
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

static void run_groups(void *context, int64_t first, int64_t count)
{
    const struct dispatch *dispatch = context;
    pocl_run_groups(dispatch->function, dispatch->arguments, first, count);
}

static cl_int launch_at_once(struct dispatch *dispatch, int64_t first_group, int64_t groups)
{
    struct device *device = dispatch->device;
    cl_int status = CL_SUCCESS;
    cl_event event;
    dispatch->start_ns = monotonic_ns();
    if (dispatch->function)
        thread_pool_run(device->pool, run_groups, dispatch, first_group, groups,
                        &dispatch->group_ns);
    else if (!(status =
                   enqueue(device->streams[0].run_queue, dispatch, first_group, groups, &event)))
        status = complete_command(device->streams[0].run_queue, event);
    dispatch->end_ns = monotonic_ns();
    return status;
}

// Where the device has no clock to show, a launch is timed alone, from the host.
static cl_int launch_alone(cl_command_queue queue, struct dispatch *dispatch, int64_t first_group,
                           int64_t groups)
{
    cl_int status = clFinish(queue);
    dispatch->start_ns = monotonic_ns();
    if (status == CL_SUCCESS)
        status = enqueue(queue, dispatch, first_group, groups, NULL);
    if (status == CL_SUCCESS)
        status = clFinish(queue);
    dispatch->end_ns = monotonic_ns();
    return status;
}

cl_int launch_kernel(struct queue queue, struct dispatch *dispatch, int64_t first_group,
                     int64_t groups)
{
    cl_int status = end_chain(queue);
    if (status != CL_SUCCESS)
        return status;
    if (queue.device->pool)
        status = launch_at_once(dispatch, first_group, groups);
    else if (queue.timed && !queue.device->timed_queue)
        status = launch_alone(queue_handle(queue), dispatch, first_group, groups);
    else
        status = enqueue(queue_handle(queue), dispatch, first_group, groups,
                         queue.timed ? &dispatch->event : NULL);
    return status ? status : flush_if_due(queue);
}

bool queue_launch(struct queue queue, struct dispatch *dispatch, struct groups groups,
                  struct error *error)
{
    forget_times(dispatch);
    return dispatch_bind(dispatch, error) &&
           opencl_ok(dispatch->chain ? launch_stage(queue, dispatch, groups)
                                     : launch_kernel(queue, dispatch, groups.first, groups.count),
                     "launch a kernel", error);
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
