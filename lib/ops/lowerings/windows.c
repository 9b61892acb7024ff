// Convolutions and pools. Each becomes a two-dimensional primitive with channels last, between
// views; one spatial axis is a width.
#include "graph/query.h"
#include "ops/lowerings.h"

struct geometry {
    int rank; // of space: 1 or 2
    struct node *x;
    struct window window;
};

static int64_t span_of(const struct window *window, int axis)
{
    return (window->size[axis] - 1) * window->dilation[axis] + 1;
}

// Reads `groups` runs of one value for each spatial axis, into the last entries of each pair.
static bool read_per_axis(struct call *call, const char *name, int rank, int64_t least,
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

static bool check_one_padding(struct call *call, const struct window *window)
{
    bool is_padded = window->pad_before[0] || window->pad_before[1] || window->pad_after[0] ||
                     window->pad_after[1];
    return !is_padded || call_choice_is(call, "auto_pad", "NOTSET") ||
           refuse(call->graph, "'pads' and 'auto_pad' cannot both be given");
}

static bool read_geometry(struct call *call, struct geometry *geometry)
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
                       SHAPE(x->shape.dims[0], 1, x->shape.dims[1], x->shape.dims[2]));
    geometry->x = x;
    struct window *window = &geometry->window;
    return x && read_per_axis(call, "kernel_shape", rank, 1, (int64_t *[]){window->size}, 1) &&
           read_per_axis(call, "strides", rank, 1, (int64_t *[]){window->stride}, 1) &&
           read_per_axis(call, "dilations", rank, 1, (int64_t *[]){window->dilation}, 1) &&
           read_per_axis(call, "pads", rank, 0,
                         (int64_t *[]){window->pad_before, window->pad_after}, 2) &&
           check_one_padding(call, window);
}

static struct node *restore_layout(struct call *call, const struct geometry *geometry,
                                   struct node *y)
{
    if (y && geometry->rank == 1)
        y = ir_reshape(call->graph, y, without_axes(&y->shape, 1U << 1));
    return y ? move_axis(call->graph, y, geometry->rank + 1, channel_axis(call, y)) : NULL;
}

static bool pads_to_same(const struct call *call)
{
    return call_choice_is(call, "auto_pad", "SAME_UPPER") ||
           call_choice_is(call, "auto_pad", "SAME_LOWER");
}

static void share_padding(const struct call *call, struct window *window, int axis, int64_t total)
{
    total = max64(total, 0);
    bool is_upper = call_choice_is(call, "auto_pad", "SAME_UPPER");
    window->pad_before[axis] = is_upper ? total / 2 : total - total / 2;
    window->pad_after[axis] = total - window->pad_before[axis];
}

static void apply_auto_pad(const struct call *call, struct geometry *geometry)
{
    struct window *window = &geometry->window;
    for (int axis = 0; axis < 2 && pads_to_same(call); axis++) {
        int64_t extent = geometry->x->shape.dims[1 + axis];
        int64_t last = (ceil_div(extent, window->stride[axis]) - 1) * window->stride[axis];
        share_padding(call, window, axis, extent ? last + span_of(window, axis) - extent : 0);
    }
}

// The weights with two spatial axes, which set the window's size.
static struct node *read_filters(struct call *call, struct geometry *geometry)
{
    struct node *w = call_input(call, "w");
    if (!check_rank(call->graph, "the weights", w, geometry->rank + 2))
        return NULL;
    const int64_t *dims = w->shape.dims;
    int64_t height = geometry->rank == 2 ? dims[2] : 1, width = dims[geometry->rank + 1];
    int64_t *size = geometry->window.size;
    if (call_ints(call, "kernel_shape").count && (size[0] != height || size[1] != width))
        return refuse(call->graph, "'kernel_shape' does not match weights of shape %s",
                      SHAPE_OF(w));
    if (!height || !width)
        return refuse(call->graph, "weights of shape %s have an empty kernel", SHAPE_OF(w));
    size[0] = height;
    size[1] = width;
    return ir_reshape(call->graph, w, SHAPE(dims[0], dims[1], height, width));
}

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
    if (!w || !check_operand_shape(call, "b", SHAPE(w->shape.dims[0])))
        return NULL;
    apply_auto_pad(call, &geometry);
    struct node *y = ir_conv(call->graph, geometry.x, w, &geometry.window, call_int(call, "group"),
                             method_of(call));
    if (call_has(call, "b"))
        y = FORMULA(call, "y + b", {"y", y});
    return restore_layout(call, &geometry, y);
}

// A transposed convolution of stride s is a plain one of stride 1 that makes s phases of output
// for each input pixel: position q * s + r takes x[q - j] * w[j * s + r], summed over j.
struct phases {
    struct window window; // of the plain convolution
    int64_t start[2];     // of the result, within the interleaved phases
    int64_t extent[2];    // of the result
};

static bool read_output_extents(struct call *call, struct geometry *geometry, int64_t *extents)
{
    struct window *window = &geometry->window;
    int64_t extra[2] = {0, 0};
    struct ints given = call_ints(call, "output_shape");
    if (!read_per_axis(call, "output_padding", geometry->rank, 0, (int64_t *[]){extra}, 1) ||
        !read_per_axis(call, "output_shape", geometry->rank, 1, (int64_t *[]){extents}, 1))
        return false;
    for (int axis = 2 - geometry->rank; axis < 2; axis++) {
        int64_t in = geometry->x->shape.dims[1 + axis];
        if (!check_shape(call->graph, &SHAPE(span_of(window, axis))))
            return false;
        int64_t full = (in - 1) * window->stride[axis] + span_of(window, axis) + extra[axis];
        if (!given.count && pads_to_same(call))
            extents[axis] = in * window->stride[axis];
        if (given.count || pads_to_same(call))
            share_padding(call, window, axis, full - extents[axis]);
        else
            extents[axis] = full - window->pad_before[axis] - window->pad_after[axis];
        if (in < 1 || extents[axis] < 1)
            return refuse(call->graph, "the output would have an extent of %" PRId64,
                          in < 1 ? 0 : extents[axis]);
    }
    return true;
}

static void plan_phases(const struct geometry *geometry, int axis, struct phases *phases)
{
    const struct window *given = &geometry->window;
    struct window *window = &phases->window;
    int64_t stride = given->stride[axis], before = given->pad_before[axis];
    window->stride[axis] = 1;
    window->dilation[axis] = stride == 1 ? given->dilation[axis] : 1;
    window->size[axis] = stride == 1 ? given->size[axis] : ceil_div(span_of(given, axis), stride);
    int64_t reach = span_of(window, axis) - 1;
    int64_t first = min64(before / stride, reach);
    int64_t last = (before + phases->extent[axis] - 1) / stride;
    window->pad_before[axis] = reach - first;
    window->pad_after[axis] = max64(last + 1 - geometry->x->shape.dims[1 + axis], 0);
    phases->start[axis] = before - first * stride;
}

// Spreads the taps of one axis `dilation` apart, in an axis of `extent`.
static struct node *spread_taps(struct graph *graph, struct node *w, int axis, int64_t dilation,
                                int64_t extent)
{
    if (!w)
        return NULL;
    int64_t taps = w->shape.dims[axis];
    struct shape split = SHAPE(extent_between(&w->shape, 0, axis), taps, 1,
                               extent_between(&w->shape, axis + 1, w->shape.rank));
    struct node *spread = ir_pad_to_multiple(graph, ir_reshape(graph, w, split), 2, dilation);
    spread = ir_reshape(graph, spread, with_extent(w->shape, axis, taps * dilation));
    spread = ir_slice(graph, spread, axis, 0, (taps - 1) * dilation + 1, 1);
    return ir_pad_to_multiple(graph, spread, axis, extent);
}

// [C, O/G, KH, KW] to [G * SH * SW * O/G, C/G, TH, TW].
static struct node *phase_filters(struct graph *graph, struct node *w, int64_t groups,
                                  const struct window *given, const struct window *window)
{
    const int64_t *stride = given->stride, *taps = window->size;
    int64_t ins = w->shape.dims[0] / groups, outs = w->shape.dims[1];
    for (int axis = 0; axis < 2; axis++)
        if (stride[axis] > 1)
            w = spread_taps(graph, w, 2 + axis, given->dilation[axis], taps[axis] * stride[axis]);
    w = ir_reshape(graph, w, SHAPE(groups, ins, outs, taps[0], stride[0], taps[1], stride[1]));
    w = reverse_axis(graph, reverse_axis(graph, w, 3), 5);
    w = ir_transpose(graph, w, (int[]){0, 4, 6, 2, 1, 3, 5});
    if (!w)
        return NULL;
    return ir_reshape(graph, w, SHAPE(extent_between(&w->shape, 0, 4), ins, taps[0], taps[1]));
}

// `channels` is [G, SH, SW, O/G].
static struct node *interleave_phases(struct graph *graph, struct node *y,
                                      const struct shape *channels, const struct phases *phases)
{
    if (!y)
        return NULL;
    const int64_t *in = y->shape.dims, *c = channels->dims;
    y = ir_reshape(graph, y, SHAPE(in[0], in[1], in[2], c[0], c[1], c[2], c[3]));
    y = ir_transpose(graph, y, (int[]){0, 1, 4, 2, 5, 3, 6});
    y = ir_reshape(graph, y, SHAPE(in[0], in[1] * c[1], in[2] * c[2], c[0] * c[3]));
    for (int axis = 0; axis < 2; axis++)
        y = ir_slice(graph, y, 1 + axis, phases->start[axis], phases->extent[axis], 1);
    return y;
}

static struct node *add_phase_bias(struct call *call, struct node *y, const struct shape *channels)
{
    struct graph *graph = call->graph;
    struct node *b = call_input(call, "b");
    if (!b || !y)
        return y;
    b = ir_reshape(graph, b, SHAPE(channels->dims[0], 1, 1, channels->dims[3]));
    b = ir_reshape(graph, ir_broadcast(graph, b, *channels), SHAPE(y->shape.dims[3]));
    return ir_binary(graph, SCALAR_ADD, y, b);
}

struct node *lower_conv_transpose(struct call *call)
{
    struct graph *graph = call->graph;
    struct geometry geometry;
    struct phases phases = {.extent = {1, 1}};
    struct node *w = read_geometry(call, &geometry) ? read_filters(call, &geometry) : NULL;
    if (!w || !read_output_extents(call, &geometry, phases.extent))
        return NULL;
    int64_t groups = call_int(call, "group"), ins = geometry.x->shape.dims[3];
    if (groups < 1 || groups > max64(ins, 1) || ins % groups || w->shape.dims[0] != ins)
        return refuse(graph,
                      "the input's %" PRId64 " channels do not fit weights of shape %s with group "
                      "%" PRId64,
                      ins, SHAPE_OF(call_input(call, "w")), groups);
    if (!check_operand_shape(call, "b", SHAPE(groups * w->shape.dims[1])))
        return NULL;
    const int64_t *stride = geometry.window.stride;
    struct shape channels = SHAPE(groups, stride[0], stride[1], w->shape.dims[1]);
    plan_phases(&geometry, 0, &phases);
    plan_phases(&geometry, 1, &phases);
    w = phase_filters(graph, w, groups, &geometry.window, &phases.window);
    struct node *y = ir_conv(graph, geometry.x, w, &phases.window, groups, METHOD_ANY);
    y = interleave_phases(graph, add_phase_bias(call, y, &channels), &channels, &phases);
    return restore_layout(call, &geometry, y);
}

static bool count_pooled(struct call *call, const struct geometry *geometry, int axis,
                         int64_t *count)
{
    const struct window *window = &geometry->window;
    int64_t extent = geometry->x->shape.dims[1 + axis], stride = window->stride[axis];
    int64_t end = window->pad_before[axis] + extent, padded = end + window->pad_after[axis];
    bool rounds_up = call_int(call, "ceil_mode") && call_choice_is(call, "auto_pad", "NOTSET");
    int64_t room = padded - span_of(window, axis) + (rounds_up ? stride - 1 : 0);
    *count = room < 0 ? 0 : room / stride + 1;
    // Rounding up adds no window that starts in the padding on the right.
    if (rounds_up && *count && (*count - 1) * stride >= end)
        --*count;
    return *count || !extent ||
           refuse(call->graph,
                  "the window spans %" PRId64 ", more than the padded input's %" PRId64,
                  span_of(window, axis), padded);
}

static struct node *pool(struct call *call, enum pool_kind kind)
{
    struct geometry geometry;
    int64_t height, width;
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
