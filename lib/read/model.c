#include "read/model.h"

#include "read/json.h"
#include "read/npy.h"
#include "read/onnx.h"

#include <string.h>
#include <unistd.h>

enum model_format model_format_of_path(const char *path)
{
    if (has_extension(path, ".onnx"))
        return FORMAT_ONNX;
    if (has_extension(path, ".json"))
        return FORMAT_JSON;
    return has_extension(path, ".msgpack") ? FORMAT_MSGPACK : FORMAT_UNKNOWN;
}

static enum model_format format_of_first_byte(uint8_t byte)
{
    if ((byte & 0xf0) == 0x80 || byte == 0xde || byte == 0xdf)
        return FORMAT_MSGPACK;
    return byte && strchr("{ \t\r\n\xef\xfe\xff", byte) ? FORMAT_JSON : FORMAT_ONNX;
}

void *model_alloc(struct model *model, size_t size)
{
    return size >= STORE_THRESHOLD ? store_alloc(&model->store, size)
                                   : tree_alloc(&model->tree, size, 1);
}

bool model_fill_constant(struct model *model, msgpack_object *constant, const struct array *array,
                         struct error *error)
{
    struct tree *tree = &model->tree;
    size_t size = array_size(array);
    if (size > UINT32_MAX)
        return fail(error, ERROR_LIMIT_EXCEEDED, "a constant must be smaller than 4 GiB");
    void *bytes = model_alloc(model, size);
    if (!bytes)
        return fail(error, ERROR_INTERNAL, "out of memory");
    memcpy(bytes, array->bytes, size);
    tree_set(tree, constant, "dtype", tree_string(dtype_name(array->dtype)));
    tree_set(tree, constant, "shape",
             tree_ints(tree, array->shape.dims, (size_t)array->shape.rank));
    tree_set(tree, constant, "data", tree_bytes(bytes, (uint32_t)size));
    return tree_check(tree, error);
}

static bool each_attribute(struct model *model, const msgpack_object *attrs, tensor_visitor *visit,
                           void *context)
{
    for (size_t i = 0; attrs && attrs->type == MSGPACK_OBJECT_MAP && i < attrs->via.map.size; i++) {
        msgpack_object *value = &attrs->via.map.ptr[i].val;
        if (value->type == MSGPACK_OBJECT_MAP && !visit(model, value, context))
            return false;
    }
    return true;
}

bool model_each_tensor(struct model *model, tensor_visitor *visit, void *context)
{
    const msgpack_object *constants = tree_get(&model->document, "constants");
    const msgpack_object *nodes = tree_get(&model->document, "nodes");
    for (size_t i = 0; i < tree_count(constants); i++)
        if (!visit(model, tree_at(constants, i), context))
            return false;
    for (size_t i = 0; i < tree_count(nodes); i++)
        if (!each_attribute(model, tree_get(tree_at(nodes, i), "attrs"), visit, context))
            return false;
    return true;
}

static bool read_npy_beside(struct model *model, const char *name, struct array *array,
                            struct error *error)
{
    int fd = file_open_beside(model->path, name, error);
    if (fd < 0)
        return false;
    struct file_bytes file;
    bool read = file_read(fd, &file, error) && npy_parse(file.bytes, file.size, array, error);
    file_stamp(fd, &model->stamp);
    file_free(&file);
    close(fd);
    return read;
}

static bool fit_declaration(struct model *model, const msgpack_object *tensor, const char *name,
                            struct array *array, struct error *error)
{
    const msgpack_object *declared = tree_get(tensor, "shape");
    struct shape shape;
    if (declared && !(tree_to_shape(declared, &shape) && shape_equal(&shape, &array->shape)))
        return fail(error, ERROR_INVALID_GRAPH, "its shape is %s, not the one that the graph gives",
                    shape_text(&array->shape).string);
    enum dtype dtype = array->dtype;
    const char *wanted = tree_to_string(&model->tree, tree_get(tensor, "dtype"));
    if (tree_get(tensor, "dtype") && !dtype_from_name(wanted, &dtype))
        return fail(error, ERROR_UNSUPPORTED, "the dtype '%s' is not supported", wanted);
    if (dtype != array->dtype && model->note)
        model->note("%s: converting %s to %s", name, dtype_name(array->dtype), wanted);
    return array_convert(array, dtype, error);
}

static bool inline_file(struct model *model, msgpack_object *tensor, void *context)
{
    struct error *error = context;
    if (tree_get(tensor, "buffer"))
        return fail(error, ERROR_INVALID_GRAPH,
                    "a constant has a `buffer`, which only a request can; give `data` or `file`");
    if (!tree_get(tensor, "file"))
        return true;
    if (tree_get(tensor, "data"))
        return fail(error, ERROR_INVALID_GRAPH, "a constant has both `data` and `file`; keep one");
    const char *name = tree_to_string(&model->tree, tree_get(tensor, "file"));
    tree_remove(tensor, "file");
    struct array array = {0};
    bool read = read_npy_beside(model, name, &array, error) &&
                fit_declaration(model, tensor, name, &array, error) &&
                model_fill_constant(model, tensor, &array, error);
    array_free(&array);
    return read || fail_in(error, "constant file '%s'", name);
}

static bool parse_msgpack(struct model *model, const void *bytes, size_t size, struct error *error)
{
    if (!decode_map(&model->decoded, bytes, size, 0, error))
        return fail(error, ERROR_INVALID_GRAPH, "this is not a graph in msgpack: %s",
                    error->message);
    model->document = model->decoded.root;
    return true;
}

bool model_parse(struct model *model, enum model_format format, const void *bytes, size_t size,
                 struct error *error)
{
    if (size == 0)
        return fail(error, ERROR_INVALID_GRAPH, "the graph is empty");
    if (format == FORMAT_UNKNOWN)
        format = format_of_first_byte(*(const uint8_t *)bytes);
    if (format == FORMAT_ONNX)
        return onnx_parse_model(model, bytes, size, error);
    if (format == FORMAT_JSON ? !json_parse(&model->tree, bytes, size, &model->document, error)
                              : !parse_msgpack(model, bytes, size, error))
        return false;
    if (model->document.type != MSGPACK_OBJECT_MAP)
        return fail(error, ERROR_INVALID_GRAPH, "a graph is a map with inputs, nodes and outputs");
    return model_each_tensor(model, inline_file, error) && tree_check(&model->tree, error);
}

bool model_read_open(struct model *model, int fd, const char *path, struct error *error)
{
    model->path = tree_copy(&model->tree, path, strlen(path));
    file_stamp(fd, &model->stamp);
    enum model_format format = model_format_of_path(path);
    if (!file_read(fd, &model->file, error) ||
        !model_parse(model, format, model->file.bytes, model->file.size, error))
        return fail_in(error, "%s", path);
    if (!model->decoded.zone) // only msgpack points into its file
        file_free(&model->file);
    return true;
}

bool model_read(struct model *model, const char *path, struct error *error)
{
    int fd = file_open(path, error);
    if (fd < 0)
        return fail_in(error, "%s", path);
    bool read = model_read_open(model, fd, path, error);
    close(fd);
    return read;
}

void model_free(struct model *model)
{
    tree_free(&model->tree);
    decoded_free(&model->decoded);
    store_free(&model->store);
    file_free(&model->file);
}

static bool share_constant(struct model *model, msgpack_object *tensor, void *unused)
{
    (void)unused;
    const msgpack_object *data = tree_get(tensor, "data");
    if (!data || data->type != MSGPACK_OBJECT_BIN || data->via.bin.size < STORE_THRESHOLD)
        return true;
    int64_t offset = store_offset(&model->store, data->via.bin.ptr);
    if (offset < 0) {
        void *copy = store_alloc(&model->store, data->via.bin.size);
        if (!copy)
            return false;
        memcpy(copy, data->via.bin.ptr, data->via.bin.size);
        offset = store_offset(&model->store, copy);
    }
    // A document from before a cut still shares the old map.
    *tensor = tree_copy_map(&model->tree, tensor, 0);
    tree_remove(tensor, "data");
    tree_set(&model->tree, tensor, "buffer", tree_int(0));
    tree_set(&model->tree, tensor, "offset", tree_int(offset));
    return true;
}

bool model_share_constants(struct model *model, struct error *error)
{
    if (!model_each_tensor(model, share_constant, NULL))
        return fail(error, ERROR_INTERNAL, "out of memory or descriptors for the constants");
    return tree_check(&model->tree, error);
}

static bool set_buffer(struct model *model, msgpack_object *tensor, void *handle)
{
    (void)model;
    msgpack_object *buffer = tree_get(tensor, "buffer");
    if (buffer)
        *buffer = tree_int(*(const int64_t *)handle);
    return true;
}

void model_set_buffer(struct model *model, int64_t handle)
{
    model_each_tensor(model, set_buffer, &handle);
}
