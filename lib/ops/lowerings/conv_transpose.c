// A transposed convolution of stride s makes s phases of output for each input pixel: position
// q * s + r takes x[q - j] * w[t] for each tap t with t * dilation = j * s + r. So each phase is a
// plain convolution of stride 1. Phases share one only where they have equally many taps, since a
// weight of zero would make NaN of an infinity that the result does not read.
//
// Taps in depth become output channels, whose planes are then added where they overlap.
#include "ops/geometry.h"
#include "ops/lowerings.h"

#include <stdlib.h>

// Neighbouring phases of one axis that one window serves.
struct band {
    int64_t phase, phases;
    int64_t first_tap, taps; // of its first phase; each next phase has the next taps
    int64_t delay;           // the first tap's j
};

struct axis {
    LIST(struct band) bands;   // in the order of their phases, without those that have no taps
    int64_t tap_step, spacing; // from one tap of a phase to its next: in t, and in j
    int64_t first,
        start; // the first q that is computed, and the result's place in the interleaved phases
    struct size count, extent; // of those values of q, and of the result
};

struct layer {
    struct call *call;
    struct window window;
    struct node *x, *w; // of two spatial axes
    struct node *bias;  // or NULL
    int64_t groups;
    struct axis axes[2];
};

static bool read_output_extents(struct call *call, struct geometry *geometry, struct size *extents)
{
    int64_t extra[] = {0, 0, 0}, wanted[] = {1, 1, 1};
    struct ints given = call_ints(call, "output_shape");
    if (!read_per_axis(call, "output_padding", geometry->rank, 0, &extra, 1) ||
        !read_per_axis(call, "output_shape", geometry->rank, 1, &wanted, 1))
        return false;
    for (int axis = SPATIAL_AXES - geometry->rank; axis < SPATIAL_AXES; axis++) {
        struct path *path = &geometry->paths[axis];
        struct size in = path->extent;
        if (!check_shape(call->graph, &EXTENTS(span_of(path))))
            return false;
        struct size full =
            size_add(size_mul(size_sub(in, 1), path->stride), span_of(path) + extra[axis]);
        extents[axis] = given.count ? SIZE(wanted[axis]) : size_mul(in, path->stride);
        if (given.count || pads_to_same(call))
            share_padding(call, path, SIZE(decide_value(size_sub(full, extents[axis]))));
        else
            extents[axis] = size_sub(full, size_add(path->pad_before, path->pad_after));
        if (size_is(in, 0) || !decide_at_most(1, extents[axis]))
            return refuse(call->graph, "the output would have an extent of %" PRId64,
                          size_is(in, 0) ? 0 : size_example(extents[axis]));
    }
    return true;
}

static int by_phase(const void *a, const void *b)
{
    const struct band *first = a, *second = b;
    return (first->phase > second->phase) - (first->phase < second->phase);
}

static void find_bands(struct layer *layer, int d, bool may_share)
{
    const struct window *window = &layer->window;
    struct axis *axis = &layer->axes[d];
    int64_t stride = window->stride[d], dilation = window->dilation[d], size = window->size[d];
    axis->tap_step = stride / gcd(stride, dilation);
    axis->spacing = dilation / gcd(stride, dilation);
    for (int64_t tap = 0; tap < min64(size, axis->tap_step); tap++) {
        struct band band = {tap * dilation % stride, 1, tap, ceil_div(size - tap, axis->tap_step),
                            tap * dilation / stride};
        struct band *last = tap ? &axis->bands.items[axis->bands.count - 1] : NULL;
        if (may_share && dilation == 1 && last && last->taps == band.taps)
            last->phases++;
        else
            list_push(layer->call->graph->arena, &axis->bands, band);
    }
    qsort(axis->bands.items, (size_t)axis->bands.count, sizeof(struct band), by_phase);
}

// The j of a band's last tap.
static int64_t reach_of(const struct axis *axis, const struct band *band)
{
    return band->delay + (band->taps - 1) * axis->spacing;
}

static void find_range(struct layer *layer, int d, struct size extent)
{
    struct axis *axis = &layer->axes[d];
    int64_t stride = layer->window.stride[d], before = layer->window.pad_before[d].literal;
    axis->first = before / stride;
    list_each (band, &axis->bands)
        axis->first = min64(axis->first, reach_of(axis, band));
    struct size end =
        size_max(size_ceil_div(size_add(extent, before), stride), layer->x->shape.dims[1 + d]);
    axis->count = size_sub(end, axis->first);
    axis->start = before - axis->first * stride;
    axis->extent = extent;
}

// Lengthens an axis by less than its extent. No band reads the added taps, so they repeat the
// first: unlike padding that is a view, under which quantised weights stay codes.
static struct node *wrapped_to(struct graph *graph, struct node *w, int axis, int64_t extent)
{
    if (!w || size_is(w->shape.dims[axis], extent))
        return w;
    struct extents factors = with_extent(EXTENTS(1, 1, 1, 1), axis, SIZE(2));
    return ir_slice(graph, repeat_axes(graph, w, factors.dims, false), axis, 0, extent, 1);
}

// [C, O/G, KH, KW] to [G * phases down * phases across * O/G, C/G, taps down, taps across].
static struct node *filters_of(const struct layer *layer, const struct band *const bands[2])
{
    struct graph *graph = layer->call->graph;
    struct node *w = layer->w;
    int64_t ins = size_example(w->shape.dims[0]) / layer->groups;
    struct extents split = EXTENTS(layer->groups, ins, w->shape.dims[1], 0, 0, 0, 0);
    for (int d = 0; d < 2; d++) {
        int64_t size = layer->window.size[d], step = min64(layer->axes[d].tap_step, size);
        w = wrapped_to(graph, w, 2 + d, round_up(size, step));
        split.dims[3 + 2 * d] = SIZE(ceil_div(size, step));
        split.dims[4 + 2 * d] = SIZE(step);
    }
    w = ir_reshape(graph, w, split);
    for (int d = 0; d < 2; d++) {
        w = ir_slice(graph, w, 3 + 2 * d, bands[d]->taps - 1, bands[d]->taps, -1);
        w = ir_slice(graph, w, 4 + 2 * d, bands[d]->first_tap, bands[d]->phases, 1);
    }
    w = ir_transpose(graph, w, (int[]){0, 4, 6, 2, 1, 3, 5});
    if (!w)
        return NULL;
    return ir_reshape(
        graph, w, EXTENTS(extent_between(&w->shape, 0, 4), ins, bands[0]->taps, bands[1]->taps));
}

// [N, rows, columns, G, phases, O/G]
static struct extents part_shape(const struct layer *layer, int64_t phases)
{
    return EXTENTS(layer->x->shape.dims[0], layer->axes[0].count, layer->axes[1].count,
                   layer->groups, phases, layer->w->shape.dims[1]);
}

// As [G, 1, O/G], or NULL.
static struct node *bias_of(const struct layer *layer)
{
    return ir_reshape(layer->call->graph, layer->bias,
                      EXTENTS(layer->groups, 1, layer->w->shape.dims[1]));
}

static struct node *add_bias(const struct layer *layer, struct node *y, int64_t phases)
{
    struct graph *graph = layer->call->graph;
    if (!y || !layer->bias)
        return y;
    struct node *b = ir_broadcast(graph, bias_of(layer),
                                  EXTENTS(layer->groups, phases, layer->w->shape.dims[1]));
    return ir_binary(graph, SCALAR_ADD, y, ir_reshape(graph, b, EXTENTS(y->shape.dims[3])));
}

static struct node *convolved_part(const struct layer *layer, const struct band *const bands[2])
{
    struct graph *graph = layer->call->graph;
    struct node *x = layer->x;
    struct window window = {.stride = {1, 1}};
    for (int d = 0; d < 2; d++) {
        const struct axis *axis = &layer->axes[d];
        window.size[d] = bands[d]->taps;
        window.dilation[d] = axis->spacing;
        window.pad_before[d] = SIZE(reach_of(axis, bands[d]) - axis->first);
        window.pad_after[d] = size_max(
            size_add(size_sub(axis->count, x->shape.dims[1 + d]), axis->first - bands[d]->delay),
            0);
    }
    int64_t phases = bands[0]->phases * bands[1]->phases;
    struct node *y =
        ir_conv(graph, x, filters_of(layer, bands), &window, layer->groups, METHOD_ANY);
    y = add_bias(layer, y, phases);
    for (int d = 0; d < 2; d++)
        y = ir_slice(graph, y, 1 + d, 0, layer->axes[d].count, 1);
    return ir_reshape(graph, y, part_shape(layer, phases));
}

static void add_untouched_part(const struct layer *layer, node_list *parts, int64_t phases)
{
    struct graph *graph = layer->call->graph;
    if (phases == 0)
        return;
    struct node *value = layer->bias ? bias_of(layer) : ir_integer(graph, layer->w->dtype, 0);
    list_push(graph->arena, parts, ir_broadcast(graph, value, part_shape(layer, phases)));
}

// One concat over both axes' phases, so that each convolution can store straight into it.
static struct node *all_phases(const struct layer *layer)
{
    const int64_t *stride = layer->window.stride;
    struct graph *graph = layer->call->graph;
    node_list parts = {0};
    int64_t filled = 0;
    list_each (down, &layer->axes[0].bands) {
        list_each (across, &layer->axes[1].bands) {
            int64_t phase = down->phase * stride[1] + across->phase;
            add_untouched_part(layer, &parts, phase - filled);
            list_push(graph->arena, &parts,
                      convolved_part(layer, (const struct band *[]){down, across}));
            filled = phase + down->phases * across->phases;
        }
    }
    add_untouched_part(layer, &parts, stride[0] * stride[1] - filled);
    return ir_concat(graph, parts.items, parts.count, 4);
}

static struct node *interleave(const struct layer *layer, struct node *y)
{
    if (!y)
        return NULL;
    struct graph *graph = layer->call->graph;
    const struct size *in = y->shape.dims;
    const int64_t *stride = layer->window.stride;
    y = ir_reshape(graph, y, EXTENTS(in[0], in[1], in[2], in[3], stride[0], stride[1], in[5]));
    y = ir_transpose(graph, y, (int[]){0, 1, 4, 2, 5, 3, 6});
    y = ir_reshape(graph, y,
                   EXTENTS(in[0], size_mul(in[1], stride[0]), size_mul(in[2], stride[1]),
                           size_mul(in[3], in[5])));
    for (int d = 0; d < 2; d++)
        y = ir_slice(graph, y, 1 + d, layer->axes[d].start, layer->axes[d].extent, 1);
    return y;
}

static struct node *transpose_planes(struct layer *layer, const struct size *extents)
{
    if (!layer->x || !layer->w)
        return NULL;
    find_bands(layer, 1, true);
    // Rows of phases are neighbours in the concat only where one band has all of a row.
    find_bands(layer, 0, layer->axes[1].bands.items[0].phases == layer->window.stride[1]);
    for (int d = 0; d < 2; d++)
        find_range(layer, d, extents[d]);
    return interleave(layer, all_phases(layer));
}

// Adds up z, of [N,D,H,W,G,KD,O/G], where plane d of tap t belongs at d * stride + t * dilation.
// Without dilation, only one tap in each stride can reach a position.
static struct node *overlap_planes(struct call *call, const struct path *path, struct node *z,
                                   struct size depth)
{
    struct graph *graph = call->graph;
    if (!z || !check_shape(graph, &EXTENTS(size_add(depth, path->pad_before))))
        return NULL;
    int64_t step = path->dilation == 1 ? path->stride : 1;
    struct extents shape =
        with_extent(with_extent(z->shape, 1, depth), 5, SIZE(ceil_div(path->size, step)));
    struct node *at = ir_binary(graph, SCALAR_ADD, positions(graph, &shape, 1),
                                ir_size(graph, DTYPE_I32, path->pad_before));
    struct node *tap =
        FORMULA(call, "rem(at, step) + j * step", {"at", at}, {"j", positions(graph, &shape, 5)},
                {"step", ir_integer(graph, DTYPE_I32, step)});
    struct node *plane =
        FORMULA(call, "d = at - tap * dilation; rem(d, stride) == 0 ? d / stride : -1", {"at", at},
                {"tap", tap}, {"dilation", ir_integer(graph, DTYPE_I32, path->dilation)},
                {"stride", ir_integer(graph, DTYPE_I32, path->stride)});
    struct node *terms = ir_gather(graph, z, shape, &(struct gather_map){{0, -1, 2, 3, 4, -1, 6}},
                                   (struct node *[]){plane, tap});
    const struct size *dims = shape.dims;
    return ir_reshape(graph, ir_reduce(graph, SCALAR_ADD, terms, 1U << 5),
                      EXTENTS(dims[0], depth, dims[2], dims[3], size_mul(dims[4], dims[6])));
}

static bool check_channels(struct call *call, const struct node *x, const struct node *w)
{
    int64_t groups = call_int(call, "group"), ins = size_example(w->shape.dims[0]);
    struct size channels = x->shape.dims[4];
    if (groups < 1 || groups > max64(ins, 1) || ins % groups || !decide_equal(channels, ins))
        return refuse(call->graph,
                      "the input's %" PRId64 " channels do not fit weights of shape %s with group "
                      "%" PRId64,
                      size_example(channels), SHAPE_OF(call_input(call, "w")), groups);
    return check_operand_shape(call, "b", EXTENTS(size_mul(groups, w->shape.dims[1])));
}

struct node *lower_conv_transpose(struct call *call)
{
    struct graph *graph = call->graph;
    struct geometry geometry;
    struct size extents[] = {SIZE(1), SIZE(1), SIZE(1)};
    struct node *w = read_geometry(call, &geometry) ? read_filters(call, &geometry) : NULL;
    if (!w || !read_output_extents(call, &geometry, extents) ||
        !check_channels(call, geometry.x, w))
        return NULL;
    const struct path *depth = &geometry.paths[DEPTH];
    const struct size *in = geometry.x->shape.dims, *dims = w->shape.dims;
    bool overlaps = !stands_still(depth) || !size_is(extents[DEPTH], depth->extent);
    struct layer layer = {
        .call = call,
        .window = window_of(&geometry.paths[HEIGHT], &geometry.paths[WIDTH]),
        .x = as_planes(graph, geometry.x),
        .w = ir_reshape(graph, move_axis(graph, w, 2, 1),
                        EXTENTS(dims[0], size_mul(dims[1], dims[2]), dims[3], dims[4])),
        .bias = overlaps ? NULL : call_input(call, "b"),
        .groups = call_int(call, "group"),
    };
    struct node *y = transpose_planes(&layer, &extents[HEIGHT]);
    if (!overlaps)
        return restore_layout(call, &geometry, from_planes(graph, y, in[0], in[1]));
    y = ir_reshape(
        graph, y,
        EXTENTS(in[0], in[1], extents[HEIGHT], extents[WIDTH], layer.groups, dims[2], dims[1]));
    y = overlap_planes(call, depth, y, extents[DEPTH]);
    return restore_layout(call, &geometry,
                          call_has(call, "b") ? FORMULA(call, "y + b", {"y", y}) : y);
}
