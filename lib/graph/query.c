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

static bool any_is_open(const struct size *sizes, int count)
{
    for (int i = 0; i < count; i++)
        if (sizes[i].open)
            return true;
    return false;
}

static bool has_open_attribute(const struct node *node)
{
    switch (node->primitive) {
    case PRIM_STRIDED:
        return any_is_open(node->strided.start, MAX_RANK);
    case PRIM_PAD:
        return any_is_open(node->pad_before, MAX_RANK);
    case PRIM_POOL:
    case PRIM_CONV: {
        const struct window *window =
            node->primitive == PRIM_POOL ? &node->pool.window : &node->conv.window;
        return any_is_open(window->pad_before, 2) || any_is_open(window->pad_after, 2);
    }
    default:
        return node->primitive == PRIM_SIZE;
    }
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
    return !extents_are_open(&node->shape) && !has_open_attribute(node);
}

const struct node *node_literal(const struct node *node)
{
    // Builders leave one view on a literal, and a pass may stack a few more. The bound keeps a
    // long chain of views from being walked again for each of its nodes.
    enum { MOST_VIEWS = 4 };
    for (int views = 0; views < MOST_VIEWS; views++)
        if (node->primitive == PRIM_RESHAPE || node->primitive == PRIM_STRIDED)
            node = node->inputs[0];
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

static void sign(struct signature *signature, int64_t word)
{
    signature->words[signature->count++] = word;
}

static void sign_all(struct signature *signature, const int64_t *words, int count)
{
    for (int i = 0; i < count; i++)
        sign(signature, words[i]);
}

bool node_shows_constant(const struct node *node)
{
    enum { MOST_VIEWS = 4 };
    for (int views = 0; views < MOST_VIEWS && !node->is_constant; views++)
        if (node->primitive == PRIM_RESHAPE || node->primitive == PRIM_STRIDED)
            node = node->inputs[0];
    return node->is_constant;
}

static void sign_sizes(struct signature *signature, const struct size *sizes, int count)
{
    for (int i = 0; i < count; i++)
        sign(signature, size_word(sizes[i]));
}

static void sign_axes(struct signature *signature, const int *axes, int count)
{
    for (int i = 0; i < count; i++)
        sign(signature, axes[i]);
}

static void sign_window(struct signature *signature, const struct window *window)
{
    sign_all(signature, window->size, 2);
    sign_all(signature, window->stride, 2);
    sign_all(signature, window->dilation, 2);
    sign_sizes(signature, window->pad_before, 2);
    sign_sizes(signature, window->pad_after, 2);
}

static void sign_attributes(struct signature *signature, const struct node *node)
{
    int input_rank = node->input_count ? node->inputs[0]->shape.rank : 0;
    switch (node->primitive) {
    case PRIM_INPUT:
        sign(signature, node->input_index);
        break;
    case PRIM_LITERAL:
        sign(signature, node->literal.integer);
        break;
    case PRIM_SIZE:
        sign(signature, size_word(node->size));
        break;
    case PRIM_POINTWISE:
    case PRIM_ROI_POOL:
        sign(signature, node->op);
        break;
    case PRIM_STRIDED:
        sign_axes(signature, node->strided.from, input_rank);
        sign_sizes(signature, node->strided.start, input_rank);
        sign_all(signature, node->strided.step, input_rank);
        break;
    case PRIM_PAD:
        sign_sizes(signature, node->pad_before, input_rank);
        break;
    case PRIM_CONCAT:
        sign(signature, node->concat_axis);
        break;
    case PRIM_GATHER:
        sign_axes(signature, node->gather.from, input_rank);
        break;
    case PRIM_REDUCE:
        sign(signature, node->reduce.op);
        sign(signature, node->reduce.axes);
        break;
    case PRIM_POOL:
        sign_window(signature, &node->pool.window);
        sign(signature, node->pool.kind);
        break;
    case PRIM_CONV:
        sign_window(signature, &node->conv.window);
        sign(signature, node->conv.groups);
        sign(signature, node->conv.method);
        break;
    case PRIM_MATMUL:
        if (node->is_fourier)
            sign(signature, 1);
        break;
    case PRIM_ATTENTION:
        sign(signature, node->zeroes_nan_rows);
        break;
    case PRIM_TOPK:
        sign(signature, node->topk_largest);
        break;
    case PRIM_SCATTER:
        sign(signature, node->scatter.combines);
        sign(signature, node->scatter.op);
        break;
    case PRIM_RECURRENCE:
        sign(signature, node->cell);
        break;
    case PRIM_PACK:
    case PRIM_UNPACK:
        sign(signature, 2 * node->fields.bits + node->fields.flips);
        break;
    case PRIM_SUPPRESS:
        sign(signature, size_word(node->suppress.most));
        sign(signature, node->suppress.is_centred);
        break;
    default:
        break;
    }
}

struct signature node_signature(const struct node *node)
{
    struct signature signature = {
        4, {node->primitive, node->dtype, node->input_count, node->shape.rank}};
    sign_sizes(&signature, node->shape.dims, node->shape.rank);
    sign_attributes(&signature, node);
    if (node->encoding.kind != ENCODING_NONE)
        sign(&signature, node->encoding.kind);
    return signature;
}
