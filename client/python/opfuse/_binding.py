"""Bindings, which run a model at fixed shapes without copies."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from ._connection import Connection, Handle, RunRequest
from ._errors import BadRequest
from ._frame import Frame
from ._graphs import Graph, Sizes
from ._memory import Array, SharedBuffer, locate, shared_arrays
from ._runner import Priority, Runner, run_options

if TYPE_CHECKING:
    from ._session import Session


def _check_type(port: Mapping[str, Any], tensor: Array | Frame) -> None:
    if tensor.dtype != port["dtype"] or list(tensor.shape) != port["shape"]:
        raise BadRequest(
            f"'{port['name']}' must be {port['dtype']} of shape {port['shape']}, "
            f"not {tensor.dtype} of shape {list(tensor.shape)}"
        )


def _arrays_for(ports: Sequence[Mapping[str, Any]], given: Mapping[str, Array]) -> dict[str, Array]:
    """The given arrays, checked, and new ones for the other ports."""
    arrays = dict(given)
    missing = [port for port in ports if port["name"] not in given]
    if missing:
        made = shared_arrays([(port["shape"], port["dtype"]) for port in missing])
        arrays.update({port["name"]: made[i] for i, port in enumerate(missing)})
    for port in ports:
        locate(port["name"], arrays[port["name"]])
        _check_type(port, arrays[port["name"]])
    return {port["name"]: arrays[port["name"]] for port in ports}


class _Attachment(NamedTuple):
    graph: weakref.ref[Graph]
    handles: Mapping[SharedBuffer, Handle]
    request: RunRequest


class Binding:
    """Shared arrays that the device uses in place. Made by `Session.bind`."""

    def __init__(
        self,
        session: Session,
        runner: Runner,
        sizes: Sizes,
        inputs: Mapping[str, Array | Frame],
        outputs: Mapping[str, Array],
    ) -> None:
        self.session = session
        self._runner, self._sizes = runner, sizes
        self._attachment: _Attachment | None = None
        self._is_closed = False
        info = runner.call(self._fixed_graph).info
        self._frames = {name: one for name, one in inputs.items() if isinstance(one, Frame)}
        arrays = {name: one for name, one in inputs.items() if not isinstance(one, Frame)}
        ports = {port["name"]: port for port in info["inputs"]}
        for name, frame in self._frames.items():
            _check_type(ports.pop(name), frame)
        self.inputs: Mapping[str, Array] = MappingProxyType(_arrays_for([*ports.values()], arrays))
        self.outputs: Mapping[str, Array] = MappingProxyType(_arrays_for(info["outputs"], outputs))

    def _fixed_graph(self, connection: Connection) -> Graph:
        # A load of its own would have state of its own.
        is_fixed = self._runner.state is None
        graph = self._runner.graphs.taking(connection, self._sizes, {}, is_fixed=is_fixed)
        for name, port in (*graph.inputs.items(), *graph.outputs.items()):
            if port.is_open and is_fixed:
                raise BadRequest(f"the shape of '{name}' depends on data, so only run takes it")
            if port.is_open:
                raise BadRequest(
                    f"'{name}' has open dimensions; with state, bind needs the session's shapes "
                    "to fix them all"
                )
        return graph

    def _attach(self, connection: Connection, graph: Graph) -> _Attachment:
        earlier = self._attachment.handles if self._attachment else {}
        handles = {b: handle for b, handle in earlier.items() if handle.connection is connection}

        def place(name: str, array: Array) -> dict[str, Any]:
            buffer, offset = locate(name, array)
            if buffer not in handles:
                handles[buffer] = connection.attach(buffer.fd)
            return {"buffer": handles[buffer].number, "offset": offset}

        inputs, outputs = (
            {name: place(name, array) for name, array in arrays.items()}
            for arrays in (self.inputs, self.outputs)
        )
        inputs.update({name: frame._place(connection) for name, frame in self._frames.items()})
        request = RunRequest(graph.handle.number, inputs, outputs)
        return _Attachment(weakref.ref(graph), handles, request)

    def _run(self, connection: Connection, options: Mapping[str, Any]) -> float:
        attachment = self._attachment
        graph = attachment and attachment.graph()
        if not (attachment and graph and graph.handle.connection is connection):
            graph = self._fixed_graph(connection)
            attachment = self._attachment = self._attach(connection, graph)
        if self._frames:
            for frame in self._frames.values():
                frame._copy_in()
        return float(self._runner.send(graph, attachment.request, options)["run_us"]) * 1e-6

    def run(self, *, priority: Priority | None = None, deadline_ms: float | None = None) -> float:
        """Reads `inputs` and writes `outputs`. Returns the daemon's time for it, in seconds."""
        if self._is_closed:
            raise BadRequest("the binding is closed")
        return self._runner.call(self._run, run_options(priority, deadline_ms))

    def close(self) -> None:
        """Detaches its arrays from the daemon. They stay valid."""
        self._is_closed, self._attachment, self._frames = True, None, {}
        self._runner.link.release_dropped()

    def __enter__(self) -> Binding:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
