// Pools. Each becomes the two-dimensional primitive with channels last, between views. Every kind
// is separable, so depth takes a second one.
#include "graph/codes.h"
#include "graph/fold.h"
#include "graph/query.h"
#include "graph/scalar.h"
#include "ops/geometry.h"
#include "ops/lowerings.h"

#include <math.h>
#include <string.h>

struct pooling {
    struct geometry geometry;
    struct size counts[SPATIAL_AXES]; // of windows
};

static bool read_pooling(struct call *call, struct pooling *pooling)
{
    if (!read_geometry(call, &pooling->geometry))
        return false;
    if (!call_ints(call, "kernel_shape").count)
        return refuse(call->graph, "'kernel_shape' is empty");
    apply_auto_pad(call, &pooling->geometry);
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        if (!count_windows(call, &pooling->geometry.paths[axis], &pooling->counts[axis]))
            return false;
    return true;
}

static struct node *pool(struct call *call, const struct pooling *pooling, struct node *x,
                         enum pool_kind kind)
{
    struct graph *graph = call->graph;
    const struct path *paths = pooling->geometry.paths;
    const struct size *counts = pooling->counts;
    struct window window = window_of(&paths[HEIGHT], &paths[WIDTH]);
    struct node *y =
        ir_pool(graph, as_planes(graph, x), kind, &window, counts[HEIGHT], counts[WIDTH]);
    y = from_planes(graph, y, pooling->geometry.x->shape.dims[0], paths[DEPTH].extent);
    if (!stands_still(&paths[DEPTH])) {
        window = window_of(&paths[DEPTH], NULL);
        y = ir_pool(graph, as_columns(graph, y), kind, &window, counts[DEPTH],
                    size_mul(counts[HEIGHT], counts[WIDTH]));
        y = from_columns(graph, y, counts[HEIGHT], counts[WIDTH]);
    }
    return restore_layout(call, &pooling->geometry, y);
}

// What every window reads, as [N,OD,OH,OW,KD,KH,KW,C].
enum { FIRST_TAP_AXIS = 4, TAP_AXES = 7 << FIRST_TAP_AXIS };
struct taps {
    struct extents shape;
    struct node *places[SPATIAL_AXES];
};

// One axis at a time, so that no mask is as large as the result.
static struct node *where_inside(struct call *call, const struct pooling *pooling,
                                 const struct taps *taps, struct node *value, struct node *outside)
{
    for (int axis = SPATIAL_AXES - pooling->geometry.rank; axis < SPATIAL_AXES; axis++)
        value =
            FORMULA(call, "at >= 0 && at < n ? value : outside", {"at", taps->places[axis]},
                    {"n", ir_size(call->graph, DTYPE_I32, pooling->geometry.paths[axis].extent)},
                    {"value", value}, {"outside", outside});
    return value;
}

// The place in the input of each window's tap, which is counted in row-major order.
static struct node *index_of_tap(struct call *call, const struct pooling *pooling, struct node *tap)
{
    struct graph *graph = call->graph;
    const struct extents *in = &pooling->geometry.x->shape, *out = &tap->shape;
    struct node *plane = FORMULA(call, "n * channels + c", {"n", positions(graph, out, 0)},
                                 {"channels", ir_size(graph, DTYPE_I32, in->dims[4])},
                                 {"c", positions(graph, out, 4)});
    struct node *index =
        ir_binary(graph, SCALAR_MUL, plane, ir_size(graph, DTYPE_I32, extent_between(in, 1, 4)));
    for (int axis = WIDTH; axis >= SPATIAL_AXES - pooling->geometry.rank; axis--) {
        const struct path *path = &pooling->geometry.paths[axis];
        struct node *size = ir_integer(graph, DTYPE_I32, path->size);
        struct node *at = tap_position(call, path, positions(graph, out, 1 + axis),
                                       ir_binary(graph, SCALAR_REM, tap, size));
        struct size step = call_int(call, "storage_order") ? extent_between(in, 1, 1 + axis)
                                                           : extent_between(in, 2 + axis, 4);
        index = FORMULA(call, "index + at * step", {"index", index}, {"at", at},
                        {"step", ir_size(graph, DTYPE_I32, step)});
        tap = ir_binary(graph, SCALAR_DIV, tap, size);
    }
    return index;
}

static struct node *gather_taps(struct call *call, const struct pooling *pooling, struct taps *taps)
{
    struct graph *graph = call->graph;
    struct node *x = pooling->geometry.x;
    struct gather_map map = {{0, 1, 2, 3, 7}};
    int first = SPATIAL_AXES - pooling->geometry.rank;
    taps->shape = with_extent(x->shape, 7, x->shape.dims[4]);
    taps->shape.rank = 8;
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        taps->shape.dims[1 + axis] = pooling->counts[axis];
        taps->shape.dims[FIRST_TAP_AXIS + axis] = SIZE(pooling->geometry.paths[axis].size);
    }
    for (int axis = first; axis < SPATIAL_AXES; axis++) {
        map.from[1 + axis] = -1;
        taps->places[axis] = tap_position(call, &pooling->geometry.paths[axis],
                                          positions(graph, &taps->shape, 1 + axis),
                                          positions(graph, &taps->shape, FIRST_TAP_AXIS + axis));
    }
    return ir_gather(graph, x, taps->shape, &map, taps->places + first);
}

// Two reductions over the taps, as ArgMax is: the first of equal values wins, and so does a NaN.
// A window that meets only padding has the index -1.
static struct node *max_pool_with_indices(struct call *call, const struct pooling *pooling)
{
    struct graph *graph = call->graph;
    struct taps taps;
    struct node *x = widened(call, gather_taps(call, pooling, &taps));
    if (!x)
        return NULL;
    struct node *lowest = ir_literal(graph, x->dtype, scalar_identity(SCALAR_MAX, x->dtype));
    struct node *best =
        ir_reduce(graph, SCALAR_MAX, where_inside(call, pooling, &taps, x, lowest), TAP_AXES);
    struct extents window = with_extent(without_axes(&taps.shape, axes_between(0, FIRST_TAP_AXIS)),
                                        3, SIZE(1)),
                   shape = without_axes(&taps.shape, TAP_AXES);
    struct node *none = ir_integer(graph, DTYPE_I32, INT32_MAX);
    struct node *tap = FORMULA(
        call, "x == best || x != x ? tap : none", {"x", x}, {"best", best},
        {"tap", ir_reshape(graph, ir_iota(graph, extents_count(&window)), window)}, {"none", none});
    tap = ir_reduce(graph, SCALAR_MIN, where_inside(call, pooling, &taps, tap, none), TAP_AXES);
    tap = ir_reshape(graph, tap, shape);
    if (!tap)
        return NULL;
    struct node *index = FORMULA(call, "tap == none ? -1 : index", {"tap", tap}, {"none", none},
                                 {"index", index_of_tap(call, pooling, tap)});
    call->outputs[1] = restore_layout(call, &pooling->geometry, ir_cast(graph, index, DTYPE_I64));
    best = ir_cast(graph, ir_reshape(graph, best, shape), call->dtype);
    return call->outputs[1] ? restore_layout(call, &pooling->geometry, best) : NULL;
}

// The one element that x spreads, or NULL.
static struct node *sole_element(struct node *x)
{
    while (node_is_view(x))
        x = x->inputs[0];
    return size_is(node_count(x), 1) ? x : NULL;
}

// Whether x is dequantised from bytes that a run computes, and lies in the order that they do.
static bool rises_with_codes(struct graph *graph, const struct node *x)
{
    if (!node_applies(x, SCALAR_DEQUANTIZE) || node_shows_constant(x->inputs[0]) ||
        !(BYTES >> x->inputs[0]->dtype & 1) || !sole_element(x->inputs[1]))
        return false;
    struct node *scale = sole_element(x->inputs[2]);
    const void *data = scale && scale->is_constant ? fold_value(graph, scale) : NULL;
    double step = data ? scalar_load(data, DTYPE_F32, 0).real : 0;
    return step > 0 && isfinite(step);
}

// A window of padding alone gives the lowest float, which no code stands for.
static bool always_meets_input(const struct geometry *geometry)
{
    for (const struct path *path = geometry->paths; path < geometry->paths + SPATIAL_AXES; path++)
        if (size_least(path->extent) < 1 || size_most(path->pad_after) >= span_of(path) ||
            size_most(path->pad_before) >= (path->dilation == 1 ? path->size : 1))
            return false;
    return true;
}

static struct node *max_pool_of_codes(struct call *call, const struct node *x)
{
    struct graph *graph = call->graph;
    struct node *codes = call_operator(call, "MaxPool", call->schema->opset, x->inputs, 1);
    return ir_dequantize(graph, codes,
                         ir_reshape(graph, sole_element(x->inputs[1]), (struct extents){0}),
                         ir_reshape(graph, sole_element(x->inputs[2]), (struct extents){0}));
}

struct node *lower_max_pool(struct call *call)
{
    struct pooling pooling;
    const struct node *x = call_input(call, "x");
    if (!read_pooling(call, &pooling))
        return NULL;
    if (call_wants_output(call, 1))
        return max_pool_with_indices(call, &pooling);
    if (always_meets_input(&pooling.geometry) && rises_with_codes(call->graph, x))
        return max_pool_of_codes(call, x);
    return pool(call, &pooling, pooling.geometry.x, POOL_MAX);
}

// So that the padding holds even the windows that ceil_mode adds.
static void pad_for_ceil_mode(const struct call *call, struct geometry *geometry)
{
    for (int axis = 0; axis < SPATIAL_AXES && call_int(call, "ceil_mode"); axis++) {
        struct path *path = &geometry->paths[axis];
        path->pad_after = size_add(path->pad_after, path->stride - 1);
    }
}

struct node *lower_average_pool(struct call *call)
{
    struct pooling pooling;
    if (!read_pooling(call, &pooling))
        return NULL;
    if (strcmp(call->schema->row->name, "com.microsoft.QLinearAveragePool") == 0)
        pad_for_ceil_mode(call, &pooling.geometry);
    return pool(call, &pooling, pooling.geometry.x,
                call_int(call, "count_include_pad") ? POOL_AVERAGE_PADDED : POOL_AVERAGE);
}

// A sum is an average over whole windows.
struct node *lower_lp_pool(struct call *call)
{
    struct pooling pooling;
    if (!read_pooling(call, &pooling))
        return NULL;
    pad_for_ceil_mode(call, &pooling.geometry);
    double taps = 1;
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        taps *= (double)pooling.geometry.paths[axis].size;
    struct node *mean =
        pool(call, &pooling, lp_terms(call, pooling.geometry.x), POOL_AVERAGE_PADDED);
    return lp_root(
        call, ir_binary(call->graph, SCALAR_MUL, mean, ir_real(call->graph, call->dtype, taps)));
}

// Of any rank, since no window is read.
static bool unpooled_shape(struct call *call, struct extents *shape)
{
    *shape = call_input(call, "x")->shape;
    int rank = shape->rank - 2;
    struct ints sizes = call_ints(call, "kernel_shape"), strides = call_ints(call, "strides"),
                pads = call_ints(call, "pads");
    if (sizes.count != rank || (strides.count && strides.count != rank) ||
        (pads.count && pads.count != 2 * rank))
        return refuse(call->graph, "'kernel_shape', 'strides' or 'pads' does not fit shape %s",
                      extents_text(shape).string);
    if (call_has(call, "output_shape"))
        return check_operand_shape(call, "output_shape", EXTENTS(shape->rank)) &&
               shape_from_sizes(call, call_sizes(call, "output_shape"), shape);
    for (int axis = 0; axis < rank; axis++) {
        int64_t stride = strides.count ? strides.items[axis] : 1, size = sizes.items[axis];
        int64_t before = pads.count ? pads.items[axis] : 0,
                after = pads.count ? pads.items[rank + axis] : 0;
        if (min64(size, stride) < 1 || min64(before, after) < 0 ||
            max64(max64(size, stride), max64(before, after)) > INT32_MAX)
            return refuse(call->graph, "the window on axis %d is out of range", 2 + axis);
        struct size *extent = &shape->dims[2 + axis];
        *extent = size_add(size_mul(size_sub(*extent, 1), stride), size - before - after);
    }
    return true;
}

// The indices are places in the result, whatever its shape. One out of range is dropped.
struct node *lower_max_unpool(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x");
    struct extents shape;
    if (!unpooled_shape(call, &shape) || !check_shape(graph, &shape) ||
        !check_operand_shape(call, "indices", x->shape))
        return NULL;
    struct node *rows = formula(call, "min(max(indices, -1), 2147483647)", NULL, 0);
    rows = ir_reshape(graph, ir_cast(graph, rows, DTYPE_I32), EXTENTS(node_count(x)));
    struct node *zeros = ir_zeros(graph, x->dtype, EXTENTS(extents_count(&shape), 1));
    struct node *updates = ir_reshape(graph, x, EXTENTS(node_count(x), 1));
    return ir_reshape(graph, ir_scatter(graph, zeros, rows, updates, NULL), shape);
}
