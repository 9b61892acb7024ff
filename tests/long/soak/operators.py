"""Single operators that keep the device for long, with their inputs and right results."""

import os
from dataclasses import dataclass, field

import numpy as np

FRAME, TERMS, UPDATES = 3840 * 2160, 1 << 24, 1 << 22


@dataclass
class Operator:
    name: str
    op: str
    inputs: dict
    outputs: dict
    constants: dict = field(default_factory=dict)
    attrs: dict = field(default_factory=dict)

    def document(self):
        def declared(name, x):
            return {"name": name, "dtype": x.dtype.name, "shape": x.shape}

        node = {"op": self.op, "inputs": [*self.inputs, *self.constants], "attrs": self.attrs}
        return {
            "inputs": [declared(*item) for item in self.inputs.items()],
            "constants": [
                declared(name, x) | {"data": x.tobytes()} for name, x in self.constants.items()
            ],
            "nodes": [node | {"outputs": list(self.outputs)}],
            "outputs": list(self.outputs),
        }


def sort_of_a_frame():
    x = np.random.default_rng(0).random(FRAME, np.float32)
    order = np.argsort(-x, kind="stable")
    outputs = {"y": x[order], "order": order}
    return Operator("a sort of a 4K frame", "TopK", {"x": x}, outputs, {"k": np.array([FRAME])})


def long_running_sum():
    """Of ones and zeros, which add up exactly in any order."""
    x = np.random.default_rng(0).integers(0, 2, TERMS).astype(np.float32)
    name = "a CumSum of 16 million"
    return Operator(name, "CumSum", {"x": x}, {"y": np.cumsum(x)}, {"axis": np.array(0)})


def scatter_into(targets):
    random = np.random.default_rng(0)
    data, updates = random.random((2, UPDATES), np.float32)
    places, y = random.integers(0, targets, (UPDATES, 1)), data.copy()
    np.add.at(y, places[:, 0], updates)
    name = f"a ScatterND of 4 million into {'one element' if targets == 1 else 'as many'}"
    inputs = {"x": data, "places": places, "updates": updates}
    return Operator(name, "ScatterND", inputs, {"y": y}, attrs={"reduction": "add"})


class Runner:
    """A loaded operator. It acts as setting.Runner does, but all runs share their outputs."""

    def __init__(self, client, operator):
        self.client, self.expected, self.memory = client, operator.outputs, {}
        self.request = {
            "graph": client.call("load", graph=operator.document())["graph"],
            "inputs": {name: self._port(name, x) for name, x in operator.inputs.items()},
            "outputs": {name: self._port(name, 0 * y) for name, y in operator.outputs.items()},
        }

    def _port(self, name, value):
        buffer, memory = self.client.attach(value.nbytes)
        self.memory[name] = memory.view(value.dtype)
        self.memory[name][:] = value.ravel()
        return {"buffer": buffer, "offset": 0}

    def send(self, _place=0, **options):
        return self.client.send("run", **self.request, **options)

    def verify(self, _place=0, step=4099):
        """A sample by default, so that the device is not left idle meanwhile."""
        for name, y in self.expected.items():
            assert np.array_equal(self.memory[name][::step], y[::step]), f"{name} is wrong"

    def check(self):
        self.client.result_of(self.send())
        self.verify(step=1)


def in_onnx_runtime(operator):
    """A function that runs it there, on all the cores that the daemon may use."""
    import onnxruntime
    from onnx import helper, numpy_helper

    def ports(arrays):
        types = {name: helper.np_dtype_to_tensor_dtype(x.dtype) for name, x in arrays.items()}
        return [helper.make_tensor_value_info(n, types[n], x.shape) for n, x in arrays.items()]

    names = [*operator.inputs, *operator.constants]
    node = helper.make_node(operator.op, names, list(operator.outputs), **operator.attrs)
    constants = [numpy_helper.from_array(x, name) for name, x in operator.constants.items()]
    graph = helper.make_graph(
        [node], operator.op, ports(operator.inputs), ports(operator.outputs), constants
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(None, operator.inputs)
