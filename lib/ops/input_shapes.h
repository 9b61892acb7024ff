// Fixes the open dimensions of a document's inputs.
#pragma once

#include "ops/document.h"

// Sets each input's shape, and which of its axes stay open. `shapes` maps names to dimensions, and
// may be NULL. An input that it leaves out takes each named dimension from the others, if they
// agree. One with no rank fails, and is added to `open`.
bool fix_input_shapes(struct arena *arena, const value_list *inputs, const msgpack_object *shapes,
                      name_list *open, struct error *error);
bool has_open_inputs(const value_list *inputs);
