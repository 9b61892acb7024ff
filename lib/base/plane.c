#include "base/plane.h"

#include "base/util.h"

#include <inttypes.h>
#include <string.h>

// By division, since a product of a peer's numbers may overflow.
static bool fits(struct plane plane, int64_t size)
{
    if (plane.offset < 0 || plane.offset > size || plane.row_bytes > size - plane.offset)
        return false;
    return plane.rows - 1 <= (size - plane.offset - plane.row_bytes) / plane.stride;
}

bool plane_check(struct plane plane, int64_t buffer_size, struct error *error)
{
    if (plane.rows < 1 || plane.row_bytes < 1)
        return fail(error, ERROR_BAD_REQUEST, "\"rows\" and \"row_bytes\" must be at least 1");
    if (plane.stride < plane.row_bytes)
        return fail(error, ERROR_BAD_REQUEST,
                    "its stride of %" PRId64 " is less than a row's %" PRId64 " bytes",
                    plane.stride, plane.row_bytes);
    return fits(plane, buffer_size) ||
           fail(error, ERROR_BAD_REQUEST,
                "its %" PRId64 " rows of %" PRId64 " bytes, at offset %" PRId64
                " and a stride of %" PRId64 ", lie outside the buffer's %" PRId64 " bytes",
                plane.rows, plane.row_bytes, plane.offset, plane.stride, buffer_size);
}

struct plane plane_simplified(struct plane plane)
{
    bool has_gaps = plane.rows > 1 && plane.stride > plane.row_bytes;
    return has_gaps ? plane : dense_plane(plane.offset, plane_bytes(plane));
}

bool plane_join(struct plane *plane, struct plane next)
{
    if (next.offset - plane->offset - plane_span(*plane) != plane->stride - plane->row_bytes)
        return false;
    if (plane->rows == 1 && next.rows == 1)
        *plane = dense_plane(plane->offset, plane->row_bytes + next.row_bytes);
    else if (plane->row_bytes == next.row_bytes && (next.rows == 1 || plane->stride == next.stride))
        plane->rows += next.rows;
    else
        return false;
    return true;
}

struct plane plane_part(struct plane plane, int64_t first, int64_t end)
{
    int64_t column = first % plane.row_bytes, rows = (end - first) / plane.row_bytes;
    int64_t offset = plane.offset + first / plane.row_bytes * plane.stride + column;
    return column || !rows ? dense_plane(offset, min64(plane.row_bytes - column, end - first))
                           : (struct plane){offset, plane.stride, rows, plane.row_bytes};
}

int64_t plane_gather(struct plane plane, const char *base, char *to, int64_t size)
{
    size = min64(size, plane_bytes(plane));
    for (int64_t row = 0; row * plane.row_bytes < size; row++)
        memcpy(to + row * plane.row_bytes, base + plane.offset + row * plane.stride,
               (size_t)min64(plane.row_bytes, size - row * plane.row_bytes));
    return size;
}
