// Operators that cut, join or border tensors.
#include "graph/sizes/guesses.h"
#include "ops/lowerings.h"

enum { USUAL_CROP = 224 };

struct node *lower_concat(struct call *call)
{
    int axis;
    if (!resolve_axis(call, call_int(call, "axis"), call->inputs.items[0]->shape.rank, &axis))
        return NULL;
    return ir_concat(call->graph, call->inputs.items, call->inputs.count, axis);
}

// Two that may be equal, but never pass each other, need no condition. Nor does data.
static struct size lesser(struct size a, struct size b)
{
    if (size_has_data(a) || size_has_data(b))
        return size_min(a, b);
    return !size_at_most(b, a) && decide_at_most(a, b) ? a : b;
}

static struct size greater(struct size a, struct size b)
{
    if (size_has_data(a) || size_has_data(b))
        return size_max(a, b);
    return !size_at_most(a, b) && decide_at_most(b, a) ? a : b;
}

static bool check_split(struct call *call, struct size_list sizes, struct size extent)
{
    int parts = call->operation->outputs.count;
    if (call_has(call, "num_outputs") && (sizes.count || call_int(call, "num_outputs") != parts))
        return refuse(call->graph,
                      "'num_outputs' must be the count of outputs, and excludes 'split'");
    if (!sizes.count)
        return call->schema->opset >= 18 || decide_equal(size_mod(extent, parts), 0) ||
               refuse(call->graph, "%" PRId64 " elements do not split into %d equal parts",
                      size_example(extent), parts);
    if (sizes.count != parts)
        return refuse(call->graph, "'split' has %d sizes for %d outputs", sizes.count, parts);
    struct size sum = SIZE(0);
    bool are_sizes = true;
    for (int i = 0; i < parts && are_sizes; i++) {
        are_sizes = decide_at_most(0, sizes.items[i]) && decide_at_most(sizes.items[i], INT32_MAX);
        sum = are_sizes ? size_add(sum, sizes.items[i]) : sum;
    }
    return (are_sizes && decide_equal(sum, extent)) ||
           refuse(call->graph, "the sizes in 'split' do not add up to %" PRId64,
                  size_example(extent));
}

struct node *lower_split(struct call *call)
{
    struct node *x = call_input(call, "x");
    struct size_list sizes = call_offsets(call, "split");
    int axis, parts = call->operation->outputs.count;
    if (!resolve_axis(call, call_int(call, "axis"), x->shape.rank, &axis) ||
        !check_split(call, sizes, x->shape.dims[axis]))
        return NULL;
    struct size extent = x->shape.dims[axis], start = SIZE(0);
    for (int i = 0; i < parts; i++) {
        struct size left = size_sub(extent, start);
        struct size size = sizes.count      ? sizes.items[i]
                           : i == parts - 1 ? left
                                            : lesser(size_ceil_div(extent, parts), left);
        call->outputs[i] = ir_slice(call->graph, x, axis, start, size, 1);
        start = size_add(start, size);
    }
    return call->outputs[0];
}

// The given axes, or else the first `count`.
static bool axes_or_first(struct call *call, int rank, int count, int *axes)
{
    struct ints given = call_ints(call, "axes");
    for (int axis = 0; axis < MAX_RANK; axis++)
        axes[axis] = axis;
    if (count > rank || (call_has(call, "axes") && given.count != count))
        return refuse(call->graph, "values are given for %d axes, but there are %d", count,
                      call_has(call, "axes") ? given.count : rank);
    return resolve_axes(call, given, rank, axes, &(unsigned){0});
}

static struct size clamp_position(struct size position, struct size extent, int64_t least,
                                  struct size most)
{
    if (!position.open)
        position = SIZE(min64(max64(position.literal, -2LL * INT32_MAX), INT32_MAX));
    if (size_has_data(position))
        position = size_add(position, size_mul(size_test_at_most(position, -1), extent));
    else if (!decide_at_most(0, position))
        position = size_add(position, extent);
    return lesser(greater(position, SIZE(least)), most);
}

static struct node *slice_axis(struct graph *graph, struct node *x, int axis, struct size start,
                               struct size end, int64_t step)
{
    struct size extent = x->shape.dims[axis], last = step > 0 ? extent : size_sub(extent, 1);
    if (step == 0)
        return refuse(graph, "a step cannot be 0");
    step = min64(max64(step, -INT32_MAX), INT32_MAX);
    start = clamp_position(start, extent, 0, last);
    end = clamp_position(end, extent, step > 0 ? 0 : -1, last);
    struct size distance = step > 0 ? size_sub(end, start) : size_sub(start, end);
    wish_at_least(distance,
                  size_has_data(extent) ? 1 : min64(size_example(extent) * 3 / 4, USUAL_CROP));
    if (size_has_data(distance))
        distance = size_max(distance, 0);
    else if (!decide_at_most(1, distance))
        distance = SIZE(0);
    return ir_slice(graph, x, axis, start, size_ceil_div(distance, step > 0 ? step : -step), step);
}

struct node *lower_slice(struct call *call)
{
    struct node *x = call_input(call, "x");
    struct size_list starts = call_offsets(call, "starts"), ends = call_sizes(call, "ends");
    struct ints steps = call_ints(call, "steps");
    int axes[MAX_RANK];
    if (ends.count != starts.count || (call_has(call, "steps") && steps.count != starts.count))
        return refuse(call->graph, "'starts', 'ends' and 'steps' must have one length");
    if (!axes_or_first(call, x->shape.rank, starts.count, axes))
        return NULL;
    for (int i = 0; x && i < starts.count; i++)
        x = slice_axis(call->graph, x, axes[i], starts.items[i], ends.items[i],
                       steps.count ? steps.items[i] : 1);
    return x;
}

static bool read_pads(struct call *call, int rank, struct size *before, struct size *after)
{
    struct size_list pads = call_offsets(call, "pads");
    int count = call_has(call, "axes") ? call_ints(call, "axes").count : rank, axes[MAX_RANK];
    if (pads.count % 2 || pads.count / 2 != count)
        return refuse(call->graph, "'pads' must have two values for each of %d axes, not %d in all",
                      count, pads.count);
    if (!axes_or_first(call, rank, count, axes))
        return false;
    for (int i = 0; i < pads.count; i++) {
        if (!decide_at_most(-INT32_MAX, pads.items[i]) || !decide_at_most(pads.items[i], INT32_MAX))
            return refuse(call->graph, "'pads' cannot hold %" PRId64, size_example(pads.items[i]));
        (i < count ? before : after)[axes[i % count]] = pads.items[i];
    }
    return true;
}

// Applies the negative amounts, and leaves the rest.
static struct node *crop(struct graph *graph, struct node *x, int axis, struct size *before,
                         struct size *after)
{
    struct size extent = x->shape.dims[axis], total = size_add(extent, size_add(*before, *after));
    if (!decide_at_most(0, total))
        return refuse(graph, "'pads' removes more than axis %d of shape %s has", axis, SHAPE_OF(x));
    struct size zero = SIZE(0), start = lesser(greater(zero, size_sub(0, *before)), extent);
    struct size kept = greater(size_add(size_sub(extent, start), lesser(zero, *after)), zero);
    *before = lesser(greater(*before, zero), size_sub(total, kept));
    *after = size_sub(size_sub(total, kept), *before);
    return ir_slice(graph, x, axis, start, kept, 1);
}

static struct node *extend_axis(struct call *call, struct node *x, int axis, struct size before,
                                struct size after)
{
    struct graph *graph = call->graph;
    struct size extent = x->shape.dims[axis];
    struct extents shape = with_extent(x->shape, axis, size_add(extent, size_add(before, after)));
    if (size_is(extent, 0))
        return refuse(graph, "axis %d is empty, so only a constant can pad it", axis);
    const char *source = "min(max(at, 0), n - 1)";
    if (call_choice_is(call, "mode", "wrap"))
        source = "rem(rem(at, n) + n, n)";
    else if (call_choice_is(call, "mode", "reflect"))
        source = "n - 1 - abs(rem(abs(at), 2 * (n - 1)) - (n - 1))";
    struct node *at = ir_cast(graph, positions(graph, &shape, axis), DTYPE_I64);
    at = ir_binary(graph, SCALAR_SUB, at, ir_size(graph, DTYPE_I64, before));
    at = FORMULA(call, source, {"at", at}, {"n", ir_size(graph, DTYPE_I64, extent)});
    return gather_axis(graph, x, axis, shape, ir_cast(graph, at, DTYPE_I32));
}

struct node *lower_pad(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x"), *fill = call_input(call, "value");
    struct size before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    if (!read_pads(call, x->shape.rank, before, after))
        return NULL;
    for (int axis = 0; x && axis < x->shape.rank; axis++)
        x = crop(graph, x, axis, &before[axis], &after[axis]);
    if (call_choice_is(call, "mode", "constant"))
        return ir_pad(graph, x, before, after,
                      fill ? fill : ir_real(graph, call->dtype, call_real(call, "value")));
    for (int axis = 0; x && axis < x->shape.rank; axis++)
        if (!size_is(before[axis], 0) || !size_is(after[axis], 0))
            x = extend_axis(call, x, axis, before[axis], after[axis]);
    return x;
}

struct node *lower_trilu(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x");
    if (!check_least_rank(call, x, 2))
        return NULL;
    struct node *k = call_scalar(call, "k", ir_integer(graph, DTYPE_I64, 0));
    int last = x->shape.rank - 1;
    struct node *column = ir_cast(graph, positions(graph, &x->shape, last), DTYPE_I64);
    struct node *row = ir_cast(graph, positions(graph, &x->shape, last - 1), DTYPE_I64);
    return FORMULA(
        call, call_int(call, "upper") ? "column - row >= k ? x : 0" : "column - row <= k ? x : 0",
        {"column", column}, {"row", row}, {"k", ir_cast(graph, k, DTYPE_I64)});
}
