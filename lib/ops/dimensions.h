// The dimensions that a document's inputs leave open: their examples, and their symbols.
#pragma once

#include "ops/document.h"

// Gives each open dimension its value in `example`, which may be NULL, or else an ordinary one.
// State starts empty.
bool read_example(const struct document *document, const msgpack_object *example,
                  struct error *error);
// Symbols for the dimensions at their examples; NULL where there are none.
struct sizes *open_dimensions(struct arena *arena, const struct document *document);
// Takes what the example has of sizes from data.
void read_measured(struct graph *graph, const msgpack_object *example);
struct extents input_extents(const struct value *input);

// Lowering has failed since `difference` is not 0. Changes the example of one dimension so that it
// is, and returns whether it could.
bool mend_example(const struct document *document, struct size difference);
// As "'x' of 1x3x5x5, 'y' of 1x7": the open inputs that an operation depends on, or all for NULL.
const char *describe_example(struct arena *arena, const struct document *document,
                             const struct operation *operation);
