#include "read/onnx.h"

#include "base/util.h"
#include "proto/scan.h"
#include "read/names.h"
#include "read/onnx_function.h"
#include "read/onnx_outline.h"
#include "read/onnx_ports.h"

#include <stdio.h>
#include <string.h>

enum attribute_type {
    ATTRIBUTE_UNDEFINED,
    ATTRIBUTE_FLOAT,
    ATTRIBUTE_INT,
    ATTRIBUTE_STRING,
    ATTRIBUTE_TENSOR,
    ATTRIBUTE_GRAPH,
    ATTRIBUTE_FLOATS,
    ATTRIBUTE_INTS,
    ATTRIBUTE_STRINGS,
};

static bool is_default_domain(const char *domain)
{
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

// The oldest files leave the type out.
static int attribute_type(const Onnx__Attribute *attribute)
{
    const bool present[] = {
        [ATTRIBUTE_FLOAT] = attribute->has_f,  [ATTRIBUTE_INT] = attribute->has_i,
        [ATTRIBUTE_STRING] = attribute->has_s, [ATTRIBUTE_TENSOR] = attribute->t,
        [ATTRIBUTE_GRAPH] = attribute->has_g,  [ATTRIBUTE_FLOATS] = attribute->n_floats,
        [ATTRIBUTE_INTS] = attribute->n_ints,  [ATTRIBUTE_STRINGS] = attribute->n_strings,
    };
    for (int type = 0; !attribute->type && type <= ATTRIBUTE_STRINGS; type++)
        if (present[type])
            return type;
    return attribute->type;
}

static msgpack_object binary_string(ProtobufCBinaryData string)
{
    return tree_chars((const char *)string.data, string.len);
}

static msgpack_object float_list(struct tree *tree, const Onnx__Attribute *attribute)
{
    msgpack_object list = tree_array(tree, attribute->n_floats);
    for (size_t i = 0; i < attribute->n_floats; i++)
        tree_push(&list, tree_float(attribute->floats[i]));
    return list;
}

static msgpack_object string_list(struct tree *tree, const Onnx__Attribute *attribute)
{
    msgpack_object list = tree_array(tree, attribute->n_strings);
    for (size_t i = 0; i < attribute->n_strings; i++)
        tree_push(&list, binary_string(attribute->strings[i]));
    return list;
}

static msgpack_object plain_attribute(struct tree *tree, const Onnx__Attribute *attribute)
{
    switch (attribute_type(attribute)) {
    case ATTRIBUTE_FLOAT:
        return tree_float(attribute->f);
    case ATTRIBUTE_INT:
        return tree_int(attribute->i);
    case ATTRIBUTE_STRING:
        return binary_string(attribute->s);
    case ATTRIBUTE_FLOATS:
        return float_list(tree, attribute);
    case ATTRIBUTE_INTS:
        return tree_ints(tree, attribute->ints, attribute->n_ints);
    case ATTRIBUTE_STRINGS:
        return string_list(tree, attribute);
    case ATTRIBUTE_GRAPH:
        return tree_string("subgraph");
    default:
        return tree_string("unreadable");
    }
}

// Only Constant has a sparse attribute, which it takes in place of `value`.
static bool add_attribute(struct model *model, const Onnx__Attribute *attribute,
                          msgpack_object *attrs, struct error *error)
{
    bool is_dense = attribute_type(attribute) == ATTRIBUTE_TENSOR && attribute->t;
    bool is_sparse = !is_dense && attribute->sparse;
    msgpack_object value = is_dense || is_sparse ? tree_map(&model->tree, TENSOR_KEYS)
                                                 : plain_attribute(&model->tree, attribute);
    if ((is_dense && !onnx_add_tensor(model, attribute->t, &value, error)) ||
        (is_sparse && !onnx_add_sparse(model, attribute->sparse, &value, error)))
        return fail_in(error, "attribute '%s'", or_empty(attribute->name));
    tree_add(attrs, is_sparse ? "value" : attribute->name, value);
    return true;
}

static msgpack_object operator_name(struct tree *tree, const Onnx__Node *node)
{
    if (is_default_domain(node->domain))
        return tree_string(node->op);
    size_t size = strlen(node->domain) + strlen(or_empty(node->op)) + sizeof ".";
    char *name = tree_alloc(tree, size, 1);
    if (name)
        snprintf(name, size, "%s.%s", node->domain, or_empty(node->op));
    return tree_string(name);
}

static bool check_attribute_names(struct tree *tree, const Onnx__Node *node, struct error *error)
{
    if (node->n_attributes < 2)
        return true;
    struct names names = names_new(tree, node->n_attributes);
    for (size_t i = 0; i < node->n_attributes; i++)
        names_add(&names, node->attributes[i]->name);
    names = names_sorted(names);
    for (size_t i = 1; i < names.count; i++)
        if (strcmp(names.items[i - 1], names.items[i]) == 0)
            return fail(error, ERROR_INVALID_GRAPH, "it has two attributes '%s'", names.items[i]);
    return true;
}

static bool add_node(struct model *model, const Onnx__Node *node, msgpack_object *nodes,
                     struct error *error)
{
    struct tree *tree = &model->tree;
    msgpack_object map = tree_map(tree, 5), attrs = tree_map(tree, node->n_attributes);
    bool ok = check_attribute_names(tree, node, error);
    for (size_t i = 0; ok && i < node->n_attributes; i++)
        ok = add_attribute(model, node->attributes[i], &attrs, error);
    if (!ok)
        return fail_in(error, "%s node '%s'", or_empty(node->op), or_empty(node->name));
    tree_add(&map, "op", operator_name(tree, node));
    if (node->name && *node->name)
        tree_add(&map, "name", tree_string(node->name));
    tree_add(&map, "inputs", tree_strings(tree, (const char **)node->inputs, node->n_inputs));
    tree_add(&map, "outputs", tree_strings(tree, (const char **)node->outputs, node->n_outputs));
    if (node->n_attributes)
        tree_add(&map, "attrs", attrs);
    tree_push(nodes, map);
    return true;
}

static bool add_nodes(struct model *model, const Onnx__Graph *graph, struct error *error)
{
    msgpack_object nodes = tree_array(&model->tree, graph->n_nodes);
    for (size_t i = 0; i < graph->n_nodes; i++)
        if (!add_node(model, graph->nodes[i], &nodes, error))
            return false;
    tree_add(&model->document, "nodes", nodes);
    return true;
}

static struct names names_in_use(struct tree *tree, const Onnx__Graph *graph)
{
    size_t room = graph->n_outputs;
    for (size_t i = 0; i < graph->n_nodes; i++)
        room += graph->nodes[i]->n_inputs;
    struct names names = names_new(tree, room);
    for (size_t i = 0; i < graph->n_outputs; i++)
        names_add(&names, graph->outputs[i]->name);
    for (size_t i = 0; i < graph->n_nodes; i++)
        for (size_t j = 0; j < graph->nodes[i]->n_inputs; j++)
            names_add(&names, graph->nodes[i]->inputs[j]);
    return names_sorted(names);
}

// Initializers are numbered: the dense ones, then the sparse.
static size_t initializer_count(const Onnx__Graph *graph)
{
    return graph->n_initializers + graph->n_sparse_initializers;
}

static const char *initializer_name(const Onnx__Graph *graph, size_t index)
{
    const Onnx__Tensor *tensor =
        index < graph->n_initializers
            ? graph->initializers[index]
            : graph->sparse_initializers[index - graph->n_initializers]->values;
    return tensor ? or_empty(tensor->name) : "";
}

static bool read_initializer(struct model *model, const Onnx__Graph *graph, size_t index,
                             msgpack_object *map, struct error *error)
{
    size_t dense = graph->n_initializers;
    tree_add(map, "name", tree_string(initializer_name(graph, index)));
    return index < dense
               ? onnx_add_tensor(model, graph->initializers[index], map, error)
               : onnx_add_sparse(model, graph->sparse_initializers[index - dense], map, error);
}

// One that cannot be read matters only if it is used.
static bool add_constants(struct model *model, const Onnx__Graph *graph, struct error *error)
{
    struct tree *tree = &model->tree;
    struct names used = {0};
    msgpack_object list = tree_array(tree, initializer_count(graph));
    for (size_t i = 0; i < initializer_count(graph); i++) {
        msgpack_object map = tree_map(tree, 1 + TENSOR_KEYS);
        if (read_initializer(model, graph, i, &map, error)) {
            tree_push(&list, map);
            continue;
        }
        used = used.items ? used : names_in_use(tree, graph);
        if (names_have(&used, initializer_name(graph, i)))
            return fail_in(error, "initializer '%s'", initializer_name(graph, i));
    }
    tree_add(&model->document, "constants", list);
    return true;
}

static struct names names_of_constants(struct tree *tree, const Onnx__Graph *graph)
{
    size_t room = initializer_count(graph) + graph->n_nodes;
    struct names names = names_new(tree, room);
    for (size_t i = 0; i < initializer_count(graph); i++)
        names_add(&names, initializer_name(graph, i));
    for (size_t i = 0; i < graph->n_nodes; i++)
        if (strcmp(or_empty(graph->nodes[i]->op), "Constant") == 0 && graph->nodes[i]->n_outputs)
            names_add(&names, graph->nodes[i]->outputs[0]);
    return names_sorted(names);
}

// An input that is also a constant is optional. Older exporters list every initializer so.
static void add_inputs(struct model *model, const Onnx__Graph *graph)
{
    struct tree *tree = &model->tree;
    struct names constants = names_of_constants(tree, graph);
    msgpack_object required = tree_array(tree, graph->n_inputs);
    msgpack_object optional = tree_array(tree, graph->n_inputs);
    for (size_t i = 0; i < graph->n_inputs; i++)
        tree_push(names_have(&constants, graph->inputs[i]->name) ? &optional : &required,
                  onnx_port(tree, graph->inputs[i]));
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
        if (is_default_domain(opsets[i]->domain))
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
    if (!add_constants(model, file->graph, error) || !add_nodes(model, file->graph, error))
        return false;
    add_outputs(model, file->graph);
    model->metadata = onnx_metadata(model, file);
    return check_text(&model->document, error);
}
