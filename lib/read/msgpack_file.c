#include "read/msgpack_file.h"

#include "proto/scan.h"
#include "read/outline.h"
#include "read/references.h"

#include <string.h>

enum { BIN_16 = 0xc5, BIN_32 = 0xc6, FIXEXT_16 = 0xd8, MARK_TYPE = 'r' };

struct mark {
    int64_t offset, size;
};

static bool not_msgpack(const char *cause, struct error *error)
{
    return fail(error, ERROR_INVALID_GRAPH, "this is not a graph in msgpack: %s", cause);
}

// A map or an array is only its head, so the walk needs no stack.
static bool walk(struct outline *outline)
{
    for (int64_t at = 0, head, payload; at < outline->file->size; at += head + payload) {
        const uint8_t *bytes = outline_peek(outline, at);
        if (!bytes)
            return false;
        if (at == 0 && (bytes[0] & 0xf0) != 0x80 && (bytes[0] & 0xfe) != 0xde)
            return not_msgpack("expected a msgpack map", outline->error);
        head = scan_head(bytes, &payload);
        if (head + payload > outline->file->size - at)
            return not_msgpack("the msgpack map is cut short", outline->error);
        bool is_large = (bytes[0] == BIN_16 || bytes[0] == BIN_32) && payload >= LARGE_PAYLOAD;
        struct mark mark = {at + head, payload};
        if (is_large ? !outline_append(outline, (uint8_t[]){FIXEXT_16, MARK_TYPE}, 2) ||
                           !outline_append(outline, &mark, sizeof mark)
                     : !outline_copy(outline, at, head + payload))
            return false;
    }
    return true;
}

bool msgpack_file_read(struct model *model, struct error *error)
{
    struct outline outline = {.file = model->files.items[0], .error = error};
    bool walked = walk(&outline);
    model->outline = outline.bytes;
    if (!walked)
        return false;
    if (!decode_map(&model->decoded, outline.bytes, outline.size, 0, error))
        return error->code != ERROR_LIMIT_EXCEEDED && not_msgpack(error->message, error);
    model->document = model->decoded.root;
    return true;
}

bool msgpack_file_refer(struct model *model, msgpack_object *tensor, struct error *error)
{
    msgpack_object *data = tree_get(tensor, "data");
    struct mark mark;
    if (!data || data->type != MSGPACK_OBJECT_EXT || data->via.ext.type != MARK_TYPE ||
        data->via.ext.size != sizeof mark)
        return true;
    memcpy(&mark, data->via.ext.ptr, sizeof mark);
    if (mark.size > 0 && mark.size == tensor_size(tensor)) {
        tensor_refer(model, tensor, OWN_HANDLE, mark.offset);
        return true;
    }
    // Lowering says what is wrong with it, if it is used.
    const void *bytes = check_structure_bytes(mark.size, error)
                            ? model_read_range(model, OWN_HANDLE, mark.offset, mark.size, error)
                            : NULL;
    *data = tree_bytes(bytes, bytes ? (uint32_t)mark.size : 0);
    return bytes;
}
