// Softmax and the normalisations.
#include "graph/codes.h"
#include "ops/lowerings.h"

// Before opset 13 a softmax takes all the axes from `axis` on.
static bool softmax_axes(struct call *call, const struct node *x, unsigned *axes)
{
    int axis;
    if (!resolve_axis(call, call_int(call, "axis"), x->shape.rank, &axis))
        return false;
    *axes = axes_between(axis, call->schema->opset < 13 ? x->shape.rank : axis + 1);
    return true;
}

struct node *lower_softmax(struct call *call)
{
    enum { LONGEST_HALF_ROW = 1 << 15 }; // the sum of the powers is at most the row's length
    struct node *x = call_input(call, "x");
    unsigned axes;
    if (!softmax_axes(call, x, &axes))
        return NULL;
    struct extents row = without_axes(&x->shape, ~axes);
    if (size_most(extents_count(&row)) > LONGEST_HALF_ROW)
        x = widened(call, x);
    return ir_cast(call->graph, ir_softmax(call->graph, x, axes), call->dtype);
}

// log(sum(exp(d))), where the largest d is 0. The ones are counted apart from the other terms,
// which they would absorb; so a confident class keeps a log-probability other than 0.
static struct node *log_of_powers(struct call *call, struct node *d, unsigned axes)
{
    struct graph *graph = call->graph;
    struct node *small = FORMULA(call, "d == 0 ? 0 : exp(d)", {"d", d});
    struct node *is_one = FORMULA(call, "d == 0", {"d", d});
    struct node *ones = d ? ir_cast(graph, is_one, d->dtype) : NULL;
    return FORMULA(call, "log1p(small + (ones - 1))",
                   {"small", ir_reduce(graph, SCALAR_ADD, small, axes)},
                   {"ones", ir_reduce(graph, SCALAR_ADD, ones, axes)});
}

struct node *lower_log_softmax(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x");
    unsigned axes;
    if (!softmax_axes(call, x, &axes))
        return NULL;
    x = ir_binary(graph, SCALAR_SUB, x, ir_reduce(graph, SCALAR_MAX, x, axes));
    return ir_binary(graph, SCALAR_SUB, x, log_of_powers(call, x, axes));
}

static bool is_reduction(const struct node *node, enum scalar_op op)
{
    return node->primitive == PRIM_REDUCE && node->reduce.op == op;
}

static struct node *before_float_cast(struct node *node)
{
    bool is_cast = node_applies(node, SCALAR_CAST) && dtype_is_float(node->inputs[0]->dtype);
    return is_cast ? node->inputs[0] : node;
}

// Whether d is x - max(x), with the maximum taken over `axes`.
static bool is_shifted(const struct node *d, unsigned axes)
{
    if (!node_applies(d, SCALAR_SUB) || d->inputs[1]->primitive != PRIM_STRIDED)
        return false;
    const struct node *spread = d->inputs[1], *most = spread->inputs[0];
    if (!is_reduction(most, SCALAR_MAX) || most->inputs[0] != d->inputs[0] ||
        most->reduce.axes != axes)
        return false;
    for (int axis = 0; axis < most->shape.rank; axis++)
        if (!size_is(most->shape.dims[axis], 1) &&
            (spread->strided.from[axis] != axis || spread->strided.step[axis] != 1))
            return false;
    return true;
}

// A log-softmax that is spelled out, as ONNX's own function spells it, is as accurate as the
// operator.
struct node *lower_log(struct call *call)
{
    struct node *x = call_input(call, "x"), *sum = before_float_cast(x);
    struct node *powers = is_reduction(sum, SCALAR_ADD) ? before_float_cast(sum->inputs[0]) : NULL;
    if (!powers || !node_applies(powers, SCALAR_EXP) ||
        !is_shifted(powers->inputs[0], sum->reduce.axes))
        return ir_unary(call->graph, SCALAR_LOG, x);
    struct node *d = widened(call, powers->inputs[0]);
    return ir_cast(call->graph, log_of_powers(call, d, sum->reduce.axes), x->dtype);
}

// An input of one value a channel, shaped to broadcast against x.
static struct node *per_channel(struct call *call, const char *name)
{
    const struct node *x = call_input(call, "x");
    int axis = channel_axis(call, x);
    if (!check_operand_shape(call, name, EXTENTS(x->shape.dims[axis])))
        return NULL;
    return along_axis(call->graph, call_input(call, name), axis, x->shape.rank);
}

static struct node *statistic(struct call *call, const char *name)
{
    const struct node *x = call_input(call, "x");
    struct node *given = call_input(call, name);
    if (x->shape.rank == 1)
        given = check_operand_shape(call, name, EXTENTS(1)) ? given : NULL;
    else if (call->schema->opset < 9 && !call_int(call, "spatial"))
        given = check_operand_shape(call, name, without_axes(&x->shape, 1)) ? given : NULL;
    else
        given = per_channel(call, name);
    return ir_cast(call->graph, given, x->dtype);
}

struct node *lower_batch_norm(struct call *call)
{
    if (call->schema->opset < 7 && !call_int(call, "is_test"))
        return unsupported(call, "BatchNormalization in training mode, with is_test=0");
    if (!check_least_rank(call, call_input(call, "x"), 1))
        return NULL;
    struct node *gain =
        FORMULA(call, "scale / sqrt(variance + epsilon)", {"scale", statistic(call, "scale")},
                {"variance", statistic(call, "variance")});
    return FORMULA(call, "x * gain + (bias - mean * gain)", {"gain", gain},
                   {"bias", statistic(call, "bias")}, {"mean", statistic(call, "mean")});
}

struct node *inverse_root_mean_square(struct call *call, struct node *x, unsigned axes,
                                      double epsilon)
{
    if (!x)
        return NULL;
    return FORMULA(call, "1 / sqrt(square + floor)",
                   {"square", mean_over(call, ir_binary(call->graph, SCALAR_MUL, x, x), axes)},
                   {"floor", ir_real(call->graph, x->dtype, epsilon)});
}

static struct node *inverse_rms(struct call *call, struct node *x, unsigned axes)
{
    return inverse_root_mean_square(call, x, axes, call_real(call, "epsilon"));
}

struct moments {
    struct node *mean, *inverse_deviation, *standardised;
};

// The variance is taken of the differences from the mean, which does not cancel.
static struct moments standardise(struct call *call, struct node *x, unsigned axes)
{
    struct node *mean = mean_over(call, x, axes);
    struct node *centred = ir_binary(call->graph, SCALAR_SUB, x, mean);
    struct node *inverse = inverse_rms(call, centred, axes);
    return (struct moments){mean, inverse, ir_binary(call->graph, SCALAR_MUL, centred, inverse)};
}

// Applies an input that must broadcast to y's shape, if it is given.
static struct node *apply_input(struct call *call, enum scalar_op op, struct node *y,
                                const char *name)
{
    struct node *operand = call_input(call, name);
    if (!y || !operand)
        return y;
    return ir_binary(call->graph, op, y, ir_broadcast(call->graph, operand, y->shape));
}

static bool trailing_axes(struct call *call, const struct node *x, unsigned *axes)
{
    int axis;
    if (!resolve_axis(call, call_int(call, "axis"), x->shape.rank, &axis))
        return false;
    *axes = axes_between(axis, x->shape.rank);
    return true;
}

struct node *lower_layer_norm(struct call *call)
{
    struct node *x = call_input(call, "x");
    unsigned axes;
    if (!trailing_axes(call, x, &axes))
        return NULL;
    struct moments moments = standardise(call, x, axes);
    call->outputs[1] = ir_cast(call->graph, moments.mean, DTYPE_F32);
    call->outputs[2] = ir_cast(call->graph, moments.inverse_deviation, DTYPE_F32);
    struct node *y = apply_input(call, SCALAR_MUL, moments.standardised, "scale");
    return apply_input(call, SCALAR_ADD, y, "bias");
}

struct node *lower_rms_norm(struct call *call)
{
    struct node *x = call_input(call, "x");
    unsigned axes;
    if (!trailing_axes(call, x, &axes))
        return NULL;
    struct node *y = ir_binary(call->graph, SCALAR_MUL, x, inverse_rms(call, x, axes));
    return apply_input(call, SCALAR_MUL, ir_cast(call->graph, y, call->dtype), "scale");
}

static struct node *scale_channels(struct call *call, struct node *y)
{
    return FORMULA(call, "y * scale + bias", {"y", y}, {"scale", per_channel(call, "scale")},
                   {"bias", per_channel(call, "bias")});
}

struct node *lower_instance_norm(struct call *call)
{
    struct node *x = call_input(call, "x");
    if (!check_least_rank(call, x, 2))
        return NULL;
    unsigned axes = axes_between(1, x->shape.rank) & ~(1U << channel_axis(call, x));
    return scale_channels(call, standardise(call, x, axes).standardised);
}

// Before opset 21 there is one scale and one bias for each group.
static struct node *scale_groups(struct call *call, struct node *y, int axis)
{
    struct graph *graph = call->graph;
    if (!y || !check_operand_shape(call, "scale", EXTENTS(y->shape.dims[axis])) ||
        !check_operand_shape(call, "bias", EXTENTS(y->shape.dims[axis])))
        return NULL;
    return FORMULA(call, "y * scale + bias", {"y", y},
                   {"scale", along_axis(graph, call_input(call, "scale"), axis, y->shape.rank)},
                   {"bias", along_axis(graph, call_input(call, "bias"), axis, y->shape.rank)});
}

struct node *lower_group_norm(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x");
    if (!check_least_rank(call, x, 2))
        return NULL;
    int axis = channel_axis(call, x);
    int64_t groups = call_int(call, "num_groups"), channels = decide_value(x->shape.dims[axis]);
    if (groups < 1 || channels % groups)
        return refuse(graph, "%" PRId64 " channels do not divide into %" PRId64 " groups", channels,
                      groups);
    struct extents split = {.rank = x->shape.rank + 1};
    for (int d = 0; d < x->shape.rank; d++)
        split.dims[d + (d >= axis)] = d == axis ? SIZE(channels / groups) : x->shape.dims[d];
    split.dims[axis] = SIZE(groups);
    unsigned axes = axes_between(1, split.rank) & ~(1U << axis);
    struct node *y = standardise(call, ir_reshape(graph, x, split), axes).standardised;
    if (call->schema->opset < 21)
        return ir_reshape(graph, scale_groups(call, y, axis), x->shape);
    return scale_channels(call, ir_reshape(graph, y, x->shape));
}

// Each row is first divided by its largest element, so that no square leaves a float's range.
struct node *lower_lp_norm(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x");
    int axis;
    if (!resolve_axis(call, call_int(call, "axis"), x->shape.rank, &axis))
        return NULL;
    struct node *most = ir_reduce(graph, SCALAR_MAX, ir_unary(graph, SCALAR_ABS, x), 1U << axis);
    x = FORMULA(call, "x / (most > 0 && most < inf ? most : 1)", {"most", most});
    struct node *norm = lp_root(call, ir_reduce(graph, SCALAR_ADD, lp_terms(call, x), 1U << axis));
    return FORMULA(call, "x / (norm == 0 ? 1 : norm)", {"x", x}, {"norm", norm});
}

struct node *lower_mean_variance_norm(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x");
    static const int64_t usual[] = {0, 2, 3};
    struct ints given =
        call_has(call, "axes") ? call_ints(call, "axes") : (struct ints){COUNT_OF(usual), usual};
    unsigned axes;
    if (!resolve_axes(call, given, x->shape.rank, NULL, &axes))
        return NULL;
    axes = axes ? axes : axes_between(0, x->shape.rank);
    x = ir_binary(graph, SCALAR_SUB, x, mean_over(call, x, axes));
    struct node *variance = mean_over(call, ir_binary(graph, SCALAR_MUL, x, x), axes);
    double epsilon = call->schema->opset < 29 ? 1e-9 : call_real(call, "epsilon");
    return FORMULA(call, "x / (sqrt(variance) + least)", {"x", x}, {"variance", variance},
                   {"least", ir_real(graph, call->dtype, epsilon)});
}

// The sum of the squares from `before` channels below each to `after` above it. A few shifted views
// fuse as any pointwise operator does.
static struct node *neighbours_squares(struct call *call, struct node *x, int64_t before,
                                       int64_t after)
{
    enum { MOST_VIEWS = 12 };
    struct graph *graph = call->graph;
    struct size channels = x->shape.dims[1];
    int64_t size = before + 1 + after;
    struct node *padded = ir_pad(graph, x, EXTENTS(0, before).dims, EXTENTS(0, after).dims,
                                 ir_integer(graph, x->dtype, 0));
    if (size > MOST_VIEWS) {
        struct window window = {.size = {size, 1}, .stride = {1, 1}, .dilation = {1, 1}};
        struct size rest = extent_between(&x->shape, 2, x->shape.rank);
        padded = ir_reshape(graph, FORMULA(call, "v * v", {"v", padded}),
                            EXTENTS(x->shape.dims[0], size_add(channels, size - 1), rest, 1));
        struct node *mean = ir_pool(graph, padded, POOL_AVERAGE, &window, channels, rest);
        return ir_binary(graph, SCALAR_MUL, ir_reshape(graph, mean, x->shape),
                         ir_integer(graph, x->dtype, size));
    }
    struct node *sum = ir_real(graph, x->dtype, -0.0);
    for (int64_t i = 0; i < size; i++)
        sum = FORMULA(call, "sum + v * v", {"sum", sum},
                      {"v", ir_slice(graph, padded, 1, i, channels, 1)});
    return sum;
}

struct node *lower_lrn(struct call *call)
{
    struct node *x = call_input(call, "x");
    int64_t size = call_int(call, "size");
    if (!check_least_rank(call, x, 2))
        return NULL;
    if (size < 1)
        return refuse(call->graph, "'size' cannot be %" PRId64, size);
    int64_t most = size_most(x->shape.dims[1]);
    struct node *sum =
        neighbours_squares(call, x, min64((size - 1) / 2, most), min64(size / 2, most));
    struct node *base = FORMULA(call, "bias + alpha / size * sum", {"sum", sum});
    // Roots are quicker than a power.
    bool is_usual = call_real(call, "beta") == 0.75;
    return FORMULA(call, is_usual ? "r = sqrt(base); x / (r * sqrt(r))" : "x * pow(base, -beta)",
                   {"base", base});
}
