#include "ops/constant.h"

#include "graph/checks.h"
#include "graph/scalar.h"
#include "ops/fields.h"
#include "proto/decode.h"

#include <inttypes.h>
#include <math.h>

struct constant {
    enum dtype dtype;
    struct shape shape;
    size_t count, bytes;
    const void *data;
};

bool check_tensor_bytes(const struct lower_request *request, enum dtype dtype,
                        const struct shape *shape, struct error *error)
{
    int64_t bytes = shape_count(shape) * (int64_t)dtype_size(dtype);
    return !request->max_tensor_bytes || bytes <= request->max_tensor_bytes ||
           fail(error, ERROR_LIMIT_EXCEEDED,
                "a %s tensor of shape %s takes %" PRId64 " bytes, and the limit is %" PRId64,
                dtype_name(dtype), shape_text(shape).string, bytes, request->max_tensor_bytes);
}

bool check_tensor_limits(const struct lower_request *request, enum dtype dtype,
                         const struct shape *shape, struct error *error)
{
    if (shape->rank > MAX_DOCUMENT_RANK)
        return fail(error, ERROR_UNSUPPORTED, "rank %d, where the most is %d", shape->rank,
                    MAX_DOCUMENT_RANK);
    return check_tensor_bytes(request, dtype, shape, error);
}

static bool read_shape(struct graph *graph, const msgpack_object *map, struct shape *shape)
{
    msgpack_object_array dimensions;
    if (!read_dimensions(map, &dimensions, graph->error))
        return false;
    shape->rank = (int)dimensions.size;
    for (int axis = 0; axis < shape->rank; axis++)
        if (!as_int(&dimensions.ptr[axis], &shape->dims[axis]))
            return fail(graph->error, ERROR_INVALID_GRAPH, "dimension %d must be a size", axis);
    return check_shape(graph, shape);
}

// Whole numbers that were written as floats count too.
static bool as_whole_number(const msgpack_object *object, int64_t *value)
{
    bool truth;
    double real;
    if (as_int(object, value))
        return true;
    if (as_bool(object, &truth))
        *value = truth;
    else if (as_number(object, &real) && real == floor(real) && fabs(real) <= 0x1p53)
        *value = (int64_t)real;
    else
        return false;
    return true;
}

static bool read_element(const msgpack_object *object, enum dtype dtype, union scalar *value)
{
    if (dtype_is_float(dtype))
        return as_real(object, &value->real);
    return as_whole_number(object, &value->integer) &&
           scalar_cast(*value, DTYPE_I64, dtype).integer == value->integer;
}

static bool take_list(struct graph *graph, struct constant *constant,
                      const msgpack_object_array *list)
{
    if (list->size != constant->count)
        return fail(graph->error, ERROR_INVALID_GRAPH,
                    "shape %s takes %zu elements, but 'data' has %u",
                    shape_text(&constant->shape).string, constant->count, list->size);
    void *data = arena_alloc(graph->arena, constant->bytes, 1);
    for (uint32_t i = 0; i < list->size; i++) {
        union scalar value;
        if (!read_element(&list->ptr[i], constant->dtype, &value))
            return fail(graph->error, ERROR_INVALID_GRAPH,
                        "element %u of 'data' is not a value of %s", i,
                        dtype_name(constant->dtype));
        scalar_store(data, constant->dtype, i, value);
    }
    constant->data = data;
    return true;
}

static bool take_data(struct graph *graph, struct constant *constant, const msgpack_object *data)
{
    if (data->type == MSGPACK_OBJECT_ARRAY)
        return take_list(graph, constant, &data->via.array);
    if (data->type != MSGPACK_OBJECT_BIN)
        return fail(graph->error, ERROR_INVALID_GRAPH, "'data' must be a flat list, or bytes");
    constant->data = data->via.bin.ptr;
    return data->via.bin.size == constant->bytes ||
           fail(graph->error, ERROR_INVALID_GRAPH,
                "%s of shape %s takes %zu bytes, but 'data' has %u", dtype_name(constant->dtype),
                shape_text(&constant->shape).string, constant->bytes, data->via.bin.size);
}

static bool take_buffer(struct graph *graph, struct constant *constant,
                        const struct lower_request *request, const msgpack_object *map)
{
    int64_t handle, offset = 0;
    const msgpack_object *given_offset = map_get(map, "offset");
    if (!as_int(map_get(map, "buffer"), &handle) ||
        (given_offset && (!as_int(given_offset, &offset) || offset < 0)))
        return fail(graph->error, ERROR_INVALID_GRAPH,
                    "'buffer' must be a handle, and 'offset' a count of bytes");
    const void *bytes;
    size_t size;
    if (!request->find_buffer || !request->find_buffer(request->context, handle, &bytes, &size))
        return fail(graph->error, ERROR_BAD_REQUEST, "buffer %" PRId64 " is not attached", handle);
    if ((uint64_t)offset > size || constant->bytes > size - (size_t)offset)
        return fail(graph->error, ERROR_BAD_REQUEST,
                    "%zu bytes at offset %" PRId64 " pass the end of buffer %" PRId64
                    ", which has %zu",
                    constant->bytes, offset, handle, size);
    if (constant->bytes)
        constant->data = arena_copy(graph->arena, (const char *)bytes + offset, constant->bytes);
    return true;
}

static bool take_elements(struct graph *graph, struct constant *constant,
                          const struct lower_request *request, const msgpack_object *map)
{
    const msgpack_object *data = map_get(map, "data");
    if (map_get(map, "file"))
        return fail(graph->error, ERROR_INVALID_GRAPH,
                    "the daemon opens no 'file'; the client must read it, and send 'data'");
    if (data ? map_get(map, "buffer") || map_get(map, "offset") : !map_get(map, "buffer"))
        return fail(graph->error, ERROR_INVALID_GRAPH,
                    "it must have either 'data', or 'buffer' and 'offset'");
    return data ? take_data(graph, constant, data) : take_buffer(graph, constant, request, map);
}

// Any byte but 0 is true, and the passes expect 1.
static const void *canonical_bools(struct arena *arena, const struct constant *constant)
{
    unsigned char *bytes = arena_alloc(arena, constant->count, 1);
    for (size_t i = 0; i < constant->count; i++)
        bytes[i] = ((const unsigned char *)constant->data)[i] != 0;
    return bytes;
}

struct node *read_tensor(struct graph *graph, const struct lower_request *request,
                         const msgpack_object *map)
{
    struct constant constant = {0};
    if (!read_dtype(map, &constant.dtype, graph->error) ||
        !read_shape(graph, map, &constant.shape) ||
        !check_tensor_limits(request, constant.dtype, &constant.shape, graph->error))
        return NULL;
    constant.count = (size_t)shape_count(&constant.shape);
    constant.bytes = constant.count * dtype_size(constant.dtype);
    if (!take_elements(graph, &constant, request, map))
        return NULL;
    if (constant.dtype == DTYPE_BOOL && constant.data)
        constant.data = canonical_bools(graph->arena, &constant);
    return ir_weight(graph, constant.dtype, constant.shape, constant.data);
}
