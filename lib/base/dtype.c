#include "base/dtype.h"

#include "base/util.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    size_t size;
    int onnx;
} dtypes[DTYPE_COUNT] = {
    [DTYPE_F32] = {"float32", 4, 1},  [DTYPE_F16] = {"float16", 2, 10},
    [DTYPE_I8] = {"int8", 1, 3},      [DTYPE_U8] = {"uint8", 1, 2},
    [DTYPE_I16] = {"int16", 2, 5},    [DTYPE_I32] = {"int32", 4, 6},
    [DTYPE_I64] = {"int64", 8, 7},    [DTYPE_BOOL] = {"bool", 1, 9},
    [DTYPE_F64] = {"float64", 8, 11}, [DTYPE_U16] = {"uint16", 2, 4},
    [DTYPE_U32] = {"uint32", 4, 12},
};

static const struct narrow_type narrow_types[] = {
    {"bfloat16", 16, 16, DTYPE_U16, DTYPE_F32},
    {"uint4", 21, 4, DTYPE_U8, DTYPE_U8},
    {"int4", 22, 4, DTYPE_U8, DTYPE_I8},
    {0},
};

const char *dtype_name(enum dtype dtype)
{
    return dtypes[dtype].name;
}

bool dtype_from_name(const char *name, enum dtype *dtype)
{
    for (*dtype = 0; *dtype < DTYPE_COUNT; ++*dtype)
        if (strcmp(dtypes[*dtype].name, name) == 0)
            return true;
    return false;
}

bool dtype_from_onnx(int64_t code, enum dtype *dtype)
{
    for (*dtype = 0; *dtype < DTYPE_COUNT; ++*dtype)
        if (dtypes[*dtype].onnx == code)
            return true;
    return false;
}

int dtype_to_onnx(enum dtype dtype)
{
    return dtypes[dtype].onnx;
}

const char *onnx_dtype_name(int64_t code)
{
    static const char *const others[] = {
        [8] = "string",          [13] = "uint64",     [14] = "complex64",
        [15] = "complex128",     [16] = "bfloat16",   [17] = "float8e4m3fn",
        [18] = "float8e4m3fnuz", [19] = "float8e5m2", [20] = "float8e5m2fnuz",
        [21] = "uint4",          [22] = "int4",       [23] = "float4e2m1",
        [24] = "float8e8m0",     [25] = "uint2",      [26] = "int2",
    };
    enum dtype dtype;
    if (dtype_from_onnx(code, &dtype))
        return dtype_name(dtype);
    return code >= 0 && code < (int64_t)COUNT_OF(others) && others[code] ? others[code]
                                                                         : "undefined";
}

const struct narrow_type *narrow_from_name(const char *name)
{
    for (const struct narrow_type *type = narrow_types; type->name; type++)
        if (strcmp(type->name, name) == 0)
            return type;
    return NULL;
}

const struct narrow_type *narrow_from_onnx(int64_t code)
{
    for (const struct narrow_type *type = narrow_types; type->name; type++)
        if (type->onnx == code)
            return type;
    return NULL;
}

bool dtype_of_storage(const char *name, enum dtype *dtype)
{
    const struct narrow_type *type = narrow_from_name(name);
    return dtype_from_name(type ? dtype_name(type->stored) : name, dtype);
}

int64_t stored_count(const struct narrow_type *type, int64_t count)
{
    return is_nibble(type) && count > 0 ? (count + 1) / 2 : count;
}

size_t dtype_size(enum dtype dtype)
{
    return dtypes[dtype].size;
}

bool dtype_is_float(enum dtype dtype)
{
    return dtype == DTYPE_F32 || dtype == DTYPE_F16 || dtype == DTYPE_F64;
}

float half_to_float(uint16_t half)
{
    uint32_t exponent = half >> 10 & 0x1f, fraction = half & 0x3ff;
    float magnitude = (float)fraction * 0x1p-24F;
    if (exponent) {
        uint32_t bits = (exponent == 0x1f ? 0xff : exponent + 112) << 23 | fraction << 13;
        memcpy(&magnitude, &bits, sizeof magnitude);
    }
    return half & 0x8000 ? -magnitude : magnitude;
}

uint16_t half_from_double(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t sign = bits >> 48 & 0x8000;
    double magnitude = fabs(value);
    if (isnan(value))
        return (uint16_t)(sign | 0x7e00);
    if (magnitude >= 65520)
        return (uint16_t)(sign | 0x7c00);
    if (magnitude < 0x1p-14)
        return (uint16_t)(sign | (uint64_t)lrint(magnitude * 0x1p24));
    // Rebias the exponent, then round away the 42 low bits; a carry raises the exponent.
    bits = (bits & ~(1ULL << 63)) - (1008ULL << 52);
    return (uint16_t)(sign | (bits + (1ULL << 41) - 1 + (bits >> 42 & 1)) >> 42);
}

float bfloat16_to_float(uint16_t bits)
{
    float value;
    memcpy(&value, &(uint32_t){(uint32_t)bits << 16}, sizeof value);
    return value;
}

uint16_t bfloat16_from_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)(isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
