// Convolutions and pools. Each becomes a two-dimensional primitive with channels last, between
// views; one spatial axis is a width.
#include "graph/query.h"
#include "ops/geometry.h"
#include "ops/lowerings.h"

static enum conv_method method_of(const struct call *call)
{
    for (enum conv_method method = METHOD_DIRECT; method <= METHOD_WINOGRAD; method++)
        if (call_choice_is(call, "method", conv_method_name(method)))
            return method;
    return METHOD_ANY;
}

struct node *lower_conv(struct call *call)
{
    struct geometry geometry;
    struct node *w = read_geometry(call, &geometry) ? read_filters(call, &geometry) : NULL;
    if (!w || !check_operand_shape(call, "b", EXTENTS(w->shape.dims[0])))
        return NULL;
    apply_auto_pad(call, &geometry);
    struct node *y = ir_conv(call->graph, geometry.x, w, &geometry.window, call_int(call, "group"),
                             method_of(call));
    if (call_has(call, "b"))
        y = FORMULA(call, "y + b", {"y", y});
    return restore_layout(call, &geometry, y);
}

static bool count_pooled(struct call *call, const struct geometry *geometry, int axis,
                         struct size *count)
{
    const struct window *window = &geometry->window;
    struct size extent = geometry->x->shape.dims[1 + axis];
    int64_t stride = window->stride[axis], span = span_of(window, axis);
    struct size end = size_add(window->pad_before[axis], extent),
                padded = size_add(end, window->pad_after[axis]);
    bool rounds_up = call_int(call, "ceil_mode") && call_choice_is(call, "auto_pad", "NOTSET");
    struct size room = size_add(padded, (rounds_up ? stride - 1 : 0) - span);
    *count = decide_at_most(0, room) ? size_add(size_div(room, stride), 1) : SIZE(0);
    // Rounding up adds no window that starts in the padding on the right.
    if (rounds_up && !size_is(*count, 0) && !size_below(room, end))
        *count = size_max(size_sub(*count, 1), size_min(*count, size_ceil_div(end, stride)));
    return !size_is(*count, 0) || size_is(extent, 0) ||
           refuse(call->graph,
                  "the window spans %" PRId64 ", more than the padded input's %" PRId64, span,
                  size_example(padded));
}

static struct node *pool(struct call *call, enum pool_kind kind)
{
    struct geometry geometry;
    struct size height, width;
    if (!read_geometry(call, &geometry))
        return NULL;
    if (!call_ints(call, "kernel_shape").count)
        return refuse(call->graph, "'kernel_shape' is empty");
    apply_auto_pad(call, &geometry);
    if (!count_pooled(call, &geometry, 0, &height) || !count_pooled(call, &geometry, 1, &width))
        return NULL;
    return restore_layout(call, &geometry,
                          ir_pool(call->graph, geometry.x, kind, &geometry.window, height, width));
}

struct node *lower_max_pool(struct call *call)
{
    if (call_wants_output(call, 1))
        return unsupported(call, "the Indices output of MaxPool");
    return pool(call, POOL_MAX);
}

struct node *lower_average_pool(struct call *call)
{
    return pool(call, call_int(call, "count_include_pad") ? POOL_AVERAGE_PADDED : POOL_AVERAGE);
}
