#include "read/edit.h"

#include <stdlib.h>
#include <string.h>

static msgpack_object *find_named(const msgpack_object *list, const char *name)
{
    for (size_t i = 0; i < tree_count(list); i++)
        if (string_is(tree_get(tree_at(list, i), "name"), name))
            return tree_at(list, i);
    return NULL;
}

msgpack_object *model_find_input(const struct model *model, const char *name)
{
    msgpack_object *input = find_named(tree_get(&model->document, "inputs"), name);
    return input ? input : find_named(tree_get(&model->document, "optional_inputs"), name);
}

bool model_defines(const struct model *model, const char *name)
{
    const msgpack_object *nodes = tree_get(&model->document, "nodes");
    for (size_t i = 0; i < tree_count(nodes); i++) {
        const msgpack_object *outputs = tree_get(tree_at(nodes, i), "outputs");
        for (size_t j = 0; j < tree_count(outputs); j++)
            if (string_is(tree_at(outputs, j), name))
                return true;
    }
    return false;
}

// A tensor's name, and the node or constant that makes it.
struct source {
    msgpack_object_str name;
    size_t maker;
};

// Makers are numbered: the nodes, then the constants.
struct cut {
    const msgpack_object *nodes, *constants;
    struct source *sources;
    size_t source_count;
    bool *needed;
    size_t *pending, pending_count;
};

static int compare_sources(const void *first, const void *second)
{
    const struct source *a = first, *b = second;
    if (a->name.size != b->name.size)
        return a->name.size < b->name.size ? -1 : 1;
    return memcmp(a->name.ptr, b->name.ptr, a->name.size);
}

static bool is_name(const msgpack_object *value)
{
    return value && value->type == MSGPACK_OBJECT_STR && value->via.str.size > 0;
}

static void add_source(struct cut *cut, const msgpack_object *name, size_t maker)
{
    if (is_name(name))
        cut->sources[cut->source_count++] = (struct source){name->via.str, maker};
}

static bool index_sources(struct tree *tree, struct cut *cut)
{
    size_t nodes = tree_count(cut->nodes), constants = tree_count(cut->constants);
    size_t names = constants;
    for (size_t i = 0; i < nodes; i++)
        names += tree_count(tree_get(tree_at(cut->nodes, i), "outputs"));
    cut->sources = tree_alloc(tree, names, sizeof *cut->sources);
    cut->needed = tree_alloc(tree, nodes + constants, sizeof *cut->needed);
    cut->pending = tree_alloc(tree, nodes + constants, sizeof *cut->pending);
    if (!cut->sources || !cut->needed || !cut->pending)
        return false;
    memset(cut->needed, 0, (nodes + constants) * sizeof *cut->needed);
    for (size_t i = 0; i < nodes; i++) {
        const msgpack_object *outputs = tree_get(tree_at(cut->nodes, i), "outputs");
        for (size_t j = 0; j < tree_count(outputs); j++)
            add_source(cut, tree_at(outputs, j), i);
    }
    for (size_t i = 0; i < constants; i++)
        add_source(cut, tree_get(tree_at(cut->constants, i), "name"), nodes + i);
    qsort(cut->sources, cut->source_count, sizeof *cut->sources, compare_sources);
    return true;
}

// Marks every maker of the name, so that the daemon still sees a name that is defined twice.
static bool need(struct cut *cut, const msgpack_object *name)
{
    if (!is_name(name))
        return false;
    const struct source key = {name->via.str, 0}, *end = cut->sources + cut->source_count;
    const struct source *at =
        bsearch(&key, cut->sources, cut->source_count, sizeof key, compare_sources);
    if (!at)
        return false;
    while (at > cut->sources && compare_sources(at - 1, &key) == 0)
        at--;
    for (; at < end && compare_sources(at, &key) == 0; at++) {
        if (!cut->needed[at->maker])
            cut->pending[cut->pending_count++] = at->maker;
        cut->needed[at->maker] = true;
    }
    return true;
}

static void need_producers(struct cut *cut)
{
    while (cut->pending_count) {
        const msgpack_object *node = tree_at(cut->nodes, cut->pending[--cut->pending_count]);
        const msgpack_object *inputs = tree_get(node, "inputs");
        for (size_t i = 0; i < tree_count(inputs); i++)
            need(cut, tree_at(inputs, i));
    }
}

static msgpack_object filter(struct tree *tree, const msgpack_object *list, const bool *keep)
{
    msgpack_object kept = tree_array(tree, tree_count(list));
    for (size_t i = 0; i < tree_count(list); i++)
        if (keep[i])
            tree_push(&kept, *tree_at(list, i));
    return kept;
}

static bool refuse_name(struct model *model, const struct cut *cut, const char *name,
                        struct error *error)
{
    for (size_t i = 0; i < tree_count(cut->nodes); i++) {
        const msgpack_object *node = tree_at(cut->nodes, i);
        if (string_is(tree_get(node, "name"), name))
            return fail(error, ERROR_INVALID_GRAPH, "'%s' is a node; name its output, '%s'", name,
                        tree_to_string(&model->tree, tree_at(tree_get(node, "outputs"), 0)));
    }
    return fail(error, ERROR_INVALID_GRAPH, "the graph has no tensor named '%s' to cut at", name);
}

bool model_cut(struct model *model, const char *const *names, size_t count, struct error *error)
{
    struct tree *tree = &model->tree;
    struct cut cut = {.nodes = tree_get(&model->document, "nodes"),
                      .constants = tree_get(&model->document, "constants")};
    if (!index_sources(tree, &cut))
        return tree_check(tree, error);
    msgpack_object outputs = tree_array(tree, count);
    for (size_t i = 0; i < count; i++) {
        msgpack_object name = tree_string(tree_copy(tree, names[i], strlen(names[i])));
        if (!need(&cut, &name) && !model_find_input(model, names[i]))
            return refuse_name(model, &cut, names[i], error);
        tree_push(&outputs, name);
    }
    need_producers(&cut);
    msgpack_object nodes = filter(tree, cut.nodes, cut.needed);
    msgpack_object constants = filter(tree, cut.constants, cut.needed + tree_count(cut.nodes));
    model->document = tree_copy_map(tree, &model->document, 0);
    tree_set(tree, &model->document, "nodes", nodes);
    tree_set(tree, &model->document, "constants", constants);
    tree_set(tree, &model->document, "outputs", outputs);
    return tree_check(tree, error);
}

// A copy of the list without the item `except`, and with room for one more.
static msgpack_object copy_list(struct tree *tree, const msgpack_object *list,
                                const msgpack_object *except)
{
    msgpack_object copy = tree_array(tree, tree_count(list) + 1);
    for (size_t i = 0; i < tree_count(list); i++)
        if (tree_at(list, i) != except)
            tree_push(&copy, *tree_at(list, i));
    return copy;
}

static msgpack_object constant_node(struct tree *tree, msgpack_object name, msgpack_object tensor)
{
    msgpack_object node = tree_map(tree, 3), outputs = tree_array(tree, 1),
                   attrs = tree_map(tree, 1);
    tree_push(&outputs, name);
    tree_add(&attrs, "value", tensor);
    tree_add(&node, "op", tree_string("Constant"));
    tree_add(&node, "outputs", outputs);
    tree_add(&node, "attrs", attrs);
    return node;
}

// As the last node, it outranks any default that an optional input has.
bool model_bind_constant(struct model *model, const char *name, const struct array *array,
                         struct error *error)
{
    struct tree *tree = &model->tree;
    const msgpack_object *input = model_find_input(model, name);
    if (!input)
        return fail(error, ERROR_BAD_REQUEST, "the graph has no input named '%s'", name);
    msgpack_object tensor = tree_map(tree, 0);
    if (!model_fill_constant(model, &tensor, array, error))
        return false;
    msgpack_object inputs = copy_list(tree, tree_get(&model->document, "inputs"), input);
    msgpack_object nodes = copy_list(tree, tree_get(&model->document, "nodes"), NULL);
    tree_push(&nodes, constant_node(tree, *tree_get(input, "name"), tensor));
    tree_set(tree, &model->document, "inputs", inputs);
    tree_set(tree, &model->document, "nodes", nodes);
    return tree_check(tree, error);
}
