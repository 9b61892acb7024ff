#include "daemon/helper/canonical.h"

#include "ops/input_shapes.h"
#include "proto/message.h"

#include <stdlib.h>
#include <string.h>

// `among` is NULL for all of them, or else a map whose keys name those wanted.
static void list_inputs(struct model *model, const char *key, const msgpack_object *among,
                        value_list *inputs)
{
    const msgpack_object *list = tree_get(&model->document, key);
    for (size_t i = 0; i < tree_count(list); i++) {
        const char *name = tree_text(&model->tree, tree_at(list, i), "name");
        if (among && !map_get(among, name))
            continue;
        struct value *input = arena_new(&model->arena, struct value, 1);
        *input = (struct value){.name = name, .input = tree_at(list, i)};
        list_push(&model->arena, inputs, input);
    }
}

// False too for a fault in them, which lowering reports.
static bool settle_inputs(struct model *model, const msgpack_object *shapes, value_list *inputs)
{
    list_inputs(model, "inputs", NULL, inputs);
    if (shapes)
        list_inputs(model, "optional_inputs", shapes, inputs);
    struct error ignored;
    return fix_input_shapes(&model->arena, inputs, shapes, &(name_list){0}, &ignored) &&
           !has_open_inputs(inputs);
}

static int by_key(const void *a, const void *b)
{
    const msgpack_object_str *first = &((const msgpack_object_kv *)a)->key.via.str;
    const msgpack_object_str *second = &((const msgpack_object_kv *)b)->key.via.str;
    if (first->size != second->size)
        return first->size < second->size ? -1 : 1;
    return memcmp(first->ptr, second->ptr, first->size);
}

static msgpack_object sorted(struct tree *tree, const msgpack_object *map)
{
    msgpack_object copy = tree_copy_map(tree, map, 0);
    if (copy.via.map.size)
        qsort(copy.via.map.ptr, copy.via.map.size, sizeof *copy.via.map.ptr, by_key);
    return copy;
}

static void add_shapes(struct model *model, const msgpack_object *given, msgpack_object *request)
{
    value_list inputs = {0};
    if (!settle_inputs(model, given, &inputs)) {
        if (given && given->type != MSGPACK_OBJECT_MAP)
            tree_add(request, "shapes", *given);
        else if (given && given->via.map.size)
            tree_add(request, "shapes", sorted(&model->tree, given));
        return;
    }
    msgpack_object shapes = tree_map(&model->tree, (size_t)inputs.count);
    list_each (input, &inputs)
        tree_add(&shapes, (*input)->name,
                 tree_ints(&model->tree, (*input)->shape.dims, (size_t)(*input)->shape.rank));
    tree_add(request, "shapes", shapes);
}

// A value's dtype can only be its input's.
static msgpack_object plain_values(struct tree *tree, const msgpack_object *given)
{
    static const char *const keys[] = {"shape", "data", "buffer", "offset", NULL};
    msgpack_object values = sorted(tree, given);
    for (uint32_t i = 0; i < values.via.map.size; i++) {
        msgpack_object *value = &values.via.map.ptr[i].val, plain = tree_map(tree, 4);
        for (const char *const *key = keys; *key; key++)
            if (map_get(value, *key))
                tree_add(&plain, *key, *map_get(value, *key));
        *value = plain;
    }
    return values;
}

msgpack_object canonical_request(struct model *model, const msgpack_object *request,
                                 const msgpack_object *state)
{
    msgpack_object canonical = tree_map(&model->tree, 6);
    tree_add(&canonical, "file", tree_int(model->format));
    add_shapes(model, map_get(request, "shapes"), &canonical);
    if (tree_get(&model->document, "outputs"))
        tree_add(&canonical, "outputs", *tree_get(&model->document, "outputs"));
    if (map_get(request, "values") && map_get(request, "values")->via.map.size)
        tree_add(&canonical, "values", plain_values(&model->tree, map_get(request, "values")));
    if (state)
        tree_add(&canonical, "state", sorted(&model->tree, state));
    if (model->frames.type == MSGPACK_OBJECT_MAP)
        tree_add(&canonical, "frames", model->frames);
    return canonical;
}

struct digest canonical_digest(const msgpack_object *canonical)
{
    const msgpack_object *values = map_get(canonical, "values");
    for (uint32_t i = 0; values && i < values->via.map.size; i++)
        if (map_get(&values->via.map.ptr[i].val, "buffer"))
            return (struct digest){{0}};
    struct message message = {0};
    message_start(&message);
    put_entries(&message, canonical);
    struct digest digest =
        message_finish(&message) ? digest_of(message.bytes, message.size) : (struct digest){{0}};
    message_free(&message);
    return digest;
}
