// A transposed convolution of stride s makes s phases of output for each input pixel: position
// q * s + r takes x[q - j] * w[t] for each tap t with t * dilation = j * s + r. So each phase is a
// plain convolution of stride 1. Phases share one only where they have equally many taps, since a
// weight of zero would make NaN of an infinity that the result does not read.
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
    struct geometry geometry;
    struct node *w;
    int64_t groups;
    struct axis axes[2];
};

static bool read_output_extents(struct call *call, struct geometry *geometry, struct size *extents)
{
    struct window *window = &geometry->window;
    int64_t extra[2] = {0, 0}, wanted[2] = {1, 1};
    struct ints given = call_ints(call, "output_shape");
    if (!read_per_axis(call, "output_padding", geometry->rank, 0, (int64_t *[]){extra}, 1) ||
        !read_per_axis(call, "output_shape", geometry->rank, 1, (int64_t *[]){wanted}, 1))
        return false;
    for (int axis = 2 - geometry->rank; axis < 2; axis++) {
        struct size in = geometry->x->shape.dims[1 + axis];
        if (!check_shape(call->graph, &EXTENTS(span_of(window, axis))))
            return false;
        struct size full = size_add(size_mul(size_sub(in, 1), window->stride[axis]),
                                    span_of(window, axis) + extra[axis]);
        extents[axis] = given.count ? SIZE(wanted[axis]) : size_mul(in, window->stride[axis]);
        if (given.count || pads_to_same(call))
            share_padding(call, window, axis, SIZE(decide_value(size_sub(full, extents[axis]))));
        else
            extents[axis] =
                size_sub(full, size_add(window->pad_before[axis], window->pad_after[axis]));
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
    const struct window *window = &layer->geometry.window;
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
    int64_t stride = layer->geometry.window.stride[d],
            before = layer->geometry.window.pad_before[d].literal;
    axis->first = before / stride;
    list_each (band, &axis->bands)
        axis->first = min64(axis->first, reach_of(axis, band));
    struct size end = size_max(size_ceil_div(size_add(extent, before), stride),
                               layer->geometry.x->shape.dims[1 + d]);
    axis->count = size_sub(end, axis->first);
    axis->start = before - axis->first * stride;
    axis->extent = extent;
}

// [C, O/G, KH, KW] to [G * phases down * phases across * O/G, C/G, taps down, taps across].
static struct node *filters_of(const struct layer *layer, const struct band *const bands[2])
{
    struct graph *graph = layer->call->graph;
    struct node *w = layer->w;
    int64_t ins = size_example(w->shape.dims[0]) / layer->groups;
    struct extents split = EXTENTS(layer->groups, ins, w->shape.dims[1], 0, 0, 0, 0);
    for (int d = 0; d < 2; d++) {
        int64_t size = layer->geometry.window.size[d], step = min64(layer->axes[d].tap_step, size);
        w = ir_pad_to_multiple(graph, w, 2 + d, step);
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
    return EXTENTS(layer->geometry.x->shape.dims[0], layer->axes[0].count, layer->axes[1].count,
                   layer->groups, phases, layer->w->shape.dims[1]);
}

// As [G, 1, O/G], or NULL.
static struct node *bias_of(const struct layer *layer)
{
    return ir_reshape(layer->call->graph, call_input(layer->call, "b"),
                      EXTENTS(layer->groups, 1, layer->w->shape.dims[1]));
}

static struct node *add_bias(const struct layer *layer, struct node *y, int64_t phases)
{
    struct graph *graph = layer->call->graph;
    if (!y || !call_has(layer->call, "b"))
        return y;
    struct node *b = ir_broadcast(graph, bias_of(layer),
                                  EXTENTS(layer->groups, phases, layer->w->shape.dims[1]));
    return ir_binary(graph, SCALAR_ADD, y, ir_reshape(graph, b, EXTENTS(y->shape.dims[3])));
}

static struct node *convolved_part(const struct layer *layer, const struct band *const bands[2])
{
    struct graph *graph = layer->call->graph;
    struct node *x = layer->geometry.x;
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
    struct node *value =
        call_has(layer->call, "b") ? bias_of(layer) : ir_integer(graph, layer->w->dtype, 0);
    list_push(graph->arena, parts, ir_broadcast(graph, value, part_shape(layer, phases)));
}

// One concat over both axes' phases, so that each convolution can store straight into it.
static struct node *all_phases(const struct layer *layer)
{
    const int64_t *stride = layer->geometry.window.stride;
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
    const int64_t *stride = layer->geometry.window.stride;
    y = ir_reshape(graph, y, EXTENTS(in[0], in[1], in[2], in[3], stride[0], stride[1], in[5]));
    y = ir_transpose(graph, y, (int[]){0, 1, 4, 2, 5, 3, 6});
    y = ir_reshape(graph, y,
                   EXTENTS(in[0], size_mul(in[1], stride[0]), size_mul(in[2], stride[1]),
                           size_mul(in[3], in[5])));
    for (int d = 0; d < 2; d++)
        y = ir_slice(graph, y, 1 + d, layer->axes[d].start, layer->axes[d].extent, 1);
    return y;
}

static bool check_channels(const struct layer *layer)
{
    struct call *call = layer->call;
    int64_t groups = layer->groups, ins = size_example(layer->w->shape.dims[0]);
    struct size channels = layer->geometry.x->shape.dims[3];
    if (groups < 1 || groups > max64(ins, 1) || ins % groups || !decide_equal(channels, ins))
        return refuse(call->graph,
                      "the input's %" PRId64 " channels do not fit weights of shape %s with group "
                      "%" PRId64,
                      size_example(channels), SHAPE_OF(call_input(call, "w")), groups);
    return check_operand_shape(call, "b", EXTENTS(size_mul(groups, layer->w->shape.dims[1])));
}

struct node *lower_conv_transpose(struct call *call)
{
    struct layer layer = {call, .groups = call_int(call, "group")};
    struct size extents[2] = {SIZE(1), SIZE(1)};
    layer.w = read_geometry(call, &layer.geometry) ? read_filters(call, &layer.geometry) : NULL;
    if (!layer.w || !read_output_extents(call, &layer.geometry, extents) || !check_channels(&layer))
        return NULL;
    find_bands(&layer, 1, true);
    // Rows of phases are neighbours in the concat only where one band has all of a row.
    find_bands(&layer, 0, layer.axes[1].bands.items[0].phases == layer.geometry.window.stride[1]);
    for (int d = 0; d < 2; d++)
        find_range(&layer, d, extents[d]);
    return restore_layout(call, &layer.geometry, interleave(&layer, all_phases(&layer)));
}
