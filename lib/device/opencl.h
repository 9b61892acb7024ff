// What the files of this folder share. Nothing outside it sees an OpenCL type.
#pragma once

#include "base/drivers.h"
#include "device/queue.h"
#include "device/thread_pool.h"

#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <pthread.h>
#include <stdatomic.h>

// Something that a device holds once for each digest. The first member of its owner.
struct shared {
    struct digest digest;
    int references;
    struct shared *next;
};

typedef cl_mem(CL_API_CALL *import_memory_function)(cl_context, cl_mem_flags,
                                                    const cl_import_properties_arm *, void *,
                                                    size_t, cl_int *);

typedef cl_int(CL_API_CALL *hand_over_function)(cl_command_queue, cl_uint, const cl_mem *, cl_uint,
                                                const cl_event *, cl_event *);

enum { KEPT_PROGRAMS = 32 };

struct stream {
    cl_command_queue run_queue, transfer_queue;
    struct chain *open_chain; // whose last stages are not enqueued yet; or NULL
    // Since the last wait.
    cl_int chain_status; // a failure to enqueue such stages
    int64_t chains_launched;
    bool has_transfers_aside;
    cl_event mark;
};

struct device {
    struct target target;
    const struct driver *driver;
    cl_platform_id platform;
    cl_device_id id;
    cl_context context;
    struct stream streams[MAX_STREAMS];
    cl_command_queue timed_queue;
    cl_command_queue load_queue; // so that loads never wait behind runs
    // Where the device runs commands in the thread that enqueues them: else NULL.
    struct thread_pool *pool;
    bool uses_host_pointers;              // CL_MEM_USE_HOST_PTR buffers are the host's own pages
    import_memory_function import_memory; // NULL without cl_arm_import_memory
    int unflushed;                        // launches

    atomic_int_fast64_t bytes;
    atomic_uint_fast64_t buffers_made;
    pthread_mutex_t lock; // of what follows
    struct shared *programs, *segments, *weights;
    struct program *kept_programs[KEPT_PROGRAMS]; // the last that were loaded, in a ring
    unsigned programs_loaded;
};

struct buffer {
    struct device *device;
    cl_mem memory;
    uint64_t serial;      // tells it from a freed one that had the same handle; 0 for a weight
    size_t counted_bytes; // its part of device->bytes
    void *pages;          // a mapping that goes with it, or NULL
    size_t mapped_bytes;
};

struct program {
    struct shared shared;
    struct device *device;
    cl_program handle;
    struct pocl_code *codes; // under the device's lock
};

// True for CL_SUCCESS. Otherwise sets an error that names `action`, as in "allocate a buffer".
bool opencl_ok(cl_int status, const char *action, struct error *error);

static inline struct stream *stream_of(struct queue queue)
{
    return &queue.device->streams[queue.stream];
}

// Enqueues the stages that have gathered.
cl_int end_chain(struct queue queue);
// For a command that is to follow all launches so far.
cl_command_queue queue_handle(struct queue queue);
// Waits for a command on a device with a thread pool, and releases its event.
cl_int complete_command(cl_command_queue queue, cl_event event);

void describe_device(cl_platform_id platform, cl_device_id id, struct target *target);

// Before any driver is loaded.
void pocl_configure(void);
bool pocl_is_twin(const struct target *twin, const struct target *threaded);
void pocl_adopt_twin(struct target *threaded, const struct target *twin);

// Runs one work-group. Each argument is given by its address; a buffer's value is its memory's.
typedef void pocl_group_function(void *const *arguments, size_t *context, size_t x, size_t y,
                                 size_t z);

// Whether that is how this release's code is called.
bool pocl_can_be_called(const struct target *twin);
// It lasts as long as the program. NULL if the kernel's code cannot be found.
pocl_group_function *pocl_find_function(struct program *program, const char *kernel);
void pocl_forget_functions(struct program *program);
// For a kernel whose groups are one item, with no local memory.
void pocl_run_groups(pocl_group_function *function, void *const *arguments, int64_t first,
                     int64_t count);

// A buffer that is the given pages themselves, or NULL where the device cannot work in place.
cl_mem memory_in_place(struct device *device, cl_mem_flags access, void *pages, size_t size);

struct dma_import {
    int fd;
    void *mapping;
    size_t size;
    hand_over_function acquire, release; // set by an import that needs them around its use
};

// The same for a dma-buf, which the device only reads.
cl_mem memory_from_dma_buf(struct device *device, struct dma_import *import);

// Takes a reference to the entry with this digest, or returns NULL.
struct shared *shared_find(struct device *device, struct shared **list,
                           const struct digest *digest);
void shared_add(struct device *device, struct shared **list, struct shared *entry,
                const struct digest *digest);
// True if that was the last reference: the entry has left the list, and is the caller's to free.
bool shared_drop(struct device *device, struct shared **list, struct shared *entry);
