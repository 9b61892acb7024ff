// Lowers a graph document to primitives.
#pragma once

#include "base/source.h"
#include "graph/ir.h"

#include <msgpack.h>

// A node that keeps its graph from loading.
struct obstacle {
    const struct origin *origin;
    const char *reason;
};

typedef LIST(struct obstacle) obstacle_list;

struct lower_request {
    const msgpack_object *document;
    const msgpack_object *shapes; // input name to dimensions; may be NULL
    // The same for sizes that the graph must accept, and that stay open. NULL for ordinary ones.
    const msgpack_object *example;
    const msgpack_object *state; // output name to the input that it becomes; may be NULL
    int64_t max_nodes;           // of the document; 0 for no limit
    int64_t max_tensor_bytes;    // of any one tensor; 0 for no limit
    // For constants given by "buffer". NULL, with the error set, for an unknown handle. What it
    // returns must last as long as the graph. May be NULL.
    const struct source *(*find_buffer)(void *context, int64_t handle, struct error *error);
    void *context;
    // May be NULL. Where lowering fails, it gets the nodes that are at fault, some of them twice.
    obstacle_list *obstacles;
};

typedef LIST(const char *) name_list;

// Returns the sorted graph, which may point into the document, or NULL with the error set.
// For ERROR_NEEDS_CONSTANT, `needed` lists the inputs whose values lowering must read.
// For an ERROR_INVALID_GRAPH that only more shapes would mend, it lists the inputs that need one.
struct graph *lower_document(struct arena *arena, const struct lower_request *request,
                             name_list *needed, struct error *error);
// The same, and where open sizes may be at fault, gives the conditions under which it fails so;
// else NULL.
struct graph *lower_or_refuse(struct arena *arena, const struct lower_request *request,
                              name_list *needed, struct sizes **refused, struct error *error);
