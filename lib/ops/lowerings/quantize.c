// Linear quantisation, per tensor, per axis or in blocks.
#include "graph/codes.h"
#include "graph/fold.h"
#include "graph/scalar.h"
#include "ops/lowerings.h"

// Weights that are symmetric stay so when a model is calibrated again, and their kernels are
// simpler.
static struct node *literal_if_centred(struct call *call, struct node *zero_point)
{
    enum { MOST_READ = 16 << 10 };
    struct node *given = zero_point;
    while (given && (given->primitive == PRIM_RESHAPE || given->primitive == PRIM_STRIDED))
        given = given->inputs[0];
    if (!given || !given->is_constant || typical_count(given) > MOST_READ)
        return zero_point;
    const void *data = fold_value(call->graph, given);
    int64_t centre = given->dtype == DTYPE_U8 ? 128 : 0;
    for (int64_t i = 0; data && i < typical_count(given); i++)
        if (scalar_load(data, given->dtype, i).integer != centre)
            return zero_point;
    return data ? ir_integer(call->graph, given->dtype, centre) : NULL;
}

static struct node *spread_over_blocks(struct call *call, const char *name, struct node *given,
                                       int axis)
{
    const struct extents *shape = &call_input(call, "x")->shape;
    struct size extent = shape->dims[axis], factors[MAX_RANK];
    int64_t block = min64(call_int(call, "block_size"), max64(size_most(extent), 1));
    if (block < 0)
        return refuse(call->graph, "'block_size' cannot be %" PRId64, block);
    if (!check_operand_shape(call, name, with_extent(*shape, axis, size_ceil_div(extent, block))))
        return NULL;
    for (int d = 0; d < shape->rank; d++)
        factors[d] = SIZE(d == axis ? block : 1);
    return ir_slice(call->graph, repeat_axes(call->graph, given, factors, true), axis, 0, extent,
                    1);
}

// The scale or zero point, shaped to broadcast against x.
static struct node *parameter(struct call *call, const char *name, enum dtype dtype)
{
    struct graph *graph = call->graph;
    const struct extents *shape = &call_input(call, "x")->shape;
    if (!call_has(call, name))
        return ir_integer(graph, dtype, 0);
    struct node *given = ir_cast(graph, call_input(call, name), dtype);
    if (!given || size_is(node_count(given), 1))
        return ir_reshape(graph, given, (struct extents){0});
    int axis;
    if (call->schema->opset < 13)
        return refuse(graph, "'%s' must be a scalar before opset 13", name);
    if (!resolve_axis(call, call_int(call, "axis"), shape->rank, &axis))
        return NULL;
    if (call_int(call, "block_size"))
        return spread_over_blocks(call, name, given, axis);
    if (!check_operand_shape(call, name, EXTENTS(shape->dims[axis])))
        return NULL;
    return along_axis(graph, given, axis, shape->rank);
}

static struct node *rounded_to(struct call *call, struct node *x, enum dtype precision)
{
    return precision == DTYPE_F16 ? widened(call, ir_cast(call->graph, x, DTYPE_F16)) : x;
}

struct node *lower_quantize(struct call *call)
{
    struct graph *graph = call->graph;
    const struct node *zero_point = call_input(call, "zero_point");
    enum dtype dtype = call_dtype(call, "output_dtype", zero_point ? zero_point->dtype : DTYPE_U8);
    if (zero_point && zero_point->dtype != dtype)
        return refuse(graph, "output_dtype is %s, but the zero point is %s", dtype_name(dtype),
                      dtype_name(zero_point->dtype));
    if (!((BYTES | SHORTS) >> dtype & 1))
        return refuse(graph, "cannot quantise to %s", dtype_name(dtype));
    if (call_dtype(call, "precision", DTYPE_F32) == DTYPE_F64)
        return unsupported(call, "QuantizeLinear with a precision of float64");
    enum dtype precision = call_dtype(call, "precision", call_input(call, "scale")->dtype);
    struct node *x = rounded_to(call, ir_cast(graph, call_input(call, "x"), DTYPE_F32), precision);
    struct node *scale = rounded_to(call, parameter(call, "scale", DTYPE_F32), precision);
    struct node *steps = rounded_to(call, ir_binary(graph, SCALAR_DIV, x, scale), precision);
    return ir_quantize(graph, steps, parameter(call, "zero_point", dtype));
}

struct node *lower_dequantize(struct call *call)
{
    struct graph *graph = call->graph;
    enum dtype dtype = call_dtype(call, "output_dtype", call_input(call, "scale")->dtype);
    if (!dtype_is_float(dtype))
        return refuse(graph, "cannot dequantise to %s", dtype_name(dtype));
    struct node *x = call_input(call, "x");
    struct node *zero_point = parameter(call, "zero_point", x->dtype);
    if (x->is_constant)
        zero_point = literal_if_centred(call, zero_point);
    return ir_cast(graph, ir_dequantize(graph, x, zero_point, parameter(call, "scale", DTYPE_F32)),
                   dtype);
}
