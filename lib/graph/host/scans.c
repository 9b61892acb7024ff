// Primitives that pass along axes: reductions, running sums and rankings.
#include "graph/host/primitives.h"
#include "graph/scalar.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Each quantised layer sums all its weights.
static void add_integers(union scalar *totals, const struct array *input, const struct walk *walk)
{
    for (int64_t i = 0; i < walk_length(walk); i++) {
        int32_t term;
        memcpy(&term, input->data + 4 * walk_offset(walk, 0, i), sizeof term);
        totals[walk_offset(walk, 1, i)].integer += term;
    }
}

static void reduce_row(enum scalar_op op, union scalar *totals, const struct array *input,
                       const struct walk *walk)
{
    if (op == SCALAR_ADD && input->dtype == DTYPE_I32) {
        add_integers(totals, input, walk);
        return;
    }
    for (int64_t i = 0; i < walk_length(walk); i++) {
        union scalar *total = &totals[walk_offset(walk, 1, i)];
        *total = scalar_apply(op, input->dtype, *total,
                              scalar_load(input->data, input->dtype, walk_offset(walk, 0, i)));
    }
}

struct array host_reduce(const struct node *node, const struct array *inputs)
{
    // Either dtype has the layout of a union scalar.
    struct array wide =
        array_new(dtype_is_float(node->dtype) ? DTYPE_F64 : DTYPE_I64, node_shape(node));
    union scalar *totals = (union scalar *)wide.data;
    for (int64_t i = 0, count = typical_count(node); i < count; i++)
        totals[i] = scalar_identity(node->reduce.op, node->dtype);
    struct array arrays[] = {*inputs, wide};
    for (int axis = 0; axis < node->shape.rank; axis++)
        if (node->reduce.axes >> axis & 1)
            arrays[1].strides[axis] = 0;
    struct walk walk;
    walk_start(&walk, arrays, 2);
    do
        reduce_row(node->reduce.op, totals, inputs, &walk);
    while (walk_next(&walk, 1));
    struct array result = array_dense(&wide, working_dtype(node->dtype));
    array_release(&wide);
    return result;
}

// The elements along the middle axis of an array of rank 3.
struct line {
    char *data;
    enum dtype dtype;
    int64_t length, step;
};

static struct line line_at(const struct array *array, int64_t number)
{
    int64_t outer = number / array->shape.dims[2], inner = number % array->shape.dims[2];
    char *first = array_at(array, outer * array->strides[0] + inner * array->strides[2]);
    return (struct line){first, array->dtype, array->shape.dims[1], array->strides[1]};
}

static union scalar line_get(const struct line *line, int64_t i)
{
    return scalar_load(line->data, line->dtype, i * line->step);
}

struct array host_cumsum(const struct node *node, const struct array *inputs)
{
    struct array result = array_new(working_dtype(node->dtype), node_shape(node));
    for (int64_t number = 0; number < node->shape.dims[0].literal * node->shape.dims[2].literal;
         number++) {
        struct line in = line_at(inputs, number), out = line_at(&result, number);
        union scalar total = scalar_identity(SCALAR_ADD, in.dtype);
        for (int64_t i = 0; i < in.length; i++) {
            total = scalar_apply(SCALAR_ADD, in.dtype, total, line_get(&in, i));
            scalar_store(out.data, out.dtype, i * out.step, total);
        }
    }
    return result;
}

struct ranking {
    struct line line;
    bool largest;
};

static int compare_values(enum dtype dtype, union scalar a, union scalar b)
{
    if (!dtype_is_float(dtype))
        return (a.integer > b.integer) - (a.integer < b.integer);
    if (isnan(a.real) || isnan(b.real))
        return !isnan(b.real) - !isnan(a.real);
    return (a.real > b.real) - (a.real < b.real);
}

static int compare_positions(const void *first, const void *second, void *context)
{
    const struct ranking *ranking = context;
    int32_t a = *(const int32_t *)first, b = *(const int32_t *)second;
    int order = compare_values(ranking->line.dtype, line_get(&ranking->line, a),
                               line_get(&ranking->line, b));
    if (order == 0)
        return a - b;
    return ranking->largest ? -order : order;
}

void rank_line(const struct array *array, int64_t number, bool largest, int32_t *positions)
{
    struct ranking ranking = {line_at(array, number), largest};
    for (int32_t i = 0; i < ranking.line.length; i++)
        positions[i] = i;
    qsort_r(positions, (size_t)ranking.line.length, sizeof *positions, compare_positions, &ranking);
}

struct array host_topk(const struct node *node, const struct array *inputs)
{
    struct array result = array_new(DTYPE_I32, node_shape(node));
    struct array scratch = array_new(DTYPE_I32, SHAPE(inputs->shape.dims[1]));
    int32_t *positions = (int32_t *)scratch.data;
    for (int64_t number = 0; number < node->shape.dims[0].literal * node->shape.dims[2].literal;
         number++) {
        rank_line(inputs, number, node->topk_largest, positions);
        struct line out = line_at(&result, number);
        for (int64_t i = 0; i < out.length; i++)
            ((int32_t *)out.data)[i * out.step] = positions[i];
    }
    array_release(&scratch);
    return result;
}
