// An ONNX attribute's value, but for a subgraph.
#pragma once

#include "read/onnx_tensor.h"

// NULL where it is of another type.
const Onnx__Graph *onnx_subgraph(const Onnx__Attribute *attribute);

bool onnx_add_attribute(struct model *model, const Onnx__Attribute *attribute,
                        msgpack_object *attrs, struct error *error);
