"""A plain interpreter of graph documents, at opset 21, which shares nothing with the engine.

Every float is a double, whatever its declared dtype. Integers keep their dtype, and so wrap.
"""

import numpy as np

from tools.reference import (
    pointwise,
    quantized,
    recurrent,
    reductions,
    regions,
    selection,
    views,
    windows,
)

OPERATORS = pointwise.OPERATORS | reductions.OPERATORS | views.OPERATORS | windows.OPERATORS
OPERATORS |= selection.OPERATORS | recurrent.OPERATORS | regions.OPERATORS | quantized.OPERATORS


def widen(array):
    array = np.asarray(array)
    return array.astype(np.float64) if array.dtype.kind == "f" else array


def apply(op, inputs, attrs):
    """The list of one operator's outputs."""
    attrs = dict(attrs)
    attrs.pop("method", None)
    channels_last = attrs.pop("layout", "NCHW") == "NHWC"
    if channels_last:
        inputs = [np.moveaxis(inputs[0], -1, 1), *inputs[1:]]
    with np.errstate(all="ignore"):
        result = OPERATORS[op](*inputs, **attrs)
    if channels_last:
        result = np.moveaxis(result, 1, -1)
    return [widen(one) for one in (result if isinstance(result, list) else [result])]


def constant_value(constant):
    data, dtype = constant["data"], constant["dtype"]
    if dtype in quantized.NIBBLES:
        return quantized.nibbles(data, dtype, constant["shape"])
    flat = np.frombuffer(data, dtype) if isinstance(data, bytes) else np.array(data, dtype)
    return flat.reshape(constant["shape"])


def evaluate(document, feeds):
    """Every tensor by name. The nodes must be in order."""
    values = {"": None} | {name: widen(array) for name, array in feeds.items()}
    for constant in document.get("constants", []):
        values[constant["name"]] = widen(constant_value(constant))
    for node in document["nodes"]:
        inputs = [values[name] for name in node["inputs"]]
        values.update(zip(node["outputs"], apply(node["op"], inputs, node.get("attrs", {}))))
    return values
