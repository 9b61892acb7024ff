// Makes the way from sums to codes short. A quotient by a scale becomes a product, whose factor is
// folded into the scales and biases before it. That moves a result only beside a tie, where a
// computed value has been rounded already. An input has not, so it is still divided.
#include "graph/build.h"
#include "graph/query.h"
#include "passes/position.h"
#include "passes/quantized/rewrites.h"

#include <float.h>

enum { MOST_LEVELS = 6 };

// For a scale of zero, a factor that saturates as the quotient would. An infinite one would make
// NaN of terms that differ in sign.
static struct node *reciprocal(struct graph *graph, struct node *scale)
{
    struct node *zero = ir_real(graph, DTYPE_F32, 0), *one = ir_real(graph, DTYPE_F32, 1);
    struct node *size = ir_binary(graph, SCALAR_DIV, one, ir_unary(graph, SCALAR_ABS, scale));
    size = ir_select(graph, ir_binary(graph, SCALAR_EQUAL, scale, zero),
                     ir_real(graph, DTYPE_F32, 0x1p60),
                     ir_binary(graph, SCALAR_MIN, size, ir_real(graph, DTYPE_F32, FLT_MAX)));
    return ir_binary(graph, SCALAR_COPYSIGN, size, scale);
}

// Whether it is a sum of constants, and of products by constants, that nothing else reads.
static bool is_linear(const struct node *x, int levels)
{
    if (node_applies(x, SCALAR_DEQUANTIZE))
        return x->is_constant || node_shows_constant(x->inputs[2]);
    if (node_shows_constant(x))
        return typical_count(under_views(x)) < typical_count(x);
    if (!levels || x->users > 1)
        return false;
    if (node_applies(x, SCALAR_MUL))
        return node_shows_constant(x->inputs[1]) && x->inputs[1]->primitive == PRIM_STRIDED;
    if (node_applies(x, SCALAR_ADD))
        return is_linear(x->inputs[0], levels - 1) && is_linear(x->inputs[1], levels - 1);
    return is_one_to_one_view(x) && is_linear(x->inputs[0], levels - 1);
}

static struct node *sum_of(struct graph *graph, struct node *a, struct node *b)
{
    if (!a || !b)
        return NULL;
    if (node_applies(a, SCALAR_MUL) && !a->is_constant)
        return ir_multiply_add(graph, a->inputs[0], a->inputs[1], b);
    if (!node_applies(a, SCALAR_DEQUANTIZE) || a->is_constant)
        return ir_binary(graph, SCALAR_ADD, a, b);
    struct node *steps =
        ir_dequantize(graph, a->inputs[0], a->inputs[1], ir_real(graph, DTYPE_F32, 1));
    return ir_multiply_add(graph, steps, a->inputs[2], b);
}

// Under its views, so that the result is folded at its own size.
static struct node *constant_times(struct graph *graph, struct node *x, struct node *factor)
{
    return same_views(graph, x,
                      ir_binary(graph, SCALAR_MUL, (struct node *)under_views(x), factor));
}

static struct node *linear_times(struct graph *graph, struct node *x, struct node *factor)
{
    struct node **inputs = x->inputs;
    if (node_applies(x, SCALAR_DEQUANTIZE))
        return ir_dequantize(graph, inputs[0], inputs[1], constant_times(graph, inputs[2], factor));
    if (node_shows_constant(x))
        return constant_times(graph, x, factor);
    if (node_applies(x, SCALAR_MUL))
        return ir_binary(graph, SCALAR_MUL, inputs[0], constant_times(graph, inputs[1], factor));
    if (node_applies(x, SCALAR_ADD))
        return sum_of(graph, linear_times(graph, inputs[0], factor),
                      linear_times(graph, inputs[1], factor));
    return same_view(graph, x, linear_times(graph, inputs[0], factor));
}

struct node *without_division(struct rewriter *rewriter, struct node *node)
{
    struct graph *graph = rewriter->graph;
    if (!quantizes_a_quotient(node))
        return node;
    struct node *x = node->inputs[0]->inputs[0], *scale = node->inputs[0]->inputs[1];
    if (under_views(x)->primitive == PRIM_INPUT || !is_uniform(scale))
        return node;
    struct node *factor = reciprocal(graph, as_scalar(graph, scale));
    if (!factor)
        return NULL;
    struct node *steps = factor->is_constant && is_linear(x, MOST_LEVELS)
                             ? linear_times(graph, x, factor)
                             : ir_binary(graph, SCALAR_MUL, x, factor);
    return ir_quantize(graph, steps, node->inputs[1]);
}
