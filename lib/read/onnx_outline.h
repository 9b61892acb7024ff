// Parses an ONNX file without reading its large tensors.
#pragma once

#include "onnx.pb-c.h"
#include "read/model.h"

// The fields of a Tensor that hold elements as they lie in memory. In place of a large one, the
// Tensor gets `left_out`.
enum { FIELD_FLOAT_DATA = 4, FIELD_RAW_DATA = 9, FIELD_DOUBLE_DATA = 10 };
// Lists of varints, which are left out only where the model skips them.
enum { FIELD_INT32_DATA = 5, FIELD_INT64_DATA = 7 };

// The model's own file as such a message, in the model's memory. Or NULL, which leaves the error as
// it was if the file is no such message.
void *onnx_unpack(struct model *model, const ProtobufCMessageDescriptor *type, struct error *error);
