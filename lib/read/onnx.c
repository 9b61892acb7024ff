#include "read/onnx.h"

#include "base/util.h"
#include "proto/subgraph.h"
#include "read/onnx_function.h"
#include "read/onnx_graph.h"
#include "read/onnx_outline.h"
#include "read/onnx_ports.h"
#include "read/scopes.h"

// An input that is also a constant is optional. Older exporters list every initializer so.
static void add_inputs(struct model *model, const Onnx__Graph *graph)
{
    struct tree *tree = &model->tree;
    struct table constants = onnx_constant_names(&model->arena, graph);
    msgpack_object required = tree_array(tree, graph->n_inputs);
    msgpack_object optional = tree_array(tree, graph->n_inputs);
    for (size_t i = 0; i < graph->n_inputs; i++) {
        const char *name = or_empty(graph->inputs[i]->name);
        tree_push(table_get(&constants, name, strlen(name)) ? &optional : &required,
                  onnx_port(tree, graph->inputs[i]));
    }
    tree_add(&model->document, "inputs", required);
    if (tree_count(&optional))
        tree_add(&model->document, "optional_inputs", optional);
}

static void add_outputs(struct model *model, const Onnx__Graph *graph)
{
    msgpack_object outputs = tree_array(&model->tree, graph->n_outputs);
    model->declared_outputs = tree_array(&model->tree, graph->n_outputs);
    for (size_t i = 0; i < graph->n_outputs; i++) {
        tree_push(&outputs, tree_string(graph->outputs[i]->name));
        tree_push(&model->declared_outputs, onnx_port(&model->tree, graph->outputs[i]));
    }
    tree_add(&model->document, "outputs", outputs);
}

// Where the default domain is imported more than once, ONNX binds nodes to the highest. Or 0.
static int64_t opset_among(Onnx__Opset *const *opsets, size_t count)
{
    int64_t highest = 0;
    for (size_t i = 0; i < count; i++)
        if (onnx_is_default_domain(opsets[i]->domain))
            highest = max64(highest, opsets[i]->version);
    return highest;
}

// A graph of nothing but calls may leave the opset to its functions. A file from before opsets
// were recorded is of the first.
static int64_t default_opset(const Onnx__Model *file)
{
    enum { FIRST = 1, WHERE_UNUSED = 21 };
    int64_t opset = opset_among(file->opsets, file->n_opsets);
    if (opset)
        return opset;
    for (size_t i = 0; i < file->n_functions; i++)
        opset = max64(opset, opset_among(file->functions[i]->opsets, file->functions[i]->n_opsets));
    return opset ? opset : file->n_opsets ? WHERE_UNUSED : FIRST;
}

// A document's strings are UTF-8, however it comes.
static bool check_text(const msgpack_object *value, struct error *error)
{
    if (value->type == MSGPACK_OBJECT_STR)
        return utf8_prefix(value->via.str.ptr, value->via.str.size) == value->via.str.size ||
               fail(error, ERROR_INVALID_GRAPH, "the name '%.*s' is not UTF-8", STRING_ARGS(value));
    for (uint32_t i = 0; value->type == MSGPACK_OBJECT_ARRAY && i < value->via.array.size; i++)
        if (!check_text(&value->via.array.ptr[i], error))
            return false;
    for (uint32_t i = 0; value->type == MSGPACK_OBJECT_MAP && i < value->via.map.size; i++) {
        const msgpack_object_kv *pair = &value->via.map.ptr[i];
        // An attribute's string may be any bytes, and goes no further than a message.
        if (!string_is(&pair->key, "attrs") && !check_text(&pair->val, error))
            return false;
    }
    for (size_t i = 0; i < attribute_count(value); i++)
        if (is_subgraph(attribute_at(value, i)) && !check_text(attribute_at(value, i), error))
            return false;
    return true;
}

bool onnx_read_model(struct model *model, struct error *error)
{
    fail(error, ERROR_INVALID_GRAPH,
         "this is not an ONNX model, or it was cut short; export or copy it again");
    const Onnx__Model *file = onnx_unpack(model, &onnx__model__descriptor, error);
    if (!file || !file->graph)
        return false;
    if (!onnx_inline_functions(&model->tree, file, error))
        return false;
    model->document = tree_map(&model->tree, 6);
    tree_add(&model->document, "opset", tree_int(default_opset(file)));
    add_inputs(model, file->graph);
    if (!onnx_add_graph(model, file->graph, error))
        return false;
    add_outputs(model, file->graph);
    model->metadata = onnx_metadata(model, file);
    return check_text(&model->document, error);
}
