#include "read/describe.h"

#include "read/edit.h"

static bool is_string(const msgpack_object *value)
{
    return value && value->type == MSGPACK_OBJECT_STR;
}

static void put_chars(struct message *reply, const char *key, const msgpack_object *string)
{
    put_text(reply, key, string->via.str.ptr, string->via.str.size);
}

// The document has not been validated, so only what has the right type is passed on.
static void put_port(struct message *reply, const msgpack_object *name, const msgpack_object *port)
{
    const msgpack_object *dtype = map_get(port, "dtype"), *shape = map_get(port, "shape");
    if (!is_string(name))
        return;
    open_map(reply, NULL);
    put_chars(reply, "name", name);
    if (is_string(dtype) && !string_is(dtype, "undefined"))
        put_chars(reply, "dtype", dtype);
    if (shape && shape->type == MSGPACK_OBJECT_ARRAY) {
        open_array(reply, "shape");
        for (size_t axis = 0; axis < tree_count(shape); axis++) {
            const msgpack_object *dimension = tree_at(shape, axis);
            if (is_string(dimension) && dimension->via.str.size)
                put_chars(reply, NULL, dimension);
            else
                put_int(reply, NULL, tree_to_int(dimension, -1));
        }
        close_nested(reply);
    }
    close_nested(reply);
}

static void put_inputs(struct message *reply, const struct model *model,
                       const msgpack_object *declared, const char *key)
{
    const msgpack_object *inputs = map_get(declared, key);
    open_array(reply, key);
    for (size_t i = 0; i < tree_count(inputs); i++)
        if (!model_has_dropped(model, tree_at(inputs, i)))
            put_port(reply, map_get(tree_at(inputs, i), "name"), tree_at(inputs, i));
    close_nested(reply);
}

static void index_ports(struct table *ports, const msgpack_object *list)
{
    for (size_t i = 0; i < tree_count(list); i++) {
        const msgpack_object *name = map_get(tree_at(list, i), "name");
        if (is_string(name))
            table_put(ports, name->via.str.ptr, name->via.str.size, tree_at(list, i));
    }
}

static void put_outputs(struct message *reply, const struct model *model,
                        const msgpack_object *declared)
{
    struct arena arena = {0};
    struct table ports = {.arena = &arena};
    index_ports(&ports, map_get(declared, "inputs"));
    index_ports(&ports, &model->declared_outputs);
    const msgpack_object *names = map_get(&model->document, "outputs");
    open_array(reply, "outputs");
    for (size_t i = 0; i < tree_count(names); i++) {
        const msgpack_object *name = tree_at(names, i);
        if (is_string(name))
            put_port(reply, name, table_get(&ports, name->via.str.ptr, name->via.str.size));
    }
    close_nested(reply);
    arena_free(&arena);
}

// The reader's keys are terminated.
static void put_metadata(struct message *reply, const char *key, const msgpack_object *map)
{
    open_map(reply, key);
    for (uint32_t i = 0; map->type == MSGPACK_OBJECT_MAP && i < map->via.map.size; i++) {
        const msgpack_object_kv *pair = &map->via.map.ptr[i];
        if (pair->val.type == MSGPACK_OBJECT_MAP)
            put_metadata(reply, pair->key.via.str.ptr, &pair->val);
        else if (is_string(&pair->val))
            put_chars(reply, pair->key.via.str.ptr, &pair->val);
        else
            put_object(reply, pair->key.via.str.ptr, &pair->val);
    }
    close_nested(reply);
}

void model_describe(const struct model *model, const msgpack_object *declared,
                    struct message *reply)
{
    open_map(reply, "model");
    put_inputs(reply, model, declared, "inputs");
    put_inputs(reply, model, declared, "optional_inputs");
    put_outputs(reply, model, declared);
    put_metadata(reply, "metadata", &model->metadata);
    close_nested(reply);
}
