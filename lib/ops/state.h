// Pairs outputs with the inputs that they become in the next run.
#pragma once

#include "ops/document.h"

// Sets `partner` and `append_axis` on the inputs that `pairs` names, which maps outputs to inputs
// and may be NULL. The inputs must have their ranks.
bool pair_state(struct document *document, const msgpack_object *pairs, struct error *error);
// The axis along which an output of the document is this input and more, or -1.
int growing_axis(const struct value *input, const struct value *output);

// A growing state lies with its axis outermost, so that it grows at its end.
struct node *state_input(struct graph *graph, const struct value *input, enum dtype dtype);
// Adds the document's outputs to the graph: of a growing state, only what is new.
bool add_outputs(struct graph *graph, const struct document *document);
