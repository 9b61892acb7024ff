// A job's graph in the daemon, with a shared tensor for each input and output.
#pragma once

#include "client/command/job.h"

struct loaded {
    opfuse_graph *graph;
    opfuse_tensor **inputs, **outputs;
    int64_t load_ns;
    const char *guessed; // the first input of integers that has random values, or NULL
};

// Inputs hold the job's values. One that has none gets random values, the same every time.
bool loaded_open(struct loaded *loaded, struct job *job, msgpack_object keys, struct error *error);
bool loaded_run(const struct loaded *loaded, struct error *error);
// A view of the shared tensor.
struct array loaded_output(const struct loaded *loaded, size_t index);
// Needed only where the connection is used further. Accepts one that failed to open.
void loaded_close(struct loaded *loaded);

// The tensor's own bytes, in the shape that it has at that port.
struct array view_of(const opfuse_port *port, const opfuse_tensor *tensor);
// Takes the library's last error, unless the call succeeded.
bool library_ok(opfuse_status status, struct error *error);
