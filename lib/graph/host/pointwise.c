#include "graph/host/lanes.h"
#include "graph/host/primitives.h"
#include "graph/scalar.h"

// In `arrays`, the result comes before the operands.
enum { RESULT, FIRST, SECOND, THIRD };

struct float_row {
    loose_float *out;
    const loose_float *a, *b;
    int64_t a_step, b_step, length;
};

static inline float4 load4(const loose_float *row, int64_t step, int64_t i)
{
    if (step == 1)
        return *(const float4 *)(row + i);
    if (step == 0)
        return splat4(*row);
    return (float4){row[i * step], row[(i + 1) * step], row[(i + 2) * step], row[(i + 3) * step]};
}

static inline float4 arithmetic(enum scalar_op op, float4 a, float4 b)
{
    if (op == SCALAR_MUL)
        return a * b;
    if (op == SCALAR_ADD)
        return a + b;
    return op == SCALAR_SUB ? a - b : a / b;
}

static void arithmetic_row(enum scalar_op op, struct float_row row)
{
    int64_t i = 0;
    for (; i + 4 <= row.length; i += 4)
        *(float4 *)(row.out + i) =
            arithmetic(op, load4(row.a, row.a_step, i), load4(row.b, row.b_step, i));
    for (; i < row.length; i++)
        row.out[i] =
            arithmetic(op, splat4(row.a[i * row.a_step]), splat4(row.b[i * row.b_step]))[0];
}

static void compute_arithmetic(enum scalar_op op, const struct array *arrays, struct walk *walk)
{
    do {
        struct float_row row = {
            .out = (loose_float *)arrays[RESULT].data + walk->offsets[RESULT],
            .a = (const loose_float *)arrays[FIRST].data + walk->offsets[FIRST],
            .b = (const loose_float *)arrays[SECOND].data + walk->offsets[SECOND],
            .a_step = walk_step(walk, FIRST),
            .b_step = walk_step(walk, SECOND),
            .length = walk_length(walk),
        };
        arithmetic_row(op, row);
    } while (walk_next(walk, 1));
}

static union scalar compute_element(enum scalar_op op, const struct array *arrays,
                                    const struct walk *walk, int64_t i)
{
    union scalar values[THIRD + 1] = {0};
    for (int at = FIRST; at < walk->count; at++)
        values[at] = scalar_load(arrays[at].data, arrays[at].dtype, walk_offset(walk, at, i));
    return scalar_evaluate(op, arrays[FIRST].dtype, arrays[RESULT].dtype, values + FIRST);
}

static void compute_any(enum scalar_op op, const struct array *arrays, struct walk *walk)
{
    do
        for (int64_t i = 0; i < walk_length(walk); i++)
            scalar_store(arrays[RESULT].data, arrays[RESULT].dtype, walk_offset(walk, RESULT, i),
                         compute_element(op, arrays, walk, i));
    while (walk_next(walk, 1));
}

struct array host_pointwise(const struct node *node, const struct array *inputs)
{
    if (node->op == SCALAR_CAST)
        return array_cast(inputs, node->dtype);
    struct array arrays[THIRD + 1] = {array_new(working_dtype(node->dtype), node_shape(node))};
    for (int i = 0; i < node->input_count; i++)
        arrays[FIRST + i] = array_cast(&inputs[i], working_dtype(inputs[i].dtype));
    struct walk walk;
    walk_start(&walk, arrays, FIRST + node->input_count);
    if (arrays[RESULT].dtype == DTYPE_F32 && node->op >= SCALAR_ADD && node->op <= SCALAR_DIV)
        compute_arithmetic(node->op, arrays, &walk);
    else
        compute_any(node->op, arrays, &walk);
    for (int i = 0; i < node->input_count; i++)
        array_release(&arrays[FIRST + i]);
    return arrays[RESULT];
}
