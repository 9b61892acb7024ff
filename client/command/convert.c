// opfuse convert
#include "client/command/commands.h"
#include "client/command/job.h"
#include "read/edit.h"
#include "read/json.h"
#include "read/references.h"

#include <string.h>
#include <sys/resource.h>

static bool write_msgpack(const struct model *model, FILE *file, struct error *error)
{
    struct message message = {0};
    message_start(&message);
    put_entries(&message, &model->document);
    bool ok = message_finish(&message);
    if (ok)
        fwrite(message_body(&message), 1, message_body_size(&message), file);
    message_free(&message);
    return ok || fail(error, ERROR_LIMIT_EXCEEDED, "the graph is too large for one document");
}

static msgpack_object element(const struct array *array, size_t index,
                              const struct narrow_type *narrow)
{
    if (is_nibble(narrow)) {
        int64_t lowest = lowest_nibble(narrow),
                bits = array_get_int(array, index / 2) >> index % 2 * 4;
        return tree_int(((bits - lowest) & NIBBLE_MASK) + lowest);
    }
    if (is_bfloat16(narrow))
        return tree_float(bfloat16_to_float((uint16_t)array_get_int(array, index)));
    return dtype_is_float(array->dtype) ? tree_float(array_get(array, index))
                                        : tree_int(array_get_int(array, index));
}

static bool spell_out_data(struct model *model, msgpack_object *tensor, struct error *error)
{
    struct tree *tree = &model->tree;
    msgpack_object *data = tree_get(tensor, "data");
    struct array array;
    if (!data || data->type != MSGPACK_OBJECT_BIN)
        return true;
    const char *dtype = tree_text(tree, tensor, "dtype");
    const struct narrow_type *narrow = narrow_from_name(dtype);
    struct shape shape = {0};
    if (!dtype_of_storage(dtype, &array.dtype) || data->via.bin.size % dtype_size(array.dtype) ||
        (is_nibble(narrow) && data->via.bin.size != tensor_size(tensor)))
        return fail(error, ERROR_UNSUPPORTED, "the constant '%s' cannot be read as %s",
                    tree_text(tree, tensor, "name"), dtype);
    size_t count = data->via.bin.size / dtype_size(array.dtype);
    if (is_nibble(narrow) && tree_to_shape(tree_get(tensor, "shape"), &shape))
        count = (size_t)shape_count(&shape);
    array.bytes = (void *)tree_copy(tree, data->via.bin.ptr, data->via.bin.size); // now aligned
    *data = tree_array(tree, count);
    for (size_t i = 0; i < count && !tree->failed; i++)
        tree_push(data, element(&array, i, narrow));
    return tree_check(tree, error);
}

// An entry of a list takes one line, which keeps the file fit for an editor and for diff.
static void write_json(const struct model *model, FILE *file)
{
    json_t *document = json_from_tree(&model->document);
    for (void *at = json_object_iter(document); at; at = json_object_iter_next(document, at)) {
        json_t *key = json_string(json_object_iter_key(at)), *value = json_object_iter_value(at);
        fputs(at == json_object_iter(document) ? "{\n  " : ",\n  ", file);
        json_dumpf(key, file, JSON_ENCODE_ANY);
        json_decref(key);
        fputs(": ", file);
        for (size_t i = 0; i < json_array_size(value); i++) {
            fputs(i ? ",\n    " : "[\n    ", file);
            json_dumpf(json_array_get(value, i), file, JSON_ENCODE_ANY);
        }
        if (json_array_size(value))
            fputs("\n  ]", file);
        else
            json_dumpf(value, file, JSON_ENCODE_ANY);
    }
    fputs(json_object_size(document) ? "\n}\n" : "{}\n", file);
    json_decref(document);
}

static bool write_document(struct model *model, const char *path, struct error *error)
{
    bool as_json = model_format_of_path(path) == FORMAT_JSON;
    if (as_json && !model_each_tensor(model, NULL, spell_out_data, error))
        return false;
    FILE *file = file_create(path, error);
    if (!file)
        return false;
    if (as_json)
        write_json(model, file);
    bool written = as_json || write_msgpack(model, file, error);
    return file_finish(file, error) && written;
}

// An ONNX initializer that cannot be read matters only if it is used.
static bool read_weights(struct model *model, struct error *error)
{
    msgpack_object *constants = tree_get(&model->document, "constants");
    if (model->format == FORMAT_ONNX && constants) {
        msgpack_object all = *constants;
        *constants = tree_array(&model->tree, tree_count(&all));
        for (size_t i = 0; i < tree_count(&all); i++) {
            msgpack_object *constant = tree_at(&all, i);
            if (tensor_read_in(model, constant, error))
                tree_push(constants, *constant);
            else if (model_uses(model, tree_text(&model->tree, constant, "name")))
                return false;
        }
    }
    return model_each_tensor(model, NULL, tensor_read_in, error) && tree_check(&model->tree, error);
}

// A model may keep each tensor in a file of its own, and they all stay open.
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

bool command_convert(const struct arguments *arguments, struct error *error)
{
    const char *path = arguments->operands.items[1];
    enum model_format format = model_format_of_path(path);
    if (format != FORMAT_JSON && format != FORMAT_MSGPACK && strcmp(path, "-") != 0)
        return fail(error, ERROR_BAD_REQUEST, "%s: end the name with .json or .msgpack", path);
    allow_many_files();
    struct job job = {
        .arguments = arguments, .path = arguments->operands.items[0], .needs_weights = true};
    bool ok = job_read_graph(&job, error) &&
              (read_weights(&job.model, error) || fail_in(error, "%s", job.path)) &&
              (write_document(&job.model, path, error) || fail_in(error, "%s", path));
    job_free(&job);
    return ok;
}
