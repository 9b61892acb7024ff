// Pools and convolutions. Few graphs have constant ones, so these are plain loops.
#include "base/util.h"
#include "graph/host/primitives.h"
#include "graph/scalar.h"

// The taps of one window along one axis.
struct taps {
    int64_t origin, dilation; // tap t reads origin + t * dilation
    int64_t first, end;       // those inside the input
    int64_t padded;           // how many are inside the input or its padding
};

struct site {
    int64_t image, channel;
    struct taps rows, columns;
};

static struct taps find_taps(const struct window *window, int axis, int64_t extent,
                             int64_t position)
{
    int64_t origin = position * window->stride[axis] - window->pad_before[axis].literal;
    int64_t dilation = window->dilation[axis], size = window->size[axis];
    int64_t end = min64(size, ceil_div(max64(extent - origin, 0), dilation));
    return (struct taps){
        .origin = origin,
        .dilation = dilation,
        .first = min64(end, ceil_div(max64(-origin, 0), dilation)),
        .end = end,
        .padded = min64(
            size, ceil_div(max64(extent + window->pad_after[axis].literal - origin, 0), dilation)),
    };
}

static struct site find_site(const struct node *node, const struct window *window, int64_t element)
{
    const struct shape shapes[] = {node_shape(node), node_shape(node->inputs[0])};
    const int64_t *out = shapes[0].dims, *in = shapes[1].dims;
    int64_t pixel = element / out[3];
    return (struct site){
        .image = pixel / out[2] / out[1],
        .channel = element % out[3],
        .rows = find_taps(window, 0, in[1], pixel / out[2] % out[1]),
        .columns = find_taps(window, 1, in[2], pixel % out[2]),
    };
}

static union scalar element_at(const struct array *array, int64_t a, int64_t b, int64_t c,
                               int64_t d)
{
    const int64_t *strides = array->strides;
    return scalar_load(array->data, array->dtype,
                       a * strides[0] + b * strides[1] + c * strides[2] + d * strides[3]);
}

static union scalar read_tap(const struct array *x, const struct site *site, int64_t row,
                             int64_t column, int64_t channel)
{
    return element_at(x, site->image, site->rows.origin + row * site->rows.dilation,
                      site->columns.origin + column * site->columns.dilation, channel);
}

static union scalar pool_at(const struct node *node, const struct array *x, const struct site *site)
{
    const struct taps *rows = &site->rows, *columns = &site->columns;
    enum scalar_op op = node->pool.kind == POOL_MAX ? SCALAR_MAX : SCALAR_ADD;
    union scalar total = scalar_identity(op, node->dtype);
    for (int64_t row = rows->first; row < rows->end; row++)
        for (int64_t column = columns->first; column < columns->end; column++)
            total =
                scalar_apply(op, node->dtype, total, read_tap(x, site, row, column, site->channel));
    int64_t inside = (rows->end - rows->first) * (columns->end - columns->first);
    if (node->pool.kind != POOL_MAX && inside)
        total.real /=
            (double)(node->pool.kind == POOL_AVERAGE ? inside : rows->padded * columns->padded);
    return total;
}

struct array host_pool(const struct node *node, const struct array *inputs)
{
    struct array result = array_new(working_dtype(node->dtype), node_shape(node));
    for (int64_t i = 0, count = typical_count(node); i < count; i++) {
        struct site site = find_site(node, &node->pool.window, i);
        scalar_store(result.data, result.dtype, i, pool_at(node, inputs, &site));
    }
    return result;
}

static union scalar convolve_at(const struct node *node, const struct array *x,
                                const struct array *weights, const struct site *site)
{
    int64_t depth = weights->shape.dims[1];
    int64_t first_channel =
        site->channel / (node->shape.dims[3].literal / node->conv.groups) * depth;
    union scalar total = scalar_identity(SCALAR_ADD, node->dtype);
    for (int64_t row = site->rows.first; row < site->rows.end; row++)
        for (int64_t column = site->columns.first; column < site->columns.end; column++)
            for (int64_t k = 0; k < depth; k++) {
                union scalar term = scalar_apply(
                    SCALAR_MUL, node->dtype, read_tap(x, site, row, column, first_channel + k),
                    element_at(weights, site->channel, k, row, column));
                total = scalar_apply(SCALAR_ADD, node->dtype, total, term);
            }
    return total;
}

struct array host_conv(const struct node *node, const struct array *inputs)
{
    struct array result = array_new(working_dtype(node->dtype), node_shape(node));
    for (int64_t i = 0, count = typical_count(node); i < count; i++) {
        struct site site = find_site(node, &node->conv.window, i);
        scalar_store(result.data, result.dtype, i,
                     convolve_at(node, &inputs[0], &inputs[1], &site));
    }
    return result;
}
