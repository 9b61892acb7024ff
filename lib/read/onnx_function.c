#include "read/onnx_function.h"

#include "proto/subgraph.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Calls within calls multiply, so the work is bounded: a step is a byte made, or a name compared.
enum { MAX_CALLS = 32, MAX_STEPS = 1 << 27, COMPARE_STEPS = 4 };

struct inliner {
    struct tree *tree;
    struct error *error;
    Onnx__Function **functions; // sorted
    size_t function_count;
    size_t calls;
    uint64_t steps;
};

// What a graph's nodes expand to.
struct expansion {
    Onnx__Node **nodes;
    size_t count, capacity;
    int depth; // of the graph
};

// The subgraphs of a function's body that lie around a node.
struct nest {
    const struct nest *outer;
    const Onnx__Graph *graph;
};

struct call {
    const Onnx__Node *node;
    const Onnx__Function *function;
    const char *scope;  // comes before the names of the body's nodes
    const char *suffix; // makes the names of its tensors unique
    const struct nest *nest;
};

static void *allocate(struct inliner *inliner, size_t count, size_t size)
{
    inliner->steps += count * size + 1;
    return inliner->steps > MAX_STEPS ? NULL : tree_alloc(inliner->tree, count, size);
}

static char *joined(struct inliner *inliner, const char *a, const char *b, const char *c)
{
    size_t size = strlen(a) + strlen(b) + strlen(c) + 1;
    char *text = allocate(inliner, size, 1);
    if (text)
        snprintf(text, size, "%s%s%s", a, b, c);
    return text;
}

static bool is_named(struct inliner *inliner, const char *name, const char *wanted)
{
    inliner->steps += COMPARE_STEPS;
    return strcmp(or_empty(name), wanted) == 0;
}

static int compare_functions(const void *left, const void *right)
{
    const Onnx__Function *a = *(Onnx__Function *const *)left, *b = *(Onnx__Function *const *)right;
    int order = strcmp(or_empty(a->name), or_empty(b->name));
    order = order ? order : strcmp(or_empty(a->domain), or_empty(b->domain));
    return order ? order : strcmp(or_empty(a->overload), or_empty(b->overload));
}

static const Onnx__Function *callee(const struct inliner *inliner, const Onnx__Node *node)
{
    const Onnx__Function *key =
        &(Onnx__Function){.name = node->op, .domain = node->domain, .overload = node->overload};
    Onnx__Function **found = bsearch(&key, inliner->functions, inliner->function_count,
                                     sizeof(Onnx__Function *), compare_functions);
    return found ? *found : NULL;
}

static bool defines(struct inliner *inliner, const Onnx__Graph *graph, const char *name)
{
    bool found = false;
    for (size_t i = 0; i < graph->n_inputs; i++)
        found |= is_named(inliner, graph->inputs[i]->name, name);
    for (size_t i = 0; i < graph->n_initializers; i++)
        found |= is_named(inliner, graph->initializers[i]->name, name);
    for (size_t i = 0; i < graph->n_nodes; i++)
        for (size_t j = 0; j < graph->nodes[i]->n_outputs; j++)
            found |= is_named(inliner, graph->nodes[i]->outputs[j], name);
    return found;
}

// An input that the call leaves out is skipped, and an output that it leaves out stays inside.
static char *argument_for(struct inliner *inliner, const struct call *call, char *name)
{
    const Onnx__Function *function = call->function;
    for (size_t i = 0; i < function->n_inputs; i++)
        if (is_named(inliner, function->inputs[i], name))
            return i < call->node->n_inputs ? call->node->inputs[i] : name + strlen(name);
    for (size_t i = 0; i < function->n_outputs && i < call->node->n_outputs; i++)
        if (is_named(inliner, function->outputs[i], name) && *call->node->outputs[i])
            return call->node->outputs[i];
    return NULL;
}

// Past the bound on steps, it may be anything.
static char *outer_name(struct inliner *inliner, const struct call *call, char *name)
{
    if (!name || !*name || inliner->steps > MAX_STEPS)
        return name;
    char *argument = argument_for(inliner, call, name);
    for (const struct nest *nest = call->nest; argument && nest; nest = nest->outer)
        if (defines(inliner, nest->graph, name))
            argument = NULL;
    return argument ? argument : joined(inliner, name, call->suffix, "");
}

static char **outer_names(struct inliner *inliner, const struct call *call, char **names,
                          size_t count)
{
    char **outer = allocate(inliner, count, sizeof *outer);
    for (size_t i = 0; outer && i < count; i++)
        if (!(outer[i] = outer_name(inliner, call, names[i])))
            return NULL;
    return outer;
}

static const Onnx__Attribute *find_attribute(struct inliner *inliner, Onnx__Attribute **attributes,
                                             size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (is_named(inliner, attributes[i]->name, name))
            return attributes[i];
    return NULL;
}

static void *copy_of(struct inliner *inliner, const void *item, size_t size)
{
    void *copy = allocate(inliner, 1, size);
    return copy ? memcpy(copy, item, size) : NULL;
}

static Onnx__Value *rename_value(struct inliner *inliner, const struct call *call,
                                 const Onnx__Value *value)
{
    Onnx__Value *copy = copy_of(inliner, value, sizeof *value);
    if (copy)
        copy->name = outer_name(inliner, call, value->name);
    return copy;
}

static Onnx__Tensor *rename_tensor(struct inliner *inliner, const struct call *call,
                                   const Onnx__Tensor *tensor)
{
    Onnx__Tensor *copy = copy_of(inliner, tensor, sizeof *tensor);
    if (copy)
        copy->name = outer_name(inliner, call, tensor->name);
    return copy;
}

static Onnx__SparseTensor *rename_sparse(struct inliner *inliner, const struct call *call,
                                         const Onnx__SparseTensor *sparse)
{
    Onnx__SparseTensor *copy = copy_of(inliner, sparse, sizeof *sparse);
    if (copy && sparse->values)
        copy->values = rename_tensor(inliner, call, sparse->values);
    return copy;
}

static Onnx__Node *instantiate(struct inliner *inliner, const struct call *call,
                               const Onnx__Node *body);

static Onnx__Graph *instantiate_graph(struct inliner *inliner, struct call call,
                                      const Onnx__Graph *body)
{
    Onnx__Graph *graph = copy_of(inliner, body, sizeof *body);
    if (!graph)
        return NULL;
    call.nest = &(struct nest){call.nest, body};
#define COPY_EACH(list, copy)                                                                      \
    graph->list = allocate(inliner, body->n_##list, sizeof(void *));                               \
    for (size_t i = 0; graph->list && i < body->n_##list; i++)                                     \
    graph->list[i] = copy(inliner, &call, body->list[i])
    COPY_EACH(inputs, rename_value);
    COPY_EACH(outputs, rename_value);
    COPY_EACH(initializers, rename_tensor);
    COPY_EACH(sparse_initializers, rename_sparse);
    COPY_EACH(nodes, instantiate);
#undef COPY_EACH
    return inliner->steps > MAX_STEPS || inliner->tree->failed ? NULL : graph;
}

// One that refers to the call's takes its value, or the function's default, or is left out.
static bool add_attribute(struct inliner *inliner, const struct call *call,
                          Onnx__Attribute *attribute, Onnx__Node *node)
{
    const char *reference = or_empty(attribute->reference);
    const Onnx__Attribute *value = attribute;
    if (*reference)
        value =
            find_attribute(inliner, call->node->attributes, call->node->n_attributes, reference);
    // A graph that the caller gives has the caller's names.
    static const Onnx__Function without_ports = ONNX__FUNCTION__INIT;
    const struct call as_given = {call->node, &without_ports, call->scope, "", NULL};
    const struct call *naming = *reference && value ? &as_given : call;
    if (!value)
        value = find_attribute(inliner, call->function->defaults, call->function->n_defaults,
                               reference);
    Onnx__Attribute *copy = allocate(inliner, 1, sizeof *copy);
    if (copy && value) {
        *copy = *value;
        copy->name = attribute->name;
        node->attributes[node->n_attributes++] = copy;
        // Each use of an attribute is converted by itself later.
        inliner->steps += (value->n_floats + value->n_ints + value->n_strings) * 32;
        if (value->g && !(copy->g = instantiate_graph(inliner, *naming, value->g)))
            return false;
    }
    return copy;
}

static Onnx__Node *instantiate(struct inliner *inliner, const struct call *call,
                               const Onnx__Node *body)
{
    Onnx__Node *node = copy_of(inliner, body, sizeof *body);
    if (!node)
        return NULL;
    node->name =
        joined(inliner, call->scope, "/", or_empty(*or_empty(body->name) ? body->name : body->op));
    node->inputs = outer_names(inliner, call, body->inputs, body->n_inputs);
    node->outputs = outer_names(inliner, call, body->outputs, body->n_outputs);
    node->attributes = allocate(inliner, body->n_attributes, sizeof(Onnx__Attribute *));
    node->n_attributes = 0;
    bool ok = node->name && node->inputs && node->outputs && node->attributes;
    for (size_t i = 0; ok && i < body->n_attributes; i++)
        ok = add_attribute(inliner, call, body->attributes[i], node);
    return ok ? node : NULL;
}

static bool too_large(const struct inliner *inliner)
{
    return fail(inliner->error, ERROR_LIMIT_EXCEEDED,
                "its functions expand to too large a graph; inline them with onnx.inliner");
}

static bool append(struct inliner *inliner, struct expansion *into, Onnx__Node *node)
{
    if (into->count == into->capacity) {
        into->capacity = into->capacity * 2 + 8;
        Onnx__Node **nodes = allocate(inliner, into->capacity, sizeof(Onnx__Node *));
        if (!nodes)
            return too_large(inliner);
        if (into->count)
            memcpy(nodes, into->nodes, into->count * sizeof(Onnx__Node *));
        into->nodes = nodes;
    }
    into->nodes[into->count++] = node;
    return true;
}

static bool expand_graph(struct inliner *inliner, Onnx__Graph *graph, int depth, int calls);

// `calls` counts those that the node lies within.
static bool expand(struct inliner *inliner, struct expansion *into, Onnx__Node *node, int calls)
{
    const Onnx__Function *function = callee(inliner, node);
    for (size_t i = 0; i < node->n_attributes; i++)
        if (node->attributes[i]->g &&
            !expand_graph(inliner, node->attributes[i]->g, into->depth + 1, calls))
            return false;
    if (!function)
        return append(inliner, into, node);
    const char *name = or_empty(function->name);
    if (calls == MAX_CALLS)
        return fail(inliner->error, ERROR_UNSUPPORTED,
                    "the function '%s' calls itself, or lies over %d calls deep", name, MAX_CALLS);
    if (node->n_inputs > function->n_inputs || node->n_outputs > function->n_outputs)
        return fail(inliner->error, ERROR_INVALID_GRAPH,
                    "a call of the function '%s' has too many inputs or outputs", name);
    char suffix[32];
    snprintf(suffix, sizeof suffix, "@call%zu", ++inliner->calls);
    struct call call = {node, function, *or_empty(node->name) ? node->name : name, suffix, NULL};
    for (size_t i = 0; i < function->n_nodes; i++) {
        Onnx__Node *inner = instantiate(inliner, &call, function->nodes[i]);
        if (!(inner ? expand(inliner, into, inner, calls + 1) : too_large(inliner)))
            return false;
    }
    return true;
}

static bool expand_graph(struct inliner *inliner, Onnx__Graph *graph, int depth, int calls)
{
    struct expansion expansion = {.depth = depth};
    if (!check_subgraph_depth(depth, inliner->error))
        return false;
    for (size_t i = 0; i < graph->n_nodes; i++)
        if (!expand(inliner, &expansion, graph->nodes[i], calls))
            return false;
    graph->nodes = expansion.nodes;
    graph->n_nodes = expansion.count;
    return true;
}

bool onnx_inline_functions(struct tree *tree, const Onnx__Model *file, struct error *error)
{
    if (!file->n_functions)
        return true;
    struct inliner inliner = {tree, error, file->functions, .function_count = file->n_functions};
    qsort(file->functions, file->n_functions, sizeof(Onnx__Function *), compare_functions);
    return expand_graph(&inliner, file->graph, 0, 0);
}
