#include "daemon/executor/planes.h"

#include "proto/tree.h"

#include <inttypes.h>

// A transfer cannot be cut, and takes time for each row. And drivers count a stride in 32 bits.
enum { MOST_ROWS = 1 << 20, LONGEST_STRIDE = 1 << 30 };

static bool check_limits(struct plane plane, struct error *error)
{
    return plane.rows == 1 || (plane.rows <= MOST_ROWS && plane.stride <= LONGEST_STRIDE) ||
           fail(error, ERROR_LIMIT_EXCEEDED,
                "a plane with gaps may have %d rows, and a stride of %d", MOST_ROWS,
                LONGEST_STRIDE);
}

static bool read_plane(const struct run *run, const msgpack_object *map,
                       struct mapped_buffer **buffer, struct plane *plane, struct error *error)
{
    static const char *const keys[] = {"buffer", "offset", "stride", "rows", "row_bytes", NULL};
    int64_t handle;
    *plane = (struct plane){0};
    if (map->type != MSGPACK_OBJECT_MAP)
        return fail(error, ERROR_BAD_REQUEST, "expected a map");
    if (!refuse_other_keys(map, keys, error) || !required_handle(map, "buffer", &handle, error) ||
        !optional_int(map, "offset", &plane->offset, error) ||
        !optional_int(map, "rows", &plane->rows, error) ||
        !optional_int(map, "row_bytes", &plane->row_bytes, error))
        return false;
    plane->stride = plane->row_bytes;
    if (!optional_int(map, "stride", &plane->stride, error))
        return false;
    *buffer = registry_find(&run->session->buffers, handle);
    if (!*buffer)
        return unknown_handle("buffer", handle, error);
    if ((*buffer)->is_on_device)
        return fail(error, ERROR_UNSUPPORTED, "a plane cannot lie in an allocated buffer");
    if (!plane_check(*plane, (int64_t)(*buffer)->size, error))
        return false;
    *plane = plane_simplified(*plane);
    return check_limits(*plane, error);
}

// Returns the tensor that then ends with the plane.
static struct placed_port *append(struct run *run, struct placed_port *last,
                                  struct mapped_buffer *buffer, struct plane plane)
{
    if (last->buffer != buffer || !plane_join(&last->plane, plane)) {
        if (last->buffer) {
            struct placed_port *next = &run->tensors[run->tensor_count++];
            *next = (struct placed_port){
                .port = last->port, .is_given = true, .plane_index = last->plane_index + 1};
            last = next;
        }
        last->buffer = buffer;
        last->plane = plane;
    }
    last->offset = last->plane.offset;
    last->bytes = plane_span(last->plane);
    return last;
}

bool planes_place(struct run *run, struct placed_port *tensor, const msgpack_object *place,
                  struct error *error)
{
    const msgpack_object *list = map_get(place, "planes");
    size_t count = list->type == MSGPACK_OBJECT_ARRAY ? tree_count(list) : 0;
    if (map_get(place, "buffer") || map_get(place, "offset"))
        return fail(error, ERROR_BAD_REQUEST, "\"planes\" stands for \"buffer\" and \"offset\"");
    if (count < 1 || count > MAX_PLANES)
        return fail(error, ERROR_BAD_REQUEST, "\"planes\" must be a list of 1 to %d", MAX_PLANES);
    int64_t wanted = tensor->bytes, given = 0;
    struct placed_port *last = tensor;
    for (size_t i = 0; i < count; i++) {
        struct mapped_buffer *buffer = NULL;
        struct plane plane;
        if (!read_plane(run, tree_at(list, i), &buffer, &plane, error))
            return fail_in(error, "plane %zu", i);
        given += plane_bytes(plane); // each is mapped, so far from overflowing
        last = append(run, last, buffer, plane);
    }
    if (last == tensor && tensor->plane.rows == 1)
        tensor->plane = (struct plane){0}; // an ordinary tensor, which may be used in place
    return given == wanted ||
           fail(error, ERROR_BAD_REQUEST,
                "its planes have %" PRId64 " bytes, and it takes %" PRId64, given, wanted);
}
