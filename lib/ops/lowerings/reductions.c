// Reductions, running sums and rankings.
#include "ops/lowerings.h"

struct node *mean_over(struct call *call, struct node *x, unsigned axes)
{
    if (!x)
        return NULL;
    struct graph *graph = call->graph;
    struct extents reduced = without_axes(&x->shape, ~axes);
    enum dtype wide = dtype_is_float(x->dtype) ? x->dtype : DTYPE_I64;
    struct node *sum = ir_reduce(graph, SCALAR_ADD, ir_cast(graph, x, wide), axes);
    struct node *count = ir_size(graph, wide, extents_count(&reduced));
    return ir_cast(graph, ir_binary(graph, SCALAR_DIV, sum, count), x->dtype);
}

static struct node *max_over(struct call *call, struct node *x, unsigned axes)
{
    return ir_reduce(call->graph, SCALAR_MAX, x, axes);
}

static struct node *min_over(struct call *call, struct node *x, unsigned axes)
{
    return ir_reduce(call->graph, SCALAR_MIN, x, axes);
}

static struct node *sum_over(struct call *call, struct node *x, unsigned axes)
{
    return ir_reduce(call->graph, SCALAR_ADD, x, axes);
}

static struct node *product_over(struct call *call, struct node *x, unsigned axes)
{
    return ir_reduce(call->graph, SCALAR_MUL, x, axes);
}

static struct node *l1_over(struct call *call, struct node *x, unsigned axes)
{
    return sum_over(call, ir_unary(call->graph, SCALAR_ABS, x), axes);
}

static struct node *squares_over(struct call *call, struct node *x, unsigned axes)
{
    return sum_over(call, ir_binary(call->graph, SCALAR_MUL, x, x), axes);
}

static struct node *l2_over(struct call *call, struct node *x, unsigned axes)
{
    struct graph *graph = call->graph;
    if (dtype_is_float(x->dtype))
        return ir_unary(graph, SCALAR_SQRT, squares_over(call, x, axes));
    // One step of Newton's method makes the float root exact, or one too large.
    struct node *sum = squares_over(call, ir_cast(graph, x, DTYPE_I64), axes);
    struct node *r = ir_unary(graph, SCALAR_SQRT, ir_cast(graph, sum, DTYPE_F32));
    r = FORMULA(call, "(r + sum / r) / 2", {"r", ir_cast(graph, r, DTYPE_I64)}, {"sum", sum});
    r = FORMULA(call, "r * r > sum ? r - 1 : r", {"r", r}, {"sum", sum});
    return ir_cast(graph, r, x->dtype);
}

static struct node *log_sum_exp_over(struct call *call, struct node *x, unsigned axes)
{
    struct graph *graph = call->graph;
    enum dtype dtype = x->dtype;
    if (!dtype_is_float(dtype))
        x = ir_cast(graph, x, DTYPE_F32);
    struct node *shift =
        FORMULA(call, "abs(most) == inf ? 0 : most", {"most", max_over(call, x, axes)});
    struct node *powers = FORMULA(call, "exp(x - shift)", {"x", x}, {"shift", shift});
    struct node *sum = sum_over(call, powers, axes);
    return ir_cast(graph, FORMULA(call, "log(sum) + shift", {"sum", sum}, {"shift", shift}), dtype);
}

static struct node *log_sum_over(struct call *call, struct node *x, unsigned axes)
{
    struct graph *graph = call->graph;
    struct node *real = dtype_is_float(x->dtype) ? x : ir_cast(graph, x, DTYPE_F32);
    return ir_cast(graph, ir_unary(graph, SCALAR_LOG, sum_over(call, real, axes)), x->dtype);
}

struct node *lp_terms(struct call *call, struct node *x)
{
    int64_t p = call_int(call, "p");
    if (p < 1)
        return refuse(call->graph, "'p' cannot be %" PRId64, p);
    return FORMULA(call, p == 2 ? "x * x" : "pow(abs(x), p)", {"x", x});
}

struct node *lp_root(struct call *call, struct node *sum)
{
    return FORMULA(call, call_int(call, "p") == 2 ? "sqrt(sum)" : "pow(sum, 1 / p)", {"sum", sum});
}

static struct node *lp_over(struct call *call, struct node *x, unsigned axes)
{
    return lp_root(call, sum_over(call, lp_terms(call, x), axes));
}

typedef struct node *reducer(struct call *call, struct node *x, unsigned axes);

static struct node *apply_keepdims(struct call *call, struct node *y, unsigned axes)
{
    if (!y || call_int(call, "keepdims"))
        return y;
    return ir_reshape(call->graph, y, without_axes(&y->shape, axes));
}

static struct node *reduce(struct call *call, reducer *over)
{
    struct node *x = call_input(call, "x");
    unsigned axes;
    if (!resolve_axes(call, call_ints(call, "axes"), x->shape.rank, NULL, &axes))
        return NULL;
    if (!axes && !call_int(call, "noop_with_empty_axes"))
        axes = axes_between(0, x->shape.rank);
    return apply_keepdims(call, over(call, x, axes), axes);
}

struct node *lower_reduce_sum(struct call *call)
{
    return reduce(call, sum_over);
}

struct node *lower_reduce_mean(struct call *call)
{
    return reduce(call, mean_over);
}

struct node *lower_reduce_max(struct call *call)
{
    return reduce(call, max_over);
}

struct node *lower_reduce_min(struct call *call)
{
    return reduce(call, min_over);
}

struct node *lower_reduce_prod(struct call *call)
{
    return reduce(call, product_over);
}

struct node *lower_reduce_l1(struct call *call)
{
    return reduce(call, l1_over);
}

struct node *lower_reduce_l2(struct call *call)
{
    return reduce(call, l2_over);
}

struct node *lower_reduce_sum_square(struct call *call)
{
    return reduce(call, squares_over);
}

struct node *lower_reduce_log_sum_exp(struct call *call)
{
    return reduce(call, log_sum_exp_over);
}

struct node *lower_reduce_log_sum(struct call *call)
{
    return reduce(call, log_sum_over);
}

static struct node *global_pool(struct call *call, reducer *over)
{
    struct node *x = call_input(call, "x");
    if (!check_least_rank(call, x, 2))
        return NULL;
    return over(call, x, axes_between(1, x->shape.rank) & ~(1U << channel_axis(call, x)));
}

struct node *lower_global_average_pool(struct call *call)
{
    return global_pool(call, mean_over);
}

struct node *lower_global_max_pool(struct call *call)
{
    return global_pool(call, max_over);
}

struct node *lower_global_lp_pool(struct call *call)
{
    return global_pool(call, lp_over);
}

// Two reductions, so that it fuses as they do. A NaN is the extreme, as in NumPy.
static struct node *find_extreme(struct call *call, struct node *x, int axis, reducer *extreme)
{
    struct graph *graph = call->graph;
    unsigned axes = 1U << axis;
    bool last = call_int(call, "select_last_index");
    // A float16 result may be compared before it is rounded in one place, and after in another.
    x = widened(call, x);
    struct node *found =
        FORMULA(call, dtype_is_float(x->dtype) ? "x == best || x != x" : "x == best", {"x", x},
                {"best", extreme(call, x, axes)});
    struct node *none =
        ir_size(graph, DTYPE_I32, last ? SIZE(0) : size_sub(x->shape.dims[axis], 1));
    struct node *candidates = ir_select(graph, found, positions(graph, &x->shape, axis), none);
    return (last ? max_over : min_over)(call, candidates, axes);
}

static struct node *position_of(struct call *call, reducer *extreme)
{
    struct node *x = call_input(call, "x");
    int axis;
    if (!resolve_axis(call, call_int(call, "axis"), x->shape.rank, &axis))
        return NULL;
    if (size_is(x->shape.dims[axis], 0))
        return refuse(call->graph, "axis %d of shape %s is empty", axis, SHAPE_OF(x));
    struct node *position = find_extreme(call, x, axis, extreme);
    return apply_keepdims(call, ir_cast(call->graph, position, DTYPE_I64), 1U << axis);
}

struct node *lower_arg_max(struct call *call)
{
    return position_of(call, max_over);
}

struct node *lower_arg_min(struct call *call)
{
    return position_of(call, min_over);
}

// Before opset 13 it takes all the axes from `axis` on.
struct node *lower_hardmax(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x"), *rows = x;
    int axis, rank = x->shape.rank;
    if (!resolve_axis(call, call_int(call, "axis"), rank, &axis))
        return NULL;
    if (call->schema->opset < 13) {
        struct extents flat = with_extent(x->shape, axis, extent_between(&x->shape, axis, rank));
        flat.rank = axis + 1;
        rows = ir_reshape(graph, x, flat);
    }
    if (!rows)
        return NULL;
    struct node *is_first = ir_binary(graph, SCALAR_EQUAL, positions(graph, &rows->shape, axis),
                                      find_extreme(call, rows, axis, max_over));
    return ir_reshape(graph, ir_cast(graph, is_first, x->dtype), x->shape);
}

struct node *lower_cumsum(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x");
    int axis;
    if (!check_scalar(call, "axis") ||
        !resolve_axis(call, call_int(call, "axis"), x->shape.rank, &axis))
        return NULL;
    if (size_is(node_count(x), 0))
        return x;
    bool reverses = call_int(call, "reverse");
    struct node *y = around_axis(graph, reverses ? reverse_axis(graph, x, axis) : x, axis);
    y = ir_cumsum(graph, y);
    struct size first = size_min(x->shape.dims[axis], 1);
    if (call_int(call, "exclusive"))
        y = ir_pad(graph, ir_slice(graph, y, 1, 0, size_sub(x->shape.dims[axis], first), 1),
                   EXTENTS(0, first, 0).dims, EXTENTS(0, 0, 0).dims,
                   ir_integer(graph, x->dtype, 0));
    y = ir_reshape(graph, y, x->shape);
    return reverses ? reverse_axis(graph, y, axis) : y;
}

// The results are always sorted, which sorted=0 allows too.
struct node *lower_topk(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x");
    int axis;
    if (!check_scalar(call, "k") ||
        !resolve_axis(call, call_int(call, "axis"), x->shape.rank, &axis))
        return NULL;
    struct size_list given = call_sizes(call, "k");
    struct size k = given.count ? given.items[0] : SIZE(0);
    bool largest = call->schema->opset < 11 || call_int(call, "largest");
    struct extents shape = with_extent(x->shape, axis, k);
    struct node *best =
        ir_reshape(graph, ir_topk(graph, around_axis(graph, x, axis), k, largest), shape);
    call->outputs[1] = ir_cast(graph, best, DTYPE_I64);
    return best ? gather_axis(graph, x, axis, shape, best) : NULL;
}
