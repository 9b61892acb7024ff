"""Writes ONNX files field by field, so that tests can make odd and broken ones too."""

import struct

import numpy as np

DTYPES = {"float32": 1, "uint8": 2, "int8": 3, "int16": 5, "int32": 6, "int64": 7, "bool": 9}
DTYPES |= {"float16": 10, "float64": 11, "uint16": 4, "uint32": 12}


def varint(number):
    number &= (1 << 64) - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if value is None:
        return b""
    if isinstance(value, (list, tuple)):
        return b"".join(field(number, item) for item in value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def message(fields):
    return b"".join(field(number, value) for number, value in fields.items())


def tensor(array, name=None, storage=None):
    """`storage` replaces the raw data with other fields."""
    head = {1: array.shape, 2: DTYPES[array.dtype.name], 8: name}
    return message(head | (storage or {9: array.tobytes()}))


def external(**entries):
    return {13: [message({1: key, 2: str(text)}) for key, text in entries.items()], 14: 1}


class Reference(str):
    """An attribute of a function's body that takes its value from the call."""


def attribute(name, value):
    if isinstance(value, Reference):
        return message({1: name, 21: value})
    if isinstance(value, np.ndarray):
        return message({1: name, 5: tensor(value), 20: 4})
    if isinstance(value, list):
        number, kind = {float: (7, 6), int: (8, 7), str: (9, 8)}[type(value[0]) if value else int]
    else:
        number, kind = {float: (2, 1), int: (3, 2), str: (4, 3), bytes: (6, 5)}[type(value)]
    return message({1: name, number: value, 20: kind})


def attributes(values):
    return [attribute(*item) for item in values.items()]


def node(op, inputs, outputs, name=None, domain=None, overload=None, **attrs):
    return message(
        {1: inputs, 2: outputs, 3: name, 4: op, 5: attributes(attrs), 7: domain, 8: overload}
    )


def value(name, shape=None, dtype=1):
    dims = [message({2 if isinstance(dim, str) else 1: dim}) for dim in shape or []]
    kind = message({1: dtype, 2: None if shape is None else field(1, dims)})
    return message({1: name, 2: field(1, kind)})


def imports(opset):
    """A version of the default domain, or a list of (domain, version)."""
    pairs = [(None, opset)] if isinstance(opset, int) else opset
    return [message({1: domain, 2: version}) for domain, version in pairs]


def function(name, inputs, outputs, nodes, overload=None, opset=(), **defaults):
    return message(
        {1: name, 4: inputs, 5: outputs, 7: nodes, 9: imports(opset), 10: "local"}
        | {11: attributes(defaults), 13: overload}
    )


def sparse(values, indices, shape, name=None):
    return message({1: tensor(values, name), 2: tensor(np.array(indices)), 3: shape})


def graph(nodes, inputs, outputs, initializers=(), sparse=()):
    outputs = [value(name) for name in outputs]
    return message({1: nodes, 5: initializers, 11: inputs, 12: outputs, 15: sparse})


def model(nodes, inputs, outputs, initializers=(), functions=(), opset=18, sparse=()):
    body = graph(nodes, inputs, outputs, initializers, sparse)
    return message({1: 9, 7: body, 8: imports(opset), 25: functions})
