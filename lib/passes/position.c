#include "passes/position.h"

#include <string.h>

struct order order_row_major(void)
{
    struct order order;
    for (int axis = 0; axis < MAX_RANK; axis++)
        order.axes[axis] = axis;
    return order;
}

struct strides strides_in_order(const struct extents *shape, const struct order *order)
{
    struct strides strides = {0};
    struct size stride = SIZE(1);
    for (int i = shape->rank - 1; i >= 0; i--) {
        strides.of[order->axes[i]] = stride;
        stride = size_mul(stride, shape->dims[order->axes[i]]);
    }
    return strides;
}

bool is_affine_view(const struct node *node)
{
    return node->primitive == PRIM_RESHAPE || node->primitive == PRIM_STRIDED;
}

bool is_one_to_one_view(const struct node *node)
{
    if (node->primitive != PRIM_STRIDED)
        return node->primitive == PRIM_RESHAPE;
    const struct extents *input = &node->inputs[0]->shape;
    for (int axis = 0; axis < input->rank; axis++) {
        int from = node->strided.from[axis];
        if (!size_is(input->dims[axis], 1) && (from < 0 || node->strided.step[axis] != 1 ||
                                               !size_is(node->shape.dims[from], input->dims[axis])))
            return false;
    }
    return size_is(node_count(node), extents_count(input));
}

struct position position_of_variables(struct index_context *context, const struct extents *shape)
{
    struct position position = {{0}};
    for (int axis = 0; axis < shape->rank; axis++)
        position.at[axis] = index_variable(context, "", shape->dims[axis], 1U << axis);
    return position;
}

bool position_equal(const struct position *a, const struct position *b, int rank)
{
    for (int axis = 0; axis < rank; axis++)
        if (a->at[axis] != b->at[axis])
            return false;
    return true;
}

void position_unflatten(struct index_context *context, const struct index *flat,
                        const struct extents *shape, const struct order *order, unsigned axes,
                        struct position *position)
{
    for (int i = shape->rank - 1; i >= 0; i--) {
        int axis = order->axes[i];
        if (axes >> axis & 1) {
            position->at[axis] = index_remainder(context, flat, shape->dims[axis]);
            flat = index_quotient(context, flat, shape->dims[axis]);
        }
    }
}

// Each run of axes that holds the same elements on both sides is flattened by itself, which keeps
// the other axes' indices as they are.
struct position position_reshaped(struct index_context *context, const struct position *position,
                                  const struct extents *from, const struct extents *to)
{
    struct position reshaped = {{0}};
    struct order order = order_row_major();
    for (int i = from->rank - 1, j = to->rank - 1; j >= 0;) {
        struct strides strides = {0};
        struct size taken = SIZE(1), given = to->dims[j];
        unsigned axes = 1U << j--;
        while (!size_is(taken, given)) {
            if (j < 0 || (i >= 0 && size_divides(taken, given, NULL))) {
                strides.of[i] = taken;
                taken = size_mul(taken, from->dims[i--]);
            } else {
                given = size_mul(given, to->dims[j]);
                axes |= 1U << j--;
            }
        }
        const struct index *flat = index_dot(context, position, strides.of, from->rank);
        position_unflatten(context, flat, to, &order, axes, &reshaped);
    }
    return reshaped;
}

struct position position_in_input(struct index_context *context, const struct node *view,
                                  const struct position *position)
{
    const struct extents *input = &view->inputs[0]->shape;
    if (view->primitive == PRIM_RESHAPE)
        return position_reshaped(context, position, &view->shape, input);
    const struct strided_map *map = &view->strided;
    struct position source = {{0}};
    for (int axis = 0; axis < input->rank; axis++) {
        source.at[axis] = index_constant(context, map->start[axis]);
        if (map->from[axis] >= 0)
            source.at[axis] =
                index_add(context, source.at[axis], map->step[axis], position->at[map->from[axis]]);
    }
    return source;
}

struct position position_in_view(struct index_context *context, const struct node *view,
                                 const struct position *position)
{
    const struct extents *input = &view->inputs[0]->shape;
    if (view->primitive == PRIM_RESHAPE)
        return position_reshaped(context, position, input, &view->shape);
    struct position shown = {{0}};
    for (int axis = 0; axis < view->shape.rank; axis++)
        shown.at[axis] = index_constant(context, 0);
    for (int axis = 0; axis < input->rank; axis++)
        if (!size_is(input->dims[axis], 1))
            shown.at[view->strided.from[axis]] = position->at[axis];
    return shown;
}
