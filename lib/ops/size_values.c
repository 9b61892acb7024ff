#include "ops/size_values.h"

#include "base/table.h"
#include "base/util.h"
#include "graph/build.h"
#include "graph/flow/control.h"
#include "graph/fold.h"
#include "graph/scalar.h"
#include "graph/sizes/conditions.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    MOST_ELEMENTS = 64,
    MOST_READ = 1024,
    MOST_DEPTH = 64,
    LARGEST_REMAINDER = 256,
    LONGEST_TOTAL = 8
};
// The examples of what is read. The first has many divisors.
enum { GUESSED_EXTENT = 48, GUESSED_OF_MANY = 8, GUESSED_OFFSET = 1 };
#define LARGEST_OPERAND (1LL << 40)
// Within these a float holds a ratio exactly, and rounding a quotient does not carry it past a
// whole number.
enum { FINEST_FRACTION = 1 << 10, LARGEST_FLOAT = 1 << 22 };

// Exporters compute sizes in floats too, as in floor(height / 2).
struct ratio {
    struct size top;
    int64_t bottom;  // 0 where the value has no such form
    bool is_rounded; // by the division that made it, so it is good only for rounding
};

static const struct ratio unknown;

struct evaluator {
    struct graph *graph;
    struct arena scratch;
    struct table values; // by node
    bool may_decide;
    int64_t guess; // 0 where it may not read
};

static struct ratio whole(struct size size)
{
    return (struct ratio){size, 1, false};
}

static struct ratio ratio_of_scalar(union scalar value, enum dtype dtype)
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

static bool may_decide_on(const struct evaluator *evaluator, struct size a, struct size b)
{
    return evaluator->may_decide && !size_has_data(a) && !size_has_data(b);
}

// 1 or 0, or -1 where it is not to be known.
static int at_most(const struct evaluator *evaluator, struct size a, struct size b)
{
    if (may_decide_on(evaluator, a, b))
        return decide_at_most(a, b);
    return size_at_most(a, b) ? 1 : size_below(b, a) ? 0 : -1;
}

static int equal(const struct evaluator *evaluator, struct size a, struct size b)
{
    if (may_decide_on(evaluator, a, b))
        return decide_equal(a, b);
    return size_is(a, b) ? 1 : size_below(a, b) || size_below(b, a) ? 0 : -1;
}

static struct ratio truth(int answer)
{
    return answer < 0 ? unknown : whole(SIZE(answer));
}

// Whether a remainder is 0 changes from one size to the next, so it is a size and no condition.
// That is how exporters round a negative quotient down.
static struct ratio differs(const struct evaluator *evaluator, struct size a, struct size b)
{
    struct size rest = size_sub(a, b);
    int64_t most = size_most(rest);
    if (rest.open && size_least(rest) == 0 && most > 0 && most < LARGEST_REMAINDER)
        return whole(most == 1 ? rest : size_within(size_ceil_div(rest, most + 1), 0, 1));
    if (size_has_data(rest))
        return whole(size_sub(1, size_test_equal(a, b)));
    int is_equal = equal(evaluator, a, b);
    return truth(is_equal < 0 ? is_equal : !is_equal);
}

static struct ratio negation(struct ratio truth)
{
    return truth.bottom ? whole(size_sub(1, truth.top)) : unknown;
}

static struct ratio truncated(const struct evaluator *evaluator, struct size a, struct size b)
{
    int is_positive = at_most(evaluator, SIZE(0), a);
    if (at_most(evaluator, SIZE(1), b) != 1 || is_positive < 0)
        return unknown;
    return whole(is_positive ? size_div(a, b) : size_sub(0, size_div(size_sub(0, a), b)));
}

// Unknown where the dtype would wrap or round it.
static struct ratio held_as(const struct evaluator *evaluator, struct ratio x, enum dtype dtype)
{
    if (dtype == DTYPE_I64 || !x.bottom)
        return x;
    int64_t most = dtype == DTYPE_F16      ? 1 << 10
                   : dtype_is_float(dtype) ? LARGEST_FLOAT
                                           : scalar_identity(SCALAR_MIN, dtype).integer;
    int64_t least = dtype_is_float(dtype) ? -most : scalar_identity(SCALAR_MAX, dtype).integer;
    return x.bottom <= FINEST_FRACTION && at_most(evaluator, SIZE(least), x.top) == 1 &&
                   at_most(evaluator, x.top, SIZE(most)) == 1
               ? x
               : unknown;
}

static struct ratio apply_unary(const struct evaluator *evaluator, const struct node *node,
                                struct ratio x)
{
    if (node->op == SCALAR_FLOOR || node->op == SCALAR_CEIL)
        return whole(node->op == SCALAR_CEIL ? size_ceil_div(x.top, x.bottom)
                                             : size_div(x.top, x.bottom));
    if (node->op == SCALAR_CAST && node->dtype == DTYPE_BOOL)
        return differs(evaluator, x.top, SIZE(0));
    if (node->op == SCALAR_CAST)
        return dtype_is_float(node->dtype) || x.bottom == 1
                   ? x
                   : truncated(evaluator, x.top, SIZE(x.bottom));
    if (node->op == SCALAR_NOT)
        return negation(x);
    int is_kept = node->op == SCALAR_ABS ? at_most(evaluator, SIZE(0), x.top) : 0;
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

static struct ratio apply_binary(const struct evaluator *evaluator, enum scalar_op op,
                                 bool is_float, struct ratio x, struct ratio y)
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
        return is_float ? float_quotient(a, b) : truncated(evaluator, a, b);
    case SCALAR_REM: {
        bool is_plain = at_most(evaluator, SIZE(0), a) == 1 && at_most(evaluator, SIZE(1), b) == 1;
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
        return negation(differs(evaluator, a, b));
    case SCALAR_LESS:
    case SCALAR_LESS_EQUAL:
        a = size_add(a, op == SCALAR_LESS);
        return size_has_data(size_sub(a, b)) ? whole(size_test_at_most(a, b))
                                             : truth(at_most(evaluator, a, b));
    default:
        return unknown;
    }
}

static struct ratio selected(const struct evaluator *evaluator, struct size condition,
                             struct ratio x, struct ratio y)
{
    if (size_has_data(condition) && !(size_is_moderate(x.top) && size_is_moderate(y.top)))
        return unknown;
    if (condition.open && x.bottom == 1 && y.bottom == 1 &&
        (size_has_data(condition) || !size_sub(x.top, y.top).open))
        return whole(size_add(y.top, size_mul(condition, size_sub(x.top, y.top))));
    int holds = at_most(evaluator, SIZE(1), condition);
    return holds < 0 ? unknown : holds ? x : y;
}

// Whether the other operand does not matter, and so needs no condition.
static bool settles(const struct node *node, struct ratio operand)
{
    return (node->op == SCALAR_AND || node->op == SCALAR_OR) && operand.bottom &&
           size_is(operand.top, node->op == SCALAR_OR);
}

static struct ratio pointwise_element(const struct evaluator *evaluator, const struct node *node,
                                      const struct ratio *const *inputs, int64_t at)
{
    for (int i = 0; i < node->input_count; i++)
        if (settles(node, inputs[i][at]))
            return inputs[i][at];
    struct ratio first = inputs[0][at];
    if (!first.bottom)
        return unknown;
    if (node->op == SCALAR_SELECT)
        return selected(evaluator, first.top, inputs[1][at], inputs[2][at]);
    if (node->input_count == 1)
        return held_as(evaluator, apply_unary(evaluator, node, first), node->dtype);
    if (!inputs[1][at].bottom)
        return unknown;
    bool is_float = dtype_is_float(node->inputs[0]->dtype);
    return held_as(evaluator, apply_binary(evaluator, node->op, is_float, first, inputs[1][at]),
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

static struct ratio total_of(const struct evaluator *evaluator, const struct node *node,
                             const struct ratio *elements)
{
    struct ratio total = typical_count(node) == 1 ? elements[0] : unknown;
    for (int64_t i = 1; total.bottom && i < typical_count(node->inputs[0]); i++)
        total = elements[i].bottom
                    ? held_as(evaluator,
                              apply_binary(evaluator, node->reduce.op, false, total, elements[i]),
                              node->dtype)
                    : unknown;
    return total;
}

static struct ratio element_of(const struct evaluator *evaluator, const struct node *node,
                               const struct ratio *const *inputs, int64_t at)
{
    switch (node->primitive) {
    case PRIM_SIZE:
        return whole(node->size);
    case PRIM_POINTWISE:
        return pointwise_element(evaluator, node, inputs, at);
    case PRIM_RESHAPE:
        return inputs[0][at];
    case PRIM_STRIDED:
    case PRIM_PAD:
    case PRIM_GATHER:
        return mapped_element(node, inputs, at);
    case PRIM_CONCAT:
        return joined_element(node, inputs, at);
    case PRIM_REDUCE:
        return total_of(evaluator, node, inputs[0]);
    default:
        return unknown;
    }
}

static const struct ratio *values_of(struct evaluator *evaluator, struct node *node, int depth);

static void fill_from_inputs(struct evaluator *evaluator, const struct node *node,
                             struct ratio *values, int depth)
{
    const struct ratio **inputs =
        arena_new(&evaluator->scratch, const struct ratio *, (size_t)node->input_count);
    for (int i = 0; i < node->input_count; i++)
        if (!(inputs[i] = values_of(evaluator, node->inputs[i], depth + 1)))
            return;
    for (int64_t at = 0; at < typical_count(node); at++)
        values[at] = element_of(evaluator, node, inputs, at);
}

static bool is_small(const struct node *node, int64_t most)
{
    return !node_count(node).open && typical_count(node) <= most;
}

// Whether the host can do its part, on what a run reads of its inputs. That shows more of how sizes
// relate, and may spare a launch.
static bool is_transparent(const struct node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (dtype_is_float(node->inputs[i]->dtype) ||
            !is_small(node->inputs[i],
                      node->primitive == PRIM_REDUCE ? LONGEST_TOTAL : MOST_ELEMENTS))
            return false;
    return node->primitive == PRIM_SIZE ||
           (node->primitive >= PRIM_POINTWISE && node->primitive <= PRIM_REDUCE);
}

static bool are_whole(const struct ratio *values, int64_t count)
{
    for (int64_t at = 0; at < count; at++)
        if (values[at].bottom != 1)
            return false;
    return true;
}

static void read_the_rest(struct evaluator *evaluator, struct node *node, struct ratio *values)
{
    const struct size *sizes = ir_read_sizes(evaluator->graph, node, evaluator->guess);
    for (int64_t at = 0; at < typical_count(node); at++)
        if (values[at].bottom != 1)
            values[at] = whole(sizes[at]);
}

static void fill_by_reading(struct evaluator *evaluator, struct node *node, struct ratio *values,
                            int depth)
{
    const struct size *known = known_elements(evaluator->graph, node);
    for (int64_t at = 0; known && at < typical_count(node); at++)
        values[at] = whole(known[at]);
    if (!known && is_transparent(node))
        fill_from_inputs(evaluator, node, values, depth);
    if (!are_whole(values, typical_count(node)))
        read_the_rest(evaluator, node, values);
}

// NULL unless the node is small.
static const struct ratio *values_of(struct evaluator *evaluator, struct node *node, int depth)
{
    if (!is_small(node, MOST_ELEMENTS) || depth > MOST_DEPTH)
        return NULL;
    struct ratio *values = table_get(&evaluator->values, &node->id, sizeof node->id);
    if (values)
        return values;
    values = arena_new(&evaluator->scratch, struct ratio, (size_t)typical_count(node) + 1);
    table_put(&evaluator->values, &node->id, sizeof node->id, values);
    const void *data = node->is_constant ? fold_value(evaluator->graph, node) : NULL;
    for (int64_t at = 0; data && at < typical_count(node); at++)
        values[at] = ratio_of_scalar(scalar_load(data, node->dtype, at), node->dtype);
    if (!node->is_constant && evaluator->guess)
        fill_by_reading(evaluator, node, values, depth);
    else if (!node->is_constant)
        fill_from_inputs(evaluator, node, values, depth);
    return values;
}

// NULL unless each element is a whole number.
static struct size *evaluate_with(struct evaluator evaluator, struct node *node)
{
    struct graph *graph = evaluator.graph;
    evaluator.values.arena = &evaluator.scratch;
    const struct ratio *values = values_of(&evaluator, node, 0);
    struct size *sizes =
        values ? arena_new(graph->arena, struct size, (size_t)typical_count(node) + 1) : NULL;
    for (int64_t at = 0; sizes && at < typical_count(node); at++)
        if (!values[at].bottom || !size_divides(values[at].bottom, values[at].top, &sizes[at]))
            sizes = NULL;
    arena_free(&evaluator.scratch);
    return sizes;
}

static struct size *evaluate(struct graph *graph, struct node *node, bool may_decide)
{
    return evaluate_with((struct evaluator){.graph = graph, .may_decide = may_decide}, node);
}

static struct node *joined_like(struct graph *graph, const struct node *model,
                                const struct size *sizes)
{
    node_list parts = {0};
    for (int64_t at = 0; at < typical_count(model); at++)
        list_push(graph->arena, &parts,
                  ir_reshape(graph, ir_size(graph, model->dtype, sizes[at]), EXTENTS(1)));
    return ir_reshape(graph, ir_concat(graph, parts.items, parts.count, 0), model->shape);
}

// A kernel gets its sizes as ints, and a float's zero could have a sign. Either answer is right at
// every size, so the example needs no condition.
static bool suits_a_kernel(struct size size, enum dtype dtype)
{
    if (size.open && llabs(size_example(size)) > INT32_MAX)
        return false;
    return !dtype_is_float(dtype) || size_least(size) >= 1;
}

struct node *as_joined_sizes(struct graph *graph, struct node *node)
{
    const struct size *sizes = evaluate(graph, node, false);
    for (int64_t at = 0; sizes && at < typical_count(node); at++)
        if (!suits_a_kernel(sizes[at], node->dtype))
            return node;
    return sizes ? joined_like(graph, node, sizes) : node;
}

struct node *size_remainders(struct graph *graph, const struct node *result, struct node *a,
                             struct node *b)
{
    if (!graph->sizes || result->is_constant)
        return NULL;
    struct size *sizes = evaluate(graph, ir_broadcast(graph, a, result->shape), false);
    const struct size *divisors =
        sizes ? evaluate(graph, ir_broadcast(graph, b, result->shape), false) : NULL;
    for (int64_t at = 0; divisors && at < typical_count(result); at++) {
        if (size_least(divisors[at]) < 1)
            return NULL;
        sizes[at] = size_mod(sizes[at], divisors[at]);
    }
    return divisors ? joined_like(graph, result, sizes) : NULL;
}

static void fix_all(const struct size *sizes, int count)
{
    for (int i = 0; i < count; i++)
        decide_value(sizes[i]);
}

void fix_sizes_of(struct graph *graph, struct node *node)
{
    struct arena scratch = {0};
    bool *is_reached = arena_new(&scratch, bool, (size_t)graph->nodes.count);
    is_reached[node->id] = true;
    for (int id = node->id; id >= 0; id--) {
        node = graph->nodes.items[id];
        if (!is_reached[id] || node->is_constant)
            continue;
        for (int i = 0; i < node->input_count; i++)
            is_reached[node->inputs[i]->id] = true;
        struct node_sizes own = node_sizes(node);
        fix_all(own.items, own.count);
    }
    arena_free(&scratch);
}

const struct size *known_elements(struct graph *graph, struct node *node)
{
    return evaluate(graph, node, true);
}

static const struct size *read_elements(struct graph *graph, struct node *node, int64_t guess)
{
    struct size count = node_count(node);
    if (count.open) {
        decide_value(count);
        return NULL;
    }
    if (count.literal > MOST_READ) {
        fail(graph->error, ERROR_LIMIT_EXCEEDED,
             "%" PRId64 " sizes depend on data, and the most is %d", count.literal, MOST_READ);
        return NULL;
    }
    node = dtype_is_float(node->dtype) ? ir_cast(graph, node, DTYPE_I64) : node;
    return count.literal > MOST_ELEMENTS
               ? ir_read_sizes(graph, node, guess)
               : evaluate_with(
                     (struct evaluator){.graph = graph, .may_decide = true, .guess = guess}, node);
}

const struct size *size_elements(struct graph *graph, struct node *node, enum size_kind kind)
{
    const struct size *sizes = known_elements(graph, node);
    if (!sizes && node_is_from_data(graph, node))
        return read_elements(graph, node,
                             kind == AS_OFFSETS        ? GUESSED_OFFSET
                             : typical_count(node) > 2 ? GUESSED_OF_MANY
                                                       : GUESSED_EXTENT);
    if (!sizes)
        fix_sizes_of(graph, node);
    return sizes;
}

const struct size *scalar_size(struct graph *graph, struct node *node)
{
    const struct size *size = known_elements(graph, node);
    return size || graph->error->code != ERROR_NONE ? size
                                                    : read_elements(graph, node, GUESSED_EXTENT);
}
