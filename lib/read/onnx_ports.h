// What an ONNX file says about itself: the types of its ports, and its metadata.
#pragma once

#include "read/onnx_tensor.h"

// As a document's input. A tensor of unknown rank gets no shape; a load's `shapes` supplies one.
msgpack_object onnx_port(struct tree *tree, const Onnx__Value *value);
// Its values may be any bytes.
msgpack_object onnx_metadata(struct model *model, const Onnx__Model *file);
