#include "ops/geometry.h"

#include "ops/axes.h"
#include "ops/formula.h"

int64_t span_of(const struct path *path)
{
    return (path->size - 1) * path->dilation + 1;
}

bool stands_still(const struct path *path)
{
    return path->size == 1 && path->stride == 1 && size_is(path->pad_before, 0) &&
           size_is(path->pad_after, 0);
}

struct window window_of(const struct path *down, const struct path *across)
{
    static const struct path still = {.size = 1, .stride = 1, .dilation = 1};
    across = across ? across : &still;
    return (struct window){
        .size = {down->size, across->size},
        .stride = {down->stride, across->stride},
        .dilation = {down->dilation, across->dilation},
        .pad_before = {down->pad_before, across->pad_before},
        .pad_after = {down->pad_after, across->pad_after},
    };
}

bool count_windows(struct call *call, const struct path *path, struct size *count)
{
    int64_t stride = path->stride, span = span_of(path);
    struct size end = size_add(path->pad_before, path->extent),
                padded = size_add(end, path->pad_after);
    bool rounds_up = call_int(call, "ceil_mode") && call_choice_is(call, "auto_pad", "NOTSET");
    struct size room = size_add(padded, (rounds_up ? stride - 1 : 0) - span);
    *count = decide_at_most(0, room) ? size_add(size_div(room, stride), 1) : SIZE(0);
    // Rounding up adds no window that starts in the padding on the right.
    if (rounds_up && !size_is(*count, 0) && !size_below(room, end))
        *count = size_max(size_sub(*count, 1), size_min(*count, size_ceil_div(end, stride)));
    return !size_is(*count, 0) || size_is(path->extent, 0) ||
           refuse(call->graph,
                  "the window spans %" PRId64 ", more than the padded input's %" PRId64, span,
                  size_example(padded));
}

struct node *tap_position(struct call *call, const struct path *path, struct node *window,
                          struct node *tap)
{
    struct graph *graph = call->graph;
    struct size padded = size_add(path->extent, size_add(path->pad_before, path->pad_after));
    if (!check_shape(graph, &EXTENTS(padded)) || !check_shape(graph, &EXTENTS(span_of(path))))
        return NULL;
    return FORMULA(call, "window * stride - before + tap * dilation", {"window", window},
                   {"tap", tap}, {"stride", ir_integer(graph, DTYPE_I32, path->stride)},
                   {"dilation", ir_integer(graph, DTYPE_I32, path->dilation)},
                   {"before", ir_size(graph, DTYPE_I32, path->pad_before)});
}

bool read_per_axis(struct call *call, const char *name, int rank, int64_t least,
                   int64_t (*rows)[SPATIAL_AXES], int runs)
{
    struct ints given = call_ints(call, name);
    if (given.count && given.count != rank * runs)
        return refuse(call->graph, "'%s' must have %d values for a %d-D input, not %d", name,
                      rank * runs, rank, given.count);
    for (int i = 0; i < given.count; i++) {
        if (given.items[i] < least || given.items[i] > INT32_MAX)
            return refuse(call->graph, "'%s' cannot hold %" PRId64, name, given.items[i]);
        rows[i / rank][SPATIAL_AXES - rank + i % rank] = given.items[i];
    }
    return true;
}

static bool read_paths(struct call *call, struct geometry *geometry)
{
    int64_t sizes[] = {1, 1, 1}, strides[] = {1, 1, 1}, dilations[] = {1, 1, 1};
    int64_t pads[2][SPATIAL_AXES] = {0};
    int rank = geometry->rank;
    if (!read_per_axis(call, "kernel_shape", rank, 1, &sizes, 1) ||
        !read_per_axis(call, "strides", rank, 1, &strides, 1) ||
        !read_per_axis(call, "dilations", rank, 1, &dilations, 1) ||
        !read_per_axis(call, "pads", rank, 0, pads, 2))
        return false;
    bool is_padded = false;
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        geometry->paths[axis] =
            (struct path){sizes[axis],         strides[axis],
                          dilations[axis],     geometry->x->shape.dims[1 + axis],
                          SIZE(pads[0][axis]), SIZE(pads[1][axis])};
        is_padded |= pads[0][axis] || pads[1][axis];
    }
    return !is_padded || !call_has(call, "auto_pad") ||
           call_choice_is(call, "auto_pad", "NOTSET") ||
           refuse(call->graph, "'pads' and 'auto_pad' cannot both be given");
}

// Adds the spatial axes that a tensor lacks, at `axis`.
static struct node *with_all_axes(struct graph *graph, struct node *x, int axis)
{
    if (!x)
        return NULL;
    struct extents shape = EXTENTS(1, 1, 1, 1, 1);
    for (int d = 0; d < x->shape.rank; d++)
        shape.dims[d < axis ? d : d + shape.rank - x->shape.rank] = x->shape.dims[d];
    return ir_reshape(graph, x, shape);
}

bool read_geometry(struct call *call, struct geometry *geometry)
{
    struct node *x = call_input(call, "x");
    int rank = x->shape.rank - 2;
    *geometry = (struct geometry){.rank = rank};
    if (!check_least_rank(call, x, 3))
        return false;
    if (rank > SPATIAL_AXES)
        return unsupported(call, "%d-D %s", rank, call->schema->row->name);
    x = move_axis(call->graph, x, channel_axis(call, x), rank + 1);
    geometry->x = with_all_axes(call->graph, x, 1);
    return geometry->x && read_paths(call, geometry);
}

struct node *read_filters(struct call *call, struct geometry *geometry)
{
    struct node *given = call_input(call, "w");
    if (!check_rank(call->graph, "the weights", given, geometry->rank + 2))
        return NULL;
    struct extents shape = given->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = SIZE(decide_value(shape.dims[axis]));
    struct node *w = with_all_axes(call->graph, ir_reshape(call->graph, given, shape), 2);
    for (int axis = 0; w && axis < SPATIAL_AXES; axis++) {
        int64_t size = size_example(w->shape.dims[2 + axis]);
        if (call_ints(call, "kernel_shape").count && geometry->paths[axis].size != size)
            return refuse(call->graph, "'kernel_shape' does not match weights of shape %s",
                          SHAPE_OF(given));
        if (!size)
            return refuse(call->graph, "weights of shape %s have an empty kernel", SHAPE_OF(given));
        geometry->paths[axis].size = size;
    }
    return w;
}

struct node *as_planes(struct graph *graph, struct node *x)
{
    if (!x)
        return NULL;
    const struct size *dims = x->shape.dims;
    return ir_reshape(graph, x, EXTENTS(size_mul(dims[0], dims[1]), dims[2], dims[3], dims[4]));
}

struct node *from_planes(struct graph *graph, struct node *y, struct size batch, struct size depth)
{
    if (!y)
        return NULL;
    const struct size *dims = y->shape.dims;
    return ir_reshape(graph, y, EXTENTS(batch, depth, dims[1], dims[2], dims[3]));
}

struct node *as_columns(struct graph *graph, struct node *x)
{
    if (!x)
        return NULL;
    const struct size *dims = x->shape.dims;
    return ir_reshape(graph, x, EXTENTS(dims[0], dims[1], size_mul(dims[2], dims[3]), dims[4]));
}

struct node *from_columns(struct graph *graph, struct node *y, struct size height,
                          struct size width)
{
    if (!y)
        return NULL;
    const struct size *dims = y->shape.dims;
    return ir_reshape(graph, y, EXTENTS(dims[0], dims[1], height, width, dims[3]));
}

struct node *restore_layout(struct call *call, const struct geometry *geometry, struct node *y)
{
    unsigned added = axes_between(1, 1 + SPATIAL_AXES - geometry->rank);
    y = y ? ir_reshape(call->graph, y, without_axes(&y->shape, added)) : NULL;
    return y ? move_axis(call->graph, y, geometry->rank + 1, channel_axis(call, y)) : NULL;
}

bool pads_to_same(const struct call *call)
{
    return call_choice_is(call, "auto_pad", "SAME_UPPER") ||
           call_choice_is(call, "auto_pad", "SAME_LOWER");
}

void share_padding(const struct call *call, struct path *path, struct size total)
{
    total = size_max(total, 0);
    struct size half = size_div(total, 2),
                rest = size_within(size_sub(total, half), 0, size_most(total));
    size_within(half, 0, size_most(total) / 2);
    bool is_upper = call_choice_is(call, "auto_pad", "SAME_UPPER");
    path->pad_before = is_upper ? half : rest;
    path->pad_after = is_upper ? rest : half;
}

void apply_auto_pad(const struct call *call, struct geometry *geometry)
{
    for (int axis = 0; axis < SPATIAL_AXES && pads_to_same(call); axis++) {
        struct path *path = &geometry->paths[axis];
        struct size beyond = size_mod(size_sub(path->extent, 1), path->stride);
        share_padding(call, path,
                      size_is(path->extent, 0) ? SIZE(0) : size_sub(span_of(path) - 1, beyond));
    }
}
