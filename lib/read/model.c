#include "read/model.h"

#include "proto/subgraph.h"
#include "read/json.h"
#include "read/msgpack_file.h"
#include "read/onnx.h"
#include "read/outline.h"
#include "read/scopes.h"

#include <stdlib.h>
#include <string.h>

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

static bool each_attribute(struct model *model, const msgpack_object *node, tensor_visitor *visit,
                           struct error *error)
{
    for (size_t i = 0; i < attribute_count(node); i++) {
        msgpack_object *value = attribute_at(node, i), *nodes = tree_get(value, "nodes");
        if (value->type == MSGPACK_OBJECT_MAP && !is_subgraph(value) && !visit(model, value, error))
            return false;
        for (size_t j = 0; j < tree_count(nodes); j++)
            if (!each_attribute(model, tree_at(nodes, j), visit, error))
                return false;
    }
    return true;
}

bool model_each_tensor(struct model *model, const bool *chosen, tensor_visitor *visit,
                       struct error *error)
{
    const msgpack_object *nodes = tree_get(&model->document, "nodes");
    const msgpack_object *constants = tree_get(&model->document, "constants");
    for (size_t i = 0; i < tree_count(nodes); i++)
        if ((!chosen || chosen[i]) && !each_attribute(model, tree_at(nodes, i), visit, error))
            return false;
    for (size_t i = 0; i < tree_count(constants); i++)
        if ((!chosen || chosen[tree_count(nodes) + i]) &&
            !visit(model, tree_at(constants, i), error))
            return false;
    return true;
}

static bool check_written(struct model *model, msgpack_object *tensor, struct error *error)
{
    if (tree_get(tensor, "buffer") || tree_get(tensor, "offset"))
        return fail(error, ERROR_INVALID_GRAPH,
                    "a constant has a `buffer` or an `offset`, which only a request can; give "
                    "`data` or `file`");
    if (tree_get(tensor, "file") && tree_get(tensor, "data"))
        return fail(error, ERROR_INVALID_GRAPH, "a constant has both `data` and `file`; keep one");
    model->names_files |= tree_get(tensor, "file") != NULL;
    return true;
}

static bool read_json(struct model *model, const struct source *file, struct error *error)
{
    struct file_bytes whole = {0};
    bool ok = check_structure_bytes(file->size, error) && file_read(file, &whole, error) &&
              json_parse(&model->tree, whole.bytes, whole.size, &model->document, error);
    file_free(&whole);
    if (!ok && error->code == ERROR_BAD_REQUEST) // the fault is the file's
        error->code = ERROR_INVALID_GRAPH;
    return ok;
}

static bool read_document(struct model *model, const struct source *file, struct error *error)
{
    bool is_json = model->format == FORMAT_JSON;
    if (!(is_json ? read_json(model, file, error) : msgpack_file_read(model, error)))
        return false;
    if (model->document.type != MSGPACK_OBJECT_MAP)
        return fail(error, ERROR_INVALID_GRAPH, "a graph is a map with inputs, nodes and outputs");
    return check_nesting(&model->document, 0, error) &&
           model_each_tensor(model, NULL, check_written, error) &&
           (is_json || model_each_tensor(model, NULL, msgpack_file_refer, error));
}

void model_begin(struct model *model, const struct source *file)
{
    model->handles.arena = &model->arena;
    list_push(&model->arena, &model->files, file);
}

bool model_read(struct model *model, const struct source *file, enum model_format format,
                struct error *error)
{
    uint8_t first;
    model_begin(model, file);
    if (!file_refuse_other_model(file, error) || !file_refuse_stand_in(file, error) ||
        !source_read(file, 0, &first, 1, error))
        return false;
    model->format = format == FORMAT_UNKNOWN ? format_of_first_byte(first) : format;
    bool ok = model->format == FORMAT_ONNX ? onnx_read_model(model, error)
                                           : read_document(model, file, error);
    return tree_check(&model->tree, error) && ok;
}

void model_free(struct model *model)
{
    tree_free(&model->tree);
    arena_free(&model->arena);
    decoded_free(&model->decoded);
    free(model->outline);
}
