"""Opens a model's files with this process's rights, and notices when one is written over."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import weakref
from collections.abc import Iterator
from pathlib import Path

from ._errors import InvalidGraph


def has_changed(name: str) -> InvalidGraph:
    return InvalidGraph(
        f"{name}: the file has changed since this session opened it, or was touched; make a new "
        "session, and replace a model by renaming, not by writing over it"
    )


class OpenFile:
    """Owns a descriptor, and remembers how its file looked at first."""

    def __init__(self, fd: int, name: str) -> None:
        self.fd, self.name = fd, name
        self.close = weakref.finalize(self, os.close, fd)
        self.status = os.fstat(fd)
        self._entry = self._entry_of(self.status)
        self._has_changed = False

    def _entry_of(self, status: os.stat_result) -> tuple[object, ...]:
        """What a rename, a link, a deletion, chmod or chown changes."""
        path = os.path.realpath(f"/proc/self/fd/{self.fd}")
        return path, status.st_nlink, status.st_mode, status.st_uid, status.st_gid

    def check(self) -> None:
        """A writer can put the old mtime back, as `cp -p` may, but not the ctime.

        So a new ctime counts as a write, unless something else has changed that explains it.
        """
        old, new = self.status, os.fstat(self.fd)
        if (new.st_size, new.st_mtime_ns) != (old.st_size, old.st_mtime_ns):
            self._has_changed = True
        elif new.st_ctime_ns != old.st_ctime_ns:
            entry = self._entry_of(new)
            self._has_changed |= entry == self._entry
            self.status, self._entry = new, entry
        if self._has_changed:
            raise has_changed(self.name)

    def descriptor(self) -> contextlib.AbstractContextManager[int]:
        return contextlib.nullcontext(self.fd)


class ClosedFile:
    """One of too many to keep open. It is opened again for each load, and must be as it was."""

    def __init__(self, file: OpenFile) -> None:
        self.name, self._facts = file.name, self._facts_of(file.status)
        file.close()

    @staticmethod
    def _facts_of(status: os.stat_result) -> tuple[int, ...]:
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def check(self) -> None:
        with self.descriptor():
            pass

    @contextlib.contextmanager
    def descriptor(self) -> Iterator[int]:
        try:
            file = open_file(Path(self.name))
        except FileNotFoundError:
            raise has_changed(self.name) from None
        with contextlib.closing(file):
            if self._facts_of(file.status) != self._facts:
                raise has_changed(self.name)
            yield file.fd

    def close(self) -> None:
        """It holds nothing."""


def open_file(path: Path) -> OpenFile:
    # Without O_NONBLOCK, opening a pipe would wait for its writer.
    file = OpenFile(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), str(path))
    if stat.S_ISREG(file.status.st_mode):
        return file
    file.close()
    if stat.S_ISDIR(file.status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    raise InvalidGraph(f"{path}: it is a pipe or a device; name a regular file")


def open_beside(model: Path, name: str) -> OpenFile:
    """Model hubs keep a model and its data as links into one other folder, so that one counts."""
    path = Path(os.path.realpath(model.parent / name))
    folders = model.parent.resolve(), model.resolve().parent
    if Path(name).is_absolute() or not any(map(path.is_relative_to, folders)):
        raise InvalidGraph(
            "it lies outside the model's folder; move it there and give a relative name"
        )
    if not path.is_file():
        raise InvalidGraph(f"there is no such file; it belongs in the model's folder, as {path}")
    return open_file(path)
