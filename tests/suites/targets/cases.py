"""Single layers of fixed sizes, and the schedules that a plan gives them."""

import numpy as np
from tools.sweep.case import Builder
from tools.sweep.codes import decoded, rounded_once


def convolve(g, x, outputs, size, stride=1, dilation=1, group=1, **attrs):
    inputs = x.shape[-1] // group
    weights = g.weight((outputs, inputs, size, size), terms=inputs * size * size)
    window = {"strides": [stride] * 2, "dilations": [dilation] * 2}
    window["pads"] = [size // 2 * dilation] * 4
    return g.Conv(x, weights, g.weight((outputs,)), group=group, layout="NHWC", **window, **attrs)


def conv(side, inputs, outputs, size, half=False, **attrs):
    g = Builder(half=half)
    return g.case(g.Relu(convolve(g, g.input((1, side, side + 1, inputs)), outputs, size, **attrs)))


def product(rows, depth, columns, half=False, constant=True):
    g = Builder(half=half)
    right = g.weight((depth, columns), terms=depth) if constant else g.input((depth, columns))
    return g.case(g.MatMul(g.input((rows, depth)), right))


def bytes_conv(side, inputs, outputs, size):
    """Its padding reads as a zero point that arrives at run time."""
    g = Builder()
    x = decoded(g, g.feed(g.random((1, inputs, side, side + 1), "uint8")), g.feed(np.uint8(77)))
    w = decoded(g, g.constant(g.random((outputs, inputs, size, size), "int8")))
    return g.case(rounded_once(g, g.Conv(x, w, pads=[size // 2] * 4)))


def bytes_product(rows, depth, columns, constant=True, below=128):
    g = Builder()
    left = g.feed(g.rng.integers(-128, below, (rows, depth), np.int8))
    right = (g.constant if constant else g.feed)(
        g.rng.integers(-128, below, (depth, columns), np.int8)
    )
    return g.case(rounded_once(g, g.MatMul(decoded(g, left), decoded(g, right))))


def parse(schedule):
    family, *pairs = schedule.split()
    return {"family": family} | {k: int(v) for k, v in (pair.split("=") for pair in pairs)}


def plan(probe, case, target, **options):
    return probe.plan(case.document(), half=case.half, target=target, **options)


def default(probe, case, target, **options):
    (problem,) = plan(probe, case, target, **options)["problems"]
    return parse(problem["schedule"])


def forcing(probe, case, target, **wanted):
    """The `schedules` option for the first legal schedule that has these values."""
    result = plan(probe, case, target)
    for problem in result["problems"] + result["apart"]:
        for schedule in problem["legal"]:
            if wanted.items() <= parse(schedule).items():
                return {problem["key"]: schedule}
    raise AssertionError(f"{target} has no schedule with {wanted}")
