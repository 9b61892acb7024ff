// Changes to a model's document before it is loaded.
#pragma once

#include "read/model.h"

// An entry of the document's inputs or optional inputs, or NULL.
msgpack_object *model_find_input(const struct model *model, const char *name);
// Whether a node has an output of this name.
bool model_defines(const struct model *model, const char *name);

// Makes the named tensors the outputs, and drops the nodes and constants that they do not need.
// The inputs stay. Putting back the old value of `model->document` undoes it.
bool model_cut(struct model *model, const char *const *names, size_t count, struct error *error);

// Turns an input into a constant with a copy of the array.
bool model_bind_constant(struct model *model, const char *name, const struct array *array,
                         struct error *error);
