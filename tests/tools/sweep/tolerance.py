"""How far a right result may lie from the reference.

Each tensor carries an estimate of its largest error: what its inputs' errors do to it, found by
disturbing them, plus its own rounding. Where nothing rounds the estimate is 0, so comparisons,
floors and casts are tested exactly, ties included.
"""

import math

import numpy as np

from tools import reference

MARGIN = 8  # between the estimate and a failure
SINGLE_ROUNDING, CONV_ROUNDING, HALF_ROUNDING = 1e-6, 4e-6, 2.0**-11
HALF_SUMS = 2e-2  # of a result, in f16-fast

# These round nothing.
SELECTING = {*reference.views.OPERATORS, "MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin"}
SELECTING |= {"Abs", "Neg", "Sign", "Floor", "Ceil", "Round", "Relu", "Clip", "Min", "Max"}
SELECTING |= {"Where", "Cast", "Identity", "TopK", "Compress"}
SELECTING -= {"ScatterND", "Resize"}
# These round nothing, in any order, while all the numbers are short.
ARITHMETIC = {"Add", "Sub", "Mul", "Sum", "PRelu", "ReduceSum", "ReduceL1", "CumSum", "ScatterND"}
ARITHMETIC |= {"DequantizeLinear"}
CANCELLING = {"ReduceSum", "CumSum", "MatMul", "Gemm"}


def scale_of(value):
    return float(np.max(np.abs(value), initial=0))


def is_short(value):
    return scale_of(value) < 256 and not np.any(value * 256 % 1)


def may_overflow(x, *axes, **attrs):
    """Whether some order of a product's factors passes a single's range, though the whole fits."""
    with np.errstate(over="ignore"):
        (largest,) = reference.apply("ReduceProd", [np.maximum(np.abs(x), 1), *axes], attrs)
    return scale_of(largest) > float(np.finfo(np.float32).max)


def storage_error(value, error, half):
    """What keeping a float tensor in memory may add."""
    if not error and np.array_equal(value, value.astype(np.float16 if half else np.float32)):
        return 0.0
    return (HALF_ROUNDING if half else 2.0**-24) * max(scale_of(value), 2.0**-13)


def rounding_error(op, inputs, attrs, result):
    floats = [x for x in inputs if x is not None and x.dtype.kind == "f"]
    plain_sum = op in ARITHMETIC or op == "Conv" and math.prod(inputs[1].shape[2:]) == 1
    if op in SELECTING or plain_sum and all(map(is_short, [*floats, result])):
        return 0.0
    scale = max(1, *map(scale_of, [*floats, result]))
    if op in CANCELLING:
        sizes = [np.abs(x) if x.dtype.kind == "f" else x for x in inputs]
        scale = max(scale, scale_of(reference.apply(op, sizes, attrs)[0]) / 8)
    # Winograd's transforms round more than a plain sum.
    return (CONV_ROUNDING if op == "Conv" else SINGLE_ROUNDING) * scale


def disturbances(values, errors, rng):
    """The inputs moved by their errors: together, against each other, and at random."""
    signs = [lambda i, x, a=a, b=b: a * b**i for a in (1, -1) for b in (1, -1)]
    signs += [lambda i, x: rng.choice([-1, 1], x.shape)] * 2
    for sign in signs if any(errors) else []:
        pairs = enumerate(zip(values, errors))
        yield [np.asarray(x + error * sign(i, x)) if error else x for i, (x, error) in pairs]


def carried_errors(op, values, errors, attrs, results, rng):
    # Only a step can be crossed by an error that the estimate fell a little short of.
    steps = op in {"Floor", "Ceil", "Round", "Sign", "Mod"} or results[-1].dtype.kind != "f"
    errors = [error * (MARGIN if steps else 1) for error in errors]
    worst = np.zeros(len(results))
    for moved in disturbances(values, errors, rng):
        changes = zip(reference.apply(op, moved, attrs), results)
        worst = np.maximum(worst, [scale_of(a.astype(float) - b) for a, b in changes])
    return worst
