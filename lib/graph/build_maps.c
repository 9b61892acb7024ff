// Index maps with more than one source: pad, concat and gather.
#include "graph/checks.h"
#include "graph/query.h"

#include <inttypes.h>

static bool check_padding(struct graph *graph, struct size amount)
{
    if (!decide_at_most(0, amount))
        return fail(graph->error, ERROR_INVALID_GRAPH, "padding of %" PRId64 " is negative",
                    size_example(amount));
    return decide_at_most(amount, INT32_MAX) ||
           fail(graph->error, ERROR_LIMIT_EXCEEDED, "padding of %" PRId64 " is too large",
                size_example(amount));
}

struct node *ir_pad(struct graph *graph, struct node *x, const struct size *before,
                    const struct size *after, struct node *fill)
{
    if (!x || !fill || !check_same_dtype(graph, x, fill))
        return NULL;
    if (!decide_equal(node_count(fill), 1))
        return refuse(graph, "the value to pad with must be a scalar, not %s", SHAPE_OF(fill));
    struct extents shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!check_padding(graph, before[axis]) || !check_padding(graph, after[axis]))
            return NULL;
        shape.dims[axis] = size_add(shape.dims[axis], size_add(before[axis], after[axis]));
    }
    fill = ir_reshape(graph, fill, (struct extents){0});
    if (size_is(node_count(x), 0))
        return ir_broadcast(graph, fill, shape);
    if (extents_equal(&shape, &x->shape))
        return x;
    struct node *node =
        checked_node(graph, PRIM_PAD, x->dtype, shape, (struct node *[]){x, fill}, 2);
    for (int axis = 0; node && axis < shape.rank; axis++)
        node->pad_before[axis] = before[axis];
    if (node)
        node->is_constant = node_computes_constant(node);
    return node;
}

struct node *ir_pad_end(struct graph *graph, struct node *x, int axis, struct size count,
                        struct node *fill)
{
    struct size before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    after[axis] = count;
    return ir_pad(graph, x, before, after, fill);
}

struct node *ir_add_zeros(struct graph *graph, struct node *x, int axis, struct size count)
{
    return x ? ir_pad_end(graph, x, axis, count, ir_integer(graph, x->dtype, 0)) : NULL;
}

struct node *ir_pad_to_multiple(struct graph *graph, struct node *x, int axis, int64_t multiple)
{
    if (!x || !check_axis(graph, x, axis))
        return NULL;
    if (multiple < 1)
        return refuse(graph, "cannot pad to a multiple of %" PRId64, multiple);
    return ir_add_zeros(graph, x, axis, size_short_of(x->shape.dims[axis], multiple));
}

static bool check_joins(struct graph *graph, const struct node *first, const struct node *part,
                        int axis)
{
    struct extents expected = first->shape;
    expected.dims[axis] = part->shape.dims[axis];
    return check_same_dtype(graph, first, part) &&
           (decide_same_shape(&expected, &part->shape) ||
            fail(graph->error, ERROR_INVALID_GRAPH, "cannot join shapes %s and %s along axis %d",
                 SHAPE_OF(first), SHAPE_OF(part), axis));
}

struct node *ir_concat(struct graph *graph, struct node *const *parts, int count, int axis)
{
    if (count < 1)
        return refuse(graph, "there is nothing to join");
    for (int i = 0; i < count; i++)
        if (!parts[i])
            return NULL;
    if (!check_axis(graph, parts[0], axis))
        return NULL;
    struct extents shape = parts[0]->shape;
    shape.dims[axis] = SIZE(0);
    node_list kept = {0};
    for (int i = 0; i < count; i++) {
        if (!check_joins(graph, parts[0], parts[i], axis))
            return NULL;
        shape.dims[axis] = size_add(shape.dims[axis], parts[i]->shape.dims[axis]);
        if (!size_is(node_count(parts[i]), 0))
            list_push(graph->arena, &kept, parts[i]);
    }
    if (kept.count == 1)
        return kept.items[0];
    struct node *node =
        checked_node(graph, PRIM_CONCAT, parts[0]->dtype, shape, kept.items, kept.count);
    if (is_computed(node))
        node->concat_axis = axis;
    return node;
}

static struct node *gather_index(struct graph *graph, struct node *index, struct extents shape)
{
    if (index && index->dtype != DTYPE_I32 && index->dtype != DTYPE_I64)
        return refuse(graph, "indices must be int32 or int64, not %s", dtype_name(index->dtype));
    return ir_broadcast(graph, index, shape);
}

static bool check_carried_axis(struct graph *graph, const struct node *data, int axis,
                               const struct extents *shape, int from)
{
    if (from < 0 || from >= shape->rank)
        return fail(graph->error, ERROR_INTERNAL, "a gather misuses axis %d", from);
    return decide_at_most(shape->dims[from], data->shape.dims[axis]) ||
           fail(graph->error, ERROR_INVALID_GRAPH,
                "a result of shape %s passes axis %d of shape %s", extents_text(shape).string, axis,
                SHAPE_OF(data));
}

struct node *ir_gather(struct graph *graph, struct node *data, struct extents shape,
                       const struct gather_map *map, struct node *const *indices)
{
    if (!data || !check_shape(graph, &shape))
        return NULL;
    struct node *inputs[1 + MAX_RANK] = {data};
    int count = 1;
    for (int axis = 0; axis < data->shape.rank; axis++) {
        if (map->from[axis] == -1) {
            inputs[count] = gather_index(graph, *indices++, shape);
            if (!inputs[count++])
                return NULL;
        } else if (!check_carried_axis(graph, data, axis, &shape, map->from[axis])) {
            return NULL;
        }
    }
    if (size_is(node_count(data), 0))
        return ir_zeros(graph, data->dtype, shape);
    struct node *node = checked_node(graph, PRIM_GATHER, data->dtype, shape, inputs, count);
    for (int axis = 0; is_computed(node) && axis < data->shape.rank; axis++)
        node->gather.from[axis] = map->from[axis];
    return node;
}
