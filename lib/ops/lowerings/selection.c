#include "ops/lowerings.h"

#include "graph/query.h"
#include "graph/selection.h"
#include "ops/axes.h"

// The int64 coordinates in `shape` of row-major positions, with one place on `axis` for each.
static struct node *coordinates(struct graph *graph, struct node *positions,
                                const struct extents *shape, int axis)
{
    struct node *rest = along_axis(graph, positions, 1 - axis, 2), *parts[MAX_RANK];
    for (int d = shape->rank - 1; d > 0; d--) {
        struct node *extent = ir_size(graph, DTYPE_I32, shape->dims[d]);
        parts[d] = ir_binary(graph, SCALAR_REM, rest, extent);
        rest = ir_binary(graph, SCALAR_DIV, rest, extent);
    }
    parts[0] = rest;
    return ir_cast(graph, ir_concat(graph, parts, (int)max64(shape->rank, 1), axis), DTYPE_I64);
}

// A scalar counts as a vector of one element, as in ONNX Runtime.
struct node *lower_non_zero(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x");
    struct node *found = ir_selected(graph, ir_compact(graph, ir_cast(graph, x, DTYPE_BOOL)));
    return coordinates(graph, found, &x->shape, 0);
}

// The condition may be shorter or longer than the axis.
struct node *lower_compress(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x"), *condition = call_input(call, "condition");
    int axis = 0;
    if (!call_has(call, "axis"))
        x = ir_reshape(graph, x, EXTENTS(node_count(x)));
    else if (!resolve_axis(call, call_int(call, "axis"), x->shape.rank, &axis))
        return NULL;
    if (!x)
        return NULL;
    struct size length = node_count(condition);
    condition = ir_slice(graph, ir_reshape(graph, condition, EXTENTS(length)), 0, 0,
                         size_min(length, x->shape.dims[axis]), 1);
    struct node *found = ir_selected(graph, ir_compact(graph, condition));
    if (!found)
        return NULL;
    return gather_axis(graph, x, axis, with_extent(x->shape, axis, node_count(found)),
                       along_axis(graph, found, axis, x->shape.rank));
}

static bool check_overlap(struct graph *graph, const struct node *overlap)
{
    const struct node *literal = overlap ? node_literal(overlap) : NULL;
    return !literal || (literal->literal.real >= 0 && literal->literal.real <= 1) ||
           refuse(graph, "'iou_threshold' must be from 0 to 1, not %g", literal->literal.real);
}

struct node *lower_non_max_suppression(struct call *call)
{
    struct graph *graph = call->graph;
    if (!check_scalar(call, "max_output_boxes_per_class") || !check_scalar(call, "iou_threshold") ||
        !check_scalar(call, "score_threshold"))
        return NULL;
    struct node *scores = call_input(call, "scores");
    struct node *limit = call_scalar(call, "max_output_boxes_per_class", NULL);
    struct node *overlap = call_scalar(call, "iou_threshold", NULL);
    if (!check_overlap(graph, overlap))
        return NULL;
    struct node *inputs[] = {
        [SUPPRESS_SCORES] = scores,
        [SUPPRESS_BOXES] = call_input(call, "boxes"),
        [SUPPRESS_LIMIT] =
            limit ? ir_cast(graph, limit, DTYPE_I64) : ir_integer(graph, DTYPE_I64, 0),
        [SUPPRESS_OVERLAP] = overlap ? overlap : ir_real(graph, DTYPE_F32, 0),
        [SUPPRESS_LEAST_SCORE] = call_scalar(call, "score_threshold", NULL),
    };
    struct node *kept = ir_suppress(graph, inputs, call_int(call, "center_point_box") != 0);
    return kept ? coordinates(graph, ir_selected(graph, kept), &scores->shape, 1) : NULL;
}
