#include "ops/axes.h"

#include <string.h>

struct size extent_between(const struct extents *shape, int first, int end)
{
    struct size extent = SIZE(1);
    for (int axis = first; axis < end; axis++)
        extent = size_mul(extent, shape->dims[axis]);
    return extent;
}

unsigned axes_between(int first, int end)
{
    return (1U << end) - (1U << first);
}

struct extents with_extent(struct extents shape, int axis, struct size extent)
{
    shape.dims[axis] = extent;
    return shape;
}

struct extents without_axes(const struct extents *shape, unsigned axes)
{
    struct extents rest = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (!(axes >> axis & 1))
            rest.dims[rest.rank++] = shape->dims[axis];
    return rest;
}

struct node *along_axis(struct graph *graph, struct node *vector, int axis, int rank)
{
    if (!vector)
        return NULL;
    struct extents shape = {.rank = rank};
    for (int d = 0; d < rank; d++)
        shape.dims[d] = d == axis ? node_count(vector) : SIZE(1);
    return ir_reshape(graph, vector, shape);
}

struct node *positions(struct graph *graph, const struct extents *shape, int axis)
{
    return along_axis(graph, ir_iota(graph, shape->dims[axis]), axis, shape->rank);
}

struct node *move_axis(struct graph *graph, struct node *x, int from, int to)
{
    int order[MAX_RANK];
    for (int axis = 0, next = 0; x && axis < x->shape.rank; axis++) {
        next += next == from;
        order[axis] = axis == to ? from : next++;
    }
    return x ? ir_transpose(graph, x, order) : NULL;
}

struct node *reverse_axis(struct graph *graph, struct node *x, int axis)
{
    return x ? ir_slice(graph, x, axis, size_sub(x->shape.dims[axis], 1), x->shape.dims[axis], -1)
             : NULL;
}

struct node *at_index(struct graph *graph, struct node *x, int axis, struct size index)
{
    if (!x)
        return NULL;
    return ir_reshape(graph, ir_slice(graph, x, axis, index, 1, 1),
                      without_axes(&x->shape, 1U << axis));
}

struct node *around_axis(struct graph *graph, struct node *x, int axis)
{
    if (!x)
        return NULL;
    return ir_reshape(graph, x,
                      EXTENTS(extent_between(&x->shape, 0, axis), x->shape.dims[axis],
                              extent_between(&x->shape, axis + 1, x->shape.rank)));
}

struct node *gather_axis(struct graph *graph, struct node *x, int axis, struct extents shape,
                         struct node *indices)
{
    struct gather_map map;
    for (int d = 0; d < MAX_RANK; d++)
        map.from[d] = d == axis ? -1 : d;
    return ir_gather(graph, x, shape, &map, &indices);
}

// Each repeated axis is split in two, so one step takes as many as the rank has room for.
static struct node *repeat_some(struct graph *graph, struct node *x, struct size *factors,
                                bool by_element)
{
    struct extents split = {0}, merged = x->shape;
    struct strided_map map = {0};
    int room = MAX_RANK - x->shape.rank;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        bool repeats = !size_is(factors[axis], 1) && room-- > 0;
        map.from[axis] = split.rank + (repeats && !by_element);
        map.step[axis] = 1;
        split.dims[map.from[axis]] = x->shape.dims[axis];
        if (repeats) {
            split.dims[split.rank + by_element] = factors[axis];
            merged.dims[axis] = size_mul(merged.dims[axis], factors[axis]);
            factors[axis] = SIZE(1);
        }
        split.rank += 1 + repeats;
    }
    return ir_reshape(graph, ir_strided(graph, x, split, &map), merged);
}

struct node *repeat_axes(struct graph *graph, struct node *x, const struct size *factors,
                         bool by_element)
{
    struct size left[MAX_RANK] = {0};
    for (int axis = 0; x && axis < x->shape.rank; axis++) {
        left[axis] = factors[axis];
        if (!check_shape(graph, &EXTENTS(factors[axis])))
            return NULL;
    }
    for (int axis = 0; x && axis < x->shape.rank; axis++)
        if (!size_is(left[axis], 1))
            x = repeat_some(graph, x, left, by_element);
    return x;
}

struct node *from_axis(struct graph *graph, struct node *x, int64_t axis, int rank)
{
    struct extents shape = x->shape;
    if (size_is(node_count(x), 1))
        return x;
    if (axis < 0 || axis > rank - shape.rank)
        return refuse(graph, "shape %s does not fit rank %d from axis %" PRId64, SHAPE_OF(x), rank,
                      axis);
    while (axis + shape.rank < rank)
        shape.dims[shape.rank++] = SIZE(1);
    return ir_reshape(graph, x, shape);
}

struct node *aligned_input(const struct call *call, const char *name)
{
    struct node *x = call_input(call, name);
    if (!x || !call_int(call, "broadcast") || !call_has(call, "axis") ||
        strcmp(name, schema_input(call->schema, 1)->name) != 0)
        return x;
    return from_axis(call->graph, x, call_int(call, "axis"), call->inputs.items[0]->shape.rank);
}

int channel_axis(const struct call *call, const struct node *x)
{
    bool is_last = call_choice_is(call, "layout", "NHWC") || call_int(call, "channels_last");
    return is_last ? x->shape.rank - 1 : 1;
}
