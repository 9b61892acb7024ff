// Element types, and conversion of half-precision bits.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum dtype {
    DTYPE_F32,
    DTYPE_F16,
    DTYPE_I8,
    DTYPE_U8,
    DTYPE_I16,
    DTYPE_I32,
    DTYPE_I64,
    DTYPE_BOOL,
    DTYPE_F64,
    DTYPE_U16,
    DTYPE_U32,
    DTYPE_COUNT,
};

const char *dtype_name(enum dtype dtype);
bool dtype_from_name(const char *name, enum dtype *dtype);
// From a value of ONNX's TensorProto.DataType.
bool dtype_from_onnx(int64_t code, enum dtype *dtype);
size_t dtype_size(enum dtype dtype);
bool dtype_is_float(enum dtype dtype);

// Only a document's constants may have this type, whose bits are stored as uint16.
#define BFLOAT16_NAME "bfloat16"
enum { BFLOAT16_IN_ONNX = 16 };

// The dtype in which a constant of that type is stored.
bool dtype_of_storage(const char *name, enum dtype *dtype);

float half_to_float(uint16_t half);
// Rounds to the nearest, ties to even.
uint16_t half_from_double(double value);
float bfloat16_to_float(uint16_t bits);
// Rounds in the same way.
uint16_t bfloat16_from_float(float value);
