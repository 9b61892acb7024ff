#include "read/array.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

bool array_alloc(struct array *array, enum dtype dtype, const struct shape *shape,
                 struct error *error)
{
    int64_t count = shape_count(shape);
    *array = (struct array){dtype, *shape, NULL};
    if (count >= 0 && (uint64_t)count < SIZE_MAX)
        array->bytes = calloc((size_t)count + 1, dtype_size(dtype));
    return array->bytes ||
           fail(error, ERROR_INTERNAL, "out of memory for a %s tensor", shape_text(shape).string);
}

void array_free(struct array *array)
{
    free(array->bytes);
    array->bytes = NULL;
}

size_t array_count(const struct array *array)
{
    return (size_t)shape_count(&array->shape);
}

size_t array_size(const struct array *array)
{
    return array_count(array) * dtype_size(array->dtype);
}

int64_t array_get_int(const struct array *array, size_t index)
{
    switch (array->dtype) {
    case DTYPE_I8:
        return ((const int8_t *)array->bytes)[index];
    case DTYPE_I16:
        return ((const int16_t *)array->bytes)[index];
    case DTYPE_U16:
        return ((const uint16_t *)array->bytes)[index];
    case DTYPE_U32:
        return ((const uint32_t *)array->bytes)[index];
    case DTYPE_I32:
        return ((const int32_t *)array->bytes)[index];
    case DTYPE_I64:
        return ((const int64_t *)array->bytes)[index];
    default:
        return ((const uint8_t *)array->bytes)[index];
    }
}

double array_get(const struct array *array, size_t index)
{
    switch (array->dtype) {
    case DTYPE_F16:
        return half_to_float(((const uint16_t *)array->bytes)[index]);
    case DTYPE_F32:
        return ((const float *)array->bytes)[index];
    case DTYPE_F64:
        return ((const double *)array->bytes)[index];
    default:
        return (double)array_get_int(array, index);
    }
}

void array_set_int(struct array *array, size_t index, int64_t value)
{
    switch (dtype_size(array->dtype)) {
    case 1:
        ((uint8_t *)array->bytes)[index] = array->dtype == DTYPE_BOOL ? value != 0 : (uint8_t)value;
        break;
    case 2:
        ((uint16_t *)array->bytes)[index] = (uint16_t)value;
        break;
    case 4:
        ((uint32_t *)array->bytes)[index] = (uint32_t)value;
        break;
    default:
        ((int64_t *)array->bytes)[index] = value;
    }
}

void array_set(struct array *array, size_t index, double value)
{
    if (array->dtype == DTYPE_F16)
        ((uint16_t *)array->bytes)[index] = half_from_double(value);
    else if (array->dtype == DTYPE_F32)
        ((float *)array->bytes)[index] = (float)value;
    else if (array->dtype == DTYPE_F64)
        ((double *)array->bytes)[index] = value;
    else
        array_set_int(array, index, (int64_t)value);
}

static bool convert_element(const struct array *from, struct array *to, size_t index)
{
    if (dtype_is_float(to->dtype)) {
        double value = array_get(from, index);
        array_set(to, index, value);
        return !isfinite(value) || isfinite(array_get(to, index));
    }
    array_set_int(to, index, array_get_int(from, index));
    return array_get_int(to, index) == array_get_int(from, index);
}

bool array_convert(struct array *array, enum dtype dtype, struct error *error)
{
    if (array->dtype == dtype)
        return true;
    if (dtype_is_float(array->dtype) && !dtype_is_float(dtype))
        return fail(error, ERROR_BAD_REQUEST, "it holds %s where %s is wanted; save it as %s",
                    dtype_name(array->dtype), dtype_name(dtype), dtype_name(dtype));
    struct array converted;
    if (!array_alloc(&converted, dtype, &array->shape, error))
        return false;
    for (size_t index = 0, count = array_count(array); index < count; index++) {
        if (!convert_element(array, &converted, index)) {
            array_free(&converted);
            return fail(error, ERROR_BAD_REQUEST,
                        "%s is wanted, which cannot hold element %zu, %.17g", dtype_name(dtype),
                        index, array_get(array, index));
        }
    }
    array_free(array);
    *array = converted;
    return true;
}
