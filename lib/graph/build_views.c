// Reshapes and strided maps, in canonical form:
//   - neither sits on one of its own kind, and neither is the identity;
//   - a map that only adds or drops unit axes is a reshape, and merges with a strided map beside
//   it;
//   - from[d] is -1, and step[d] is 0, wherever only one index of input axis d is read.
#include "graph/checks.h"
#include "graph/query.h"

#include <inttypes.h>

static bool reads_within(struct size extent, struct size start, int64_t step, struct size count)
{
    struct size last = size_add(start, size_mul(size_sub(count, 1), step)),
                end = size_sub(extent, 1);
    return decide_at_most(0, step < 0 ? last : start) &&
           decide_at_most(step < 0 ? start : last, end);
}

// Checks `map`, and writes its canonical form. Steps are then below 2^31 in size.
static bool normalise(struct graph *graph, const struct node *x, const struct extents *shape,
                      const struct strided_map *map, struct strided_map *normal)
{
    *normal = (struct strided_map){0};
    unsigned named = 0;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int from = map->from[axis];
        if (from < -1 || from >= shape->rank || (from >= 0 && named >> from & 1))
            return fail(graph->error, ERROR_INTERNAL, "a strided map misuses axis %d", from);
        named |= from < 0 ? 0 : 1U << from;
        struct size count = from < 0 ? SIZE(1) : shape->dims[from];
        int64_t step = size_is(count, 1) ? 0 : map->step[axis];
        // A broadcast has its element even where data leave it no copies.
        bool is_uniform = !step && size_has_data(x->shape.dims[axis]) &&
                          !(node_varying_axes(x) >> axis & 1) && size_is(map->start[axis], 0);
        if (!is_uniform && !reads_within(x->shape.dims[axis], map->start[axis], step, count))
            return fail(graph->error, ERROR_INVALID_GRAPH,
                        "%" PRId64 " elements from %" PRId64 " in steps of %" PRId64
                        " do not lie within axis %d of shape %s",
                        size_example(count), size_example(map->start[axis]), map->step[axis], axis,
                        SHAPE_OF(x));
        normal->from[axis] = step ? from : -1;
        normal->start[axis] = map->start[axis];
        normal->step[axis] = step;
    }
    return true;
}

// The map that reads an input of `rank` as `outer` does through `inner`.
static struct strided_map compose(const struct strided_map *outer, const struct strided_map *inner,
                                  int rank)
{
    struct strided_map map = {0};
    for (int axis = 0; axis < rank; axis++) {
        int middle = inner->from[axis];
        map.from[axis] = -1;
        map.start[axis] = inner->start[axis];
        if (middle >= 0) {
            map.from[axis] = outer->from[middle];
            map.start[axis] =
                size_add(map.start[axis], size_mul(outer->start[middle], inner->step[axis]));
            map.step[axis] = size_mul(inner->step[axis], outer->step[middle]).literal;
        }
    }
    return map;
}

static bool only_moves_unit_axes(const struct node *x, const struct extents *shape,
                                 const struct strided_map *map)
{
    struct strided_map plain;
    if (!map_between_unit_axes(&x->shape, shape, &plain))
        return false;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (map->from[axis] != plain.from[axis] || map->step[axis] != plain.step[axis])
            return false;
    return true;
}

static struct node *plain_reshape(struct graph *graph, struct node *x, struct extents shape)
{
    while (x->primitive == PRIM_RESHAPE && !extents_equal(&x->shape, &shape))
        x = x->inputs[0];
    if (extents_equal(&x->shape, &shape))
        return x;
    return checked_node(graph, PRIM_RESHAPE, x->dtype, shape, &x, 1);
}

struct node *ir_strided(struct graph *graph, struct node *x, struct extents shape,
                        const struct strided_map *map)
{
    if (!x || !check_shape(graph, &shape))
        return NULL;
    if (size_is(extents_count(&shape), 0))
        return ir_weight(graph, x->dtype, shape, NULL);
    struct strided_map whole, inner;
    if (!normalise(graph, x, &shape, map, &whole))
        return NULL;
    if (extents_equal(&x->shape, &shape) && only_moves_unit_axes(x, &shape, &whole))
        return x;
    while (node_as_strided(x, &inner)) {
        x = x->inputs[0];
        whole = compose(&whole, &inner, x->shape.rank);
    }
    if (only_moves_unit_axes(x, &shape, &whole))
        return plain_reshape(graph, x, shape);
    struct node *node = checked_node(graph, PRIM_STRIDED, x->dtype, shape, &x, 1);
    if (node) {
        node->strided = whole;
        node->is_constant = node_computes_constant(node);
    }
    return node;
}

// Open extents hold as many elements only under conditions, which are simplest where each run of
// axes that holds the same elements on both sides has its own.
static bool decide_same_count(const struct extents *from, const struct extents *to)
{
    struct size counts[] = {extents_count(from), extents_count(to)};
    if (size_is(counts[0], counts[1]) || size_example(counts[0]) != size_example(counts[1]) ||
        size_example(counts[0]) == 0)
        return decide_equal(counts[0], counts[1]);
    struct size taken = SIZE(1), given = SIZE(1);
    for (int i = 0, j = 0; i < from->rank || j < to->rank;) {
        int64_t lead = size_example(taken) - size_example(given);
        if (lead <= 0 && i < from->rank)
            taken = size_mul(taken, from->dims[i++]);
        if (lead >= 0 && j < to->rank)
            given = size_mul(given, to->dims[j++]);
        if (size_example(taken) == size_example(given) && decide_equal(taken, given))
            taken = given = SIZE(1);
    }
    return true;
}

struct node *ir_reshape(struct graph *graph, struct node *x, struct extents shape)
{
    if (!x || !check_shape(graph, &shape))
        return NULL;
    if (!decide_same_count(&x->shape, &shape))
        return refuse(graph, "cannot reshape %s to %s", SHAPE_OF(x), extents_text(&shape).string);
    if (size_is(node_count(x), 0))
        return ir_weight(graph, x->dtype, shape, NULL);
    while (x->primitive == PRIM_RESHAPE && !extents_equal(&x->shape, &shape))
        x = x->inputs[0];
    struct strided_map map;
    if (map_between_unit_axes(&x->shape, &shape, &map))
        return ir_strided(graph, x, shape, &map);
    if (node_varying_axes(x) != 0)
        return plain_reshape(graph, x, shape);
    // One element, broadcast: it has the same value in any shape.
    for (int axis = 0; axis < x->shape.rank; axis++)
        map.from[axis] = -1;
    return ir_strided(graph, x, shape, &map);
}

struct node *ir_transpose(struct graph *graph, struct node *x, const int *order)
{
    if (!x)
        return NULL;
    struct extents shape = x->shape;
    struct strided_map map = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!check_axis(graph, x, order[axis]))
            return NULL;
        if (map.step[order[axis]])
            return refuse(graph, "the permutation names axis %d twice", order[axis]);
        shape.dims[axis] = x->shape.dims[order[axis]];
        map.from[order[axis]] = axis;
        map.step[order[axis]] = 1;
    }
    return ir_strided(graph, x, shape, &map);
}

struct node *(ir_slice)(struct graph *graph, struct node *x, int axis, struct size start,
                        struct size count, int64_t step)
{
    if (!x || !check_axis(graph, x, axis))
        return NULL;
    struct extents shape = x->shape;
    struct strided_map map = {0};
    for (int d = 0; d < shape.rank; d++) {
        map.from[d] = d;
        map.step[d] = 1;
    }
    shape.dims[axis] = count;
    map.start[axis] = start;
    map.step[axis] = step;
    return ir_strided(graph, x, shape, &map);
}

struct node *ir_broadcast(struct graph *graph, struct node *x, struct extents shape)
{
    if (!x || !check_shape(graph, &shape))
        return NULL;
    struct strided_map map = {0};
    int added = shape.rank - x->shape.rank;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        struct size extent = x->shape.dims[axis];
        if (added < 0 || !(size_is(extent, 1) || decide_equal(extent, shape.dims[axis + added]) ||
                           decide_equal(extent, 1)))
            return refuse(graph, "cannot broadcast %s to %s", SHAPE_OF(x),
                          extents_text(&shape).string);
        map.from[axis] = axis + added;
        map.step[axis] = !size_is(extent, 1);
    }
    return ir_strided(graph, x, shape, &map);
}
