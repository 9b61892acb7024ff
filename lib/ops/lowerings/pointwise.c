// Pointwise operators that one formula cannot state.
#include "ops/lowerings.h"
#include "ops/size_values.h"

#include <math.h>

struct node *lower_erf(struct call *call)
{
    struct node *x = call_input(call, "x");
    if (!dtype_is_float(x->dtype))
        x = ir_cast(call->graph, x, DTYPE_F32);
    return ir_cast(call->graph, ir_unary(call->graph, SCALAR_ERF, x), call->dtype);
}

struct node *lower_prelu(struct call *call)
{
    struct node *x = call_input(call, "x"), *slope = call_input(call, "slope");
    // Before opset 7, a vector has a slope for each channel.
    if (call->schema->opset < 7 && slope->shape.rank == 1 && x->shape.rank > 1)
        slope = from_axis(call->graph, slope, 1, x->shape.rank);
    slope = ir_broadcast(call->graph, slope, x->shape);
    return FORMULA(call, "x < 0 ? slope * x : x", {"slope", slope});
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative x.
struct node *tanh_gelu(struct call *call, struct node *x)
{
    return FORMULA(call, "x * sigmoid(x * (1.5957691216057308 + 0.0713548162726002 * x * x))",
                   {"x", x});
}

struct node *lower_gelu(struct call *call)
{
    if (call_choice_is(call, "approximate", "tanh"))
        return tanh_gelu(call, call_input(call, "x"));
    return formula(call, "0.5 * x * (1 + erf(x * 0.7071067811865476))", NULL, 0);
}

// An integer meets a fractional setting as a float, as in ONNX Runtime.
struct node *lower_shrink(struct call *call)
{
    struct node *x = call_input(call, "x");
    enum dtype dtype = x->dtype;
    double bias = call_real(call, "bias");
    if (!dtype_is_float(dtype)) {
        bool is_exact = bias == floor(bias) && call_real(call, "lambd") >= 0;
        x = ir_cast(call->graph, x, is_exact ? DTYPE_I64 : DTYPE_F32);
    }
    struct node *y = FORMULA(call, "x < -lambd ? x + bias : x > lambd ? x - bias : 0", {"x", x});
    return ir_cast(call->graph, dtype_is_float(dtype) ? y : ir_cast(call->graph, y, DTYPE_I64),
                   dtype);
}

struct node *lower_bit_shift(struct call *call)
{
    if (!call_has(call, "direction"))
        return refuse(call->graph, "'direction' is missing");
    bool is_left = call_choice_is(call, "direction", "LEFT");
    return formula(call, is_left ? "shift_left(a, b)" : "shift_right(a, b)", NULL, 0);
}

static struct node *bound(struct call *call, enum scalar_op op, struct node *x, const char *name)
{
    struct graph *graph = call->graph;
    if (call->schema->opset < 11)
        return ir_binary(graph, op, x, ir_real(graph, call->dtype, call_real(call, name)));
    return call_has(call, name) ? ir_binary(graph, op, x, call_scalar(call, name, NULL)) : x;
}

struct node *lower_clip(struct call *call)
{
    return bound(call, SCALAR_MIN, bound(call, SCALAR_MAX, call_input(call, "x"), "min"), "max");
}

static struct node *power_in(struct call *call, enum dtype dtype)
{
    struct graph *graph = call->graph;
    struct node *x = ir_cast(graph, call_input(call, "x"), dtype);
    struct node *y = ir_cast(graph, aligned_input(call, "y"), dtype);
    return ir_cast(graph, ir_binary(graph, SCALAR_POW, x, y), call->dtype);
}

struct node *lower_pow(struct call *call)
{
    enum dtype exponent = call_input(call, "y")->dtype;
    if (exponent == call->dtype || call->dtype == DTYPE_F64)
        return power_in(call, call->dtype);
    if (dtype_is_float(call->dtype))
        return power_in(call, DTYPE_F32);
    if (!dtype_is_float(exponent))
        return power_in(call, DTYPE_I64);
    // A float power may fall just short of a whole result, which would then be truncated.
    return FORMULA(call, "y == floor(y) ? exact : rough", {"exact", power_in(call, DTYPE_I64)},
                   {"rough", power_in(call, exponent == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32)});
}

struct node *lower_mod(struct call *call)
{
    struct node *r = formula(call, "rem(a, b)", NULL, 0);
    if (!r || call_int(call, "fmod"))
        return r;
    if (dtype_is_float(call->dtype))
        return FORMULA(call, "r == 0 ? (b < 0 ? -0 : 0) : xor(r < 0, b < 0) ? r + b : r", {"r", r});
    struct node *sizes =
        size_remainders(call->graph, r, call_input(call, "a"), call_input(call, "b"));
    return sizes ? sizes : FORMULA(call, "r != 0 && xor(r < 0, b < 0) ? r + b : r", {"r", r});
}

static struct node *combine_inputs(struct call *call, enum scalar_op op)
{
    struct node *result = call->inputs.items[0];
    for (int i = 1; i < call->inputs.count; i++)
        result = ir_binary(call->graph, op, result, call->inputs.items[i]);
    return result;
}

struct node *lower_min(struct call *call)
{
    return combine_inputs(call, SCALAR_MIN);
}

struct node *lower_max(struct call *call)
{
    return combine_inputs(call, SCALAR_MAX);
}

struct node *lower_sum(struct call *call)
{
    return combine_inputs(call, SCALAR_ADD);
}

struct node *lower_mean(struct call *call)
{
    struct node *count = ir_integer(call->graph, call->dtype, call->inputs.count);
    return ir_binary(call->graph, SCALAR_DIV, lower_sum(call), count);
}

struct node *lower_cast(struct call *call)
{
    const struct node *like = call_input(call, "like");
    return ir_cast(call->graph, call_input(call, "x"),
                   like ? like->dtype : call_dtype(call, "to", call->dtype));
}

struct node *lower_dropout(struct call *call)
{
    struct node *x = call_input(call, "x");
    if (call_int(call, "training_mode"))
        return unsupported(call, "Dropout with training_mode=1");
    enum dtype mask = call->schema->opset < 10 ? x->dtype : DTYPE_BOOL;
    call->outputs[1] = ir_broadcast(call->graph, ir_integer(call->graph, mask, 1), x->shape);
    return x;
}
