// Keeps activations in bytes between layers.
#include "graph/build.h"
#include "passes/position.h"
#include "passes/quantized/rewrites.h"

// Of views and concats that quantising passes through.
enum { MOST_LEVELS = 16 };

// One of each for a whole tensor.
struct quantizer {
    struct node *scale, *zero;
};

static struct node *quantized(struct graph *graph, struct node *x, struct quantizer by, int levels)
{
    struct coded coded;
    if (coded_of(graph, x, &coded) && under_views(coded.scale) == under_views(by.scale) &&
        under_views(coded.zero) == under_views(by.zero))
        return coded.codes;
    if (!levels || x->is_constant || under_views(x)->primitive != PRIM_CONCAT)
        return ir_quantize(graph, ir_binary(graph, SCALAR_DIV, x, by.scale), by.zero);
    if (is_affine_view(x))
        return same_view(graph, x, quantized(graph, x->inputs[0], by, levels - 1));
    struct node **parts = arena_new(graph->arena, struct node *, (size_t)x->input_count);
    for (int i = 0; i < x->input_count; i++)
        parts[i] = quantized(graph, x->inputs[i], by, levels / 4);
    return ir_concat(graph, parts, x->input_count, x->concat_axis);
}

struct node *quantized_early(struct rewriter *rewriter, struct node *node)
{
    struct graph *graph = rewriter->graph;
    if (!quantizes_a_quotient(node))
        return node;
    struct node *scale = node->inputs[0]->inputs[1], *zero = node->inputs[1];
    if (!is_uniform(scale) || !is_uniform(zero))
        return node;
    return quantized(graph, node->inputs[0]->inputs[0],
                     (struct quantizer){as_scalar(graph, scale), as_scalar(graph, zero)},
                     MOST_LEVELS);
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
        inputs[i] = note_of(rewriter, node->inputs[i]);
    struct node *twin = ir_clone(graph, node, inputs);
    if (twin)
        twin->dtype = rewriter->form.left;
    return twin;
}

struct node *with_dot_signs(struct rewriter *rewriter, struct node *node)
{
    struct graph *graph = rewriter->graph;
    if (!node->is_constant && is_byte(node->dtype) && node->dtype != rewriter->form.left) {
        struct node *twin = make_twin(rewriter, node);
        if (twin) {
            twin->ends_operator = node->ends_operator;
            set_note(rewriter, node, twin);
        }
    }
    struct node *twin =
        node_applies(node, SCALAR_DEQUANTIZE) ? note_of(rewriter, node->inputs[0]) : NULL;
    return twin ? ir_dequantize(graph, twin, flipped(graph, node->inputs[1]), node->inputs[2])
                : node;
}
