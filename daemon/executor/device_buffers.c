#include "daemon/executor/device_buffers.h"

#include "base/util.h"
#include "daemon/executor/shapes.h"
#include "daemon/memory.h"

struct allocation {
    struct job job;
    struct executor *executor;
    struct mapped_buffer *buffer;
    int64_t session, handle, call;
    struct buffer *memory;
    struct error error;
};

static void allocate_memory(struct job *job)
{
    struct allocation *allocation = (struct allocation *)job;
    allocation->memory =
        buffer_create(allocation->executor->device, allocation->buffer->size, &allocation->error);
}

// One that cannot be restored keeps its handle, to say why.
static void finish_allocation(struct job *job)
{
    struct allocation *allocation = (struct allocation *)job;
    struct executor *executor = allocation->executor;
    struct session *session = registry_find(&executor->sessions, allocation->session);
    if (!allocation->memory && allocation->call && allocation->error.code == ERROR_DEVICE_LOST)
        executor_give_up(executor, &allocation->error, 0);
    allocation->buffer->memory = allocation->memory;
    allocation->buffer->is_allocating = false;
    answer_call(executor, allocation->call, allocation->memory ? NULL : &allocation->error);
    if (session && allocation->call && !allocation->memory)
        session_detach(session, allocation->handle, 0);
    lease_let_go(executor, &allocation->buffer->lease);
    free(allocation);
}

void session_allocate(struct session *session, int64_t handle, size_t size, int64_t call)
{
    struct mapped_buffer *buffer = allocate_one(struct mapped_buffer);
    *buffer = (struct mapped_buffer){.lease = buffer_lease(session),
                                     .size = size,
                                     .identity.inode = (uint64_t)handle,
                                     .dma_buf = -1,
                                     .writable = true,
                                     .is_on_device = true,
                                     .is_allocating = true};
    buffer->lease.holders++; // the job
    if (!call)
        losses_add(&buffer->losses, (struct extent){0, size});
    registry_add(&session->buffers, handle, buffer);
    struct allocation *allocation = allocate_one(struct allocation);
    *allocation = (struct allocation){
        {.work = allocate_memory, .finish = finish_allocation, .uid = session->tenant->uid},
        session->executor,
        buffer,
        session->number,
        handle,
        .call = call};
    executor_add_job(session->executor, &allocation->job);
}

bool device_tensor_check(const struct placed_port *tensor, struct error *error)
{
    const char *side = tensor->is_output ? "output" : "input", *name = tensor->port->port.name;
    struct extent extent = {(size_t)tensor->offset, (size_t)tensor->bytes};
    if (!tensor->buffer->memory)
        return fail(error, ERROR_STATE_LOST,
                    "%s \"%.200s\": the device has no memory for its buffer; allocate another",
                    side, name);
    return tensor->is_output || !losses_touch(&tensor->buffer->losses, extent) ||
           fail(error, ERROR_STATE_LOST,
                "input \"%.200s\": its bytes were lost, with an executor or by a run that should "
                "have written them",
                name);
}

// A run may be dropped while an earlier one waits, whose output must not then pass for its own.
void device_tensor_settle(const struct run *run, const struct placed_port *tensor, bool was_written)
{
    struct mapped_buffer *buffer = tensor->buffer;
    size_t offset = (size_t)tensor->offset;
    if (!was_written) {
        losses_add(&buffer->losses, (struct extent){offset, (size_t)tensor->bytes});
        buffer->last_failure = max64(buffer->last_failure, run->serial);
    } else if (run->serial > buffer->last_failure) {
        losses_remove(&buffer->losses,
                      (struct extent){offset, (size_t)shapes_port_of(run, tensor)->bytes});
    }
}
