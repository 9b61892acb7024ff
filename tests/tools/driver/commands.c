// Queues and what is enqueued on them.
#include "base/util.h"
#include "tests/tools/driver/driver.h"

#include <pthread.h>
#include <time.h>

static _Thread_local char last_kernel[VALUE_BYTES];

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties properties, cl_int *status)
{
    if (persona.has_profiling || !(properties & CL_QUEUE_PROFILING_ENABLE))
        return adopt(backend.clCreateCommandQueue(context, device, properties, status));
    if (status)
        *status = CL_INVALID_QUEUE_PROPERTIES;
    return NULL;
}

static cl_int get_group_info(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what,
                             size_t room, void *to, size_t *size)
{
    size_t most = (size_t)persona.kernel_group_size;
    return most && what == CL_KERNEL_WORK_GROUP_SIZE
               ? answer(&most, sizeof most, room, to, size)
               : backend.clGetKernelWorkGroupInfo(kernel, device, what, room, to, size);
}

static cl_int check_limits(cl_kernel kernel, cl_uint dimensions, const size_t *group)
{
    const struct target *limits = &persona.target;
    size_t items = 1, most = 0;
    for (cl_uint i = 0; group && i < dimensions; i++)
        items *= group[i];
    get_group_info(kernel, NULL, CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL);
    if (items > most || (limits->max_group_size && items > (size_t)limits->max_group_size))
        return CL_INVALID_WORK_GROUP_SIZE;
    cl_ulong local_bytes = 0;
    get_group_info(kernel, NULL, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_bytes, &local_bytes, NULL);
    bool fits = !limits->local_bytes || local_bytes <= (cl_ulong)limits->local_bytes;
    return fits ? CL_SUCCESS : CL_OUT_OF_RESOURCES;
}

static void sleep_ns(int64_t time)
{
    if (time > 0)
        nanosleep(&(struct timespec){time / 1000000000, time % 1000000000}, NULL);
}

// How much longer one of this thread's recent launches is to seem.
static int64_t *delay_of(cl_event event)
{
    static _Thread_local struct {
        cl_event event;
        int64_t delay_ns;
    } recent[256];
    static _Thread_local size_t turn;
    for (size_t i = 0; i < COUNT_OF(recent); i++)
        if (recent[i].event == event)
            return &recent[i].delay_ns;
    turn = (turn + 1) % COUNT_OF(recent);
    recent[turn].event = event;
    recent[turn].delay_ns = 0;
    return &recent[turn].delay_ns;
}

static void *open_gate(void *gate)
{
    await_healing("launch");
    backend.clSetUserEventStatus(gate, CL_COMPLETE);
    backend.clReleaseEvent(gate);
    return NULL;
}

static cl_int stall(cl_command_queue queue)
{
    cl_context context;
    pthread_t thread;
    backend.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL);
    cl_event gate = backend.clCreateUserEvent(context, NULL);
    cl_int status = backend.clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL);
    if (pthread_create(&thread, NULL, open_gate, gate) != 0)
        return CL_OUT_OF_HOST_MEMORY;
    pthread_detach(thread);
    return status;
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                     const size_t *offset, const size_t *grid, const size_t *group, cl_uint waits,
                     const cl_event *wait_for, cl_event *event)
{
    backend.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof last_kernel, last_kernel, NULL);
    imports_take_over(queue, kernel);
    cl_int fault = check_limits(kernel, dimensions, group);
    if (fault == CL_SUCCESS)
        fault = intercept("launch", last_kernel, CL_OUT_OF_RESOURCES);
    if (fault == CALL_STALLED)
        fault = stall(queue);
    if (fault == CALL_SKIPPED)
        return backend.clEnqueueMarkerWithWaitList(queue, waits, wait_for, event);
    if (fault != CL_SUCCESS)
        return fault;
    sleep_ns(intercepted_delay_ns());
    cl_int status = backend.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, grid, group,
                                                   waits, wait_for, event);
    if (status == CL_SUCCESS && event)
        *delay_of(adopt(*event)) = intercepted_delay_ns();
    return status;
}

static cl_int get_event_time(cl_event event, cl_profiling_info what, size_t room, void *to,
                             size_t *size)
{
    cl_int status = backend.clGetEventProfilingInfo(event, what, room, to, size);
    if (status == CL_SUCCESS && to && what == CL_PROFILING_COMMAND_END)
        *(cl_ulong *)to += (cl_ulong)*delay_of(event);
    return status;
}

static cl_int write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                           size_t size, const void *bytes, cl_uint waits, const cl_event *wait_for,
                           cl_event *event)
{
    cl_int fault = intercept("transfer", "write", CL_OUT_OF_RESOURCES);
    return fault ? fault
                 : backend.clEnqueueWriteBuffer(queue, buffer, blocking, offset, size, bytes, waits,
                                                wait_for, event);
}

static cl_int write_rows(cl_command_queue queue, cl_mem buffer, cl_bool blocking, const size_t *to,
                         const size_t *from, const size_t *size, size_t to_row, size_t to_slice,
                         size_t from_row, size_t from_slice, const void *bytes, cl_uint waits,
                         const cl_event *wait_for, cl_event *event)
{
    cl_int fault = intercept("transfer", "write rows", CL_OUT_OF_RESOURCES);
    return fault ? fault
                 : backend.clEnqueueWriteBufferRect(queue, buffer, blocking, to, from, size, to_row,
                                                    to_slice, from_row, from_slice, bytes, waits,
                                                    wait_for, event);
}

static cl_int copy_rows(cl_command_queue queue, cl_mem source, cl_mem target, const size_t *from,
                        const size_t *to, const size_t *size, size_t from_row, size_t from_slice,
                        size_t to_row, size_t to_slice, cl_uint waits, const cl_event *wait_for,
                        cl_event *event)
{
    cl_int fault = intercept("transfer", "copy rows", CL_INVALID_OPERATION);
    return fault ? fault
                 : backend.clEnqueueCopyBufferRect(queue, source, target, from, to, size, from_row,
                                                   from_slice, to_row, to_slice, waits, wait_for,
                                                   event);
}

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                          size_t size, void *bytes, cl_uint waits, const cl_event *wait_for,
                          cl_event *event)
{
    cl_int fault = intercept("transfer", "read", CL_OUT_OF_RESOURCES);
    return fault ? fault
                 : backend.clEnqueueReadBuffer(queue, buffer, blocking, offset, size, bytes, waits,
                                               wait_for, event);
}

static cl_int flush(cl_command_queue queue)
{
    cl_int fault = intercept("flush", "", CL_OUT_OF_RESOURCES);
    return fault ? fault : backend.clFlush(queue);
}

static cl_int finish(cl_command_queue queue)
{
    cl_int status = backend.clFinish(queue);
    imports_hand_back(queue);
    cl_int fault = intercept("finish", last_kernel, CL_OUT_OF_RESOURCES);
    last_kernel[0] = '\0';
    return fault ? fault : status;
}

void override_commands(void)
{
    ours.clCreateCommandQueue = create_queue;
    ours.clEnqueueNDRangeKernel = launch;
    ours.clEnqueueWriteBuffer = write_buffer;
    ours.clEnqueueWriteBufferRect = write_rows;
    ours.clEnqueueCopyBufferRect = copy_rows;
    ours.clEnqueueReadBuffer = read_buffer;
    ours.clGetEventProfilingInfo = get_event_time;
    ours.clGetKernelWorkGroupInfo = get_group_info;
    ours.clFlush = flush;
    ours.clFinish = finish;
}
