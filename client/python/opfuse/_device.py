"""Tensors that stay in the device's memory."""

from __future__ import annotations

from typing import Any, final

import numpy as np

from ._connection import Connection, Handle
from ._errors import BadRequest, StateLost
from ._memory import Occupancy, room_for


@final
class DeviceTensor:
    """One run writes it, by `into`, and others take it in their feeds.

    Its memory follows what is written, and is freed with it. `shape` and `dtype` are None while it
    holds nothing.
    """

    def __init__(self) -> None:
        self.shape: tuple[int, ...] | None = None
        self.dtype: np.dtype[Any] | None = None
        self._handle: Handle | None = None
        self._room = self._used = 0
        self._occupancy = Occupancy()

    def _buffer_to_read(self, connection: Connection, name: str) -> int:
        if self._handle is None or self.shape is None or not self._handle.connection.is_open:
            raise StateLost(f"the device tensor for '{name}' was lost with its connection")
        if self._handle.connection is connection:
            return self._handle.number
        if self._handle.connection.has_hung_up():
            raise StateLost(f"the device tensor for '{name}' was lost with its daemon")
        raise BadRequest(
            f"the device tensor for '{name}' belongs to another connection; "
            "make this session with share= the one that wrote it"
        )

    def _room_to_write(self, connection: Connection, size: int) -> dict[str, int]:
        """Its buffer and its bytes, which are at least `size`."""
        handle = self._handle
        if handle is None or handle.connection is not connection or size > self._room:
            room = room_for(size, has_spare=self._used > 0)
        elif self._occupancy.is_wasteful(max(size, self._used), self._room):
            room = room_for(max(size, self._used), has_spare=True)
        else:
            return {"buffer": handle.number, "bytes": self._room}
        del handle
        self._handle = None  # so that it is released first
        self._handle, self._room = Handle(connection, connection.call("allocate", bytes=room)), room
        return {"buffer": self._handle.number, "bytes": room}

    def _note_written(self, shape: tuple[int, ...], dtype: np.dtype[Any], size: int) -> None:
        self.shape, self.dtype, self._used = shape, dtype, size
