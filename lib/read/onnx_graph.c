#include "read/onnx_graph.h"

#include "proto/subgraph.h"
#include "read/onnx_attribute.h"

#include <stdio.h>
#include <string.h>

struct reader {
    struct model *model;
    struct error *error;
    const Onnx__Graph *root;
    LIST(msgpack_object) constants;
    struct table definitions; // each name's count in the whole model; filled when first needed
    size_t renamed;
};

struct scope {
    const struct scope *outer;
    const Onnx__Graph *graph;
    int depth;
    struct table names; // those that a subgraph defines, to the document's for them
};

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

static bool is_constant_node(const Onnx__Node *node)
{
    return strcmp(or_empty(node->op), "Constant") == 0 && node->n_outputs &&
           onnx_is_default_domain(node->domain);
}

static size_t *count_of(struct table *counts, const char *name)
{
    size_t *count = table_get(counts, name, strlen(name));
    if (!count)
        table_put(counts, name, strlen(name), count = arena_new(counts->arena, size_t, 1));
    return count;
}

struct table onnx_constant_names(struct arena *arena, const Onnx__Graph *graph)
{
    struct table names = {.arena = arena};
    for (size_t i = 0; i < initializer_count(graph); i++)
        count_of(&names, initializer_name(graph, i));
    for (size_t i = 0; i < graph->n_nodes; i++)
        if (is_constant_node(graph->nodes[i]))
            count_of(&names, graph->nodes[i]->outputs[0]);
    return names;
}

enum mention { DEFINITION, USE };

// Subgraphs included, whatever their scopes.
static void count_names(struct table *counts, const Onnx__Graph *graph, enum mention mention)
{
    bool is_use = mention == USE;
    for (size_t i = 0; !is_use && i < initializer_count(graph); i++)
        ++*count_of(counts, initializer_name(graph, i));
    for (size_t i = 0; i < (is_use ? graph->n_outputs : graph->n_inputs); i++)
        ++*count_of(counts, or_empty((is_use ? graph->outputs : graph->inputs)[i]->name));
    for (size_t i = 0; i < graph->n_nodes; i++) {
        const Onnx__Node *node = graph->nodes[i];
        for (size_t j = 0; j < (is_use ? node->n_inputs : node->n_outputs); j++)
            ++*count_of(counts, (is_use ? node->inputs : node->outputs)[j]);
        for (size_t j = 0; j < node->n_attributes; j++)
            if (node->attributes[j]->g)
                count_names(counts, node->attributes[j]->g, mention);
    }
}

static const char *define(struct scope *scope, const char *name, const char *in_document)
{
    table_put(&scope->names, name, strlen(name), (void *)in_document);
    return in_document;
}

// The name among the document's constants.
static const char *define_constant(struct reader *reader, struct scope *scope, const char *name)
{
    if (!scope->outer)
        return name;
    if (!reader->definitions.count)
        count_names(&reader->definitions, reader->root, DEFINITION);
    if (*count_of(&reader->definitions, name) == 1)
        return define(scope, name, name);
    const char *unique;
    do
        unique = arena_printf(&reader->model->arena, "%s@%zu", name, ++reader->renamed);
    while ((*count_of(&reader->definitions, unique))++);
    return define(scope, name, unique);
}

static msgpack_object look_up(const struct scope *scope, const char *name)
{
    for (; *name && scope->outer; scope = scope->outer) {
        const char *found = table_get(&scope->names, name, strlen(name));
        if (found)
            return tree_string(found);
    }
    return tree_string(name);
}

static msgpack_object look_up_all(struct tree *tree, const struct scope *scope, char **names,
                                  size_t count)
{
    msgpack_object list = tree_array(tree, count);
    for (size_t i = 0; i < count; i++)
        tree_push(&list, look_up(scope, names[i]));
    return list;
}

static msgpack_object start_constant(struct reader *reader, struct scope *scope, const char *name)
{
    msgpack_object map = tree_map(&reader->model->tree, 1 + TENSOR_KEYS);
    tree_add(&map, "name", tree_string(define_constant(reader, scope, name)));
    return map;
}

// One that cannot be read matters only if it is used.
static bool read_initializers(struct reader *reader, struct scope *scope)
{
    struct model *model = reader->model;
    const Onnx__Graph *graph = scope->graph;
    struct table uses = {.arena = &model->arena};
    for (size_t i = 0, dense = graph->n_initializers; i < initializer_count(graph); i++) {
        const char *name = initializer_name(graph, i);
        msgpack_object map = start_constant(reader, scope, name);
        if (i < dense ? onnx_add_tensor(model, graph->initializers[i], &map, reader->error)
                      : onnx_add_sparse(model, graph->sparse_initializers[i - dense], &map,
                                        reader->error)) {
            list_push(&model->arena, &reader->constants, map);
            continue;
        }
        if (!uses.count)
            count_names(&uses, graph, USE);
        if (*count_of(&uses, name))
            return fail_in(reader->error, "initializer '%s'", name);
    }
    return true;
}

// The value of a subgraph's Constant node, if it lies in a file.
static const Onnx__Tensor *hoisted_value(const struct scope *scope, const Onnx__Node *node)
{
    bool is_plain = scope->outer && is_constant_node(node) && node->n_attributes == 1;
    const Onnx__Tensor *value = is_plain ? node->attributes[0]->t : NULL;
    return value && (value->left_out || value->n_external_data) ? value : NULL;
}

static bool fail_in_node(struct error *error, const Onnx__Node *node)
{
    return fail_in(error, "%.100s node '%.200s'", or_empty(node->op), or_empty(node->name));
}

static bool define_outputs(struct reader *reader, struct scope *scope, const Onnx__Node *node)
{
    const Onnx__Tensor *value = hoisted_value(scope, node);
    if (!value) {
        for (size_t i = 0; i < node->n_outputs; i++)
            define(scope, node->outputs[i], node->outputs[i]);
        return true;
    }
    msgpack_object map = start_constant(reader, scope, node->outputs[0]);
    if (!onnx_add_tensor(reader->model, value, &map, reader->error))
        return fail_in_node(reader->error, node);
    list_push(&reader->model->arena, &reader->constants, map);
    return true;
}

// Before IR version 4, the inputs also listed the initializers. Nothing feeds those.
static msgpack_object define_inputs(struct tree *tree, struct scope *scope)
{
    msgpack_object inputs = tree_array(tree, scope->graph->n_inputs);
    for (size_t i = 0; i < scope->graph->n_inputs; i++) {
        const char *name = or_empty(scope->graph->inputs[i]->name);
        if (!table_get(&scope->names, name, strlen(name)))
            tree_push(&inputs, tree_string(name));
    }
    for (size_t i = 0; i < tree_count(&inputs); i++)
        define(scope, tree_at(&inputs, i)->via.str.ptr, tree_at(&inputs, i)->via.str.ptr);
    return inputs;
}

static bool read_nodes(struct reader *reader, const struct scope *scope, msgpack_object *nodes);

static bool read_subgraph(struct reader *reader, const struct scope *outer,
                          const Onnx__Graph *graph, msgpack_object *map)
{
    struct tree *tree = &reader->model->tree;
    struct scope scope = {outer, graph, outer->depth + 1, {.arena = &reader->model->arena}};
    if (!check_subgraph_depth(scope.depth, reader->error) || !read_initializers(reader, &scope))
        return false;
    msgpack_object inputs = define_inputs(tree, &scope), nodes;
    for (size_t i = 0; i < graph->n_nodes; i++)
        if (!define_outputs(reader, &scope, graph->nodes[i]))
            return false;
    if (!read_nodes(reader, &scope, &nodes))
        return false;
    msgpack_object outputs = tree_array(tree, graph->n_outputs);
    for (size_t i = 0; i < graph->n_outputs; i++)
        tree_push(&outputs, look_up(&scope, or_empty(graph->outputs[i]->name)));
    *map = tree_map(tree, 3);
    if (tree_count(&inputs))
        tree_add(map, "inputs", inputs);
    tree_add(map, "nodes", nodes);
    tree_add(map, "outputs", outputs);
    return true;
}

static bool add_subgraph(struct reader *reader, const struct scope *scope,
                         const Onnx__Attribute *attribute, msgpack_object *attrs)
{
    msgpack_object subgraph;
    if (!read_subgraph(reader, scope, attribute->g, &subgraph))
        return false;
    tree_add(attrs, attribute->name, subgraph);
    return true;
}

static msgpack_object operator_name(struct tree *tree, const Onnx__Node *node)
{
    if (onnx_is_default_domain(node->domain))
        return tree_string(node->op);
    size_t size = strlen(node->domain) + strlen(or_empty(node->op)) + sizeof ".";
    char *name = tree_alloc(tree, size, 1);
    if (name)
        snprintf(name, size, "%s.%s", node->domain, or_empty(node->op));
    return tree_string(name);
}

static bool check_attribute_names(const Onnx__Node *node, struct error *error)
{
    struct arena scratch = {0};
    struct table seen = {.arena = &scratch};
    const char *twice = NULL;
    for (size_t i = 0; !twice && i < node->n_attributes; i++) {
        const char *name = or_empty(node->attributes[i]->name);
        twice = (*count_of(&seen, name))++ ? name : NULL;
    }
    arena_free(&scratch);
    return !twice || fail(error, ERROR_INVALID_GRAPH, "it has two attributes '%s'", twice);
}

static bool add_node(struct reader *reader, const struct scope *scope, const Onnx__Node *node,
                     msgpack_object *nodes)
{
    struct tree *tree = &reader->model->tree;
    msgpack_object map = tree_map(tree, 5), attrs = tree_map(tree, node->n_attributes);
    bool ok = check_attribute_names(node, reader->error);
    for (size_t i = 0; ok && i < node->n_attributes; i++)
        if (!onnx_subgraph(node->attributes[i]))
            ok = onnx_add_attribute(reader->model, node->attributes[i], &attrs, reader->error);
        else if (!add_subgraph(reader, scope, node->attributes[i], &attrs))
            return false; // only the innermost node is named
    if (!ok)
        return fail_in_node(reader->error, node);
    tree_add(&map, "op", operator_name(tree, node));
    if (node->name && *node->name)
        tree_add(&map, "name", tree_string(node->name));
    tree_add(&map, "inputs", look_up_all(tree, scope, node->inputs, node->n_inputs));
    tree_add(&map, "outputs", tree_strings(tree, (const char **)node->outputs, node->n_outputs));
    if (node->n_attributes)
        tree_add(&map, "attrs", attrs);
    tree_push(nodes, map);
    return true;
}

static bool read_nodes(struct reader *reader, const struct scope *scope, msgpack_object *nodes)
{
    *nodes = tree_array(&reader->model->tree, scope->graph->n_nodes);
    for (size_t i = 0; i < scope->graph->n_nodes; i++) {
        const Onnx__Node *node = scope->graph->nodes[i];
        if (!hoisted_value(scope, node) && !add_node(reader, scope, node, nodes))
            return false;
    }
    return true;
}

bool onnx_add_graph(struct model *model, const Onnx__Graph *graph, struct error *error)
{
    struct reader reader = {model, error, graph, .definitions.arena = &model->arena};
    struct scope scope = {.graph = graph};
    msgpack_object nodes;
    if (!read_initializers(&reader, &scope) || !read_nodes(&reader, &scope, &nodes))
        return false;
    msgpack_object constants = tree_array(&model->tree, (size_t)reader.constants.count);
    list_each (constant, &reader.constants)
        tree_push(&constants, *constant);
    tree_add(&model->document, "constants", constants);
    tree_add(&model->document, "nodes", nodes);
    return true;
}
