#include "read/json.h"

#include "base/utf8.h"
#include "proto/scan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct reader {
    struct tree *tree;
    bool too_deep;
};

static msgpack_object convert(struct reader *reader, json_t *json, int depth);

static msgpack_object convert_object(struct reader *reader, json_t *json, int depth)
{
    msgpack_object map = tree_map(reader->tree, json_object_size(json));
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at)) {
        const char *key = json_object_iter_key(at);
        tree_add(&map, tree_copy(reader->tree, key, strlen(key)),
                 convert(reader, json_object_iter_value(at), depth + 1));
    }
    return map;
}

static msgpack_object convert_array(struct reader *reader, json_t *json, int depth)
{
    msgpack_object array = tree_array(reader->tree, json_array_size(json));
    for (size_t i = 0; i < json_array_size(json); i++)
        tree_push(&array, convert(reader, json_array_get(json, i), depth + 1));
    return array;
}

static msgpack_object convert(struct reader *reader, json_t *json, int depth)
{
    reader->too_deep |= depth > SCAN_MAX_DEPTH;
    switch (reader->too_deep ? JSON_NULL : json_typeof(json)) {
    case JSON_OBJECT:
        return convert_object(reader, json, depth);
    case JSON_ARRAY:
        return convert_array(reader, json, depth);
    case JSON_STRING:
        return tree_string(
            tree_copy(reader->tree, json_string_value(json), json_string_length(json)));
    case JSON_INTEGER:
        return tree_int(json_integer_value(json));
    case JSON_REAL:
        return tree_float(json_real_value(json));
    case JSON_TRUE:
    case JSON_FALSE:
        return tree_bool(json_is_true(json));
    default:
        return (msgpack_object){.type = MSGPACK_OBJECT_NIL};
    }
}

static bool refuse_syntax(const json_error_t *syntax, struct error *error)
{
    if (json_error_code(syntax) == json_error_stack_overflow)
        return fail_too_deep(error, SCAN_MAX_DEPTH);
    bool not_finite = strstr(syntax->text, "'NaN'") || strstr(syntax->text, "'Infinity'");
    return fail(error, ERROR_INVALID_GRAPH, "line %d, column %d: this is not valid JSON: %s%s",
                syntax->line, syntax->column, syntax->text,
                not_finite ? "; write \"nan\", \"inf\" or \"-inf\", with the quotes" : "");
}

bool json_parse(struct tree *tree, const void *bytes, size_t size, msgpack_object *value,
                struct error *error)
{
    char *text = utf8_from_file_bytes(bytes, size, error);
    if (!text)
        return false;
    json_error_t syntax;
    json_t *json = json_loads(text, JSON_REJECT_DUPLICATES, &syntax);
    free(text);
    if (!json)
        return refuse_syntax(&syntax, error);
    struct reader reader = {.tree = tree};
    *value = convert(&reader, json, 0);
    json_decref(json);
    if (reader.too_deep)
        return fail_too_deep(error, SCAN_MAX_DEPTH);
    return tree_check(tree, error);
}

static json_t *object_from_tree(const msgpack_object_map *map)
{
    json_t *object = json_object();
    for (size_t i = 0; i < map->size; i++) {
        json_t *key = json_from_tree(&map->ptr[i].key);
        json_object_set_new(object, json_string_value(key), json_from_tree(&map->ptr[i].val));
        json_decref(key);
    }
    return object;
}

static json_t *array_from_tree(const msgpack_object *items)
{
    json_t *array = json_array();
    for (size_t i = 0; i < tree_count(items); i++)
        json_array_append_new(array, json_from_tree(tree_at(items, i)));
    return array;
}

static json_t *or_null(json_t *json)
{
    return json ? json : json_null();
}

static json_t *real_from_tree(double value)
{
    if (isfinite(value))
        return json_real(value);
    return json_string(isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
}

json_t *json_from_tree(const msgpack_object *value)
{
    switch (value ? value->type : MSGPACK_OBJECT_NIL) {
    case MSGPACK_OBJECT_MAP:
        return object_from_tree(&value->via.map);
    case MSGPACK_OBJECT_ARRAY:
        return array_from_tree(value);
    case MSGPACK_OBJECT_STR:
        return or_null(json_stringn(value->via.str.ptr, value->via.str.size));
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return json_integer(tree_to_int(value, INT64_MAX));
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return real_from_tree(value->via.f64);
    case MSGPACK_OBJECT_BOOLEAN:
        return json_boolean(value->via.boolean);
    default:
        return json_null();
    }
}
