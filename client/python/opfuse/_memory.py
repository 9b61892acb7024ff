"""Arrays in sealed memfds, which the daemon reads and writes in place."""

from __future__ import annotations

import ctypes
import fcntl
import math
import mmap
import operator
import os
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import BadRequest

Array = NDArray[Any]

LEAN_RUNS = 64  # after so many that had no need of it, memory or a channel is given back
_SLACK = 1 << 20  # is never worth giving back
_MOST_HEADROOM = 64 << 20

# Some builds of Python lack os.memfd_create and these constants.
_MFD_CLOEXEC, _MFD_ALLOW_SEALING = 1, 2
_F_ADD_SEALS, _F_SEAL_SHRINK, _F_SEAL_GROW, _F_SEAL_WRITE = 1033, 2, 4, 8
_libc = ctypes.CDLL(None, use_errno=True)


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def room_for(size: int, *, has_spare: bool) -> int:
    """Whole pages, with as much again to spare for a tensor that is likely to grow."""
    return round_up(max(size, 1) + has_spare * min(size, _MOST_HEADROOM), mmap.PAGESIZE)


class Occupancy:
    """Tells when memory that a peak needed has stood mostly unused for long enough to let go."""

    def __init__(self) -> None:
        self._lean_runs = 0

    def is_wasteful(self, used: int, held: int) -> bool:
        """To be asked once for each run."""
        self._lean_runs = self._lean_runs + 1 if held > 4 * used + _SLACK else 0
        return self._lean_runs >= LEAN_RUNS


def _new_memfd() -> int:
    fd: int = _libc.memfd_create(b"opfuse", _MFD_CLOEXEC | _MFD_ALLOW_SEALING)
    if fd < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return fd


def sealed_file(data: bytes) -> int:
    """The descriptor of a memfd that holds these bytes for good."""
    fd = _new_memfd()
    try:
        with open(fd, "wb", closefd=False) as file:
            file.write(data)
        fcntl.fcntl(fd, _F_ADD_SEALS, _F_SEAL_SHRINK | _F_SEAL_GROW | _F_SEAL_WRITE)
    except BaseException:
        os.close(fd)
        raise
    return fd


class SharedBuffer(mmap.mmap):
    """A mapped memfd, which lives as long as any array in it."""

    fd: int

    @classmethod
    def create(cls, size: int) -> SharedBuffer:
        fd = _new_memfd()
        try:
            os.ftruncate(fd, round_up(max(size, 1), mmap.PAGESIZE))
            fcntl.fcntl(fd, _F_ADD_SEALS, _F_SEAL_SHRINK)
            buffer = cls(fd, 0)
        except BaseException:
            os.close(fd)
            raise
        buffer.fd = fd
        weakref.finalize(buffer, os.close, fd)
        return buffer


def shared_arrays(types: Sequence[tuple[Sequence[int], DTypeLike]]) -> list[Array]:
    """Zeroed arrays of these shapes and dtypes in one buffer, each on a page of its own."""
    offsets = [0]
    for shape, dtype in types:
        size = max(math.prod(shape) * np.dtype(dtype).itemsize, 1)
        offsets.append(offsets[-1] + round_up(size, mmap.PAGESIZE))
    buffer = SharedBuffer.create(offsets[-1])
    return [np.ndarray(*types[i], buffer=buffer, offset=offsets[i]) for i in range(len(types))]


def shared_array(shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> Array:
    """A zeroed array that `Session.bind` can use without a copy."""
    dimensions = shape if isinstance(shape, Sequence) else [shape]
    return shared_arrays([([operator.index(extent) for extent in dimensions], dtype)])[0]


def locate(name: str, array: Array) -> tuple[SharedBuffer, int]:
    """The buffer that holds a shared array, or a dense view of one, and its offset there."""
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if not isinstance(owner, SharedBuffer):
        raise BadRequest(f"'{name}' is not in shared memory; make it with opfuse.shared_array")
    if not array.flags.c_contiguous:
        raise BadRequest(f"'{name}' is a view with gaps or reordered axes; it must be dense")
    start = np.frombuffer(owner, np.uint8).ctypes.data
    return owner, array.ctypes.data - start if array.size else 0
