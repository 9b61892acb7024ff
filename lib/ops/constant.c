#include "ops/constant.h"

#include "graph/checks.h"
#include "graph/codes.h"
#include "graph/fold.h"
#include "graph/scalar.h"
#include "ops/bfloat16.h"
#include "ops/fields.h"
#include "proto/decode.h"

#include <inttypes.h>
#include <math.h>

struct constant {
    enum dtype dtype; // as stored
    const struct narrow_type *narrow;
    struct extents shape;
    size_t count, bytes;
    const void *data;
    struct stored stored;
};

bool check_tensor_bytes(const struct lower_request *request, enum dtype dtype,
                        const struct extents *shape, struct error *error)
{
    struct size bytes = size_mul(extents_count(shape), (int64_t)dtype_size(dtype));
    return !request->max_tensor_bytes || decide_at_most(bytes, request->max_tensor_bytes) ||
           fail(error, ERROR_LIMIT_EXCEEDED,
                "a %s tensor of shape %s takes %" PRId64 " bytes, and the limit is %" PRId64,
                dtype_name(dtype), extents_text(shape).string, size_example(bytes),
                request->max_tensor_bytes);
}

bool check_tensor_limits(const struct lower_request *request, enum dtype dtype,
                         const struct extents *shape, struct error *error)
{
    if (shape->rank > MAX_DOCUMENT_RANK)
        return fail(error, ERROR_UNSUPPORTED, "rank %d, where the most is %d", shape->rank,
                    MAX_DOCUMENT_RANK);
    return check_tensor_bytes(request, dtype, shape, error);
}

static bool read_shape(struct graph *graph, const msgpack_object *map, struct extents *shape)
{
    msgpack_object_array dimensions;
    if (!read_dimensions(map, &dimensions, graph->error))
        return false;
    shape->rank = (int)dimensions.size;
    for (int axis = 0; axis < shape->rank; axis++)
        if (!as_int(&dimensions.ptr[axis], &shape->dims[axis].literal))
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

static bool read_element(const msgpack_object *object, const struct constant *constant,
                         union scalar *value)
{
    enum dtype dtype = constant->dtype;
    if (is_bfloat16(constant->narrow)) {
        double real = 0;
        bool is_real = as_real(object, &real);
        value->integer = bfloat16_from_float((float)real);
        return is_real;
    }
    if (dtype_is_float(dtype))
        return as_real(object, &value->real);
    if (!as_whole_number(object, &value->integer))
        return false;
    if (!is_nibble(constant->narrow))
        return scalar_cast(*value, DTYPE_I64, dtype).integer == value->integer;
    return value->integer >= lowest_nibble(constant->narrow) &&
           value->integer <= lowest_nibble(constant->narrow) + NIBBLE_MASK;
}

// `data` starts as zeros.
static void store_element(const struct constant *constant, void *data, uint32_t index,
                          union scalar value)
{
    if (is_nibble(constant->narrow))
        ((uint8_t *)data)[index / 2] |= (uint8_t)((value.integer & NIBBLE_MASK) << index % 2 * 4);
    else
        scalar_store(data, constant->dtype, index, value);
}

static const char *name_of(const struct constant *constant)
{
    return constant->narrow ? constant->narrow->name : dtype_name(constant->dtype);
}

static bool take_list(struct graph *graph, struct constant *constant,
                      const msgpack_object_array *list)
{
    if (list->size != constant->count)
        return fail(graph->error, ERROR_INVALID_GRAPH,
                    "shape %s takes %zu elements, but 'data' has %u",
                    extents_text(&constant->shape).string, constant->count, list->size);
    void *data = arena_alloc(graph->arena, constant->bytes, 1);
    for (uint32_t i = 0; i < list->size; i++) {
        union scalar value;
        if (!read_element(&list->ptr[i], constant, &value))
            return fail(graph->error, ERROR_INVALID_GRAPH,
                        "element %u of 'data' is not a value of %s", i, name_of(constant));
        store_element(constant, data, i, value);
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
                "%s of shape %s takes %zu bytes, but 'data' has %u", name_of(constant),
                extents_text(&constant->shape).string, constant->bytes, data->via.bin.size);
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
    if (!request->find_buffer)
        return fail(graph->error, ERROR_BAD_REQUEST, "buffer %" PRId64 " is not attached", handle);
    const struct source *source = request->find_buffer(request->context, handle, graph->error);
    constant->stored = (struct stored){source, offset};
    return source && ((int64_t)constant->bytes <= source->size - offset ||
                      fail(graph->error, ERROR_BAD_REQUEST,
                           "%zu bytes at offset %" PRId64 " pass the end of %s, which has %" PRId64,
                           constant->bytes, offset, source->name, source->size));
}

static bool take_elements(struct graph *graph, struct constant *constant,
                          const struct lower_request *request, const msgpack_object *map)
{
    const msgpack_object *data = map_get(map, "data");
    if (map_get(map, "file"))
        return fail(graph->error, ERROR_INVALID_GRAPH,
                    "the daemon opens no 'file'; send 'data', or load the document as a file");
    if (data ? map_get(map, "buffer") || map_get(map, "offset") : !map_get(map, "buffer"))
        return fail(graph->error, ERROR_INVALID_GRAPH,
                    "it must have either 'data', or 'buffer' and 'offset'");
    return data ? take_data(graph, constant, data) : take_buffer(graph, constant, request, map);
}

// Any byte but 0 is true, and the passes expect 1.
static struct node *with_canonical_bools(struct graph *graph, struct node *weight)
{
    const unsigned char *given = fold_value(graph, weight);
    if (!given)
        return NULL;
    unsigned char *bytes = arena_alloc(graph->arena, (size_t)typical_count(weight), 1);
    for (int64_t i = 0; i < typical_count(weight); i++)
        bytes[i] = given[i] != 0;
    weight->data = bytes;
    return weight;
}

static struct node *as_stored(struct graph *graph, const struct constant *constant,
                              struct extents shape)
{
    return constant->stored.source
               ? ir_stored_weight(graph, constant->dtype, shape, constant->stored)
               : ir_weight(graph, constant->dtype, shape, constant->data);
}

static struct node *unpacked(struct graph *graph, const struct constant *constant)
{
    struct node *codes =
        ir_unpack(graph, as_stored(graph, constant, EXTENTS((int64_t)constant->bytes)),
                  constant->narrow->held, (struct fields){.bits = 4});
    return ir_reshape(graph, ir_slice(graph, codes, 0, 0, (int64_t)constant->count, 1),
                      constant->shape);
}

struct node *read_tensor(struct graph *graph, const struct lower_request *request,
                         const msgpack_object *map)
{
    struct constant constant = {.narrow = narrow_type_of(map)};
    if (!read_stored_dtype(map, &constant.dtype, graph->error) ||
        !read_shape(graph, map, &constant.shape) ||
        !check_tensor_limits(request, constant.narrow ? constant.narrow->held : constant.dtype,
                             &constant.shape, graph->error))
        return NULL;
    int64_t count = extents_count(&constant.shape).literal;
    constant.count = (size_t)count;
    constant.bytes = (size_t)stored_count(constant.narrow, count) * dtype_size(constant.dtype);
    if (!take_elements(graph, &constant, request, map))
        return NULL;
    if (is_nibble(constant.narrow))
        return unpacked(graph, &constant);
    struct node *weight = as_stored(graph, &constant, constant.shape);
    if (is_bfloat16(constant.narrow))
        return widen_bfloat16(graph, weight);
    return constant.dtype == DTYPE_BOOL ? with_canonical_bools(graph, weight) : weight;
}
