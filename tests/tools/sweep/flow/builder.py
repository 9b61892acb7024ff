"""Builds subgraphs, and numbers that a run computes from its data."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tools.sweep.case import Tensor, Unfit, live_nodes
from tools.sweep.flow.interpreter import Interpreter
from tools.sweep.sizes.builder import SIZES, Extent, OpenBuilder, OpenTensor, SizeBuilder, is_open


def as_at(x: OpenTensor, sizes: Sequence[int]) -> OpenTensor:
    """The same tensor, with the values that it has at those sizes."""
    each = tuple(x.each[size] for size in sizes)
    return replace(x, each=each, value=max((one.value for one in each), key=np.size))


class FlowBuilder(OpenBuilder):
    """With `is_steady` no input has an open dimension, so its "sizes" differ only in values."""

    def __init__(self, seed: int, half: bool, is_steady: bool, most_elements: int):
        super().__init__(seed, half)
        self.is_steady, self.most_elements = is_steady, most_elements
        self.pool: list[OpenTensor] = []
        self.depth = 0

    def given(self, make: Callable, *extents: int) -> OpenTensor:
        x = super().given(make, *extents)
        if self.is_steady and any(map(is_open, x.shape)):
            raise Unfit
        return x

    def fed(self, each: Sequence[np.ndarray]) -> OpenTensor:
        return self.given(lambda _, size: np.asarray(each[size]), Extent(range(SIZES)))

    def computed(self, each: Sequence[int]) -> Extent:
        """A number that is fed, or that the graph counts or rounds."""
        how = self.pick("fed", "counted", "rounded")
        if how == "counted" and min(each) >= 0:
            marks = self.fed([self.rng.permutation(max(each) + 1) < n for n in each])
            number = self.ReduceSum(self.cast(marks, "int64"), [0], keepdims=0)
        elif how == "rounded":
            number = self.cast(self.Ceil(self.fed([np.float32(n - 0.5) for n in each])), "int64")
        else:
            number = self.fed([np.int64(n) for n in each])
        return Extent(each, lambda _: number)

    def formal(self, each: Sequence[Tensor]) -> OpenTensor:
        """A subgraph's input, with what it might be given."""
        pairs = zip(self.each, each)
        return self._join([one._add("p", x.dtype, x.value, x.error) for one, x in pairs])

    def subgraph(
        self,
        inputs: list[OpenTensor],
        build: Callable[[], list],
        sizes: Sequence[int] = range(SIZES),
    ) -> dict:
        """`build` sees the outer tensors as they are at `sizes`, and need suit only those."""
        outer = self.nodes, self.pool
        self.nodes, self.pool = [], [as_at(x, sizes) for x in self.pool] + inputs
        self.depth += 1
        try:
            outputs = [self.Identity(y).name for y in build()]
            nodes = live_nodes(self.nodes, outputs)
        finally:
            self.nodes, self.pool = outer
            self.depth -= 1
        return {"inputs": [x.name for x in inputs], "nodes": nodes, "outputs": outputs}

    def control(self, op: str, *inputs: OpenTensor | None, **attrs) -> list[OpenTensor]:
        def add(one: SizeBuilder, size: int) -> list[Tensor]:
            scratch = SizeBuilder(size, self.half, short=True)
            scratch.constants = self.constants
            interpreter = Interpreter(scratch, one.tensors, self.most_elements)
            made = interpreter.apply(op, [x and x.each[size] for x in inputs], attrs)
            return [one._add("t", y.dtype, y.value, y.error) for y in made]

        outputs = [self._join(each) for each in zip(*self._at_each_size(add))]
        names = [[x.name if x else "" for x in side] for side in (inputs, outputs)]
        self.nodes.append({"op": op, "inputs": names[0], "outputs": names[1], "attrs": attrs})
        return outputs
