// Strided arrays on the host, which share their memory with their views.
#pragma once

#include "graph/ir.h"

struct array {
    enum dtype dtype;
    struct shape shape;
    int64_t strides[MAX_RANK]; // in elements; 0 for a broadcast
    char *data;                // the first element, which need not be aligned
    struct buffer *owner;      // NULL where the memory is borrowed
};

// Uninitialised, and to be freed. It never fails.
void *array_memory(size_t size);

// Each of these returns an array to release. New elements are not initialised.
struct array array_new(enum dtype dtype, struct shape shape);
struct array array_borrow(enum dtype dtype, struct shape shape, const void *data);
struct array array_share(const struct array *array);
// Row-major, in `dtype`. Copies only if it must.
struct array array_dense(const struct array *array, enum dtype dtype);
// In `dtype`, with broadcasts still not spelled out. Copies only if it must.
struct array array_cast(const struct array *array, enum dtype dtype);
// A view wherever strides can express it.
struct array array_reshape(const struct array *array, struct shape shape);
void array_release(struct array *array);

// Between arrays of one shape that do not overlap. Converts as SCALAR_CAST does.
void array_copy(const struct array *to, const struct array *from);

static inline char *array_at(const struct array *array, int64_t offset)
{
    return array->data + offset * (int64_t)dtype_size(array->dtype);
}

enum { MAX_WALKED = 2 + MAX_RANK };

// Steps through non-empty arrays of one shape together, with neighbouring axes merged where all of
// them allow. Its rank is at least 2.
struct walk {
    int count, rank;
    int64_t dims[MAX_RANK], index[MAX_RANK];
    int64_t strides[MAX_WALKED][MAX_RANK], offsets[MAX_WALKED];
};

void walk_start(struct walk *walk, const struct array *arrays, int count);
// Moves on by one place in all but the last `inner` axes. False at the end.
bool walk_next(struct walk *walk, int inner);

// Of the last axis.
static inline int64_t walk_length(const struct walk *walk)
{
    return walk->dims[walk->rank - 1];
}

static inline int64_t walk_step(const struct walk *walk, int array)
{
    return walk->strides[array][walk->rank - 1];
}

// The offset in one array of element `i` of the current row.
static inline int64_t walk_offset(const struct walk *walk, int array, int64_t i)
{
    return walk->offsets[array] + i * walk_step(walk, array);
}
