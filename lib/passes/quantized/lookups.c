// A byte that is a function of one other byte, as a quantised sigmoid or SiLU is, has 256 values.
// The host works them out, and a kernel looks them up.
#include "graph/build.h"
#include "graph/query.h"
#include "passes/node_cost.h"
#include "passes/quantized/rewrites.h"

// In scalar operations, of which a look-up takes about half as many.
enum { LEAST_COST = 16, BYTE_VALUES = 256 };

struct function {
    struct node *bytes;  // its argument
    struct node *values; // a constant, by the bits of that
    int cost;
};

static const struct function *function_of(struct rewriter *rewriter, struct node *node)
{
    struct graph *graph = rewriter->graph;
    struct function *known = note_of(rewriter, node);
    if (known || !is_byte(node->dtype))
        return known;
    known = arena_new(rewriter->scratch, struct function, 1);
    *known =
        (struct function){node, ir_cast(graph, ir_iota(graph, SIZE(BYTE_VALUES)), node->dtype), 0};
    set_note(rewriter, node, known);
    return known;
}

// NULL unless every input is one constant, or a function of the same bytes.
static struct function *composed(struct rewriter *rewriter, const struct node *node)
{
    struct graph *graph = rewriter->graph;
    struct function result = {.cost = node_cost(node)};
    struct node model = *node, *inputs[3];
    model.shape = EXTENTS(BYTE_VALUES);
    model.ends_operator = false;
    int longest = 0;
    for (int i = 0; i < node->input_count; i++) {
        struct node *input = node->inputs[i];
        if (node_shows_constant(input) && is_uniform(input)) {
            inputs[i] = ir_broadcast(graph, as_scalar(graph, input), model.shape);
            continue;
        }
        const struct function *inner = function_of(rewriter, input);
        if (!inner || (result.bytes && result.bytes != inner->bytes))
            return NULL;
        result.bytes = inner->bytes;
        inputs[i] = inner->values;
        longest = inner->cost > longest ? inner->cost : longest;
    }
    result.cost += longest;
    result.values = ir_clone(graph, &model, inputs);
    return result.bytes && result.values ? arena_copy(rewriter->scratch, &result, sizeof result)
                                         : NULL;
}

struct node *looked_up(struct rewriter *rewriter, struct node *node)
{
    struct function *function =
        node->primitive == PRIM_POINTWISE && !node->is_constant ? composed(rewriter, node) : NULL;
    if (!function)
        return node;
    if (!is_byte(node->dtype)) {
        set_note(rewriter, node, function);
        return node;
    }
    // Bytes that are cheap to compute start afresh, since they may be all that reaches memory.
    if (function->cost < LEAST_COST)
        return node;
    struct node *result = ir_look_up(rewriter->graph, function->bytes, function->values);
    if (result)
        set_note(rewriter, result, function);
    return result;
}
