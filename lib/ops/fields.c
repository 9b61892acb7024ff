#include "ops/fields.h"

#include "proto/decode.h"

#include <math.h>
#include <string.h>

bool check_keys(const msgpack_object *object, const char *const *keys, struct error *error)
{
    if (!object || object->type != MSGPACK_OBJECT_MAP)
        return fail(error, ERROR_INVALID_GRAPH, "expected a map");
    for (uint32_t i = 0; i < object->via.map.size; i++) {
        const msgpack_object *key = &object->via.map.ptr[i].key;
        const char *const *known = keys;
        while (*known && !string_is(key, *known))
            known++;
        if (!*known)
            return fail(error, ERROR_INVALID_GRAPH, "unknown key '%.*s'", STRING_ARGS(key));
    }
    return true;
}

bool read_list(const msgpack_object *map, const char *key, msgpack_object_array *list,
               struct error *error)
{
    const msgpack_object *object = map_get(map, key);
    *list = (msgpack_object_array){0};
    if (!object)
        return true;
    if (object->type != MSGPACK_OBJECT_ARRAY)
        return fail(error, ERROR_INVALID_GRAPH, "'%s' must be a list", key);
    *list = object->via.array;
    return true;
}

const char *read_string(struct arena *arena, const msgpack_object *object, const char *role,
                        struct error *error)
{
    if (!object)
        fail(error, ERROR_INVALID_GRAPH, "%s is missing", role);
    else if (object->type != MSGPACK_OBJECT_STR)
        fail(error, ERROR_INVALID_GRAPH, "%s must be a string", role);
    else if (object->via.str.size == 0)
        return "";
    else if (memchr(object->via.str.ptr, 0, object->via.str.size))
        fail(error, ERROR_INVALID_GRAPH, "%s holds a NUL character", role);
    else
        return arena_string(arena, object->via.str.ptr, object->via.str.size);
    return NULL;
}

bool read_dtype(const msgpack_object *map, enum dtype *dtype, struct error *error)
{
    const msgpack_object *object = map_get(map, "dtype");
    char name[32];
    if (!as_string(object, name, sizeof name))
        return fail(error, ERROR_INVALID_GRAPH, "'dtype' must be a name such as \"float32\"");
    return dtype_from_name(name, dtype) || fail(error, ERROR_UNSUPPORTED, "dtype %s", name);
}

const struct narrow_type *narrow_type_of(const msgpack_object *map)
{
    char name[32];
    return as_string(map_get(map, "dtype"), name, sizeof name) ? narrow_from_name(name) : NULL;
}

bool read_stored_dtype(const msgpack_object *map, enum dtype *dtype, struct error *error)
{
    const struct narrow_type *type = narrow_type_of(map);
    return type ? dtype_of_storage(type->name, dtype) : read_dtype(map, dtype, error);
}

bool read_dimensions(const msgpack_object *map, msgpack_object_array *list, struct error *error)
{
    if (!read_list(map, "shape", list, error))
        return false;
    if (!map_get(map, "shape"))
        return fail(error, ERROR_INVALID_GRAPH, "'shape' is missing; a scalar's is []");
    return list->size <= MAX_DOCUMENT_RANK ||
           fail(error, ERROR_UNSUPPORTED, "rank %u, where the most is %d", list->size,
                MAX_DOCUMENT_RANK);
}

bool as_real(const msgpack_object *object, double *value)
{
    if (string_is(object, "inf"))
        *value = INFINITY;
    else if (string_is(object, "-inf"))
        *value = -INFINITY;
    else if (string_is(object, "nan"))
        *value = NAN;
    else
        return as_number(object, value);
    return true;
}
