// What the readers of ONNX models and of ONNX tensors share.
#pragma once

#include "onnx.pb-c.h"
#include "read/model.h"

// A string field that is absent is NULL.
static inline const char *or_empty(const char *string)
{
    return string ? string : "";
}

// Unpacks into the model's memory, which puts large fields straight into its store. Or NULL.
void *onnx_unpack(struct model *model, const ProtobufCMessageDescriptor *descriptor,
                  const void *bytes, size_t size);

// Any of ONNX's element types, supported or not.
const char *onnx_dtype_name(int code);

// Adds dtype, shape and data to a map with room for them.
bool onnx_add_tensor(struct model *model, const Onnx__Tensor *tensor, msgpack_object *map,
                     struct error *error);
// The same, with the elements that it leaves out as zeros.
bool onnx_add_sparse(struct model *model, const Onnx__SparseTensor *sparse, msgpack_object *map,
                     struct error *error);
