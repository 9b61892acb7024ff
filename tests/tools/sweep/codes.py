"""Quantised operands for the seeded problems.

Scales are powers of two, so that exact sums give exact results, ties included.
"""

from dataclasses import replace

import numpy as np

from tools.sweep import layers


def codes(g, shape, dtype):
    """Any, or only the two ends of the range, whose products would saturate 16 bits."""
    values = g.random(shape, dtype)
    limits = np.iinfo(dtype)
    if g.chance(0.2):
        return np.where(values % 2, limits.min, limits.max).astype(dtype)
    return values


def exact(g, y, error=0.0):
    g.tensors[y.name] = replace(y, error=error)
    return g.tensors[y.name]


def activations(g, shape):
    """Bytes that are an input or a view of one, or that the graph quantises."""
    dtype, scale = g.pick("uint8", "int8"), np.float32(2.0**-6)
    zero = codes(g, (), dtype)
    how = g.pick("plain", "plain", "quantised", "quantised", "sliced")
    if how == "quantised":
        steps = codes(g, shape, dtype).astype(np.float32) - zero
        x = g.QuantizeLinear(g.feed(steps * scale), scale, zero)
    elif how == "sliced":
        start = g.pick(1, 2, 4, 16)
        wider = g.feed(codes(g, (*shape[:-1], shape[-1] + 2 * start), dtype))
        x = g.Slice(wider, [start], [start + shape[-1]], [-1])
    else:
        x = g.feed(codes(g, shape, dtype))
    return exact(g, g.DequantizeLinear(x, scale, g.pick(g.constant, g.constant, g.feed)(zero)))


def weights(g, shape, axis, constant=True):
    """For the tensor or for each output; symmetric, as most are, or not."""
    dtype, settings = g.pick("int8", "int8", "uint8"), g.pick((), (shape[axis],))
    scale = np.asarray(2.0 ** -g.rng.integers(8, 11, settings), np.float32)
    middle = np.full(settings, 128 * (dtype == "uint8"), dtype)
    zero = g.pick(middle, middle, codes(g, settings, dtype))
    values = (g.constant if constant else g.feed)(codes(g, shape, dtype))
    return exact(g, g.DequantizeLinear(values, scale, zero, axis=axis % len(shape)))


def convolve(g, x, layout, outputs, group=1, largest=5):
    inputs, extents = layers.split_shape(x, layout)
    size, window = layers.random_window(g, extents, largest, pad_past_window=True)
    w = weights(g, (outputs, inputs // group, *size), 0, g.chance(0.9))
    return g.Conv(x, w, group=group, **window, **layers.layout_attr(layout))


def requantised(g, y):
    """The outputs of exact sums: as they are, or in bytes, perhaps after a residual."""
    y = exact(g, y)
    if np.abs(y.value).max() >= 2.0**7 or g.chance(0.3):  # where a float may round them
        return [rounded_once(g, y)]
    if g.chance(0.4):
        y = exact(g, g.Add(y, activations(g, y.shape)))
    return [g.QuantizeLinear(y, np.float32(2.0**-4), codes(g, (), g.pick("uint8", "int8")))]


def decoded(g, values, zero=None):
    zero = np.int8(0) if zero is None else zero
    return exact(g, g.DequantizeLinear(values, np.float32(2.0**-7), zero))


def rounded_once(g, y):
    return exact(g, y, 2.0**-27 * np.abs(y.value).max())
