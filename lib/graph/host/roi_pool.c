// PRIM_ROI_POOL on the host.
#include "graph/host/primitives.h"
#include "graph/scalar.h"

#include <math.h>

struct run {
    double origin, step, count;
};

// The two pixels that a sample lies between, and their weights.
struct pair {
    bool is_inside;
    int64_t pixels[2];
    double weights[2];
};

struct bin {
    struct run rows, columns;
    int64_t image;
};

static double element(const struct array *array, int64_t offset)
{
    return scalar_load(array->data, array->dtype, offset).real;
}

static struct run run_at(const struct array *runs, int64_t box, int64_t bin)
{
    int64_t first = box * runs->strides[0] + bin * runs->strides[1], step = runs->strides[2];
    return (struct run){element(runs, first), element(runs, first + step),
                        element(runs, first + 2 * step)};
}

static struct pair pair_at(struct run run, int64_t sample, int64_t extent)
{
    double at = run.origin + ((double)sample + 0.5) * run.step;
    if (!(at >= -1 && at <= (double)extent))
        return (struct pair){0};
    at = fmin(fmax(at, 0), (double)(extent - 1));
    int64_t low = (int64_t)at;
    double rest = at - (double)low;
    return (struct pair){true, {low, low + (low < extent - 1)}, {1 - rest, rest}};
}

static union scalar pool_bin(enum scalar_op op, const struct array *x, const struct bin *bin,
                             int64_t channel)
{
    bool has_image = bin->image >= 0 && bin->image < x->shape.dims[0];
    int64_t plane = bin->image * x->strides[0] + channel * x->strides[3];
    union scalar total = scalar_identity(op, DTYPE_F64);
    for (int64_t i = 0; (double)i < bin->rows.count; i++)
        for (int64_t j = 0; (double)j < bin->columns.count; j++) {
            struct pair row = pair_at(bin->rows, i, x->shape.dims[1]);
            struct pair column = pair_at(bin->columns, j, x->shape.dims[2]);
            for (int corner = 0; corner < 4; corner++) {
                union scalar term = {.real = 0};
                if (has_image && row.is_inside && column.is_inside)
                    term.real = row.weights[corner / 2] * column.weights[corner % 2] *
                                element(x, plane + row.pixels[corner / 2] * x->strides[1] +
                                               column.pixels[corner % 2] * x->strides[2]);
                total = scalar_apply(op, DTYPE_F64, total, term);
            }
        }
    return total;
}

struct array host_roi_pool(const struct node *node, const struct array *inputs)
{
    struct array result = array_new(node->dtype, node_shape(node));
    const int64_t *dims = result.shape.dims;
    for (int64_t at = 0; at < dims[0] * dims[1] * dims[2]; at++) {
        int64_t box = at / dims[2] / dims[1];
        struct bin bin = {
            run_at(&inputs[2], box, at / dims[2] % dims[1]), run_at(&inputs[3], box, at % dims[2]),
            scalar_load(inputs[1].data, inputs[1].dtype, box * inputs[1].strides[0]).integer};
        for (int64_t channel = 0; channel < dims[3]; channel++)
            scalar_store(result.data, result.dtype, at * dims[3] + channel,
                         pool_bin(node->op, inputs, &bin, channel));
    }
    return result;
}
