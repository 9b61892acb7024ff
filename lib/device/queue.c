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
    uint64_t changes;    // the dispatch's, when this was last bound
};

struct parameter {
    union {
        uint64_t words[2]; // an offset; or a buffer and its serial, since handles are used again
        cl_int sizes[4];
    } value;
    uint64_t change; // the last to it, or 0 until it is set
    size_t size;
};

struct dispatch {
    struct device *device;
    struct clone clones[MAX_POOL_THREADS];
    int clone_count;
    void *code; // from pocl_hold_code
    size_t group_size;
    struct parameter *parameters;
    cl_uint last_parameter;
    uint64_t changes;
    double group_ns; // on a thread pool
    // Of the last timed launch: an event, or else the host's clock.
    cl_event event;
    int64_t start_ns, end_ns;
};

struct dispatch *dispatch_create(struct program *program, const char *name, int group_size,
                                 int parameters, struct error *error)
{
    size_t parameter_bytes = (size_t)parameters * sizeof(struct parameter);
    struct dispatch *dispatch = calloc(1, sizeof *dispatch + parameter_bytes);
    if (!dispatch)
        out_of_memory();
    dispatch->device = program->device;
    dispatch->clone_count = (int)max64(1, program->device->pool_size);
    dispatch->group_size = (size_t)group_size;
    dispatch->parameters = (struct parameter *)(dispatch + 1);
    dispatch->last_parameter = (cl_uint)parameters;
    cl_int status = CL_SUCCESS;
    for (int i = 0; status == CL_SUCCESS && i < dispatch->clone_count; i++) {
        cl_kernel kernel = clCreateKernel(program->handle, name, &status);
        dispatch->clones[i].handle = kernel;
        if (status == CL_SUCCESS)
            status = clSetKernelArg(kernel, (cl_uint)parameters, sizeof(cl_uint), &(cl_uint){0});
    }
    if (opencl_ok(status, "make a kernel", error))
        return dispatch;
    dispatch_release(dispatch);
    return NULL;
}

void dispatch_hold_code(struct dispatch *dispatch, const char *name)
{
    dispatch->code = pocl_hold_code(&dispatch->device->target, name);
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

static void set_parameter(struct dispatch *dispatch, int index, struct parameter parameter)
{
    struct parameter *own = &dispatch->parameters[index];
    if (own->change && own->value.words[0] == parameter.value.words[0] &&
        own->value.words[1] == parameter.value.words[1])
        return;
    *own = parameter;
    own->change = ++dispatch->changes;
}

void dispatch_set_buffer(struct dispatch *dispatch, int index, const struct buffer *buffer)
{
    set_parameter(dispatch, index,
                  (struct parameter){.value.words = {(uintptr_t)buffer->memory, buffer->serial},
                                     .size = sizeof(cl_mem)});
}

void dispatch_set_offset(struct dispatch *dispatch, int index, uint64_t offset)
{
    set_parameter(dispatch, index,
                  (struct parameter){.value.words = {offset}, .size = sizeof offset});
}

void dispatch_set_sizes(struct dispatch *dispatch, int index, const int64_t *sizes, int count)
{
    for (int first = 0; first < count; first += 4) {
        struct parameter vector = {.size = sizeof(cl_int4)};
        for (int i = first; i < min64(first + 4, count); i++)
            vector.value.sizes[i - first] = (cl_int)sizes[i];
        set_parameter(dispatch, index++, vector);
    }
}

static cl_int bind_changes(const struct dispatch *dispatch, struct clone *clone)
{
    for (cl_uint i = 0; clone->changes != dispatch->changes && i < dispatch->last_parameter; i++) {
        const struct parameter *parameter = &dispatch->parameters[i];
        cl_int status = parameter->change > clone->changes
                            ? clSetKernelArg(clone->handle, i, parameter->size, &parameter->value)
                            : CL_SUCCESS;
        if (status != CL_SUCCESS)
            return status;
    }
    clone->changes = dispatch->changes;
    return CL_SUCCESS;
}

bool dispatch_bind(struct dispatch *dispatch, struct error *error)
{
    cl_int status = CL_SUCCESS;
    for (int i = 0; status == CL_SUCCESS && i < dispatch->clone_count; i++)
        status = bind_changes(dispatch, &dispatch->clones[i]);
    return opencl_ok(status, "bind an argument", error);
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

static cl_int enqueue(cl_command_queue queue, struct dispatch *dispatch, struct clone *clone,
                      int64_t first_group, int64_t groups, cl_event *event)
{
    cl_int status = bind_changes(dispatch, clone);
    if (status != CL_SUCCESS)
        return status;
    if (clone->first_group != first_group) {
        cl_uint group = (cl_uint)first_group;
        status = clSetKernelArg(clone->handle, dispatch->last_parameter, sizeof group, &group);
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

static int run_groups(void *context, int member, int64_t first, int64_t count)
{
    struct dispatch *dispatch = context;
    cl_command_queue queue = dispatch->device->pool_queues[member];
    cl_event event;
    cl_int status = enqueue(queue, dispatch, &dispatch->clones[member], first, count, &event);
    return status ? status : complete_command(queue, event);
}

static cl_int launch_on_pool(struct dispatch *dispatch, int64_t first_group, int64_t groups)
{
    dispatch->start_ns = monotonic_ns();
    cl_int status = thread_pool_run(dispatch->device->pool, run_groups, dispatch, first_group,
                                    groups, &dispatch->group_ns);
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
        status = enqueue(queue, dispatch, dispatch->clones, first_group, groups, NULL);
    if (status == CL_SUCCESS)
        status = clFinish(queue);
    dispatch->end_ns = monotonic_ns();
    return status;
}

bool queue_launch(struct queue queue, struct dispatch *dispatch, int64_t first_group,
                  int64_t groups, struct error *error)
{
    forget_times(dispatch);
    cl_int status;
    if (queue.device->pool)
        status = launch_on_pool(dispatch, first_group, groups);
    else if (queue.timed && !queue.device->timed_queue)
        status = launch_alone(queue_handle(queue), dispatch, first_group, groups);
    else
        status = enqueue(queue_handle(queue), dispatch, dispatch->clones, first_group, groups,
                         queue.timed ? &dispatch->event : NULL);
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
