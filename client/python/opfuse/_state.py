"""What a session knows of the state that the daemon keeps for it."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from typing import Any

from ._connection import RunRequest
from ._errors import BadRequest, DeviceLost, Error, StateLost
from ._graphs import Graph, Sizes

_ADVICE = "call reset_state, and start again"


class State:
    """It lies in one graph. A change to it travels with each run, until one has succeeded."""

    def __init__(self) -> None:
        self.reset({})

    def reset(self, shapes: Sizes) -> None:
        self.length = 0
        self._holder: weakref.ref[Graph] | None = None
        self._change: dict[str, Any] = {"reset": True}
        self._shapes = {name: {"shape": shape} for name, shape in shapes.items()}

    def shorten(self, length: int) -> None:
        if not 0 <= length <= self.length:
            raise BadRequest(f"the state has {self.length} positions, so it cannot keep {length}")
        if length == self.length:
            return
        holder = self._holder() if self._holder else None
        for pair in holder.info["state"] if holder else ():
            if "axis" not in pair:
                raise BadRequest(
                    f"state '{pair['input']}' does not grow, so it cannot be shortened"
                )
        self.length, self._change = length, {"keep": length}

    def _check(self, graph: Graph) -> None:
        connection = graph.handle.connection
        if "reset" in self._change:
            if connection.has_hung_up():
                raise DeviceLost("the daemon has gone")  # and may be back, with nothing lost
            return
        holder = self._holder() if self._holder else None
        if holder is None or holder.handle.connection is not connection:
            raise StateLost(f"the state was lost with its load, or in a run that failed; {_ADVICE}")
        if holder is not graph:
            raise BadRequest(
                "these inputs need another load than the one that holds the state; "
                f"feed the same inputs, ranks and constants, or {_ADVICE}"
            )

    def run(self, graph: Graph, request: RunRequest, options: Mapping[str, Any]) -> dict[str, Any]:
        """Never lets DeviceLost out once the run may have begun, so that nothing repeats it."""
        self._check(graph)
        if self._shapes and self._change and not self.length:
            request = RunRequest(request.graph, {**request.inputs, **self._shapes}, request.outputs)
        if "prepare" in options:
            return graph.handle.connection.run(request, {**options, **self._change})
        # Until there is a reply, Ctrl-C leaves it lost.
        holder, change, self._holder, self._change = self._holder, self._change, None, {}
        try:
            result = graph.handle.connection.run(request, {**options, **change})
        except DeviceLost as error:
            raise StateLost(f"{error}; {_ADVICE}") from error
        except Error:
            self._holder, self._change = holder, change  # the daemon knows whether it has lost it
            raise
        self._holder, self.length = weakref.ref(graph), result.get("state_length", 0)
        return result
