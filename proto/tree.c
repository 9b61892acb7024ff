#include "proto/tree.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#define SANITIZED true
#else
#define SANITIZED false
#endif

void tree_free(struct tree *tree)
{
    if (tree->zone)
        msgpack_zone_free(tree->zone);
    *tree = (struct tree){0};
}

// One block for each, so that the sanitizer sees an overrun.
static void *alloc_apart(struct tree *tree, size_t size)
{
    void *bytes = malloc(size ? size : 1);
    if (bytes && msgpack_zone_push_finalizer(tree->zone, free, bytes))
        return bytes;
    free(bytes);
    return NULL;
}

static void *alloc_aligned(struct tree *tree, size_t size)
{
    const size_t alignment = alignof(max_align_t);
    char *bytes = msgpack_zone_malloc_no_align(tree->zone, size + alignment);
    return bytes ? bytes + -(uintptr_t)bytes % alignment : NULL;
}

void *tree_alloc(struct tree *tree, size_t count, size_t size)
{
    if (!tree->zone)
        tree->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    size_t total;
    char *bytes = NULL;
    if (tree->zone && !__builtin_mul_overflow(count, size, &total) && total < SIZE_MAX / 4)
        bytes = SANITIZED ? alloc_apart(tree, total) : alloc_aligned(tree, total);
    tree->failed |= !bytes;
    return bytes;
}

const char *tree_copy(struct tree *tree, const char *bytes, size_t size)
{
    char *copy = tree_alloc(tree, size + 1, 1);
    if (!copy)
        return "";
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

bool tree_check(const struct tree *tree, struct error *error)
{
    return !tree->failed || fail(error, ERROR_INTERNAL, "out of memory");
}

msgpack_object tree_bool(bool value)
{
    return (msgpack_object){MSGPACK_OBJECT_BOOLEAN, {.boolean = value}};
}

msgpack_object tree_int(int64_t value)
{
    return (msgpack_object){value < 0 ? MSGPACK_OBJECT_NEGATIVE_INTEGER
                                      : MSGPACK_OBJECT_POSITIVE_INTEGER,
                            {.i64 = value}};
}

msgpack_object tree_float(double value)
{
    return (msgpack_object){MSGPACK_OBJECT_FLOAT64, {.f64 = value}};
}

msgpack_object tree_string(const char *string)
{
    return tree_chars(string, string ? strlen(string) : 0);
}

msgpack_object tree_chars(const char *bytes, size_t size)
{
    return (msgpack_object){MSGPACK_OBJECT_STR, {.str = {(uint32_t)size, size ? bytes : ""}}};
}

msgpack_object tree_bytes(const void *bytes, uint32_t size)
{
    return (msgpack_object){MSGPACK_OBJECT_BIN, {.bin = {size, size ? bytes : ""}}};
}

msgpack_object tree_strings(struct tree *tree, const char *const *strings, size_t count)
{
    msgpack_object array = tree_array(tree, count);
    for (size_t i = 0; i < count; i++)
        tree_push(&array, tree_string(strings[i]));
    return array;
}

msgpack_object tree_ints(struct tree *tree, const int64_t *values, size_t count)
{
    msgpack_object array = tree_array(tree, count);
    for (size_t i = 0; i < count; i++)
        tree_push(&array, tree_int(values[i]));
    return array;
}

msgpack_object tree_array(struct tree *tree, size_t capacity)
{
    msgpack_object *items = tree_alloc(tree, capacity, sizeof *items);
    return (msgpack_object){items ? MSGPACK_OBJECT_ARRAY : MSGPACK_OBJECT_NIL,
                            {.array = {0, items}}};
}

msgpack_object tree_map(struct tree *tree, size_t capacity)
{
    msgpack_object_kv *pairs = tree_alloc(tree, capacity, sizeof *pairs);
    return (msgpack_object){pairs ? MSGPACK_OBJECT_MAP : MSGPACK_OBJECT_NIL, {.map = {0, pairs}}};
}

void tree_push(msgpack_object *array, msgpack_object item)
{
    if (array->type == MSGPACK_OBJECT_ARRAY)
        array->via.array.ptr[array->via.array.size++] = item;
}

void tree_add(msgpack_object *map, const char *key, msgpack_object value)
{
    if (map->type == MSGPACK_OBJECT_MAP)
        map->via.map.ptr[map->via.map.size++] = (msgpack_object_kv){tree_string(key), value};
}

static msgpack_object_kv *find_pair(const msgpack_object *map, const char *key)
{
    if (!map || map->type != MSGPACK_OBJECT_MAP)
        return NULL;
    for (size_t i = 0; i < map->via.map.size; i++)
        if (string_is(&map->via.map.ptr[i].key, key))
            return &map->via.map.ptr[i];
    return NULL;
}

msgpack_object tree_copy_map(struct tree *tree, const msgpack_object *map, size_t room)
{
    size_t size = map->type == MSGPACK_OBJECT_MAP ? map->via.map.size : 0;
    msgpack_object copy = tree_map(tree, size + room);
    for (size_t i = 0; i < size && copy.type == MSGPACK_OBJECT_MAP; i++)
        copy.via.map.ptr[copy.via.map.size++] = map->via.map.ptr[i];
    return copy;
}

void tree_set(struct tree *tree, msgpack_object *map, const char *key, msgpack_object value)
{
    msgpack_object_kv *pair = find_pair(map, key);
    if (pair) {
        pair->val = value;
    } else if (map->type == MSGPACK_OBJECT_MAP) {
        *map = tree_copy_map(tree, map, 1);
        tree_add(map, key, value);
    }
}

void tree_remove(msgpack_object *map, const char *key)
{
    msgpack_object_kv *pair = find_pair(map, key);
    if (pair)
        *pair = map->via.map.ptr[--map->via.map.size];
}

msgpack_object *tree_get(const msgpack_object *map, const char *key)
{
    msgpack_object_kv *pair = find_pair(map, key);
    return pair ? &pair->val : NULL;
}

size_t tree_count(const msgpack_object *array)
{
    return array && array->type == MSGPACK_OBJECT_ARRAY ? array->via.array.size : 0;
}

msgpack_object *tree_at(const msgpack_object *array, size_t index)
{
    return index < tree_count(array) ? &array->via.array.ptr[index] : NULL;
}

int64_t tree_to_int(const msgpack_object *value, int64_t otherwise)
{
    as_int(value, &otherwise);
    return otherwise;
}

double tree_to_number(const msgpack_object *value)
{
    double number = 0;
    as_number(value, &number);
    return number;
}

const char *tree_to_string(struct tree *tree, const msgpack_object *value)
{
    if (!value || value->type != MSGPACK_OBJECT_STR)
        return "";
    return tree_copy(tree, value->via.str.ptr, value->via.str.size);
}

const char *tree_text(struct tree *tree, const msgpack_object *map, const char *key)
{
    return tree_to_string(tree, map_get(map, key));
}

bool tree_to_shape(const msgpack_object *value, struct shape *shape)
{
    if (!value || value->type != MSGPACK_OBJECT_ARRAY || tree_count(value) > MAX_DOCUMENT_RANK)
        return false;
    *shape = (struct shape){.rank = (int)tree_count(value)};
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = tree_to_int(tree_at(value, (size_t)axis), -1);
    return true;
}
