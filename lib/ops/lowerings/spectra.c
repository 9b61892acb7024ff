// DFT and STFT. A signal's last axis holds its real part, and perhaps its imaginary one.
#include "ops/constant.h"
#include "ops/lowerings.h"
#include "ops/lowerings/fourier.h"

// A transform's tables take a few times its length, and their indices must fit in 32 bits.
enum { MOST_LENGTH = 1 << 26 };

bool read_length(struct call *call, const char *name, int64_t least, struct size *length)
{
    if (!check_scalar(call, name))
        return false;
    struct size_list given = call_sizes(call, name);
    if (!given.count)
        return false;
    *length = given.items[0];
    return decide_at_most(least, *length) ||
           refuse(call->graph, "'%s' cannot be %" PRId64, name, size_example(*length));
}

static bool check_signal(struct call *call, const struct node *x)
{
    if (!check_least_rank(call, x, 2))
        return false;
    int64_t parts = decide_value(x->shape.dims[x->shape.rank - 1]);
    return parts == 1 || parts == 2 ||
           refuse(call->graph, "a signal's last axis must be 1 or 2, not that of %s", SHAPE_OF(x));
}

static bool check_transform(struct call *call, struct size rows, struct transform transform)
{
    struct extents shape = EXTENTS(rows, transform.bins, transform.parts);
    if (!decide_at_most(1, transform.length))
        return refuse(call->graph, "a transform's length cannot be %" PRId64,
                      size_example(transform.length));
    if (!decide_at_most(transform.length, MOST_LENGTH))
        return fail(call->graph->error, ERROR_LIMIT_EXCEEDED,
                    "a transform of %" PRId64 " samples is over the limit of %d",
                    size_example(transform.length), MOST_LENGTH);
    return check_shape(call->graph, &shape) &&
           check_tensor_limits(call->request, call->dtype, &shape, call->graph->error);
}

static struct size one_side(struct size length)
{
    return size_add(size_div(length, 2), 1);
}

// In one side of a spectrum, each bin but those at the ends stands for its mirror image too.
static struct node *with_mirror_images(struct call *call, struct node *x, struct size length)
{
    struct graph *graph = call->graph;
    if (!x)
        return NULL;
    return FORMULA(call, "x * (bin == 0 || 2 * bin == length ? one : 2)", {"x", x},
                   {"bin", positions(graph, &x->shape, 1)}, {"one", ir_real(graph, x->dtype, 1)},
                   {"length", ir_size(graph, DTYPE_I32, length)});
}

// `x` is [rows, samples, parts].
static struct node *transform_rows(struct call *call, struct node *x)
{
    struct graph *graph = call->graph;
    bool inverts = call_int(call, "inverse"), is_onesided = call_int(call, "onesided");
    bool makes_real = inverts && is_onesided;
    struct size samples = x->shape.dims[1];
    struct size length = makes_real ? size_mul(size_sub(samples, 1), 2) : samples;
    if (call_has(call, "dft_length") && !read_length(call, "dft_length", 1, &length))
        return NULL;
    struct transform transform = {length, is_onesided && !inverts ? one_side(length) : length,
                                  makes_real ? 1 : 2, inverts ? 1 : -1};
    if (!check_transform(call, x->shape.dims[0], transform))
        return NULL;
    x = ir_slice(graph, x, 1, 0, size_min(samples, makes_real ? one_side(length) : length), 1);
    x = fourier_transform(call, makes_real ? with_mirror_images(call, x, length) : x, transform);
    return inverts ? ir_binary(graph, SCALAR_DIV, x, ir_size(graph, call->dtype, length)) : x;
}

struct node *lower_dft(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x");
    int rank = x->shape.rank, axis;
    int64_t given = call_has(call, "axis")     ? call_int(call, "axis")
                    : call->schema->opset < 20 ? 1
                                               : -2;
    if (!check_signal(call, x) || !check_scalar(call, "axis") ||
        !resolve_axis(call, given, rank, &axis))
        return NULL;
    if (axis == rank - 1)
        return refuse(graph, "the last axis holds a number's parts, and cannot be transformed");
    x = move_axis(graph, x, axis, rank - 2);
    struct node *rows = around_axis(graph, x, rank - 2);
    struct node *y = rows ? transform_rows(call, rows) : NULL;
    if (!y)
        return NULL;
    struct extents shape = with_extent(x->shape, rank - 2, y->shape.dims[1]);
    y = ir_reshape(graph, y, with_extent(shape, rank - 1, y->shape.dims[2]));
    return move_axis(graph, y, rank - 2, axis);
}

struct framing {
    struct size length, step, count;
};

static bool read_framing(struct call *call, struct size samples, struct framing *framing)
{
    const struct node *window = call_input(call, "window");
    if (window && !check_rank(call->graph, "'window'", window, 1))
        return false;
    framing->length = window ? node_count(window) : samples;
    if (!read_length(call, "frame_step", 1, &framing->step) ||
        (call_has(call, "frame_length") &&
         !read_length(call, "frame_length", 1, &framing->length)) ||
        !check_operand_shape(call, "window", EXTENTS(framing->length)))
        return false;
    if (!decide_at_most(framing->length, samples))
        return refuse(call->graph, "a frame of %" PRId64 " is longer than the signal's %" PRId64,
                      size_example(framing->length), size_example(samples));
    framing->count = size_add(size_div(size_sub(samples, framing->length), framing->step), 1);
    return true;
}

// As [batch * frames, samples, parts]. Frames overlap, so they are gathered, in the longest runs of
// which both they and their steps are made.
static struct node *frames_of(struct call *call, struct node *x, struct framing framing)
{
    struct graph *graph = call->graph;
    struct size batch = x->shape.dims[0], parts = x->shape.dims[2];
    bool is_open = framing.length.open || framing.step.open;
    int64_t run = is_open ? 1 : gcd(framing.length.literal, framing.step.literal);
    struct size runs = size_div(x->shape.dims[1], run), width = size_mul(parts, run);
    struct extents shape = EXTENTS(batch, framing.count, size_div(framing.length, run), width);
    x = ir_reshape(graph, ir_slice(graph, x, 1, 0, size_mul(runs, run), 1),
                   EXTENTS(batch, runs, width));
    struct node *sources =
        FORMULA(call, "frame * step + at", {"frame", positions(graph, &shape, 1)},
                {"step", ir_size(graph, DTYPE_I32, size_div(framing.step, run))},
                {"at", positions(graph, &shape, 2)});
    x = ir_gather(graph, x, shape, &(struct gather_map){{0, -1, 3}}, &sources);
    struct node *window = call_input(call, "window");
    if (window) {
        window =
            ir_broadcast(graph, along_axis(graph, window, 0, 2), EXTENTS(framing.length, parts));
        x = ir_binary(graph, SCALAR_MUL, x,
                      ir_reshape(graph, window, EXTENTS(shape.dims[2], width)));
    }
    return ir_reshape(graph, x, EXTENTS(size_mul(batch, framing.count), framing.length, parts));
}

struct node *lower_stft(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x");
    // PyTorch exports a real signal without its last axis.
    if (x->shape.rank == 2)
        x = around_axis(graph, x, 1);
    struct framing framing;
    if (!x || !check_rank(graph, "a signal", x, 3) || !check_signal(call, x) ||
        !read_framing(call, x->shape.dims[1], &framing))
        return NULL;
    struct size batch = x->shape.dims[0], length = framing.length;
    struct transform transform = {length, call_int(call, "onesided") ? one_side(length) : length, 2,
                                  -1};
    if (!check_transform(call, size_mul(batch, framing.count), transform))
        return NULL;
    return ir_reshape(graph, fourier_transform(call, frames_of(call, x, framing), transform),
                      EXTENTS(batch, framing.count, transform.bins, 2));
}
