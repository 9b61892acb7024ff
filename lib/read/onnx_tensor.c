#include "read/onnx_tensor.h"

#include "base/util.h"
#include "read/onnx.h"
#include "read/onnx_outline.h"
#include "read/references.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LOCATION_EXTERNAL = 1 };

// A tensor whose elements may still lie in a file.
struct located {
    struct array array; // as stored; its bytes belong to the model
    bool is_in_file;
    const char *file; // NULL for the model's own
    int64_t offset;
};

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

static bool locate_external(const Onnx__Tensor *tensor, struct located *found, struct error *error)
{
    int64_t size = (int64_t)array_size(&found->array);
    int64_t length = external_count(tensor, "length", 0); // 0 leaves it to the shape
    found->is_in_file = true;
    found->file = external_entry(tensor, "location");
    found->offset = external_count(tensor, "offset", 0);
    return (found->file && found->offset >= 0 && (!length || length == size)) ||
           fail(error, ERROR_INVALID_GRAPH,
                "its external data needs a location, an offset and a length of %" PRId64, size);
}

// uint32 lies in uint64_data, and narrower types in int32_data, the floats as their bits and
// nibbles in pairs.
static size_t narrow_values(struct model *model, const Onnx__Tensor *tensor, enum dtype dtype,
                            void **bytes)
{
    bool is_wide = dtype == DTYPE_U32;
    size_t count = is_wide ? tensor->n_uint64_data : tensor->n_int32_data;
    struct array array = {.dtype = dtype,
                          .bytes = tree_alloc(&model->tree, count, dtype_size(dtype))};
    for (size_t i = 0; array.bytes && i < count; i++)
        array_set_int(&array, i, is_wide ? (int64_t)tensor->uint64_data[i] : tensor->int32_data[i]);
    *bytes = array.bytes;
    return array.bytes ? count * dtype_size(dtype) : 0;
}

static bool holds_values(const Onnx__Extent *extent, enum dtype dtype)
{
    return extent->field == FIELD_RAW_DATA ||
           (extent->field == FIELD_FLOAT_DATA && dtype == DTYPE_F32) ||
           (extent->field == FIELD_DOUBLE_DATA && dtype == DTYPE_F64);
}

static bool is_list(const Onnx__Extent *extent)
{
    return extent->field == FIELD_INT32_DATA || extent->field == FIELD_INT64_DATA;
}

// Returns how many bytes the tensor holds in the model itself.
static size_t find_values(struct model *model, const Onnx__Tensor *tensor, struct located *found)
{
    enum dtype dtype = found->array.dtype;
    void **bytes = &found->array.bytes;
    const Onnx__Extent *extent = tensor->left_out;
    bool is_skipped = extent && model->skips_lists && is_list(extent);
    if (extent && (is_skipped || holds_values(extent, dtype))) {
        found->is_in_file = true;
        found->offset = extent->offset;
        return is_skipped ? array_size(&found->array) : (size_t)extent->size;
    }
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
    return shape_count(&array->shape) >= 0 ||
           fail(error, ERROR_INVALID_GRAPH, "its shape %s is negative, or too large",
                shape_text(&array->shape).string);
}

static bool locate(struct model *model, const Onnx__Tensor *tensor, struct located *found,
                   struct error *error)
{
    struct array *array = &found->array;
    if (!dtype_of_storage(onnx_dtype_name(tensor->data_type), &array->dtype))
        return fail(error, ERROR_UNSUPPORTED, "the dtype %s is not supported",
                    onnx_dtype_name(tensor->data_type));
    if (!read_shape(tensor->dims, tensor->n_dims, array, error))
        return false;
    struct shape declared = array->shape;
    const struct narrow_type *narrow = narrow_from_onnx(tensor->data_type);
    if (is_nibble(narrow))
        array->shape = SHAPE(stored_count(narrow, shape_count(&declared)));
    size_t size = array_size(array);
    if (tensor->data_location == LOCATION_EXTERNAL && size > 0)
        return locate_external(tensor, found, error);
    size_t held = find_values(model, tensor, found);
    if (held > UINT32_MAX && !found->is_in_file)
        return fail(error, ERROR_LIMIT_EXCEEDED, "its list reaches 4 GiB; save it as raw data");
    return held == size ||
           fail(error, ERROR_INVALID_GRAPH, "its shape %s needs %zu bytes, but it has %zu",
                shape_text(&declared).string, size, held);
}

// The array's bytes belong to the model.
static bool read_tensor(struct model *model, const Onnx__Tensor *tensor, struct array *array,
                        struct error *error)
{
    struct located found = {0};
    if (is_nibble(narrow_from_onnx(tensor->data_type)))
        return fail(error, ERROR_UNSUPPORTED, "a sparse tensor of %s is not supported",
                    onnx_dtype_name(tensor->data_type));
    if (!locate(model, tensor, &found, error))
        return false;
    *array = found.array;
    if (!found.is_in_file)
        return true;
    int64_t size = (int64_t)array_size(array), handle = OWN_HANDLE;
    return model_check_tensor(model, array, error) &&
           (!found.file ||
            model_find_range(model, found.file, found.offset, size, &handle, error)) &&
           (array->bytes = model_read_range(model, handle, found.offset, size, error));
}

bool onnx_add_tensor(struct model *model, const Onnx__Tensor *tensor, msgpack_object *map,
                     struct error *error)
{
    struct located found = {0};
    bool supported = dtype_of_storage(onnx_dtype_name(tensor->data_type), &found.array.dtype);
    if (supported && !locate(model, tensor, &found, error))
        return false;
    tree_add(map, "dtype", tree_string(onnx_dtype_name(tensor->data_type)));
    tree_add(map, "shape", tree_ints(&model->tree, tensor->dims, tensor->n_dims));
    if (found.is_in_file) {
        tree_add(map, found.file ? "file" : "buffer",
                 found.file ? tree_string(found.file) : tree_int(OWN_HANDLE));
        tree_add(map, "offset", tree_int(found.offset));
        model->names_files |= found.file != NULL;
    } else {
        tree_add(map, "data",
                 tree_bytes(found.array.bytes, supported ? (uint32_t)array_size(&found.array) : 0));
    }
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
    const Onnx__Tensor *parts[] = {sparse->values, sparse->indices};
    bool is_whole = true;
    for (int i = 0; i < 2 && parts[i]; i++) {
        bool read = read_tensor(model, parts[i], i ? &indices : &values, error);
        if (!read && error->code != ERROR_NEEDS_FILES)
            return false;
        is_whole &= read;
    }
    if (!is_whole) // model_find_files asks for all that is missing at once
        return true;
    struct array dense = {.dtype = values.dtype};
    if (!read_shape(sparse->dims, sparse->n_dims, &dense, error))
        return false;
    if ((model->expanded_bytes += array_size(&dense)) > MOST_BYTES)
        return fail(error, ERROR_LIMIT_EXCEEDED,
                    "the sparse tensors expand to over 1 GiB; save them dense");
    if (!(dense.bytes = tree_alloc(&model->tree, array_size(&dense), 1)))
        return fail(error, ERROR_INTERNAL, "out of memory");
    tree_add(map, "dtype", tree_string(onnx_dtype_name(sparse->values->data_type)));
    tree_add(map, "shape", tree_ints(&model->tree, sparse->dims, sparse->n_dims));
    tree_add(map, "data", tree_bytes(dense.bytes, (uint32_t)array_size(&dense)));
    return scatter(&values, &indices, &dense, error);
}

bool onnx_read_tensor(struct model *owner, const struct source *file, struct array *array,
                      struct error *error)
{
    model_begin(owner, file);
    if (!file_refuse_stand_in(file, error))
        return false;
    fail(error, ERROR_BAD_REQUEST, "this is not an ONNX tensor");
    const Onnx__Tensor *tensor = onnx_unpack(owner, &onnx__tensor__descriptor, error);
    struct array view = {0};
    if (tensor && narrow_from_onnx(tensor->data_type))
        return fail(error, ERROR_UNSUPPORTED, "the dtype %s is not supported",
                    onnx_dtype_name(tensor->data_type));
    if (!tensor || !tensor->has_data_type || !read_tensor(owner, tensor, &view, error) ||
        !array_alloc(array, view.dtype, &view.shape, error))
        return false;
    if (view.bytes)
        memcpy(array->bytes, view.bytes, array_size(array));
    return true;
}
