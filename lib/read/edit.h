// Changes to a model's document before it is loaded.
#pragma once

#include "read/model.h"

// Whether a node has an output of this name.
bool model_defines(const struct model *model, const char *name);
// Whether a node or a subgraph reads it, or it is an output of the graph.
bool model_uses(const struct model *model, const char *name);

// Makes a list of names the outputs, and drops the nodes and constants that they do not need. The
// inputs stay, but for those of an unsupported dtype that nothing reads. Putting back the old value
// of `model->document` undoes it.
bool model_cut(struct model *model, const msgpack_object *names, struct error *error);
// Whether a cut has dropped this entry of the inputs.
bool model_has_dropped(const struct model *model, const msgpack_object *input);
// Visits the tensors that the outputs need.
bool model_each_live_tensor(struct model *model, tensor_visitor *visit, struct error *error);

// Turns an input into a constant. `value` is a tensor's map, which may leave out the dtype.
bool model_bind_constant(struct model *model, const char *name, const msgpack_object *value,
                         struct error *error);
