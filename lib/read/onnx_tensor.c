#include "read/onnx_tensor.h"

#include "base/util.h"
#include "read/onnx.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOCATION_EXTERNAL = 1 };

// A message that is repeated where one is expected gets merged, at a quadratic cost in memory.
struct budget {
    struct model *model;
    uint64_t left;
};

static void *allocate(void *context, size_t size)
{
    struct budget *budget = context;
    if (size > budget->left)
        return NULL;
    budget->left -= size;
    return model_alloc(budget->model, size);
}

static void keep(void *context, void *bytes)
{
    (void)context;
    (void)bytes;
}

void *onnx_unpack(struct model *model, const ProtobufCMessageDescriptor *descriptor,
                  const void *bytes, size_t size)
{
    struct budget budget = {model, (uint64_t)size * 4 + (256 << 20)};
    ProtobufCAllocator allocator = {allocate, keep, &budget};
    return protobuf_c_message_unpack(descriptor, &allocator, size, bytes);
}

const char *onnx_dtype_name(int code)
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
    return code >= 0 && code < (int)COUNT_OF(others) && others[code] ? others[code] : "undefined";
}

static const char *external_entry(const Onnx__Tensor *tensor, const char *key)
{
    for (size_t i = 0; i < tensor->n_external_data; i++) {
        const Onnx__Entry *entry = tensor->external_data[i];
        if (entry->key && entry->value && strcmp(entry->key, key) == 0)
            return entry->value;
    }
    return NULL;
}

// Negative where the entry is not a count.
static int64_t external_count(const Onnx__Tensor *tensor, const char *key, int64_t otherwise)
{
    const char *text = external_entry(tensor, key);
    if (!text)
        return otherwise;
    char *end;
    int64_t count = strtoll(text, &end, 10);
    return end == text || *end ? -1 : count;
}

static bool read_range(struct model *model, int fd, int64_t offset, size_t size, void **bytes,
                       struct error *error)
{
    struct stat status = {0};
    fstat(fd, &status);
    bool covered = offset <= status.st_size - (int64_t)size;
    // Raw weights may start with any bytes, so only a short file is suspected.
    if ((!covered || status.st_size < STORE_THRESHOLD) && !file_refuse_stand_in(fd, error))
        return false;
    if (!covered)
        return fail(error, ERROR_INVALID_GRAPH,
                    "it has %jd bytes, too few for %zu at offset %" PRId64 "; copy it again",
                    (intmax_t)status.st_size, size, offset);
    file_stamp(fd, &model->stamp);
    *bytes = model_alloc(model, size);
    return *bytes ? file_read_at(fd, *bytes, size, offset, error)
                  : fail(error, ERROR_INTERNAL, "out of memory");
}

static bool read_external(struct model *model, const Onnx__Tensor *tensor, size_t size,
                          void **bytes, struct error *error)
{
    const char *location = external_entry(tensor, "location");
    int64_t offset = external_count(tensor, "offset", 0);
    int64_t length = external_count(tensor, "length", 0); // 0 leaves it to the shape
    if (!location || offset < 0 || (length && length != (int64_t)size))
        return fail(error, ERROR_INVALID_GRAPH,
                    "its external data needs a location, an offset and a length of %zu", size);
    int fd = file_open_beside(model->path, location, error);
    bool read = fd >= 0 && read_range(model, fd, offset, size, bytes, error);
    if (fd >= 0)
        close(fd);
    return read || fail_in(error, "external data '%s'", location);
}

// uint32 lies in uint64_data, and narrower types in int32_data, float16 as its bits.
static size_t narrow_values(struct model *model, const Onnx__Tensor *tensor, enum dtype dtype,
                            void **bytes)
{
    bool is_wide = dtype == DTYPE_U32;
    size_t count = is_wide ? tensor->n_uint64_data : tensor->n_int32_data;
    struct array array = {.dtype = dtype, .bytes = model_alloc(model, count * dtype_size(dtype))};
    for (size_t i = 0; array.bytes && i < count; i++)
        array_set_int(&array, i, is_wide ? (int64_t)tensor->uint64_data[i] : tensor->int32_data[i]);
    *bytes = array.bytes;
    return array.bytes ? count * dtype_size(dtype) : 0;
}

// Returns how many bytes the tensor holds in the model itself.
static size_t find_values(struct model *model, const Onnx__Tensor *tensor, enum dtype dtype,
                          void **bytes)
{
    if (tensor->raw_data.len) {
        *bytes = tensor->raw_data.data;
        return tensor->raw_data.len;
    }
    switch (dtype) {
    case DTYPE_F32:
        *bytes = tensor->float_data;
        return tensor->n_float_data * sizeof(float);
    case DTYPE_F64:
        *bytes = tensor->double_data;
        return tensor->n_double_data * sizeof(double);
    case DTYPE_I64:
        *bytes = tensor->int64_data;
        return tensor->n_int64_data * sizeof(int64_t);
    default:
        return narrow_values(model, tensor, dtype, bytes);
    }
}

static bool read_shape(const int64_t *dims, size_t rank, struct array *array, struct error *error)
{
    if (rank > MAX_DOCUMENT_RANK)
        return fail(error, ERROR_UNSUPPORTED, "it has over %d dimensions", MAX_DOCUMENT_RANK);
    array->shape = (struct shape){.rank = (int)rank};
    for (size_t axis = 0; axis < rank; axis++)
        array->shape.dims[axis] = dims[axis];
    int64_t size = shape_count(&array->shape) * (int64_t)dtype_size(array->dtype);
    return (size >= 0 && size <= UINT32_MAX) ||
           fail(error, ERROR_INVALID_GRAPH, "its shape %s is negative, or reaches 4 GiB",
                shape_text(&array->shape).string);
}

// The array's bytes belong to the model.
static bool read_tensor(struct model *model, const Onnx__Tensor *tensor, struct array *array,
                        struct error *error)
{
    if (!dtype_from_onnx(tensor->data_type, &array->dtype))
        return fail(error, ERROR_UNSUPPORTED, "the dtype %s is not supported",
                    onnx_dtype_name(tensor->data_type));
    if (!read_shape(tensor->dims, tensor->n_dims, array, error))
        return false;
    int64_t size = (int64_t)array_size(array);
    if (tensor->data_location == LOCATION_EXTERNAL && size > 0)
        return read_external(model, tensor, (size_t)size, &array->bytes, error);
    size_t found = find_values(model, tensor, array->dtype, &array->bytes);
    if (found == (size_t)size)
        return true;
    return fail(error, ERROR_INVALID_GRAPH, "its shape %s needs %" PRId64 " bytes, but it has %zu",
                shape_text(&array->shape).string, size, found);
}

bool onnx_add_tensor(struct model *model, const Onnx__Tensor *tensor, msgpack_object *map,
                     struct error *error)
{
    struct array array = {0};
    bool supported = dtype_from_onnx(tensor->data_type, &array.dtype);
    if (supported && !read_tensor(model, tensor, &array, error))
        return false;
    tree_add(map, "dtype", tree_string(onnx_dtype_name(tensor->data_type)));
    tree_add(map, "shape", tree_ints(&model->tree, tensor->dims, tensor->n_dims));
    tree_add(map, "data", tree_bytes(array.bytes, supported ? (uint32_t)array_size(&array) : 0));
    return true;
}

// An index is a place among the elements, or a row of coordinates. Negative where it lies outside.
static int64_t place_of(const struct array *indices, size_t index, const struct shape *shape)
{
    struct shape flat = SHAPE(shape_count(shape));
    const struct shape *axes = indices->shape.rank == 2 ? shape : &flat;
    int64_t place = 0;
    for (int axis = 0; axis < axes->rank; axis++) {
        int64_t at = array_get_int(indices, index * (size_t)axes->rank + (size_t)axis);
        if (at < 0 || at >= axes->dims[axis])
            return -1;
        place = place * axes->dims[axis] + at;
    }
    return place;
}

static bool scatter(const struct array *values, const struct array *indices, struct array *dense,
                    struct error *error)
{
    size_t count = array_count(values), size = dtype_size(dense->dtype);
    size_t width = indices->shape.rank == 2 ? (size_t)dense->shape.rank : 1;
    if (dtype_is_float(indices->dtype) || array_count(indices) != count * width)
        return fail(error, ERROR_INVALID_GRAPH, "it needs an integer index for each value");
    memset(dense->bytes, 0, array_size(dense));
    for (size_t i = 0; i < count; i++) {
        int64_t place = place_of(indices, i, &dense->shape);
        if (place < 0)
            return fail(error, ERROR_INVALID_GRAPH, "its index %zu lies outside its shape", i);
        memcpy((char *)dense->bytes + (size_t)place * size, (char *)values->bytes + i * size, size);
    }
    return true;
}

bool onnx_add_sparse(struct model *model, const Onnx__SparseTensor *sparse, msgpack_object *map,
                     struct error *error)
{
    enum { MOST_BYTES = 1 << 30 }; // a few bytes of file can ask for any size
    struct array values = {0}, indices = {.dtype = DTYPE_I64, .shape = SHAPE(0)};
    if (!sparse->values)
        return fail(error, ERROR_INVALID_GRAPH, "it has no values");
    if (!read_tensor(model, sparse->values, &values, error) ||
        (sparse->indices && !read_tensor(model, sparse->indices, &indices, error)))
        return false;
    struct array dense = {.dtype = values.dtype};
    if (!read_shape(sparse->dims, sparse->n_dims, &dense, error))
        return false;
    if ((model->expanded_bytes += array_size(&dense)) > MOST_BYTES)
        return fail(error, ERROR_LIMIT_EXCEEDED,
                    "the sparse tensors expand to over 1 GiB; save them dense");
    if (!(dense.bytes = model_alloc(model, array_size(&dense))))
        return fail(error, ERROR_INTERNAL, "out of memory");
    tree_add(map, "dtype", tree_string(dtype_name(dense.dtype)));
    tree_add(map, "shape", tree_ints(&model->tree, sparse->dims, sparse->n_dims));
    tree_add(map, "data", tree_bytes(dense.bytes, (uint32_t)array_size(&dense)));
    return scatter(&values, &indices, &dense, error);
}

bool onnx_parse_tensor(const char *path, const void *bytes, size_t size, struct array *array,
                       struct error *error)
{
    struct model owner = {.path = path};
    struct array view = {0};
    const Onnx__Tensor *tensor = onnx_unpack(&owner, &onnx__tensor__descriptor, bytes, size);
    bool read = tensor && tensor->has_data_type
                    ? read_tensor(&owner, tensor, &view, error) &&
                          array_alloc(array, view.dtype, &view.shape, error)
                    : fail(error, ERROR_BAD_REQUEST, "this is not an ONNX tensor");
    if (read && view.bytes)
        memcpy(array->bytes, view.bytes, array_size(array));
    model_free(&owner);
    return read;
}
