// RoiAlign: works out where each bin's samples lie, for a PRIM_ROI_POOL to take them.
#include "graph/roi_pool.h"
#include "ops/constant.h"
#include "ops/lowerings.h"

// The most samples of one result, so that no work-group's time grows with the image.
enum { MOST_SAMPLES = 1 << 17, MOST_RATIO = 256 };
// A bin with more samples than the image has pixels spaces them nearly a pixel apart. So this many
// more than the pixels reach from outside one edge to outside the other.
enum { MARGIN = 8 };

// The samples along one axis. Each node broadcasts to [boxes, bins, 1].
struct samples {
    struct node *origin, *step;
    struct node *count; // by which an average divides
    struct node *taken; // from the origin on
    struct size most;   // that are taken
};

// Leaves out samples beyond the first that is outside the image, as all of those give 0.
static void clip_to_image(struct call *call, struct samples *samples, struct size extent)
{
    struct graph *graph = call->graph;
    struct term origin = {"origin", samples->origin}, step = {"step", samples->step},
                count = {"count", samples->count};
    samples->most = size_add(extent, MARGIN);
    struct term first = {"first",
                         FORMULA(call, "max(min(floor((-1 - origin) / step) - 1, count - 1), 0)",
                                 origin, step, count)};
    samples->taken = FORMULA(
        call,
        "count > 0 ? min(min(max(ceil((n - origin) / step) + 1, 1), count) - first, most) : 0",
        origin, step, count, first, {"n", ir_size(graph, call->dtype, extent)},
        {"most", ir_size(graph, call->dtype, samples->most)});
    samples->origin = FORMULA(call, "origin + first * step", origin, step, first);
}

// A box is x1, y1, x2, y2.
static struct samples find_samples(struct call *call, int coordinate, int64_t bins,
                                   struct size extent)
{
    struct graph *graph = call->graph;
    struct node *boxes = around_axis(graph, call_input(call, "rois"), 1);
    bool is_centred = call_choice_is(call, "coordinate_transformation_mode", "half_pixel");
    const char *scaled = is_centred ? "edge * spatial_scale - 0.5" : "edge * spatial_scale";
    struct term ends[2] = {{"start", NULL}, {"end", NULL}};
    for (int i = 0; i < 2; i++)
        ends[i].node =
            FORMULA(call, scaled, {"edge", ir_slice(graph, boxes, 1, coordinate + 2 * i, 1, 1)});
    struct term width = {
        "width", FORMULA(call, is_centred ? "(end - start) / bins" : "max(end - start, 1) / bins",
                         ends[0], ends[1], {"bins", ir_integer(graph, call->dtype, bins)})};
    int64_t ratio = call_int(call, "sampling_ratio");
    struct samples samples = {.most = SIZE(ratio)};
    samples.count = samples.taken = FORMULA(call, ratio ? "sampling_ratio" : "ceil(width)", width);
    samples.step = ir_binary(graph, SCALAR_DIV, width.node, samples.count);
    struct node *bin = along_axis(graph, ir_iota(graph, SIZE(bins)), 1, 3);
    samples.origin = FORMULA(call, "start + bin * width", ends[0], width,
                             {"bin", ir_cast(graph, bin, call->dtype)});
    if (!ratio)
        clip_to_image(call, &samples, extent);
    return samples;
}

// As PRIM_ROI_POOL takes them, with each bin as `parts` of `size` samples.
static struct node *as_runs(struct call *call, const struct samples *samples, struct size parts,
                            struct size size)
{
    struct graph *graph = call->graph;
    struct node *fields[] = {samples->origin, samples->step, samples->taken};
    if (!samples->origin)
        return NULL;
    if (!size_is(parts, 1)) {
        struct term all = {"size", ir_size(graph, call->dtype, size)};
        struct term part = {"part", ir_cast(graph, ir_iota(graph, parts), call->dtype)};
        fields[0] = FORMULA(call, "origin + part * size * step", {"origin", samples->origin},
                            {"step", samples->step}, part, all);
        fields[2] =
            FORMULA(call, "min(taken - part * size, size)", {"taken", samples->taken}, part, all);
    }
    struct extents shape = with_extent(samples->origin->shape, 2, parts);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = ir_reshape(graph, ir_broadcast(graph, fields[i], shape),
                               EXTENTS(shape.dims[0], size_mul(shape.dims[1], parts), 1));
    return ir_concat(graph, fields, COUNT_OF(fields), 2);
}

// As [boxes, height, width, channels].
static struct node *pool_bins(struct call *call, enum scalar_op op, const struct samples *rows,
                              const struct samples *columns)
{
    struct graph *graph = call->graph;
    struct size size = rows->most, parts = SIZE(1);
    if (!decide_at_most(size_mul(rows->most, columns->most), MOST_SAMPLES)) {
        size = size_max(size_div(MOST_SAMPLES, columns->most), 1);
        parts = size_ceil_div(rows->most, size);
    }
    struct node *images = ir_cast(graph, call_input(call, "batch_indices"), DTYPE_I64);
    images = FORMULA(call, "min(max(image, -1), 2147483647)", {"image", images});
    struct node *y = ir_roi_pool(
        graph, op, move_axis(graph, call_input(call, "x"), 1, 3), ir_cast(graph, images, DTYPE_I32),
        as_runs(call, rows, parts, size), as_runs(call, columns, SIZE(1), columns->most));
    if (!y)
        return NULL;
    struct extents shape = with_extent(y->shape, 1, rows->origin->shape.dims[1]);
    y = ir_reshape(graph, y,
                   EXTENTS(shape.dims[0], shape.dims[1], parts, shape.dims[2], shape.dims[3]));
    return ir_reshape(graph, ir_reduce(graph, op, y, 1U << 2), shape);
}

static bool check_operands(struct call *call, int64_t height, int64_t width)
{
    struct graph *graph = call->graph;
    const struct node *x = call_input(call, "x"), *boxes = call_input(call, "rois");
    int64_t ratio = call_int(call, "sampling_ratio");
    if (!check_rank(graph, "'x'", x, 4) || !check_rank(graph, "'rois'", boxes, 2) ||
        !check_operand_shape(call, "rois", EXTENTS(boxes->shape.dims[0], 4)) ||
        !check_operand_shape(call, "batch_indices", EXTENTS(boxes->shape.dims[0])))
        return false;
    if (height < 1 || width < 1)
        return refuse(graph, "an output cannot be %" PRId64 "x%" PRId64, height, width);
    if (ratio < 0)
        return refuse(graph, "'sampling_ratio' cannot be %" PRId64, ratio);
    if (ratio > MOST_RATIO)
        return unsupported(call, "a sampling_ratio of %" PRId64 ", where the most is %d", ratio,
                           MOST_RATIO);
    struct extents shape = EXTENTS(boxes->shape.dims[0], x->shape.dims[1], height, width);
    return check_shape(graph, &shape) &&
           check_tensor_limits(call->request, x->dtype, &shape, graph->error);
}

struct node *lower_roi_align(struct call *call)
{
    struct graph *graph = call->graph;
    int64_t height = call_int(call, "output_height"), width = call_int(call, "output_width");
    if (!check_operands(call, height, width))
        return NULL;
    const struct size *dims = call_input(call, "x")->shape.dims;
    struct samples rows = find_samples(call, 1, height, dims[2]);
    struct samples columns = find_samples(call, 0, width, dims[3]);
    bool averages = call_choice_is(call, "mode", "avg");
    struct node *y = pool_bins(call, averages ? SCALAR_ADD : SCALAR_MAX, &rows, &columns);
    struct node *count = FORMULA(call, "max(rows, 0) * max(columns, 0)", {"rows", rows.count},
                                 {"columns", columns.count});
    y = FORMULA(call, averages ? "y / max(count, 1)" : "count > 0 ? y : 0", {"y", y},
                {"count", along_axis(graph, count, 0, 4)});
    return move_axis(graph, y, 3, 1);
}
