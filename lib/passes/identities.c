#include "passes/identities.h"

#include "graph/build.h"
#include "graph/query.h"

#include <math.h>

// Whether `x op operand` is x for every x. Adding +0 would turn -0 into +0.
static bool is_neutral(enum scalar_op op, const struct node *operand)
{
    switch (op) {
    case SCALAR_ADD:
        return node_is_number(operand, dtype_is_float(operand->dtype) ? -0.0 : 0.0);
    case SCALAR_SUB:
    case SCALAR_OR:
    case SCALAR_XOR:
    case SCALAR_BIT_OR:
    case SCALAR_BIT_XOR:
        return node_is_number(operand, 0);
    case SCALAR_MUL:
    case SCALAR_DIV:
    case SCALAR_POW:
    case SCALAR_AND:
        return node_is_number(operand, 1);
    case SCALAR_MIN:
        return node_is_number(operand, INFINITY);
    case SCALAR_MAX:
        return node_is_number(operand, -INFINITY);
    default:
        return false;
    }
}

// Products are quicker than a device's pow, and no less accurate.
static struct node *simpler_power(struct graph *graph, struct node *node)
{
    struct node *x = node->inputs[0];
    if (node_is_number(node->inputs[1], 2))
        return ir_binary(graph, SCALAR_MUL, x, x);
    if (node_is_number(node->inputs[1], 3))
        return ir_binary(graph, SCALAR_MUL, ir_binary(graph, SCALAR_MUL, x, x), x);
    return node;
}

// A power of two has an exact reciprocal; within this range it is a normal number in any float.
static struct node *simpler_quotient(struct graph *graph, struct node *node)
{
    enum { LARGEST_EXPONENT = 13 };
    const struct node *divisor = node_literal(node->inputs[1]);
    int exponent = 0;
    if (!divisor || !dtype_is_float(node->dtype) ||
        fabs(frexp(divisor->literal.real, &exponent)) != 0.5 || exponent > LARGEST_EXPONENT ||
        exponent < -LARGEST_EXPONENT)
        return node;
    return ir_binary(graph, SCALAR_MUL, node->inputs[0],
                     ir_real(graph, node->dtype, 1 / divisor->literal.real));
}

static struct node *simpler_binary(struct graph *graph, struct node *node)
{
    enum scalar_op op = node->op;
    if (is_neutral(op, node->inputs[1]))
        return node->inputs[0];
    if (op == SCALAR_POW)
        return simpler_power(graph, node);
    if (op == SCALAR_DIV)
        return simpler_quotient(graph, node);
    return op != SCALAR_SUB && is_neutral(op, node->inputs[0]) ? node->inputs[1] : node;
}

// GELU's erf(x / sqrt(2)). Unlike a rounding, erf makes nothing of the last place that this moves.
static struct node *simpler_erf(struct graph *graph, struct node *node)
{
    const struct node *quotient = node->inputs[0];
    if (quotient->primitive != PRIM_POINTWISE || quotient->op != SCALAR_DIV ||
        node->dtype != DTYPE_F32)
        return node;
    const struct node *divisor = node_literal(quotient->inputs[1]);
    if (!divisor || !(divisor->literal.real > 1 && divisor->literal.real < 2))
        return node;
    struct node *factor = ir_real(graph, node->dtype, 1 / divisor->literal.real);
    return ir_unary(graph, SCALAR_ERF, ir_binary(graph, SCALAR_MUL, quotient->inputs[0], factor));
}

static struct node *simpler_pointwise(struct graph *graph, struct node *node)
{
    struct node *first = node->inputs[0];
    if (node->op == SCALAR_SELECT) {
        const struct node *test = node_literal(first);
        return test ? node->inputs[test->literal.integer ? 1 : 2] : node;
    }
    if (node->input_count == 2)
        return simpler_binary(graph, node);
    if (node->op == SCALAR_ERF)
        return simpler_erf(graph, node);
    bool undoes_itself = node->op == SCALAR_NEG || node->op == SCALAR_NOT;
    return undoes_itself && first->primitive == PRIM_POINTWISE && first->op == node->op
               ? first->inputs[0]
               : node;
}

// Other rules can leave one view on another.
static struct node *simpler_view(struct graph *graph, struct node *node)
{
    struct node *x = node->inputs[0];
    if (x->primitive != PRIM_RESHAPE && x->primitive != PRIM_STRIDED)
        return node;
    if (node->primitive == PRIM_RESHAPE)
        return ir_reshape(graph, x, node->shape);
    return ir_strided(graph, x, node->shape, &node->strided);
}

static struct node *simpler_gather(struct graph *graph, struct node *node)
{
    struct node *data = node->inputs[0], *const *indices = node->inputs + 1;
    struct strided_map map = {0};
    unsigned named = 0;
    for (int axis = 0; axis < data->shape.rank; axis++) {
        int from = node->gather.from[axis];
        map.from[axis] = from;
        if (from >= 0) {
            if (named >> from & 1) // a diagonal
                return node;
            named |= 1U << from;
            map.step[axis] = 1;
            continue;
        }
        const struct node *index = node_literal(*indices++);
        if (!index)
            return node;
        map.start[axis] = SIZE(index->literal.integer);
        if (index->literal.integer < 0 || size_at_most(data->shape.dims[axis], map.start[axis]))
            return ir_zeros(graph, node->dtype, node->shape);
        if (!size_below(map.start[axis], data->shape.dims[axis]))
            return node;
    }
    return ir_strided(graph, data, node->shape, &map);
}

// A convolution's input, as a view of `shape` on a pad.
struct padded_image {
    struct node *pad;
    struct extents shape;
    struct strided_map map;
};

static struct padded_image as_padded_image(struct node *x)
{
    struct padded_image image = {.pad = x, .shape = x->shape};
    if (node_as_strided(x, &image.map))
        image.pad = x->inputs[0];
    else
        map_between_unit_axes(&x->shape, &x->shape, &image.map);
    if (image.pad->primitive != PRIM_PAD || !node_is_number(image.pad->inputs[1], 0))
        image.pad = NULL;
    return image;
}

// Fails unless the pad leaves this axis alone, or all of it becomes the height or the width.
static bool move_padding(struct padded_image *image, int axis, struct window *window)
{
    struct size padded = image->pad->shape.dims[axis],
                bare = image->pad->inputs[0]->shape.dims[axis];
    int to = image->map.from[axis];
    if (size_is(padded, bare))
        return true;
    if ((to != 1 && to != 2) || image->map.step[axis] != 1 ||
        !size_is(image->shape.dims[to], padded))
        return false;
    struct size before = image->pad->pad_before[axis],
                after = size_sub(size_sub(padded, bare), before);
    window->pad_before[to - 1] = size_add(window->pad_before[to - 1], before);
    window->pad_after[to - 1] = size_add(window->pad_after[to - 1], after);
    image->shape.dims[to] = bare;
    return true;
}

static struct node *simpler_conv(struct graph *graph, struct node *node)
{
    struct padded_image image = as_padded_image(node->inputs[0]);
    if (!image.pad)
        return node;
    struct window window = node->conv.window;
    for (int axis = 0; axis < image.pad->shape.rank; axis++)
        if (!move_padding(&image, axis, &window))
            return node;
    struct node *x = ir_strided(graph, image.pad->inputs[0], image.shape, &image.map);
    return ir_conv(graph, x, node->inputs[1], &window, node->conv.groups, node->conv.method);
}

// Whole rows that are zeroed before a product can as well be after it. ONNX's Attention does that
// to the rows that are all masked, between its softmax and its values, where it would hide the
// pattern.
static struct node *simpler_product(struct graph *graph, struct node *node)
{
    struct node *left = node->inputs[0];
    struct node *rows = left->primitive == PRIM_RESHAPE ? left->inputs[0] : left;
    int last = rows->shape.rank - 1;
    if (rows->primitive != PRIM_POINTWISE || rows->op != SCALAR_SELECT || rows->users != 1 ||
        !node_is_number(rows->inputs[1], 0) || last < 0 ||
        !size_is(rows->shape.dims[last], left->shape.dims[2]) ||
        node_varying_axes(rows->inputs[0]) >> last & 1)
        return node;
    struct node *test = ir_reshape(graph, ir_slice(graph, rows->inputs[0], last, 0, 1, 1),
                                   EXTENTS(left->shape.dims[0], left->shape.dims[1], 1));
    struct node *product =
        ir_matmul(graph, ir_reshape(graph, rows->inputs[2], left->shape), node->inputs[1]);
    return ir_select(graph, test, ir_integer(graph, node->dtype, 0), product);
}

// Constant matrices that are broadcast over a batch would be packed once for each item of it. So
// the batch joins the rows.
static struct node *product_of_one_stack(struct graph *graph, struct node *node)
{
    struct node *right = node->inputs[1];
    if (node->is_constant || !node_shows_constant(right) || right->primitive != PRIM_RESHAPE)
        return node;
    struct node *stack = right->inputs[0];
    unsigned varying = node_varying_axes(stack);
    for (int axis = 0; stack && axis < stack->shape.rank - 2 && !(varying >> axis & 1); axis++)
        stack = ir_slice(graph, stack, axis, 0, 1, 1);
    const struct size *dims = node->shape.dims, depth = right->shape.dims[1];
    struct size repeats, count;
    if (!stack || !size_divides(node_count(stack), node_count(right), &repeats) ||
        size_is(repeats, 1) || !size_divides(repeats, dims[0], &count))
        return node;
    const int swap[] = {1, 0, 2, 3};
    struct node *left = ir_reshape(graph, node->inputs[0], EXTENTS(repeats, count, dims[1], depth));
    left = ir_reshape(graph, ir_transpose(graph, left, swap),
                      EXTENTS(count, size_mul(repeats, dims[1]), depth));
    struct node *y =
        ir_matmul(graph, left, ir_reshape(graph, stack, EXTENTS(count, depth, dims[2])));
    y = ir_reshape(graph, y, EXTENTS(count, repeats, dims[1], dims[2]));
    return ir_reshape(graph, ir_transpose(graph, y, swap), node->shape);
}

struct node *simpler_node(struct graph *graph, struct node *node)
{
    if (node->encoding.kind != ENCODING_NONE)
        return node;
    switch (node->primitive) {
    case PRIM_POINTWISE:
        return simpler_pointwise(graph, node);
    case PRIM_RESHAPE:
    case PRIM_STRIDED:
        return simpler_view(graph, node);
    case PRIM_GATHER:
        return simpler_gather(graph, node);
    case PRIM_CONV:
        return simpler_conv(graph, node);
    case PRIM_MATMUL: {
        if (node->is_fourier)
            return node;
        if (size_is(node->inputs[0]->shape.dims[2], 1)) // as a rotary embedding's angles are
            return ir_binary(graph, SCALAR_MUL, node->inputs[0], node->inputs[1]);
        struct node *simpler = simpler_product(graph, node);
        return simpler == node ? product_of_one_stack(graph, node) : simpler;
    }
    default:
        return node;
    }
}

// Whether the view's output axis steps along its input's axis by `step`, as far as it goes.
static bool runs_along(const struct node *view, int axis, int input_axis, int64_t step)
{
    if (size_is(view->shape.dims[axis], 1))
        return view->strided.from[input_axis] == -1;
    return view->strided.from[input_axis] == axis && view->strided.step[input_axis] == step;
}

// Whether `b` goes on along `axis` from where `a` ends. If so, `map` covers both.
static bool continues(const struct node *a, const struct node *b, int axis, struct strided_map *map)
{
    if (a->primitive != PRIM_STRIDED || b->primitive != PRIM_STRIDED ||
        a->inputs[0] != b->inputs[0])
        return false;
    *map = a->strided;
    int moved = 0;
    for (int d = 0; d < a->inputs[0]->shape.rank; d++) {
        struct size distance = size_sub(b->strided.start[d], map->start[d]), step;
        if (size_is(distance, 0)) {
            if (map->from[d] == axis || map->from[d] != b->strided.from[d] ||
                map->step[d] != b->strided.step[d])
                return false;
            continue;
        }
        if (!size_divides(a->shape.dims[axis], distance, &step) || step.open ||
            !runs_along(a, axis, d, step.literal) || !runs_along(b, axis, d, step.literal))
            return false;
        map->from[d] = axis;
        map->step[d] = step.literal;
        moved++;
    }
    return moved == 1;
}

struct node *simpler_concat(struct graph *graph, struct node *concat, node_list parts)
{
    int axis = concat->concat_axis, count = 0;
    list_each (part, &parts) {
        struct strided_map map;
        struct node *last = count ? parts.items[count - 1] : NULL;
        if (last && continues(last, *part, axis, &map)) {
            struct extents shape = last->shape;
            shape.dims[axis] = size_add(shape.dims[axis], (*part)->shape.dims[axis]);
            parts.items[count - 1] = ir_strided(graph, last->inputs[0], shape, &map);
        } else {
            parts.items[count++] = *part;
        }
    }
    if (count == parts.count && count == concat->input_count)
        return concat;
    return ir_concat(graph, parts.items, count, axis);
}
