"""Writes an ONNX graph a call at a time."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

FLOAT, INT64, BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.BOOL


def port(name: str, shape: Sequence | None = None, dtype: int = FLOAT) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, dtype, shape)


class Net:
    """`net.Add(x, 1.0)` adds a node and gives its output. What is no name becomes an initializer.

    Sibling branches reuse each other's names, as merged models do.
    """

    def __init__(self, depth: int = 0) -> None:
        self.depth, self.numbers = depth, count()
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []

    def branch(self) -> "Net":
        return Net(self.depth + 1)

    def name_of(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array, name = np.asarray(value), f"c{self.depth}.{next(self.numbers)}"
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, op: str) -> Callable[..., Any]:
        def add(*inputs: Any, outputs: int | list[str] = 1, **attributes: Any) -> Any:
            if isinstance(outputs, int):
                outputs = [f"{op}{self.depth}.{next(self.numbers)}" for _ in range(outputs)]
            names = [self.name_of(value) for value in inputs]
            self.nodes.append(helper.make_node(op, names, outputs, **attributes))
            return outputs[0] if len(outputs) == 1 else outputs

        return add

    def size(self, x: str, axis: int) -> str:
        """As a list of one."""
        return self.Gather(self.Shape(x), [axis])

    def where_true(self, mask: str) -> str:
        """The rows of coordinates with which exporters index by a mask."""
        return self.Transpose(self.NonZero(mask))

    def graph(self, outputs: Sequence, inputs: Sequence = ()) -> onnx.GraphProto:
        ports = [port(one) if isinstance(one, str) else one for one in outputs]
        return helper.make_graph(self.nodes, "graph", inputs, ports, self.initializers)

    def model(self, outputs: Sequence, inputs: Sequence) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", 17)]
        return helper.make_model(self.graph(outputs, inputs), opset_imports=opsets, ir_version=8)


class Structure:
    model: onnx.ModelProto

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)

    def weights(self, *shape: int, terms: float | None = None) -> np.ndarray:
        """They keep the variance of a sum of `terms`: by default, over all axes but the first."""
        scale = np.sqrt(terms or np.prod(shape[1:]))
        return (self.random.standard_normal(shape) / scale).astype(np.float32)

    def reference(self, feed: dict[str, np.ndarray]) -> list[np.ndarray]:
        """In the order of the model's outputs. The floats that it gets are doubles."""
        raise NotImplementedError

    def get_inputs(self) -> Sequence[onnx.ValueInfoProto]:
        return self.model.graph.input

    def run(self, names: Sequence[str] | None, feed: dict[str, np.ndarray]) -> list[np.ndarray]:
        wide = {n: x.astype(np.float64) if x.dtype.kind == "f" else x for n, x in feed.items()}
        results = dict(zip((one.name for one in self.model.graph.output), self.reference(wide)))
        return [results[name] for name in names or results]


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def softmax(x: np.ndarray) -> np.ndarray:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)
