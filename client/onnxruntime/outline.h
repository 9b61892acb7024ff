// One of ONNX Runtime's graphs as vertices and edges, with where each node is to run.
#pragma once

#include "client/onnxruntime/ort.h"

// A value that a node reads or writes.
struct edge {
    const OrtValueInfo *info;
    const char *name;
    struct vertex *producer; // NULL for an input or a constant
    bool is_constant, is_output;
    const void *mark; // for whoever walks the graph
};

struct edges {
    struct edge **items;
    size_t count;
};

struct vertex {
    const OrtNode *node;
    const char *op, *domain, *name;
    struct edges inputs, outputs; // without those that it skips
    size_t first_capture;         // the inputs from here on are read by its subgraphs
    const char *why_left;         // to ONNX Runtime; NULL for a node that the daemon is to run
    int stage;                    // the daemon's nodes of one stage are a part
};

// The reason of a node that this or an earlier provider has taken before.
#define ALREADY_PLACED "it has a provider"

struct vertices {
    struct vertex **items;
    size_t count;
};

struct outline {
    struct scratch *scratch;
    const OrtGraph *graph;
    bool is_subgraph;
    struct vertex *vertices; // each after those that it reads
    size_t count;
};

#define each_vertex(name, outline)                                                                 \
    for (struct vertex *name = (outline)->vertices; name < (outline)->vertices + (outline)->count; \
         name++)

bool outline_read(struct outline *outline, struct scratch *scratch, const OrtGraph *graph);
// ONNX Runtime asks about a model with functions of its own before each round of inlining them,
// and uses none of those parts.
bool may_call_functions(const struct outline *outline);
// Leaves a node to ONNX Runtime. The first reason stands.
void leave(struct outline *outline, struct vertex *vertex, const char *format, ...) PRINTF_LIKE(3);

static inline bool in_one_part(const struct vertex *a, const struct vertex *b)
{
    return a && b && !a->why_left && !b->why_left && a->stage == b->stage;
}
