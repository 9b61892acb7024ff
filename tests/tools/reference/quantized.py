"""Operators on codes. Sums of integers are exact, and all else is in doubles.

An int4 or uint4 tensor is an array of bytes whose dtype is one of NIBBLES.
"""

import math
from typing import NamedTuple

import numpy as np

from tools.reference import windows
from tools.reference.pointwise import DTYPES, along

NIBBLES = {
    "int4": np.dtype(np.int8, metadata={"name": "int4"}),
    "uint4": np.dtype(np.uint8, metadata={"name": "uint4"}),
}
CODE_DTYPES = DTYPES | {21: NIBBLES["uint4"], 22: NIBBLES["int4"]}


def type_name(dtype):
    return dtype.metadata["name"] if dtype.metadata else dtype.name


def limits(dtype):
    bits = 4 if dtype.metadata else 8 * dtype.itemsize
    lowest = -(1 << bits - 1) if dtype.kind == "i" else 0
    return lowest, lowest + (1 << bits) - 1


def unpacked(array, bits=4):
    """Unsigned codes from the bytes along the last axis."""
    halves = np.stack([array % 16, array // 16], -1)
    return array if bits == 8 else halves.reshape(*array.shape[:-1], 2 * array.shape[-1])


def nibbles(data, name, shape):
    if isinstance(data, bytes):
        data = unpacked(np.frombuffer(data, np.uint8))[: math.prod(shape)].astype(int)
        data -= 16 * (data > limits(NIBBLES[name])[1])
    return np.array(data).astype(NIBBLES[name]).reshape(shape)


class Unrounded(NamedTuple):
    """A quantised result before it is rounded: a value over its scale, and the zero point."""

    steps: np.ndarray
    zero: np.ndarray

    def codes(self):
        lowest, highest = limits(self.zero.dtype)
        codes = np.where(np.isnan(self.steps), lowest, np.rint(self.steps) + self.zero)
        return np.clip(codes, lowest, highest).astype(self.zero.dtype)


def less(codes, zero):
    return codes.astype(np.int64) - (0 if zero is None else zero)


def spread(parameter, x, axis, block_size=0):
    if parameter is None or not block_size or parameter.ndim == 0:
        return None if parameter is None else along(parameter, axis, x.ndim)
    return np.take(parameter, np.arange(x.shape[axis]) // block_size, axis)


def quantize(x, scale, zero=None, axis=1, block_size=0, output_dtype=2):
    zero = np.zeros((), CODE_DTYPES[output_dtype]) if zero is None else zero
    return Unrounded(x / spread(scale, x, axis, block_size), spread(zero, x, axis, block_size))


def dequantize(x, scale, zero=None, axis=1, block_size=0):
    return less(x, spread(zero, x, axis, block_size)) * spread(scale, x, axis, block_size)


def dynamic_quantize(x):
    least, most = x.min(initial=0), x.max(initial=0)
    scale = np.array((most - least) / 255 or 1.0)
    zero = Unrounded(-least / scale, np.zeros((), np.uint8)).codes()
    return [Unrounded(x / scale, zero), scale, zero]


def conv_integer(x, w, x_zero=None, w_zero=None, bias=None, **window):
    return windows.conv(less(x, x_zero), less(w, spread(w_zero, w, 0)), bias, **window).astype("i4")


def qlinear_conv(x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias=None, **window):
    sums = conv_integer(x, w, x_zero, w_zero, bias, **window)
    return Unrounded(sums * x_scale * along(w_scale, 1, x.ndim) / y_scale, y_zero)


def by_row(parameter):
    return parameter[:, None] if parameter is not None and parameter.ndim == 1 else parameter


def matmul_integer(a, b, a_zero=None, b_zero=None):
    return np.array(less(a, by_row(a_zero) if a.ndim > 1 else a_zero) @ less(b, b_zero), np.int32)


def matmul_to_float(a, b, a_scale, b_scale, a_zero=None, b_zero=None, bias=None):
    if a.ndim > 1:
        a_scale, a_zero = by_row(a_scale), by_row(a_zero)
    y = (less(a, a_zero) * a_scale) @ (less(b, b_zero) * b_scale)
    return y if bias is None else y + bias


def qlinear_matmul(a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero):
    return Unrounded(matmul_to_float(a, b, a_scale, b_scale, a_zero, b_zero) / y_scale, y_zero)


def dynamic_matmul(a, b, b_scale, b_zero=None, bias=None):
    a, a_scale, a_zero = dynamic_quantize(a)
    return matmul_to_float(a.codes(), b, a_scale, b_scale, a_zero, b_zero, bias)


def qgemm(a, a_scale, a_zero, b, b_scale, b_zero, c=None, y_scale=None, y_zero=None, **attrs):
    a, b = a.T if attrs.get("transA") else a, b.T if attrs.get("transB") else b
    sums = less(a, a_zero) @ less(b, b_zero) + (0 if c is None else c)
    y = attrs.get("alpha", 1) * a_scale * b_scale * sums
    return y if y_zero is None else Unrounded(y / y_scale, y_zero)


def matmul_nbits(a, b, scales, zero=None, _groups=None, bias=None, **attrs):
    columns, bits = attrs["N"], attrs.get("bits", 4)
    codes = unpacked(b.reshape(columns, -1), bits)[:, : attrs["K"]]
    zero = np.array(1 << bits - 1) if zero is None else zero.reshape(columns, -1)
    if zero.dtype == np.uint8:
        zero = unpacked(zero, bits)
    y = a @ dequantize(codes, scales.reshape(columns, -1), zero, 1, attrs["block_size"]).T
    return y if bias is None else y + bias


def gather_blocks(x, indices, scales, zero=None, gather_axis=0, quantize_axis=1, **attrs):
    if not x.dtype.metadata:
        bits = attrs.get("bits", 4)
        x = unpacked(x, bits)
        zero = np.array(1 << bits - 1) if zero is None else unpacked(zero, bits)
    table = dequantize(x, scales, zero, quantize_axis, attrs.get("block_size", 128))
    return np.take(table, indices, gather_axis)


def qlinear(function, count=1):
    """The float operator on `count` triples of codes, scale and zero point."""

    def apply(*inputs, **attrs):
        y_scale, y_zero, *_ = *inputs[3 * count :], None
        parts = [less(x, zero) * scale for x, scale, zero in zip(*[iter(inputs[: 3 * count])] * 3)]
        y_zero = np.zeros((), inputs[0].dtype) if y_zero is None else y_zero
        return Unrounded(function(*parts, **attrs) / y_scale, y_zero)

    return apply


def qlinear_concat(y_scale, y_zero, *parts, axis):
    return qlinear(lambda *x: np.concatenate(x, axis), len(parts) // 3)(*parts, y_scale, y_zero)


def qlinear_where(condition, *inputs):
    return qlinear(lambda a, b: np.where(condition, a, b), 2)(*inputs)


def softmax(x, opset, axis=-1):
    axes = axis if opset >= 13 else tuple(range(axis % x.ndim, x.ndim))
    powers = np.exp(x - x.max(axes, keepdims=True))
    return powers / powers.sum(axes, keepdims=True)


def average_pool(x, kernel_shape, count_include_pad=0, **window):
    if not count_include_pad:
        return windows.average_pool(x, kernel_shape, **window)
    seen = [seen for _, seen in windows.taps(x, kernel_shape, 0, **window)]
    return sum(seen) / len(seen)


def in_either_layout(function):
    def apply(x, *inputs, channels_last=0, **attrs):
        if not channels_last:
            return function(x, *inputs, **attrs)
        steps, zero = function(np.moveaxis(x, -1, 1), *inputs, **attrs)
        return Unrounded(np.moveaxis(steps, 1, -1), zero)

    return apply


MICROSOFT = {
    "QuantizeLinear": quantize,
    "DequantizeLinear": dequantize,
    "QLinearConv": in_either_layout(qlinear_conv),
    "MatMulIntegerToFloat": matmul_to_float,
    "DynamicQuantizeMatMul": dynamic_matmul,
    "QGemm": qgemm,
    "MatMulNBits": matmul_nbits,
    "GatherBlockQuantized": gather_blocks,
    "QLinearAdd": qlinear(np.add, 2),
    "QLinearMul": qlinear(np.multiply, 2),
    "QLinearWhere": qlinear_where,
    "QLinearSigmoid": qlinear(lambda x: 1 / (1 + np.exp(-x))),
    "QLinearLeakyRelu": qlinear(lambda x, alpha=0.01: np.where(x < 0, alpha * x, x)),
    "QLinearSoftmax": qlinear(softmax),
    "QLinearAveragePool": in_either_layout(qlinear(average_pool)),
    "QLinearGlobalAveragePool": in_either_layout(qlinear(windows.OPERATORS["GlobalAveragePool"])),
    "QLinearConcat": qlinear_concat,
}
BEFORE_ROUNDING = {
    "QuantizeLinear": quantize,
    "DequantizeLinear": dequantize,
    "DynamicQuantizeLinear": dynamic_quantize,
    "ConvInteger": conv_integer,
    "QLinearConv": qlinear_conv,
    "MatMulInteger": matmul_integer,
    "QLinearMatMul": qlinear_matmul,
} | {f"com.microsoft.{name}": function for name, function in MICROSOFT.items()}


def rounding(function):
    def apply(*inputs, **attrs):
        result = function(*inputs, **attrs)
        outputs = result if isinstance(result, list) else [result]
        return [y.codes() if isinstance(y, Unrounded) else y for y in outputs]

    return apply


OPERATORS = {name: rounding(function) for name, function in BEFORE_ROUNDING.items()}
