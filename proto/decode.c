#include "proto/decode.h"

#include "base/util.h"
#include "proto/scan.h"

#include <stdlib.h>
#include <string.h>

enum { FEW_KEYS = 16 };

static int compare_keys(const void *left, const void *right)
{
    const msgpack_object_str *a = &((const msgpack_object_kv *)left)->key.via.str;
    const msgpack_object_str *b = &((const msgpack_object_kv *)right)->key.via.str;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return a->size ? memcmp(a->ptr, b->ptr, a->size) : 0;
}

static bool check_keys(const msgpack_object_map *map, struct error *error)
{
    if (map->size < 2)
        return true;
    msgpack_object_kv few[FEW_KEYS];
    msgpack_object_kv *sorted = map->size <= FEW_KEYS ? few : calloc(map->size, sizeof *sorted);
    if (!sorted)
        return fail(error, ERROR_LIMIT_EXCEEDED, "out of memory while decoding");
    memcpy(sorted, map->ptr, map->size * sizeof *sorted);
    qsort(sorted, map->size, sizeof *sorted, compare_keys);
    bool ok = true;
    for (uint32_t i = 1; ok && i < map->size; i++)
        if (compare_keys(&sorted[i - 1], &sorted[i]) == 0)
            ok = fail(error, ERROR_BAD_REQUEST, "duplicate key \"%.*s\"",
                      STRING_ARGS(&sorted[i].key));
    if (sorted != few)
        free(sorted);
    return ok;
}

// The scan has bounded the depth, and found every key to be a string.
static bool check_maps(const msgpack_object *object, struct error *error)
{
    if (object->type == MSGPACK_OBJECT_ARRAY)
        for (uint32_t i = 0; i < object->via.array.size; i++)
            if (!check_maps(&object->via.array.ptr[i], error))
                return false;
    if (object->type != MSGPACK_OBJECT_MAP)
        return true;
    for (uint32_t i = 0; i < object->via.map.size; i++)
        if (!check_maps(&object->via.map.ptr[i].val, error))
            return false;
    return check_keys(&object->via.map, error);
}

struct cursor {
    const char *bytes;
    size_t size, offset;
    msgpack_zone *zone;
};

static bool unpack_by_items(struct cursor *at, msgpack_object *value, int depth)
{
    bool is_map;
    uint32_t count;
    if (at->offset >= at->size || depth > SCAN_MAX_DEPTH)
        return false;
    size_t head = scan_container(at->bytes + at->offset, at->size - at->offset, &is_map, &count);
    if (!head)
        return msgpack_unpack(at->bytes, at->size, &at->offset, at->zone, value) >
               MSGPACK_UNPACK_CONTINUE;
    at->offset += head;
    size_t item_size = is_map ? sizeof(msgpack_object_kv) : sizeof(msgpack_object);
    void *items = msgpack_zone_malloc(at->zone, count * item_size);
    *value = is_map ? (msgpack_object){MSGPACK_OBJECT_MAP, {.map = {count, items}}}
                    : (msgpack_object){MSGPACK_OBJECT_ARRAY, {.array = {count, items}}};
    bool ok = items;
    for (uint32_t i = 0; ok && i < count; i++)
        ok = is_map ? unpack_by_items(at, &value->via.map.ptr[i].key, depth + 1) &&
                          unpack_by_items(at, &value->via.map.ptr[i].val, depth + 1)
                    : unpack_by_items(at, &value->via.array.ptr[i], depth + 1);
    return ok;
}

// msgpack-c's stack holds 32 levels, and it reports more as a lack of memory.
bool decode_trusted(const void *bytes, size_t size, msgpack_zone *zone, msgpack_object *value)
{
    msgpack_unpack_return result = msgpack_unpack(bytes, size, NULL, zone, value);
    return result == MSGPACK_UNPACK_NOMEM_ERROR
               ? unpack_by_items(&(struct cursor){bytes, size, 0, zone}, value, 0)
               : result == MSGPACK_UNPACK_SUCCESS;
}

bool decode_map(struct decoded *decoded, const void *bytes, size_t size, int max_depth,
                struct error *error)
{
    decoded->root = (msgpack_object){0};
    struct scan scan = {.size = size, .max_depth = max_depth};
    if (!scan_advance(&scan, bytes, size, error))
        return false;
    if (decoded->zone)
        msgpack_zone_clear(decoded->zone);
    else
        decoded->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    msgpack_object root;
    if (!decoded->zone || !decode_trusted(bytes, size, decoded->zone, &root))
        return fail(error, ERROR_LIMIT_EXCEEDED, "out of memory while decoding");
    decoded->root = root;
    return check_maps(&root, error);
}

void decoded_free(struct decoded *decoded)
{
    if (decoded->zone)
        msgpack_zone_free(decoded->zone);
    *decoded = (struct decoded){0};
}

const msgpack_object *map_get(const msgpack_object *map, const char *key)
{
    if (!map || map->type != MSGPACK_OBJECT_MAP)
        return NULL;
    for (uint32_t i = 0; i < map->via.map.size; i++)
        if (string_is(&map->via.map.ptr[i].key, key))
            return &map->via.map.ptr[i].val;
    return NULL;
}

bool string_is(const msgpack_object *object, const char *string)
{
    size_t length = strlen(string);
    return object && object->type == MSGPACK_OBJECT_STR && object->via.str.size == length &&
           (length == 0 || memcmp(object->via.str.ptr, string, length) == 0);
}

bool as_int(const msgpack_object *object, int64_t *value)
{
    if (!object)
        return false;
    bool fits = object->type == MSGPACK_OBJECT_NEGATIVE_INTEGER ||
                (object->type == MSGPACK_OBJECT_POSITIVE_INTEGER && object->via.u64 <= INT64_MAX);
    if (fits)
        *value = object->via.i64;
    return fits;
}

bool as_number(const msgpack_object *object, double *value)
{
    switch (object ? object->type : MSGPACK_OBJECT_NIL) {
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        *value = (double)object->via.u64;
        return true;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        *value = (double)object->via.i64;
        return true;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        *value = object->via.f64;
        return true;
    default:
        return false;
    }
}

bool as_bool(const msgpack_object *object, bool *value)
{
    if (!object || object->type != MSGPACK_OBJECT_BOOLEAN)
        return false;
    *value = object->via.boolean;
    return true;
}

bool as_string(const msgpack_object *object, char *string, size_t capacity)
{
    if (!object || object->type != MSGPACK_OBJECT_STR || object->via.str.size >= capacity)
        return false;
    size_t length = object->via.str.size;
    if (length && memchr(object->via.str.ptr, '\0', length))
        return false;
    if (length)
        memcpy(string, object->via.str.ptr, length);
    string[length] = '\0';
    return true;
}

int64_t map_int(const msgpack_object *map, const char *key, int64_t fallback)
{
    as_int(map_get(map, key), &fallback);
    return fallback;
}

bool error_from_map(const msgpack_object *map, struct error *error)
{
    char name[32] = "";
    as_string(map_get(map, "code"), name, sizeof name);
    const msgpack_object *message = map_get(map, "message");
    if (!message || message->type != MSGPACK_OBJECT_STR)
        return fail(error, error_code_from_name(name), "an error with no message");
    return fail(error, error_code_from_name(name), "%.*s",
                (int)min64(message->via.str.size, ERROR_MESSAGE_SIZE), message->via.str.ptr);
}

static int index_among(const msgpack_object *string, const char *const *choices)
{
    for (int i = 0; choices[i]; i++)
        if (string_is(string, choices[i]))
            return i;
    return -1;
}

bool refuse_other_keys(const msgpack_object *map, const char *const *keys, struct error *error)
{
    for (uint32_t i = 0; i < map->via.map.size; i++) {
        const msgpack_object *key = &map->via.map.ptr[i].key;
        if (index_among(key, keys) < 0)
            return fail(error, ERROR_BAD_REQUEST, "unknown key \"%.*s\"", STRING_ARGS(key));
    }
    return true;
}

bool optional_choice(const msgpack_object *map, const char *key, const char *const *choices,
                     int *index, struct error *error)
{
    const msgpack_object *object = map_get(map, key);
    if (!object || (*index = index_among(object, choices)) >= 0)
        return true;
    fail(error, ERROR_BAD_REQUEST, "\"%s\" must be \"%s\"", key, choices[0]);
    for (int i = 1; choices[i]; i++)
        fail(error, error->code, "%s or \"%s\"", error->message, choices[i]);
    if (object->type == MSGPACK_OBJECT_STR)
        fail(error, error->code, "%s, not \"%.*s\"", error->message, STRING_ARGS(object));
    return false;
}
