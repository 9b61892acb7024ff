#include "ops/geometry.h"

#include "ops/axes.h"

int64_t span_of(const struct window *window, int axis)
{
    return (window->size[axis] - 1) * window->dilation[axis] + 1;
}

bool read_per_axis(struct call *call, const char *name, int rank, int64_t least,
                   int64_t *const *pairs, int groups)
{
    struct ints given = call_ints(call, name);
    if (given.count && given.count != rank * groups)
        return refuse(call->graph, "'%s' must have %d values for a %d-D input, not %d", name,
                      rank * groups, rank, given.count);
    for (int i = 0; i < given.count; i++) {
        if (given.items[i] < least || given.items[i] > INT32_MAX)
            return refuse(call->graph, "'%s' cannot hold %" PRId64, name, given.items[i]);
        pairs[i / rank][2 - rank + i % rank] = given.items[i];
    }
    return true;
}

static bool read_pads(struct call *call, int rank, struct window *window)
{
    int64_t before[2] = {0, 0}, after[2] = {0, 0};
    if (!read_per_axis(call, "pads", rank, 0, (int64_t *[]){before, after}, 2))
        return false;
    for (int axis = 0; axis < 2; axis++) {
        window->pad_before[axis] = SIZE(before[axis]);
        window->pad_after[axis] = SIZE(after[axis]);
    }
    return !(before[0] || before[1] || after[0] || after[1]) ||
           call_choice_is(call, "auto_pad", "NOTSET") ||
           refuse(call->graph, "'pads' and 'auto_pad' cannot both be given");
}

bool read_geometry(struct call *call, struct geometry *geometry)
{
    struct node *x = call_input(call, "x");
    int rank = x->shape.rank - 2;
    *geometry = (struct geometry){.rank = rank,
                                  .window = {.size = {1, 1}, .stride = {1, 1}, .dilation = {1, 1}}};
    if (!check_least_rank(call, x, 3))
        return false;
    if (rank > 2)
        return unsupported(call, "%d-D %s", rank, call->schema->row->name);
    x = move_axis(call->graph, x, channel_axis(call, x), rank + 1);
    if (x && rank == 1)
        x = ir_reshape(call->graph, x,
                       EXTENTS(x->shape.dims[0], 1, x->shape.dims[1], x->shape.dims[2]));
    geometry->x = x;
    struct window *window = &geometry->window;
    return x && read_per_axis(call, "kernel_shape", rank, 1, (int64_t *[]){window->size}, 1) &&
           read_per_axis(call, "strides", rank, 1, (int64_t *[]){window->stride}, 1) &&
           read_per_axis(call, "dilations", rank, 1, (int64_t *[]){window->dilation}, 1) &&
           read_pads(call, rank, window);
}

struct node *restore_layout(struct call *call, const struct geometry *geometry, struct node *y)
{
    if (y && geometry->rank == 1)
        y = ir_reshape(call->graph, y, without_axes(&y->shape, 1U << 1));
    return y ? move_axis(call->graph, y, geometry->rank + 1, channel_axis(call, y)) : NULL;
}

bool pads_to_same(const struct call *call)
{
    return call_choice_is(call, "auto_pad", "SAME_UPPER") ||
           call_choice_is(call, "auto_pad", "SAME_LOWER");
}

void share_padding(const struct call *call, struct window *window, int axis, struct size total)
{
    total = size_max(total, 0);
    struct size half = size_div(total, 2),
                rest = size_within(size_sub(total, half), 0, size_most(total));
    size_within(half, 0, size_most(total) / 2);
    bool is_upper = call_choice_is(call, "auto_pad", "SAME_UPPER");
    window->pad_before[axis] = is_upper ? half : rest;
    window->pad_after[axis] = is_upper ? rest : half;
}

void apply_auto_pad(const struct call *call, struct geometry *geometry)
{
    struct window *window = &geometry->window;
    for (int axis = 0; axis < 2 && pads_to_same(call); axis++) {
        struct size extent = geometry->x->shape.dims[1 + axis];
        struct size beyond = size_mod(size_sub(extent, 1), window->stride[axis]);
        share_padding(call, window, axis,
                      size_is(extent, 0) ? extent : size_sub(span_of(window, axis) - 1, beyond));
    }
}

struct node *read_filters(struct call *call, struct geometry *geometry)
{
    struct node *w = call_input(call, "w");
    if (!check_rank(call->graph, "the weights", w, geometry->rank + 2))
        return NULL;
    int64_t dims[4] = {0};
    for (int axis = 0; axis < w->shape.rank; axis++)
        dims[axis] = decide_value(w->shape.dims[axis]);
    int64_t height = geometry->rank == 2 ? dims[2] : 1, width = dims[geometry->rank + 1];
    int64_t *size = geometry->window.size;
    if (call_ints(call, "kernel_shape").count && (size[0] != height || size[1] != width))
        return refuse(call->graph, "'kernel_shape' does not match weights of shape %s",
                      SHAPE_OF(w));
    if (!height || !width)
        return refuse(call->graph, "weights of shape %s have an empty kernel", SHAPE_OF(w));
    size[0] = height;
    size[1] = width;
    return ir_reshape(call->graph, w, EXTENTS(dims[0], dims[1], height, width));
}
