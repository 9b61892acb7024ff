// Keeps activations in bytes between layers, and makes them cheap to quantise.
#include "graph/build.h"
#include "graph/query.h"
#include "passes/position.h"
#include "passes/quantized/rewrites.h"

#include <float.h>

// Of views and concats that quantising passes through.
enum { MOST_LEVELS = 16 };

// One of each for a whole tensor.
struct quantizer {
    struct node *scale, *zero;
};

static bool is_uniform(const struct node *node)
{
    return size_is(node_count(under_views(node)), 1);
}

static struct node *as_scalar(struct graph *graph, struct node *uniform)
{
    return ir_reshape(graph, (struct node *)under_views(uniform), (struct extents){0});
}

// Bounded, so that a scale of zero saturates as a quotient would, and makes no NaN of a zero.
static struct node *reciprocal(struct graph *graph, struct node *scale)
{
    struct node *x = ir_binary(graph, SCALAR_DIV, ir_real(graph, DTYPE_F32, 1), scale);
    x = ir_binary(graph, SCALAR_MIN, x, ir_real(graph, DTYPE_F32, FLT_MAX));
    return ir_binary(graph, SCALAR_MAX, x, ir_real(graph, DTYPE_F32, -FLT_MAX));
}

// A product differs from the quotient only beside a tie, where a computed value has been rounded
// already. An input has not, so it is divided.
static struct node *quantized(struct graph *graph, struct node *x, struct quantizer by)
{
    struct node *steps = under_views(x)->primitive == PRIM_INPUT
                             ? ir_binary(graph, SCALAR_DIV, x, by.scale)
                             : ir_binary(graph, SCALAR_MUL, x, reciprocal(graph, by.scale));
    return ir_quantize(graph, steps, by.zero);
}

static struct node *quantized_early(struct graph *graph, struct node *x, struct quantizer by,
                                    int levels)
{
    struct coded coded;
    if (coded_of(graph, x, &coded) && under_views(coded.scale) == under_views(by.scale) &&
        under_views(coded.zero) == under_views(by.zero))
        return coded.codes;
    if (!levels || x->is_constant || under_views(x)->primitive != PRIM_CONCAT)
        return quantized(graph, x, by);
    if (is_affine_view(x))
        return same_view(graph, x, quantized_early(graph, x->inputs[0], by, levels - 1));
    struct node **parts = arena_new(graph->arena, struct node *, (size_t)x->input_count);
    for (int i = 0; i < x->input_count; i++)
        parts[i] = quantized_early(graph, x->inputs[i], by, levels / 4);
    return ir_concat(graph, parts, x->input_count, x->concat_axis);
}

struct node *simpler_quantize(struct rewriter *rewriter, struct node *node)
{
    struct graph *graph = rewriter->graph;
    if (node->is_constant || !node_applies(node, SCALAR_QUANTIZE) ||
        !node_applies(node->inputs[0], SCALAR_DIV))
        return node;
    struct node *x = node->inputs[0]->inputs[0];
    struct quantizer by = {node->inputs[0]->inputs[1], node->inputs[1]};
    if (!is_uniform(by.scale) || !is_uniform(by.zero))
        return node_shows_constant(by.scale) ? quantized(graph, x, by) : node;
    by = (struct quantizer){as_scalar(graph, by.scale), as_scalar(graph, by.zero)};
    return quantized_early(graph, x, by, MOST_LEVELS);
}

static struct node *twin_of(const struct rewriter *rewriter, const struct node *node)
{
    return node->id < rewriter->count ? rewriter->twins[node->id] : NULL;
}

// The same codes, flipped, where that costs nothing: they are quantised here, or only moved.
static struct node *make_twin(const struct rewriter *rewriter, const struct node *node)
{
    struct graph *graph = rewriter->graph;
    if (node_applies(node, SCALAR_QUANTIZE))
        return ir_quantize(graph, node->inputs[0], flipped(graph, node->inputs[1]));
    if (!is_affine_view(node) && node->primitive != PRIM_CONCAT && node->primitive != PRIM_POOL)
        return NULL;
    struct node **inputs = arena_new(graph->arena, struct node *, (size_t)node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = twin_of(rewriter, node->inputs[i]);
    struct node *twin = ir_clone(graph, node, inputs);
    if (twin)
        twin->dtype = rewriter->form.left;
    return twin;
}

struct node *with_dot_signs(struct rewriter *rewriter, struct node *node)
{
    struct graph *graph = rewriter->graph;
    if (!node->is_constant && is_byte(node->dtype) && node->dtype != rewriter->form.left) {
        struct node *twin = rewriter->twins[node->id] = make_twin(rewriter, node);
        if (twin)
            twin->ends_operator = node->ends_operator;
    }
    struct node *twin =
        node_applies(node, SCALAR_DEQUANTIZE) ? twin_of(rewriter, node->inputs[0]) : NULL;
    return twin ? ir_dequantize(graph, twin, flipped(graph, node->inputs[1]), node->inputs[2])
                : node;
}
