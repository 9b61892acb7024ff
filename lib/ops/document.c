#include "ops/document.h"

#include "base/table.h"
#include "ops/attributes.h"
#include "ops/fields.h"
#include "ops/operator.h"
#include "ops/order.h"
#include "proto/subgraph.h"

#include <inttypes.h>
#include <string.h>

// Of one graph: the document, or a subgraph.
struct reader {
    struct document *document;
    const struct lower_request *request;
    struct reader *outer;
    struct operation *owner; // of a subgraph
    int depth;
    int *nodes; // how many all readers have met
    struct arena *arena;
    struct error *error;
    struct table values, fed; // by name; `fed` holds the entries of the load's `shapes`
    operation_list all;
};

bool fail_at(struct error *error, const struct operation *operation)
{
    return fail_in(error, "node '%.200s' (%.100s)", operation->origin.name, operation->origin.op);
}

static struct value *new_value(struct reader *reader, const char *name)
{
    struct value *value = arena_new(reader->arena, struct value, 1);
    value->name = name;
    value->depth = reader->depth;
    return value;
}

static struct value *define(struct reader *reader, const char *name)
{
    if (table_get(&reader->values, name, strlen(name))) {
        fail(reader->error, ERROR_INVALID_GRAPH, "the name '%.200s' is defined twice", name);
        return NULL;
    }
    struct value *value = new_value(reader, name);
    table_put(&reader->values, name, strlen(name), value);
    return value;
}

// As in ONNX Runtime, the last constant of a name holds, unless an input of that name is fed.
static struct value *define_constant(struct reader *reader, const char *name)
{
    const struct value *earlier = table_get(&reader->values, name, strlen(name));
    if (earlier && !earlier->allows_constant)
        return define(reader, name);
    struct value *value = new_value(reader, name);
    value->allows_constant = true;
    if (!earlier || !earlier->input)
        table_put(&reader->values, name, strlen(name), value);
    return value;
}

static struct value *look_up(struct reader *reader, const char *name)
{
    struct value *value = table_get(&reader->values, name, strlen(name));
    for (const struct reader *scope = reader->outer; scope && !value; scope = scope->outer)
        value = table_get(&scope->values, name, strlen(name));
    if (!value)
        fail(reader->error, ERROR_INVALID_GRAPH,
             "'%.200s' is not an input, a constant or the output of a node", name);
    return value;
}

static const char *read_entry_name(struct reader *reader, const msgpack_object *entry,
                                   const char *const *keys)
{
    return check_keys(entry, keys, reader->error)
               ? read_string(reader->arena, map_get(entry, "name"), "'name'", reader->error)
               : NULL;
}

static const char *const input_keys[] = {"name", "dtype", "shape", NULL};

static struct value *add_input(struct reader *reader, const msgpack_object *entry, const char *name)
{
    struct value *input = define(reader, name);
    if (input) {
        input->input = entry;
        list_push(reader->arena, &reader->document->inputs, input);
    }
    return input;
}

static bool read_input(struct reader *reader, const msgpack_object *entry)
{
    const char *name = read_entry_name(reader, entry, input_keys);
    if (name && !*name)
        return fail(reader->error, ERROR_INVALID_GRAPH, "'name' is empty");
    return name && add_input(reader, entry, name);
}

// It exists only in a load that gives its shape.
static bool read_optional_input(struct reader *reader, const msgpack_object *entry)
{
    const char *name = read_entry_name(reader, entry, input_keys);
    if (!name || !table_get(&reader->fed, name, strlen(name)))
        return name;
    table_put(&reader->fed, name, strlen(name), NULL); // in case it is listed again
    struct value *input = add_input(reader, entry, name);
    if (input)
        input->allows_constant = true;
    return input;
}

static bool read_constant(struct reader *reader, const msgpack_object *entry)
{
    static const char *const keys[] = {"name",   "dtype",  "shape", "data",
                                       "buffer", "offset", "file",  NULL};
    const char *name = read_entry_name(reader, entry, keys);
    struct value *constant = name ? define_constant(reader, name) : NULL;
    if (constant) {
        constant->constant = entry;
        list_push(reader->arena, &reader->document->constants, constant);
    }
    return constant;
}

static bool read_entries(struct reader *reader, const msgpack_object *root, const char *key,
                         bool (*read)(struct reader *, const msgpack_object *))
{
    msgpack_object_array entries;
    if (!read_list(root, key, &entries, reader->error))
        return false;
    for (uint32_t i = 0; i < entries.size; i++)
        if (!read(reader, &entries.ptr[i]))
            return fail_in(reader->error, "%s[%u]", key, i);
    return true;
}

static bool read_leaves(struct reader *reader)
{
    const msgpack_object *root = reader->request->document, *shapes = reader->request->shapes;
    for (uint32_t i = 0; shapes && shapes->type == MSGPACK_OBJECT_MAP && i < shapes->via.map.size;
         i++) {
        msgpack_object_kv *entry = &shapes->via.map.ptr[i];
        table_put(&reader->fed, entry->key.via.str.ptr, entry->key.via.str.size, entry);
    }
    return read_entries(reader, root, "inputs", read_input) &&
           read_entries(reader, root, "optional_inputs", read_optional_input) &&
           read_entries(reader, root, "constants", read_constant);
}

// Passes each name of a list to `resolve`. An empty name gives NULL.
static bool read_names(struct reader *reader, const msgpack_object *map, const char *key,
                       struct value *(*resolve)(struct reader *, const char *), value_list *values)
{
    msgpack_object_array names;
    if (!read_list(map, key, &names, reader->error))
        return false;
    for (uint32_t i = 0; i < names.size; i++) {
        const char *name = read_string(reader->arena, &names.ptr[i], "a name", reader->error);
        struct value *value = name && *name ? resolve(reader, name) : NULL;
        if (!name || (*name && !value))
            return fail_in(reader->error, "%s[%u]", key, i);
        list_push(reader->arena, values, value);
    }
    return true;
}

// A node without a name goes by that of its first output.
static bool read_origin(struct reader *reader, const msgpack_object *entry, struct origin *origin)
{
    const msgpack_object *name = map_get(entry, "name"), *outputs = map_get(entry, "outputs");
    if ((!name || string_is(name, "")) && outputs && outputs->type == MSGPACK_OBJECT_ARRAY &&
        outputs->via.array.size && outputs->via.array.ptr->type == MSGPACK_OBJECT_STR)
        name = outputs->via.array.ptr;
    origin->op = read_string(reader->arena, map_get(entry, "op"), "'op'", reader->error);
    origin->name = name ? read_string(reader->arena, name, "'name'", reader->error) : "";
    return origin->op && origin->name;
}

static bool read_operation(struct reader *reader, const msgpack_object *entry, uint32_t place)
{
    static const char *const keys[] = {"op", "name", "inputs", "outputs", "attrs", NULL};
    struct operation *operation = arena_new(reader->arena, struct operation, 1);
    list_push(reader->arena, &reader->all, operation);
    operation->origin.number = ++*reader->nodes;
    operation->origin.place = reader->owner ? reader->owner->origin.place : (int)place;
    if (!check_keys(entry, keys, reader->error) || !read_origin(reader, entry, &operation->origin))
        return fail_in(reader->error, "nodes[%u]", place);
    if (!*operation->origin.name)
        operation->origin.name = arena_printf(reader->arena, "#%u", place);
    bool is_constant = strcmp(operation->origin.op, "Constant") == 0;
    if (!read_attributes(reader->arena, map_get(entry, "attrs"), operation, reader->error) ||
        !read_names(reader, entry, "outputs", is_constant ? define_constant : define,
                    &operation->outputs))
        return fail_at(reader->error, operation);
    list_each (output, &operation->outputs)
        if (*output)
            (*output)->producer = operation;
    return true;
}

static bool read_subgraph(struct reader *outer, struct operation *owner,
                          const msgpack_object_kv *attribute);

static bool read_subgraphs(struct reader *reader, struct operation *operation)
{
    const msgpack_object *attributes = operation->attributes;
    for (uint32_t i = 0; attributes && i < attributes->via.map.size; i++) {
        const msgpack_object_kv *attribute = &attributes->via.map.ptr[i];
        if (is_subgraph(&attribute->val) && !read_subgraph(reader, operation, attribute))
            return false;
    }
    return true;
}

static bool read_operations(struct reader *reader, const msgpack_object *graph)
{
    msgpack_object_array entries;
    if (!read_list(graph, "nodes", &entries, reader->error))
        return false;
    int64_t count = (int64_t)*reader->nodes + entries.size, limit = reader->request->max_nodes;
    if (limit && count > limit)
        return fail(reader->error, ERROR_LIMIT_EXCEEDED,
                    "the graph has %s%" PRId64 " nodes, and the limit is %" PRId64,
                    reader->outer ? "at least " : "", count, limit);
    for (uint32_t i = 0; i < entries.size; i++)
        if (!read_operation(reader, &entries.ptr[i], i))
            return false;
    for (uint32_t i = 0; i < entries.size; i++) {
        struct operation *operation = reader->all.items[i];
        if (!read_names(reader, &entries.ptr[i], "inputs", look_up, &operation->inputs) ||
            !read_subgraphs(reader, operation))
            return fail_at(reader->error, operation);
    }
    return true;
}

static bool all_are_named(const value_list *values, const char *kind, struct error *error)
{
    list_each (value, values)
        if (!*value)
            return fail(error, ERROR_INVALID_GRAPH, "an %s's name is empty", kind);
    return true;
}

static bool order(const struct reader *reader, const value_list *outputs, operation_list *live)
{
    struct unordered graph = {&reader->all, outputs, reader->owner, reader->depth};
    return order_operations(reader->arena, graph, live, reader->error);
}

// An output that is listed twice is one port.
static bool read_outputs(struct reader *reader, const msgpack_object *root)
{
    value_list listed = {0};
    if (!read_names(reader, root, "outputs", look_up, &listed) ||
        !all_are_named(&listed, "output", reader->error))
        return false;
    list_each (output, &listed) {
        if (!(*output)->is_output)
            list_push(reader->arena, &reader->document->outputs, *output);
        (*output)->is_output = true;
    }
    return listed.count || fail(reader->error, ERROR_INVALID_GRAPH, "the graph has no outputs");
}

static bool read_subgraph(struct reader *outer, struct operation *owner,
                          const msgpack_object_kv *attribute)
{
    static const char *const keys[] = {"inputs", "nodes", "outputs", NULL};
    const msgpack_object *graph = &attribute->val;
    struct error *error = outer->error;
    struct subgraph subgraph = {.attribute =
                                    read_string(outer->arena, &attribute->key, "a key", error)};
    struct reader reader = {outer->document,
                            outer->request,
                            outer,
                            owner,
                            outer->depth + 1,
                            outer->nodes,
                            outer->arena,
                            error,
                            .values.arena = outer->arena};
    if (!subgraph.attribute)
        return false;
    if (!check_keys(graph, keys, error) ||
        !read_names(&reader, graph, "inputs", define, &subgraph.inputs) ||
        !all_are_named(&subgraph.inputs, "input", error) || !read_operations(&reader, graph) ||
        !read_names(&reader, graph, "outputs", look_up, &subgraph.outputs) ||
        !all_are_named(&subgraph.outputs, "output", error) ||
        !order(&reader, &subgraph.outputs, &subgraph.operations))
        return fail_in(error, "%.100s", subgraph.attribute);
    list_push(outer->arena, &owner->subgraphs, subgraph);
    return true;
}

const struct subgraph *find_subgraph(const struct operation *operation, const char *attribute)
{
    list_each (subgraph, &operation->subgraphs)
        if (strcmp(subgraph->attribute, attribute) == 0)
            return subgraph;
    return NULL;
}

static void list_with_nested(struct arena *arena, const operation_list *operations,
                             operation_list *all)
{
    list_each (operation, operations) {
        list_push(arena, all, *operation);
        list_each (subgraph, &(*operation)->subgraphs)
            list_with_nested(arena, &subgraph->operations, all);
    }
}

static bool read_opset(const msgpack_object *root, int *opset, struct error *error)
{
    const msgpack_object *given = map_get(root, "opset");
    int64_t number = DEFAULT_OPSET;
    if (given && (!as_int(given, &number) || number < 1))
        return fail(error, ERROR_INVALID_GRAPH, "'opset' must be a positive integer");
    if (number > NEWEST_OPSET)
        return fail(error, ERROR_UNSUPPORTED,
                    "opset %" PRId64 " is not supported; export the model at opset %d or below",
                    number, NEWEST_OPSET);
    *opset = (int)number;
    return true;
}

bool document_read(struct document *document, struct arena *arena,
                   const struct lower_request *request, struct error *error)
{
    static const char *const keys[] = {"opset",   "inputs", "optional_inputs", "constants", "nodes",
                                       "outputs", NULL};
    struct reader reader = {.document = document,
                            .request = request,
                            .nodes = &(int){0},

                            .arena = arena,
                            .error = error,
                            .values.arena = arena,
                            .fed.arena = arena};
    const msgpack_object *root = request->document;
    *document = (struct document){0};
    if (!check_keys(root, keys, error))
        return fail_in(error, "the graph");
    if (!read_opset(root, &document->opset, error) || !read_leaves(&reader) ||
        !read_operations(&reader, root) || !read_outputs(&reader, root) ||
        !order(&reader, &document->outputs, &document->operations))
        return false;
    list_with_nested(arena, &document->operations, &document->with_nested);
    return true;
}
