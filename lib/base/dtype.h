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
int dtype_to_onnx(enum dtype dtype);
// Also of those that are no dtype here.
const char *onnx_dtype_name(int64_t code);
size_t dtype_size(enum dtype dtype);
bool dtype_is_float(enum dtype dtype);

// A type that is no dtype, and that no port has: bfloat16, or a *nibble*, which is int4 or uint4.
// Two nibbles share a byte, the first in its low half.
struct narrow_type {
    const char *name;
    int onnx, bits;
    enum dtype stored, held; // in a constant's bytes, and once it is read
};

// NULL for any other type.
const struct narrow_type *narrow_from_name(const char *name);
const struct narrow_type *narrow_from_onnx(int64_t code);

static inline bool is_bfloat16(const struct narrow_type *type)
{
    return type && type->bits == 16;
}

static inline bool is_nibble(const struct narrow_type *type)
{
    return type && type->bits == 4;
}

enum { NIBBLE_MASK = 15 };

static inline int lowest_nibble(const struct narrow_type *type)
{
    return type->held == DTYPE_I8 ? -8 : 0;
}

// The dtype in which a constant of that type is stored.
bool dtype_of_storage(const char *name, enum dtype *dtype);
// How many elements of that dtype store `count` of the type, which may be NULL.
int64_t stored_count(const struct narrow_type *type, int64_t count);

float half_to_float(uint16_t half);
// Rounds to the nearest, ties to even.
uint16_t half_from_double(double value);
float bfloat16_to_float(uint16_t bits);
// Rounds in the same way.
uint16_t bfloat16_from_float(float value);
