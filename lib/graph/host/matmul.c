// Matrix products. Winograd's weight transforms come this way, so float32 has a vector path.
#include "base/util.h"
#include "graph/host/lanes.h"
#include "graph/host/primitives.h"
#include "graph/scalar.h"

// A panel of the right operand is copied, and then serves every row from the cache.
enum { STRIP = 16, PANEL = 32 * STRIP };

struct matrix {
    char *data;
    enum dtype dtype;
    int64_t rows, columns, row_step, column_step;
};

static struct matrix matrix_at(const struct array *array, int64_t batch)
{
    return (struct matrix){array_at(array, batch * array->strides[0]),
                           array->dtype,
                           array->shape.dims[1],
                           array->shape.dims[2],
                           array->strides[1],
                           array->strides[2]};
}

static union scalar element_at(const struct matrix *matrix, int64_t row, int64_t column)
{
    return scalar_load(matrix->data, matrix->dtype,
                       row * matrix->row_step + column * matrix->column_step);
}

static union scalar dot(const struct matrix *a, int64_t row, const struct matrix *b, int64_t column)
{
    union scalar total = scalar_identity(SCALAR_ADD, a->dtype);
    for (int64_t k = 0; k < a->columns; k++) {
        union scalar term =
            scalar_apply(SCALAR_MUL, a->dtype, element_at(a, row, k), element_at(b, k, column));
        total = scalar_apply(SCALAR_ADD, a->dtype, total, term);
    }
    return total;
}

static void multiply_any(const struct matrix *out, const struct matrix *a, const struct matrix *b)
{
    for (int64_t row = 0; row < out->rows; row++)
        for (int64_t column = 0; column < out->columns; column++)
            scalar_store(out->data, out->dtype, row * out->row_step + column,
                         dot(a, row, b, column));
}

static void multiply_row(float *out, const loose_float *a, int64_t a_step,
                         const struct array *panel)
{
    int64_t depth = panel->shape.dims[0], width = panel->shape.dims[1], column = 0;
    const float *b = (const float *)panel->data;
    for (; column + STRIP <= width; column += STRIP) {
        float4 sums[STRIP / 4] = {0};
        for (int64_t k = 0; k < depth; k++) {
            float4 factor = splat4(a[k * a_step]);
#pragma GCC unroll 4
            for (int64_t i = 0; i < STRIP / 4; i++)
                sums[i] += factor * *(const float4 *)(b + k * width + column + 4 * i);
        }
#pragma GCC unroll 4
        for (int64_t i = 0; i < STRIP / 4; i++)
            *(float4 *)(out + column + 4 * i) = sums[i];
    }
    for (; column < width; column++) {
        float sum = 0;
        for (int64_t k = 0; k < depth; k++)
            sum += a[k * a_step] * b[k * width + column];
        out[column] = sum;
    }
}

static void multiply_floats(const struct matrix *out, const struct matrix *a,
                            const struct matrix *b)
{
    for (int64_t column = 0; column < b->columns; column += PANEL) {
        struct array panel =
            array_new(DTYPE_F32, SHAPE(b->rows, min64(PANEL, b->columns - column)));
        array_copy(&panel, &(struct array){.dtype = DTYPE_F32,
                                           .shape = panel.shape,
                                           .strides = {b->row_step, b->column_step},
                                           .data = b->data + column * b->column_step *
                                                                 (int64_t)sizeof(float)});
        for (int64_t row = 0; row < a->rows; row++)
            multiply_row((float *)out->data + row * out->row_step + column,
                         (const loose_float *)a->data + row * a->row_step, a->column_step, &panel);
        array_release(&panel);
    }
}

static void multiply(const struct array *result, struct array a, struct array b)
{
    for (int64_t batch = 0; batch < a.shape.dims[0]; batch++) {
        struct matrix out = matrix_at(result, batch);
        struct matrix left = matrix_at(&a, batch), right = matrix_at(&b, batch);
        if (a.dtype == DTYPE_F32)
            multiply_floats(&out, &left, &right);
        else
            multiply_any(&out, &left, &right);
    }
}

static struct array transposed(struct array array)
{
    struct array view = array;
    for (int axis = 1; axis <= 2; axis++) {
        view.shape.dims[axis] = array.shape.dims[3 - axis];
        view.strides[axis] = array.strides[3 - axis];
    }
    return view;
}

// Vectors lie along the result's longer side.
static bool is_tall(const struct node *node)
{
    return node->shape.dims[1].literal > node->shape.dims[2].literal;
}

static void multiply_into(const struct node *node, const struct array *inputs,
                          const struct array *result)
{
    struct array a = array_cast(&inputs[0], result->dtype),
                 b = array_cast(&inputs[1], result->dtype);
    if (is_tall(node))
        multiply(result, transposed(b), transposed(a));
    else
        multiply(result, a, b);
    array_release(&a);
    array_release(&b);
}

struct array host_matmul(const struct node *node, const struct array *inputs)
{
    const struct shape shape = node_shape(node);
    const int64_t *dims = shape.dims;
    struct array result =
        array_new(working_dtype(node->dtype),
                  is_tall(node) ? SHAPE(dims[0], dims[2], dims[1]) : node_shape(node));
    multiply_into(node, inputs, &result);
    return is_tall(node) ? transposed(result) : result;
}

bool host_matmul_is_dense(const struct node *node, enum dtype dtype)
{
    return !is_tall(node) && dtype == working_dtype(node->dtype);
}

struct array host_matmul_in_place(const struct node *node, const struct array *inputs, void *out)
{
    struct array result = array_borrow(working_dtype(node->dtype), node_shape(node), out);
    multiply_into(node, inputs, &result);
    return result;
}
