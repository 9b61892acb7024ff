"""Many quantised nodes in one graph, and the check of their results against the reference."""

import numpy as np
from tools import reference
from tools.reference.quantized import BEFORE_ROUNDING, Unrounded, type_name

# Four units of the last place of a float32 at 256 steps, beyond which a byte saturates.
TIE = 2.0**-13
# Of a float result, as a share of its largest element.
ERRORS = {"float32": 2e-6, "float16": 2e-3}
INT8 = 3


def constant(name, array):
    data = array.ravel().tolist() if array.dtype.metadata else array.tobytes()
    return {"name": name, "dtype": type_name(array.dtype), "shape": array.shape, "data": data}


def check_codes(actual, expected: Unrounded, label):
    codes = expected.codes()
    assert actual.shape == codes.shape, label
    assert actual.dtype == (np.int8 if codes.dtype.metadata else codes.dtype), label
    wrong = actual != codes
    assert np.all(abs(actual[wrong].astype(int) - codes[wrong]) == 1), label
    assert np.all(abs(np.broadcast_to(expected.steps, wrong.shape)[wrong] % 1 - 0.5) < TIE), label


def check(actual, expected, label):
    if isinstance(expected, Unrounded):
        return check_codes(actual, expected, label)
    assert actual.shape == np.shape(expected), label
    if expected.dtype.kind == "f":
        error = ERRORS[actual.dtype.name] * np.max(abs(expected), initial=0)
        return np.testing.assert_allclose(actual, expected, rtol=0, atol=error, err_msg=label)
    assert actual.dtype == expected.dtype, label
    return np.testing.assert_array_equal(actual, expected, label)


class Nodes:
    """Independent nodes. `fed` has the places of the operands that are inputs of the graph."""

    def __init__(self, opset=21):
        self.feeds, self.expected = {}, {}
        self.document = {"opset": opset, "inputs": [], "constants": [], "nodes": [], "outputs": []}

    def operand(self, name, array, is_fed, open_axes=()):
        if array is None:
            return ""
        if is_fed and not array.dtype.metadata:
            shape = [-1 if axis in open_axes else n for axis, n in enumerate(array.shape)]
            self.document["inputs"] += [{"name": name, "dtype": array.dtype.name, "shape": shape}]
            self.feeds[name] = array
        else:
            self.document["constants"].append(constant(name, array))
        return name

    def node(self, op, inputs, attrs, fed=(), open_axes=(), outputs=1):
        """Adds it with no expectation, and returns the names of its outputs."""
        name = f"n{len(self.document['nodes'])}"
        operands = [
            x if isinstance(x, str) else self.operand(f"{name}/{i}", x, i in fed, open_axes)
            for i, x in enumerate(inputs)
        ]
        results = [f"{name}/y{i}" for i in range(outputs)]
        node = {"op": op, "name": name, "inputs": operands, "outputs": results, "attrs": attrs}
        self.document["nodes"].append(node)
        return results

    def expect(self, name, value, label):
        if isinstance(value, Unrounded) and value.zero.dtype.metadata:
            (name,) = self.node("Cast", [name], {"to": INT8})
        self.document["outputs"].append(name)
        self.expected[name] = value, label

    def add(self, op, inputs, attrs, fed=(), open_axes=()):
        wide = [None if x is None else reference.widen(x) for x in inputs]
        with np.errstate(all="ignore"):
            values = BEFORE_ROUNDING[op](*wide, **attrs)
        values = values if isinstance(values, list) else [values]
        label = f"{op} {attrs} {[x is not None and (x.dtype.name, x.shape) for x in inputs]}"
        for name, value in zip(self.node(op, inputs, attrs, fed, open_axes, len(values)), values):
            self.expect(name, value, label)
        return self

    def check(self, outputs):
        assert self.expected
        for name, (value, label) in self.expected.items():
            check(outputs[name], value, label)

    def check_on_host(self, host):
        folded = host.call("fold", graph=self.document).items()
        self.check({n: np.frombuffer(t["data"], t["dtype"]).reshape(t["shape"]) for n, t in folded})
