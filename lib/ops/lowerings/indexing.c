// Reads and writes at indices that may come from a client. Out of range, a read gives zero and an
// update is dropped.
#include "graph/query.h"
#include "ops/lowerings.h"

struct node *wrapped_index(struct call *call, struct node *index, struct size extent)
{
    if (!index)
        return NULL;
    return FORMULA(call, "index < 0 ? index + n : index", {"index", index},
                   {"n", ir_size(call->graph, index->dtype, extent)});
}

// Adds axes `first` to `end` - 1 of `source` to the end of `shape`.
static bool append_axes(struct call *call, struct extents *shape, const struct extents *source,
                        int first, int end)
{
    if (shape->rank + end - first > MAX_DOCUMENT_RANK)
        return unsupported(call, "a result of rank above %d", MAX_DOCUMENT_RANK);
    for (int axis = first; axis < end; axis++)
        shape->dims[shape->rank++] = source->dims[axis];
    return true;
}

// Adds unit axes at the end.
static struct node *with_unit_axes(struct graph *graph, struct node *x, int count)
{
    if (!x)
        return NULL;
    struct extents shape = x->shape;
    while (count--)
        shape.dims[shape.rank++] = SIZE(1);
    return ir_reshape(graph, x, shape);
}

struct node *gather_slices(struct call *call, struct node *x, int64_t given_axis)
{
    struct graph *graph = call->graph;
    struct node *indices = call_input(call, "indices");
    int axis, rank = x->shape.rank, index_rank = indices->shape.rank;
    struct extents shape = {0};
    if (!resolve_axis(call, given_axis, rank, &axis) ||
        !append_axes(call, &shape, &x->shape, 0, axis) ||
        !append_axes(call, &shape, &indices->shape, 0, index_rank) ||
        !append_axes(call, &shape, &x->shape, axis + 1, rank))
        return NULL;
    const struct node *only = size_is(node_count(indices), 1) ? node_literal(indices) : NULL;
    struct size extent = x->shape.dims[axis];
    if (only && only->literal.integer >= -INT32_MAX) {
        struct size at =
            size_add(only->literal.integer, only->literal.integer < 0 ? extent : SIZE(0));
        if (decide_at_most(0, at) && !decide_at_most(extent, at))
            return ir_reshape(graph, ir_slice(graph, x, axis, at, 1, 1), shape);
    }
    indices = wrapped_index(call, indices, extent);
    struct gather_map map = {0};
    for (int d = 0; d < rank; d++)
        map.from[d] = d < axis ? d : d + index_rank - 1;
    map.from[axis] = -1;
    indices = with_unit_axes(graph, indices, rank - 1 - axis);
    return ir_gather(graph, x, shape, &map, &indices);
}

struct node *lower_gather(struct call *call)
{
    return gather_slices(call, call_input(call, "x"), call_int(call, "axis"));
}

struct node *lower_gather_elements(struct call *call)
{
    struct node *x = call_input(call, "x"), *indices = call_input(call, "indices");
    int axis;
    if (!resolve_axis(call, call_int(call, "axis"), x->shape.rank, &axis) ||
        !check_rank(call->graph, "'indices'", indices, x->shape.rank))
        return NULL;
    return gather_axis(call->graph, x, axis, indices->shape,
                       wrapped_index(call, indices, x->shape.dims[axis]));
}

// The last axis of `indices` holds a position on that many axes of x, from `first`.
static bool check_coordinates(struct call *call, int64_t first)
{
    const struct node *x = call_input(call, "x"), *indices = call_input(call, "indices");
    if (!check_least_rank(call, indices, 1))
        return false;
    if (first < 0 || first >= indices->shape.rank)
        return refuse(call->graph, "'batch_dims' cannot be %" PRId64 " for indices of shape %s",
                      first, SHAPE_OF(indices));
    bool fits = first + decide_value(indices->shape.dims[indices->shape.rank - 1]) <= x->shape.rank;
    for (int axis = 0; fits && axis < first; axis++)
        fits = decide_equal(x->shape.dims[axis], indices->shape.dims[axis]);
    return fits || refuse(call->graph, "indices of shape %s do not fit data of shape %s",
                          SHAPE_OF(indices), SHAPE_OF(x));
}

static struct node *coordinate(struct call *call, int place, struct size extent)
{
    struct node *indices = call_input(call, "indices");
    struct node *column = at_index(call->graph, indices, indices->shape.rank - 1, SIZE(place));
    return wrapped_index(call, column, extent);
}

// The shape of what the indices select, when they name axes up to `end` - 1.
static bool selected_shape(struct call *call, int end, struct extents *shape)
{
    const struct extents *data = &call_input(call, "x")->shape;
    const struct extents *indices = &call_input(call, "indices")->shape;
    *shape = (struct extents){0};
    return append_axes(call, shape, indices, 0, indices->rank - 1) &&
           append_axes(call, shape, data, end, data->rank);
}

struct node *lower_gather_nd(struct call *call)
{
    struct node *x = call_input(call, "x"), *coordinates[MAX_RANK];
    const struct extents *indices = &call_input(call, "indices")->shape;
    if (!check_coordinates(call, call_int(call, "batch_dims")))
        return NULL;
    int first = (int)call_int(call, "batch_dims"), rank = x->shape.rank;
    int end = first + (int)size_example(indices->dims[indices->rank - 1]);
    struct extents shape;
    if (!selected_shape(call, end, &shape))
        return NULL;
    struct gather_map map = {0};
    for (int axis = 0; axis < rank; axis++)
        map.from[axis] = axis < first ? axis : axis + shape.rank - rank;
    for (int axis = first; axis < end; axis++) {
        map.from[axis] = -1;
        coordinates[axis - first] = with_unit_axes(
            call->graph, coordinate(call, axis - first, x->shape.dims[axis]), rank - end);
    }
    return ir_gather(call->graph, x, shape, &map, coordinates);
}

// Each update's row among the first `depth` axes of x, or a negative number where any of its
// coordinates is out of range.
static struct node *scatter_rows(struct call *call, int depth)
{
    struct graph *graph = call->graph;
    const struct node *x = call_input(call, "x"), *indices = call_input(call, "indices");
    struct extents shape = without_axes(&indices->shape, 1U << (indices->shape.rank - 1));
    struct node *row = ir_zeros(graph, indices->dtype, shape);
    for (int axis = 0; axis < depth; axis++)
        row = FORMULA(call, "row >= 0 && at >= 0 && at < n ? row * n + at : -1", {"row", row},
                      {"at", coordinate(call, axis, x->shape.dims[axis])},
                      {"n", ir_size(graph, indices->dtype, x->shape.dims[axis])});
    return ir_reshape(graph, ir_cast(graph, row, DTYPE_I32), EXTENTS(extents_count(&shape)));
}

static bool scatter_combines(const struct call *call, enum scalar_op *op)
{
    bool is_bool = call->dtype == DTYPE_BOOL;
    if (call_choice_is(call, "reduction", "add"))
        *op = is_bool ? SCALAR_MAX : SCALAR_ADD;
    else if (call_choice_is(call, "reduction", "mul"))
        *op = is_bool ? SCALAR_MIN : SCALAR_MUL;
    else if (call_choice_is(call, "reduction", "max"))
        *op = SCALAR_MAX;
    else if (call_choice_is(call, "reduction", "min"))
        *op = SCALAR_MIN;
    else
        return false;
    return true;
}

// The mean of each row's own value and its updates. Integers round down.
static struct node *scatter_mean(struct call *call, struct node *data, struct node *rows,
                                 struct node *updates)
{
    struct graph *graph = call->graph;
    const enum scalar_op add = SCALAR_ADD;
    if (call->dtype == DTYPE_BOOL)
        return refuse(graph, "bool has no mean");
    if (!data || !rows)
        return NULL;
    bool is_float = dtype_is_float(call->dtype);
    enum dtype wide = is_float ? widened(call, data)->dtype : DTYPE_I64;
    struct node *one = ir_integer(graph, DTYPE_I32, 1);
    struct node *count =
        ir_scatter(graph, ir_broadcast(graph, one, EXTENTS(data->shape.dims[0], 1)), rows,
                   ir_broadcast(graph, one, EXTENTS(node_count(rows), 1)), &add);
    struct node *sum =
        ir_scatter(graph, ir_cast(graph, data, wide), rows, ir_cast(graph, updates, wide), &add);
    struct node *mean =
        FORMULA(call, is_float ? "sum / n" : "sum / n - (rem(sum, n) < 0 ? one : 0)", {"sum", sum},
                {"n", ir_cast(graph, count, wide)}, {"one", ir_cast(graph, one, wide)});
    return ir_cast(graph, mean, call->dtype);
}

// Applies the `reduction` attribute.
static struct node *scatter(struct call *call, struct node *data, struct node *rows,
                            struct node *updates)
{
    enum scalar_op op;
    if (call_choice_is(call, "reduction", "mean"))
        return scatter_mean(call, data, rows, updates);
    return ir_scatter(call->graph, data, rows, updates, scatter_combines(call, &op) ? &op : NULL);
}

struct node *lower_scatter_nd(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x");
    const struct extents *indices = &call_input(call, "indices")->shape;
    if (!check_coordinates(call, 0))
        return NULL;
    int depth = (int)size_example(indices->dims[indices->rank - 1]);
    struct extents shape;
    if (!selected_shape(call, depth, &shape) || !check_operand_shape(call, "updates", shape))
        return NULL;
    if (size_is(node_count(x), 0))
        return x;
    struct size length = extent_between(&x->shape, depth, x->shape.rank);
    struct node *data = ir_reshape(graph, x, EXTENTS(extent_between(&x->shape, 0, depth), length));
    struct node *updates =
        ir_reshape(graph, call_input(call, "updates"),
                   EXTENTS(extent_between(indices, 0, indices->rank - 1), length));
    return ir_reshape(graph, scatter(call, data, scatter_rows(call, depth), updates), x->shape);
}

// Each update's place in x, or -1. The indices come first in the sum, so that no constant is
// as large as they are.
static struct node *element_places(struct call *call, int axis)
{
    struct graph *graph = call->graph;
    const struct extents *data = &call_input(call, "x")->shape;
    struct node *indices = call_input(call, "indices");
    struct node *at = wrapped_index(call, indices, data->dims[axis]);
    struct node *place = NULL;
    for (int i = 0; i < data->rank; i++) {
        int d = (axis + i) % data->rank;
        struct node *term =
            ir_binary(graph, SCALAR_MUL,
                      i ? positions(graph, &indices->shape, d) : ir_cast(graph, at, DTYPE_I32),
                      ir_size(graph, DTYPE_I32, extent_between(data, d + 1, data->rank)));
        place = i ? ir_binary(graph, SCALAR_ADD, place, term) : term;
    }
    return FORMULA(call, "at >= 0 && at < n ? place : -1", {"at", at}, {"place", place},
                   {"n", ir_size(graph, indices->dtype, data->dims[axis])});
}

struct node *lower_scatter_elements(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x"), *indices = call_input(call, "indices");
    int axis;
    if (!resolve_axis(call, call_int(call, "axis"), x->shape.rank, &axis) ||
        !check_rank(graph, "'indices'", indices, x->shape.rank) ||
        !check_operand_shape(call, "updates", indices->shape))
        return NULL;
    for (int d = 0; d < x->shape.rank; d++)
        if (d != axis && !decide_at_most(indices->shape.dims[d], x->shape.dims[d]))
            return refuse(graph, "indices of shape %s do not fit data of shape %s",
                          SHAPE_OF(indices), SHAPE_OF(x));
    if (size_is(node_count(x), 0))
        return x;
    struct size count = node_count(indices);
    struct node *y = scatter(call, ir_reshape(graph, x, EXTENTS(node_count(x), 1)),
                             ir_reshape(graph, element_places(call, axis), EXTENTS(count)),
                             ir_reshape(graph, call_input(call, "updates"), EXTENTS(count, 1)));
    return ir_reshape(graph, y, x->shape);
}
