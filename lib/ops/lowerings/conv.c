// Convolutions. Each becomes the two-dimensional primitive with channels last, between views. Taps
// in depth become channels.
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

// For x of [N,D,H,W,C] and w of [O,C/groups,KH,KW].
static struct node *convolve_planes(struct call *call, const struct geometry *geometry,
                                    struct node *x, struct node *w)
{
    struct window window = window_of(&geometry->paths[HEIGHT], &geometry->paths[WIDTH]);
    return ir_conv(call->graph, as_planes(call->graph, x), w, &window, call_int(call, "group"),
                   method_of(call));
}

// What `count` taps in depth read, from `first` on: [N, depth, H, W, groups * count * C / groups].
static struct node *stack_taps(struct call *call, const struct geometry *geometry,
                               struct size depth, int64_t first, int64_t count)
{
    struct graph *graph = call->graph;
    const struct size *in = geometry->x->shape.dims;
    int64_t groups = call_int(call, "group");
    struct size each = size_div(in[4], groups);
    struct extents shape = EXTENTS(in[0], depth, in[2], in[3], groups, count, each);
    struct node *tap = ir_binary(graph, SCALAR_ADD, positions(graph, &shape, 5),
                                 ir_integer(graph, DTYPE_I32, first));
    struct node *at = tap_position(call, &geometry->paths[DEPTH], positions(graph, &shape, 1), tap);
    struct node *x =
        ir_reshape(graph, geometry->x, EXTENTS(in[0], in[1], in[2], in[3], groups, each));
    x = ir_gather(graph, x, shape, &(struct gather_map){{0, -1, 2, 3, 4, 6}}, &at);
    return ir_reshape(graph, x, EXTENTS(in[0], depth, in[2], in[3], size_mul(in[4], count)));
}

static struct node *convolve_taps(struct call *call, const struct geometry *geometry,
                                  struct node *w, struct size depth, int64_t first, int64_t count)
{
    struct graph *graph = call->graph;
    const struct size *dims = w->shape.dims;
    w = ir_reshape(graph, move_axis(graph, ir_slice(graph, w, 2, first, count, 1), 2, 1),
                   EXTENTS(dims[0], size_mul(dims[1], count), dims[3], dims[4]));
    return convolve_planes(call, geometry, stack_taps(call, geometry, depth, first, count), w);
}

// A depthwise convolution stays one only if it takes its taps singly.
static struct node *convolve_volume(struct call *call, const struct geometry *geometry,
                                    struct node *w, struct size depth)
{
    enum { MOST_SINGLE_TAPS = 16 };
    int64_t taps = geometry->paths[DEPTH].size, groups = call_int(call, "group");
    struct size channels = geometry->x->shape.dims[4];
    if (groups < 1 || !decide_equal(channels, size_mul(w->shape.dims[1], groups)))
        return refuse(call->graph,
                      "the input's %" PRId64 " channels do not fit weights of shape %s with group "
                      "%" PRId64,
                      size_example(channels), SHAPE_OF(w), groups);
    if (groups == 1 || !size_is(w->shape.dims[1], 1) || taps > MOST_SINGLE_TAPS)
        return convolve_taps(call, geometry, w, depth, 0, taps);
    struct node *y = convolve_taps(call, geometry, w, depth, 0, 1);
    for (int64_t tap = 1; y && tap < taps; tap++)
        y = ir_binary(call->graph, SCALAR_ADD, y, convolve_taps(call, geometry, w, depth, tap, 1));
    return y;
}

// A window that moves in depth alone is one of two dimensions.
static struct node *convolve_columns(struct call *call, const struct geometry *geometry,
                                     struct node *w)
{
    struct graph *graph = call->graph;
    struct window window = window_of(&geometry->paths[DEPTH], NULL);
    return ir_conv(graph, as_columns(graph, geometry->x),
                   ir_reshape(graph, w, without_axes(&w->shape, 1U << 4)), &window,
                   call_int(call, "group"), method_of(call));
}

static struct node *add_bias(struct call *call, struct node *y)
{
    return call_has(call, "b") ? FORMULA(call, "y + b", {"y", y}) : y;
}

struct node *lower_conv(struct call *call)
{
    struct graph *graph = call->graph;
    struct geometry geometry;
    const struct path *paths = geometry.paths;
    struct node *w = read_geometry(call, &geometry) ? read_filters(call, &geometry) : NULL, *y;
    if (!w || !check_operand_shape(call, "b", EXTENTS(w->shape.dims[0])))
        return NULL;
    apply_auto_pad(call, &geometry);
    struct size depth;
    if (!count_windows(call, &paths[DEPTH], &depth))
        return NULL;
    if (stands_still(&paths[DEPTH])) {
        w = ir_reshape(graph, w, without_axes(&w->shape, 1U << 2));
        y = convolve_planes(call, &geometry, geometry.x, w);
    } else if (stands_still(&paths[HEIGHT]) && stands_still(&paths[WIDTH])) {
        y = add_bias(call, convolve_columns(call, &geometry, w));
        y = from_columns(graph, y, paths[HEIGHT].extent, paths[WIDTH].extent);
        return restore_layout(call, &geometry, y);
    } else {
        y = convolve_volume(call, &geometry, w, depth);
    }
    y = from_planes(graph, add_bias(call, y), geometry.x->shape.dims[0], depth);
    return restore_layout(call, &geometry, y);
}

static struct node *activate(struct call *call, struct node *y)
{
    static const struct {
        const char *name, *formula;
        int settings;
    } activations[] = {
        {"Relu", "max(y, 0)", 0},         {"Tanh", "tanh(y)", 0},
        {"Sigmoid", "sigmoid(y)", 0},     {"LeakyRelu", "y < 0 ? p * y : y", 1},
        {"Clip", "min(max(y, p), q)", 2}, {"HardSigmoid", "min(max(p * y + q, 0), 1)", 2},
    };
    struct reals given = call_reals(call, "activation_params");
    for (size_t i = 0; y && i < COUNT_OF(activations); i++) {
        int wanted = activations[i].settings;
        if (!call_choice_is(call, "activation", activations[i].name))
            continue;
        if (wanted && given.count != wanted)
            return refuse(call->graph, "'activation_params' must have %d values for %s, not %d",
                          wanted, activations[i].name, given.count);
        return FORMULA(call, activations[i].formula, {"y", y},
                       {"p", ir_real(call->graph, y->dtype, wanted > 0 ? given.items[0] : 0)},
                       {"q", ir_real(call->graph, y->dtype, wanted > 1 ? given.items[1] : 0)});
    }
    return y;
}

struct node *lower_fused_conv(struct call *call)
{
    struct node *y = lower_conv(call);
    if (!y || !check_operand_shape(call, "z", y->shape))
        return NULL;
    return activate(call, call_has(call, "z") ? FORMULA(call, "y + z", {"y", y}) : y);
}
