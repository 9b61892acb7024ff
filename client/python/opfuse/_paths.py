"""Opens a model's files, by the same rules as the command."""

from __future__ import annotations

import os
from pathlib import Path
from typing import BinaryIO

from ._errors import InvalidGraph

_WEB_PAGE = "it is a web page; download the raw file"
_STAND_INS = {
    b"version https://git-lfs": "it is a Git LFS pointer, not the file; run `git lfs pull`",
    b"<!doctype html": _WEB_PAGE,
    b"<html": _WEB_PAGE,
    b"pk\3\4": "it is a zip archive, as a PyTorch checkpoint or an .npz is; export the model to "
    "ONNX, or save one array with numpy.save",
    b"\x1f\x8b\x08": "it is compressed with gzip; unpack it first",
}


def refuse_stand_in(file: BinaryIO) -> None:
    """Names what people often have in place of the file that they meant."""
    if not file.seekable():
        raise InvalidGraph("it is a pipe or a device; name a regular file")
    head = os.pread(file.fileno(), max(map(len, _STAND_INS)), 0).lower()
    if not head:
        raise InvalidGraph("the file is empty")
    for start, message in _STAND_INS.items():
        if head.startswith(start):
            raise InvalidGraph(message)


def open_beside(model: Path, name: str) -> BinaryIO:
    """Model hubs keep a model and its data as links into one other folder, so that one counts."""
    path = (model.parent / name).resolve()
    folders = model.parent.resolve(), model.resolve().parent
    if Path(name).is_absolute() or not any(map(path.is_relative_to, folders)):
        raise InvalidGraph(
            "it lies outside the model's folder; move it there and give a relative name"
        )
    if not path.is_file():
        raise InvalidGraph(f"there is no such file; it belongs in the model's folder, as {path}")
    return path.open("rb")
