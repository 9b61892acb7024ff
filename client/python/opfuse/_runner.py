"""Keeps a model's graphs and buffers on a daemon, and puts them back when it has restarted."""

from __future__ import annotations

import collections
import os
import threading
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from ._connection import Connection, pack_run
from ._daemons import Address, daemon_at
from ._errors import BadRequest, DeviceLost, LimitExceeded
from ._memory import Array, SharedBuffer, locate
from ._model import Model, Shapes

T = TypeVar("T")


class Variant(NamedTuple):
    """What one load fixes: the inputs' shapes, and the bytes of those that must be constants."""

    shapes: tuple[tuple[str, tuple[int, ...]], ...]
    values: tuple[tuple[str, bytes], ...] = ()


@dataclass(eq=False)
class Tensors:
    """Shared arrays for each input and output of a variant, and their state on the daemon."""

    variant: Variant
    inputs: Mapping[str, Array]
    outputs: Mapping[str, Array]
    connection: Connection | None = None
    handles: dict[SharedBuffer, int] = field(default_factory=dict)
    graph: int | None = None  # that `request` names
    request: bytes = b""


@dataclass
class Graph:
    info: dict[str, Any]  # the result of its load
    staging: Tensors | None = None  # for runs that copy


class Runner:
    """Callers hold `lock` around everything but `discard`."""

    def __init__(
        self,
        model: Model,
        address: Address,
        options: Mapping[str, Any],
        max_loaded: int,
        patience: float,
    ) -> None:
        self.lock = threading.RLock()
        self._model, self._options = model, options
        self._max_loaded, self._patience = max_loaded, patience
        self._graphs: collections.OrderedDict[Variant, Graph] = collections.OrderedDict()
        self._discarded: collections.deque[Tensors] = collections.deque()
        self._is_closed = False
        self._daemon = daemon_at(address)
        try:
            self.connection = Connection(self._daemon.connect(patience=0))
        except BaseException:
            self._daemon.leave()
            raise
        _runners.add(self)

    def recovering(self, action: Callable[..., T], *arguments: Any) -> T:
        """Calls `action`, and once more if the daemon or its device went away meanwhile.

        That is safe, since a run never changes its inputs.
        """
        if self._is_closed:
            raise BadRequest("the session is closed")
        if not self.connection.is_open:
            self._reconnect()
        try:
            return action(*arguments)
        except DeviceLost:
            pass
        try:
            if not self.connection.has_hung_up():
                return action(*arguments)
        except DeviceLost:
            # A daemon that is stopping closes its channels before its sockets.
            if not self.connection.has_hung_up():
                raise
        self._reconnect()
        return action(*arguments)

    def _reconnect(self) -> None:
        self.connection.close()
        # Staging arrays go too: a run on the old connection may still be writing to them.
        self._graphs.clear()
        self.connection = Connection(self._daemon.connect(self._patience))

    def load_first(self, shapes: Shapes) -> Graph:
        """Leaves it to the daemon to fill in `shapes`, since only it has read the model."""
        info = self._model.load(self.connection, shapes, {}, self._options)
        variant = Variant(tuple((port["name"], tuple(port["shape"])) for port in info["inputs"]))
        graph = self._graphs[variant] = Graph(info)
        return graph

    def graph(self, variant: Variant) -> Graph:
        graph = self._graphs.get(variant)
        if graph is None:
            graph = self._graphs[variant] = Graph(self._load(variant))
        self._graphs.move_to_end(variant)
        return graph

    def _load(self, variant: Variant) -> dict[str, Any]:
        self._model.check()  # before a graph goes that could not be loaded again
        while len(self._graphs) >= self._max_loaded:
            self._unload_oldest()
        arguments = (self.connection, dict(variant.shapes), dict(variant.values), self._options)
        try:
            return self._model.load(*arguments)
        except LimitExceeded:
            if not self._graphs:
                raise
        while self._graphs:
            self._unload_oldest()
        return self._model.load(*arguments)

    def _unload_oldest(self) -> None:
        _, graph = self._graphs.popitem(last=False)
        self.connection.call("unload", graph=graph.info["graph"])
        if graph.staging:
            self.release(graph.staging)

    def run(self, tensors: Tensors, options: dict[str, Any]) -> float:
        """Returns the device's time in seconds."""
        graph = self.graph(tensors.variant).info["graph"]
        if tensors.connection is not self.connection or tensors.graph != graph:
            self._prepare(tensors, graph)
        return float(self.connection.run(tensors.request, options)["run_us"]) * 1e-6

    def _prepare(self, tensors: Tensors, graph: int) -> None:
        while self._discarded:
            self.release(self._discarded.popleft())
        if tensors.connection is not self.connection:
            tensors.connection, tensors.handles, tensors.graph = self.connection, {}, None
        inputs, outputs = (
            {name: self._place(tensors, name, array) for name, array in arrays.items()}
            for arrays in (tensors.inputs, tensors.outputs)
        )
        tensors.request = pack_run(graph, inputs, outputs)
        tensors.graph = graph

    def _place(self, tensors: Tensors, name: str, array: Array) -> dict[str, int]:
        buffer, offset = locate(name, array)
        if buffer not in tensors.handles:
            tensors.handles[buffer] = self.connection.call("attach", buffer.fd)["buffer"]
        return {"buffer": tensors.handles[buffer], "offset": offset}

    def release(self, tensors: Tensors) -> None:
        is_attached = tensors.connection is self.connection and self.connection.is_open
        tensors.connection = None
        while is_attached and tensors.handles:
            self.connection.call("detach", buffer=tensors.handles.popitem()[1])

    def discard(self, tensors: Tensors) -> None:
        """Releases them later. The garbage collector may call this in the middle of a request."""
        self._discarded.append(tensors)

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        self._graphs.clear()
        self._discarded.clear()
        self.connection.close()
        self._model.close()
        self._daemon.leave()

    def after_fork(self) -> None:
        """The child makes a connection of its own when it first needs one."""
        self.lock = threading.RLock()
        self.connection.close()


_runners: weakref.WeakSet[Runner] = weakref.WeakSet()


def _after_fork() -> None:
    for runner in _runners:
        runner.after_fork()


os.register_at_fork(after_in_child=_after_fork)
