// Leaves, and the primitives that move elements.
#include "graph/host/primitives.h"
#include "graph/scalar.h"

#include <string.h>

struct array host_literal(const struct node *node, const struct array *inputs)
{
    (void)inputs;
    struct array result = array_new(node->dtype, node_shape(node));
    scalar_store(result.data, result.dtype, 0, node->literal);
    return result;
}

struct array host_iota(const struct node *node, const struct array *inputs)
{
    (void)inputs;
    struct array result = array_new(node->dtype, node_shape(node));
    for (int64_t i = 0; i < node->shape.dims[0].literal; i++)
        scalar_store(result.data, result.dtype, i, (union scalar){.integer = i});
    return result;
}

struct array host_reshape(const struct node *node, const struct array *inputs)
{
    return array_reshape(inputs, node_shape(node));
}

struct array host_strided(const struct node *node, const struct array *inputs)
{
    const struct strided_map *map = &node->strided;
    struct array view = array_share(inputs);
    view.shape = node_shape(node);
    memset(view.strides, 0, sizeof view.strides);
    for (int axis = 0; axis < inputs->shape.rank; axis++) {
        view.data = array_at(&view, map->start[axis].literal * inputs->strides[axis]);
        if (map->from[axis] >= 0)
            view.strides[map->from[axis]] = map->step[axis] * inputs->strides[axis];
    }
    return view;
}

// Borrows from `array`.
static struct array section(struct array array, int axis, int64_t start, int64_t count)
{
    if (count)
        array.data = array_at(&array, start * array.strides[axis]);
    array.shape.dims[axis] = count;
    return array;
}

static void fill(struct array region, const struct array *value)
{
    array_copy(&region,
               &(struct array){.dtype = value->dtype, .shape = region.shape, .data = value->data});
}

// The node's dtype, unless an input is held in a wider one.
static enum dtype widest_dtype(const struct node *node, const struct array *inputs)
{
    for (int i = 0; i < node->input_count; i++)
        if (inputs[i].dtype != node->dtype)
            return inputs[i].dtype;
    return node->dtype;
}

struct array host_pad(const struct node *node, const struct array *inputs)
{
    struct array result = array_new(widest_dtype(node, inputs), node_shape(node)), inside = result;
    struct array value = array_cast(&inputs[1], result.dtype);
    for (int axis = 0; axis < node->shape.rank; axis++) {
        int64_t start = node->pad_before[axis].literal, end = start + inputs->shape.dims[axis];
        fill(section(inside, axis, 0, start), &value);
        fill(section(inside, axis, end, node->shape.dims[axis].literal - end), &value);
        inside = section(inside, axis, start, end - start);
    }
    array_copy(&inside, inputs);
    array_release(&value);
    return result;
}

struct array host_concat(const struct node *node, const struct array *inputs)
{
    struct array result = array_new(widest_dtype(node, inputs), node_shape(node));
    int64_t start = 0;
    for (int i = 0; i < node->input_count; i++) {
        int64_t count = inputs[i].shape.dims[node->concat_axis];
        struct array part = section(result, node->concat_axis, start, count);
        array_copy(&part, &inputs[i]);
        start += count;
    }
    return result;
}

struct gathering {
    // The result, the data as its carried axes alone reach it, then the indices.
    struct array arrays[MAX_WALKED];
    // Of the data's axis that each array of indices selects along.
    int64_t extents[MAX_WALKED], strides[MAX_WALKED];
};

enum { GATHER_RESULT, GATHER_DATA, GATHER_INDICES };

// NULL where an index is out of range.
static const char *find_element(const struct gathering *gathering, const struct walk *walk,
                                int64_t i)
{
    int64_t offset = walk_offset(walk, GATHER_DATA, i);
    for (int at = GATHER_INDICES; at < walk->count; at++) {
        const struct array *indices = &gathering->arrays[at];
        int64_t index =
            scalar_load(indices->data, indices->dtype, walk_offset(walk, at, i)).integer;
        if (index < 0 || index >= gathering->extents[at])
            return NULL;
        offset += index * gathering->strides[at];
    }
    return array_at(&gathering->arrays[GATHER_DATA], offset);
}

static void gather_row(const struct gathering *gathering, const struct walk *walk)
{
    static const int64_t zero;
    const struct array *result = &gathering->arrays[GATHER_RESULT];
    size_t size = dtype_size(result->dtype);
    for (int64_t i = 0; i < walk_length(walk); i++) {
        const void *element = find_element(gathering, walk, i);
        memcpy(array_at(result, walk_offset(walk, GATHER_RESULT, i)), element ? element : &zero,
               size);
    }
}

struct array host_gather(const struct node *node, const struct array *inputs)
{
    struct gathering gathering = {
        .arrays = {
            array_new(inputs->dtype, node_shape(node)),
            {.dtype = inputs->dtype, .shape = node_shape(node), .data = inputs->data},
        }};
    int count = GATHER_INDICES;
    for (int axis = 0; axis < inputs->shape.rank; axis++) {
        if (node->gather.from[axis] >= 0) {
            gathering.arrays[GATHER_DATA].strides[node->gather.from[axis]] += inputs->strides[axis];
            continue;
        }
        gathering.arrays[count] = inputs[1 + count - GATHER_INDICES];
        gathering.extents[count] = inputs->shape.dims[axis];
        gathering.strides[count++] = inputs->strides[axis];
    }
    struct walk walk;
    walk_start(&walk, gathering.arrays, count);
    do
        gather_row(&gathering, &walk);
    while (walk_next(&walk, 1));
    return gathering.arrays[GATHER_RESULT];
}

static void update_row(const struct node *node, struct array row, struct array update)
{
    for (int64_t i = 0; i < row.shape.dims[1]; i++) {
        union scalar value = scalar_load(update.data, update.dtype, i * update.strides[1]);
        if (node->scatter.combines)
            value = scalar_apply(node->scatter.op, row.dtype, scalar_load(row.data, row.dtype, i),
                                 value);
        scalar_store(row.data, row.dtype, i, value);
    }
}

struct array host_scatter(const struct node *node, const struct array *inputs)
{
    const struct array *rows = &inputs[1];
    struct array result = array_new(working_dtype(node->dtype), node_shape(node));
    array_copy(&result, inputs);
    for (int64_t i = 0; i < rows->shape.dims[0]; i++) {
        int64_t row = scalar_load(rows->data, rows->dtype, i * rows->strides[0]).integer;
        if (row >= 0 && row < node->shape.dims[0].literal)
            update_row(node, section(result, 0, row, 1), section(inputs[2], 0, i, 1));
    }
    return result;
}
