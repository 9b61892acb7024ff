#include "graph/query.h"

#include <math.h>

const char *primitive_name(enum primitive primitive)
{
    static const char *const names[] = {
        [PRIM_INPUT] = "input",
        [PRIM_WEIGHT] = "weight",
        [PRIM_LITERAL] = "literal",
        [PRIM_IOTA] = "iota",
        [PRIM_HOLE] = "hole",
        [PRIM_POINTWISE] = "pointwise",
        [PRIM_RESHAPE] = "reshape",
        [PRIM_STRIDED] = "strided",
        [PRIM_PAD] = "pad",
        [PRIM_CONCAT] = "concat",
        [PRIM_GATHER] = "gather",
        [PRIM_REDUCE] = "reduce",
        [PRIM_POOL] = "pool",
        [PRIM_CONV] = "conv",
        [PRIM_MATMUL] = "matmul",
        [PRIM_ATTENTION] = "attention",
        [PRIM_CUMSUM] = "cumsum",
        [PRIM_TOPK] = "topk",
        [PRIM_SCATTER] = "scatter",
        [PRIM_SCHEDULED] = "scheduled",
        [PRIM_SIZE] = "size",
        [PRIM_COMPACT] = "compact",
        [PRIM_SUPPRESS] = "suppress",
        [PRIM_ROI_POOL] = "roi_pool",
        [PRIM_RECURRENCE] = "recurrence",
        [PRIM_PACK] = "pack",
        [PRIM_UNPACK] = "unpack",
        [PRIM_RESIDENT] = "resident",
    };
    return names[primitive];
}

const char *conv_method_name(enum conv_method method)
{
    static const char *const names[] = {"auto", "direct", "gemm", "winograd"};
    return names[method];
}

const struct window *node_window(const struct node *node)
{
    return node->primitive == PRIM_POOL   ? &node->pool.window
           : node->primitive == PRIM_CONV ? &node->conv.window
                                          : NULL;
}

bool window_reads_one_pixel(const struct window *window)
{
    for (int axis = 0; axis < 2; axis++)
        if (window->size[axis] != 1 || !size_is(window->pad_before[axis], 0) ||
            !size_is(window->pad_after[axis], 0))
            return false;
    return true;
}

bool window_is_pointwise(const struct window *window)
{
    return window_reads_one_pixel(window) && window->stride[0] == 1 && window->stride[1] == 1;
}

static void add_sizes(struct node_sizes *sizes, const struct size *more, int count)
{
    for (int i = 0; i < count; i++)
        sizes->items[sizes->count++] = more[i];
}

struct node_sizes node_sizes(const struct node *node)
{
    struct node_sizes sizes = {0};
    const struct window *window = node_window(node);
    add_sizes(&sizes, node->shape.dims, node->shape.rank);
    if (node->primitive == PRIM_SIZE)
        add_sizes(&sizes, &node->size, 1);
    if (node->primitive == PRIM_STRIDED)
        add_sizes(&sizes, node->strided.start, MAX_RANK);
    if (node->primitive == PRIM_PAD)
        add_sizes(&sizes, node->pad_before, MAX_RANK);
    for (int axis = 0; window && axis < 2; axis++)
        add_sizes(&sizes, (struct size[]){window->pad_before[axis], window->pad_after[axis]}, 2);
    return sizes;
}

static bool has_open_size(const struct node *node)
{
    struct node_sizes sizes = node_sizes(node);
    for (int i = 0; i < sizes.count; i++)
        if (sizes.items[i].open)
            return true;
    return false;
}

bool node_computes_constant(const struct node *node)
{
    if (node->primitive == PRIM_INPUT || node->primitive == PRIM_HOLE ||
        node->primitive == PRIM_ATTENTION || node->primitive == PRIM_RECURRENCE ||
        node->primitive == PRIM_SCHEDULED || node->primitive == PRIM_RESIDENT)
        return false;
    // An empty weight has no elements to depend on its extents.
    if (node->primitive == PRIM_WEIGHT)
        return true;
    for (int i = 0; i < node->input_count; i++)
        if (!node->inputs[i]->is_constant)
            return false;
    return node->primitive != PRIM_SIZE && !has_open_size(node);
}

// Builders leave one view on a constant, and a pass may stack a few more. The bound keeps a long
// chain of views from being walked again for each of its nodes.
static const struct node *behind_views(const struct node *node)
{
    enum { MOST_VIEWS = 4 };
    for (int views = 0; views < MOST_VIEWS && node_is_view(node); views++)
        node = node->inputs[0];
    return node;
}

bool node_shows_constant(const struct node *node)
{
    return node->is_constant || behind_views(node)->is_constant;
}

const struct node *node_literal(const struct node *node)
{
    node = behind_views(node);
    return node->primitive == PRIM_LITERAL ? node : NULL;
}

bool node_is_number(const struct node *node, double value)
{
    const struct node *literal = node_literal(node);
    if (!literal)
        return false;
    double found =
        dtype_is_float(literal->dtype) ? literal->literal.real : (double)literal->literal.integer;
    return found == value && !signbit(found) == !signbit(value);
}

static int skip_unit_axes(const struct extents *shape, int axis)
{
    while (axis < shape->rank && size_is(shape->dims[axis], 1))
        axis++;
    return axis;
}

bool map_between_unit_axes(const struct extents *from, const struct extents *to,
                           struct strided_map *map)
{
    *map = (struct strided_map){0};
    int next = skip_unit_axes(to, 0);
    for (int axis = 0; axis < from->rank; axis++) {
        map->from[axis] = -1;
        if (size_is(from->dims[axis], 1))
            continue;
        if (next == to->rank || !size_is(to->dims[next], from->dims[axis]))
            return false;
        map->from[axis] = next;
        map->step[axis] = 1;
        next = skip_unit_axes(to, next + 1);
    }
    return next == to->rank;
}

bool node_as_strided(const struct node *node, struct strided_map *map)
{
    if (node->primitive == PRIM_RESHAPE)
        return map_between_unit_axes(&node->inputs[0]->shape, &node->shape, map);
    if (node->primitive != PRIM_STRIDED)
        return false;
    *map = node->strided;
    return true;
}

unsigned node_varying_axes(const struct node *node)
{
    unsigned axes = 0;
    if (node->primitive == PRIM_STRIDED) {
        for (int d = 0; d < node->inputs[0]->shape.rank; d++)
            if (node->strided.from[d] >= 0)
                axes |= 1U << node->strided.from[d];
        return axes;
    }
    for (int d = 0; d < node->shape.rank; d++)
        if (!size_is(node->shape.dims[d], 1))
            axes |= 1U << d;
    return axes;
}
