// The inside of an instance, shared by install.c, run.c and the guard zones of direct.c.
#pragma once

#include "device/queue.h"
#include "executable/executable.h"
#include "run/instance.h"
#include "run/pace.h"

// A kernel parameter that names a port.
struct port_use {
    struct dispatch *dispatch;
    int launch, parameter;
    int64_t skip; // bytes of the port that lie before what the kernel is given
};

struct port_state {
    int64_t bytes;
    LIST(struct port_use) uses; // in the order of the launches
    // Its copy on the device, for a run that cannot use it in place.
    struct buffer *staging;
    int64_t staging_offset;
    bool moves_aside;       // while launches run that do not use it; it then has a buffer to itself
    struct binding binding; // of the current run
    // Where the kernels now look: a region's serial and an offset, or 0 for the staging buffer.
    uint64_t bound_serial;
    size_t bound_offset;
    bool is_bound;
};

struct instance {
    struct arena memory;
    struct device *device;
    struct executable executable;
    struct program **programs;    // for each of the plan's
    struct dispatch **dispatches; // for each launch
    struct weight **weights;      // for each of the plan's
    struct buffer *arena, *staging;
    struct port_state *ports; // inputs, then outputs
    int port_count;
    LIST(struct port_state *) ports_aside;
    struct pace pace;

    // The current run.
    struct cursor cursor;
    bool has_started, is_profiled;
    bool skips_transfers; // to time the launches again on the tensors of the last run
    bool arena_is_stale;  // an earlier run may have stopped inside a launch
    struct launch_time *times;
    int64_t epoch_ns; // on the device's clock
};

static inline bool port_is_input(const struct instance *instance, const struct port_state *port)
{
    return port < instance->ports + instance->executable.plan.inputs.count;
}

// A step that ends at a given place.
enum step instance_step_to(struct instance *instance, struct cursor to, struct error *error);
