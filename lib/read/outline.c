#include "read/outline.h"

#include "base/util.h"

#include <stdlib.h>
#include <string.h>

bool check_structure_bytes(int64_t size, struct error *error)
{
    return size <= MAX_STRUCTURE_BYTES ||
           fail(error, ERROR_LIMIT_EXCEEDED,
                "apart from raw tensors, a model may have at most 1 GiB; save its weights as raw "
                "data, or in files beside it");
}

static bool read_range(struct outline *outline, int64_t at, void *bytes, int64_t size)
{
    outline->bytes_read += size;
    return check_structure_bytes(outline->bytes_read, outline->error) &&
           source_read(outline->file, at, bytes, (size_t)size, outline->error);
}

static bool is_in_window(const struct outline *outline, int64_t at, int64_t size)
{
    return at >= outline->window_start && at + size <= outline->window_start + outline->window_size;
}

// The window grows while the reading is in order. After a skip, little may follow before the next.
static bool move_window(struct outline *outline, int64_t at)
{
    enum { SMALLEST = 512 };
    bool skipped = at >= outline->window_start + outline->window_size + LARGE_PAYLOAD / 2;
    int64_t wanted = skipped ? SMALLEST : max64(SMALLEST, 2 * outline->window_size);
    int64_t size =
        min64(min64(wanted, sizeof outline->window - OUTLINE_PEEK), outline->file->size - at);
    outline->window_start = at;
    outline->window_size = size;
    memset(outline->window + size, 0, OUTLINE_PEEK);
    return read_range(outline, at, outline->window, size);
}

const uint8_t *outline_peek(struct outline *outline, int64_t at)
{
    bool is_seen = is_in_window(outline, at, min64(OUTLINE_PEEK, outline->file->size - at));
    return is_seen || move_window(outline, at) ? outline->window + (at - outline->window_start)
                                               : NULL;
}

// The place of so many more bytes, or NULL.
static uint8_t *extend(struct outline *outline, int64_t size)
{
    if (!check_structure_bytes(size, outline->error) ||
        !check_structure_bytes((int64_t)outline->size + size, outline->error))
        return NULL;
    size_t needed = outline->size + (size_t)size;
    if (needed >= outline->capacity) {
        size_t capacity = needed + needed / 2 + sizeof outline->window;
        uint8_t *bytes = realloc(outline->bytes, capacity);
        if (!bytes) {
            fail(outline->error, ERROR_LIMIT_EXCEEDED, "out of memory for %zu bytes", needed);
            return NULL;
        }
        outline->bytes = bytes;
        outline->capacity = capacity;
    }
    outline->size = needed;
    return outline->bytes + needed - size;
}

bool outline_append(struct outline *outline, const void *bytes, size_t size)
{
    uint8_t *place = extend(outline, (int64_t)size);
    return place && memcpy(place, bytes, size);
}

bool outline_copy(struct outline *outline, int64_t at, int64_t size)
{
    if (is_in_window(outline, at, size))
        return outline_append(outline, outline->window + (at - outline->window_start),
                              (size_t)size);
    uint8_t *place = extend(outline, size);
    return place && read_range(outline, at, place, size);
}
