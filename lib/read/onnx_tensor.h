// What the readers of ONNX models and of ONNX tensors share.
#pragma once

#include "onnx.pb-c.h"
#include "read/model.h"

#include <string.h>

// A string field that is absent is NULL.
static inline const char *or_empty(const char *string)
{
    return string ? string : "";
}

static inline msgpack_object onnx_text(ProtobufCBinaryData bytes)
{
    return tree_chars((const char *)bytes.data, bytes.len);
}

static inline bool onnx_is_default_domain(const char *domain)
{
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

enum { TENSOR_KEYS = 4 };

// Adds the dtype, the shape, and the elements or their place, to a map with room for TENSOR_KEYS.
bool onnx_add_tensor(struct model *model, const Onnx__Tensor *tensor, msgpack_object *map,
                     struct error *error);
// The same, with the elements that it leaves out as zeros.
bool onnx_add_sparse(struct model *model, const Onnx__SparseTensor *sparse, msgpack_object *map,
                     struct error *error);
