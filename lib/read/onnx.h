// ONNX models and tensors. What the daemon lacks is passed on by its name, so that one refusal
// can list it all.
#pragma once

#include "read/model.h"

// Of the model's own file.
bool onnx_read_model(struct model *model, struct error *error);

// A .pb file, as ONNX's test data has. `owner` is a new model, which finds any external data.
bool onnx_read_tensor(struct model *owner, const struct source *file, struct array *array,
                      struct error *error);
