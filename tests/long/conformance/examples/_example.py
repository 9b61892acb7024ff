"""How an example is written. Lists are float32 unless they are wrapped."""

import math

import numpy as np

from ..case import Case

INF, NAN = math.inf, math.nan


def typed(dtype):
    return lambda values: np.array(values, dtype)


f16, i8, u8, i16, i32, i64, bools = map(typed, ("f2", "i1", "u1", "i2", "i4", "i8", "?"))


def ramp(*shape):
    return np.arange(math.prod(shape), dtype=np.float32).reshape(shape)


def example(op, inputs, expected, opset=23, **attrs):
    def as_array(value):
        return np.asarray(
            value, None if isinstance(value, (np.ndarray, np.generic)) else np.float32
        )

    feeds = {f"x{i}": as_array(x) for i, x in enumerate(inputs) if x is not None}
    outputs = [as_array(y) for y in (expected if isinstance(expected, tuple) else [expected])]
    names = [f"y{i}" for i in range(len(outputs))]
    node_inputs = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    document = {
        "opset": opset,
        "inputs": [{"name": n, "dtype": x.dtype.name, "shape": x.shape} for n, x in feeds.items()],
        "nodes": [{"op": op, "inputs": node_inputs, "outputs": names, "attrs": attrs}],
        "outputs": names,
    }
    rtol = 1e-3 if outputs[0].dtype == np.float16 else 1e-5
    return Case(f"{op} {attrs}", document, feeds, outputs, rtol=rtol, atol=0)
