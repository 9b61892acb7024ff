// Operators that choose each element by comparing its position with a number.
#include "ops/lowerings.h"

static struct node *wide_positions(struct graph *graph, const struct extents *shape, int axis)
{
    return ir_cast(graph, positions(graph, shape, axis), DTYPE_I64);
}

struct node *lower_one_hot(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *indices = call_input(call, "indices"), *values = call_input(call, "values");
    struct extents shape = {.rank = indices->shape.rank + 1};
    int axis;
    if (!resolve_axis(call, call_int(call, "axis"), shape.rank, &axis) ||
        !check_scalar(call, "depth") || !check_operand_shape(call, "values", EXTENTS(2)))
        return NULL;
    struct size_list depth = call_sizes(call, "depth");
    if (!depth.count)
        return NULL;
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = d == axis ? SIZE(1) : indices->shape.dims[d - (d > axis)];
    struct node *at = ir_reshape(graph, ir_cast(graph, indices, DTYPE_I64), shape);
    shape.dims[axis] = depth.items[0];
    if (call->schema->opset >= 11)
        at = wrapped_index(call, at, shape.dims[axis]);
    // The comparison, which is the large part, takes 32 bits.
    at = ir_cast(graph, FORMULA(call, "min(max(at, -1), 2147483647)", {"at", at}), DTYPE_I32);
    return FORMULA(
        call, "at == place ? on : off", {"at", at}, {"place", positions(graph, &shape, axis)},
        {"off", ir_slice(graph, values, 0, 0, 1, 1)}, {"on", ir_slice(graph, values, 0, 1, 1, 1)});
}

struct node *lower_eye_like(struct call *call)
{
    struct graph *graph = call->graph;
    const struct node *x = call_input(call, "x");
    if (!check_rank(graph, "the input", x, 2))
        return NULL;
    int64_t k = max64(min64(call_int(call, "k"), INT32_MAX), -INT32_MAX);
    struct node *is_one =
        FORMULA(call, "column - row == k", {"row", positions(graph, &x->shape, 0)},
                {"column", positions(graph, &x->shape, 1)}, {"k", ir_integer(graph, DTYPE_I32, k)});
    return ir_cast(graph, is_one, call_dtype(call, "dtype", x->dtype));
}

// A length is held to what the axis has.
struct node *lower_reverse_sequence(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x");
    int batch = (int)call_int(call, "batch_axis"), time = (int)call_int(call, "time_axis");
    if (batch == time)
        return refuse(graph, "'batch_axis' and 'time_axis' cannot both be %d", time);
    if (!check_least_rank(call, x, 2) ||
        !check_operand_shape(call, "sequence_lens", EXTENTS(x->shape.dims[batch])))
        return NULL;
    struct node *lengths = ir_cast(graph, call_input(call, "sequence_lens"), DTYPE_I64);
    lengths = FORMULA(call, "min(max(lengths, 0), n)", {"lengths", lengths},
                      {"n", ir_size(graph, DTYPE_I64, x->shape.dims[time])});
    lengths = along_axis(graph, ir_cast(graph, lengths, DTYPE_I32), batch, x->shape.rank);
    return gather_axis(graph, x, time, x->shape,
                       FORMULA(call, "t < n ? n - 1 - t : t", {"n", lengths},
                               {"t", positions(graph, &x->shape, time)}));
}

// For each position of the cache, the one of the update that lands there.
static struct node *place_in_update(struct call *call, const struct extents *shape, int axis)
{
    struct graph *graph = call->graph;
    struct node *starts = call_input(call, "write_indices");
    struct node *n = ir_size(graph, DTYPE_I64, shape->dims[axis]);
    if (!starts)
        return positions(graph, shape, axis);
    starts = along_axis(graph, ir_cast(graph, starts, DTYPE_I64), 0, shape->rank);
    const char *text = call_choice_is(call, "mode", "circular")
                           ? "r = rem(start, n); at = p - (r < 0 ? r + n : r); at < 0 ? at + n : at"
                           : "min(p - min(max(start, -n), n), n)";
    struct node *at =
        FORMULA(call, text, {"start", starts}, {"n", n}, {"p", wide_positions(graph, shape, axis)});
    return ir_cast(graph, at, DTYPE_I32);
}

// What would land outside the cache is dropped.
struct node *lower_tensor_scatter(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *past = call_input(call, "past_cache"), *update = call_input(call, "update");
    int axis;
    if (!resolve_axis(call, call_int(call, "axis"), past->shape.rank, &axis) ||
        !check_rank(graph, "'update'", update, past->shape.rank))
        return NULL;
    struct size length = update->shape.dims[axis];
    if (axis == 0)
        return refuse(graph, "'axis' cannot be the batch's");
    if (!check_operand_shape(call, "update", with_extent(past->shape, axis, length)) ||
        !check_operand_shape(call, "write_indices", EXTENTS(past->shape.dims[0])))
        return NULL;
    if (!decide_at_most(length, past->shape.dims[axis]))
        return refuse(graph, "an update of shape %s does not fit a cache of shape %s",
                      SHAPE_OF(update), SHAPE_OF(past));
    struct node *at = place_in_update(call, &past->shape, axis);
    return FORMULA(call, "at >= 0 && at < length ? new : past_cache", {"at", at},
                   {"length", ir_size(graph, DTYPE_I32, length)},
                   {"new", gather_axis(graph, update, axis, past->shape, at)});
}
