"""A model's loads. One serves all sizes, but not other constants, ranks or optional inputs."""

from __future__ import annotations

import contextlib
import itertools
import math
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._connection import Connection, Handle
from ._errors import LimitExceeded, NotCached
from ._model import Model, Shapes

Sizes = dict[str, tuple[int, ...]]  # the shape of each input that is fed as a tensor
Values = dict[str, dict[str, Any]]  # the other inputs, as a load's `values`


class LoadedPort:
    def __init__(self, port: Mapping[str, Any]) -> None:
        self.dtype: np.dtype[Any] = np.dtype(port["dtype"])
        self.is_open = "bytes" not in port
        extents = [n if isinstance(n, int) else -1 for n in port["shape"]]
        self.least_shape = tuple(max(extent, 0) for extent in extents)
        self.least_bytes = self.bytes_at(self.least_shape)
        self._fixed = [(axis, extent) for axis, extent in enumerate(extents) if extent >= 0]

    def takes(self, shape: Sequence[int]) -> bool:
        if len(shape) != len(self.least_shape):
            return False
        for axis, extent in self._fixed:  # noqa: SIM110 (a generator takes three times as long)
            if shape[axis] != extent:
                return False
        return True

    def bytes_at(self, shape: Sequence[int]) -> int:
        return math.prod(shape) * self.dtype.itemsize


class Graph:
    """It stays loaded while anything refers to it."""

    def __init__(
        self, connection: Connection, info: dict[str, Any], shapes: Shapes, values: Values
    ) -> None:
        self.handle = Handle(connection, info)
        self.info = info  # the result of its load
        self.shapes, self.values = shapes, values  # as the load gave them
        self.inputs = {port["name"]: LoadedPort(port) for port in info["inputs"]}
        self.outputs = {port["name"]: LoadedPort(port) for port in info["outputs"]}
        self.open_inputs = sum(port.is_open for port in self.inputs.values())
        self.used_at = 0

    def takes(self, sizes: Sizes, values: Values) -> bool:
        return (
            values == self.values
            and sizes.keys() == self.inputs.keys()
            and all(map(LoadedPort.takes, map(self.inputs.__getitem__, sizes), sizes.values()))
        )


class Graphs:
    """Loads take turns, and hold up no thread whose graph is there."""

    def __init__(self, model: Model, options: Mapping[str, Any], max_loaded: int) -> None:
        self.latest_info: dict[str, Any] | None = None
        self.general_info: dict[str, Any] | None = None  # of a load that was told no sizes
        self._model, self._options, self._max_loaded = model, options, max_loaded
        self._given: Shapes = {}
        self._clock = itertools.count(1)
        self._loaded: Sequence[Graph] = ()  # replaced, and never changed
        self.forget()

    def forget(self) -> None:
        """Releases them, even if the traceback of a caught error refers to one."""
        for graph in self._loaded:
            graph.handle.release()
        self._loaded = ()
        self._loading = threading.Lock()

    def note_use(self, graph: Graph) -> None:
        graph.used_at, self.latest_info = next(self._clock), graph.info

    def load_first(self, connection: Connection, shapes: Shapes) -> None:
        """Leaves it to the daemon to fill in `shapes`, since only it has read the model."""
        self._given = shapes
        graph = self._keep(self._load(connection, shapes, {}, {}))
        if not shapes:
            self.general_info = graph.info

    def taking(
        self, connection: Connection, sizes: Sizes, values: Values, *, is_fixed: bool = False
    ) -> Graph:
        """The loaded graph that takes these inputs and leaves the least open, or a new one."""
        if graph := self._find(connection, sizes, values, is_fixed=is_fixed):
            return graph
        self._model.check_feed({**sizes, **{n: value["shape"] for n, value in values.items()}})
        with self._loading:
            graph = self._find(connection, sizes, values, is_fixed=is_fixed)
            return graph or self._keep(
                self._load_in_room(connection, sizes, values, is_fixed=is_fixed)
            )

    def load_again(self, graph: Graph, example: Shapes) -> Graph:
        """A second load, outside the count, that holds the weights for these sizes."""
        with self._loading:
            return self._load(graph.handle.connection, graph.shapes, example, graph.values)

    def _find(
        self, connection: Connection, sizes: Sizes, values: Values, *, is_fixed: bool
    ) -> Graph | None:
        for graph in self._loaded:
            if is_fixed and graph.open_inputs:
                break
            if graph.handle.connection is connection and graph.takes(sizes, values):
                self.note_use(graph)
                return graph
        return None

    def _keep(self, graph: Graph) -> Graph:
        self.note_use(graph)
        self._loaded = sorted([*self._loaded, graph], key=lambda one: one.open_inputs)
        return graph

    def _keep_newest(self, connection: Connection, count: int) -> None:
        current = [graph for graph in self._loaded if graph.handle.connection is connection]
        newest = sorted(current, key=lambda graph: -graph.used_at)[:count]
        self._loaded = [graph for graph in current if graph in newest]

    def _load_in_room(
        self, connection: Connection, sizes: Sizes, values: Values, *, is_fixed: bool
    ) -> Graph:
        self._model.check()  # before a graph goes that could not be loaded again
        example = {} if is_fixed else {n: s for n, s in sizes.items() if self._model.stays_open(n)}
        self._keep_newest(connection, self._max_loaded - 1)
        try:
            return self._load_taking(connection, sizes, example, values)
        except LimitExceeded:
            if not self._loaded:
                raise
        self._loaded = ()
        return self._load_taking(connection, sizes, example, values)

    def _load_taking(
        self, connection: Connection, sizes: Sizes, example: Sizes, values: Values
    ) -> Graph:
        """As open as `example` asks, or else fixed.

        The cache may have only the fixed plan. And a fixed input fixes the dimensions of the same
        name in others, which exporters give to dimensions that differ.
        """
        if example:
            fixed = {name: shape for name, shape in sizes.items() if name not in example}
            with contextlib.suppress(NotCached):
                graph = self._load(connection, fixed, example, values)
                if graph.takes(sizes, values):
                    return graph
                del graph
        return self._load(connection, sizes, {}, values)

    def _load(
        self, connection: Connection, shapes: Shapes, example: Shapes, values: Values
    ) -> Graph:
        options, state = self._options, self._model.state_inputs
        shapes = {**{n: shape for n, shape in self._given.items() if n in state}, **shapes}
        info = self._model.load(connection, options, shapes=shapes, example=example, values=values)
        return Graph(connection, info, shapes, values)
