// A model's own functions.
#pragma once

#include "read/onnx_tensor.h"

// Replaces each call in the graph and its subgraphs with the function's body. ONNX requires that a
// body mean the same at the model's opset as at its own.
bool onnx_inline_functions(struct tree *tree, const Onnx__Model *file, struct error *error);
