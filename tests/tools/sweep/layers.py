"""Heavy operators with random attributes, on a given tensor."""

import math

import numpy as np

from tools.sweep.case import Unfit


def split_shape(x, layout):
    """The channels, and the spatial extents."""
    return (x.shape[-1], x.shape[1:-1]) if layout == "NHWC" else (x.shape[1], x.shape[2:])


def layout_attr(layout):
    return {"layout": layout} if layout == "NHWC" else {}


def random_window(g, extents, largest, pad_past_window=False):
    """Half are of the square kinds that networks use, and half are awkward."""
    rank = len(extents)
    if g.chance(0.5):
        size = [min(g.pick(1, 3, 3, 3, 5, 7), largest)] * rank
        strides, dilations = [g.pick(1, 1, 2)] * rank, [1] * rank
        pads = [g.pick(size[0] // 2, size[0] // 2, 0)] * (2 * rank)
    else:
        size = [g.between(1, largest) for _ in extents]
        strides = [g.pick(1, 1, 2, 3) for _ in extents]
        dilations = [g.pick(1, 1, 1, 2, 4) for _ in extents]
        pads = [g.between(0, n // 2 + (pad_past_window and g.chance(0.2))) for n in size * 2]
    for d, extent in enumerate(extents):
        if (size[d] - 1) * dilations[d] >= extent + pads[d] + pads[d + rank]:
            raise Unfit
    return size, {"strides": strides, "dilations": dilations, "pads": pads}


def parameter(g, shape, dtype, terms=1):
    """Mostly a constant, sometimes an input."""
    if g.chance(0.8):
        return g.weight(shape, dtype, terms)
    return g.feed(g.random(shape, dtype, 1 / math.sqrt(max(terms, 1))))


def convolve(g, x, layout, outputs, size, group=1, **attrs):
    inputs = split_shape(x, layout)[0] // group
    weights = parameter(g, (outputs, inputs, *size), x.dtype, inputs * math.prod(size))
    bias = [parameter(g, (outputs,), x.dtype)] if g.chance(0.7) else []
    return g.Conv(x, weights, *bias, group=group, **attrs, **layout_attr(layout))


def conv(g, x, layout, outputs, group=1, largest=5):
    size, window = random_window(g, split_shape(x, layout)[1], largest, pad_past_window=True)
    if g.chance(0.1):
        window = {"strides": window["strides"], "auto_pad": g.pick("SAME_UPPER", "SAME_LOWER")}
    return convolve(g, x, layout, outputs, size, group, **window)


def conv_transpose(g, x, layout, outputs, group=1):
    channels, extents = split_shape(x, layout)
    size, window = random_window(g, [2 * n for n in extents], 4)
    if g.chance(0.3):
        size, window = [2] * len(size), {"strides": [2] * len(size)}
    window["output_padding"] = [g.between(0, stride - 1) for stride in window["strides"]]
    weights = parameter(g, (channels, outputs // group, *size), x.dtype, channels // group)
    bias = parameter(g, (outputs,), x.dtype)
    if any(n == 1 for n in extents) and any(window.get("pads", [])):
        raise Unfit  # the padding might leave nothing
    return g.ConvTranspose(x, weights, bias, group=group, **window, **layout_attr(layout))


def pool(g, x, layout):
    if x.is_float and g.chance(0.2):
        return g.op(g.pick("GlobalAveragePool", "GlobalMaxPool"), x, **layout_attr(layout))
    size, window = random_window(g, split_shape(x, layout)[1], g.pick(2, 3, 5))
    window |= {"kernel_shape": size, "ceil_mode": g.pick(0, 0, 1)} | layout_attr(layout)
    if x.is_float and g.chance(0.5):
        return g.AveragePool(x, count_include_pad=g.pick(0, 1), **window)
    return g.MaxPool(x, **window)


def channel_norm(g, x):
    layout = g.pick("NCHW", "NHWC")
    channels, extra = split_shape(x, layout)[0], layout_attr(layout)
    scale, bias, mean = (parameter(g, (channels,), x.dtype) for _ in range(3))
    if g.chance(0.5):
        variance = np.abs(g.random((channels,), x.dtype)) + np.array(0.5, x.dtype)
        return g.BatchNormalization(x, scale, bias, mean, variance, **extra)
    if g.chance(0.5):
        return g.InstanceNormalization(x, scale, bias, **extra)
    groups = g.pick(*(n for n in range(1, channels + 1) if channels % n == 0))
    return g.GroupNormalization(x, scale, bias, num_groups=groups, **extra)


def resize(g, x):
    sizes = list(x.shape)
    for axis in g.pick((1, 2), (2, 3)):
        sizes[axis] = g.pick(2 * sizes[axis], g.between(1, 2 * sizes[axis] + 1))
    if g.chance(0.5):
        # Where a pixel falls exactly on another, the choice may depend on how the ratio rounds.
        sizes = [
            n if n == old or math.gcd(old, n) == 1 else 2 * old for old, n in zip(x.shape, sizes)
        ]
        attrs = {"mode": "nearest", "nearest_mode": g.pick("floor", "ceil")}
        return g.Resize(x, None, None, sizes, coordinate_transformation_mode="asymmetric", **attrs)
    how = g.pick("half_pixel", "align_corners", "asymmetric")
    return g.Resize(x, None, None, sizes, mode="linear", coordinate_transformation_mode=how)


def move_blocks(g, x):
    layout = g.pick("NCHW", "NHWC")
    channels, (height, width) = split_shape(x, layout)
    if channels % 4 == 0:
        return g.DepthToSpace(x, blocksize=2, mode=g.pick("DCR", "CRD"), **layout_attr(layout))
    if height % 2 or width % 2:
        raise Unfit
    return g.SpaceToDepth(x, blocksize=2, **layout_attr(layout))


def cumsum(g, x):
    axis = np.int64(g.between(-x.rank, x.rank - 1))
    return g.CumSum(x, axis, exclusive=g.pick(0, 1), reverse=g.pick(0, 1))


def scatter(g, x):
    """Some rows are out of range; they repeat only where a reduction says what that means."""
    reduction, rows = g.pick("none", "add", "max", "min"), x.shape[0]
    places = g.rng.choice(rows + 2, g.between(1, rows + 1), replace=reduction != "none")
    updates = g.input((len(places), *x.shape[1:]), x.dtype)
    return g.ScatterND(x, g.feed(places[:, None]), updates, reduction=reduction)


def swap_last(g, x):
    return g.Transpose(x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])


def attention(g, queries, keys, values):
    scores = g.Mul(g.MatMul(queries, keys), 1 / math.sqrt(queries.shape[-1]))
    rows, columns = scores.shape[-2:]
    mask = g.pick("none", "added", "padding", "causal")
    if mask == "added":
        scores = g.Add(scores, g.input((rows, columns), scores.dtype))
    elif mask == "padding":
        scores = g.Where(g.feed(np.arange(columns) >= g.between(0, columns - 1)), scores, -30)
    elif mask == "causal":
        scores = g.Where(np.tri(rows, columns, dtype=bool), scores, -30)
    return g.MatMul(g.Softmax(scores), values)
