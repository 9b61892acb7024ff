// A graph document with its names resolved and its nodes in order.
#pragma once

#include "ops/lower.h"

struct operation;

// A named tensor. One of `input`, `constant` and `producer` is set, unless it is a subgraph's
// input.
struct value {
    const char *name;
    const msgpack_object *input, *constant;
    struct operation *producer;
    struct shape shape; // of an input, and where it is open, the example
    struct port_traits port;
    const struct symbol *symbols[MAX_DOCUMENT_RANK]; // of its open dimensions
    int depth;                                       // of the subgraph that defines it
    bool is_live;                                    // an output depends on it
    bool is_output;
    bool allows_constant;             // a later constant may have the same name
    const struct narrow_type *narrow; // set by the survey; NULL for a dtype

    // Set by lowering.
    const struct operation *reader; // whose lowering needs its elements, or NULL
    bool is_read_directly;
    bool has_weights;      // its elements depend on an input's or a weight's
    bool has_inputs;       // on an input's
    struct node *node;     // NULL where something that it depends on was refused
    struct size is_absent; // as in a branch's result
    struct node *weight;   // a one-element constant, for operators that take it as a weight
};

typedef LIST(struct value *) value_list;

typedef LIST(struct operation *) operation_list;

// A branch or a body: the value of an attribute.
struct subgraph {
    const char *attribute;
    value_list inputs, outputs;
    operation_list operations; // the live ones, each after those that it reads
};

// A node of the document. A skipped input or output is NULL.
struct operation {
    struct origin origin;
    const msgpack_object *attributes; // a map, or NULL
    value_list inputs, outputs;
    LIST(struct subgraph) subgraphs;
    value_list captures; // the outer values that those read
    bool is_live;
    enum { UNVISITED, VISITING, VISITED } state;
    int next_input;
    const struct schema *schema; // set by lowering; NULL where it is refused
};

struct document {
    int opset;
    value_list inputs, constants, outputs; // `inputs` ends with the optional ones that are fed
    operation_list operations;             // the live ones, each after those that it reads
    operation_list with_nested;            // the same, each followed by those of its subgraphs
};

bool document_read(struct document *document, struct arena *arena,
                   const struct lower_request *request, struct error *error);

// NULL where the node has no such attribute.
const struct subgraph *find_subgraph(const struct operation *operation, const char *attribute);

// Puts "node 'name' (Op): " before the message and returns false.
bool fail_at(struct error *error, const struct operation *operation);
