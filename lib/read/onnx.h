// ONNX models and tensors. What the daemon lacks is passed on by its name, so that one refusal
// can list it all.
#pragma once

#include "read/model.h"

// The model keeps no pointer into the bytes.
bool onnx_parse_model(struct model *model, const void *bytes, size_t size, struct error *error);

// A .pb file, as ONNX's test data has. `path` may be NULL.
bool onnx_parse_tensor(const char *path, const void *bytes, size_t size, struct array *array,
                       struct error *error);
