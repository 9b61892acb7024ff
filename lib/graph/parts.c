#include "graph/parts.h"

#include "base/util.h"
#include "graph/checks.h"
#include "graph/scalar.h"

enum { PRODUCT_PART = 1 << 12, LEAST_WINDOW_PART = 1 << 11, MOST_WINDOW_PART = 1 << 14 };
// Of a filter's axes, after its height and width.
enum { CHANNELS = 2 };

struct parts equal_parts(int64_t extent, int64_t most)
{
    most = min64(max64(most, 1), extent);
    for (int64_t size = most; 4 * size > most; size--)
        if (extent % size == 0)
            return (struct parts){0, SIZE(extent / size), size};
    return (struct parts){0, SIZE(extent / most), most};
}

struct parts last_part(struct parts parts, int64_t extent)
{
    int64_t covered = parts.count.literal * parts.size;
    return (struct parts){parts.start + covered, SIZE(1), extent - covered};
}

struct node *ir_parts(struct graph *graph, struct node *x, int axis, struct parts parts)
{
    if (!x)
        return NULL;
    struct extents shape = x->shape;
    for (int later = shape.rank++; later > axis; later--)
        shape.dims[later] = shape.dims[later - 1];
    shape.dims[axis] = parts.count;
    shape.dims[axis + 1] = SIZE(parts.size);
    return ir_reshape(
        graph, ir_slice(graph, x, axis, parts.start, size_mul(parts.count, parts.size), 1), shape);
}

struct node *ir_padded_parts(struct graph *graph, struct node *x, int axis, int64_t size,
                             struct node *fill)
{
    if (!x)
        return NULL;
    struct size extent = x->shape.dims[axis];
    x = ir_pad_end(graph, x, axis, size_short_of(extent, size), fill);
    return ir_parts(graph, x, axis, (struct parts){0, size_ceil_div(extent, size), size});
}

// Partial sums of halves would round, and may overflow where the result does not.
static struct node *wide_input(struct graph *graph, const struct node *root, int number)
{
    struct node *x = root->inputs[number];
    return x->dtype == DTYPE_F16 ? ir_cast(graph, x, DTYPE_F32) : x;
}

// The root's result from only those parts of the terms on an axis.
typedef struct node *partial_root(struct graph *graph, const struct node *root, int axis,
                                  struct parts parts);

// The last part is not padded, since a zero would make a NaN of an infinity.
static struct node *over_all_parts(struct graph *graph, partial_root *partial,
                                   const struct node *root, enum scalar_op op, int axis,
                                   struct parts parts, int64_t extent)
{
    struct parts last = last_part(parts, extent);
    struct node *total = partial(graph, root, axis, parts);
    return total && last.size ? ir_binary(graph, op, total, partial(graph, root, axis, last))
                              : total;
}

// Along an open depth both sides are padded, so that a zero meets only a zero.
static struct node *factor_in_parts(struct graph *graph, const struct node *product, int number,
                                    int axis, struct parts parts)
{
    struct node *x = wide_input(graph, product, number);
    return x && parts.count.open
               ? ir_padded_parts(graph, x, axis, parts.size, ir_integer(graph, x->dtype, 0))
               : ir_parts(graph, x, axis, parts);
}

static struct node *partial_product(struct graph *graph, const struct node *product, int axis,
                                    struct parts parts)
{
    const struct size *dims = product->shape.dims;
    struct size batch = size_mul(dims[0], parts.count);
    struct node *a = factor_in_parts(graph, product, 0, axis, parts);
    struct node *b = factor_in_parts(graph, product, 1, axis - 1, parts);
    a = ir_transpose(graph, a, (int[]){0, 2, 1, 3});
    struct node *y = ir_matmul(graph, ir_reshape(graph, a, EXTENTS(batch, dims[1], parts.size)),
                               ir_reshape(graph, b, EXTENTS(batch, parts.size, dims[2])));
    y = ir_reshape(graph, y, EXTENTS(dims[0], parts.count, dims[1], dims[2]));
    return ir_reshape(graph, ir_reduce(graph, SCALAR_ADD, y, 1U << 1), product->shape);
}

// Parts grow with the result, so that their sums take less memory than an operand.
struct node *product_in_parts(struct graph *graph, const struct node *product)
{
    struct size depth = product->inputs[0]->shape.dims[2];
    int64_t side = min64(size_most(product->shape.dims[1]), size_most(product->shape.dims[2]));
    int64_t most = min64(max64(16 * side, PRODUCT_PART), MOST_TERMS);
    struct node *y = depth.open
                         ? partial_product(graph, product, 2,
                                           (struct parts){0, size_ceil_div(depth, most), most})
                         : over_all_parts(graph, partial_product, product, SCALAR_ADD, 2,
                                          equal_parts(depth.literal, most), depth.literal);
    return ir_cast(graph, y, product->dtype);
}

// A work-group may take many parts. But each part keeps a copy of the pixels.
static int64_t window_part(const struct node *root)
{
    int64_t pixels = size_most(size_div(node_count(root), root->shape.dims[3]));
    return min64(max64(pixels, LEAST_WINDOW_PART), MOST_WINDOW_PART);
}

// A window of over MOST_TERMS taps is so rare that each size of its input may have a plan.
static int64_t fixed_extent(const struct node *node, int axis)
{
    return decide_value(node->shape.dims[1 + axis]);
}

static struct node *multiples(struct graph *graph, int64_t count, int64_t step, int64_t first)
{
    struct node *numbers = ir_cast(graph, ir_iota(graph, SIZE(count)), DTYPE_I64);
    numbers = ir_binary(graph, SCALAR_MUL, numbers, ir_integer(graph, DTYPE_I64, step));
    return ir_binary(graph, SCALAR_ADD, numbers, ir_integer(graph, DTYPE_I64, first));
}

// [m], [n] -> [m, n]
static struct node *all_sums(struct graph *graph, struct node *a, struct node *b)
{
    return a ? ir_binary(graph, SCALAR_ADD, ir_reshape(graph, a, EXTENTS(node_count(a), 1)), b)
             : NULL;
}

// Where on the axis the first part's taps lie. Changes the window into one that slides over those.
static struct node *places_of_taps(struct graph *graph, struct window *window, int axis,
                                   int64_t outputs, struct parts parts)
{
    int64_t stride = window->stride[axis], dilation = window->dilation[axis];
    int64_t first = parts.start * dilation - decide_value(window->pad_before[axis]);
    int64_t reach = (outputs - 1) * stride + (parts.size - 1) * dilation + 1;
    window->size[axis] = parts.size;
    window->pad_before[axis] = window->pad_after[axis] = SIZE(0);
    if (reach <= outputs * parts.size)
        return multiples(graph, reach, 1, first);
    // The windows leave gaps, so each gets its own copy of its taps.
    window->stride[axis] = parts.size;
    window->dilation[axis] = 1;
    struct node *places = all_sums(graph, multiples(graph, outputs, stride, first),
                                   multiples(graph, parts.size, dilation, 0));
    return ir_reshape(graph, places, EXTENTS(outputs * parts.size));
}

static struct node *is_inside(struct graph *graph, struct node *places, int64_t extent)
{
    struct node *zero = ir_integer(graph, DTYPE_I32, 0),
                *end = ir_integer(graph, DTYPE_I32, extent);
    return ir_binary(graph, SCALAR_AND, ir_binary(graph, SCALAR_LESS_EQUAL, zero, places),
                     ir_binary(graph, SCALAR_LESS, places, end));
}

// [N, H, W, C] -> [N, parts, H', W', C]: the input of each part, with the axis's padding filled in
// as the identity of `op`. Changes the window into that of one part.
static struct node *input_of_parts(struct graph *graph, const struct node *root, enum scalar_op op,
                                   struct window *window, int axis, struct parts parts)
{
    struct node *x = wide_input(graph, root, 0);
    struct node *shifts =
        multiples(graph, parts.count.literal, parts.size * window->dilation[axis], 0);
    struct node *places = places_of_taps(graph, window, axis, fixed_extent(root, axis), parts);
    if (!x || !places)
        return NULL;
    const struct size *in = x->shape.dims;
    struct extents shape = EXTENTS(in[0], parts.count, in[1], in[2], in[3]);
    struct extents spread = EXTENTS(parts.count, 1, 1, 1);
    shape.dims[2 + axis] = spread.dims[1 + axis] = node_count(places);
    places = ir_cast(graph, ir_reshape(graph, all_sums(graph, shifts, places), spread), DTYPE_I32);
    struct gather_map map = {{0, 2, 3, 4}};
    map.from[1 + axis] = -1;
    struct node *taps = ir_gather(graph, x, shape, &map, &places);
    if (op == SCALAR_ADD)
        return taps;
    return ir_select(graph, is_inside(graph, places, fixed_extent(x, axis)), taps,
                     ir_literal(graph, x->dtype, scalar_identity(op, x->dtype)));
}

// Joins an axis and the next.
static struct node *join_axes(struct graph *graph, struct node *x, int axis)
{
    if (!x)
        return NULL;
    struct extents shape = x->shape;
    shape.dims[axis] = size_mul(shape.dims[axis], shape.dims[axis + 1]);
    for (shape.rank--, axis++; axis < shape.rank; axis++)
        shape.dims[axis] = shape.dims[axis + 1];
    return ir_reshape(graph, x, shape);
}

// [N, H, W, groups x C] -> [N, H, W, parts x groups x size]
static struct node *channels_of_parts(struct graph *graph, const struct node *conv,
                                      struct parts parts)
{
    struct extents shape = conv->inputs[0]->shape;
    int64_t groups = conv->conv.groups;
    struct node *x =
        ir_parts(graph, wide_input(graph, conv, 0), 3,
                 (struct parts){0, SIZE(groups), size_example(shape.dims[3]) / groups});
    x = ir_transpose(graph, ir_parts(graph, x, 4, parts), (int[]){0, 1, 2, 4, 3, 5});
    shape.dims[3] = size_mul(parts.count, groups * parts.size);
    return ir_reshape(graph, x, shape);
}

// [N, H, W, C] -> [N, H', W', parts x C]
static struct node *taps_of_parts(struct graph *graph, const struct node *conv,
                                  struct window *window, int axis, struct parts parts)
{
    struct node *x = input_of_parts(graph, conv, SCALAR_ADD, window, axis, parts);
    return join_axes(graph, ir_transpose(graph, x, (int[]){0, 2, 3, 1, 4}), 3);
}

static int axis_of_weights(int axis)
{
    return axis == CHANNELS ? 1 : 2 + axis;
}

// The parts are further groups, which Winograd's method does not take.
static struct node *partial_conv(struct graph *graph, const struct node *conv, int axis,
                                 struct parts parts)
{
    struct window window = conv->conv.window;
    struct node *x = axis == CHANNELS ? channels_of_parts(graph, conv, parts)
                                      : taps_of_parts(graph, conv, &window, axis, parts);
    int cut = axis_of_weights(axis), order[5] = {cut};
    for (int i = 1; i < 5; i++)
        order[i] = i <= cut ? i - 1 : i;
    struct node *weights = ir_parts(graph, wide_input(graph, conv, 1), cut, parts);
    weights = join_axes(graph, ir_transpose(graph, weights, order), 0);
    enum conv_method method = conv->conv.method == METHOD_WINOGRAD ? METHOD_ANY : conv->conv.method;
    struct node *y =
        ir_conv(graph, x, weights, &window, parts.count.literal * conv->conv.groups, method);
    y = ir_parts(graph, y, 3, (struct parts){0, parts.count, size_example(conv->shape.dims[3])});
    return ir_reshape(graph, ir_reduce(graph, SCALAR_ADD, y, 1U << 3), conv->shape);
}

struct node *conv_in_parts(struct graph *graph, const struct node *conv)
{
    const struct shape filters = example_shape(&conv->inputs[1]->shape);
    const int64_t *dims = filters.dims;
    int axis = dims[1] >= max64(dims[2], dims[3]) ? CHANNELS : dims[3] > dims[2];
    int64_t extent = dims[axis_of_weights(axis)], others = dims[1] * dims[2] * dims[3] / extent;
    struct parts parts = equal_parts(extent, window_part(conv) / others);
    return ir_cast(graph,
                   over_all_parts(graph, partial_conv, conv, SCALAR_ADD, axis, parts, extent),
                   conv->dtype);
}

static enum scalar_op pool_operation(const struct node *pool)
{
    return pool->pool.kind == POOL_MAX ? SCALAR_MAX : SCALAR_ADD;
}

// The parts are further images. An average is not yet divided by its taps on this axis.
static struct node *partial_pool(struct graph *graph, const struct node *pool, int axis,
                                 struct parts parts)
{
    struct window window = pool->pool.window;
    enum scalar_op op = pool_operation(pool);
    struct node *y = join_axes(graph, input_of_parts(graph, pool, op, &window, axis, parts), 0);
    y = ir_pool(graph, y, pool->pool.kind, &window, pool->shape.dims[1], pool->shape.dims[2]);
    y = ir_parts(graph, y, 0, (struct parts){0, pool->shape.dims[0], parts.count.literal});
    y = ir_reshape(graph, ir_reduce(graph, op, y, 1U << 1), pool->shape);
    if (!y || op == SCALAR_MAX)
        return y;
    return ir_binary(graph, SCALAR_MUL, y, ir_integer(graph, y->dtype, parts.size));
}

// How many of one output's taps lie before a place in the input.
static int64_t taps_before(const struct window *window, int axis, int64_t output, int64_t place)
{
    int64_t distance =
        place + decide_value(window->pad_before[axis]) - output * window->stride[axis];
    return min64(ceil_div(max64(distance, 0), window->dilation[axis]), window->size[axis]);
}

static struct node *divisors(struct graph *graph, const struct node *pool, int axis)
{
    const struct window *window = &pool->pool.window;
    bool counts_padding = pool->pool.kind == POOL_AVERAGE_PADDED;
    int64_t outputs = fixed_extent(pool, axis), extent = fixed_extent(pool->inputs[0], axis);
    int64_t low = counts_padding ? -decide_value(window->pad_before[axis]) : 0;
    int64_t high = extent + (counts_padding ? decide_value(window->pad_after[axis]) : 0);
    float *counts = arena_new(graph->arena, float, (size_t)outputs);
    for (int64_t i = 0; i < outputs; i++)
        counts[i] =
            (float)max64(taps_before(window, axis, i, high) - taps_before(window, axis, i, low), 1);
    return ir_weight(graph, DTYPE_F32, axis ? EXTENTS(outputs, 1) : EXTENTS(outputs, 1, 1), counts);
}

// The taps that meet the input in any output's window, as one part.
static struct parts useful_taps(const struct node *pool, int axis)
{
    const struct window *window = &pool->pool.window;
    int64_t first = taps_before(window, axis, fixed_extent(pool, axis) - 1, 0);
    int64_t end = taps_before(window, axis, 0, fixed_extent(pool->inputs[0], axis));
    return (struct parts){first, SIZE(1), end - first};
}

static int64_t terms_along(const struct node *pool, int axis)
{
    const struct window *window = &pool->pool.window;
    struct size extent = pool->inputs[0]->shape.dims[1 + axis];
    bool is_open = extent.open || pool->shape.dims[1 + axis].open || window->pad_before[axis].open;
    return min64(is_open ? window->size[axis] : useful_taps(pool, axis).size,
                 ceil_div(size_most(extent), window->dilation[axis]));
}

int64_t pool_terms(const struct node *pool)
{
    return terms_along(pool, 0) * terms_along(pool, 1);
}

struct node *pool_in_parts(struct graph *graph, const struct node *pool)
{
    int axis = terms_along(pool, 1) > terms_along(pool, 0);
    enum scalar_op op = pool_operation(pool);
    struct parts taps = useful_taps(pool, axis);
    struct parts parts =
        equal_parts(max64(taps.size, 1), window_part(pool) / terms_along(pool, !axis));
    parts.start = taps.start;
    struct node *y = over_all_parts(graph, partial_pool, pool, op, axis, parts, taps.size);
    if (y && op == SCALAR_ADD)
        y = ir_binary(graph, SCALAR_DIV, y, divisors(graph, pool, axis));
    return ir_cast(graph, y, pool->dtype);
}
