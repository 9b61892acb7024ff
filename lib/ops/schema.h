// An operator's inputs and attributes, parsed from its row, and the checks of a node against them.
#pragma once

#include "ops/document.h"
#include "ops/operator.h"

struct parameter {
    const char *name;
    const char *type;     // "" for an input of the operator's own dtype
    const char *fallback; // an attribute's default, or NULL
    int since, until;     // opsets, inclusive
    bool is_optional, is_repeated;
    bool is_read;   // lowering needs the input's elements
    bool is_size;   // they give sizes, which a run may work out
    bool is_unread; // nothing needs them: only its shape or dtype counts
    bool is_choice; // `type` lists the supported values, the default first
};

typedef LIST(struct parameter) parameter_list;

struct schema {
    const struct onnx_operator *row;
    int opset;
    parameter_list inputs, attributes;
};

enum { EVERY_OPSET = 0 };

// Holds the parameters that exist at `opset`.
const struct schema *schema_parse(struct arena *arena, const struct onnx_operator *row, int opset);

const struct parameter *find_parameter(const parameter_list *parameters, const char *name);
// The parameter of a node's input, which check_arity has accepted.
const struct parameter *schema_input(const struct schema *schema, int place);

bool check_arity(const struct schema *schema, const struct operation *operation,
                 struct error *error);
// For ERROR_UNSUPPORTED, the message is a phrase that names what is lacking.
bool check_attribute(const struct schema *schema, const msgpack_object_kv *attribute,
                     struct error *error);
// Checks the inputs' dtypes, and finds the operator's own. `inputs` has NULL for a skipped one.
bool check_dtypes(const struct schema *schema, const node_list *inputs, enum dtype *own,
                  struct error *error);
