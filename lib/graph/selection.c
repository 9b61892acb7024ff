#include "graph/selection.h"

#include "base/util.h"
#include "graph/checks.h"
#include "graph/query.h"

static struct node *selection_of(struct graph *graph, enum primitive primitive, struct size most,
                                 struct node *const *inputs, int input_count)
{
    if (size_is(most, 0))
        return ir_zeros(graph, DTYPE_I32, EXTENTS(1));
    return checked_node(graph, primitive, DTYPE_I32, EXTENTS(size_add(most, 1)), inputs,
                        input_count);
}

struct node *ir_compact(struct graph *graph, struct node *mask)
{
    struct node *flat = mask ? ir_reshape(graph, mask, EXTENTS(node_count(mask))) : NULL;
    return flat ? selection_of(graph, PRIM_COMPACT, node_count(flat), &flat, 1) : NULL;
}

static bool check_boxes(struct graph *graph, const struct node *boxes, const struct node *scores)
{
    if (!check_rank(graph, "the boxes", boxes, 3) || !check_rank(graph, "the scores", scores, 3))
        return false;
    struct extents expected = EXTENTS(scores->shape.dims[0], scores->shape.dims[2], 4);
    return decide_same_shape(&boxes->shape, &expected) ||
           refuse(graph, "scores of shape %s need boxes of shape %s, not %s", SHAPE_OF(scores),
                  extents_text(&expected).string, SHAPE_OF(boxes));
}

struct node *ir_suppress(struct graph *graph, struct node *const inputs[SUPPRESS_INPUTS],
                         bool is_centred)
{
    const struct node *scores = inputs[SUPPRESS_SCORES];
    for (int i = 0; i < SUPPRESS_LEAST_SCORE; i++)
        if (!inputs[i])
            return NULL;
    if (!check_boxes(graph, inputs[SUPPRESS_BOXES], scores))
        return NULL;
    const struct size *dims = scores->shape.dims;
    const struct node *limit = node_literal(inputs[SUPPRESS_LIMIT]);
    struct size most = limit && limit->literal.integer < INT32_MAX
                           ? size_min(dims[2], max64(limit->literal.integer, 0))
                           : dims[2];
    struct node *node =
        selection_of(graph, PRIM_SUPPRESS, size_mul(size_mul(dims[0], dims[1]), most), inputs,
                     SUPPRESS_INPUTS - !inputs[SUPPRESS_LEAST_SCORE]);
    if (node && node->primitive == PRIM_SUPPRESS) {
        node->suppress.most = most;
        node->suppress.is_centred = is_centred;
    }
    return node;
}

struct node *ir_selected(struct graph *graph, struct node *selection)
{
    struct node *count =
        ir_reshape(graph, ir_slice(graph, selection, 0, 0, 1, 1), (struct extents){0});
    if (!count)
        return NULL;
    struct size length = ir_read_size(graph, count, 0, size_sub(node_count(selection), 1));
    return ir_slice(graph, selection, 0, 1, length, 1);
}
