"""Runs a model's graphs on a daemon, for several threads at once."""

from __future__ import annotations

import collections
import contextlib
import itertools
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

from ._connection import Connection, RunRequest
from ._errors import BadRequest, DeadlineExceeded, Error, NeedsFiles, NotCached, TooSmall
from ._graphs import Graph, Graphs, Sizes
from ._link import Link
from ._memory import LEAN_RUNS, Array
from ._model import Model
from ._staging import Call, Staging
from ._state import State

T = TypeVar("T")
Priority = Literal["low", "normal", "high"]

MOST_CALLS = 16  # at once; each needs a channel, and memory to copy through


def run_options(priority: Priority | None, deadline_ms: float | None) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if priority is not None:
        options["priority"] = priority
    if deadline_ms is not None:
        options["deadline_ms"] = deadline_ms
    return options


def _for_retry(options: Mapping[str, Any], since: float) -> Mapping[str, Any]:
    """A deadline counts from a run's first request."""
    if "deadline_ms" not in options:
        return options
    left = options["deadline_ms"] - (time.monotonic() - since) * 1e3
    if left <= 0:
        raise DeadlineExceeded("the deadline passed while the run was prepared")
    return {**options, "deadline_ms": left}


class Runner:
    """The methods that take a connection or a graph are for use within `call`."""

    def __init__(
        self, model: Model, link: Link, options: Mapping[str, Any], max_loaded: int
    ) -> None:
        self.link = link
        self.graphs = Graphs(model, options, max_loaded)
        self.state = State() if model.state else None
        self._model = model
        self._turn_count = 1 if self.state else MOST_CALLS
        self._clock = itertools.count()
        self._is_closed = self._is_abandoned = False
        self.start_afresh()
        _runners.add(self)

    def start_afresh(self) -> None:
        """As a forked child must, since its parent has the memory, and other threads the turns."""
        self.graphs.forget()
        self._idle: collections.deque[Staging] = collections.deque()
        self._callers: set[int] = set()
        self._closing = threading.RLock()
        self._turns: queue.SimpleQueue[None] = queue.SimpleQueue()  # a Semaphore is much slower
        for _ in range(self._turn_count):
            self._turns.put(None)

    def in_turn(self, action: Callable[..., T], *arguments: Any) -> T:
        turns, caller = self._turns, threading.get_ident()
        turns.get()
        try:
            self._callers.add(caller)
            if self._is_closed:
                raise BadRequest("the session is closed")
            return action(*arguments)
        finally:
            self._callers.discard(caller)
            turns.put(None)

    def call(self, action: Callable[..., T], *arguments: Any) -> T:
        """Gives `action` the connection, as `Link.recovering` does."""
        result: T = self.in_turn(self.link.recovering, action, arguments)
        return result

    def send(
        self,
        graph: Graph,
        request: RunRequest,
        options: Mapping[str, Any],
        *,
        is_retry: bool = False,
    ) -> dict[str, Any]:
        self.graphs.note_use(graph)
        since = time.monotonic()
        try:
            if self.state:
                return self.state.run(graph, request, options)
            return graph.handle.connection.run(request, options)
        except NeedsFiles as error:
            if is_retry:
                raise
            example = error.details["example"]
        # A second load holds the weights that the plan lacks, until the graph itself does.
        second = self.graphs.load_again(graph, example)
        try:
            return self.send(graph, request, _for_retry(options, since), is_retry=True)
        finally:
            second.handle.release()

    def prepare(self, connection: Connection, sizes: Sizes) -> Sizes:
        graph = self.graphs.taking(connection, sizes, {})
        inputs = {n: {"shape": sizes[n]} for n, port in graph.inputs.items() if port.is_open}
        result = self.send(graph, RunRequest(graph.handle.number, inputs, {}), {"prepare": True})
        shapes = result.get("shapes", {})
        return {n: tuple(shapes.get(n, port.least_shape)) for n, port in graph.outputs.items()}

    def run(self, connection: Connection, call: Call, options: Mapping[str, Any]) -> list[Array]:
        """After Ctrl-C the staging is let go, since the run may still be writing to it."""
        staging = self._take_staging(connection)
        try:
            outputs = self._run_through(staging, call, options)
        except Error:
            self._idle.append(staging)
            raise
        self._put_back(staging)
        return outputs

    def _run_through(self, staging: Staging, call: Call, options: Mapping[str, Any]) -> list[Array]:
        graph = staging.graph_for(call)
        if graph is None:
            graph = self.graphs.taking(staging.connection, call.sizes, call.values)
            staging.lay_out(graph, call)
        try:
            return self._run_laid_out(graph, staging, call, options)
        except NotCached:
            if self.state or not graph.open_inputs:
                raise
        # The cache may have these sizes as fixed ones.
        graph = self.graphs.taking(staging.connection, call.sizes, call.values, is_fixed=True)
        staging.lay_out(graph, call)
        return self._run_laid_out(graph, staging, call, options)

    def _run_laid_out(
        self, graph: Graph, staging: Staging, call: Call, options: Mapping[str, Any]
    ) -> list[Array]:
        staging.copy_in(call)
        since, left = time.monotonic(), options
        # Once is enough, unless sizes are random and another thread's run comes between.
        while True:
            try:
                result = self.send(graph, staging.request, left)
                return staging.copy_out(graph, call, result.get("shapes", {}))
            except TooSmall as error:
                staging.place_outputs(graph, call, error.details["shapes"])
                left = _for_retry(options, since)

    def _take_staging(self, connection: Connection) -> Staging:
        try:
            while (staging := self._idle.pop()).connection is not connection:
                pass
        except IndexError:
            return Staging(connection)
        return staging

    def _put_back(self, staging: Staging) -> None:
        """Lets go of memory that only a peak needed, in sizes or in threads."""
        idle, staging.used_at = self._idle, next(self._clock)
        if idle:
            with contextlib.suppress(IndexError):  # another thread has taken it
                if staging.used_at - idle[0].used_at > LEAN_RUNS:
                    idle.popleft()
        if not staging.is_wasteful():
            idle.append(staging)

    def join(self) -> Link:
        """The link, for another session."""
        with self._closing:
            if self._is_closed:
                raise BadRequest("the session to share is closed")
            return self.link.join()

    def abandon(self) -> None:
        """Closes without a request. The garbage collector may call this in the middle of one."""
        if self._is_abandoned:
            return
        self._is_closed = self._is_abandoned = True
        self.graphs.forget()
        self._idle.clear()
        self._model.close()
        self.link.leave()

    def close(self) -> None:
        """Waits for the calls of other threads. This one's may lie under a signal handler."""
        with self._closing, contextlib.ExitStack() as taken:
            self._is_closed = True
            for _ in range(self._turn_count - (threading.get_ident() in self._callers)):
                taken.callback(self._turns.put, self._turns.get())
            self.abandon()
        self.link.release_dropped()


_runners: weakref.WeakSet[Runner] = weakref.WeakSet()


def _after_fork() -> None:
    for runner in _runners:
        runner.start_afresh()


os.register_at_fork(after_in_child=_after_fork)
