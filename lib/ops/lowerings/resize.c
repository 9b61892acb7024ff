// Resize and Upsample. The tables of positions and weights are expressions of iota and literals,
// so that they fold at load and the hash covers them. Between two open extents the device works
// them out.
#include "graph/fold.h"
#include "ops/constant.h"
#include "ops/lowerings/resize_filters.h"
#include "ops/lowerings/taps.h"

#include <math.h>

// The input's end bounds the positions only if it is fixed.
static struct node *bounded_table(struct call *call, const struct stretch *stretch,
                                  enum dtype dtype)
{
    return FORMULA(call, "min(max(position, 0), in - 1)",
                   {"position", tabled_positions(call, stretch, dtype)},
                   {"in", ir_integer(call->graph, dtype, size_most(stretch->in))});
}

static struct fraction bounded_fractions(struct call *call, const struct stretch *stretch)
{
    struct fraction position = exact_positions(call, stretch);
    position.top =
        FORMULA(call, "min(max(top, 0), (in - 1) * bottom)", {"top", position.top},
                {"in", ir_size(call->graph, DTYPE_I64, stretch->in)}, {"bottom", position.bottom});
    return position;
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

static struct node *rounded(struct call *call, const struct stretch *stretch, struct node *position)
{
    static const char *const formulas[] = {"ceil(position - 0.5)", "floor(position + 0.5)",
                                           "ceil(position)", "floor(position)"};
    return ir_cast(call->graph,
                   FORMULA(call, formulas[rounding_of(call, stretch)], {"position", position}),
                   DTYPE_I32);
}

static struct node *nearest_table(struct call *call, const struct stretch *stretch)
{
    enum { FLOAT_HOLDS_HALVES = 1 << 22 };
    // A scale such as 0.6 is itself rounded, so 3 / 0.6 is 5 only in single precision.
    bool is_single = stretch->denominator == 1 && stretch->numerator != floor(stretch->numerator) &&
                     max64(size_most(stretch->in), size_most(stretch->out)) < FLOAT_HOLDS_HALVES;
    return rounded(call, stretch, bounded_table(call, stretch, is_single ? DTYPE_F32 : DTYPE_F64));
}

static struct node *exact_nearest(struct call *call, const struct stretch *stretch)
{
    static const char *const formulas[] = {"(2 * t + b - 1) / (2 * b)", "(2 * t + b) / (2 * b)",
                                           "(t + b - 1) / b", "t / b"};
    struct fraction position = bounded_fractions(call, stretch);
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

static struct node *resize_nearest(struct call *call, struct node *x,
                                   const struct stretch *stretches)
{
    struct size factors[MAX_RANK] = {0};
    for (int axis = 0; x && axis < x->shape.rank; axis++) {
        const struct stretch *stretch = &stretches[axis];
        factors[axis] = SIZE(1);
        if (is_unchanged(stretch))
            continue;
        if (stretch->crop) {
            x = take(call->graph, x, axis,
                     rounded(call, stretch, cropped_positions(call, stretch)));
            continue;
        }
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
    struct node *position = bounded_table(call, stretch, DTYPE_F64);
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
    struct fraction position = bounded_fractions(call, stretch);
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
    if (needs_filter(call, stretch))
        return filter_axis(call, x, axis, stretch);
    if (size_is(stretch->in, 1))
        return ir_broadcast(graph, x, with_extent(x->shape, axis, stretch->out));
    struct neighbours found =
        (has_table(call, stretch) ? tabled_neighbours : exact_neighbours)(call, stretch, x->dtype);
    return FORMULA(call, "a * (1 - weight) + b * weight", {"a", take(graph, x, axis, found.below)},
                   {"b", take(graph, x, axis, found.above)},
                   {"weight", along_axis(graph, found.weight, axis, x->shape.rank)});
}

static struct node *interpolate(struct call *call, struct node *x, const struct stretch *stretches)
{
    struct graph *graph = call->graph;
    int rank = x->shape.rank;
    if (x->dtype == DTYPE_BOOL)
        return refuse(graph, "bool cannot be interpolated");
    x = ir_cast(graph, x, float_for(x->dtype));
    // An inner axis is read element by element, so it has its turn when there are the fewest rows.
    bool is_early[MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++) {
        const struct stretch *stretch = &stretches[axis];
        is_early[axis] =
            needs_filter(call, stretch) && size_typical(stretch->out) < size_typical(stretch->in);
        if (x && is_early[axis])
            x = interpolate_axis(call, x, axis, stretch);
    }
    for (int axis = rank - 1; x && axis >= 0; axis--)
        if (!is_early[axis] && !is_unchanged(&stretches[axis]))
            x = interpolate_axis(call, x, axis, &stretches[axis]);
    if (!dtype_is_float(call->dtype))
        x = ir_unary(graph, SCALAR_ROUND, x);
    return ir_cast(graph, x, call->dtype);
}

static struct node *extrapolate(struct call *call, struct node *y, const struct stretch *stretches)
{
    struct graph *graph = call->graph;
    for (int axis = 0; y && axis < y->shape.rank; axis++) {
        const struct stretch *stretch = &stretches[axis];
        if (!stretch->crop)
            continue;
        struct node *at = along_axis(graph, cropped_positions(call, stretch), axis, y->shape.rank);
        y = FORMULA(call, "at >= 0 && at <= last ? y : extrapolation_value", {"at", at}, {"y", y},
                    {"last", ir_size(graph, float_for(call->dtype), size_sub(stretch->in, 1))});
    }
    return y;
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
    bool is_nearest = call_choice_is(call, "mode", "nearest");
    return extrapolate(call, (is_nearest ? resize_nearest : interpolate)(call, x, stretches),
                       stretches);
}
