// What an operator's lowering function sees: one node, already checked against its row.
//
// As with the builders, a helper that fails sets graph->error, and one given NULL returns NULL.
#pragma once

#include "base/util.h"
#include "graph/checks.h"
#include "ops/schema.h"

#include <inttypes.h>

struct call {
    struct graph *graph;
    struct lowering *lowering;
    const struct lower_request *request;
    const struct operation *operation;
    const struct schema *schema;
    enum dtype dtype; // of the inputs that have no type of their own in the row
    node_list inputs; // NULL for a skipped one
    struct node **outputs;
    bool is_skipped; // it has no outputs, for a reason that is reported elsewhere
};

struct ints {
    int count;
    const int64_t *items;
};

struct size_list {
    int count;
    const struct size *items;
};

struct reals {
    int count;
    const double *items;
};

// NULL where it is skipped, or does not exist at this opset.
struct node *call_input(const struct call *call, const char *name);
// The input as a scalar, or else `absent`.
struct node *call_scalar(struct call *call, const char *name, struct node *absent);
// The type that the input has in the document, where that is no dtype; or NULL.
const struct narrow_type *call_narrow_type(const struct call *call, const char *name);
// NULL where the node does not give it.
const msgpack_object *call_attribute(const struct call *call, const char *name);
bool call_has(const struct call *call, const char *name);
bool call_wants_output(const struct call *call, int place);
// Whether all that it reads is, inside its subgraphs too.
bool call_is_constant(const struct call *call);

// These read an attribute or its default, or the input of that name which later opsets put in its
// place. Where there is none of those, they give 0 or an empty list.
int64_t call_int(const struct call *call, const char *name);
double call_real(const struct call *call, const char *name);
struct ints call_ints(const struct call *call, const char *name);
struct reals call_reals(const struct call *call, const char *name);
// Those four fix any open size that they meet, and this one leaves it open. It reads
// what depends on data at run time.
struct size_list call_sizes(const struct call *call, const char *name);
// The same for positions and the like, whose examples should be small.
struct size_list call_offsets(const struct call *call, const char *name);
bool call_choice_is(const struct call *call, const char *name, const char *choice);
// The dtype that an attribute gives by ONNX's number.
enum dtype call_dtype(const struct call *call, const char *name, enum dtype fallback);

// Lowers a branch or a body on these inputs. Its outputs' values then have their nodes. It may fail
// with no error, and the call is then skipped.
bool call_subgraph(struct call *call, const struct subgraph *subgraph, struct node *const *inputs);

// Lowers the operator `name`, with its meaning at `opset`, on these inputs and this call's
// attributes. It takes the inputs' dtypes on trust. One that is NULL with no error is absent.
struct node *call_operator(struct call *call, const char *name, int opset, struct node **inputs,
                           int count);

// Refuses by name, and returns NULL. The message is a phrase, as unsupported.h describes.
struct node *unsupported(struct call *call, const char *format, ...) PRINTF_LIKE(2);
// Accepts an input that is absent or has one element.
bool check_scalar(struct call *call, const char *name);
bool check_least_rank(struct call *call, const struct node *x, int rank);
bool check_operand_shape(struct call *call, const char *name, struct extents shape);

// A negative axis counts from the end.
bool resolve_axis(struct call *call, int64_t axis, int rank, int *resolved);
// Writes the axes to `resolved`, which has room for MAX_RANK and may be NULL, and sets their bits.
bool resolve_axes(struct call *call, struct ints axes, int rank, int *resolved, unsigned *bits);
bool shape_from_sizes(struct call *call, struct size_list dims, struct extents *shape);
