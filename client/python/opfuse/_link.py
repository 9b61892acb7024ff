"""A connection that is made again when its daemon has restarted. Sessions may share one."""

from __future__ import annotations

import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ._connection import Connection
from ._daemons import Address, daemon_at
from ._errors import BadRequest, DeviceLost

T = TypeVar("T")


class Link:
    """Whoever makes or joins it must `leave` it, once."""

    def __init__(self, address: Address, patience: float) -> None:
        self._patience = patience
        self._users = 1
        self._make_locks()
        self._daemon = daemon_at(address)
        try:
            self._connection = Connection(self._daemon.connect(patience=0))
        except BaseException:
            self._daemon.leave()
            raise
        _links.add(self)

    def _make_locks(self) -> None:
        self._connecting = threading.Lock()
        self._counting = threading.RLock()  # the garbage collector may leave at any moment

    def recovering(self, action: Callable[..., T], arguments: Sequence[Any]) -> T:
        """Calls `action` with the connection, and again if the daemon or its device went away.

        That is safe, since a run never changes its inputs. One with state raises StateLost.
        """
        connection = self._connection
        if not connection.is_open:
            connection = self._replace(connection)
        try:
            return action(connection, *arguments)
        except DeviceLost:
            pass
        try:
            if not connection.has_hung_up():
                return action(connection, *arguments)
        except DeviceLost:
            # A daemon that is stopping closes its channels before its sockets.
            if not connection.has_hung_up():
                raise
        return action(self._replace(connection), *arguments)

    def _replace(self, lost: Connection) -> Connection:
        lost.close()
        with self._connecting:
            if not self._users:
                raise BadRequest("the session is closed")
            if not self._connection.is_open:
                self._connection = Connection(self._daemon.connect(self._patience))
            return self._connection

    def release_dropped(self) -> None:
        with contextlib.suppress(DeviceLost):
            self._connection.release_dropped()

    def join(self) -> Link:
        with self._counting:
            self._users += 1
        return self

    def leave(self) -> None:
        with self._counting:
            self._users -= 1
            if self._users:
                return
        self._connection.close()
        self._daemon.leave()

    def after_fork(self) -> None:
        """The child makes a connection of its own when it first needs one."""
        self._make_locks()
        self._connection.close()


_links: weakref.WeakSet[Link] = weakref.WeakSet()


def _after_fork() -> None:
    for link in _links:
        link.after_fork()


os.register_at_fork(after_in_child=_after_fork)
