// Rows of bytes in a buffer. An input may be several planes, whose rows are its bytes in turn.
#pragma once

#include "base/error.h"

#include <stdint.h>

enum { MAX_PLANES = 4 };

struct plane {
    int64_t offset, stride, rows, row_bytes;
};

// Whether it has bytes, in rows that do not overlap, and all within a buffer of this size.
bool plane_check(struct plane plane, int64_t buffer_size, struct error *error);

// The rest are for planes that have passed that.

static inline int64_t plane_bytes(struct plane plane)
{
    return plane.rows * plane.row_bytes;
}

// From its first byte to its last.
static inline int64_t plane_span(struct plane plane)
{
    return (plane.rows - 1) * plane.stride + plane.row_bytes;
}

static inline struct plane dense_plane(int64_t offset, int64_t bytes)
{
    return (struct plane){offset, bytes, 1, bytes};
}

// The same bytes, as one row if there are no gaps.
struct plane plane_simplified(struct plane plane);
// Extends a simplified plane by the next of the same buffer, if one plane can describe both.
bool plane_join(struct plane *plane, struct plane next);
// As many of its bytes from `first` up to `end` as one plane can describe.
struct plane plane_part(struct plane plane, int64_t first, int64_t end);
// Copies its first `size` bytes, or all that it has. Returns how many.
int64_t plane_gather(struct plane plane, const char *base, char *to, int64_t size);
