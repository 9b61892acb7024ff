#include "ops/lowerings/resize_filters.h"

#include "ops/lowerings/taps.h"

#include <math.h>

// Each output's position, as the int32 at or below it and the rest.
struct places {
    struct node *whole, *rest;
};

static bool is_cubic(const struct call *call)
{
    return call_choice_is(call, "mode", "cubic");
}

// Antialiasing widens the filter by as much as the axis shrinks.
static bool may_widen(const struct call *call, const struct stretch *stretch)
{
    return call_int(call, "antialias") &&
           (stretch->denominator == 0 || stretch->numerator < stretch->denominator);
}

bool needs_filter(const struct call *call, const struct stretch *stretch)
{
    return is_cubic(call) || stretch->crop || may_widen(call, stretch);
}

static struct places places_at(struct call *call, struct node *position, enum dtype dtype)
{
    struct graph *graph = call->graph;
    struct node *whole = ir_unary(graph, SCALAR_FLOOR, position);
    return (struct places){ir_cast(graph, whole, DTYPE_I32),
                           ir_cast(graph, ir_binary(graph, SCALAR_SUB, position, whole), dtype)};
}

// No position is below -1, so a quotient that truncates rounds down once 1 is added.
static struct places exact_places(struct call *call, const struct stretch *stretch,
                                  enum dtype dtype)
{
    struct graph *graph = call->graph;
    struct fraction position = exact_positions(call, stretch);
    struct term t = {"t", position.top}, b = {"b", position.bottom};
    struct node *whole = FORMULA(call, "(t + b) / b - 1", t, b);
    struct node *rest = FORMULA(call, "t - whole * b", t, b, {"whole", whole});
    return (struct places){ir_cast(graph, whole, DTYPE_I32),
                           ir_binary(graph, SCALAR_DIV, ir_cast(graph, rest, dtype),
                                     ir_cast(graph, position.bottom, dtype))};
}

static struct places find_places(struct call *call, const struct stretch *stretch, enum dtype dtype)
{
    struct graph *graph = call->graph;
    if (stretch->crop)
        return places_at(call, cropped_positions(call, stretch), dtype);
    if (!has_table(call, stretch))
        return exact_places(call, stretch, dtype);
    struct places table = places_at(call, tabled_positions(call, stretch, DTYPE_F64), dtype);
    return (struct places){first_entries(graph, stretch, table.whole),
                           first_entries(graph, stretch, table.rest)};
}

// How many taps lie on each side of a position.
static struct size reach_of(const struct call *call, const struct stretch *stretch)
{
    int64_t plain = is_cubic(call) ? 2 : 1;
    if (!may_widen(call, stretch))
        return SIZE(plain);
    if (stretch->denominator == 0)
        return size_max(size_ceil_div(size_mul(stretch->in, plain), size_max(stretch->out, 1)),
                        plain);
    return SIZE((int64_t)ceil((double)plain * stretch->denominator / stretch->numerator));
}

static struct node *weights_at(struct call *call, const struct stretch *stretch,
                               struct node *distance, enum dtype dtype)
{
    struct graph *graph = call->graph;
    if (may_widen(call, stretch)) {
        struct node *scale =
            stretch->denominator != 0
                ? ir_real(graph, dtype, stretch->numerator / stretch->denominator)
                : FORMULA(call, "min(out / in, 1)", {"out", ir_size(graph, dtype, stretch->out)},
                          {"in", ir_size(graph, dtype, stretch->in)});
        distance = ir_binary(graph, SCALAR_MUL, distance, scale);
    }
    return is_cubic(call) ? cubic_weights(call, distance, call_real(call, "cubic_coeff_a"))
                          : linear_weights(call, distance);
}

// As [taps, outputs]. A tap of no weight reads nothing, so that a NaN does not spread by it.
static struct taps find_taps(struct call *call, const struct stretch *stretch, enum dtype dtype)
{
    struct graph *graph = call->graph;
    struct places places = find_places(call, stretch, dtype);
    struct size reach = reach_of(call, stretch);
    struct node *offset =
        FORMULA(call, "tap + 1 - reach", {"reach", ir_size(graph, DTYPE_I32, reach)},
                {"tap", along_axis(graph, ir_iota(graph, size_mul(reach, 2)), 0, 2)});
    struct term source = {"source", ir_binary(graph, SCALAR_ADD, places.whole, offset)};
    struct term last = {"last", ir_size(graph, DTYPE_I32, size_sub(stretch->in, 1))};
    struct node *distance =
        ir_binary(graph, SCALAR_SUB, ir_cast(graph, offset, dtype), places.rest);
    struct node *weights = weights_at(call, stretch, distance, dtype);
    bool excludes = call_int(call, "exclude_outside");
    if (excludes)
        weights =
            FORMULA(call, "source < 0 || source > last ? 0 : w", source, last, {"w", weights});
    struct node *sources = FORMULA(call, "w == 0 ? none : min(max(source, 0), last)", source, last,
                                   {"w", weights}, {"none", ir_integer(graph, DTYPE_I32, -1)});
    if (excludes || may_widen(call, stretch))
        weights = FORMULA(call, "w / (sum == 0 ? 1 : sum)", {"w", weights},
                          {"sum", ir_reduce(graph, SCALAR_ADD, weights, 1)});
    return (struct taps){sources, weights};
}

struct node *filter_axis(struct call *call, struct node *x, int axis, const struct stretch *stretch)
{
    struct graph *graph = call->graph;
    bool folds = !stretch->in.open && !stretch->out.open && !stretch->crop;
    struct taps taps = find_taps(call, stretch, folds ? DTYPE_F64 : x->dtype);
    if (!taps.sources)
        return NULL;
    struct extents shape = {.rank = 1 + x->shape.rank, .dims = {taps.sources->shape.dims[0]}};
    for (int d = 0; d < x->shape.rank; d++)
        shape.dims[1 + d] = d == axis ? stretch->out : SIZE(1);
    return sum_taps(
        graph, x, axis,
        (struct taps){ir_reshape(graph, taps.sources, shape),
                      ir_reshape(graph, ir_cast(graph, taps.weights, x->dtype), shape)});
}
