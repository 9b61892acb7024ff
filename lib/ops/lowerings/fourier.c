// A short transform is one product. A long one is split into short ones, as Cooley and Tukey's is,
// and a long prime or an open length becomes a convolution of a convenient length, as Bluestein's.
//
// Between the steps a signal is *planar*: [rows, real or imaginary, samples].
#include "ops/lowerings/fourier.h"

#include <math.h>

// Multiplications for each sample, up to which one product beats several and the passes between
// them. That takes in a real signal of 512 samples.
enum { MOST_DIRECT_WORK = 520 };
enum { MOST_RADIX = 64, LEAST_OPEN_PERIOD = 128 };

static struct node *planar_transform(struct call *call, struct node *z, struct transform transform);

static struct node *counting(struct graph *graph, struct size count, int axis, int rank)
{
    return ir_cast(graph, along_axis(graph, ir_iota(graph, count), axis, rank), DTYPE_I64);
}

struct phasor {
    struct node *cos, *sin;
};

// Of the angle `sign * steps / period` turns. Whole turns are dropped in integers, and quarter
// turns come out exact.
static struct phasor phasor_of(struct call *call, struct node *steps, struct size period, int sign)
{
    struct graph *graph = call->graph;
    enum dtype dtype = period.open ? call->dtype : DTYPE_F64;
    steps = FORMULA(call, "rem(steps + period / 2, period) - period / 2", {"steps", steps},
                    {"period", ir_size(graph, DTYPE_I64, period)});
    struct node *angle =
        FORMULA(call, "steps / period * turn", {"steps", ir_cast(graph, steps, dtype)},
                {"period", ir_size(graph, dtype, period)},
                {"turn", ir_real(graph, dtype, sign * 2 * M_PI)});
    struct term quarter = {"is_quarter",
                           FORMULA(call, "rem(4 * steps, period) == 0", {"steps", steps},
                                   {"period", ir_size(graph, DTYPE_I64, period)})};
    const char *exact = "is_quarter ? round(v) : v";
    struct node *cos = FORMULA(call, exact, quarter, {"v", ir_unary(graph, SCALAR_COS, angle)});
    struct node *sin = FORMULA(call, exact, quarter, {"v", ir_unary(graph, SCALAR_SIN, angle)});
    return (struct phasor){ir_cast(graph, cos, call->dtype), ir_cast(graph, sin, call->dtype)};
}

static struct node *joined(struct graph *graph, struct node *real, struct node *imaginary, int axis)
{
    return ir_concat(graph, (struct node *[]){real, imaginary}, 2, axis);
}

// The complex product. The last axis but one holds the parts of `z`, and has extent 1 in `w`.
static struct node *times(struct call *call, struct node *z, struct phasor w)
{
    struct graph *graph = call->graph;
    if (!z || !w.cos)
        return NULL;
    int axis = z->shape.rank - 2, own = w.cos->shape.rank - 2;
    struct node *by_real = ir_binary(graph, SCALAR_MUL, ir_slice(graph, z, axis, 0, 1, 1),
                                     joined(graph, w.cos, w.sin, own));
    if (size_is(z->shape.dims[axis], 1))
        return by_real;
    return FORMULA(call, "by_real + imaginary * turned", {"by_real", by_real},
                   {"imaginary", ir_slice(graph, z, axis, 1, 1, 1)},
                   {"turned", joined(graph, ir_unary(graph, SCALAR_NEG, w.sin), w.cos, own)});
}

static bool is_short(struct size samples, struct size parts, struct transform transform)
{
    if (transform.length.open)
        return false;
    int64_t length = transform.length.literal;
    return samples.literal * transform.bins.literal / length * parts.literal * transform.parts <=
           MOST_DIRECT_WORK;
}

// As [parts, samples, parts of a bin, bins].
static struct node *matrix_of(struct call *call, struct size samples, struct size parts,
                              struct transform transform)
{
    struct graph *graph = call->graph;
    struct node *steps = ir_binary(graph, SCALAR_MUL, counting(graph, samples, 1, 4),
                                   counting(graph, transform.bins, 3, 4));
    struct phasor w = phasor_of(call, steps, transform.length, transform.sign);
    struct node *whole = joined(graph, joined(graph, w.cos, w.sin, 2),
                                joined(graph, ir_unary(graph, SCALAR_NEG, w.sin), w.cos, 2), 0);
    return ir_slice(graph, ir_slice(graph, whole, 0, 0, parts, 1), 2, 0, transform.parts, 1);
}

// Sums over the last two axes of `z` and the first two of `matrix`.
static struct node *apply_matrix(struct graph *graph, struct node *z, struct node *matrix)
{
    if (!matrix)
        return NULL;
    const struct size *dims = matrix->shape.dims;
    struct size rows = z->shape.dims[0], depth = size_mul(dims[0], dims[1]);
    struct node *y =
        ir_matmul(graph, ir_reshape(graph, z, EXTENTS(1, rows, depth)),
                  ir_reshape(graph, matrix, EXTENTS(1, depth, size_mul(dims[2], dims[3]))));
    if (y && y->primitive == PRIM_MATMUL)
        y->is_fourier = true;
    return ir_reshape(graph, y, EXTENTS(rows, dims[2], dims[3]));
}

// The length of the first step: about the same for each of the fewest steps. 1 for a prime.
static int64_t first_radix(int64_t length)
{
    double steps = fmax(ceil(log2((double)length) / log2(MOST_RADIX)), 2);
    int64_t wanted = llround(pow((double)length, 1 / steps));
    for (int64_t radix = wanted; radix > 1; radix--)
        if (length % radix == 0)
            return radix;
    for (int64_t radix = wanted + 1; radix * radix <= length; radix++)
        if (length % radix == 0)
            return radix;
    return 1;
}

static struct node *padded(struct graph *graph, struct node *z, int axis, struct size extent)
{
    return z ? ir_add_zeros(graph, z, axis, size_sub(extent, z->shape.dims[axis])) : NULL;
}

// As planar_transform, with two axes of rows.
static struct node *transform_rows(struct call *call, struct node *z, struct transform transform)
{
    struct graph *graph = call->graph;
    if (!z)
        return NULL;
    const struct size *dims = z->shape.dims;
    z = ir_reshape(graph, z, EXTENTS(size_mul(dims[0], dims[1]), dims[2], dims[3]));
    return ir_reshape(graph, planar_transform(call, z, transform),
                      EXTENTS(dims[0], dims[1], transform.parts, transform.bins));
}

// Sample a * rest + b goes to bin i + j * radix: first a becomes i, and then b becomes j.
static struct node *in_two_steps(struct call *call, struct node *z, struct transform transform,
                                 int64_t radix)
{
    struct graph *graph = call->graph;
    struct size rows = z->shape.dims[0], parts = z->shape.dims[1];
    struct size rest = size_div(transform.length, radix);
    struct size given = size_ceil_div(z->shape.dims[2], rest);
    struct transform first = {SIZE(radix), SIZE(radix), 2, transform.sign};
    struct transform second = {rest, size_ceil_div(transform.bins, radix), transform.parts,
                               transform.sign};
    z = ir_reshape(graph, padded(graph, z, 2, size_mul(given, rest)),
                   EXTENTS(rows, parts, given, rest));
    z = transform_rows(call, move_axis(graph, z, 3, 1), first);
    z = ir_transpose(graph, z, (int[]){0, 3, 2, 1});
    // The twiddles lie in the order in which the second step reads them.
    struct node *steps = ir_binary(graph, SCALAR_MUL, counting(graph, SIZE(radix), 0, 3),
                                   counting(graph, rest, 2, 3));
    z = times(call, z, phasor_of(call, steps, transform.length, transform.sign));
    z = transform_rows(call, z, second);
    z = ir_reshape(graph, move_axis(graph, z, 1, 3),
                   EXTENTS(rows, transform.parts, size_mul(second.bins, radix)));
    return ir_slice(graph, z, 2, 0, transform.bins, 1);
}

// The least power of two, or three quarters of one, that holds it. Each has a plan of its own if
// the size is open, so then only powers of two will do.
static int64_t convenient_period(struct size least)
{
    int64_t period = LEAST_OPEN_PERIOD;
    while (!decide_at_most(least, period))
        period *= 2;
    return !least.open && least.literal <= period / 4 * 3 ? period / 4 * 3 : period;
}

static struct phasor chirp(struct call *call, struct node *at, struct size length, int sign)
{
    return phasor_of(call, ir_binary(call->graph, SCALAR_MUL, at, at), size_mul(length, 2), sign);
}

// The spectrum of the chirp, whose negative offsets wrap round the period; scaled for the way back.
static struct phasor chirp_spectrum(struct call *call, struct transform transform,
                                    struct size period, struct size bins)
{
    struct graph *graph = call->graph;
    struct node *offset = FORMULA(
        call, "at < bins ? at : period - at", {"at", counting(graph, period, 2, 3)},
        {"bins", ir_size(graph, DTYPE_I64, bins)}, {"period", ir_size(graph, DTYPE_I64, period)});
    struct phasor w = chirp(call, offset, transform.length, -transform.sign);
    struct node *z = planar_transform(call, joined(graph, w.cos, w.sin, 1),
                                      (struct transform){period, period, 2, -1});
    z = ir_binary(graph, SCALAR_DIV, z, ir_size(graph, call->dtype, period));
    return (struct phasor){ir_slice(graph, z, 1, 0, 1, 1), ir_slice(graph, z, 1, 1, 1, 1)};
}

// As 2nk = n^2 + k^2 - (k - n)^2, a transform is a convolution between two products by a chirp.
static struct node *by_convolution(struct call *call, struct node *z, struct transform transform)
{
    struct graph *graph = call->graph;
    struct size length = transform.length, samples = z->shape.dims[2], bins = transform.bins;
    struct size period =
        SIZE(convenient_period(length.open ? size_mul(length, 2) : size_add(samples, bins)));
    z = times(call, z, chirp(call, counting(graph, samples, 1, 2), length, transform.sign));
    if (length.open) {
        bins = size_div(period, 2);
        z = padded(graph, z, 2, bins);
    }
    z = planar_transform(call, z, (struct transform){period, period, 2, -1});
    z = times(call, z, chirp_spectrum(call, transform, period, bins));
    z = planar_transform(call, z, (struct transform){period, bins, 2, 1});
    z = times(call, ir_slice(graph, z, 2, 0, transform.bins, 1),
              chirp(call, counting(graph, transform.bins, 1, 2), length, transform.sign));
    return ir_slice(graph, z, 1, 0, transform.parts, 1);
}

static struct node *planar_transform(struct call *call, struct node *z, struct transform transform)
{
    if (!z)
        return NULL;
    struct size parts = z->shape.dims[1], samples = z->shape.dims[2];
    if (is_short(samples, parts, transform))
        return apply_matrix(call->graph, z, matrix_of(call, samples, parts, transform));
    int64_t radix = transform.length.open ? 1 : first_radix(transform.length.literal);
    return radix > 1 ? in_two_steps(call, z, transform, radix) : by_convolution(call, z, transform);
}

struct node *fourier_transform(struct call *call, struct node *x, struct transform transform)
{
    struct graph *graph = call->graph;
    if (x && x->shape.dims[1].open && !transform.length.open)
        x = padded(graph, x, 1, transform.length);
    if (!x)
        return NULL;
    struct size samples = x->shape.dims[1], parts = x->shape.dims[2];
    if (size_is(node_count(x), 0))
        return ir_zeros(graph, x->dtype,
                        EXTENTS(x->shape.dims[0], transform.bins, transform.parts));
    // A lone product has its matrix reordered, so that no data moves.
    if (is_short(samples, parts, transform))
        return apply_matrix(
            graph, x,
            ir_transpose(graph, matrix_of(call, samples, parts, transform), (int[]){1, 0, 3, 2}));
    return move_axis(graph, planar_transform(call, move_axis(graph, x, 2, 1), transform), 1, 2);
}
