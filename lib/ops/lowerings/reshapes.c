// Operators that rearrange or repeat a whole tensor.
#include "ops/lowerings.h"

static bool infer_dimension(struct graph *graph, const struct node *x, struct extents *shape,
                            int axis)
{
    struct extents known = with_extent(*shape, axis, SIZE(1));
    struct size left = node_count(x), divisor = SIZE(1);
    for (int other = 0; other < known.rank; other++) {
        if (!decide_at_most(1, known.dims[other]) || !decide_at_most(known.dims[other], INT32_MAX))
            return refuse(graph, "cannot reshape %s to %s", SHAPE_OF(x),
                          extents_text(shape).string);
        if (!size_divides(known.dims[other], left, &left))
            divisor = size_mul(divisor, known.dims[other]);
    }
    if (!left.open && !divisor.open && !size_is(divisor, 1))
        return refuse(graph, "cannot reshape %s to %s", SHAPE_OF(x), extents_text(shape).string);
    shape->dims[axis] = size_div(left, divisor);
    return true;
}

// Whether the entry is 0 only where the extent that it would copy is too, as in view(b, n * 8).
static bool agrees_with_copy(const struct node *x, int axis, struct size entry)
{
    struct size factor;
    return axis < x->shape.rank &&
           (size_is(entry, x->shape.dims[axis]) ||
            (size_divides(x->shape.dims[axis], entry, &factor) && size_least(factor) > 0));
}

static bool resolve_dimensions(struct call *call, const struct node *x, struct extents *shape)
{
    for (int axis = 0; axis < shape->rank; axis++) {
        struct size *extent = &shape->dims[axis];
        if (call_int(call, "allowzero") || agrees_with_copy(x, axis, *extent) ||
            decide_at_most(1, *extent) || !decide_equal(*extent, 0))
            continue;
        if (!check_axis(call->graph, x, axis))
            return false;
        *extent = x->shape.dims[axis];
    }
    for (int axis = 0; axis < shape->rank; axis++)
        if (!decide_at_most(0, shape->dims[axis]) && decide_equal(shape->dims[axis], -1) &&
            !infer_dimension(call->graph, x, shape, axis))
            return false;
    return true;
}

// Any of them may turn out to be 0 or -1.
static bool resolve_data(struct call *call, const struct node *x, struct extents *shape)
{
    struct size is_inferred[MAX_RANK], known = SIZE(1), inferred = SIZE(0);
    for (int axis = 0; axis < shape->rank; axis++) {
        struct size given = shape->dims[axis], extent = given;
        if (!decide_at_most(-1, given))
            return refuse(call->graph, "a shape cannot hold %" PRId64, size_example(given));
        if (axis < x->shape.rank && !call_int(call, "allowzero"))
            extent = size_add(given, size_mul(size_test_equal(given, 0), x->shape.dims[axis]));
        is_inferred[axis] = size_test_at_most(given, -1);
        inferred = size_add(inferred, is_inferred[axis]);
        shape->dims[axis] = size_max(extent, is_inferred[axis]);
        known = size_mul(known, shape->dims[axis]);
    }
    struct size rest = size_div(node_count(x), size_max(known, 1));
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = size_max(
            size_add(shape->dims[axis], size_mul(is_inferred[axis], size_sub(rest, 1))), 0);
    return decide_at_most(inferred, 1) || refuse(call->graph, "a shape cannot hold -1 twice");
}

// Where no size can be solved for, the two counts stay apart, and a run checks them.
static struct node *reshape_checked(struct graph *graph, struct node *x, struct extents shape)
{
    struct size before = node_count(x), after = extents_count(&shape);
    if (!decide_at_most(after, before) || !decide_at_most(before, after))
        return refuse(graph, "cannot reshape %s to %s", SHAPE_OF(x), extents_text(&shape).string);
    return ir_reshape(graph, ir_slice(graph, ir_reshape(graph, x, EXTENTS(before)), 0, 0, after, 1),
                      shape);
}

// Where the two counts are one expression, a 0 comes only with an empty tensor, and stays 0.
static bool is_plain_extent(const struct node *x, const struct extents *shape, int axis)
{
    struct size extent = shape->dims[axis];
    if (size_least(extent) > 0 || agrees_with_copy(x, axis, extent))
        return true;
    for (int other = 0; other < shape->rank; other++)
        if (size_least(shape->dims[other]) < 0)
            return false;
    return size_is(extents_count(shape), node_count(x));
}

struct node *lower_reshape(struct call *call)
{
    struct node *x = call_input(call, "x");
    struct extents shape;
    if (!shape_from_sizes(call, call_offsets(call, "shape"), &shape))
        return NULL;
    bool has_data = false, is_plain = true, may_be_inferred = false;
    for (int axis = 0; axis < shape.rank; axis++) {
        has_data |= size_has_data(shape.dims[axis]);
        may_be_inferred |= size_has_data(shape.dims[axis]) && size_least(shape.dims[axis]) < 0;
        is_plain = is_plain && is_plain_extent(x, &shape, axis);
    }
    if (!(has_data && is_plain) &&
        !(may_be_inferred ? resolve_data : resolve_dimensions)(call, x, &shape))
        return NULL;
    if (size_has_data(size_sub(extents_count(&shape), node_count(x))))
        return reshape_checked(call->graph, x, shape);
    return ir_reshape(call->graph, x, shape);
}

struct node *lower_flatten(struct call *call)
{
    struct node *x = call_input(call, "x");
    int rank = x->shape.rank, axis = rank;
    if (call_int(call, "axis") != rank && !resolve_axis(call, call_int(call, "axis"), rank, &axis))
        return NULL;
    return ir_reshape(
        call->graph, x,
        EXTENTS(extent_between(&x->shape, 0, axis), extent_between(&x->shape, axis, rank)));
}

struct node *lower_squeeze(struct call *call)
{
    struct node *x = call_input(call, "x");
    unsigned axes, units = 0;
    if (!resolve_axes(call, call_ints(call, "axes"), x->shape.rank, NULL, &axes))
        return NULL;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (!axes || axes >> axis & 1)
            units |= (unsigned)decide_equal(x->shape.dims[axis], 1) << axis;
    if (axes & ~units)
        return refuse(call->graph, "axis %d of shape %s does not have extent 1",
                      __builtin_ctz(axes & ~units), SHAPE_OF(x));
    return ir_reshape(call->graph, x, without_axes(&x->shape, axes ? axes : units));
}

struct node *lower_unsqueeze(struct call *call)
{
    struct node *x = call_input(call, "x");
    struct ints given = call_ints(call, "axes");
    if (given.count > MAX_DOCUMENT_RANK - x->shape.rank)
        return unsupported(call, "rank %" PRId64 ", where the most is %d",
                           (int64_t)given.count + x->shape.rank, MAX_DOCUMENT_RANK);
    struct extents shape = {.rank = x->shape.rank + given.count};
    unsigned axes;
    if (!resolve_axes(call, given, shape.rank, NULL, &axes))
        return NULL;
    for (int axis = 0, next = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axes >> axis & 1 ? SIZE(1) : x->shape.dims[next++];
    return ir_reshape(call->graph, x, shape);
}

struct node *lower_transpose(struct call *call)
{
    struct node *x = call_input(call, "x");
    struct ints perm = call_ints(call, "perm");
    int rank = x->shape.rank, order[MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++)
        order[axis] = rank - 1 - axis;
    if (call_has(call, "perm") && perm.count != rank)
        return refuse(call->graph, "'perm' has %d axes, but the input has shape %s", perm.count,
                      SHAPE_OF(x));
    if (!resolve_axes(call, perm, rank, order, &(unsigned){0}))
        return NULL;
    return ir_transpose(call->graph, x, order);
}

// Where they do not broadcast, it is the one that is wanted.
static struct size expanded_extent(struct size own, struct size wanted)
{
    struct size both;
    if (size_has_data(wanted) && size_least(own) > 1)
        return decide_at_most(1, size_max(size_test_equal(wanted, 1), size_test_equal(wanted, own)))
                   ? own
                   : wanted;
    return decide_broadcast(own, wanted, &both) ? both : wanted;
}

struct node *lower_expand(struct call *call)
{
    struct node *x = call_input(call, "x");
    struct extents given;
    if (!shape_from_sizes(call, call_sizes(call, "shape"), &given))
        return NULL;
    struct extents shape = {.rank = (int)max64(given.rank, x->shape.rank)};
    for (int back = 1; back <= shape.rank; back++) {
        struct size own = back <= x->shape.rank ? x->shape.dims[x->shape.rank - back] : SIZE(1);
        struct size wanted = back <= given.rank ? given.dims[given.rank - back] : SIZE(1);
        shape.dims[shape.rank - back] = expanded_extent(own, wanted);
    }
    return ir_broadcast(call->graph, x, shape);
}

struct node *lower_tile(struct call *call)
{
    struct node *x = call_input(call, "x");
    if (!check_operand_shape(call, "repeats", EXTENTS(x->shape.rank)))
        return NULL;
    struct size_list repeats = call_offsets(call, "repeats");
    return repeats.count == x->shape.rank ? repeat_axes(call->graph, x, repeats.items, false)
                                          : NULL;
}

// A tensor's batch, channels, height and width, and the row and column within a block.
enum part { N, C, H, W, ROW, COLUMN, PARTS };

// The order of the parts where blocks lie in space, or in depth.
static const enum part *order_of_parts(const struct call *call, bool in_depth)
{
    static const enum part orders[2][3][PARTS] = {
        {{N, C, H, ROW, W, COLUMN}, {N, ROW, COLUMN, C, H, W}, {N, C, ROW, COLUMN, H, W}},
        {{N, H, ROW, W, COLUMN, C}, {N, H, W, ROW, COLUMN, C}, {N, H, W, C, ROW, COLUMN}},
    };
    return orders[call_choice_is(call, "layout", "NHWC")]
                 [in_depth ? 1 + call_choice_is(call, "mode", "CRD") : 0];
}

static struct node *rearrange_parts(struct call *call, const struct size *extents, bool to_depth)
{
    const enum part *from = order_of_parts(call, !to_depth), *to = order_of_parts(call, to_depth);
    struct extents split = {.rank = PARTS};
    int place[PARTS], order[PARTS];
    for (int axis = 0; axis < PARTS; axis++) {
        split.dims[axis] = extents[from[axis]];
        place[from[axis]] = axis;
    }
    for (int axis = 0; axis < PARTS; axis++)
        order[axis] = place[to[axis]];
    return ir_transpose(call->graph, ir_reshape(call->graph, call_input(call, "x"), split), order);
}

static struct node *move_blocks(struct call *call, bool to_depth)
{
    enum { LARGEST_BLOCK = 1 << 15 };
    struct graph *graph = call->graph;
    const struct node *x = call_input(call, "x");
    int64_t block = call_int(call, "blocksize");
    if (!check_rank(graph, "the input", x, 4))
        return NULL;
    if (block < 1 || block > LARGEST_BLOCK)
        return refuse(graph, "'blocksize' cannot be %" PRId64, block);
    int channels = channel_axis(call, x), height = channels == 1 ? 2 : 1;
    struct extents shape = x->shape;
    struct size extents[PARTS] = {[N] = shape.dims[0], [ROW] = SIZE(block), [COLUMN] = SIZE(block)};
    for (int axis = 1; axis < 4; axis++) {
        int64_t factor = axis == channels ? block * block : block;
        bool shrinks = (axis == channels) != to_depth;
        if (shrinks && !decide_equal(size_mod(shape.dims[axis], factor), 0))
            return refuse(graph, "axis %d of shape %s is not a multiple of %" PRId64, axis,
                          SHAPE_OF(x), factor);
        extents[axis == channels ? C : H + axis - height] =
            size_div(shape.dims[axis], shrinks ? factor : 1);
        shape.dims[axis] =
            shrinks ? size_div(shape.dims[axis], factor) : size_mul(shape.dims[axis], factor);
    }
    return ir_reshape(graph, rearrange_parts(call, extents, to_depth), shape);
}

struct node *lower_depth_to_space(struct call *call)
{
    return move_blocks(call, false);
}

struct node *lower_space_to_depth(struct call *call)
{
    return move_blocks(call, true);
}
