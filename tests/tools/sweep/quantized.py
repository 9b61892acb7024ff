"""Seeded QDQ networks, where every step ends in bytes. Any height and width suit one."""

import itertools
import math
from dataclasses import replace

import numpy as np

from tools.sweep import codes
from tools.sweep.case import Builder, Unfit
from tools.sweep.tolerance import scale_of

STEPS = []


def step(function):
    STEPS.append(function)
    return function


def fresh_settings(g, y):
    """A scale at which a few values may saturate, and a zero point."""
    scale = 2.0 ** math.ceil(math.log2(max(scale_of(y.value), 2.0**-6) / g.pick(100, 300)))
    zero = np.array(g.pick(0, g.between(64, 192)) - 128 * (g.code_type == "int8"), g.code_type)
    return g.constant(np.array(scale, np.float32)), g.constant(zero)


def through_bytes(g, y, settings=None):
    """Steps that only move values may keep the settings of their input, as a quantiser has them."""
    settings = settings or fresh_settings(g, y)
    y = codes.exact(g, g.DequantizeLinear(g.QuantizeLinear(y, *settings), *settings))
    g.settings[y.name] = settings
    return y


def moved(g, x, y):
    return through_bytes(g, codes.exact(g, y), g.pick(None, g.settings[x.name]))


def convolved(g, x, outputs, size, group=1, stride=1):
    w = codes.weights(g, (outputs, x.shape[1] // group, size, size), 0)
    bias = g.DequantizeLinear(g.weight((outputs,), "int32"), np.float32(2.0**-6), 0)
    window = {"pads": [size // 2] * 4, "strides": [stride] * 2, "group": group}
    y = codes.exact(g, g.Conv(x, w, bias, **window))
    if np.any(y.value != y.value.astype(np.float32)):
        raise Unfit
    return through_bytes(g, g.Relu(y) if g.chance(0.3) else y)


@step
def conv(g, x):
    return convolved(g, x, g.pick(3, 8, 16, 22, 32), g.pick(1, 3), stride=g.pick(1, 1, 2))


@step
def depthwise(g, x):
    return convolved(g, x, x.shape[1], 3, x.shape[1])


@step
def residual(g, x):
    return through_bytes(g, codes.exact(g, g.Add(x, convolved(g, x, x.shape[1], g.pick(1, 3)))))


@step
def silu(g, x):
    gate = through_bytes(g, g.Sigmoid(x))
    return through_bytes(g, codes.exact(g, g.Mul(x, gate)))


@step
def pool(g, x):
    return moved(g, x, g.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4, strides=[g.pick(1, 2)] * 2))


@step
def join(g, x):
    parts = [x, convolved(g, x, g.pick(2, 5, 16), 1), *[silu(g, x)] * g.pick(0, 1)]
    return moved(g, x, g.Concat(*parts, axis=1))


@step
def part(g, x):
    start = g.between(0, x.shape[1] - 1)
    return moved(g, x, g.Slice(x, [start], [x.shape[1]], [1]))


@step
def swap(g, x):
    return moved(g, x, g.Transpose(x, perm=[0, 1, 3, 2]))


@step
def linear(g, x):
    rows = moved(g, x, g.Transpose(x, perm=[0, 2, 3, 1]))
    y = g.MatMul(rows, codes.weights(g, (x.shape[1], g.pick(4, 16, 19)), 1))
    y = through_bytes(g, codes.exact(g, y))
    return moved(g, y, g.Transpose(y, perm=[0, 3, 1, 2]))


def quantized_network(seed, steps=STEPS):
    """Odd seeds are in half precision, which must change nothing."""
    for attempt in itertools.count():
        g = Builder([seed, attempt], short=True)
        g.code_type, g.settings = g.pick("uint8", "int8"), {}
        shape = g.pick(1, 2), g.pick(1, 3, 8, 16), g.between(2, 9), g.between(2, 20)
        try:
            values = [through_bytes(g, g.input(shape))]
            for _ in range(g.between(2, 6)):
                values.append(g.pick(*steps)(g, values[-1]))
            return replace(g.case(values[-1], g.pick(*values[1:])), half=seed % 2 == 1)
        except Unfit:
            continue
