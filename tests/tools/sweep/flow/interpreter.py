"""If, Loop and Scan at one size, on tensors that carry their errors."""

import itertools
from collections import ChainMap
from collections.abc import Mapping, Sequence

import numpy as np

from tools.sweep.case import Builder, Tensor, Unfit

MOST_TRIPS = 40


def tensor_of(value: np.ndarray) -> Tensor:
    return Tensor("", value.dtype.name, np.asarray(value))


def stacked(parts: Sequence[Tensor], like: Tensor, axis: int = 0) -> Tensor:
    values = np.array([x.value for x in parts], like.value.dtype).reshape(len(parts), *like.shape)
    error = max((x.error for x in parts), default=0.0)
    return Tensor("", like.dtype, np.moveaxis(values, 0, axis), error)


class Interpreter:
    def __init__(self, builder: Builder, outer: Mapping[str, Tensor], most_elements: int):
        self.builder, self.outer, self.most_elements = builder, outer, most_elements

    def apply(self, op: str, inputs: Sequence[Tensor | None], attrs: dict) -> list[Tensor]:
        control = {"If": self.branch, "Loop": self.loop, "Scan": self.scan}.get(op)
        made = control(*inputs, **attrs) if control else self.builder.op(op, *inputs, **attrs)
        made = made if isinstance(made, list) else [made]
        if any(y.value.size > self.most_elements for y in made):
            raise Unfit
        return made

    def call(self, graph: dict, *arguments: Tensor) -> list[Tensor]:
        scope = ChainMap(dict(zip(graph["inputs"], arguments)), self.outer)
        inner = Interpreter(self.builder, scope, self.most_elements)
        for node in graph["nodes"]:
            inputs = [scope[name] if name else None for name in node["inputs"]]
            scope.update(zip(node["outputs"], inner.apply(node["op"], inputs, node["attrs"])))
        return [scope[name] for name in graph["outputs"]]

    def branch(self, test: Tensor, then_branch: dict, else_branch: dict) -> list[Tensor]:
        return self.call(then_branch if test.value.item() else else_branch)

    def loop(self, most: Tensor | None, test: Tensor | None, *carried: Tensor, body: dict) -> list:
        """Without a trip, the first that there would be gives the scan outputs their shapes."""
        count, trips = len(carried), []
        goes_on = test or tensor_of(np.True_)
        first = self.call(body, tensor_of(np.int64(0)), goes_on, *carried)
        for trip in itertools.count() if most is None else range(most.value.item()):
            if not goes_on.value:
                break
            if trip == MOST_TRIPS:
                raise Unfit
            goes_on, *made = self.call(body, tensor_of(np.int64(trip)), goes_on, *carried)
            carried = tuple(made[:count])
            trips.append(made[count:])
        scanned = enumerate(first[1 + count :])
        return [*carried, *(stacked([one[i] for one in trips], like) for i, like in scanned)]

    def scan(self, state: Tensor, x: Tensor, body: dict, **attrs) -> list[Tensor]:
        """Of one state, one input and one output."""
        (axis,), (is_backward,) = attrs["scan_input_axes"], attrs["scan_input_directions"]
        rows, parts = np.moveaxis(x.value, axis, 0), []
        blank = np.zeros(rows.shape[1:], rows.dtype)
        last, like = self.call(body, state, Tensor("", x.dtype, blank))
        for row in rows[::-1] if is_backward else rows:
            state, part = self.call(body, state, Tensor("", x.dtype, np.asarray(row), x.error))
            if state.shape != last.shape:
                raise Unfit
            parts.append(part)
        parts = parts[::-1] if attrs["scan_output_directions"][0] else parts
        return [state, stacked(parts, like, *attrs["scan_output_axes"])]
