// Col2Im, an axis at a time: each pixel gathers from the blocks that cover it, so nothing scatters.
#include "ops/constant.h"
#include "ops/lowerings.h"

// Along one axis of the image.
struct blocks {
    int64_t size, stride, dilation, pad;
    struct size count, extent;
};

static int64_t setting(struct call *call, const char *name, int place, int64_t fallback)
{
    struct ints given = call_ints(call, name);
    return given.count ? given.items[place] : fallback;
}

static bool check_setting(struct call *call, const char *name, int count, int64_t least)
{
    struct ints given = call_ints(call, name);
    if (call_has(call, name) && given.count != count)
        return refuse(call->graph, "'%s' must have %d values, not %d", name, count, given.count);
    for (int i = 0; i < given.count; i++)
        if (given.items[i] < least || given.items[i] > INT32_MAX)
            return refuse(call->graph, "'%s' cannot hold %" PRId64, name, given.items[i]);
    return true;
}

static bool read_blocks(struct call *call, const struct extents *image, struct blocks *all)
{
    int rank = image->rank;
    if (!check_setting(call, "block_shape", rank, 1) || !check_setting(call, "strides", rank, 1) ||
        !check_setting(call, "dilations", rank, 1) || !check_setting(call, "pads", 2 * rank, 0))
        return false;
    for (int axis = 0; axis < rank; axis++) {
        struct blocks *blocks = &all[axis];
        *blocks =
            (struct blocks){setting(call, "block_shape", axis, 1),
                            setting(call, "strides", axis, 1), setting(call, "dilations", axis, 1),
                            setting(call, "pads", axis, 0), .extent = image->dims[axis]};
        int64_t span = (blocks->size - 1) * blocks->dilation + 1;
        struct size padded =
            size_add(blocks->extent, blocks->pad + setting(call, "pads", rank + axis, 0));
        if (!decide_at_most(span, padded))
            return refuse(call->graph,
                          "a block spans %" PRId64 ", more than the padded image's %" PRId64, span,
                          size_example(padded));
        blocks->count = size_add(size_div(size_sub(padded, span), blocks->stride), 1);
    }
    return true;
}

// Of numbers with no common factor.
static int64_t modular_inverse(int64_t a, int64_t modulus)
{
    a %= modulus;
    return a <= 1 ? a : (1 + (a - modular_inverse(modulus, a)) * modulus) / a;
}

// From [outer, place in a block, between, block, inner] to [outer, between, pixel, inner]. The
// places that fall on one pixel are `period` apart.
static struct node *overlap_add(struct call *call, struct node *x, const struct blocks *blocks)
{
    struct graph *graph = call->graph;
    if (!x)
        return NULL;
    int64_t common = gcd(blocks->stride, blocks->dilation), period = blocks->stride / common;
    const struct size *dims = x->shape.dims;
    struct extents shape =
        EXTENTS(ceil_div(blocks->size, period), dims[0], dims[2], blocks->extent, dims[4]);
    struct term at = {"at",
                      FORMULA(call, "pixel + pad",
                              {"pixel", ir_cast(graph, positions(graph, &shape, 3), DTYPE_I64)},
                              {"pad", ir_integer(graph, DTYPE_I64, blocks->pad)})};
    int64_t inverse = modular_inverse(blocks->dilation / common, period);
    struct node *place = FORMULA(call, "rem(at / common * inverse, period) + tap * period", at,
                                 {"tap", ir_cast(graph, positions(graph, &shape, 0), DTYPE_I64)},
                                 {"common", ir_integer(graph, DTYPE_I64, common)},
                                 {"inverse", ir_integer(graph, DTYPE_I64, inverse)},
                                 {"period", ir_integer(graph, DTYPE_I64, period)});
    struct node *block =
        FORMULA(call,
                "start = at - place * dilation; start >= 0 && rem(start, stride) == 0 ? start / "
                "stride : -1",
                at, {"place", place}, {"dilation", ir_integer(graph, DTYPE_I64, blocks->dilation)},
                {"stride", ir_integer(graph, DTYPE_I64, blocks->stride)});
    // Either is below 2^32, so one that wraps is out of range still.
    struct node *indices[] = {ir_cast(graph, place, DTYPE_I32), ir_cast(graph, block, DTYPE_I32)};
    struct node *terms =
        ir_gather(graph, x, shape, &(struct gather_map){{1, -1, 2, -1, 4}}, indices);
    return ir_reduce(graph, x->dtype == DTYPE_BOOL ? SCALAR_MAX : SCALAR_ADD, terms, 1);
}

struct node *lower_col2im(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x");
    struct size_list sides = call_sizes(call, "image_shape");
    struct extents image;
    struct blocks blocks[MAX_RANK];
    if (sides.count > MAX_DOCUMENT_RANK - 2)
        return unsupported(call, "rank %d, where the most is %d", sides.count + 2,
                           MAX_DOCUMENT_RANK);
    if (!check_rank(graph, "'x'", x, 3) || !shape_from_sizes(call, sides, &image) ||
        !check_shape(graph, &image) || !read_blocks(call, &image, blocks))
        return NULL;
    struct extents sizes = image, counts = image, shape = {2 + image.rank, {x->shape.dims[0]}};
    for (int axis = 0; axis < image.rank; axis++) {
        sizes.dims[axis] = SIZE(blocks[axis].size);
        counts.dims[axis] = blocks[axis].count;
        shape.dims[2 + axis] = image.dims[axis];
    }
    struct size volume = extents_count(&sizes), channels = size_div(x->shape.dims[1], volume);
    shape.dims[1] = channels;
    if (!check_operand_shape(
            call, "x",
            EXTENTS(shape.dims[0], size_mul(channels, volume), extents_count(&counts))) ||
        !check_shape(graph, &shape) ||
        !check_tensor_limits(call->request, x->dtype, &shape, graph->error))
        return NULL;
    for (int axis = 0; axis < image.rank; axis++) {
        struct size between =
            size_mul(extent_between(&sizes, axis + 1, image.rank), extent_between(&image, 0, axis));
        struct extents view =
            EXTENTS(size_mul(shape.dims[0], channels), sizes.dims[axis], between, counts.dims[axis],
                    extent_between(&counts, axis + 1, image.rank));
        x = overlap_add(call, ir_reshape(graph, x, view), &blocks[axis]);
    }
    return ir_reshape(graph, x, shape);
}
