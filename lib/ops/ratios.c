#include "ops/ratios.h"

#include "base/util.h"
#include "graph/scalar.h"
#include "graph/sizes/conditions.h"

#include <math.h>

#define LARGEST_OPERAND (1LL << 40)
enum { LARGEST_REMAINDER = 256 };
// Within these a float holds a ratio exactly, and rounding a quotient does not carry it past a
// whole number.
enum { FINEST_FRACTION = 1 << 10, LARGEST_FLOAT = 1 << 22 };

static const struct ratio unknown;

struct ratio ratio_of_scalar(union scalar value, enum dtype dtype)
{
    if (!dtype_is_float(dtype))
        return whole(SIZE(max64(value.integer, -INT64_MAX)));
    for (int64_t bottom = 1; bottom <= FINEST_FRACTION; bottom *= 2) {
        double top = value.real * (double)bottom;
        if (top == floor(top) && fabs(top) <= LARGEST_FLOAT)
            return (struct ratio){SIZE((int64_t)top), bottom, false};
    }
    return unknown;
}

static bool may_decide_on(bool may_decide, struct size a, struct size b)
{
    return may_decide && !size_has_data(a) && !size_has_data(b);
}

// 1 or 0, or -1 where it is not to be known.
static int at_most(bool may_decide, struct size a, struct size b)
{
    if (may_decide_on(may_decide, a, b))
        return decide_at_most(a, b);
    return size_at_most(a, b) ? 1 : size_below(b, a) ? 0 : -1;
}

static int equal(bool may_decide, struct size a, struct size b)
{
    if (may_decide_on(may_decide, a, b))
        return decide_equal(a, b);
    return size_is(a, b) ? 1 : size_below(a, b) || size_below(b, a) ? 0 : -1;
}

static struct ratio truth(int answer)
{
    return answer < 0 ? unknown : whole(SIZE(answer));
}

// Whether a remainder is 0 changes from one size to the next, so it is a size and no condition.
// That is how exporters round a negative quotient down.
static struct ratio differs(bool may_decide, struct size a, struct size b)
{
    struct size rest = size_sub(a, b);
    int64_t most = size_most(rest);
    if (rest.open && size_least(rest) == 0 && most > 0 && most < LARGEST_REMAINDER)
        return whole(most == 1 ? rest : size_within(size_ceil_div(rest, most + 1), 0, 1));
    if (size_has_data(rest))
        return whole(size_sub(1, size_test_equal(a, b)));
    int is_equal = equal(may_decide, a, b);
    return truth(is_equal < 0 ? is_equal : !is_equal);
}

static struct ratio negation(struct ratio truth)
{
    return truth.bottom ? whole(size_sub(1, truth.top)) : unknown;
}

static struct ratio truncated(bool may_decide, struct size a, struct size b)
{
    int is_positive = at_most(may_decide, SIZE(0), a);
    if (at_most(may_decide, SIZE(1), b) != 1 || is_positive < 0)
        return unknown;
    return whole(is_positive ? size_div(a, b) : size_sub(0, size_div(size_sub(0, a), b)));
}

// Unknown where the dtype would wrap or round it.
static struct ratio held_as(bool may_decide, struct ratio x, enum dtype dtype)
{
    if (dtype == DTYPE_I64 || !x.bottom)
        return x;
    int64_t most = dtype == DTYPE_F16      ? 1 << 10
                   : dtype_is_float(dtype) ? LARGEST_FLOAT
                                           : scalar_identity(SCALAR_MIN, dtype).integer;
    int64_t least = dtype_is_float(dtype) ? -most : scalar_identity(SCALAR_MAX, dtype).integer;
    return x.bottom <= FINEST_FRACTION && at_most(may_decide, SIZE(least), x.top) == 1 &&
                   at_most(may_decide, x.top, SIZE(most)) == 1
               ? x
               : unknown;
}

static struct ratio apply_unary(bool may_decide, const struct node *node, struct ratio x)
{
    if (node->op == SCALAR_FLOOR || node->op == SCALAR_CEIL)
        return whole(node->op == SCALAR_CEIL ? size_ceil_div(x.top, x.bottom)
                                             : size_div(x.top, x.bottom));
    if (node->op == SCALAR_CAST && node->dtype == DTYPE_BOOL)
        return differs(may_decide, x.top, SIZE(0));
    if (node->op == SCALAR_CAST)
        return dtype_is_float(node->dtype) || x.bottom == 1
                   ? x
                   : truncated(may_decide, x.top, SIZE(x.bottom));
    if (node->op == SCALAR_NOT)
        return negation(x);
    int is_kept = node->op == SCALAR_ABS ? at_most(may_decide, SIZE(0), x.top) : 0;
    x.top = is_kept ? x.top : size_sub(0, x.top);
    return is_kept >= 0 && (node->op == SCALAR_NEG || node->op == SCALAR_ABS) ? x : unknown;
}

static struct ratio float_quotient(struct size a, struct size b)
{
    struct size exact;
    if (size_least(b) > 0 && size_divides(b, a, &exact))
        return whole(exact);
    return b.literal > 0 ? (struct ratio){a, b.literal, (b.literal & (b.literal - 1)) != 0}
                         : unknown;
}

static int64_t magnitude(struct size size)
{
    return max64(size_most(size), -max64(size_least(size), -INT64_MAX));
}

bool size_is_moderate(struct size size)
{
    return magnitude(size) <= LARGEST_OPERAND;
}

// A run clamps a huge value as it reads it, which keeps only its order beside moderate ones. And a
// product that a kernel would wrap saturates.
static bool is_inexact(enum scalar_op op, struct size a, struct size b)
{
    if (!size_has_data(a) && !size_has_data(b))
        return false;
    bool is_moderate = size_is_moderate(a) && size_is_moderate(b);
    if (op == SCALAR_MUL)
        return !is_moderate || (double)magnitude(a) * (double)magnitude(b) > 0x1p60;
    if (op == SCALAR_DIV || op == SCALAR_REM)
        return !is_moderate;
    return !is_moderate && !(size_is_moderate(a) && b.open) && !(size_is_moderate(b) && a.open);
}

static struct ratio apply_binary(bool may_decide, enum scalar_op op, bool is_float, struct ratio x,
                                 struct ratio y)
{
    if (x.is_rounded || y.is_rounded || is_inexact(op, x.top, y.top))
        return unknown;
    int64_t bottom = max64(x.bottom, y.bottom);
    struct size a = size_mul(x.top, bottom / x.bottom), b = size_mul(y.top, bottom / y.bottom);
    switch (op) {
    case SCALAR_ADD:
    case SCALAR_SUB:
        return (struct ratio){op == SCALAR_ADD ? size_add(a, b) : size_sub(a, b), bottom, false};
    case SCALAR_MUL:
        return (struct ratio){size_mul(x.top, y.top), x.bottom * y.bottom, false};
    case SCALAR_DIV:
        return is_float ? float_quotient(a, b) : truncated(may_decide, a, b);
    case SCALAR_REM: {
        bool is_plain =
            at_most(may_decide, SIZE(0), a) == 1 && at_most(may_decide, SIZE(1), b) == 1;
        return is_plain ? (struct ratio){size_mod(a, b), bottom, false} : unknown;
    }
    case SCALAR_MIN:
    case SCALAR_AND:
        return (struct ratio){size_min(a, b), bottom, false};
    case SCALAR_MAX:
    case SCALAR_OR:
        return (struct ratio){size_max(a, b), bottom, false};
    case SCALAR_XOR:
        return whole(size_mod(size_add(a, b), 2));
    case SCALAR_EQUAL:
        return negation(differs(may_decide, a, b));
    case SCALAR_LESS:
    case SCALAR_LESS_EQUAL:
        a = size_add(a, op == SCALAR_LESS);
        return size_has_data(size_sub(a, b)) ? whole(size_test_at_most(a, b))
                                             : truth(at_most(may_decide, a, b));
    default:
        return unknown;
    }
}

static struct ratio selected(bool may_decide, struct size condition, struct ratio x, struct ratio y)
{
    if (size_has_data(condition) && !(size_is_moderate(x.top) && size_is_moderate(y.top)))
        return unknown;
    if (condition.open && x.bottom == 1 && y.bottom == 1 &&
        (size_has_data(condition) || !size_sub(x.top, y.top).open))
        return whole(size_add(y.top, size_mul(condition, size_sub(x.top, y.top))));
    int holds = at_most(may_decide, SIZE(1), condition);
    return holds < 0 ? unknown : holds ? x : y;
}

// Whether the other operand does not matter, and so needs no condition.
static bool settles(const struct node *node, struct ratio operand)
{
    return (node->op == SCALAR_AND || node->op == SCALAR_OR) && operand.bottom &&
           size_is(operand.top, node->op == SCALAR_OR);
}

static struct ratio pointwise_element(bool may_decide, const struct node *node,
                                      const struct ratio *const *inputs, int64_t at)
{
    for (int i = 0; i < node->input_count; i++)
        if (settles(node, inputs[i][at]))
            return inputs[i][at];
    struct ratio first = inputs[0][at];
    if (!first.bottom)
        return unknown;
    if (node->op == SCALAR_SELECT)
        return selected(may_decide, first.top, inputs[1][at], inputs[2][at]);
    if (node->input_count == 1)
        return held_as(may_decide, apply_unary(may_decide, node, first), node->dtype);
    if (!inputs[1][at].bottom)
        return unknown;
    bool is_float = dtype_is_float(node->inputs[0]->dtype);
    return held_as(may_decide, apply_binary(may_decide, node->op, is_float, first, inputs[1][at]),
                   node->dtype);
}

static int64_t coordinate_of(const struct node *node, int64_t at, int axis)
{
    for (int inner = node->shape.rank - 1; inner > axis; inner--)
        at /= node->shape.dims[inner].literal;
    return at % node->shape.dims[axis].literal;
}

// Where an element of an index map lies on an axis of its first input.
static struct ratio source_coordinate(const struct node *node, const struct ratio *const *inputs,
                                      int64_t at, int axis)
{
    if (node->primitive == PRIM_PAD)
        return whole(size_sub(coordinate_of(node, at, axis), node->pad_before[axis]));
    bool is_strided = node->primitive == PRIM_STRIDED;
    int from = is_strided ? node->strided.from[axis] : node->gather.from[axis], number = 1;
    int64_t own = from < 0 ? 0 : coordinate_of(node, at, from);
    if (is_strided)
        return whole(size_add(node->strided.start[axis], own * node->strided.step[axis]));
    for (int earlier = 0; earlier < axis; earlier++)
        number += node->gather.from[earlier] < 0;
    return from < 0 ? inputs[number][at] : whole(SIZE(own));
}

static struct ratio mapped_element(const struct node *node, const struct ratio *const *inputs,
                                   int64_t at)
{
    const struct extents *shape = &node->inputs[0]->shape;
    int64_t source = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        struct ratio place = source_coordinate(node, inputs, at, axis);
        if (!place.bottom || place.top.open)
            return unknown;
        if (place.top.literal < 0 || place.top.literal >= shape->dims[axis].literal)
            return node->primitive == PRIM_PAD ? inputs[1][0] : whole(SIZE(0));
        source = source * shape->dims[axis].literal + place.top.literal;
    }
    return inputs[0][source];
}

static struct ratio joined_element(const struct node *node, const struct ratio *const *inputs,
                                   int64_t at)
{
    int64_t inner = 1;
    for (int axis = node->concat_axis; axis < node->shape.rank; axis++)
        inner *= node->shape.dims[axis].literal;
    int64_t outer = typical_count(node) / inner, place = at % inner;
    int part = 0;
    for (; place >= typical_count(node->inputs[part]) / outer; part++)
        place -= typical_count(node->inputs[part]) / outer;
    return inputs[part][at / inner * (typical_count(node->inputs[part]) / outer) + place];
}

static struct ratio total_of(bool may_decide, const struct node *node, const struct ratio *elements)
{
    struct ratio total = typical_count(node) == 1 ? elements[0] : unknown;
    for (int64_t i = 1; total.bottom && i < typical_count(node->inputs[0]); i++)
        total = elements[i].bottom
                    ? held_as(may_decide,
                              apply_binary(may_decide, node->reduce.op, false, total, elements[i]),
                              node->dtype)
                    : unknown;
    return total;
}

struct ratio ratio_of_element(bool may_decide, const struct node *node,
                              const struct ratio *const *inputs, int64_t at)
{
    switch (node->primitive) {
    case PRIM_SIZE:
        return whole(node->size);
    case PRIM_POINTWISE:
        return pointwise_element(may_decide, node, inputs, at);
    case PRIM_RESHAPE:
        return inputs[0][at];
    case PRIM_STRIDED:
    case PRIM_PAD:
    case PRIM_GATHER:
        return mapped_element(node, inputs, at);
    case PRIM_CONCAT:
        return joined_element(node, inputs, at);
    case PRIM_REDUCE:
        return total_of(may_decide, node, inputs[0]);
    default:
        return unknown;
    }
}
