#include "ops/tensor.h"

#include "graph/checks.h"
#include "graph/scalar.h"
#include "ops/fields.h"
#include "proto/decode.h"

#include <inttypes.h>
#include <math.h>

struct tensor {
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

static bool take_list(struct graph *graph, struct tensor *tensor, const msgpack_object_array *list)
{
    if (list->size != tensor->count)
        return fail(graph->error, ERROR_INVALID_GRAPH,
                    "shape %s takes %zu elements, but 'data' has %u",
                    shape_text(&tensor->shape).string, tensor->count, list->size);
    void *data = arena_alloc(graph->arena, tensor->bytes, 1);
    for (uint32_t i = 0; i < list->size; i++) {
        union scalar value;
        if (!read_element(&list->ptr[i], tensor->dtype, &value))
            return fail(graph->error, ERROR_INVALID_GRAPH,
                        "element %u of 'data' is not a value of %s", i, dtype_name(tensor->dtype));
        scalar_store(data, tensor->dtype, i, value);
    }
    tensor->data = data;
    return true;
}

static bool take_data(struct graph *graph, struct tensor *tensor, const msgpack_object *data)
{
    if (data->type == MSGPACK_OBJECT_ARRAY)
        return take_list(graph, tensor, &data->via.array);
    if (data->type != MSGPACK_OBJECT_BIN)
        return fail(graph->error, ERROR_INVALID_GRAPH, "'data' must be a flat list, or bytes");
    tensor->data = data->via.bin.ptr;
    return data->via.bin.size == tensor->bytes ||
           fail(graph->error, ERROR_INVALID_GRAPH,
                "%s of shape %s takes %zu bytes, but 'data' has %u", dtype_name(tensor->dtype),
                shape_text(&tensor->shape).string, tensor->bytes, data->via.bin.size);
}

static bool take_buffer(struct graph *graph, struct tensor *tensor,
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
    if ((uint64_t)offset > size || tensor->bytes > size - (size_t)offset)
        return fail(graph->error, ERROR_BAD_REQUEST,
                    "%zu bytes at offset %" PRId64 " pass the end of buffer %" PRId64
                    ", which has %zu",
                    tensor->bytes, offset, handle, size);
    if (tensor->bytes)
        tensor->data = arena_copy(graph->arena, (const char *)bytes + offset, tensor->bytes);
    return true;
}

static bool take_elements(struct graph *graph, struct tensor *tensor,
                          const struct lower_request *request, const msgpack_object *map)
{
    const msgpack_object *data = map_get(map, "data");
    if (map_get(map, "file"))
        return fail(graph->error, ERROR_INVALID_GRAPH,
                    "the daemon opens no 'file'; the client must read it, and send 'data'");
    if (data ? map_get(map, "buffer") || map_get(map, "offset") : !map_get(map, "buffer"))
        return fail(graph->error, ERROR_INVALID_GRAPH,
                    "it must have either 'data', or 'buffer' and 'offset'");
    return data ? take_data(graph, tensor, data) : take_buffer(graph, tensor, request, map);
}

// Any byte but 0 is true, and the passes expect 1.
static const void *canonical_bools(struct arena *arena, const struct tensor *tensor)
{
    unsigned char *bytes = arena_alloc(arena, tensor->count, 1);
    for (size_t i = 0; i < tensor->count; i++)
        bytes[i] = ((const unsigned char *)tensor->data)[i] != 0;
    return bytes;
}

struct node *read_tensor(struct graph *graph, const struct lower_request *request,
                         const msgpack_object *map)
{
    struct tensor tensor = {0};
    if (!read_dtype(map, &tensor.dtype, graph->error) || !read_shape(graph, map, &tensor.shape) ||
        !check_tensor_limits(request, tensor.dtype, &tensor.shape, graph->error))
        return NULL;
    tensor.count = (size_t)shape_count(&tensor.shape);
    tensor.bytes = tensor.count * dtype_size(tensor.dtype);
    if (!take_elements(graph, &tensor, request, map))
        return NULL;
    if (tensor.dtype == DTYPE_BOOL && tensor.data)
        tensor.data = canonical_bools(graph->arena, &tensor);
    return ir_weight(graph, tensor.dtype, tensor.shape, tensor.data);
}
