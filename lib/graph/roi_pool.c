#include "graph/roi_pool.h"

#include "graph/checks.h"

struct node *ir_roi_pool(struct graph *graph, enum scalar_op op, struct node *x,
                         struct node *images, struct node *rows, struct node *columns)
{
    if (!x || !images || !rows || !columns || !check_rank(graph, "a pool's input", x, 4) ||
        !check_same_dtype(graph, x, rows) || !check_same_dtype(graph, x, columns))
        return NULL;
    struct extents shape = EXTENTS(node_count(images), rows->shape.dims[1], columns->shape.dims[1],
                                   decide_value(x->shape.dims[3]));
    if (size_is(node_count(x), 0))
        return ir_zeros(graph, x->dtype, shape);
    struct node *node = checked_node(graph, PRIM_ROI_POOL, x->dtype, shape,
                                     (struct node *[]){x, images, rows, columns}, 4);
    if (is_computed(node))
        node->op = op;
    return node;
}
