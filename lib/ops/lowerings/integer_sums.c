// Convolutions and products whose sums are int32 by their definition. A row that has scales turns
// the sums into floats with one multiplier, and one that has y_zero_point quantises those.
#include "ops/lowerings/quantize.h"

// Code less zero point.
static struct node *steps_of(struct graph *graph, struct quantized x)
{
    return x.scale ? ir_dequantize(graph, x.codes, x.zero_point, ir_integer(graph, DTYPE_I32, 1))
                   : NULL;
}

// `unit` is what a sum of 1 stands for.
static struct node *rescaled(struct call *call, struct node *sums, struct node *unit)
{
    struct graph *graph = call->graph;
    if (call_has(call, "y_scale"))
        unit = ir_binary(graph, SCALAR_DIV, unit,
                         ir_cast(graph, call_scalar(call, "y_scale", NULL), DTYPE_F32));
    struct node *y = ir_binary(graph, SCALAR_MUL, ir_cast(graph, sums, DTYPE_F32), unit);
    return call_has(call, "y_zero_point")
               ? ir_quantize(graph, y, call_scalar(call, "y_zero_point", NULL))
               : y;
}

struct node *lower_integer_conv(struct call *call)
{
    struct graph *graph = call->graph;
    if (!check_least_rank(call, call_input(call, "w"), 3))
        return NULL;
    struct quantized x = read_quantized(call, "x", PER_TENSOR), w = read_quantized(call, "w", 0);
    struct node *operands[] = {steps_of(graph, x), steps_of(graph, w), call_input(call, "b")};
    struct node *sums = call_operator(call, "Conv", DEFAULT_OPSET, operands, COUNT_OF(operands));
    if (!sums || !call_has(call, "w_scale"))
        return sums;
    if (w.scale->shape.rank)
        w.scale = along_axis(graph, w.scale, channel_axis(call, sums), sums->shape.rank);
    return rescaled(call, sums, ir_binary(graph, SCALAR_MUL, x.scale, w.scale));
}

// With a scale for each row or column, which is the axis that lies `from_end`.
static struct quantized read_factor(struct call *call, const char *name, int from_end)
{
    const struct node *codes = call_input(call, name);
    if (!check_least_rank(call, codes, 1))
        return (struct quantized){0};
    int rank = codes->shape.rank;
    return read_quantized(call, name, rank == 1 ? PER_TENSOR : rank - from_end);
}

static struct node *multiply(struct call *call, struct quantized a)
{
    struct graph *graph = call->graph;
    struct quantized b = read_factor(call, "b", 1);
    struct node *sums = product_of_any_rank(graph, steps_of(graph, a), steps_of(graph, b));
    if (!sums || !call_has(call, "b_scale"))
        return sums;
    struct node *unit = ir_binary(graph, SCALAR_MUL, a.scale, b.scale);
    if (unit && unit->shape.rank)
        unit = without_vectors_axes(graph, unit, a.codes, b.codes);
    struct node *y = rescaled(call, sums, unit), *bias = call_input(call, "bias");
    if (!y || call_has(call, "y_zero_point"))
        return y;
    struct size columns = b.codes->shape.rank == 1 ? SIZE(1) : y->shape.dims[y->shape.rank - 1];
    if (!check_operand_shape(call, "bias", EXTENTS(columns)))
        return NULL;
    if (bias)
        y = ir_reshape(graph, ir_binary(graph, SCALAR_ADD, y, widened(call, bias)), y->shape);
    return ir_cast(graph, y, call->dtype);
}

struct node *lower_integer_matmul(struct call *call)
{
    return multiply(call, read_factor(call, "a", 2));
}

struct node *lower_dynamic_matmul(struct call *call)
{
    struct node *a = call_input(call, "a");
    return check_least_rank(call, a, 1) ? multiply(call, quantize_dynamically(call, a)) : NULL;
}

struct node *lower_qgemm(struct call *call)
{
    struct graph *graph = call->graph;
    if (!check_rank(graph, "'a'", call_input(call, "a"), 2) ||
        !check_rank(graph, "'b'", call_input(call, "b"), 2))
        return NULL;
    struct quantized a = read_quantized(call, "a", PER_TENSOR),
                     b = read_quantized(call, "b", call_int(call, "transB") ? 0 : 1);
    struct node *sums = matrix_product(graph, transposed_if(call, steps_of(graph, a), "transA"),
                                       transposed_if(call, steps_of(graph, b), "transB"));
    if (sums && call_has(call, "c"))
        sums = ir_binary(graph, SCALAR_ADD, sums,
                         ir_broadcast(graph, call_input(call, "c"), sums->shape));
    return rescaled(call, sums,
                    FORMULA(call,
                            call_real(call, "alpha") == 1 ? "left * right" : "alpha * left * right",
                            {"left", a.scale}, {"right", transposed_if(call, b.scale, "transB")}));
}
