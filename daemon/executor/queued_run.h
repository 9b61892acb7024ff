// A run, from its request to its reply.
#pragma once

#include "daemon/executor/answers.h"
#include "daemon/executor/buffers.h"
#include "daemon/executor/installed_graph.h"

enum { NO_SHAPE = -1 };

struct run {
    struct session *session;
    struct installed_graph *graph;
    struct requester requester;
    enum priority priority;
    bool profile, only_prepares, resets;
    int64_t keep; // -1 for all
    int64_t serial, received_ns, deadline_ns, device_ns;
    bool leads;                // in its queue, none before it came by the same socket or channel
    bool waits;                // for what admission found it to lack, until the next review
    int asks;                  // for a plan
    struct instance *instance; // once it is admitted
    // What it had learned when its data did not meet a plan's conditions, as an example lists that.
    int64_t *registers;
    int register_count, most_registers;
    struct error *refusal; // why the plan or the workspace that it asked for cannot be had
    bool found_state;      // when it began
    bool has_overlapped;
    bool reads_dma_buf;
    struct access *access; // to those, from when its turn first comes
    TAILQ_ENTRY(run) entry;
    struct run *next_spare;
    // One for each port, and for each further plane; those with buffers first.
    struct placed_port *tensors;
    int tensor_count;
    struct shape *shapes; // for each of the graph's inputs, as given; or a rank of NO_SHAPE
};

#define each_placed(tensor, run)                                                                   \
    for (struct placed_port *tensor = (run)->tensors;                                              \
         tensor < (run)->tensors + (run)->tensor_count && tensor->buffer; tensor++)

enum admission { RUN_ADMITTED, RUN_WAITS, RUN_REFUSED };

// A graph keeps its finished runs as spares, so that the next allocates nothing.
struct run *run_take(struct installed_graph *graph);
void run_recycle(struct run *run);
void run_free_spares(struct installed_graph *graph);
// For one that waits for a plan or a workspace that it cannot have. It is told at its next turn.
void run_refuse_later(struct run *run, const struct error *cause);
