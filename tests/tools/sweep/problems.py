"""One heavy operator, or a pair that may share a kernel, in awkward shapes and company."""

import itertools
import math

import numpy as np

from tools.reference.recurrent import GATES
from tools.sweep import codes, layers
from tools.sweep.case import Builder, Unfit

# The most pixels along a side, and the most channels, rows or columns.
SIZES = {"small": (8, 20), "medium": (23, 100), "large": (60, 400)}
KINDS = {}


def kind(function):
    KINDS[function.__name__] = function
    return function


def channels(g):
    """Few, or any number, or a whole number of vectors."""
    multiple = g.pick(4, 8, 16, 16, 32, 64)
    whole = max(g.between(1, g.most_channels) // multiple, 1) * min(multiple, g.most_channels & ~15)
    return g.pick(g.between(1, 9), g.between(1, g.most_channels), whole, whole)


def operand(g, shape):
    """Plain, or a view, or computed."""
    how = g.pick(*["plain"] * 7, "half", "shifted", "bytes", "transposed", "sliced", "joined")
    if how == "half":
        return g.cast(g.input(shape, "float16"), "float32")
    if how == "shifted":
        # Not 0 at 0, so padding that is applied before the producer shows.
        return g.Add(g.Relu(g.input(shape)), g.weight(shape[-1:]))
    if how == "bytes":
        return g.Mul(g.Sub(g.cast(g.input(shape, "uint8"), "float32"), 120), 1 / 64)
    if how == "transposed" and len(shape) > 1:
        return layers.swap_last(g, g.input((*shape[:-2], shape[-1], shape[-2])))
    if how == "sliced":
        start = g.pick(1, 4, 16)
        wider = g.input((*shape[:-1], shape[-1] + 2 * start))
        return g.Slice(wider, [start], [start + shape[-1]], [-1])
    if how == "joined" and shape[-1] > 1:
        first = g.pick(shape[-1] // 2, g.between(1, shape[-1] - 1))
        return g.Concat(*(g.input((*shape[:-1], n)) for n in (first, shape[-1] - first)), axis=-1)
    return g.input(shape)


def epilogue(g, y):
    """The outputs."""
    if not y.is_float:
        return [y]
    return g.pick(
        lambda: [y],
        lambda: [g.Clip(y, 0, 6)],
        lambda: [g.Relu(g.Add(y, g.input(y.shape)))],
        lambda: [g.Mul(y, g.Sigmoid(y))],
        lambda: [y, g.Mul(y, g.input([g.pick(1, n) for n in y.shape]))],
        lambda: [g.Transpose(y, perm=g.rng.permutation(y.rank).tolist())],
        lambda: [g.cast(y, "float16")],
    )()


def image(g, depth, make=operand):
    layout = g.pick("NHWC", "NHWC", "NCHW")
    batch, *plane = g.pick(1, 1, 2, 3), g.between(1, g.most_pixels), g.between(1, g.most_pixels)
    shape = (batch, *plane, depth) if layout == "NHWC" else (batch, depth, *plane)
    return make(g, shape), layout


def one_by_one(g, x, layout):
    return layers.convolve(g, x, layout, channels(g), (1, 1))


def depthwise_3x3(g, x, layout):
    depth, size = layers.split_shape(x, layout)[0], g.pick(3, 3, 5)
    window = {"pads": [size // 2] * 4, "strides": [g.pick(1, 2)] * 2}
    return layers.convolve(g, x, layout, depth, (size, size), depth, **window)


@kind
def conv(g):
    return layers.conv(g, *image(g, channels(g)), channels(g), largest=g.pick(3, 5, 5, 9))


@kind
def conv_1x1(g):
    x, layout = image(g, channels(g) * g.pick(1, 1, 4))
    return layers.convolve(g, x, layout, channels(g), (1, 1), strides=[g.pick(1, 1, 2)] * 2)


@kind
def conv_1x1_sum(g):
    """A residual block's last layer and its projection, which may have a stride."""
    x, layout = image(g, 8 * g.between(1, g.most_channels // 8))
    outputs, strides = channels(g), [g.pick(1, 2, 2, 3)] * 2
    shortcut = layers.convolve(g, x, layout, outputs, (1, 1), strides=strides)
    shape = list(shortcut.shape)
    shape[-1 if layout == "NHWC" else 1] = 8 * g.between(1, g.most_channels // 8)
    return g.Add(layers.convolve(g, operand(g, tuple(shape)), layout, outputs, (1, 1)), shortcut)


@kind
def conv_3x3(g):
    x, layout = image(g, channels(g))
    pads = g.pick([1] * 4, [1] * 4, [g.between(0, 2) for _ in range(4)])
    if min(n + a + b for n, a, b in zip(layers.split_shape(x, layout)[1], pads, pads[2:])) < 3:
        raise Unfit
    return layers.convolve(g, x, layout, channels(g), (3, 3), pads=pads)


@kind
def conv_first(g):
    return layers.conv(g, *image(g, g.pick(1, 3, 3, 4)), channels(g), largest=7)


@kind
def conv_first_then_pool(g):
    x, layout = image(g, g.pick(1, 2, 3, 3, 4))
    size = [g.pick(2, 3, 5, 7)] * 2 if g.chance(0.7) else [g.between(2, 7), g.between(1, 7)]
    window = {"strides": [g.pick(1, 2, 2), g.pick(2, 2, 4)], "pads": [n // 2 for n in size * 2]}
    y = layers.convolve(g, x, layout, g.between(9, 2 * g.most_channels), size, **window)
    size, window = layers.random_window(g, layers.split_shape(y, layout)[1], 3)
    window |= {"kernel_shape": size, "ceil_mode": g.pick(0, 0, 1)} | layers.layout_attr(layout)
    return g.MaxPool(g.Clip(y, -0.5, 6), **window)


@kind
def conv_grouped(g):
    group = g.pick(2, 3, 4)
    inputs, outputs = (group * max(channels(g) // 4, 1) for _ in range(2))
    return layers.conv(g, *image(g, inputs), outputs, group)


@kind
def conv_narrow_groups(g):
    group = g.pick(2, 3, 5)
    depth = group * g.pick(2, 4, 8, 16)
    return layers.conv(g, *image(g, depth), depth, group)


@kind
def conv_1d(g):
    x = operand(g, (g.pick(1, 2), channels(g), g.between(1, 4 * g.most_pixels)))
    return layers.conv(g, x, "NCHW", channels(g))


@kind
def conv_transposed(g):
    depth = channels(g)
    outputs, group = (depth, depth) if g.chance(0.3) else (channels(g), 1)
    return layers.conv_transpose(g, *image(g, depth), outputs, group)


@kind
def depthwise(g):
    depth = channels(g)
    multiplier, largest = g.pick(1, 1, 1, 2, 3, 5), g.pick(3, 5, 7, 11)
    return layers.conv(g, *image(g, depth), depth * multiplier, depth, largest)


@kind
def pool(g):
    return layers.pool(g, *image(g, channels(g)))


@kind
def pool_wide(g):
    """Windows that cover the plane or outgrow it, and strides that skip pixels."""
    x, layout = image(g, g.between(1, 17))
    plane = layers.split_shape(x, layout)[1]
    size, pads = g.pick((list(plane), 0), ([2 * max(plane)] * 2, max(plane)), ([2, 2], 1))
    window = {"kernel_shape": size, "pads": [pads] * 4, "strides": [g.pick(1, 5, 7) for _ in "yx"]}
    return g.op(g.pick("MaxPool", "AveragePool"), x, **window, **layers.layout_attr(layout))


@kind
def depthwise_then_1x1(g):
    x, layout = image(g, channels(g))
    return one_by_one(g, g.Clip(depthwise_3x3(g, x, layout), 0.25, 6), layout)


@kind
def pool_then_1x1(g):
    x, layout = image(g, channels(g))
    return one_by_one(g, layers.pool(g, x, layout), layout)


@kind
def conv_1x1_then_depthwise(g):
    x, layout = image(g, channels(g))
    return depthwise_3x3(g, g.Clip(one_by_one(g, x, layout), 0.25, 6), layout)


@kind
def matmul(g):
    rows, terms, columns = channels(g) * g.pick(1, 2), channels(g) * g.pick(1, 1, 8), channels(g)
    batch = g.pick((), (), (2,), (2, 3))
    a = operand(g, (*batch, rows, terms))
    if g.chance(0.5):
        return g.MatMul(a, g.weight((terms, columns), terms=terms))
    b = operand(g, (*(g.pick(1, n, n) for n in batch), terms, columns))
    return g.Mul(g.MatMul(a, b), 1 / math.sqrt(terms))


@kind
def matvec(g):
    terms, columns, flipped = channels(g) * g.pick(1, 8), channels(g) * g.pick(1, 3), g.pick(0, 1)
    shape = (columns, terms) if flipped else (terms, columns)
    weights = layers.parameter(g, shape, "float32", terms)
    x = operand(g, (g.pick(1, 1, 2, 4), terms))
    return g.Gemm(x, weights, g.weight((columns,)), transB=flipped, alpha=g.pick(1.0, 0.5))


@kind
def siblings(g):
    terms = channels(g)
    x = operand(g, (channels(g), terms))
    products = [g.MatMul(x, g.weight((terms, channels(g)), terms=terms)) for _ in range(3)]
    return [g.Add(y, g.weight(y.shape[-1:])) for y in products]


@kind
def attention(g):
    batch, heads, rows = g.pick(1, 2), g.pick(1, 3), g.between(1, g.most_channels)
    columns = g.pick(rows, channels(g))
    depth = min(g.pick(16, 32, 64, g.between(1, 40)), g.most_channels & ~15)

    def by_head(length, width, order):
        return g.Transpose(operand(g, (batch, length, heads, width)), perm=order)

    queries, keys = by_head(rows, depth, [0, 2, 1, 3]), by_head(columns, depth, [0, 2, 3, 1])
    values = by_head(columns, g.pick(depth, depth, g.between(1, 20)), [0, 2, 1, 3])
    return layers.attention(g, queries, keys, values)


@kind
def decoding(g):
    """A few queries, and heads that may share their keys and values."""
    batch, groups, heads = g.pick(1, 2), g.between(1, 3), g.pick(1, 2, 3)
    keys = g.pick(g.between(1, 40), g.between(1, 5 * g.most_channels))
    depth = g.pick(16, 32, g.between(1, 40))

    def shared(width):
        own = operand(g, (batch, groups, 1, keys, width))
        spread = g.Expand(own, [batch, groups, heads, keys, width])
        return g.Reshape(spread, [batch, groups * heads, keys, width])

    queries = operand(g, (batch, groups * heads, g.pick(1, 1, 2, 4), depth))
    transposed = g.Transpose(shared(depth), perm=[0, 1, 3, 2])
    return layers.attention(g, queries, transposed, shared(g.pick(depth, g.between(1, 20))))


def rows_of(g):
    shape = [g.between(1, 5), g.between(1, g.most_pixels), channels(g) * g.pick(1, 1, 11)]
    return operand(g, [shape[d] for d in g.pick((0, 1, 2), (0, 1, 2), (0, 2, 1))])


@kind
def reduction(g):
    op = "Reduce" + g.pick("Sum", "Mean", "Max", "L2", "LogSumExp")
    return g.op(op, rows_of(g), g.pick([2], [1], [1, 2], [0, 2], [0, 1, 2]))


@kind
def softmax(g):
    return g.op(g.pick("Softmax", "LogSoftmax"), rows_of(g), axis=g.pick(-1, -1, 1))


@kind
def norm(g):
    x = rows_of(g)
    if g.chance(0.5):
        return layers.channel_norm(g, x)
    return g.LayerNormalization(x, g.weight(x.shape[-1:]), g.weight(x.shape[-1:]))


@kind
def broadcast(g):
    shape = (g.between(1, 4), g.between(1, 5), g.between(1, g.most_pixels), channels(g))
    a, b = (operand(g, [g.pick(1, n, n) for n in shape][g.pick(0, 0, 2) :]) for _ in range(2))
    return g.op(g.pick("Add", "Sub", "Mul"), a, b)


@kind
def resize(g):
    return layers.resize(g, image(g, g.between(1, 17))[0])


@kind
def cumsum(g):
    return layers.cumsum(g, rows_of(g))


@kind
def top_k(g):
    x = g.feed(g.rng.integers(-50, 50, rows_of(g).shape).astype(np.float32))
    axis = g.pick(1, 2)
    return g.TopK(x, [g.between(1, min(x.shape[axis], 40))], axis=axis, largest=g.pick(0, 1))


@kind
def scatter(g):
    return layers.scatter(g, operand(g, (g.between(1, g.most_pixels), channels(g))))


def long_lines(g):
    """A shape whose middle axis, from the medium size up, is more than a work-group takes."""
    length = g.between(30, 45) * g.most_pixels * g.most_channels // (1 if g.most_pixels > 8 else 16)
    return g.pick(1, 1, 2), length, g.pick(1, 1, 3)


@kind
def cumsum_long(g):
    x = g.input(long_lines(g), g.pick("float32", "float16", "int32", "int64"))
    return [g.CumSum(x, np.int64(1), exclusive=g.pick(0, 1), reverse=g.pick(0, 1))]


@kind
def top_k_long(g):
    shape, spread = long_lines(g), g.pick(3, 100, 2000)
    dtype = g.pick("float32", "float32", "float16", "int16", "int32", "int64")
    x = g.feed(g.rng.integers(-spread, spread, shape).astype(dtype))
    k = g.pick(g.between(1, 40), g.between(1, shape[1]), shape[1])
    return g.TopK(x, [k], axis=1, largest=g.pick(0, 1))


@kind
def scatter_long(g):
    """Rows repeat, so their order shows."""
    _, length, width = long_lines(g)
    rows, dtype = g.pick(1, 5, length // 8), g.pick("float32", "int32", "int64")
    places = g.feed(g.rng.integers(-rows - 1, rows + 1, (length // 4, 1)))
    updates, reduction = g.input((length // 4, width), dtype), g.pick("none", "add", "max")
    return g.ScatterND(g.input((rows, width), dtype), places, updates, reduction=reduction)


@kind
def matmul_long(g):
    rows, terms, columns = long_lines(g)
    return g.MatMul(g.input((rows, terms)), g.weight((terms, columns), terms=terms))


@kind
def integers(g):
    """What only the plain family computes."""
    if g.chance(0.5):
        side = g.between(1, g.most_pixels)
        return layers.pool(
            g, g.input((1, channels(g), side, side), g.pick("int8", "uint8")), "NCHW"
        )
    terms, dtype = channels(g), g.pick("int32", "uint32", "int64")
    return g.MatMul(g.input((channels(g), terms), dtype), g.input((terms, channels(g)), dtype))


@kind
def matvec_transposed(g):
    """A row or two by a tensor that arrives at run time, and lies along the depth."""
    terms = g.pick(g.between(1, 70), g.between(1, 256), 16, 64, 256)
    batch, columns = g.pick((), (2,), (2, 3)), g.pick(1, channels(g), channels(g) + 1)
    right = layers.swap_last(g, operand(g, (*(g.pick(1, n, n) for n in batch), columns, terms)))
    return g.Mul(g.MatMul(operand(g, (*batch, g.pick(1, 2), terms)), right), 1 / math.sqrt(terms))


@kind
def recurrent(g):
    op, direction = g.pick(*GATES), g.pick("forward", "reverse", "bidirectional")
    sides, batch, features = 1 + (direction == "bidirectional"), g.between(1, 4), g.between(1, 9)
    hidden = channels(g)
    rows, state = GATES[op] * hidden, (sides, batch, hidden)
    x = operand(g, (g.between(2, g.most_pixels), batch, features))
    w = g.weight((sides, rows, features), terms=features)
    r = layers.parameter(g, (sides, rows, hidden), "float32", 4 * hidden)
    b = g.pick(None, g.weight((sides, 2 * rows)))
    initial = [g.pick(None, operand(g, state)) for _ in range(1 + (op == "LSTM"))]
    attrs = {"linear_before_reset": 1} if op == "GRU" else {}
    y, *last = g.op(op, x, w, r, b, None, *initial, direction=direction, **attrs)
    return g.pick(y, y, last, [y, *last])


@kind
def non_zero(g):
    return [g.NonZero(g.input(g.pick(long_lines(g), (channels(g), channels(g))), "bool"))]


@kind
def suppression(g):
    """Small whole numbers, which no precision rounds."""
    batches, count = g.pick(1, 2), g.between(1, 4 * g.most_pixels)
    boxes = g.feed(g.rng.integers(0, 20, (batches, count, 4)).astype("f4"))
    scores = g.feed(g.rng.integers(0, 99, (batches, g.pick(1, 3), count)).astype("f4"))
    return [g.NonMaxSuppression(boxes, scores, [g.between(1, count)], np.float32([0.25]))]


@kind
def roi_align(g):
    x = g.input((2, channels(g), g.between(1, 9), g.between(1, 9)))
    corners = g.rng.integers(0, 5, (2, g.between(1, 5), 2))
    boxes = g.feed(np.hstack([corners[0], corners.sum(0)]).astype("f4") * 0.75)
    sides = {"output_height": g.pick(1, 2, 4), "output_width": g.pick(1, 2, 4)}
    batches = g.feed(g.rng.integers(0, 2, boxes.shape[0]))
    return g.RoiAlign(x, boxes, batches, sampling_ratio=g.pick(0, 1, 2), **sides)


@kind
def bytes_conv(g):
    group = g.pick(1, 1, 1, 2, 3)
    x, layout = image(g, group * channels(g), codes.activations)
    y = codes.convolve(g, x, layout, group * channels(g), group, g.pick(1, 3, 3, 5))
    return codes.requantised(g, y)


@kind
def bytes_conv_3x3(g):
    x, layout = image(g, channels(g), codes.activations)
    w = codes.weights(g, (channels(g), layers.split_shape(x, layout)[0], 3, 3), 0)
    dilation = g.pick(1, 1, 1, 2)
    window = {"pads": [dilation + g.pick(0, 0, 1) for _ in range(4)], "dilations": [dilation] * 2}
    return codes.requantised(g, g.Conv(x, w, **window, **layers.layout_attr(layout)))


@kind
def bytes_conv_first(g):
    x, layout = image(g, g.pick(1, 3, 3, 4), codes.activations)
    return codes.requantised(g, codes.convolve(g, x, layout, channels(g), largest=7))


@kind
def bytes_depthwise(g):
    depth = channels(g)
    x, layout = image(g, depth, codes.activations)
    return codes.requantised(g, codes.convolve(g, x, layout, depth * g.pick(1, 1, 2), depth))


@kind
def bytes_matmul(g):
    rows, terms = g.pick(1, channels(g), channels(g)), channels(g) * g.pick(1, 1, 8)
    a = codes.activations(g, (*g.pick((), (2,)), rows, terms))
    if g.chance(0.7):
        return codes.requantised(g, g.MatMul(a, codes.weights(g, (terms, channels(g)), 1)))
    b = codes.activations(g, (*a.shape[:-2], terms, channels(g)))
    a = codes.weights(g, (rows, terms), 0) if g.chance(0.4) else a
    return codes.requantised(g, g.MatMul(a, b))


@kind
def coded_conv(g):
    """Floats by quantised weights, as are the next."""
    depth = channels(g)
    outputs, group = g.pick((channels(g), 1), (channels(g), 1), (depth, depth))
    return codes.convolve(g, *image(g, depth), outputs, group)


@kind
def coded_matmul(g):
    rows, terms = g.pick(1, 1, 2, 4, channels(g), channels(g)), channels(g) * g.pick(1, 1, 8)
    return g.MatMul(operand(g, (rows, terms)), codes.weights(g, (terms, channels(g)), 1))


@kind
def matvec_of_factors(g):
    """After a gate or an RMS norm."""
    shape = (g.pick(1, 1, 2, 3), channels(g) * g.pick(1, 8))
    x, how = operand(g, shape), g.pick("gate", "quotient", "product")
    if how == "gate":
        x = g.Mul(g.Sigmoid(x), operand(g, shape))
    else:
        root = g.Sqrt(g.Add(g.ReduceMean(g.Mul(x, x), [1]), 0.5))
        x = g.Div(x, root) if how == "quotient" else g.Mul(g.Reciprocal(root), x)
        x = g.Mul(g.weight(shape[1:]), x) if g.chance(0.7) else x
    return g.MatMul(x, g.weight((shape[1], channels(g) * g.pick(1, 3)), terms=shape[1]))


@kind
def decoding_after_cache(g):
    heads, new, old = g.between(1, 3), g.pick(1, 1, 2, 4), g.between(1, 6 * g.most_channels)
    depth = min(g.pick(16, 32, 64, 80, 128), 2 * g.most_channels)
    keys, values = (
        g.Concat(g.input((heads, old, depth)), operand(g, (heads, new, depth)), axis=1)
        for _ in range(2)
    )
    return layers.attention(g, operand(g, (heads, new, depth)), layers.swap_last(g, keys), values)


def random_problem(name, seed, size="medium"):
    """Odd seeds are in half precision."""
    for attempt in itertools.count():
        g = Builder([seed, attempt, *name.encode()], half=seed % 2 == 1)
        g.most_pixels, g.most_channels = SIZES[size]
        try:
            y = KINDS[name](g)
            return g.case(*(y if isinstance(y, list) else epilogue(g, y)))
        except Unfit:
            continue
