// The primitives that yield a selection.
#include "base/util.h"
#include "graph/host/primitives.h"
#include "graph/scalar.h"
#include "graph/selection.h"

#include <math.h>
#include <string.h>

static struct array empty_selection(const struct node *node)
{
    struct array selection = array_new(DTYPE_I32, node_shape(node));
    memset(selection.data, 0, (size_t)typical_count(node) * sizeof(int32_t));
    return selection;
}

static void select_position(const struct array *selection, int64_t position)
{
    int32_t *words = (int32_t *)selection->data;
    words[++words[0]] = (int32_t)position;
}

struct array host_compact(const struct node *node, const struct array *inputs)
{
    struct array selection = empty_selection(node);
    for (int64_t i = 0; i < inputs->shape.dims[0]; i++)
        if (scalar_load(inputs->data, inputs->dtype, i * inputs->strides[0]).integer)
            select_position(&selection, i);
    return selection;
}

static float element(const struct array *array, int64_t i, int64_t j, int64_t k)
{
    const int64_t *strides = array->strides;
    return (float)scalar_load(array->data, array->dtype,
                              i * strides[0] + j * strides[1] + k * strides[2])
        .real;
}

static union scalar only_element(const struct array *array)
{
    return scalar_load(array->data, array->dtype, 0);
}

struct box {
    float low[2], high[2];
};

static struct box box_at(const struct node *node, const struct array *boxes, int64_t batch,
                         int64_t number)
{
    struct box box;
    for (int axis = 0; axis < 2; axis++) {
        float a = element(boxes, batch, number, axis), b = element(boxes, batch, number, axis + 2);
        box.low[axis] = node->suppress.is_centred ? a - b / 2 : a >= b ? b : a;
        box.high[axis] = node->suppress.is_centred ? a + b / 2 : a >= b ? a : b;
    }
    return box;
}

static float area_of(struct box box)
{
    return (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
}

static bool overlaps(struct box a, struct box b, float most_overlap)
{
    struct box both;
    for (int axis = 0; axis < 2; axis++) {
        both.low[axis] = fmaxf(a.low[axis], b.low[axis]);
        both.high[axis] = fminf(a.high[axis], b.high[axis]);
        if (both.high[axis] <= both.low[axis])
            return false;
    }
    return area_of(both) / (area_of(a) + area_of(b) - area_of(both)) > most_overlap;
}

// `order` has the class's boxes, best first. Those that it keeps move to the front.
static void suppress_class(const struct node *node, const struct array *inputs, int64_t batch,
                           int64_t label, int32_t *order, const struct array *selection)
{
    const struct array *scores = &inputs[SUPPRESS_SCORES], *boxes = &inputs[SUPPRESS_BOXES];
    const int64_t *dims = scores->shape.dims;
    int64_t limit =
        min64(only_element(&inputs[SUPPRESS_LIMIT]).integer, node->suppress.most.literal);
    float most_overlap = (float)only_element(&inputs[SUPPRESS_OVERLAP]).real;
    for (int64_t i = 0, kept = 0; i < dims[2] && kept < limit; i++) {
        bool stays = node->input_count <= SUPPRESS_LEAST_SCORE ||
                     element(scores, batch, label, order[i]) >
                         only_element(&inputs[SUPPRESS_LEAST_SCORE]).real;
        struct box box = box_at(node, boxes, batch, order[i]);
        for (int64_t j = 0; stays && j < kept; j++)
            stays = !overlaps(box, box_at(node, boxes, batch, order[j]), most_overlap);
        if (stays) {
            select_position(selection, (batch * dims[1] + label) * dims[2] + order[i]);
            order[kept++] = order[i];
        }
    }
}

struct array host_suppress(const struct node *node, const struct array *inputs)
{
    const struct array *scores = &inputs[SUPPRESS_SCORES];
    const int64_t *dims = scores->shape.dims, *strides = scores->strides;
    struct array selection = empty_selection(node), order = array_new(DTYPE_I32, SHAPE(dims[2]));
    struct array lines = *scores;
    lines.shape = SHAPE(dims[0], dims[2], dims[1]);
    lines.strides[1] = strides[2];
    lines.strides[2] = strides[1];
    for (int64_t line = 0; line < dims[0] * dims[1]; line++) {
        rank_line(&lines, line, true, (int32_t *)order.data);
        suppress_class(node, inputs, line / dims[1], line % dims[1], (int32_t *)order.data,
                       &selection);
    }
    array_release(&order);
    return selection;
}
