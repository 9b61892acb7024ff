// Reductions, and the primitives that kernel families implement.
#include "base/util.h"
#include "graph/checks.h"
#include "graph/parts.h"
#include "graph/query.h"
#include "graph/scalar.h"

#include <inttypes.h>

static bool check_numeric(struct graph *graph, const char *role, const struct node *x)
{
    return x->dtype != DTYPE_BOOL ||
           fail(graph->error, ERROR_INVALID_GRAPH, "%s does not take bool", role);
}

static bool check_combiner(struct graph *graph, enum scalar_op op, const struct node *x)
{
    if (op == SCALAR_ADD || op == SCALAR_MUL)
        return check_numeric(graph, scalar_op_name(op), x);
    return op == SCALAR_MIN || op == SCALAR_MAX ||
           fail(graph->error, ERROR_INTERNAL, "%s cannot combine elements", scalar_op_name(op));
}

static struct node *identity_of(struct graph *graph, enum scalar_op op, enum dtype dtype,
                                struct extents shape)
{
    return ir_broadcast(graph, ir_literal(graph, dtype, scalar_identity(op, dtype)), shape);
}

struct node *ir_reduce(struct graph *graph, enum scalar_op op, struct node *x, unsigned axes)
{
    if (!x || !check_combiner(graph, op, x))
        return NULL;
    if (axes >> x->shape.rank)
        return refuse(graph, "shape %s lacks an axis to reduce", SHAPE_OF(x));
    struct extents shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (size_is(shape.dims[axis], 1))
            axes &= ~(1U << axis);
        if (axes >> axis & 1)
            shape.dims[axis] = SIZE(1);
    }
    if (size_is(node_count(x), 0))
        return identity_of(graph, op, x->dtype, shape);
    if (!axes)
        return x;
    struct node *node = checked_node(graph, PRIM_REDUCE, x->dtype, shape, &x, 1);
    if (node) {
        node->reduce.op = op;
        node->reduce.axes = axes;
    }
    return node;
}

struct node *ir_softmax(struct graph *graph, struct node *x, unsigned axes)
{
    struct node *shifted = ir_binary(graph, SCALAR_SUB, x, ir_reduce(graph, SCALAR_MAX, x, axes));
    struct node *powers = ir_unary(graph, SCALAR_EXP, shifted);
    return ir_binary(graph, SCALAR_DIV, powers, ir_reduce(graph, SCALAR_ADD, powers, axes));
}

static bool check_setting(struct graph *graph, const char *name, struct size value, int64_t least)
{
    if (!decide_at_most(least, value))
        return fail(graph->error, ERROR_INVALID_GRAPH,
                    "%s must be at least %" PRId64 ", not %" PRId64, name, least,
                    size_example(value));
    return decide_at_most(value, INT32_MAX) ||
           fail(graph->error, ERROR_LIMIT_EXCEEDED, "%s of %" PRId64 " is too large", name,
                size_example(value));
}

static int64_t window_span(const struct window *window, int axis)
{
    return (window->size[axis] - 1) * window->dilation[axis] + 1;
}

static struct size padded_extent(const struct node *x, const struct window *window, int axis)
{
    return size_add(x->shape.dims[1 + axis],
                    size_add(window->pad_before[axis], window->pad_after[axis]));
}

// Kernels count on a pixel, so an image that its data leave empty has a plan of its own.
static void decide_pixels(const struct node *x)
{
    for (int axis = 1; axis <= 2; axis++)
        if (!decide_at_most(1, x->shape.dims[axis]))
            decide_value(x->shape.dims[axis]);
}

// Kernels find a tap's position in 32 bits.
static bool check_window(struct graph *graph, const struct node *x, const struct window *window)
{
    decide_pixels(x);
    for (int axis = 0; axis < 2; axis++)
        if (!check_setting(graph, "a window's size", SIZE(window->size[axis]), 1) ||
            !check_setting(graph, "a stride", SIZE(window->stride[axis]), 1) ||
            !check_setting(graph, "a dilation", SIZE(window->dilation[axis]), 1) ||
            !check_setting(graph, "padding", window->pad_before[axis], 0) ||
            !check_setting(graph, "padding", window->pad_after[axis], 0) ||
            !check_setting(graph, "a dilated window", SIZE(window_span(window, axis)), 1) ||
            !check_setting(graph, "a padded extent", padded_extent(x, window, axis), 0))
            return false;
    return check_setting(graph, "a window's area", SIZE(window->size[0] * window->size[1]), 1);
}

static bool check_reach(struct graph *graph, const struct window *window,
                        const struct extents *shape)
{
    for (int axis = 0; axis < 2; axis++) {
        struct size last =
            size_mul(size_max(size_sub(shape->dims[1 + axis], 1), 0), window->stride[axis]);
        if (!check_setting(graph, "a window's reach", size_add(last, window_span(window, axis)), 1))
            return false;
    }
    return true;
}

// The host folds a constant in one piece.
static bool is_too_long(const struct node *root, struct size terms)
{
    return !root->is_constant && !decide_at_most(terms, MOST_TERMS);
}

// Kernels are written for their channels, so those that depend on data are taken as images.
static struct node *pool_each_channel(struct graph *graph, struct node *x, enum pool_kind kind,
                                      const struct window *window, struct extents shape)
{
    const struct size *in = x->shape.dims, *out = shape.dims;
    x = ir_reshape(graph, ir_transpose(graph, x, (int[]){0, 3, 1, 2}),
                   EXTENTS(size_mul(in[0], in[3]), in[1], in[2], 1));
    x = ir_reshape(graph, ir_pool(graph, x, kind, window, out[1], out[2]),
                   EXTENTS(out[0], out[3], out[1], out[2]));
    return ir_transpose(graph, x, (int[]){0, 2, 3, 1});
}

struct node *ir_pool(struct graph *graph, struct node *x, enum pool_kind kind,
                     const struct window *window, struct size height, struct size width)
{
    if (!x || !check_rank(graph, "a pool's input", x, 4) || !check_window(graph, x, window))
        return NULL;
    if (kind != POOL_MAX && !dtype_is_float(x->dtype))
        return refuse(graph, "an average does not take %s", dtype_name(x->dtype));
    struct extents shape = EXTENTS(x->shape.dims[0], height, width, x->shape.dims[3]);
    if (!check_shape(graph, &shape) || !check_reach(graph, window, &shape))
        return NULL;
    // As exported for an adaptive pool whose input has the right size already.
    if (window_is_pointwise(window) && size_is(height, x->shape.dims[1]) &&
        size_is(width, x->shape.dims[2]))
        return x;
    if (size_has_data(shape.dims[3]))
        return pool_each_channel(graph, x, kind, window, shape);
    decide_value(shape.dims[3]);
    if (size_is(node_count(x), 0))
        return identity_of(graph, kind == POOL_MAX ? SCALAR_MAX : SCALAR_ADD, x->dtype, shape);
    struct node *node = checked_node(graph, PRIM_POOL, x->dtype, shape, &x, 1);
    if (!is_computed(node))
        return node;
    node->pool.window = *window;
    node->pool.kind = kind;
    node->is_constant = node_computes_constant(node);
    return is_too_long(node, SIZE(pool_terms(node))) ? pool_in_parts(graph, node) : node;
}

// Kernels are written for their channels, and for a window's size.
static bool check_filters(struct graph *graph, const struct node *x, const struct node *weights,
                          const struct window *window, int64_t groups)
{
    int64_t dims[4];
    for (int axis = 0; axis < 4; axis++)
        dims[axis] = decide_value(weights->shape.dims[axis]);
    if (!check_setting(graph, "the number of groups", SIZE(groups), 1))
        return false;
    if (!decide_equal(dims[1] * groups, x->shape.dims[3]))
        return fail(graph->error, ERROR_INVALID_GRAPH,
                    "the input has %" PRId64
                    " channels, but weights of shape %s with group %" PRId64 " take %" PRId64,
                    size_example(x->shape.dims[3]), SHAPE_OF(weights), groups, dims[1] * groups);
    if (dims[0] % groups)
        return fail(graph->error, ERROR_INVALID_GRAPH,
                    "%" PRId64 " output channels do not divide into %" PRId64 " groups", dims[0],
                    groups);
    return (dims[2] == window->size[0] && dims[3] == window->size[1]) ||
           fail(graph->error, ERROR_INVALID_GRAPH,
                "a kernel of %" PRId64 "x%" PRId64 " does not match weights of shape %s",
                window->size[0], window->size[1], SHAPE_OF(weights));
}

static bool count_windows(struct graph *graph, const struct node *x, const struct window *window,
                          int axis, struct size *count)
{
    struct size extent = padded_extent(x, window, axis);
    int64_t span = window_span(window, axis);
    bool fits = decide_at_most(span, extent);
    *count = fits ? size_add(size_div(size_sub(extent, span), window->stride[axis]), 1) : SIZE(0);
    return fits || size_is(x->shape.dims[1 + axis], 0) ||
           fail(graph->error, ERROR_INVALID_GRAPH,
                "the kernel spans %" PRId64 ", more than the padded input's %" PRId64, span,
                size_example(extent));
}

struct node *ir_conv(struct graph *graph, struct node *x, struct node *weights,
                     const struct window *window, int64_t groups, enum conv_method method)
{
    if (!x || !weights || !check_rank(graph, "a convolution's input", x, 4) ||
        !check_rank(graph, "a convolution's weights", weights, 4) ||
        !check_same_dtype(graph, x, weights) || !check_numeric(graph, "a convolution", x) ||
        !check_window(graph, x, window) || !check_filters(graph, x, weights, window, groups))
        return NULL;
    struct extents shape = EXTENTS(x->shape.dims[0], 0, 0, weights->shape.dims[0]);
    if (!count_windows(graph, x, window, 0, &shape.dims[1]) ||
        !count_windows(graph, x, window, 1, &shape.dims[2]))
        return NULL;
    if (size_is(node_count(x), 0))
        return ir_zeros(graph, x->dtype, shape);
    struct node *node =
        checked_node(graph, PRIM_CONV, x->dtype, shape, (struct node *[]){x, weights}, 2);
    if (!is_computed(node))
        return node;
    node->conv.window = *window;
    node->conv.groups = groups;
    node->conv.method = method;
    node->is_constant = node_computes_constant(node);
    struct size terms = size_div(node_count(weights), shape.dims[3]);
    return is_too_long(node, terms) ? conv_in_parts(graph, node) : node;
}

// Kernels count on a term for each result, which a depth that depends on data may not give them.
static bool may_lack_terms(struct size depth, const struct extents *result)
{
    return size_least(depth) == 0 && !size_divides(depth, extents_count(result), NULL);
}

// Both factors get a zero where the depth is 0.
static struct node *with_a_term(struct graph *graph, struct node *x, int axis)
{
    struct size depth = x->shape.dims[axis];
    return ir_add_zeros(graph, x, axis, size_within(size_sub(size_max(depth, 1), depth), 0, 1));
}

struct node *ir_matmul(struct graph *graph, struct node *a, struct node *b)
{
    if (!a || !b || !check_rank(graph, "a product's operand", a, 3) ||
        !check_rank(graph, "a product's operand", b, 3) || !check_same_dtype(graph, a, b) ||
        !check_numeric(graph, "a product", a))
        return NULL;
    if (!decide_equal(a->shape.dims[0], b->shape.dims[0]) ||
        !decide_equal(a->shape.dims[2], b->shape.dims[1]))
        return refuse(graph, "cannot multiply matrices of shapes %s and %s", SHAPE_OF(a),
                      SHAPE_OF(b));
    struct extents shape = EXTENTS(a->shape.dims[0], a->shape.dims[1], b->shape.dims[2]);
    if (size_is(a->shape.dims[2], 0))
        return ir_zeros(graph, a->dtype, shape);
    if (may_lack_terms(a->shape.dims[2], &shape)) {
        a = with_a_term(graph, a, 2);
        b = with_a_term(graph, b, 1);
    }
    struct node *node =
        checked_node(graph, PRIM_MATMUL, a->dtype, shape, (struct node *[]){a, b}, 2);
    return node && is_too_long(node, a->shape.dims[2]) ? product_in_parts(graph, node) : node;
}

struct node *ir_cumsum(struct graph *graph, struct node *x)
{
    if (!x || !check_rank(graph, "a running sum's input", x, 3) ||
        !check_numeric(graph, "a running sum", x))
        return NULL;
    return size_is(x->shape.dims[1], 1)
               ? x
               : checked_node(graph, PRIM_CUMSUM, x->dtype, x->shape, &x, 1);
}

struct node *ir_topk(struct graph *graph, struct node *x, struct size k, bool largest)
{
    if (!x || !check_rank(graph, "a ranking's input", x, 3))
        return NULL;
    if (!decide_at_most(0, k) || !decide_at_most(k, x->shape.dims[1]))
        return refuse(graph, "cannot take %" PRId64 " of %" PRId64 " elements", size_example(k),
                      size_example(x->shape.dims[1]));
    if (size_is(x->shape.dims[1], 0))
        k = SIZE(decide_value(k));
    struct extents shape = EXTENTS(x->shape.dims[0], k, x->shape.dims[2]);
    struct node *node = checked_node(graph, PRIM_TOPK, DTYPE_I32, shape, &x, 1);
    if (is_computed(node))
        node->topk_largest = largest;
    return node;
}

struct node *ir_scatter(struct graph *graph, struct node *data, struct node *rows,
                        struct node *updates, const enum scalar_op *combine)
{
    if (!data || !rows || !updates || !check_rank(graph, "a scatter's data", data, 2) ||
        !check_rank(graph, "a scatter's rows", rows, 1) ||
        !check_same_dtype(graph, data, updates) ||
        (combine && !check_combiner(graph, *combine, data)))
        return NULL;
    if (rows->dtype != DTYPE_I32)
        return refuse(graph, "a scatter's rows must be int32, not %s", dtype_name(rows->dtype));
    struct extents expected = EXTENTS(rows->shape.dims[0], data->shape.dims[1]);
    if (!decide_same_shape(&updates->shape, &expected))
        return refuse(graph, "updates must have shape %s, not %s", extents_text(&expected).string,
                      SHAPE_OF(updates));
    if (size_is(node_count(updates), 0))
        return data;
    struct node *node = checked_node(graph, PRIM_SCATTER, data->dtype, data->shape,
                                     (struct node *[]){data, rows, updates}, 3);
    if (is_computed(node) && combine) {
        node->scatter.combines = true;
        node->scatter.op = *combine;
    }
    return node;
}
