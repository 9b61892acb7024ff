#include "read/onnx_ports.h"

#include "base/table.h"
#include "proto/scan.h"

#include <string.h>

static const char *type_name(const Onnx__Type *type)
{
    if (!type)
        return "undefined";
    if (type->tensor)
        return onnx_dtype_name(type->tensor->element);
    if (type->has_sequence || type->has_map)
        return type->has_map ? "map" : "sequence";
    return type->has_maybe ? "optional" : "sparse_tensor";
}

static msgpack_object dimension(const Onnx__Dimension *dim)
{
    if (dim->has_value && dim->value >= 0)
        return tree_int(dim->value);
    // Some converters name every unknown dimension "?", which does not say that they are equal.
    bool named = dim->name && *dim->name && strcmp(dim->name, "?") != 0;
    return named ? tree_string(dim->name) : tree_int(-1);
}

msgpack_object onnx_port(struct tree *tree, const Onnx__Value *value)
{
    const Onnx__TensorType *tensor = value->type ? value->type->tensor : NULL;
    size_t rank = tensor && tensor->shape ? tensor->shape->n_dims : 0;
    msgpack_object map = tree_map(tree, 3), shape = tree_array(tree, rank);
    for (size_t axis = 0; axis < rank; axis++)
        tree_push(&shape, dimension(tensor->shape->dims[axis]));
    tree_add(&map, "name", tree_string(value->name));
    tree_add(&map, "dtype", tree_string(type_name(value->type)));
    if (tensor ? tensor->shape != NULL : value->type != NULL)
        tree_add(&map, "shape", shape);
    return map;
}

// Of several with one key, the last holds.
static msgpack_object properties(struct model *model, const Onnx__Model *file)
{
    struct table seen = {.arena = &model->arena};
    msgpack_object map = tree_map(&model->tree, file->n_properties);
    for (size_t i = 0; i < file->n_properties && !model->tree.failed; i++) {
        const char *key = or_empty(file->properties[i]->key);
        size_t length = strlen(key);
        if (utf8_prefix(key, length) < length)
            continue;
        msgpack_object_kv *pair = table_get(&seen, key, length);
        if (!pair) {
            pair = &map.via.map.ptr[map.via.map.size++];
            table_put(&seen, key, length, pair);
        }
        *pair = (msgpack_object_kv){tree_string(key), onnx_text(file->properties[i]->value)};
    }
    return map;
}

msgpack_object onnx_metadata(struct model *model, const Onnx__Model *file)
{
    msgpack_object map = tree_map(&model->tree, 8);
    tree_add(&map, "producer_name", tree_string(file->producer_name));
    tree_add(&map, "producer_version", tree_string(file->producer_version));
    tree_add(&map, "graph_name", tree_string(file->graph->name));
    tree_add(&map, "domain", tree_string(file->domain));
    tree_add(&map, "description", onnx_text(file->description));
    tree_add(&map, "graph_description", onnx_text(file->graph->description));
    if (file->has_version)
        tree_add(&map, "version", tree_int(file->version));
    tree_add(&map, "custom", properties(model, file));
    return map;
}
