"""Operators that work element by element."""

import functools
import math

import numpy as np

ONNX_CODES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
}
DTYPES = {code: name for name, code in ONNX_CODES.items()}

erf = np.vectorize(math.erf, otypes=[np.float64])


def saturate(x, dtype):
    limits = np.iinfo(dtype)
    return np.clip(np.nan_to_num(x), limits.min, limits.max).astype(dtype)


def cast(x, to):
    dtype = np.dtype(DTYPES[to])
    return saturate(x, dtype) if x.dtype.kind == "f" and dtype.kind in "iu" else x.astype(dtype)


def divide(a, b):
    if a.dtype.kind == "f":
        return a / b
    return (a - np.fmod(a, b)) // b


def clip(x, low=None, high=None):
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


def gelu(x, approximate="none"):
    if approximate == "tanh":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * (1 + erf(x / math.sqrt(2)))


def along(vector, axis, rank):
    """A scalar, or a vector that broadcasts along one axis."""
    return vector.reshape([-1] + [1] * (rank - 1 - axis % rank)) if vector.ndim else vector


def batch_norm(x, *parameters, epsilon=1e-5):
    scale, bias, mean, variance = (along(one, 1, x.ndim) for one in parameters)
    return (x - mean) / np.sqrt(variance + epsilon) * scale + bias


OPERATORS = {
    "Abs": np.abs,
    "Neg": np.negative,
    "Sign": np.sign,
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Round": np.rint,
    "Exp": np.exp,
    "Log": np.log,
    "Sqrt": np.sqrt,
    "Reciprocal": np.reciprocal,
    "Erf": erf,
    "Sin": np.sin,
    "Cos": np.cos,
    "Tanh": np.tanh,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Relu": lambda x: np.maximum(x, np.zeros_like(x)),
    "LeakyRelu": lambda x, alpha=0.01: np.where(x < 0, alpha * x, x),
    "PRelu": lambda x, slope: np.where(x < 0, slope * x, x),
    "Elu": lambda x, alpha=1.0: np.where(x < 0, alpha * np.expm1(x), x),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: np.clip(alpha * x + beta, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "Gelu": gelu,
    "Clip": clip,
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": divide,
    "Pow": np.power,
    "Mod": lambda a, b, fmod=0: np.fmod(a, b) if fmod else np.mod(a, b),
    "Min": lambda *xs: functools.reduce(np.minimum, xs),
    "Max": lambda *xs: functools.reduce(np.maximum, xs),
    "Sum": lambda *xs: sum(xs),
    "Mean": lambda *xs: sum(xs) / len(xs),
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
    "Not": np.logical_not,
    "Where": np.where,
    "Cast": cast,
    "Identity": lambda x: x,
    "BatchNormalization": batch_norm,
}
