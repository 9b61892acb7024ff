// Linear quantisation, per tensor, per axis or in blocks.
#include "ops/lowerings/quantize.h"

#include "base/source.h"
#include "graph/fold.h"
#include "graph/query.h"
#include "graph/scalar.h"

#include <stdio.h>
#include <string.h>

// A blueprint would have to hold the whole of a larger tensor that lowering had read.
static bool is_small_constant(const struct node *x)
{
    if (!x || !x->is_constant)
        return false;
    while (node_is_view(x) || x->primitive == PRIM_UNPACK)
        x = x->inputs[0];
    return typical_count(x) * (int64_t)dtype_size(x->dtype) < LARGE_TENSOR_BYTES;
}

// Weights that are symmetric stay so when a model is calibrated again, and their kernels are
// simpler.
struct node *literal_if_centred(struct graph *graph, struct node *zero_point, int bits)
{
    if (!is_small_constant(zero_point))
        return zero_point;
    const void *data = fold_value(graph, zero_point);
    int64_t centre = zero_point->dtype == DTYPE_U8 ? 1 << (bits - 1) : 0;
    for (int64_t i = 0; data && i < typical_count(zero_point); i++)
        if (scalar_load(data, zero_point->dtype, i).integer != centre)
            return zero_point;
    return data ? ir_integer(graph, zero_point->dtype, centre) : NULL;
}

struct node *spread_over_blocks(struct graph *graph, struct node *given, int axis, int64_t block,
                                struct size extent)
{
    if (!given || !given->shape.rank)
        return given;
    struct size factors[MAX_RANK];
    for (int d = 0; d < given->shape.rank; d++)
        factors[d] = SIZE(d == axis ? min64(block, max64(size_most(extent), 1)) : 1);
    return ir_slice(graph, repeat_axes(graph, given, factors, true), axis, 0, extent, 1);
}

static struct node *per_axis(struct call *call, const char *name, const struct extents *shape,
                             int axis)
{
    return check_operand_shape(call, name, EXTENTS(shape->dims[axis]))
               ? along_axis(call->graph, call_input(call, name), axis, shape->rank)
               : NULL;
}

static struct node *parameter_of(struct call *call, const char *operand, const char *suffix,
                                 int axis, struct node *absent)
{
    char name[32];
    snprintf(name, sizeof name, "%s_%s", operand, suffix);
    struct node *given = call_input(call, name);
    const struct extents *shape = &call_input(call, operand)->shape;
    if (!given || axis == PER_TENSOR || size_is(node_count(given), 1))
        return call_scalar(call, name, absent);
    if (given->shape.rank == 1 || axis < shape->rank - 2)
        return per_axis(call, name, shape, axis);
    int depth = axis == shape->rank - 1 ? axis - 1 : axis + 1;
    return check_operand_shape(call, name, with_extent(*shape, depth, SIZE(1))) ? given : NULL;
}

struct quantized read_quantized(struct call *call, const char *operand, int axis)
{
    struct graph *graph = call->graph;
    struct quantized x = {.codes = call_input(call, operand)};
    x.zero_point =
        parameter_of(call, operand, "zero_point", axis, ir_integer(graph, x.codes->dtype, 0));
    if (x.zero_point && x.zero_point->dtype != x.codes->dtype)
        x.zero_point = refuse(graph, "'%s' is %s, but its zero point is %s", operand,
                              dtype_name(x.codes->dtype), dtype_name(x.zero_point->dtype));
    if (x.codes->is_constant)
        x.zero_point = literal_if_centred(graph, x.zero_point, 8);
    x.scale = parameter_of(call, operand, "scale", axis, ir_real(graph, DTYPE_F32, 1));
    x.scale = ir_cast(graph, x.scale, DTYPE_F32);
    return x;
}

// Shapes what stands for the input `name`, a scale or a zero point, to broadcast against x.
static struct node *against_x(struct call *call, const char *name, struct node *given)
{
    struct graph *graph = call->graph;
    const struct extents *shape = &call_input(call, "x")->shape;
    if (!given || !call_has(call, name) || size_is(node_count(call_input(call, name)), 1))
        return ir_reshape(graph, given, (struct extents){0});
    int axis;
    if (!find_parameter(&call->schema->attributes, "axis"))
        return refuse(graph, "'%s' must be a scalar before opset 13", name);
    if (!resolve_axis(call, call_int(call, "axis"), shape->rank, &axis))
        return NULL;
    int64_t block = min64(call_int(call, "block_size"), INT32_MAX);
    struct size extent = shape->dims[axis];
    if (block < 0)
        return refuse(graph, "'block_size' cannot be %" PRId64, block);
    if (!check_operand_shape(call, name,
                             block ? with_extent(*shape, axis, size_ceil_div(extent, block))
                                   : EXTENTS(extent)))
        return NULL;
    if (block)
        return spread_over_blocks(graph, given, axis, block, extent);
    return given->shape.rank ? along_axis(graph, given, axis, shape->rank) : given;
}

static struct node *scale_of(struct call *call)
{
    return against_x(call, "scale", ir_cast(call->graph, call_input(call, "scale"), DTYPE_F32));
}

static struct node *given_zero_point(struct call *call, enum dtype dtype)
{
    struct node *given = call_input(call, "zero_point");
    return given ? given : ir_integer(call->graph, dtype, 0);
}

static struct node *rounded_to(struct call *call, struct node *x, enum dtype precision)
{
    return precision == DTYPE_F16 ? widened(call, ir_cast(call->graph, x, DTYPE_F16)) : x;
}

static const char *type_name(const struct narrow_type *narrow, enum dtype dtype)
{
    return narrow ? narrow->name : dtype_name(dtype);
}

// The dtype that holds QuantizeLinear's result, whose type may be `narrow`.
static bool find_code_dtype(struct call *call, const struct narrow_type *narrow, enum dtype *dtype)
{
    const struct node *zero_point = call_input(call, "zero_point");
    *dtype = narrow ? narrow->held
                    : call_dtype(call, "output_dtype", zero_point ? zero_point->dtype : DTYPE_U8);
    const char *wanted = type_name(narrow, *dtype);
    if (!((BYTES | SHORTS) >> *dtype & 1))
        return refuse(call->graph, "cannot quantise to %s", wanted);
    const char *given =
        zero_point ? type_name(call_narrow_type(call, "zero_point"), zero_point->dtype) : wanted;
    return strcmp(given, wanted) == 0 ||
           refuse(call->graph, "output_dtype is %s, but the zero point is %s", wanted, given);
}

static struct node *saturated(struct graph *graph, struct node *codes,
                              const struct narrow_type *nibble)
{
    int lowest = lowest_nibble(nibble);
    codes = ir_binary(graph, SCALAR_MAX, codes, ir_integer(graph, nibble->held, lowest));
    return ir_binary(graph, SCALAR_MIN, codes,
                     ir_integer(graph, nibble->held, lowest + NIBBLE_MASK));
}

struct node *lower_quantize(struct call *call)
{
    struct graph *graph = call->graph;
    const struct narrow_type *narrow = call->operation->outputs.items[0]->narrow;
    enum dtype dtype;
    if (!find_code_dtype(call, narrow, &dtype))
        return NULL;
    if (call_dtype(call, "precision", DTYPE_F32) == DTYPE_F64)
        return unsupported(call, "QuantizeLinear with a precision of float64");
    enum dtype precision = call_dtype(call, "precision", call_input(call, "scale")->dtype);
    struct node *x = rounded_to(call, ir_cast(graph, call_input(call, "x"), DTYPE_F32), precision);
    struct node *scale = rounded_to(call, scale_of(call), precision);
    struct node *steps = rounded_to(call, ir_binary(graph, SCALAR_DIV, x, scale), precision);
    struct node *codes =
        ir_quantize(graph, steps, against_x(call, "zero_point", given_zero_point(call, dtype)));
    return narrow ? saturated(graph, codes, narrow) : codes;
}

struct node *lower_dequantize(struct call *call)
{
    struct graph *graph = call->graph;
    enum dtype dtype = call_dtype(call, "output_dtype", call_input(call, "scale")->dtype);
    if (!dtype_is_float(dtype))
        return refuse(graph, "cannot dequantise to %s", dtype_name(dtype));
    struct node *x = call_input(call, "x"), *zero_point = given_zero_point(call, x->dtype);
    if (x->is_constant)
        zero_point = literal_if_centred(graph, zero_point, call_narrow_type(call, "x") ? 4 : 8);
    zero_point = against_x(call, "zero_point", zero_point);
    return ir_cast(graph, ir_dequantize(graph, x, zero_point, scale_of(call)), dtype);
}

// Of x and 0. Rows go first, since the kernel that makes x often has a row at hand.
static struct node *extreme_of(struct graph *graph, enum scalar_op op, struct node *x)
{
    int rank = x->shape.rank;
    x = ir_reduce(graph, op, x, axes_between(rank ? rank - 1 : 0, rank));
    x = ir_reshape(graph, ir_reduce(graph, op, x, axes_between(0, rank)), (struct extents){0});
    return ir_binary(graph, op, x, ir_real(graph, DTYPE_F32, 0));
}

struct quantized quantize_dynamically(struct call *call, struct node *x)
{
    struct graph *graph = call->graph;
    struct node *least = extreme_of(graph, SCALAR_MIN, x), *most = extreme_of(graph, SCALAR_MAX, x);
    struct node *scale =
        FORMULA(call, "most == least ? 1 : (most - least) / 255", {"most", most}, {"least", least});
    struct node *zero_point = quantized_to(graph, ir_unary(graph, SCALAR_NEG, least), scale,
                                           ir_integer(graph, DTYPE_U8, 0));
    return (struct quantized){quantized_to(graph, x, scale, zero_point), zero_point, scale};
}

struct node *lower_dynamic_quantize(struct call *call)
{
    struct quantized y = quantize_dynamically(call, call_input(call, "x"));
    call->outputs[1] = y.scale;
    call->outputs[2] = y.zero_point;
    return y.codes;
}
