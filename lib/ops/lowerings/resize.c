// Resize and Upsample. The tables of positions and weights are expressions of iota and literals,
// so that they fold at load and the hash covers them.
#include "graph/fold.h"
#include "ops/constant.h"
#include "ops/lowerings.h"

#include <math.h>

// One axis. The scale is a ratio, which keeps positions exact where sizes are given.
struct stretch {
    int64_t in, out;
    double numerator, denominator;
};

static bool set_extent(struct call *call, struct stretch *stretch, double extent)
{
    if (!(extent >= 0 && extent <= INT32_MAX) || (stretch->in == 0 && extent > 0))
        return refuse(call->graph, "cannot resize an axis of %" PRId64 " to %g", stretch->in,
                      extent);
    stretch->out = (int64_t)extent;
    return true;
}

static bool apply_scales(struct call *call, struct reals scales, struct stretch **chosen)
{
    for (int i = 0; i < scales.count; i++) {
        chosen[i]->numerator = scales.items[i];
        if (!(scales.items[i] > 0))
            return refuse(call->graph, "a scale cannot be %g", scales.items[i]);
        // In single precision, as scales are: 10 * 0.7 is 7.
        if (scales.items[i] != 1 &&
            !set_extent(call, chosen[i], floorf((float)((double)chosen[i]->in * scales.items[i]))))
            return false;
    }
    return true;
}

static bool keep_aspect_ratio(struct call *call, struct stretch **chosen, int count, bool shrinks)
{
    struct stretch best = *chosen[0];
    for (int i = 1; i < count; i++) {
        double scale = chosen[i]->numerator / chosen[i]->denominator;
        if ((scale < best.numerator / best.denominator) == shrinks)
            best = *chosen[i];
    }
    for (int i = 0; i < count; i++) {
        chosen[i]->numerator = best.numerator;
        chosen[i]->denominator = best.denominator;
        double extent = (double)chosen[i]->in * best.numerator / best.denominator;
        if (!set_extent(call, chosen[i], floor(extent + 0.5)))
            return false;
    }
    return true;
}

static bool apply_sizes(struct call *call, struct ints sizes, struct stretch **chosen)
{
    for (int i = 0; i < sizes.count; i++) {
        chosen[i]->numerator = (double)sizes.items[i];
        chosen[i]->denominator = (double)max64(chosen[i]->in, 1);
        if (!set_extent(call, chosen[i], (double)sizes.items[i]))
            return false;
    }
    bool shrinks = call_choice_is(call, "keep_aspect_ratio_policy", "not_larger");
    bool grows = call_choice_is(call, "keep_aspect_ratio_policy", "not_smaller");
    return !(shrinks || grows) || keep_aspect_ratio(call, chosen, sizes.count, shrinks);
}

static bool read_stretches(struct call *call, const struct shape *shape, struct stretch *stretches)
{
    struct ints given = call_ints(call, "axes"), sizes = call_ints(call, "sizes");
    struct reals scales = call_reals(call, "scales");
    int axes[MAX_RANK], count = given.count ? given.count : shape->rank;
    struct stretch *chosen[MAX_RANK];
    if (!resolve_axes(call, given, shape->rank, axes, &(unsigned){0}))
        return false;
    for (int axis = 0; axis < MAX_RANK; axis++) {
        stretches[axis] = (struct stretch){shape->dims[axis], shape->dims[axis], 1, 1};
        chosen[axis] = &stretches[axis < given.count ? axes[axis] : axis];
    }
    if (!scales.count == !sizes.count)
        return refuse(call->graph, "exactly one of 'scales' and 'sizes' must be given");
    if (scales.count + sizes.count != count)
        return refuse(call->graph, "'%s' has %d values for %d axes",
                      sizes.count ? "sizes" : "scales", scales.count + sizes.count, count);
    return sizes.count ? apply_sizes(call, sizes, chosen) : apply_scales(call, scales, chosen);
}

static bool transforms_by(const struct call *call, const char *mode)
{
    return call_choice_is(call, "coordinate_transformation_mode", mode);
}

static const char *position_formula(const struct call *call, const struct stretch *stretch)
{
    if (transforms_by(call, "asymmetric") ||
        !find_parameter(&call->schema->attributes, "coordinate_transformation_mode"))
        return "at * d / n";
    if (stretch->out == 1 &&
        (transforms_by(call, "align_corners") || transforms_by(call, "pytorch_half_pixel")))
        return "at";
    if (transforms_by(call, "align_corners"))
        return "at * (in - 1) / (out - 1)";
    if (transforms_by(call, "tf_half_pixel_for_nn"))
        return "(at + 0.5) * d / n";
    if (transforms_by(call, "half_pixel_symmetric"))
        return "(in - out * d / n) / 2 + (at + 0.5) * d / n - 0.5";
    return "(at + 0.5) * d / n - 0.5";
}

// Where each output lies in the input, within its ends.
static struct node *source_positions(struct call *call, const struct stretch *stretch,
                                     enum dtype dtype)
{
    struct graph *graph = call->graph;
    struct node *in = ir_integer(graph, dtype, stretch->in);
    struct node *position = FORMULA(call, position_formula(call, stretch),
                                    {"at", ir_cast(graph, ir_iota(graph, stretch->out), dtype)},
                                    {"in", in}, {"out", ir_integer(graph, dtype, stretch->out)},
                                    {"n", ir_real(graph, dtype, stretch->numerator)},
                                    {"d", ir_real(graph, dtype, stretch->denominator)});
    return FORMULA(call, "min(max(position, 0), in - 1)", {"position", position}, {"in", in});
}

static const char *rounding_formula(const struct call *call, const struct stretch *stretch)
{
    if (call_choice_is(call, "nearest_mode", "round_prefer_floor"))
        return "ceil(position - 0.5)";
    if (call_choice_is(call, "nearest_mode", "round_prefer_ceil"))
        return "floor(position + 0.5)";
    // Before there was a choice, shrinking rounded up.
    bool rounds_up = call_has(call, "nearest_mode") ? call_choice_is(call, "nearest_mode", "ceil")
                                                    : stretch->numerator < stretch->denominator;
    return rounds_up ? "ceil(position)" : "floor(position)";
}

static struct node *nearest_sources(struct call *call, const struct stretch *stretch)
{
    enum { FLOAT_HOLDS_HALVES = 1 << 22 };
    struct graph *graph = call->graph;
    // A scale such as 0.6 is itself rounded, so 3 / 0.6 is 5 only in single precision.
    bool is_single = stretch->denominator == 1 && stretch->numerator != floor(stretch->numerator) &&
                     max64(stretch->in, stretch->out) < FLOAT_HOLDS_HALVES;
    struct node *position = source_positions(call, stretch, is_single ? DTYPE_F32 : DTYPE_F64);
    return ir_cast(graph, FORMULA(call, rounding_formula(call, stretch), {"position", position}),
                   DTYPE_I32);
}

// Whether the sources only repeat each element a whole number of times.
static bool only_repeats(struct graph *graph, const struct stretch *stretch, struct node *sources)
{
    const int32_t *table = stretch->out % stretch->in ? NULL : fold_value(graph, sources);
    for (int64_t at = 0; table && at < stretch->out; at++)
        if (table[at] != at / (stretch->out / stretch->in))
            return false;
    return table;
}

static struct node *take(struct graph *graph, struct node *x, int axis, struct node *sources)
{
    if (!x || !sources)
        return NULL;
    return gather_axis(graph, x, axis, with_extent(x->shape, axis, node_count(sources)),
                       along_axis(graph, sources, axis, x->shape.rank));
}

static bool is_unchanged(const struct stretch *stretch)
{
    return stretch->numerator == stretch->denominator;
}

static struct node *resize_nearest(struct call *call, struct node *x,
                                   const struct stretch *stretches)
{
    int64_t factors[MAX_RANK] = {0};
    for (int axis = 0; x && axis < x->shape.rank; axis++) {
        const struct stretch *stretch = &stretches[axis];
        factors[axis] = 1;
        if (is_unchanged(stretch))
            continue;
        struct node *sources = nearest_sources(call, stretch);
        if (only_repeats(call->graph, stretch, sources))
            factors[axis] = stretch->out / stretch->in;
        else
            x = take(call->graph, x, axis, sources);
    }
    return repeat_axes(call->graph, x, factors, true);
}

static struct node *interpolate_axis(struct call *call, struct node *x, int axis,
                                     const struct stretch *stretch)
{
    struct graph *graph = call->graph;
    if (stretch->in == 1)
        return ir_broadcast(graph, x, with_extent(x->shape, axis, stretch->out));
    struct node *position = source_positions(call, stretch, DTYPE_F64);
    struct node *below = ir_unary(graph, SCALAR_FLOOR, position);
    struct node *above = ir_unary(graph, SCALAR_CEIL, position);
    struct node *weight = ir_cast(graph, ir_binary(graph, SCALAR_SUB, position, below), x->dtype);
    return FORMULA(call, "a * (1 - weight) + b * weight",
                   {"a", take(graph, x, axis, ir_cast(graph, below, DTYPE_I32))},
                   {"b", take(graph, x, axis, ir_cast(graph, above, DTYPE_I32))},
                   {"weight", along_axis(graph, weight, axis, x->shape.rank)});
}

static struct node *resize_linear(struct call *call, struct node *x,
                                  const struct stretch *stretches)
{
    struct graph *graph = call->graph;
    if (x->dtype == DTYPE_BOOL)
        return refuse(graph, "bool cannot be interpolated");
    x = x->dtype == DTYPE_F64 ? x : ir_cast(graph, x, DTYPE_F32);
    // The inner axes go first, while there are still few rows.
    for (int axis = x ? x->shape.rank - 1 : -1; x && axis >= 0; axis--)
        if (!is_unchanged(&stretches[axis]))
            x = interpolate_axis(call, x, axis, &stretches[axis]);
    if (!dtype_is_float(call->dtype))
        x = ir_unary(graph, SCALAR_ROUND, x);
    return ir_cast(graph, x, call->dtype);
}

struct node *lower_resize(struct call *call)
{
    struct node *x = call_input(call, "x");
    struct stretch stretches[MAX_RANK];
    if (!read_stretches(call, &x->shape, stretches))
        return NULL;
    struct shape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = stretches[axis].out;
    // Before any table is made, which takes time and memory for each element of an axis.
    if (!check_shape(call->graph, &shape) ||
        !check_tensor_limits(call->request, x->dtype, &shape, call->graph->error))
        return NULL;
    if (shape_count(&shape) == 0)
        return ir_zeros(call->graph, x->dtype, shape);
    return call_choice_is(call, "mode", "linear") ? resize_linear(call, x, stretches)
                                                  : resize_nearest(call, x, stretches);
}
