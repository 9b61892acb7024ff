// Lets a test write a msgpack document as JSON.
#include "tests/tools/support/support.h"

#include <jansson.h>
#include <string.h>

static msgpack_object convert(json_t *json);

static msgpack_object convert_string(const char *bytes, size_t length)
{
    const char *copy = arena_string(test_arena(), bytes, length);
    return (msgpack_object){MSGPACK_OBJECT_STR, {.str = {(uint32_t)length, copy}}};
}

static msgpack_object convert_array(const json_t *json)
{
    uint32_t count = (uint32_t)json_array_size(json);
    msgpack_object *items = arena_new(test_arena(), msgpack_object, count);
    for (uint32_t i = 0; i < count; i++)
        items[i] = convert(json_array_get(json, i));
    return (msgpack_object){MSGPACK_OBJECT_ARRAY, {.array = {count, items}}};
}

static msgpack_object convert_object(json_t *json)
{
    msgpack_object_kv *pairs = arena_new(test_arena(), msgpack_object_kv, json_object_size(json));
    uint32_t count = 0;
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at)) {
        const char *key = json_object_iter_key(at);
        pairs[count].key = convert_string(key, strlen(key));
        pairs[count++].val = convert(json_object_iter_value(at));
    }
    return (msgpack_object){MSGPACK_OBJECT_MAP, {.map = {count, pairs}}};
}

static msgpack_object convert(json_t *json)
{
    switch (json_typeof(json)) {
    case JSON_OBJECT:
        return convert_object(json);
    case JSON_ARRAY:
        return convert_array(json);
    case JSON_STRING:
        return convert_string(json_string_value(json), json_string_length(json));
    case JSON_INTEGER:
        return (msgpack_object){json_integer_value(json) < 0 ? MSGPACK_OBJECT_NEGATIVE_INTEGER
                                                             : MSGPACK_OBJECT_POSITIVE_INTEGER,
                                {.i64 = json_integer_value(json)}};
    case JSON_REAL:
        return (msgpack_object){MSGPACK_OBJECT_FLOAT64, {.f64 = json_real_value(json)}};
    case JSON_TRUE:
    case JSON_FALSE:
        return (msgpack_object){MSGPACK_OBJECT_BOOLEAN, {.boolean = json_is_true(json)}};
    default:
        return (msgpack_object){.type = MSGPACK_OBJECT_NIL};
    }
}

const msgpack_object *test_document(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = arena_vprintf(test_arena(), format, args);
    va_end(args);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_error_t error;
    json_t *json = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    ck_assert_msg(json, "bad JSON at %d: %s: %.40s", error.position, error.text,
                  text + error.position);
    msgpack_object document = convert(json);
    json_decref(json);
    return arena_copy(test_arena(), &document, sizeof document);
}
