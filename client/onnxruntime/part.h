// Some of a model's nodes as one graph on the daemon, and one node in ONNX Runtime.
#pragma once

#include "client/onnxruntime/connection.h"
#include "client/onnxruntime/outline.h"

struct port {
    const char *name;
    size_t slot;    // among the inputs or outputs of ONNX Runtime's node
    bool is_scalar; // as declared, which lets it have any shape
    bool is_open;
    size_t rank;
    const int64_t *sizes; // as declared, with -1 for an open one
};

struct part {
    OrtNodeComputeInfo base;
    struct connection *connection;
    struct tree tree; // holds the label and the ports
    const char *label;
    int document; // a memfd, which is kept to load it again
    struct port *inputs, *outputs;
    size_t input_count, output_count;
    opfuse_graph *graph; // if `generation` is the connection's
    unsigned generation;
    struct part *next;
};

// NULL with the error set.
struct part *part_new(struct connection *connection, const struct outline *outline,
                      const struct vertices *members, struct error *error);
// Accepts NULL.
void part_free(struct part *part);

opfuse_status part_survey(const struct part *part, opfuse_survey **survey);
// Replaces any graph that it has. `options` has only the shapes.
opfuse_status part_load(struct part *part, opfuse_load_options options);
// NULL unless the present connection has it.
opfuse_graph *part_graph(const struct part *part);
// Finds its ports among those of a node. False if that is another part's.
bool part_bind(struct part *part, struct scratch *scratch, const OrtNode *fused);
