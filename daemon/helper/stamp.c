#include "daemon/helper/stamp.h"

#include <stdlib.h>
#include <string.h>

static int by_key(const void *a, const void *b)
{
    const msgpack_object_str *first = &((const msgpack_object_kv *)a)->key.via.str;
    const msgpack_object_str *second = &((const msgpack_object_kv *)b)->key.via.str;
    if (first->size != second->size)
        return first->size < second->size ? -1 : 1;
    return memcmp(first->ptr, second->ptr, first->size);
}

// Clients differ in the order of a map, and in whether they send an empty one.
static void put_parameter(struct message *message, struct arena *arena,
                          const msgpack_object *request, const char *key)
{
    const msgpack_object *given = map_get(request, key);
    if (!given || (given->type == MSGPACK_OBJECT_MAP && given->via.map.size == 0))
        return;
    msgpack_object value = *given;
    if (value.type == MSGPACK_OBJECT_MAP) {
        msgpack_object_map *map = &value.via.map;
        map->ptr = arena_copy(arena, map->ptr, map->size * sizeof *map->ptr);
        qsort(map->ptr, map->size, sizeof *map->ptr, by_key);
    }
    put_object(message, key, &value);
}

static bool names_a_buffer(const msgpack_object *values)
{
    for (uint32_t i = 0; values && values->type == MSGPACK_OBJECT_MAP && i < values->via.map.size;
         i++)
        if (map_get(&values->via.map.ptr[i].val, "buffer"))
            return true;
    return false;
}

struct digest stamp_of_request(const struct sources *sources, const msgpack_object *request)
{
    struct digest stamp;
    if (!map_get(request, "file") || names_a_buffer(map_get(request, "values")) ||
        !sources_stamp(sources, &stamp))
        return (struct digest){{0}};
    struct message message = {0};
    message_start(&message);
    put_string(&message, "files", stamp.hex);
    put_parameter(&message, sources->arena, request, "shapes");
    put_parameter(&message, sources->arena, request, "outputs");
    put_parameter(&message, sources->arena, request, "values");
    stamp =
        message_finish(&message) ? digest_of(message.bytes, message.size) : (struct digest){{0}};
    message_free(&message);
    return stamp;
}
