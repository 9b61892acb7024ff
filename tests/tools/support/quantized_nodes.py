"""Seeded nodes of each quantised operator, with codes and zero points at the ends of their range.

Each function takes a Draw, and returns the node's inputs and attributes.
"""

import math

import numpy as np

from tools.reference.quantized import NIBBLES, limits
from tools.support.choices import Choices

NODES = {}
BYTES = np.dtype(np.uint8), np.dtype(np.int8)


def draws(names):
    def register(function):
        NODES.update(dict.fromkeys(names.replace("ms.", "com.microsoft.").split(), function))
        return function

    return register


class Draw(Choices):
    """A `tame` one keeps to what ONNX Runtime's CPU kernels take, and sum without saturating."""

    def __init__(self, op, rng, tame=False):
        self.op, self.rng, self.tame = op, rng, tame
        self.is_microsofts = op.startswith("com.")
        self.dtype = self.pick(*BYTES)

    def node(self):
        inputs, attrs = NODES[self.op](self)
        while inputs[-1] is None:
            inputs.pop()
        return inputs, {name: value for name, value in attrs.items() if value is not None}

    def maybe(self, value):
        return self.pick(value, value, None)

    def codes(self, shape, dtype=None):
        """A third of them lie at an end."""
        dtype = self.dtype if dtype is None else dtype
        lowest, highest = limits(dtype)
        beyond = (highest - lowest) // 4
        values = self.rng.integers(lowest - beyond, highest + beyond + 1, shape)
        return np.array(np.clip(values, lowest, highest)).astype(dtype)

    def weights(self, shape):
        if not self.tame:
            return self.codes(shape, self.pick(*BYTES))
        return self.codes(shape, self.pick(self.dtype, BYTES[1])) // 2

    def zero_points(self, shape, dtype):
        centred = np.full(shape, (sum(limits(dtype)) + 1) // 2).astype(dtype)
        return self.pick(centred, self.codes(shape, dtype), self.codes(shape, dtype))

    def scales(self, shape=(), about=0.02):
        return np.array(about * 2 ** self.rng.uniform(-1, 1, shape), np.float32)

    def floats(self, shape, dtype=np.float32):
        return np.array(self.rng.normal(0, 1, shape), dtype)

    def described(self, codes, each=()):
        return [codes, self.scales(each), self.zero_points(each, codes.dtype)]

    def result(self, about):
        return [self.scales((), about), self.zero_points((), self.dtype)]

    def result_of_sums(self, terms):
        return self.result(0.05 * terms**0.75)

    def bias(self, shape):
        return self.maybe(self.rng.integers(-30000, 30000, shape, np.int32))


@draws("QuantizeLinear DequantizeLinear ms.QuantizeLinear ms.DequantizeLinear")
def linear(d):
    shape = d.ints(2, 9, d.int(1, 3))
    axis = d.int(-len(shape), len(shape) - 1)
    block = None if d.is_microsofts else d.pick(None, d.int(2, 4))
    each = d.pick([], [shape[axis]])
    if block:
        shape[axis] += block
        each = list(shape)
        each[axis] = math.ceil(shape[axis] / block)
    dtype = d.pick(*BYTES, *([] if d.tame else NIBBLES.values()))
    x, scale, zero = d.described(d.codes(shape, dtype), each)
    if "Dequantize" not in d.op:
        x = d.floats(shape) * np.float32(0.01 * limits(dtype)[1])
    return [x, scale, d.maybe(zero)], {"axis": axis, "block_size": block}


@draws("DynamicQuantizeLinear")
def dynamic(d):
    x = d.floats(d.ints(1, 20, d.int(0, 3))) * 10.0 ** d.int(-3, 3)
    return [np.array(d.pick(x, x, x, abs(x), -abs(x), 0 * x), np.float32)], {}


def window(d, rank):
    size = d.ints(1, 3, rank)
    pads = d.pick(
        {"pads": [d.int(0, extent - 1) for extent in size * 2]},
        {"auto_pad": d.pick("SAME_UPPER", "SAME_LOWER")},
    )
    return size, {"strides": d.ints(1, 1 if "auto_pad" in pads else 2, rank), **pads}


def image(d, channels, rank, attrs):
    x = d.codes([d.int(1, 2), channels, *d.ints(5, 9, rank)])
    if d.is_microsofts:
        attrs["channels_last"] = d.int(0, 1)
    return np.ascontiguousarray(np.moveaxis(x, 1, -1)) if attrs.get("channels_last") else x


@draws("ConvInteger QLinearConv ms.QLinearConv")
def convolution(d):
    rank = d.pick(1, 2, 2, 2, 3)
    groups, ins, outs = d.pick((1, d.int(1, 40), d.int(1, 40)), (d.int(2, 20), 1, 1), (2, 5, 3))
    size, attrs = window(d, rank)
    attrs |= {"group": groups, "dilations": d.ints(1, 2, rank) if "pads" in attrs else None}
    x = d.described(image(d, groups * ins, rank, attrs))
    w = d.described(d.weights([groups * outs, ins, *size]), d.pick([], [groups * outs]))
    if d.tame:
        w[2] = np.array(w[2].flat[0])
    if d.op == "ConvInteger":
        return [x[0], w[0], d.maybe(x[2]), d.maybe(w[2])], attrs
    return [*x, *w, *d.result_of_sums(w[0][0].size), d.bias(groups * outs)], attrs


def factors(d):
    """Vectors, matrices or batches, each with its scales and zero points."""
    rows, depth, columns = d.int(1, 20), d.pick(d.int(1, 70), 600), d.int(1, 40)
    a = d.codes(d.pick([rows, depth], [2, rows, depth], [2, rows, depth], [depth]))
    b = d.weights(d.pick(*[[depth, columns]] * 3, [2, depth, columns], [depth]))
    by_row = d.pick([rows], [*a.shape[:-1], 1]) if a.ndim > 1 and not d.tame else []
    by_column = {1: [], 2: [columns], 3: [2, 1, columns]}[b.ndim]
    if d.tame and a.ndim == 1:
        by_column = []
    return d.described(a, d.pick([], by_row)), d.described(b, d.pick([], by_column))


@draws("MatMulInteger QLinearMatMul ms.MatMulIntegerToFloat ms.DynamicQuantizeMatMul")
def product(d):
    (a, a_scale, a_zero), (b, b_scale, b_zero) = left, right = factors(d)
    bias = d.maybe(d.floats(b.shape[-1])) if b.ndim > 1 else None
    inputs = {
        "MatMulInteger": [a, b, d.maybe(a_zero), d.maybe(b_zero)],
        "QLinearMatMul": [*left, *right, *d.result_of_sums(a.shape[-1])],
        "MatMulIntegerToFloat": [a, b, a_scale, b_scale, d.maybe(a_zero), d.maybe(b_zero), bias],
        "DynamicQuantizeMatMul": [d.floats(a.shape), b, b_scale, d.maybe(b_zero), bias],
    }
    return inputs[d.op.rpartition(".")[2]], {}


@draws("ms.QGemm")
def gemm(d):
    rows, depth, columns = d.int(1, 20), d.pick(d.int(1, 70), 600), d.int(1, 40)
    attrs = {"transA": d.int(0, 1), "transB": d.int(0, 1), "alpha": d.pick(None, 0.75)}
    a = d.described(d.codes([depth, rows] if attrs["transA"] else [rows, depth]))
    b = d.weights([columns, depth] if attrs["transB"] else [depth, columns])
    c = d.bias(d.pick([columns], [rows, 1], [rows, columns]))
    result = d.pick([], d.result_of_sums(depth))
    return [*a, *d.described(b, d.pick([], [columns])), c, *result], attrs


def packed_zero_points(d, shape, bits):
    shape = [*shape[:-1], math.ceil(shape[-1] * bits / 8)]
    centred = np.full(shape, 0x88 if bits == 4 else 0x80, np.uint8)
    return d.pick(None, centred, d.codes(shape, BYTES[0]), d.codes(shape, BYTES[0]))


@draws("ms.MatMulNBits")
def nbits(d):
    bits, block, dtype = d.pick(4, 4, 8), d.pick(16, 32, 128), d.pick("f4", "f4", "f2")
    depth, columns = d.pick(block * d.int(1, 5), d.int(1, 200)), d.int(1, 40)
    each = [columns, math.ceil(depth / block)]
    a = d.floats([*d.pick([], [1], [7], [2, 9]), depth], dtype)
    b = d.codes([*each, block * bits // 8], BYTES[0])
    zero = packed_zero_points(d, each, bits)
    if d.int(0, 3) == 0 and not (d.tame and bits == 8):
        zero = d.rng.uniform(0, 1 << bits, each).astype(dtype)
    scales = d.scales(d.pick(each, math.prod(each)), 2**-bits).astype(dtype)
    attrs = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    attrs["accuracy_level"] = d.maybe(1 if d.tame else 4)
    return [a, b, scales, zero, None, d.maybe(d.floats(columns, dtype))], attrs


@draws("ms.GatherBlockQuantized")
def table(d):
    dtype = BYTES[0] if d.tame else d.pick(BYTES[0], *NIBBLES.values())
    shape = [*d.ints(2, 9, d.int(1, 2)), 2 * d.int(4, 40)]
    bits, gathered, axis = d.pick(4, 8), 0, len(shape) - 1
    if dtype.metadata:
        bits, gathered, axis = 4, d.int(-1, 1), d.int(-1, 1)
        shape[-1] += d.int(0, 1)
    each = list(shape)
    each[axis] = math.ceil(shape[axis] / 16)
    indices = d.rng.integers(-shape[gathered], shape[gathered], d.ints(1, 4, d.int(0, 2)))
    if dtype.metadata:
        x, zero = d.codes(shape, dtype), d.maybe(d.zero_points(each, dtype))
    else:
        x = d.codes([*shape[:-1], shape[-1] * bits // 8], dtype)
        zero = packed_zero_points(d, each, bits)
    scales = d.scales(each).astype(d.pick("f4", "f2"))
    attrs = {"gather_axis": gathered, "quantize_axis": axis, "block_size": 16, "bits": bits}
    return [x, np.array(indices, d.pick("i4", "i8")), scales, zero], attrs


def optional(d, described):
    return described if d.tame else [*described[:-1], d.maybe(described[-1])]


@draws("ms.QLinearAdd ms.QLinearMul ms.QLinearWhere")
def pair(d):
    shape = d.ints(1, 9, d.int(1, 4))
    a, b = d.codes(shape), d.codes([d.pick(n, n, 1) for n in shape[d.int(0, len(shape)) :]])
    parts = [d.described(a), d.described(b), d.result(0.05)]
    if "Where" in d.op:
        return [d.floats(shape) > 0, *sum(parts, [])], {}
    return [x for part in parts for x in optional(d, part)], {}


@draws("ms.QLinearSigmoid ms.QLinearLeakyRelu")
def activation(d):
    x = optional(d, d.described(d.codes(d.ints(1, 20, 2))))
    if "Sigmoid" in d.op:
        return [*x, *optional(d, d.result(1 / 256))], {}
    return [*x, *optional(d, d.result(0.02))], {"alpha": d.maybe(0.25)}


@draws("ms.QLinearSoftmax")
def softmax(d):
    x = d.codes(d.ints(2, 6, 3))
    result = [np.array(1 / 256, np.float32), np.array(limits(d.dtype)[0], d.dtype)]
    attrs = {"opset": d.pick(11, 13), "axis": d.maybe(d.int(-3, 2))}
    return [*d.described(x), *(result if d.tame else d.result(1 / 256))], attrs


@draws("ms.QLinearAveragePool ms.QLinearGlobalAveragePool")
def pool(d):
    rank, attrs = d.pick(1, 2, 2, 3), {}
    if "Global" not in d.op:
        size, attrs = window(d, rank)
        attrs |= {"kernel_shape": size, "count_include_pad": d.int(0, 1)}
        if "pads" in attrs:
            attrs["ceil_mode"] = d.int(0, 1)
    return [*d.described(image(d, d.int(1, 20), rank, attrs)), *d.result(0.02)], attrs


@draws("ms.QLinearConcat")
def concat(d):
    shape, axis, inputs = d.ints(1, 6, 3), d.int(-3, 2), d.result(0.02)
    for _ in range(d.int(1, 3)):
        shape[axis] = d.int(1, 9)
        inputs += d.described(d.codes(shape))
    return inputs, {"axis": axis}
