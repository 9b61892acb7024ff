// Chooses the parts of a graph that the daemon runs, by asking it.
#pragma once

#include "client/onnxruntime/part.h"
#include "client/onnxruntime/stages.h"

struct choice {
    struct vertices members;
    struct part *part;
    int64_t flops, port_bytes; // as the survey gave them
    bool is_current;           // under the latest stages
    struct choice *next;
};

// The parts are the caller's. Every other node has its reason to be left.
struct choice *choose_parts(struct outline *outline, struct connection *connection);
