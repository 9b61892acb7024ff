// A run's outputs, copied out of the memory that the next run writes.
#pragma once

#include "base/dtype.h"
#include "client/opfuse.h"

#include <glib.h>

struct output {
    const char *name;
    enum dtype dtype;
    size_t rank, count;
    const int64_t *dims; // until the next run
    GBytes *bytes;
};

// Of `struct output`, in the graph's order.
GArray *outputs_take(const opfuse_graph *graph, opfuse_tensor *const *tensors);
// Its elements as float32.
GBytes *output_floats(const struct output *output);
