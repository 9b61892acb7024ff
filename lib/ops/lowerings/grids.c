// GridSample and AffineGrid. A grid's coordinates run from -1 to 1, and name the last axis first.
#include "ops/constant.h"
#include "ops/lowerings.h"
#include "ops/lowerings/taps.h"

// A sampled pixel's channels are read as vectors if there are so many.
enum { LEAST_VECTOR = 8 };

// On each axis.
static int64_t taps_of_mode(const struct call *call)
{
    if (call_choice_is(call, "mode", "nearest"))
        return 1;
    return call_choice_is(call, "mode", "cubic") || call_choice_is(call, "mode", "bicubic") ? 4 : 2;
}

// From coordinates as [axes, batch, points]. They stay near enough for int32 to hold their
// neighbours.
static struct node *pixel_positions(struct call *call, const struct extents *image,
                                    struct node *coordinates)
{
    struct graph *graph = call->graph;
    struct node *extents[MAX_RANK];
    if (!coordinates)
        return NULL;
    for (int i = 0; i < image->rank - 2; i++)
        extents[i] = along_axis(
            graph, ir_size(graph, coordinates->dtype, image->dims[image->rank - 1 - i]), 0, 3);
    const char *text = call_int(call, "align_corners")
                           ? "min(max((c + 1) * 0.5 * (n - 1), -2e9), 2e9)"
                           : "min(max(((c + 1) * n - 1) * 0.5, -2e9), 2e9)";
    return FORMULA(call, text, {"c", coordinates},
                   {"n", ir_concat(graph, extents, image->rank - 2, 0)});
}

// The pixel that padding repeats at `at`, which is outside the axis only for zeros.
static struct node *padded_pixel(struct call *call, struct node *at, struct size extent)
{
    const char *text = "at";
    if (call_choice_is(call, "padding_mode", "border"))
        text = "min(max(at, 0), n - 1)";
    else if (call_choice_is(call, "padding_mode", "reflection"))
        text = call_int(call, "align_corners")
                   ? "period = 2 * n - 2; m = rem(abs(at), period); min(m, period - m)"
                   : "m = rem(max(at, -1 - at), 2 * n); min(m, 2 * n - 1 - m)";
    return FORMULA(call, text, {"at", at}, {"n", ir_size(call->graph, DTYPE_I32, extent)});
}

// As [taps, batch, points], with sources that number an image's pixels. A tap's number has a digit
// for each axis.
static struct taps find_taps(struct call *call, const struct extents *image, struct node *points)
{
    struct graph *graph = call->graph;
    int64_t side = taps_of_mode(call), count = 1;
    for (int axis = 2; axis < image->rank; axis++)
        count *= side;
    struct node *position = pixel_positions(call, image, points);
    struct node *base = ir_unary(graph, side == 1 ? SCALAR_ROUND : SCALAR_FLOOR, position);
    struct node *rest = ir_binary(graph, SCALAR_SUB, position, base);
    if (!rest)
        return (struct taps){0};
    struct taps all = {ir_integer(graph, DTYPE_I32, 0), ir_real(graph, rest->dtype, 1)};
    struct term tap = {"tap", along_axis(graph, ir_iota(graph, SIZE(count)), 0, 3)};
    for (int axis = 2; axis < image->rank; axis++) {
        int own = image->rank - 1 - axis;
        count /= side;
        struct node *offset = FORMULA(call, "rem(tap / place, side) - (side - 1) / 2", tap,
                                      {"place", ir_integer(graph, DTYPE_I32, count)},
                                      {"side", ir_integer(graph, DTYPE_I32, side)});
        offset = ir_cast(graph, offset, rest->dtype);
        struct node *at = ir_binary(graph, SCALAR_ADD, ir_slice(graph, base, 0, own, 1, 1), offset);
        at = padded_pixel(call, ir_cast(graph, at, DTYPE_I32), image->dims[axis]);
        all.sources = FORMULA(call, "before < 0 || at < 0 || at >= n ? -1 : before * n + at",
                              {"before", all.sources}, {"at", at},
                              {"n", ir_size(graph, DTYPE_I32, image->dims[axis])});
        struct node *distance =
            ir_binary(graph, SCALAR_SUB, offset, ir_slice(graph, rest, 0, own, 1, 1));
        all.weights = ir_binary(graph, SCALAR_MUL, all.weights,
                                side == 4 ? cubic_weights(call, distance, -0.75)
                                          : linear_weights(call, distance));
    }
    return all;
}

// From [batch, channels, pixels] to [batch, channels, points].
static struct node *sample(struct call *call, struct node *x, struct taps taps, bool by_pixel)
{
    struct graph *graph = call->graph;
    if (!x || !taps.sources)
        return NULL;
    int axis = by_pixel ? 1 : 2;
    const struct size *dims = taps.sources->shape.dims;
    struct extents tables = with_extent(EXTENTS(dims[0], dims[1], 1, 1), 1 + axis, dims[2]);
    x = move_axis(graph, x, 2, axis);
    if (x && size_is(dims[0], 1))
        x = gather_axis(graph, x, axis, with_extent(x->shape, axis, dims[2]),
                        ir_reshape(graph, taps.sources, without_axes(&tables, 1)));
    else
        x = sum_taps(
            graph, ir_cast(graph, x, float_for(call->dtype)), axis,
            (struct taps){
                ir_reshape(graph, taps.sources, tables),
                ir_reshape(graph, ir_cast(graph, taps.weights, float_for(call->dtype)), tables)});
    return move_axis(graph, ir_cast(graph, x, call->dtype), axis, 2);
}

struct node *lower_grid_sample(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x"), *grid = call_input(call, "grid");
    int rank = x->shape.rank;
    if (!check_least_rank(call, x, 3) || !check_rank(graph, "'grid'", grid, rank))
        return NULL;
    struct size batch = x->shape.dims[0], channels = x->shape.dims[1];
    struct extents expected = with_extent(grid->shape, 0, batch), shape = x->shape;
    if (!check_operand_shape(call, "grid", with_extent(expected, rank - 1, SIZE(rank - 2))))
        return NULL;
    for (int axis = 2; axis < rank; axis++)
        shape.dims[axis] = grid->shape.dims[axis - 1];
    struct node *points = ir_reshape(graph, widened(call, grid),
                                     EXTENTS(batch, extent_between(&shape, 2, rank), rank - 2));
    struct taps taps = find_taps(call, &x->shape, move_axis(graph, points, 2, 0));
    // A pixel's channels lie together in what a root has made, and apart in an input.
    bool by_pixel = size_typical(channels) >= LEAST_VECTOR && x->primitive != PRIM_INPUT;
    x = ir_reshape(graph, x, EXTENTS(batch, channels, extent_between(&x->shape, 2, rank)));
    return ir_reshape(graph, sample(call, x, taps, by_pixel), shape);
}

// Of each pixel's centre. A lone pixel is at 0.
static struct node *centres(struct call *call, struct size extent)
{
    struct graph *graph = call->graph;
    struct size span = size_max(size_sub(extent, call_int(call, "align_corners") != 0), 1);
    enum dtype dtype = extent.open ? call->dtype : DTYPE_F64;
    return ir_cast(graph,
                   FORMULA(call, "(2 * at + 1 - n) / span",
                           {"at", ir_cast(graph, ir_iota(graph, extent), dtype)},
                           {"n", ir_size(graph, dtype, extent)},
                           {"span", ir_size(graph, dtype, span)}),
                   call->dtype);
}

struct node *lower_affine_grid(struct call *call)
{
    struct graph *graph = call->graph;
    struct extents image;
    if (!shape_from_sizes(call, call_sizes(call, "size"), &image))
        return NULL;
    int rank = image.rank, axes = rank - 2;
    if (axes != 2 && axes != 3)
        return refuse(graph, "'size' must have 4 or 5 values, not %d", rank);
    struct extents shape = without_axes(&image, 1U << 1), column = {.rank = rank};
    shape.dims[shape.rank++] = SIZE(axes);
    if (!check_shape(graph, &shape) ||
        !check_tensor_limits(call->request, call->dtype, &shape, graph->error) ||
        !check_operand_shape(call, "theta", EXTENTS(image.dims[0], axes, axes + 1)))
        return NULL;
    for (int axis = 0; axis < rank; axis++)
        column.dims[axis] = axis == 0 || axis == rank - 1 ? shape.dims[axis] : SIZE(1);
    struct node *theta = call_input(call, "theta"), *grid = NULL;
    for (int axis = 0; axis <= axes; axis++) {
        struct node *term = ir_reshape(graph, ir_slice(graph, theta, 2, axes - axis, 1, 1), column);
        grid =
            axis == 0
                ? term
                : FORMULA(call, "grid + term * at", {"grid", grid}, {"term", term},
                          {"at", along_axis(graph, centres(call, shape.dims[axis]), axis, rank)});
    }
    return grid;
}
