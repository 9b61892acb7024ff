// PrepareFrame: a camera's frame as a model's input. As in OpenCV, each pixel is converted to RGB
// and clamped before it is interpolated, and the result is rounded to bytes.
#include "graph/codes.h"
#include "ops/constant.h"
#include "ops/lowerings.h"

enum { CHANNELS = 3, DOWN = 0, ACROSS = 1 };

// Y, U and V, or R, G and B.
struct colour {
    struct node *of[CHANNELS];
};

// The source rows or columns of the result's. Where they are evenly spaced, they are a slice.
struct line {
    struct node *places; // int32, or NULL for a slice
    int64_t start, step;
};

// Each result lies between two lines. One that lies on the first has no share of the second.
struct neighbours {
    struct line first, second;
    struct node *share;
};

struct sampling {
    struct call *call;
    bool is_yuv;
    struct colour planes; // each as [height, width]
    struct extents shape; // [pictures, rows, columns] of the result
    struct neighbours along[2];
};

// A plane of every `step`th byte from `first`, in which each stands for `repeats` pixels.
static struct node *plane(struct graph *graph, struct node *bytes, const struct size *size,
                          int64_t first, int64_t step, const int64_t repeats[2])
{
    struct extents shape =
        EXTENTS(size_div(size[DOWN], repeats[DOWN]), size_div(size[ACROSS], repeats[ACROSS]));
    struct node *own = ir_slice(graph, bytes, 0, first, extents_count(&shape), step);
    return repeat_axes(graph, ir_reshape(graph, own, shape),
                       (struct size[]){SIZE(repeats[DOWN]), SIZE(repeats[ACROSS])}, true);
}

static bool split_planes(struct sampling *sampling, struct node *frame)
{
    struct call *call = sampling->call;
    bool is_nv12 = call_choice_is(call, "format", "nv12");
    bool has_planes = is_nv12 || call_choice_is(call, "format", "i420");
    bool is_yuyv = call_choice_is(call, "format", "yuyv");
    if (!check_rank(call->graph, "'frame'", frame, has_planes ? 2 : 3))
        return false;
    int64_t rows = decide_value(frame->shape.dims[0]), width = decide_value(frame->shape.dims[1]);
    int64_t height = has_planes ? rows / 3 * 2 : rows, area = height * width;
    sampling->is_yuv = has_planes || is_yuyv;
    if (!area || (sampling->is_yuv && width % 2) ||
        (has_planes ? rows % 3 != 0 : !decide_equal(frame->shape.dims[2], is_yuyv ? 2 : CHANNELS)))
        return refuse(call->graph, "no frame of this format has the shape %s", SHAPE_OF(frame));
    int64_t firsts[] = {0, 1, 2}, steps[] = {3, 3, 3}, shared[] = {1 + has_planes, 2};
    if (has_planes) {
        firsts[1] = area;
        firsts[2] = area + (is_nv12 ? 1 : area / 4);
        steps[0] = 1;
        steps[1] = steps[2] = 1 + is_nv12;
    } else if (is_yuyv) {
        firsts[2] = 3;
        steps[0] = 2;
        steps[1] = steps[2] = 4;
    } else if (call_choice_is(call, "format", "bgr")) {
        firsts[0] = 2;
        firsts[2] = 0;
    }
    struct node *bytes = ir_reshape(call->graph, frame, EXTENTS(node_count(frame)));
    for (int i = 0; i < CHANNELS; i++)
        sampling->planes.of[i] =
            plane(call->graph, bytes, (struct size[]){SIZE(height), SIZE(width)}, firsts[i],
                  steps[i], i && sampling->is_yuv ? shared : (int64_t[]){1, 1});
    return sampling->planes.of[0] && sampling->planes.of[1] && sampling->planes.of[2];
}

static struct term real(const struct call *call, const char *name, double value)
{
    return (struct term){name, ir_real(call->graph, DTYPE_F32, value)};
}

// A box's edge, as [pictures, 1, 1].
static struct node *edge(struct call *call, struct node *boxes, int place)
{
    struct node *column = ir_slice(call->graph, boxes, 1, place, 1, 1);
    return ir_reshape(call->graph, ir_cast(call->graph, column, DTYPE_F32),
                      EXTENTS(boxes->shape.dims[0], 1, 1));
}

// Places keep within their box, and then within the frame, which is where a NaN ends up too.
static struct neighbours find_neighbours(const struct sampling *sampling, int axis)
{
    struct call *call = sampling->call;
    struct graph *graph = call->graph;
    struct node *boxes = call_input(call, "boxes");
    int64_t extent = sampling->planes.of[0]->shape.dims[axis].literal;
    int64_t count = sampling->shape.dims[1 + axis].literal, step = extent / count;
    if (!boxes && extent % count == 0)
        return (struct neighbours){{NULL, (step - 1) / 2, step},
                                   {NULL, step / 2, step},
                                   step % 2 ? NULL : ir_real(graph, DTYPE_F32, 0.5)};
    struct term last = real(call, "last", (double)(extent - 1));
    struct node *at = FORMULA(
        call,
        "free = a + (i + 0.5) * ((b - a) / count) - 0.5;"
        "boxed = max(min(free, max(a, b) - 1), min(a, b)); boxed >= 0 ? min(boxed, last) : 0",
        {"a", boxes ? edge(call, boxes, 1 - axis) : ir_real(graph, DTYPE_F32, 0)},
        {"b", boxes ? edge(call, boxes, 3 - axis) : ir_real(graph, DTYPE_F32, (double)extent)},
        {"i", ir_cast(graph, positions(graph, &sampling->shape, 1 + axis), DTYPE_F32)},
        real(call, "count", (double)count), last);
    struct node *first = ir_unary(graph, SCALAR_FLOOR, at);
    struct node *second = FORMULA(call, "min(first + 1, last)", {"first", first}, last);
    return (struct neighbours){{.places = ir_cast(graph, first, DTYPE_I32)},
                               {.places = ir_cast(graph, second, DTYPE_I32)},
                               ir_binary(graph, SCALAR_SUB, at, first)};
}

static struct node *pick(const struct sampling *sampling, struct node *x, const struct line *lines)
{
    struct graph *graph = sampling->call->graph;
    struct gather_map map = {{-1, -1}};
    struct node *indices[2];
    int count = 0;
    for (int axis = DOWN; axis <= ACROSS; axis++) {
        if (lines[axis].places) {
            indices[count++] = lines[axis].places;
            continue;
        }
        map.from[axis] = 1 + axis;
        x = ir_slice(graph, x, axis, lines[axis].start, sampling->shape.dims[1 + axis],
                     lines[axis].step);
    }
    return count ? ir_gather(graph, x, sampling->shape, &map, indices)
                 : ir_reshape(graph, x, sampling->shape);
}

// Fusion stores no dequantised value, so four taps' worth do not count among a kernel's outputs.
static struct node *decoded(struct call *call, struct node *bytes, int zero, double scale)
{
    return ir_dequantize(call->graph, bytes, ir_integer(call->graph, DTYPE_U8, zero),
                         ir_real(call->graph, DTYPE_F32, scale));
}

// From the luma's shares of red and blue, as ITU-R BT.601 and BT.709 give them.
static struct colour to_rgb(struct call *call, struct colour yuv)
{
    bool is_709 = call_choice_is(call, "matrix", "bt709");
    bool is_full = call_choice_is(call, "range", "full");
    double red = is_709 ? 0.2126 : 0.299, blue = is_709 ? 0.0722 : 0.114, green = 1 - red - blue;
    double gain = is_full ? 1 : 255.0 / 224;
    double red_v = 2 * (1 - red) * gain, blue_u = 2 * (1 - blue) * gain;
    const struct term y = {
        "y", FORMULA(call, "max(y, 0)",
                     {"y", decoded(call, yuv.of[0], is_full ? 0 : 16, is_full ? 1 : 255.0 / 219)})};
    const struct term u = {"u", decoded(call, yuv.of[1], 128, 1)};
    const struct term v = {"v", decoded(call, yuv.of[2], 128, 1)};
    struct colour rgb = {{
        FORMULA(call, "y + v * k", y, v, real(call, "k", red_v)),
        FORMULA(call, "y - u * j - v * k", y, u, v, real(call, "j", blue_u * blue / green),
                real(call, "k", red_v * red / green)),
        FORMULA(call, "y + u * k", y, u, real(call, "k", blue_u)),
    }};
    for (int i = 0; i < CHANNELS; i++)
        rgb.of[i] = FORMULA(call, "min(max(x, 0), 255)", {"x", rgb.of[i]});
    return rgb;
}

// Interpolates along this axis and those after it. `lines` has those before it.
static struct colour sample(const struct sampling *sampling, int axis, struct line *lines)
{
    struct colour colour;
    if (axis > ACROSS) {
        for (int i = 0; i < CHANNELS; i++) {
            struct node *bytes = pick(sampling, sampling->planes.of[i], lines);
            colour.of[i] = sampling->is_yuv ? bytes : decoded(sampling->call, bytes, 0, 1);
        }
        return sampling->is_yuv ? to_rgb(sampling->call, colour) : colour;
    }
    const struct neighbours *pair = &sampling->along[axis];
    lines[axis] = pair->first;
    colour = sample(sampling, axis + 1, lines);
    if (!pair->share)
        return colour;
    lines[axis] = pair->second;
    struct colour second = sample(sampling, axis + 1, lines);
    for (int i = 0; i < CHANNELS; i++)
        colour.of[i] = FORMULA(sampling->call, "a + (b - a) * share", {"a", colour.of[i]},
                               {"b", second.of[i]}, {"share", pair->share});
    return colour;
}

// A pixel as one int32, the model's first channel lowest. So its channels are made together and
// stored once, in a third of the bytes, and the first layer can take them apart as it loads.
static struct node *as_words(struct call *call, struct colour rgb)
{
    struct graph *graph = call->graph;
    bool is_bgr = call_choice_is(call, "order", "bgr");
    struct node *zero = ir_integer(graph, DTYPE_U8, 0), *bytes[CHANNELS];
    for (int i = 0; i < CHANNELS; i++)
        bytes[is_bgr ? CHANNELS - 1 - i : i] =
            ir_cast(graph, ir_quantize(graph, rgb.of[i], zero), DTYPE_I32);
    return FORMULA(call, "a + b * 256 + c * 65536", {"a", bytes[0]}, {"b", bytes[1]},
                   {"c", bytes[2]});
}

static struct node *add_border(struct call *call, struct node *words)
{
    struct ints pads = call_ints(call, "pads");
    int64_t fill = call_int(call, "fill");
    if ((pads.count != 0 && pads.count != 4) || fill < 0 || fill > UINT8_MAX)
        return refuse(call->graph, "'pads' must have 4 values, and 'fill' must be a byte");
    struct size before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    for (int i = 0; i < pads.count; i++) {
        if (!check_shape(call->graph, &EXTENTS(pads.items[i])))
            return NULL;
        (i < 2 ? before : after)[1 + i % 2] = SIZE(pads.items[i]);
    }
    return ir_pad(call->graph, words, before, after,
                  ir_integer(call->graph, DTYPE_I32, fill * 0x10101));
}

// The attribute's value for each channel, from literals, which the graph's hash covers.
static struct node *by_channel(struct call *call, const char *name, double fallback,
                               struct node *channel)
{
    struct reals given = call_reals(call, name);
    if (given.count != 0 && given.count != CHANNELS)
        return refuse(call->graph, "'%s' must have %d values", name, CHANNELS);
    const double *x = given.count ? given.items : (double[]){fallback, fallback, fallback};
    if (x[0] == x[1] && x[1] == x[2])
        return ir_real(call->graph, DTYPE_F32, x[0]);
    return FORMULA(call, "i == 0 ? a : i == 1 ? b : c", {"i", channel}, real(call, "a", x[0]),
                   real(call, "b", x[1]), real(call, "c", x[2]));
}

// From [pictures, rows, columns] words to the model's layout and dtype.
static struct node *normalize(struct call *call, struct node *words)
{
    struct graph *graph = call->graph;
    if (!words)
        return NULL;
    const struct size *dims = words->shape.dims;
    int axis = call_int(call, "channels_last") ? 3 : 1;
    struct extents shape =
        axis == 3 ? EXTENTS(dims[0], dims[1], dims[2], 1) : EXTENTS(dims[0], 1, dims[1], dims[2]);
    struct node *channel = along_axis(graph, ir_iota(graph, SIZE(CHANNELS)), axis, 4);
    struct node *level = FORMULA(call, "bit_and(shift_right(word, 8 * i), 255)",
                                 {"word", ir_reshape(graph, words, shape)}, {"i", channel});
    struct node *x = FORMULA(call, "(x - m) * s", {"x", ir_cast(graph, level, DTYPE_F32)},
                             {"m", by_channel(call, "mean", 0, channel)},
                             {"s", by_channel(call, "scale", 1, channel)});
    enum dtype dtype = call_dtype(call, "to", DTYPE_F32);
    x = ir_cast(graph, dtype_is_float(dtype) ? x : ir_unary(graph, SCALAR_ROUND, x), dtype);
    return x && !call_int(call, "keepdims") ? ir_reshape(graph, x, without_axes(&x->shape, 1)) : x;
}

struct node *lower_prepare_frame(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *boxes = call_input(call, "boxes");
    struct ints size = call_ints(call, "size");
    struct sampling sampling = {.call = call};
    if (size.count != 2 || size.items[0] < 1 || size.items[1] < 1)
        return refuse(graph, "'size' must be a height and a width");
    if (boxes && !(check_rank(graph, "'boxes'", boxes, 2) &&
                   check_operand_shape(call, "boxes", EXTENTS(boxes->shape.dims[0], 4))))
        return NULL;
    sampling.shape = EXTENTS(boxes ? boxes->shape.dims[0] : SIZE(1), size.items[0], size.items[1]);
    if (!check_shape(graph, &sampling.shape) ||
        !check_tensor_limits(call->request, DTYPE_I32, &sampling.shape, graph->error) ||
        !split_planes(&sampling, call_input(call, "frame")))
        return NULL;
    for (int axis = DOWN; axis <= ACROSS; axis++)
        sampling.along[axis] = find_neighbours(&sampling, axis);
    if (graph->error->code != ERROR_NONE)
        return NULL;
    struct colour rgb = sample(&sampling, DOWN, (struct line[2]){0});
    return normalize(call, add_border(call, as_words(call, rgb)));
}
