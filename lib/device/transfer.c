// A run's transfers, in turn with its launches or beside them, and the wait for all of it.
#include "device/opencl.h"
#include "device/queue.h"

cl_command_queue queue_handle(struct queue queue)
{
    cl_int status = end_chain(queue);
    if (status != CL_SUCCESS)
        stream_of(queue)->chain_status = status;
    const struct device *device = queue.device;
    return queue.timed && device->timed_queue ? device->timed_queue : stream_of(queue)->run_queue;
}

// A thread pool's launches do not wait for the queue, so there an upload ends before it returns.
bool queue_upload(struct queue queue, const struct transfer *transfer, struct error *error)
{
    return opencl_ok(clEnqueueWriteBuffer(queue_handle(queue), transfer->buffer->memory,
                                          queue.device->pool != NULL, transfer->offset,
                                          transfer->size, transfer->bytes, 0, NULL, NULL),
                     "upload an input", error);
}

bool queue_download(struct queue queue, const struct transfer *transfer, struct error *error)
{
    return opencl_ok(clEnqueueReadBuffer(queue_handle(queue), transfer->buffer->memory, CL_FALSE,
                                         transfer->offset, transfer->size, transfer->bytes, 0, NULL,
                                         NULL),
                     "download an output", error);
}

// The same holds for these.
bool queue_copy(struct queue queue, struct place to, struct place from, size_t size,
                struct error *error)
{
    cl_event event = NULL;
    cl_int status = clEnqueueCopyBuffer(queue_handle(queue), from.buffer->memory, to.buffer->memory,
                                        from.offset, to.offset, size, 0, NULL,
                                        queue.device->pool ? &event : NULL);
    return opencl_ok(status || !event ? status : complete_command(queue_handle(queue), event),
                     "copy on the device", error);
}

static cl_int copy_rows(struct queue queue, struct place to, const struct buffer *from,
                        struct plane plane)
{
    cl_event event = NULL;
    cl_int status = clEnqueueCopyBufferRect(
        queue_handle(queue), from->memory, to.buffer->memory, (size_t[3]){(size_t)plane.offset},
        (size_t[3]){to.offset}, (size_t[3]){(size_t)plane.row_bytes, (size_t)plane.rows, 1},
        (size_t)plane.stride, 0, (size_t)plane.row_bytes, 0, 0, NULL,
        queue.device->pool ? &event : NULL);
    return status || !event ? status : complete_command(queue_handle(queue), event);
}

static cl_int write_rows(struct queue queue, struct place to, const char *from, struct plane plane)
{
    return clEnqueueWriteBufferRect(
        queue_handle(queue), to.buffer->memory, queue.device->pool != NULL, (size_t[3]){to.offset},
        (size_t[3]){0}, (size_t[3]){(size_t)plane.row_bytes, (size_t)plane.rows, 1},
        (size_t)plane.row_bytes, 0, (size_t)plane.stride, 0, from + plane.offset, 0, NULL, NULL);
}

// A dma-buf may be uncached for the CPU, so the device copies it if it can. Arm's older drivers let
// only kernels read an import.
bool queue_upload_plane(struct queue queue, struct place to, const struct host_plane *from,
                        struct error *error)
{
    struct plane plane = from->plane;
    char *base = region_base(from->region);
    const struct buffer *imported = region_imported(from->region);
    if (imported && copy_rows(queue, to, imported, plane) == CL_SUCCESS)
        return true;
    if (plane.rows > 1)
        return opencl_ok(write_rows(queue, to, base, plane), "upload an input", error);
    struct transfer row = {to.buffer, to.offset, base + plane.offset, (size_t)plane.row_bytes};
    return queue_upload(queue, &row, error);
}

bool queue_zero(struct queue queue, const struct buffer *buffer, size_t size, struct error *error)
{
    const cl_uint zero = 0;
    cl_event event = NULL;
    cl_int status = clEnqueueFillBuffer(queue_handle(queue), buffer->memory, &zero, sizeof zero, 0,
                                        size, 0, NULL, queue.device->pool ? &event : NULL);
    return opencl_ok(status || !event ? status : complete_command(queue_handle(queue), event),
                     "clear memory", error);
}

bool queue_can_overlap(struct queue queue)
{
    return !queue.device->target.shares_host_memory;
}

// Makes `to` wait for all that is in `from` now. The flush lets that start.
static cl_int follow(cl_command_queue to, cl_command_queue from)
{
    cl_event event;
    cl_int status = clEnqueueMarkerWithWaitList(from, 0, NULL, &event);
    if (status != CL_SUCCESS)
        return status;
    status = clFlush(from);
    if (status == CL_SUCCESS)
        status = clEnqueueBarrierWithWaitList(to, 1, &event, NULL);
    clReleaseEvent(event);
    return status;
}

bool queue_upload_aside(struct queue queue, const struct transfer *transfer, struct error *error)
{
    cl_command_queue aside = stream_of(queue)->transfer_queue;
    stream_of(queue)->has_transfers_aside = true;
    cl_int status =
        clEnqueueWriteBuffer(aside, transfer->buffer->memory, CL_FALSE, transfer->offset,
                             transfer->size, transfer->bytes, 0, NULL, NULL);
    return opencl_ok(status ? status : clFlush(aside), "upload an input", error);
}

bool queue_join(struct queue queue, struct error *error)
{
    return !stream_of(queue)->has_transfers_aside ||
           opencl_ok(follow(queue_handle(queue), stream_of(queue)->transfer_queue),
                     "await an input", error);
}

bool queue_download_aside(struct queue queue, const struct transfer *transfer, struct error *error)
{
    cl_command_queue aside = stream_of(queue)->transfer_queue;
    stream_of(queue)->has_transfers_aside = true;
    cl_int status = follow(aside, queue_handle(queue));
    if (status == CL_SUCCESS)
        status = clEnqueueReadBuffer(aside, transfer->buffer->memory, CL_FALSE, transfer->offset,
                                     transfer->size, transfer->bytes, 0, NULL, NULL);
    return opencl_ok(status ? status : clFlush(aside), "download an output", error);
}

// Without a mark the queue seems idle, and the wait then finds any fault.
void queue_mark(struct queue queue)
{
    if (queue_join(queue, &(struct error){0}) &&
        clEnqueueMarkerWithWaitList(queue_handle(queue), 0, NULL, &stream_of(queue)->mark) ==
            CL_SUCCESS)
        clFlush(queue_handle(queue));
}

bool queue_is_busy(struct queue queue)
{
    cl_event mark = stream_of(queue)->mark;
    cl_int state;
    return mark &&
           clGetEventInfo(mark, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL) ==
               CL_SUCCESS &&
           state > CL_COMPLETE;
}

bool queue_wait(struct queue queue, struct error *error)
{
    struct stream *stream = stream_of(queue);
    cl_int status = clFinish(queue_handle(queue));
    if (status == CL_SUCCESS && stream->has_transfers_aside)
        status = clFinish(stream->transfer_queue);
    if (stream->mark)
        clReleaseEvent(stream->mark);
    stream->mark = NULL;
    stream->has_transfers_aside = false;
    queue.device->unflushed = 0;
    cl_int chain_status = stream->chain_status;
    stream->chain_status = CL_SUCCESS;
    stream->chains_launched = 0;
    if (opencl_ok(status, "finish a run", error))
        return opencl_ok(chain_status, "launch a kernel", error);
    // Whatever the status, commands may still be touching the client's memory.
    error->code = ERROR_DEVICE_LOST;
    return false;
}
