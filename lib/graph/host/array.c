#include "graph/host/array.h"

#include "base/pages.h"

#include <stdalign.h>
#include <stdlib.h>
#include <sys/mman.h>

struct buffer {
    int references;
    alignas(max_align_t) char bytes[];
};

struct array array_borrow(enum dtype dtype, struct shape shape, const void *data)
{
    struct array array = {.dtype = dtype, .shape = shape, .data = (char *)data};
    int64_t stride = 1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        array.strides[axis] = stride;
        stride *= shape.dims[axis];
    }
    return array;
}

// Faults on small pages would take longer than the work that fills them.
void *array_memory(size_t size)
{
    bool is_huge = size >= HUGE_PAGE_BYTES;
    void *bytes;
    if (posix_memalign(&bytes, is_huge ? HUGE_PAGE_BYTES : alignof(max_align_t), size + 1) != 0)
        out_of_memory();
    if (is_huge)
        madvise(bytes, size, MADV_HUGEPAGE);
    return bytes;
}

struct array array_new(enum dtype dtype, struct shape shape)
{
    size_t size;
    if (__builtin_mul_overflow(shape_count(&shape), dtype_size(dtype), &size) ||
        size > SIZE_MAX / 2)
        out_of_memory();
    struct buffer *buffer = array_memory(sizeof *buffer + size);
    buffer->references = 1;
    struct array array = array_borrow(dtype, shape, buffer->bytes);
    array.owner = buffer;
    return array;
}

struct array array_share(const struct array *array)
{
    if (array->owner)
        array->owner->references++;
    return *array;
}

void array_release(struct array *array)
{
    if (array->owner && --array->owner->references == 0)
        free(array->owner);
    array->owner = NULL;
    array->data = NULL;
}

static bool is_dense(const struct array *array)
{
    int64_t stride = 1;
    for (int axis = array->shape.rank - 1; axis >= 0; axis--) {
        if (array->shape.dims[axis] != 1 && array->strides[axis] != stride)
            return false;
        stride *= array->shape.dims[axis];
    }
    return true;
}

struct array array_dense(const struct array *array, enum dtype dtype)
{
    if (array->dtype == dtype && is_dense(array))
        return array_share(array);
    struct array dense = array_new(dtype, array->shape);
    array_copy(&dense, array);
    return dense;
}

struct array array_cast(const struct array *array, enum dtype dtype)
{
    if (array->dtype == dtype)
        return array_share(array);
    struct array distinct = *array;
    for (int axis = 0; axis < array->shape.rank; axis++)
        if (array->strides[axis] == 0)
            distinct.shape.dims[axis] = 1;
    struct array cast = array_dense(&distinct, dtype);
    for (int axis = 0; axis < array->shape.rank; axis++)
        if (array->strides[axis] == 0)
            cast.strides[axis] = 0;
    cast.shape = array->shape;
    return cast;
}

// Succeeds where each new axis lies within one run of evenly spaced elements.
static bool find_strides(const struct array *array, const struct shape *shape, int64_t *strides)
{
    struct walk runs;
    walk_start(&runs, array, 1);
    int run = runs.rank - 1;
    int64_t used = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (used == runs.dims[run] && run > 0) {
            run--;
            used = 1;
        }
        strides[axis] = runs.strides[0][run] * used;
        used *= shape->dims[axis];
        if (runs.dims[run] % used)
            return false;
    }
    return true;
}

struct array array_reshape(const struct array *array, struct shape shape)
{
    struct array view = *array;
    view.shape = shape;
    if (find_strides(array, &shape, view.strides))
        return array_share(&view);
    struct array dense = array_dense(array, array->dtype);
    view = array_borrow(dense.dtype, shape, dense.data);
    view.owner = dense.owner;
    return view;
}

static bool continues_last_axis(const struct walk *walk, const struct array *arrays, int axis)
{
    if (walk->rank == 0)
        return false;
    for (int i = 0; i < walk->count; i++)
        if (walk_step(walk, i) != arrays[i].strides[axis] * arrays[0].shape.dims[axis])
            return false;
    return true;
}

static void prepend_unit_axis(struct walk *walk)
{
    walk->dims[1] = walk->dims[0];
    walk->dims[0] = 1;
    for (int i = 0; i < walk->count; i++) {
        walk->strides[i][1] = walk->strides[i][0];
        walk->strides[i][0] = 0;
    }
    walk->rank++;
}

void walk_start(struct walk *walk, const struct array *arrays, int count)
{
    *walk = (struct walk){.count = count};
    const struct shape *shape = &arrays[0].shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] == 1)
            continue;
        if (!continues_last_axis(walk, arrays, axis))
            walk->dims[walk->rank++] = 1;
        walk->dims[walk->rank - 1] *= shape->dims[axis];
        for (int i = 0; i < count; i++)
            walk->strides[i][walk->rank - 1] = arrays[i].strides[axis];
    }
    while (walk->rank < 2)
        prepend_unit_axis(walk);
}

bool walk_next(struct walk *walk, int inner)
{
    for (int axis = walk->rank - 1 - inner; axis >= 0; axis--) {
        bool wraps = walk->index[axis] == walk->dims[axis] - 1;
        int64_t move = wraps ? -walk->index[axis] : 1;
        walk->index[axis] += move;
        for (int i = 0; i < walk->count; i++)
            walk->offsets[i] += move * walk->strides[i][axis];
        if (!wraps)
            return true;
    }
    return false;
}
