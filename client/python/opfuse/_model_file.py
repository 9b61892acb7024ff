"""A model that the daemon reads, from descriptors that stay open for later loads."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ._connection import Connection
from ._errors import Error, InvalidGraph, NeedsFiles, about
from ._memory import sealed_file
from ._model import Model
from ._open_file import ClosedFile, OpenFile, open_beside, open_file

_MOST_OPEN_FILES = 64  # a model may have one for each tensor, and a process often only 1,024


class ModelFile(Model):
    """It is described by the first reply that has read it."""

    def __init__(
        self,
        source: str | os.PathLike[str] | bytes,
        outputs: Sequence[str] | None,
        state: Mapping[str, str],
    ) -> None:
        super().__init__(state)
        self._cut = {} if outputs is None else {"outputs": list(outputs)}
        self._named_files: dict[str, OpenFile | ClosedFile] = {}
        self._path: Path | None = None
        if isinstance(source, bytes):
            self._file = OpenFile(sealed_file(source), "")
        else:
            self._file, self._path = open_file(Path(source)), Path(source).absolute()

    def _send(self, connection: Connection, parameters: Mapping[str, Any]) -> dict[str, Any]:
        try:
            result = self._send_with_files(connection, parameters)
        except Error as error:
            self._take_reply(error.details)
            raise
        try:
            self._take_reply(result)
        except InvalidGraph:
            connection.call("unload", graph=result["graph"])
            raise
        return result

    def _send_with_files(
        self, connection: Connection, parameters: Mapping[str, Any]
    ) -> dict[str, Any]:
        while True:
            try:
                return self._send_once(connection, parameters)
            except NeedsFiles as error:
                missing = [name for name in error.details["files"] if name not in self._named_files]
                if not missing:
                    raise
            for name in missing:
                file = self._open_named(name)
                has_room = len(self._named_files) < _MOST_OPEN_FILES
                self._named_files[name] = file if has_room else ClosedFile(file)

    def _descriptors(self) -> Iterator[int]:
        for file in self._named_files.values():
            with file.descriptor() as fd:
                yield fd

    def _send_once(self, connection: Connection, parameters: Mapping[str, Any]) -> dict[str, Any]:
        name = os.fsencode(self._file.name).decode(errors="replace")
        with connection.attached(self._descriptors(), file=True) as handles:
            files = {"files": dict(zip(self._named_files, handles))} if handles else {}
            return connection.call(
                "load", self._file.fd, file=name, **files, **self._cut, **parameters
            )

    def _take_reply(self, reply: Mapping[str, Any]) -> None:
        """Only a check after the load shows that the daemon read the same bytes as before."""
        self.check()
        if "model" in reply and not self.is_described:
            self.describe(reply["model"])

    def _open_named(self, name: str) -> OpenFile:
        if self._path is None:
            raise InvalidGraph(f"some of its data lies in '{name}'; give the model's path")
        with about(f"{self._file.name}: file '{name}'"):
            return open_beside(self._path, name)

    def check(self) -> None:
        for file in (self._file, *self._named_files.values()):
            file.check()

    def close(self) -> None:
        for file in (self._file, *self._named_files.values()):
            file.close()
