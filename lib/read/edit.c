#include "read/edit.h"

#include "read/scopes.h"

#include <limits.h>

static msgpack_object *find_named(const msgpack_object *list, const char *name)
{
    for (size_t i = 0; i < tree_count(list); i++)
        if (string_is(tree_get(tree_at(list, i), "name"), name))
            return tree_at(list, i);
    return NULL;
}

static msgpack_object *model_find_input(const struct model *model, const char *name)
{
    msgpack_object *input = find_named(tree_get(&model->document, "inputs"), name);
    return input ? input : find_named(tree_get(&model->document, "optional_inputs"), name);
}

static bool lists(const msgpack_object *map, const char *key, const char *name)
{
    const msgpack_object *names = tree_get(map, key);
    for (size_t i = 0; i < tree_count(names); i++)
        if (string_is(tree_at(names, i), name))
            return true;
    return false;
}

bool model_defines(const struct model *model, const char *name)
{
    const msgpack_object *nodes = tree_get(&model->document, "nodes");
    for (size_t i = 0; i < tree_count(nodes); i++)
        if (lists(tree_at(nodes, i), "outputs", name))
            return true;
    return false;
}

bool model_uses(const struct model *model, const char *name)
{
    const msgpack_object *nodes = tree_get(&model->document, "nodes");
    bool is_used = lists(&model->document, "outputs", name);
    struct arena arena = {0};
    for (size_t i = 0; i < tree_count(nodes) && !is_used; i++) {
        object_list reads = node_reads(&arena, tree_at(nodes, i));
        list_each (read, &reads)
            is_used |= string_is(*read, name);
    }
    arena_free(&arena);
    return is_used;
}

// The nodes and then the constants are numbered. A name has several makers where it is defined
// twice.
struct maker {
    size_t number;
    const struct maker *next;
};

struct cut {
    struct arena *arena;
    const msgpack_object *nodes, *constants;
    struct table makers; // by name
    bool *needed;
    LIST(size_t) pending;
};

static const struct maker *makers_of(const struct cut *cut, const msgpack_object *name)
{
    return name && name->type == MSGPACK_OBJECT_STR
               ? table_get(&cut->makers, name->via.str.ptr, name->via.str.size)
               : NULL;
}

static void add_maker(struct cut *cut, const msgpack_object *name, size_t number)
{
    struct maker maker = {number, makers_of(cut, name)};
    if (name && name->type == MSGPACK_OBJECT_STR && name->via.str.size)
        table_put(&cut->makers, name->via.str.ptr, name->via.str.size,
                  arena_copy(cut->arena, &maker, sizeof maker));
}

static struct cut start_cut(struct model *model)
{
    struct cut cut = {&model->arena, tree_get(&model->document, "nodes"),
                      tree_get(&model->document, "constants"), .makers.arena = &model->arena};
    size_t nodes = tree_count(cut.nodes), constants = tree_count(cut.constants);
    cut.needed = arena_new(cut.arena, bool, nodes + constants);
    for (size_t i = 0; i < nodes; i++) {
        const msgpack_object *outputs = tree_get(tree_at(cut.nodes, i), "outputs");
        for (size_t j = 0; j < tree_count(outputs); j++)
            add_maker(&cut, tree_at(outputs, j), i);
    }
    for (size_t i = 0; i < constants; i++)
        add_maker(&cut, tree_get(tree_at(cut.constants, i), "name"), nodes + i);
    return cut;
}

// Marks every maker of the name, so that lowering still sees one that is defined twice.
static bool need(struct cut *cut, const msgpack_object *name)
{
    const struct maker *first = makers_of(cut, name);
    for (const struct maker *maker = first; maker; maker = maker->next) {
        if (!cut->needed[maker->number])
            list_push(cut->arena, &cut->pending, maker->number);
        cut->needed[maker->number] = true;
    }
    return first;
}

static void need_producers(struct cut *cut)
{
    struct arena scratch = {0};
    while (cut->pending.count) {
        const msgpack_object *node = tree_at(cut->nodes, cut->pending.items[--cut->pending.count]);
        object_list reads = node_reads(&scratch, node);
        list_each (read, &reads)
            need(cut, *read);
    }
    arena_free(&scratch);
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

static msgpack_object finish_cut(struct model *model, struct cut *cut, msgpack_object outputs)
{
    struct tree *tree = &model->tree;
    need_producers(cut);
    msgpack_object document = tree_copy_map(tree, &model->document, 0);
    tree_set(tree, &document, "nodes", filter(tree, cut->nodes, cut->needed));
    tree_set(tree, &document, "constants",
             filter(tree, cut->constants, cut->needed + tree_count(cut->nodes)));
    tree_set(tree, &document, "outputs", outputs);
    return document;
}

static bool is_unusable(const msgpack_object *input)
{
    char name[32];
    return as_string(map_get(input, "dtype"), name, sizeof name) &&
           !dtype_from_name(name, &(enum dtype){0});
}

bool model_has_dropped(const struct model *model, const msgpack_object *input)
{
    char name[PATH_MAX];
    return is_unusable(input) && as_string(map_get(input, "name"), name, sizeof name) &&
           !model_find_input(model, name);
}

// An input that opfuse has no dtype for would be refused even where nothing reads it.
static void drop_unusable_inputs(struct model *model)
{
    struct tree *tree = &model->tree;
    const msgpack_object *inputs = tree_get(&model->document, "inputs");
    msgpack_object kept = tree_array(tree, tree_count(inputs));
    for (size_t i = 0; i < tree_count(inputs); i++)
        if (!is_unusable(tree_at(inputs, i)) ||
            model_uses(model, tree_text(tree, tree_at(inputs, i), "name")))
            tree_push(&kept, *tree_at(inputs, i));
    if (tree_count(&kept) < tree_count(inputs))
        tree_set(tree, &model->document, "inputs", kept);
}

bool model_cut(struct model *model, const msgpack_object *names, struct error *error)
{
    struct cut cut = start_cut(model);
    for (size_t i = 0; i < tree_count(names); i++) {
        const char *name = tree_to_string(&model->tree, tree_at(names, i));
        if (!need(&cut, tree_at(names, i)) && !model_find_input(model, name))
            return refuse_name(model, &cut, name, error);
    }
    model->document = finish_cut(model, &cut, *names);
    drop_unusable_inputs(model);
    return tree_check(&model->tree, error);
}

bool model_each_live_tensor(struct model *model, tensor_visitor *visit, struct error *error)
{
    const msgpack_object *outputs = tree_get(&model->document, "outputs");
    struct cut cut = start_cut(model);
    for (size_t i = 0; i < tree_count(outputs); i++)
        need(&cut, tree_at(outputs, i));
    need_producers(&cut);
    return model_each_tensor(model, cut.needed, visit, error);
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
bool model_bind_constant(struct model *model, const char *name, const msgpack_object *value,
                         struct error *error)
{
    struct tree *tree = &model->tree;
    const msgpack_object *input = model_find_input(model, name);
    if (!input)
        return fail(error, ERROR_BAD_REQUEST, "the graph has no input named '%s'", name);
    const char *dtype = tree_text(tree, input, "dtype");
    if (tree_get(value, "dtype") && !string_is(tree_get(value, "dtype"), dtype))
        return fail(error, ERROR_BAD_REQUEST, "the input '%s' takes %s, but its value is %s", name,
                    dtype, tree_text(tree, value, "dtype"));
    msgpack_object tensor = tree_copy_map(tree, value, 0);
    tree_set(tree, &tensor, "dtype", tree_string(dtype));
    msgpack_object inputs = copy_list(tree, tree_get(&model->document, "inputs"), input);
    msgpack_object nodes = copy_list(tree, tree_get(&model->document, "nodes"), NULL);
    tree_push(&nodes, constant_node(tree, *tree_get(input, "name"), tensor));
    model->document = tree_copy_map(tree, &model->document, 0);
    tree_set(tree, &model->document, "inputs", inputs);
    tree_set(tree, &model->document, "nodes", nodes);
    return tree_check(tree, error);
}
