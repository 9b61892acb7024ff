#include "graph/sizes/extents.h"

#include <inttypes.h>
#include <stdio.h>

struct extents extents_of(const struct shape *shape)
{
    struct extents extents = {.rank = shape->rank};
    for (int axis = 0; axis < shape->rank; axis++)
        extents.dims[axis] = SIZE(shape->dims[axis]);
    return extents;
}

struct shape example_shape(const struct extents *extents)
{
    struct shape shape = {.rank = extents->rank};
    for (int axis = 0; axis < extents->rank; axis++)
        shape.dims[axis] = size_example(extents->dims[axis]);
    return shape;
}

struct size extents_count(const struct extents *extents)
{
    struct size count = SIZE(1);
    for (int axis = 0; axis < extents->rank; axis++)
        count = size_mul(count, extents->dims[axis]);
    return count;
}

bool extents_equal(const struct extents *a, const struct extents *b)
{
    for (int axis = 0; a->rank == b->rank && axis < a->rank; axis++)
        if (!size_is(a->dims[axis], b->dims[axis]))
            return false;
    return a->rank == b->rank;
}

bool extents_are_open(const struct extents *extents)
{
    for (int axis = 0; axis < extents->rank; axis++)
        if (extents->dims[axis].open)
            return true;
    return false;
}

struct shape_text extents_text(const struct extents *extents)
{
    struct shape shape = example_shape(extents);
    return shape_text(&shape);
}

struct shape_text typical_text(const struct extents *extents)
{
    struct shape_text text = {"scalar"};
    size_t at = 0;
    for (int axis = 0; axis < extents->rank; axis++)
        at += (size_t)snprintf(text.string + at, sizeof text.string - at, "%s%s%" PRId64,
                               axis ? "x" : "", extents->dims[axis].open ? "~" : "",
                               size_typical(extents->dims[axis]));
    return text;
}

struct extents with_first_axis(struct size extent, const struct extents *rest)
{
    struct extents shape = {rest->rank + 1, {extent}};
    for (int axis = 0; axis < rest->rank && axis + 1 < MAX_RANK; axis++)
        shape.dims[axis + 1] = rest->dims[axis];
    return shape;
}
