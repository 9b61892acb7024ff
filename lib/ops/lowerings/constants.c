// Operators whose results are known at load.
#include "graph/flow/control.h"
#include "graph/fold.h"
#include "graph/scalar.h"
#include "ops/constant.h"
#include "ops/fields.h"
#include "ops/lowerings.h"
#include "ops/ratios.h"
#include "ops/size_values.h"

#include <math.h>
#include <stdlib.h>

static struct node *tensor_attribute(struct call *call)
{
    static const char *const keys[] = {"dtype", "shape", "data", "buffer", "offset", "file", NULL};
    const msgpack_object *value = call_attribute(call, "value");
    if (!check_keys(value, keys, call->graph->error))
        return NULL;
    return read_tensor(call->graph, call->request, value);
}

struct node *lower_constant_node(struct call *call)
{
    struct graph *graph = call->graph;
    const msgpack_object *attributes = call->operation->attributes;
    if (!attributes || attributes->via.map.size != 1)
        return refuse(graph, "it must have exactly one attribute, its value");
    if (call_has(call, "value_int"))
        return ir_integer(graph, DTYPE_I64, call_int(call, "value_int"));
    if (call_has(call, "value_float"))
        return ir_real(graph, DTYPE_F32, call_real(call, "value_float"));
    if (call_has(call, "value_ints")) {
        struct ints ints = call_ints(call, "value_ints");
        return ir_weight(graph, DTYPE_I64, EXTENTS(ints.count), ints.items);
    }
    if (!call_has(call, "value_floats"))
        return tensor_attribute(call);
    struct reals reals = call_reals(call, "value_floats");
    float *items = arena_new(graph->arena, float, (size_t)reals.count);
    for (int i = 0; i < reals.count; i++)
        items[i] = (float)reals.items[i];
    return ir_weight(graph, DTYPE_F32, EXTENTS(reals.count), items);
}

static union scalar first_element(struct graph *graph, struct node *x)
{
    const void *data = fold_value(graph, x);
    return data ? scalar_load(data, x->dtype, 0) : (union scalar){0};
}

struct node *lower_constant_of_shape(struct call *call)
{
    struct graph *graph = call->graph;
    struct extents shape;
    if (!shape_from_sizes(call, call_sizes(call, "shape"), &shape))
        return NULL;
    if (!call_has(call, "value"))
        return ir_zeros(graph, DTYPE_F32, shape);
    struct node *value = tensor_attribute(call);
    if (!value)
        return NULL;
    if (!size_is(node_count(value), 1))
        return refuse(graph, "'value' must have one element, not shape %s", SHAPE_OF(value));
    return ir_broadcast(graph, ir_literal(graph, value->dtype, first_element(graph, value)), shape);
}

static int clamp_axis(int64_t axis, int rank)
{
    return (int)min64(max64(axis < 0 ? axis + rank : axis, 0), rank);
}

// Joined literals, where a weight's values would not be part of the hash.
struct node *lower_shape(struct call *call)
{
    struct graph *graph = call->graph;
    const struct extents *shape = &call_input(call, "x")->shape;
    int end = call_has(call, "end") ? clamp_axis(call_int(call, "end"), shape->rank) : shape->rank;
    struct node *extents[MAX_RANK];
    int count = 0;
    for (int axis = clamp_axis(call_int(call, "start"), shape->rank); axis < end; axis++)
        extents[count++] = along_axis(graph, ir_size(graph, DTYPE_I64, shape->dims[axis]), 0, 1);
    return count ? ir_concat(graph, extents, count, 0) : ir_zeros(graph, DTYPE_I64, EXTENTS(0));
}

struct node *lower_size(struct call *call)
{
    return ir_size(call->graph, DTYPE_I64, node_count(call_input(call, "x")));
}

// As a float, which is exact for any count that a tensor can have.
static double integer_steps(int64_t start, int64_t limit, int64_t delta)
{
    if (delta > 0 ? limit <= start : limit >= start)
        return 0;
    uint64_t distance = (uint64_t)max64(start, limit) - (uint64_t)min64(start, limit);
    uint64_t steps = (distance - 1) / (delta > 0 ? (uint64_t)delta : -(uint64_t)delta) + 1;
    return (double)steps;
}

static struct node *scalar_as(struct call *call, const char *name, enum dtype dtype)
{
    return ir_cast(call->graph, call_scalar(call, name, NULL), dtype);
}

static struct node *steps_from(struct call *call, struct node *start, struct node *delta,
                               struct size count)
{
    struct graph *graph = call->graph;
    struct node *at = start ? ir_cast(graph, ir_iota(graph, count), start->dtype) : NULL;
    return ir_cast(
        graph, FORMULA(call, "start + at * delta", {"start", start}, {"at", at}, {"delta", delta}),
        call->dtype);
}

// Counts as a quotient of doubles would, which a device may lack: in singles, 0.3 / 0.1 rounds down
// to 3. Remainders are exact, so they decide the last step.
static struct node *steps_of_singles(struct call *call, struct node *start, struct node *limit,
                                     struct node *delta, struct node *estimate)
{
    return FORMULA(call,
                   "d = abs(delta); a = delta < 0 ? -start : start; b = delta < 0 ? -limit : limit;"
                   "ra = rem(a, d); rb = rem(b, d); whole = round((b - a - (rb - ra)) / d);"
                   "small = min(abs(ra), abs(rb)); room = d - max(abs(ra), abs(rb));"
                   "up = ra < 0 && rb > 0 && small > room ? whole + 2 : whole + 1;"
                   "down = rb < 0 && ra > 0 && small >= room ? whole - 1 : whole;"
                   "estimate > 0 && estimate < 1000000 ? (rb > ra ? up : down) : estimate",
                   {"start", start}, {"limit", limit}, {"delta", delta}, {"estimate", estimate});
}

// The device counts the steps, and gives -1 for a `delta` of 0.
static struct node *range_from_data(struct call *call)
{
    struct graph *graph = call->graph;
    bool is_float = dtype_is_float(call->dtype);
    enum dtype wide = !is_float ? DTYPE_I64 : call->dtype == DTYPE_F16 ? DTYPE_F32 : call->dtype;
    struct node *start = scalar_as(call, "start", wide), *delta = scalar_as(call, "delta", wide);
    struct node *limit = scalar_as(call, "limit", wide);
    struct node *steps = FORMULA(
        call,
        is_float
            ? "delta == 0 ? -1 : max(ceil((limit - start) / delta), 0)"
            : "delta == 0 ? -1 : max((limit - start + delta - min(max(delta, -1), 1)) / delta, 0)",
        {"start", start}, {"limit", limit}, {"delta", delta});
    if (wide == DTYPE_F32)
        steps = steps_of_singles(call, start, limit, delta, steps);
    if (!steps)
        return NULL;
    struct size count = ir_read_size(graph, ir_cast(graph, steps, DTYPE_I64), -1, SIZE(INT64_MAX));
    if (!decide_at_most(0, count))
        return refuse(graph, "'delta' cannot be 0");
    return steps_from(call, start, delta, count);
}

static struct node *range_of_sizes(struct call *call, struct size start, struct size limit,
                                   int64_t step)
{
    struct graph *graph = call->graph;
    if (step == 0)
        return refuse(graph, "'delta' cannot be 0");
    struct size distance = step > 0 ? size_sub(limit, start) : size_sub(start, limit);
    if (size_has_data(distance))
        distance = size_max(distance, 0);
    else if (!decide_at_most(1, distance))
        distance = SIZE(0);
    struct node *first = size_has_data(start) ? scalar_as(call, "start", DTYPE_I64)
                                              : ir_size(graph, DTYPE_I64, start);
    return steps_from(call, first, ir_integer(graph, DTYPE_I64, step),
                      size_ceil_div(distance, llabs(step)));
}

// Whole numbers, in any dtype, make a size that others can be seen to equal.
static struct node *open_range(struct call *call)
{
    static const char *const names[] = {"start", "limit", "delta"};
    struct graph *graph = call->graph;
    const struct size *sizes[3];
    for (int i = 0; i < 3; i++) {
        struct node *input = call_input(call, names[i]);
        bool is_read = !input->is_constant && node_is_from_data(graph, input);
        sizes[i] = is_read && i < 2 && !dtype_is_float(call->dtype)
                       ? size_elements(graph, input, i ? AS_EXTENTS : AS_OFFSETS)
                       : known_elements(graph, input);
        if (is_read && (i == 2 || !sizes[i] || (i == 0 && !size_is_moderate(*sizes[i]))))
            return range_from_data(call);
    }
    if (sizes[0] && sizes[1] && sizes[2] &&
        (!size_has_data(*sizes[1]) || (size_is_moderate(*sizes[0]) && size_is_moderate(*sizes[2]))))
        return range_of_sizes(call, *sizes[0], *sizes[1], decide_value(*sizes[2]));
    for (int i = 0; i < 3; i++)
        if (node_is_from_data(graph, call_input(call, names[i])))
            return range_from_data(call);
    for (int i = 0; i < 3; i++)
        fix_sizes_of(graph, call_input(call, names[i]));
    return NULL;
}

struct node *lower_range(struct call *call)
{
    struct graph *graph = call->graph;
    if (!check_scalar(call, "start") || !check_scalar(call, "limit") ||
        !check_scalar(call, "delta"))
        return NULL;
    if (!call_input(call, "start")->is_constant || !call_input(call, "limit")->is_constant ||
        !call_input(call, "delta")->is_constant)
        return open_range(call);
    union scalar start = first_element(graph, call_input(call, "start"));
    union scalar limit = first_element(graph, call_input(call, "limit"));
    union scalar delta = first_element(graph, call_input(call, "delta"));
    bool is_float = dtype_is_float(call->dtype);
    if (is_float ? delta.real == 0 : delta.integer == 0)
        return refuse(graph, "'delta' cannot be 0");
    double count = is_float ? ceil((limit.real - start.real) / delta.real)
                            : integer_steps(start.integer, limit.integer, delta.integer);
    if (!(count <= INT32_MAX))
        return refuse(graph, "the range would have %g elements", count);
    enum dtype wide = is_float ? DTYPE_F64 : DTYPE_I64;
    return steps_from(call, ir_literal(graph, wide, start), ir_literal(graph, wide, delta),
                      SIZE((int64_t)fmax(count, 0)));
}
