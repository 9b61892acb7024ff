#include "graph/checks.h"

#include "base/util.h"
#include "graph/sizes/guesses.h"

struct node *refuse(struct graph *graph, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fail_with(graph->error, ERROR_INVALID_GRAPH, format, args);
    va_end(args);
    return NULL;
}

// An extent that is empty in the example is so in all that the plan accepts, unless it depends on
// data.
static bool is_not_negative(struct size extent)
{
    if (!extent.open || size_has_data(extent))
        return decide_at_most(0, extent);
    return decide_at_most(1, extent) || decide_equal(extent, 0);
}

// Guesses that only just fit, or that fit because one is 0, would be too large for some kernels.
static bool count_fits(const struct extents *shape, struct size count, int64_t most)
{
    enum { MODEST_COUNT = 1 << 24 };
    if (decide_at_most(count, most))
        return true;
    struct size volume = SIZE(1);
    int64_t least = 1;
    for (int axis = 0; size_has_data(count) && axis < shape->rank; axis++) {
        struct size extent = size_max(shape->dims[axis], 1);
        volume = size_mul(volume, extent);
        least = saturating_mul(least,
                               size_has_data(extent) ? size_least(extent) : size_example(extent));
    }
    restate_doubts(size_sub(min64(max64(least, MODEST_COUNT), most), volume));
    return false;
}

bool check_shape(struct graph *graph, const struct extents *shape)
{
    if (shape->rank < 0 || shape->rank > MAX_RANK)
        return fail(graph->error, ERROR_UNSUPPORTED, "a tensor of rank %d; the most is %d",
                    shape->rank, MAX_RANK);
    // Zeros are left out of the product, so that every partial product of a valid shape fits.
    struct size count = SIZE(1);
    bool fits = true, is_empty = false;
    for (int axis = 0; axis < shape->rank; axis++) {
        struct size extent = shape->dims[axis];
        if (!is_not_negative(extent))
            return fail(graph->error, ERROR_INVALID_GRAPH, "shape %s has a negative dimension",
                        extents_text(shape).string);
        fits = fits && decide_at_most(extent, INT32_MAX);
        is_empty |= size_is(extent, 0);
        count = size_is(extent, 0) || !fits ? count : size_mul(count, extent);
    }
    return (fits && count_fits(shape, count, is_empty ? 1LL << 56 : INT32_MAX)) ||
           fail(graph->error, ERROR_LIMIT_EXCEEDED,
                "shape %s is too large: a tensor must have fewer than 2^31 elements",
                extents_text(shape).string);
}

bool check_axis(struct graph *graph, const struct node *x, int axis)
{
    return (axis >= 0 && axis < x->shape.rank) ||
           fail(graph->error, ERROR_INVALID_GRAPH, "shape %s has no axis %d", SHAPE_OF(x), axis);
}

bool check_rank(struct graph *graph, const char *role, const struct node *x, int rank)
{
    return x->shape.rank == rank ||
           fail(graph->error, ERROR_INVALID_GRAPH, "%s must have rank %d, not shape %s", role, rank,
                SHAPE_OF(x));
}

bool check_same_dtype(struct graph *graph, const struct node *a, const struct node *b)
{
    return a->dtype == b->dtype ||
           fail(graph->error, ERROR_INVALID_GRAPH, "operands must have one dtype, not %s and %s",
                dtype_name(a->dtype), dtype_name(b->dtype));
}

struct node *checked_node(struct graph *graph, enum primitive primitive, enum dtype dtype,
                          struct extents shape, struct node *const *inputs, int input_count)
{
    if (!check_shape(graph, &shape))
        return NULL;
    if (size_is(extents_count(&shape), 0) && primitive != PRIM_INPUT)
        return ir_weight(graph, dtype, shape, NULL);
    return ir_node(graph, primitive, dtype, shape, inputs, input_count);
}

bool decide_same_shape(const struct extents *a, const struct extents *b)
{
    for (int axis = 0; a->rank == b->rank && axis < a->rank; axis++)
        if (!decide_equal(a->dims[axis], b->dims[axis]))
            return false;
    return a->rank == b->rank;
}

// Equality is asked about first, so that two lengths which happen to be 1 stay open.
bool decide_broadcast(struct size a, struct size b, struct size *both)
{
    *both = size_is(a, 1) ? b : a;
    if (size_is(a, 1) || size_is(b, 1) || decide_equal(a, b) || decide_equal(b, 1))
        return true;
    *both = b;
    return decide_equal(a, 1);
}
