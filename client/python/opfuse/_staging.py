"""Shared memory through which `Session.run` copies its arrays, at whatever sizes they come."""

from __future__ import annotations

import itertools
import mmap
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._connection import Connection, Handle, RunRequest
from ._device import DeviceTensor
from ._frame import Frame
from ._graphs import Graph, Sizes, Values
from ._memory import Array, Occupancy, SharedBuffer, room_for

OutputShapes = Mapping[str, Sequence[int]]  # as a reply gives them
_UNSTAGED = frozenset([DeviceTensor, Frame])


class Call(NamedTuple):
    feed: Mapping[str, Any]  # arrays, device tensors and frames
    sizes: Sizes
    values: Values
    names: tuple[str, ...]  # of the outputs to return
    into: Mapping[str, DeviceTensor]


class _Area:
    """A buffer with a room for each name. Rooms move only when one has to grow."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._clear()

    def _clear(self) -> None:
        self.size = self.number = 0
        self.rooms: dict[str, int] = {}
        self.offsets: dict[str, int] = {}
        self.buffer: SharedBuffer | None = None
        self._handle: Handle | None = None

    def reserve(self, needs: Mapping[str, int]) -> None:
        rooms = self.rooms
        short = {name: size for name, size in needs.items() if size > rooms.get(name, -1)}
        if not short:
            return
        # Room to spare must not be what reaches the limit.
        limit = self._connection.limits.get("buffer_bytes")
        is_tight = bool(limit and 8 * (self.size + sum(short.values())) > limit)
        # Moving costs as much as the whole area, so a small tensor that grows gets a share of that.
        share = 0 if is_tight else self.size // (2 * len(rooms) or 1)
        grown = {
            n: room_for(max(size, share * (n in rooms)), has_spare=n in rooms and not is_tight)
            for n, size in short.items()
        }
        self._allocate({**rooms, **grown})

    def _allocate(self, rooms: dict[str, int]) -> None:
        self._clear()  # so that the old buffer is released first
        *offsets, size = itertools.accumulate(rooms.values(), initial=0)
        buffer = SharedBuffer.create(size)
        self._handle = self._connection.attach(buffer.fd)
        self.size, self.number, self.buffer = size, self._handle.number, buffer
        self.rooms, self.offsets = rooms, dict(zip(rooms, offsets))


class Staging:
    """Serves one call at a time. A call like the last reuses its request and its views."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.used_at = 0
        self._inputs, self._outputs = _Area(connection), _Area(connection)
        self._occupancy = Occupancy()
        self._likeness: tuple[Sizes, Values, tuple[str, ...]] | None = None
        self._input_bytes = self._output_bytes = 0
        self._input_views: dict[str, Array] = {}
        self._output_views: list[Array] = []

    def graph_for(self, call: Call) -> Graph | None:
        """The last call's graph, if its layout serves this one too."""
        if self._likeness != (call.sizes, call.values, call.names) or call.into:
            return None
        return self._graph() if _UNSTAGED.isdisjoint(map(type, call.feed.values())) else None

    def lay_out(self, graph: Graph, call: Call) -> None:
        """An open output has the room that it had before, which is most often enough."""
        self._likeness, self._graph = None, weakref.ref(graph)
        self._place_inputs(graph, call)
        self.place_outputs(graph, call, {})

    def _place_inputs(self, graph: Graph, call: Call) -> None:
        area, feed = self._inputs, call.feed
        needs = {n: feed[n].nbytes for n in graph.inputs if type(feed[n]) not in _UNSTAGED}
        self._input_views = {}
        area.reserve(needs)
        self._input_bytes = sum(needs.values()) + len(needs) * mmap.PAGESIZE
        self._input_entries: dict[str, dict[str, Any]] = {}
        for name, port in graph.inputs.items():
            shape = call.sizes[name]
            entry: dict[str, Any]
            if name in needs:
                offset = area.offsets[name]
                entry = {"buffer": area.number, "offset": offset}
                self._input_views[name] = np.ndarray(shape, port.dtype, area.buffer, offset)
            elif type(feed[name]) is Frame:
                entry = feed[name]._place(self.connection)
                feed[name]._copy_in()
            else:
                entry = {"buffer": feed[name]._buffer_to_read(self.connection, name)}
            if port.is_open:
                entry["shape"] = shape
            self._input_entries[name] = entry

    def place_outputs(self, graph: Graph, call: Call, shapes: OutputShapes) -> None:
        """Gives room to these shapes, and writes the request."""
        area, ports = self._outputs, graph.outputs
        self._likeness, self._output_views = None, []
        self._shapes: OutputShapes | None = None

        def need(name: str) -> int:
            port = ports[name]
            return port.bytes_at(shapes[name]) if name in shapes else port.least_bytes

        area.reserve({name: need(name) for name in call.names})
        entries = {
            name: {"buffer": area.number, "offset": area.offsets[name], "bytes": area.rooms[name]}
            for name in call.names
        }
        for name, tensor in call.into.items():
            entries[name] = tensor._room_to_write(self.connection, need(name))
        self.request = RunRequest(graph.handle.number, self._input_entries, entries)
        if not call.into and len(self._input_views) == len(graph.inputs):
            self._likeness = (call.sizes, call.values, call.names)

    def copy_in(self, call: Call) -> None:
        feed = call.feed
        for name, view in self._input_views.items():
            view[...] = feed[name]

    def copy_out(self, graph: Graph, call: Call, shapes: OutputShapes) -> list[Array]:
        if shapes != self._shapes:
            self._view_outputs(graph, call, shapes)
        return [view.copy() for view in self._output_views]

    def _view_outputs(self, graph: Graph, call: Call, shapes: OutputShapes) -> None:
        buffer, offsets, views = self._outputs.buffer, self._outputs.offsets, []
        for name in call.names:
            port = graph.outputs[name]
            shape = shapes.get(name, port.least_shape)
            views.append(np.ndarray(shape, port.dtype, buffer, offsets[name]))
        for name, tensor in call.into.items():
            port = graph.outputs[name]
            shape = tuple(shapes.get(name, port.least_shape))
            tensor._note_written(shape, port.dtype, port.bytes_at(shape))
        self._shapes, self._output_views = shapes, views
        self._output_bytes = sum([view.nbytes for view in views]) + len(views) * mmap.PAGESIZE

    def is_wasteful(self) -> bool:
        used, held = self._input_bytes + self._output_bytes, self._inputs.size + self._outputs.size
        return self._occupancy.is_wasteful(used, held)
