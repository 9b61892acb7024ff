"""Convolutions and pools, one tap of the window at a time."""

import numpy as np

from tools.reference.pointwise import along


class Axis:
    """A window's path along one axis."""

    def __init__(self, extent, size, stride, dilation, before, after):
        self.extent, self.stride, self.dilation = extent, stride, dilation
        self.before, self.after = before, after
        self.span = (size - 1) * dilation + 1

    def pad_to_same(self, auto_pad):
        count = -(-self.extent // self.stride)
        total = max((count - 1) * self.stride + self.span - self.extent, 0)
        self.before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
        self.after = total - self.before

    def starts(self, ceil_mode):
        room = self.extent + self.before + self.after - self.span
        count = (room + (self.stride - 1 if ceil_mode else 0)) // self.stride + 1
        if ceil_mode and (count - 1) * self.stride >= self.extent + self.before:
            count -= 1
        return np.arange(count) * self.stride - self.before


def window_axes(x, size, strides=None, dilations=None, pads=None, auto_pad="NOTSET"):
    rank = len(size)
    ones, pads = [1] * rank, pads or [0] * (2 * rank)
    rows = zip(x.shape[2:], size, strides or ones, dilations or ones, pads[:rank], pads[rank:])
    axes = [Axis(*row) for row in rows]
    if auto_pad.startswith("SAME"):
        for axis in axes:
            axis.pad_to_same(auto_pad)
    return axes


def taps(x, size, fill, beyond=None, ceil_mode=0, **window):
    """Each tap and what it sees at every output: `fill` in the padding, `beyond` past it."""
    axes = window_axes(x, size, **window)
    padded = np.pad(x, [(0, 0)] * 2 + [(a.before, a.after) for a in axes], constant_values=fill)
    overhang = [(0, 0)] * 2 + [(0, a.stride) for a in axes]
    padded = np.pad(padded, overhang, constant_values=fill if beyond is None else beyond)
    for tap in np.ndindex(*size):
        places = [a.starts(ceil_mode) + a.before + t * a.dilation for a, t in zip(axes, tap)]
        yield tap, padded[(..., *np.ix_(*places))]


def mix_channels(x, weights):
    """x is [n, groups * inputs, ...] and weights are [groups, outputs, inputs]."""
    groups, outputs, inputs = weights.shape
    pixels = int(np.prod(x.shape[2:]))
    mixed = weights @ x.reshape(len(x), groups, inputs, pixels)
    return mixed.reshape(len(x), groups * outputs, *x.shape[2:])


def conv(x, w, bias=None, group=1, **window):
    grouped = w.reshape(group, len(w) // group, *w.shape[1:])
    parts = taps(x, w.shape[2:], 0, **window)
    y = sum(mix_channels(seen, grouped[(..., *tap)]) for tap, seen in parts)
    return y if bias is None else y + along(bias, 1, y.ndim)


def conv_transpose(x, w, bias=None, group=1, output_padding=None, **window):
    axes = window_axes(x, w.shape[2:], **window)
    extra = output_padding or [0] * len(axes)
    full = [(a.extent - 1) * a.stride + a.span + more for a, more in zip(axes, extra)]
    y = np.zeros((len(x), w.shape[1] * group, *full))
    grouped = w.reshape(group, len(w) // group, *w.shape[1:]).swapaxes(1, 2)
    for tap in np.ndindex(w.shape[2:]):
        places = [np.arange(a.extent) * a.stride + t * a.dilation for a, t in zip(axes, tap)]
        y[(..., *np.ix_(*places))] += mix_channels(x, grouped[(..., *tap)])
    y = y[(..., *(slice(a.before, n - a.after) for a, n in zip(axes, full)))]
    return y if bias is None else y + along(bias, 1, y.ndim)


def max_pool(x, kernel_shape, **window):
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return np.max([seen for _, seen in taps(x, kernel_shape, lowest, **window)], 0)


def average_pool(x, kernel_shape, count_include_pad=0, **window):
    total = sum(seen for _, seen in taps(x, kernel_shape, 0, **window))
    counted = taps(np.ones_like(x), kernel_shape, count_include_pad, 0, **window)
    return total / sum(seen for _, seen in counted)


OPERATORS = {
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "MaxPool": max_pool,
    "AveragePool": average_pool,
    "GlobalAveragePool": lambda x: x.mean(tuple(range(2, x.ndim)), keepdims=True),
    "GlobalMaxPool": lambda x: x.max(tuple(range(2, x.ndim)), keepdims=True),
}
