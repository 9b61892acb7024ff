// The inside of a dispatch, for queue.c and chain.c.
#pragma once

#include "device/opencl.h"

struct parameter {
    _Alignas(16) union {
        uint64_t words[2]; // an offset; or a buffer and its serial, since handles are used again
        cl_mem memory;
        cl_int sizes[4];
    } value;
    size_t size; // 0 until it is set
    bool is_buffer, has_changed;
    void *address; // of a buffer, for `function`
};

struct dispatch {
    struct device *device;
    cl_kernel kernel;
    size_t group_size;
    cl_uint last_parameter, first_group; // the second as bound
    bool has_changed;
    // Where the thread pool runs the kernel: else NULL.
    pocl_group_function *function;
    void **arguments;
    double group_ns;
    // Of the last timed launch: an event, or else the host's clock.
    cl_event event;
    int64_t start_ns, end_ns;
    // Of a chain's stage, which has no kernel of its own.
    struct chain *chain;
    int body;
    struct parameter parameters[];
};

struct dispatch *dispatch_allocate(struct device *device, int parameters);
// Its parameters are bound already.
cl_int launch_kernel(struct queue queue, struct dispatch *dispatch, int64_t first_group,
                     int64_t groups);
cl_int launch_stage(struct queue queue, struct dispatch *stage, struct groups groups);
