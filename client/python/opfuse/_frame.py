"""Inputs in memory that the caller already has: a memfd or a dma-buf, with strides and planes."""

from __future__ import annotations

import contextlib
import math
import operator
import os
import stat
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple, final

import numpy as np
from numpy.typing import DTypeLike

from ._connection import Connection, Handle
from ._errors import BadRequest
from ._memory import SharedBuffer

MOST_PLANES = 4


class Plane(NamedTuple):
    """Rows of bytes in a descriptor. `stride` is the bytes from each row to the next."""

    fd: int
    offset: int
    stride: int
    rows: int
    row_bytes: int


def _span(plane: Plane) -> int:
    return (plane.rows - 1) * plane.stride + plane.row_bytes


class _Layout(NamedTuple):
    """The further planes have half the first's rows, and its stride and row over `divisor`."""

    planes: int
    pixel_bytes: int
    divisor: int
    width_step: int
    height_step: int


_LAYOUTS = {
    "nv12": _Layout(2, 1, 1, 2, 2),
    "i420": _Layout(3, 1, 2, 2, 2),
    "yuyv": _Layout(1, 2, 1, 2, 1),
    "rgb": _Layout(1, 3, 1, 1, 1),
    "bgr": _Layout(1, 3, 1, 1, 1),
}


class _Source:
    """A descriptor that each connection attaches once, since a pool of frames may be one file."""

    def __init__(self, fd: int) -> None:
        self.fd = os.dup(fd)
        weakref.finalize(self, os.close, self.fd)
        self._handles: dict[Connection, Handle | None] = {}

    def handle_on(self, connection: Connection) -> Handle | None:
        """None where the daemon will not map it, and it can be copied."""
        with contextlib.suppress(KeyError):
            return self._handles[connection]
        for earlier in [one for one in list(self._handles) if not one.is_open]:
            self._handles.pop(earlier, None)
        # Of two threads, the first wins. A lock could be left held in a forked child.
        return self._handles.setdefault(connection, self._attach(connection))

    def _attach(self, connection: Connection) -> Handle | None:
        try:
            return connection.attach(self.fd)
        except BadRequest:
            if self._is_readable():
                return None
            raise

    def _is_readable(self) -> bool:
        try:
            os.pread(self.fd, 1, 0)
        except OSError:
            return False
        return stat.S_ISREG(os.fstat(self.fd).st_mode)


# By device, inode and size: one that has grown must be attached again.
_sources: weakref.WeakValueDictionary[tuple[int, int, int], _Source] = weakref.WeakValueDictionary()


class _Part:
    """A plane, and the memory that it is copied to if it must be."""

    def __init__(self, number: int, plane: Plane) -> None:
        self._number, self._plane = number, plane
        try:
            status = os.fstat(plane.fd)
        except OSError as error:
            raise BadRequest(f"plane {number}: descriptor {plane.fd}: {error.strerror}") from None
        if min(plane.rows, plane.row_bytes) < 1 or plane.stride < plane.row_bytes:
            raise BadRequest(f"plane {number} must have rows that do not overlap: {plane}")
        if plane.offset < 0 or plane.offset + _span(plane) > status.st_size:
            raise BadRequest(
                f"plane {number} lies outside its buffer's {status.st_size} bytes: {plane}"
            )
        key = (status.st_dev, status.st_ino, status.st_size)
        self._source = _sources.get(key) or _sources.setdefault(key, _Source(plane.fd))
        self._copies: list[tuple[SharedBuffer, _Source]] = []  # of which all threads use the first

    def place(self, connection: Connection) -> dict[str, int]:
        _, offset, stride, rows, row_bytes = self._plane
        handle = self._source.handle_on(connection)
        if handle is None:
            if not self._copies:
                memory = SharedBuffer.create(_span(self._plane))
                self._copies.append((memory, _Source(memory.fd)))
            handle, offset = self._copies[0][1].handle_on(connection), 0
            assert handle is not None
        entry = {"buffer": handle.number, "offset": offset, "rows": rows, "row_bytes": row_bytes}
        return entry if rows == 1 else {**entry, "stride": stride}

    def copy_in(self) -> None:
        """By reading, since the file's owner may shorten it under a mapping."""
        if not self._copies:
            return
        rest, offset = memoryview(self._copies[0][0])[: _span(self._plane)], self._plane.offset
        while rest:
            size = os.preadv(self._source.fd, [rest], offset)
            if not size:
                raise BadRequest(f"the file of plane {self._number} has been shortened")
            rest, offset = rest[size:], offset + size


@final
class Frame:
    """An input whose bytes are its planes' rows, one after another, as they are at each run.

    The descriptors stay the caller's, who may close them. Make one for each buffer of a pool, and
    keep it. A memfd that lacks F_SEAL_SHRINK, or any other file, is copied at each run.
    """

    def __init__(
        self, planes: Sequence[Plane], shape: Sequence[int], dtype: DTypeLike = np.uint8
    ) -> None:
        self.planes = tuple(Plane(*map(operator.index, plane)) for plane in planes)
        self.shape = tuple(map(operator.index, shape))
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        if not 1 <= len(self.planes) <= MOST_PLANES:
            raise BadRequest(f"a frame has 1 to {MOST_PLANES} planes")
        self._parts = [_Part(number, plane) for number, plane in enumerate(self.planes)]
        size = sum(plane.rows * plane.row_bytes for plane in self.planes)
        if size != math.prod(self.shape) * self.dtype.itemsize:
            raise BadRequest(f"the planes' {size} bytes are not {self.dtype} of {list(self.shape)}")

    @classmethod
    def of(cls, pixel_format: str, width: int, height: int, fd: int, stride: int = 0) -> Frame:
        """One whose planes follow each other from the start of `fd`, as V4L2 lays them out.

        `stride` is the first plane's, or 0 for no padding.
        """
        layout = _LAYOUTS.get(pixel_format.lower())
        if layout is None:
            raise BadRequest(f"the format must be among {list(_LAYOUTS)}, not {pixel_format!r}")
        if min(width, height) < 1 or width % layout.width_step or height % layout.height_step:
            raise BadRequest(f"a frame of {pixel_format} cannot be {width} by {height}")
        if stride % layout.divisor:
            raise BadRequest(f"a frame of {pixel_format} cannot have a stride of {stride}")
        row_bytes = width * layout.pixel_bytes
        planes = [Plane(fd, 0, stride or row_bytes, height, row_bytes)]
        if layout.planes == 1:
            return cls(planes, (height, width, layout.pixel_bytes))
        stride, row_bytes = planes[0].stride // layout.divisor, row_bytes // layout.divisor
        for _ in range(layout.planes - 1):
            offset = planes[-1].offset + planes[-1].rows * planes[-1].stride
            planes.append(Plane(fd, offset, stride, height // 2, row_bytes))
        return cls(planes, (height * 3 // 2, width))

    def _open_parts(self) -> list[_Part]:
        parts = self._parts
        if not parts:
            raise BadRequest("the frame is closed")
        return parts

    def _place(self, connection: Connection) -> dict[str, Any]:
        """Its entry in a run's request."""
        return {"planes": [part.place(connection) for part in self._open_parts()]}

    def _copy_in(self) -> None:
        for part in self._open_parts():
            part.copy_in()

    def close(self) -> None:
        """Lets go of its memory. Each session's daemon does at that session's next call."""
        self._parts = []

    def __enter__(self) -> Frame:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
