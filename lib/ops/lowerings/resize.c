// Resize and Upsample. The tables of positions and weights are expressions of iota and literals,
// so that they fold at load and the hash covers them. Between two open extents the device works
// them out.
#include "graph/fold.h"
#include "ops/constant.h"
#include "ops/lowerings.h"

#include <math.h>
#include <string.h>

// One axis. The scale is a ratio, which keeps positions exact where sizes are given.
struct stretch {
    struct size in, out;
    double numerator, denominator; // 0 where the ratio is that of two open extents
};

static bool set_extent(struct call *call, struct stretch *stretch, struct size extent)
{
    if (!decide_at_most(0, extent) || !decide_at_most(extent, INT32_MAX) ||
        (size_is(stretch->in, 0) && !decide_equal(extent, 0)))
        return refuse(call->graph, "cannot resize an axis of %" PRId64 " to %" PRId64,
                      size_example(stretch->in), size_example(extent));
    stretch->out = extent;
    return true;
}

static struct size rounded_down(double extent)
{
    return SIZE((int64_t)floor(fmin(extent, 0x1p62)));
}

// In single precision, as scales are: 10 * 0.7 is 7. An extent stays open where that is exact.
static struct size scaled_extent(struct size in, double scale)
{
    enum { FRACTIONS = 256, LARGEST_EXACT = 1 << 24 };
    double parts = scale * FRACTIONS;
    if (in.open && parts == floor(parts) && parts < LARGEST_EXACT) {
        struct size exact = size_mul(in, (int64_t)parts);
        if (decide_at_most(exact, gcd((int64_t)parts, 1 << 30) * LARGEST_EXACT))
            return size_div(exact, FRACTIONS);
    }
    return rounded_down((float)((double)decide_value(in) * scale));
}

static bool apply_scales(struct call *call, struct reals scales, struct stretch **chosen)
{
    for (int i = 0; i < scales.count; i++) {
        chosen[i]->numerator = scales.items[i];
        if (!(scales.items[i] > 0))
            return refuse(call->graph, "a scale cannot be %g", scales.items[i]);
        if (scales.items[i] != 1 &&
            !set_extent(call, chosen[i], scaled_extent(chosen[i]->in, scales.items[i])))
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
        double extent = (double)decide_value(chosen[i]->in) * best.numerator / best.denominator;
        if (!set_extent(call, chosen[i], rounded_down(extent + 0.5)))
            return false;
    }
    return true;
}

// Two open extents may be in a fixed ratio.
static void set_ratio(struct stretch *stretch)
{
    struct size in = stretch->in, out = stretch->out;
    int64_t top = in.open ? size_factor(out) : out.literal, bottom = max64(size_factor(in), 1);
    bool is_fixed = (!in.open && !out.open) ||
                    (in.open && out.open && size_is(size_mul(in, top), size_mul(out, bottom)));
    stretch->numerator = is_fixed ? (double)top : 0;
    stretch->denominator = is_fixed ? (double)bottom : 0;
}

static bool apply_sizes(struct call *call, struct size_list sizes, struct stretch **chosen)
{
    bool shrinks = call_choice_is(call, "keep_aspect_ratio_policy", "not_larger");
    bool keeps_aspect = shrinks || call_choice_is(call, "keep_aspect_ratio_policy", "not_smaller");
    for (int i = 0; i < sizes.count; i++) {
        if (!set_extent(call, chosen[i], sizes.items[i]))
            return false;
        if (keeps_aspect) {
            chosen[i]->in = SIZE(decide_value(chosen[i]->in));
            chosen[i]->out = SIZE(decide_value(chosen[i]->out));
        }
        set_ratio(chosen[i]);
    }
    return !keeps_aspect || keep_aspect_ratio(call, chosen, sizes.count, shrinks);
}

static bool read_stretches(struct call *call, const struct extents *shape,
                           struct stretch *stretches)
{
    struct ints given = call_ints(call, "axes");
    struct size_list sizes = call_sizes(call, "sizes");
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
    if ((transforms_by(call, "align_corners") || transforms_by(call, "pytorch_half_pixel")) &&
        decide_at_most(stretch->out, 1))
        return "at";
    if (transforms_by(call, "align_corners"))
        return "at * (in - 1) / (out - 1)";
    if (transforms_by(call, "tf_half_pixel_for_nn"))
        return "(at + 0.5) * d / n";
    if (transforms_by(call, "half_pixel_symmetric"))
        return "(in - out * d / n) / 2 + (at + 0.5) * d / n - 0.5";
    return "(at + 0.5) * d / n - 0.5";
}

static bool is_open(const struct stretch *stretch)
{
    return stretch->in.open || stretch->out.open;
}

// Whether an output's position follows from its number alone, and so can be tabled for all sizes.
static bool has_table(const struct call *call, const struct stretch *stretch)
{
    return !is_open(stretch) ||
           (stretch->denominator != 0 && !transforms_by(call, "align_corners") &&
            !transforms_by(call, "half_pixel_symmetric"));
}

// Where each output lies in the input, for as many as there can be. Its end bounds it if it is
// fixed.
static struct node *source_positions(struct call *call, const struct stretch *stretch,
                                     enum dtype dtype)
{
    struct graph *graph = call->graph;
    struct node *in = ir_integer(graph, dtype, size_most(stretch->in));
    struct size out = SIZE(decide_bound(stretch->out));
    struct node *position = FORMULA(call, position_formula(call, stretch),
                                    {"at", ir_cast(graph, ir_iota(graph, out), dtype)}, {"in", in},
                                    {"out", ir_size(graph, dtype, out)},
                                    {"n", ir_real(graph, dtype, stretch->numerator)},
                                    {"d", ir_real(graph, dtype, stretch->denominator)});
    return FORMULA(call, "min(max(position, 0), in - 1)", {"position", position}, {"in", in});
}

// The same as a fraction of int64, on the device, whose floats would round it.
struct fraction {
    struct node *top, *bottom;
};

static struct fraction exact_positions(struct call *call, const struct stretch *stretch)
{
    struct graph *graph = call->graph;
    const char *plain = position_formula(call, stretch), *top = "(2 * at + 1) * in - out",
               *bottom = "2 * out";
    if (strcmp(plain, "at") == 0)
        top = "at";
    else if (strcmp(plain, "at * d / n") == 0)
        top = "2 * at * in";
    else if (transforms_by(call, "tf_half_pixel_for_nn"))
        top = "(2 * at + 1) * in";
    else if (transforms_by(call, "align_corners")) {
        top = "at * (in - 1)";
        bottom = "out - 1";
    }
    const struct term terms[] = {{"at", ir_cast(graph, ir_iota(graph, stretch->out), DTYPE_I64)},
                                 {"in", ir_size(graph, DTYPE_I64, stretch->in)},
                                 {"out", ir_size(graph, DTYPE_I64, stretch->out)}};
    struct node *below = formula(call, bottom, terms, COUNT_OF(terms));
    return (struct fraction){FORMULA(call, "min(max(top, 0), (in - 1) * bottom)",
                                     {"top", formula(call, top, terms, COUNT_OF(terms))}, terms[1],
                                     {"bottom", below}),
                             below};
}

// The part of a table that the output needs.
static struct node *first_entries(struct graph *graph, const struct stretch *stretch,
                                  struct node *table)
{
    return ir_slice(graph, table, 0, 0, stretch->out, 1);
}

static struct node *tabled_sources(struct call *call, const struct stretch *stretch,
                                   struct node *table)
{
    struct graph *graph = call->graph;
    table = first_entries(graph, stretch, ir_cast(graph, table, DTYPE_I32));
    if (!stretch->in.open)
        return table;
    return ir_binary(graph, SCALAR_MIN, table, ir_size(graph, DTYPE_I32, size_sub(stretch->in, 1)));
}

enum rounding { HALF_DOWN, HALF_UP, UP, DOWN };

static enum rounding rounding_of(const struct call *call, const struct stretch *stretch)
{
    if (call_choice_is(call, "nearest_mode", "round_prefer_floor"))
        return HALF_DOWN;
    if (call_choice_is(call, "nearest_mode", "round_prefer_ceil"))
        return HALF_UP;
    // Before there was a choice, shrinking rounded up.
    bool rounds_up = call_has(call, "nearest_mode") ? call_choice_is(call, "nearest_mode", "ceil")
                                                    : stretch->numerator < stretch->denominator;
    return rounds_up ? UP : DOWN;
}

static struct node *nearest_table(struct call *call, const struct stretch *stretch)
{
    enum { FLOAT_HOLDS_HALVES = 1 << 22 };
    static const char *const formulas[] = {"ceil(position - 0.5)", "floor(position + 0.5)",
                                           "ceil(position)", "floor(position)"};
    // A scale such as 0.6 is itself rounded, so 3 / 0.6 is 5 only in single precision.
    bool is_single = stretch->denominator == 1 && stretch->numerator != floor(stretch->numerator) &&
                     max64(size_most(stretch->in), size_most(stretch->out)) < FLOAT_HOLDS_HALVES;
    struct node *position = source_positions(call, stretch, is_single ? DTYPE_F32 : DTYPE_F64);
    return ir_cast(call->graph,
                   FORMULA(call, formulas[rounding_of(call, stretch)], {"position", position}),
                   DTYPE_I32);
}

static struct node *exact_nearest(struct call *call, const struct stretch *stretch)
{
    static const char *const formulas[] = {"(2 * t + b - 1) / (2 * b)", "(2 * t + b) / (2 * b)",
                                           "(t + b - 1) / b", "t / b"};
    struct fraction position = exact_positions(call, stretch);
    return ir_cast(call->graph,
                   FORMULA(call, formulas[rounding_of(call, stretch)], {"t", position.top},
                           {"b", position.bottom}),
                   DTYPE_I32);
}

// How often the sources repeat each element, if that is all that they do; or 0.
static int64_t repeats_in(struct graph *graph, const struct stretch *stretch, struct node *sources)
{
    struct size factor;
    bool is_multiple = size_divides(stretch->in, stretch->out, &factor) && !factor.open;
    const int32_t *table = is_multiple ? fold_value(graph, sources) : NULL;
    for (int64_t at = 0; table && at < typical_count(sources); at++)
        if (table[at] != at / factor.literal)
            return 0;
    return table ? factor.literal : 0;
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
    return stretch->numerator == stretch->denominator && stretch->denominator != 0;
}

static struct node *resize_nearest(struct call *call, struct node *x,
                                   const struct stretch *stretches)
{
    struct size factors[MAX_RANK] = {0};
    for (int axis = 0; x && axis < x->shape.rank; axis++) {
        const struct stretch *stretch = &stretches[axis];
        factors[axis] = SIZE(1);
        if (is_unchanged(stretch))
            continue;
        struct node *table = has_table(call, stretch) ? nearest_table(call, stretch) : NULL;
        int64_t repeats = table ? repeats_in(call->graph, stretch, table) : 0;
        if (repeats)
            factors[axis] = SIZE(repeats);
        else
            x = take(call->graph, x, axis,
                     table ? tabled_sources(call, stretch, table) : exact_nearest(call, stretch));
    }
    return repeat_axes(call->graph, x, factors, true);
}

// The two inputs that each output lies between, and the weight of the second.
struct neighbours {
    struct node *below, *above, *weight;
};

static struct neighbours tabled_neighbours(struct call *call, const struct stretch *stretch,
                                           enum dtype dtype)
{
    struct graph *graph = call->graph;
    struct node *position = source_positions(call, stretch, DTYPE_F64);
    struct node *below = ir_unary(graph, SCALAR_FLOOR, position);
    struct node *weight = ir_cast(graph, ir_binary(graph, SCALAR_SUB, position, below), dtype);
    struct neighbours found = {
        tabled_sources(call, stretch, below),
        tabled_sources(call, stretch, ir_unary(graph, SCALAR_CEIL, position)),
        first_entries(graph, stretch, weight)};
    // Past an open end both are the last input, which must come out as it is.
    if (stretch->in.open)
        found.weight = FORMULA(call, "below == above ? 0 : weight", {"below", found.below},
                               {"above", found.above}, {"weight", found.weight});
    return found;
}

static struct neighbours exact_neighbours(struct call *call, const struct stretch *stretch,
                                          enum dtype dtype)
{
    struct graph *graph = call->graph;
    struct fraction position = exact_positions(call, stretch);
    const struct term terms[] = {{"t", position.top}, {"b", position.bottom}};
    return (struct neighbours){
        ir_cast(graph, formula(call, "t / b", terms, 2), DTYPE_I32),
        ir_cast(graph, formula(call, "(t + b - 1) / b", terms, 2), DTYPE_I32),
        ir_binary(graph, SCALAR_DIV, ir_cast(graph, formula(call, "rem(t, b)", terms, 2), dtype),
                  ir_cast(graph, position.bottom, dtype))};
}

static struct node *interpolate_axis(struct call *call, struct node *x, int axis,
                                     const struct stretch *stretch)
{
    struct graph *graph = call->graph;
    if (size_is(stretch->in, 1))
        return ir_broadcast(graph, x, with_extent(x->shape, axis, stretch->out));
    struct neighbours found =
        (has_table(call, stretch) ? tabled_neighbours : exact_neighbours)(call, stretch, x->dtype);
    return FORMULA(call, "a * (1 - weight) + b * weight", {"a", take(graph, x, axis, found.below)},
                   {"b", take(graph, x, axis, found.above)},
                   {"weight", along_axis(graph, found.weight, axis, x->shape.rank)});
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
    struct extents shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = stretches[axis].out;
        // The one position that takes both a scale and the extents.
        if (transforms_by(call, "half_pixel_symmetric") && call_reals(call, "scales").count &&
            !is_unchanged(&stretches[axis]))
            decide_value(stretches[axis].in);
    }
    // Before any table is made, which takes time and memory for each element of an axis.
    if (!check_shape(call->graph, &shape) ||
        !check_tensor_limits(call->request, x->dtype, &shape, call->graph->error))
        return NULL;
    if (size_is(extents_count(&shape), 0))
        return ir_zeros(call->graph, x->dtype, shape);
    return call_choice_is(call, "mode", "linear") ? resize_linear(call, x, stretches)
                                                  : resize_nearest(call, x, stretches);
}
