#include "device/chain.h"

#include "base/chains.h"
#include "base/util.h"
#include "device/dispatch.h"

#include <stdlib.h>
#include <string.h>

enum { COUNTERS_PARAMETER, FIRST_BUFFER };
enum { COUNTER_BYTES = 2048 };

struct chain {
    struct dispatch *kernel;
    struct buffer *counters;
    struct chain_table table;
    int most_words, most_buffers; // of its kernel
    // Of the stages that have gathered.
    cl_mem buffers[LONG_CHAIN * CHAIN_BUFFERS];
    int words, buffer_count;
};

static bool is_long(const struct program *program, const char *name)
{
    cl_uint parameters = 0;
    cl_kernel kernel = clCreateKernel(program->handle, name, NULL);
    if (kernel) {
        clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof parameters, &parameters, NULL);
        clReleaseKernel(kernel);
    }
    return parameters > LONG_CHAIN * CHAIN_BUFFERS;
}

struct chain *chain_create(struct program *program, struct kernel_entry entry, struct error *error)
{
    struct chain *chain = calloc(1, sizeof *chain);
    if (!chain)
        out_of_memory();
    int length = is_long(program, entry.name) ? LONG_CHAIN : 1;
    chain->most_words = length * CHAIN_WORDS;
    chain->most_buffers = length * CHAIN_BUFFERS;
    chain->kernel = dispatch_create(program, entry.name, entry.group_size,
                                    FIRST_BUFFER + chain->most_buffers + 1, error);
    if (chain->kernel && (chain->counters = buffer_create(program->device, COUNTER_BYTES, error)))
        return chain;
    chain_release(chain);
    return NULL;
}

void chain_release(struct chain *chain)
{
    if (!chain)
        return;
    dispatch_release(chain->kernel);
    buffer_release(chain->counters);
    free(chain);
}

struct dispatch *chain_dispatch(struct chain *chain, int body, int parameters)
{
    struct dispatch *stage = dispatch_allocate(chain->kernel->device, parameters);
    stage->chain = chain;
    stage->body = body;
    return stage;
}

// Until now, `awaited` only says whether a stage waits for the one before it.
static void deal_tickets(struct chain *chain, int64_t workers)
{
    struct chain_table *table = &chain->table;
    struct chain_stage head;
    uint32_t awaited = table->tickets = 0;
    for (int at = 0; at < chain->words; at += (int)head.words) {
        memcpy(&head, &table->words[at], sizeof head);
        head.awaited = awaited = head.awaited ? table->tickets : awaited;
        head.end_ticket = table->tickets += (uint32_t)min64(head.groups, workers);
        memcpy(&table->words[at], &head, sizeof head);
    }
}

static cl_int bind_all(const struct chain *chain)
{
    cl_kernel kernel = chain->kernel->kernel;
    cl_int status =
        clSetKernelArg(kernel, COUNTERS_PARAMETER, sizeof(cl_mem), &chain->counters->memory);
    for (int i = 0; status == CL_SUCCESS && i < chain->most_buffers; i++)
        status = clSetKernelArg(kernel, (cl_uint)(FIRST_BUFFER + i), sizeof(cl_mem),
                                i < chain->buffer_count ? &chain->buffers[i] : NULL);
    size_t bytes =
        offsetof(struct chain_table, words) + (size_t)chain->most_words * sizeof(uint64_t);
    return status ? status
                  : clSetKernelArg(kernel, (cl_uint)(FIRST_BUFFER + chain->most_buffers), bytes,
                                   &chain->table);
}

// A worker holds its compute unit while it waits, and a few wait for less of their time than many.
// So runs divide the units, but for two, which at any moment are being enqueued or transferred.
static int64_t workers_for(struct queue queue)
{
    return ceil_div(queue.device->target.compute_units, max64(queue.peers - 1, 1));
}

cl_int end_chain(struct queue queue)
{
    struct chain *chain = stream_of(queue)->open_chain;
    if (!chain)
        return CL_SUCCESS;
    stream_of(queue)->open_chain = NULL;
    stream_of(queue)->chains_launched++;
    struct chain_table *table = &chain->table;
    int64_t workers = workers_for(queue);
    deal_tickets(chain, workers);
    workers = min64(workers, table->tickets);
    cl_int status = bind_all(chain);
    if (status == CL_SUCCESS)
        status = launch_kernel(queue, chain->kernel, 0, workers);
    if (status == CL_SUCCESS) {
        // Each worker leaves with a ticket past the last.
        table->drawn_before += table->tickets + (uint32_t)workers;
        table->finished_before += table->tickets;
    }
    chain->words = chain->buffer_count = 0;
    return status;
}

// The device waits while a step's first launch is gathered, and each later one is gathered while
// the one before runs. So they grow only by degrees.
static int room_for_buffers(const struct chain *chain, const struct stream *stream)
{
    return (int)min64(CHAIN_BUFFERS + stream->chains_launched * (3 * CHAIN_BUFFERS / 4),
                      chain->most_buffers);
}

// `room` if it is new, and there is none left.
static int buffer_number(struct chain *chain, cl_mem buffer, int room)
{
    int number = 0;
    while (number < chain->buffer_count && chain->buffers[number] != buffer)
        number++;
    if (number == chain->buffer_count && number < room)
        chain->buffers[chain->buffer_count++] = buffer;
    return number;
}

// False if it does not fit.
static bool append(const struct stream *stream, const struct dispatch *stage,
                   struct chain_stage head)
{
    struct chain *chain = stage->chain;
    int room = room_for_buffers(chain, stream);
    int end = chain->words + STAGE_HEAD_WORDS;
    for (cl_uint i = 0; i < stage->last_parameter; i++) {
        const struct parameter *parameter = &stage->parameters[i];
        uint64_t number = parameter->is_buffer
                              ? (uint64_t)buffer_number(chain, parameter->value.memory, room)
                              : 0;
        int words = parameter->is_buffer ? 1 : (int)(parameter->size / sizeof number);
        if (number == (uint64_t)room || end + words > chain->most_words)
            return false;
        memcpy(&chain->table.words[end], parameter->is_buffer ? &number : parameter->value.words,
               (size_t)words * sizeof number);
        end += words;
    }
    head.words = (uint32_t)(end - chain->words);
    memcpy(&chain->table.words[chain->words], &head, sizeof head);
    chain->words = end;
    return true;
}

static cl_int launch_timed(struct queue queue, struct dispatch *stage)
{
    struct dispatch *kernel = stage->chain->kernel;
    cl_int status = end_chain(queue);
    stage->event = kernel->event;
    stage->start_ns = kernel->start_ns;
    stage->end_ns = kernel->end_ns;
    kernel->event = NULL;
    return status;
}

cl_int launch_stage(struct queue queue, struct dispatch *stage, struct groups groups)
{
    struct chain *chain = stage->chain;
    struct chain_stage head = {.awaited = !groups.are_independent,
                               .first_group = (uint32_t)groups.first,
                               .groups = (uint32_t)groups.count,
                               .body = (uint32_t)stage->body};
    if (stream_of(queue)->open_chain != chain || !append(stream_of(queue), stage, head)) {
        cl_int status = end_chain(queue);
        if (status != CL_SUCCESS || !append(stream_of(queue), stage, head))
            return status ? status : CL_INVALID_KERNEL_ARGS;
    }
    stream_of(queue)->open_chain = chain;
    return queue.timed ? launch_timed(queue, stage) : CL_SUCCESS;
}
