"""A graph that was built in memory, with its large constants in shared memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgpack
import numpy as np

from ._connection import Connection
from ._errors import Error, InvalidGraph, LimitExceeded
from ._memory import Array, SharedBuffer, round_up
from ._model import Model

INLINE_BYTES = 4096  # a larger constant goes by shared memory, which no frame limit bounds
MAX_SUBGRAPH_DEPTH = 32
_ALIGNMENT = 64
_DTYPES = (
    "float16",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "bool",
)
_LOWEST_NIBBLES = {"int4": -8, "uint4": 0}


def _plain(value: Any) -> Any:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise InvalidGraph(f"a graph document cannot hold a {type(value).__name__}")


def _entries(container: Any, key: str) -> list[dict[str, Any]]:
    """Replaces a list of maps with a copy that may be edited. The daemon judges anything else."""
    entries = container.get(key, [])
    if not isinstance(entries, (list, tuple)) or not all(isinstance(e, Mapping) for e in entries):
        raise InvalidGraph(f"'{key}' must be a list of maps")
    copies = container[key] = [dict(entry) for entry in entries]
    return copies


def _attribute_tensors(graph: dict[str, Any], depth: int) -> Iterator[dict[str, Any]]:
    if depth > MAX_SUBGRAPH_DEPTH:
        raise LimitExceeded(f"its subgraphs are nested over {MAX_SUBGRAPH_DEPTH} deep")
    for node in _entries(graph, "nodes"):
        if isinstance(node.get("attrs"), Mapping):
            attributes = node["attrs"] = dict(node["attrs"])
            for name, value in attributes.items():
                if not isinstance(value, Mapping):
                    continue
                attributes[name] = dict(value)
                if "nodes" in value or "outputs" in value:
                    yield from _attribute_tensors(attributes[name], depth + 1)
                else:
                    yield attributes[name]


def _tensors(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield from _entries(document, "constants")
    yield from _attribute_tensors(document, 0)


def _fits(array: Array, converted: Array) -> bool:
    """A float may be rounded, but may not become infinite."""
    if converted.dtype.kind == "f":
        return np.array_equal(np.isinf(converted), np.isinf(array))
    return np.array_equal(converted, array)


def _packed(name: str, array: Array, dtype: str) -> Array:
    """Two codes to a byte, the first in its low half."""
    lowest = _LOWEST_NIBBLES[dtype]
    with np.errstate(invalid="ignore"):
        codes = array.astype(np.int8).ravel()
    if not np.array_equal(codes.clip(lowest, lowest + 15), array.ravel()):
        raise InvalidGraph(f"the values of '{name}' do not fit {dtype}")
    nibbles = np.pad(codes.view(np.uint8) & 15, (0, codes.size % 2))
    return np.asarray(nibbles[::2] | nibbles[1::2] << 4)


def _converted(name: str, array: Array, wanted: Any) -> Array:
    if array.dtype.name in _LOWEST_NIBBLES:  # ml_dtypes has these
        array = array.astype(np.int8)
    if array.dtype.kind not in "biuf":
        raise InvalidGraph(f"'{name}' holds {array.dtype}, not real numbers")
    if str(wanted) in _LOWEST_NIBBLES:
        return _packed(name, array, str(wanted))
    try:
        dtype = np.dtype(wanted)
    except TypeError:
        raise InvalidGraph(f"'{name}' has an unknown dtype, {wanted}") from None
    with np.errstate(over="ignore", invalid="ignore"):
        converted = array.astype(dtype.newbyteorder("<"), copy=False)
    if converted is not array and not _fits(array, converted):
        raise InvalidGraph(f"the values of '{name}' do not fit {dtype}")
    return converted


def _store_array(tensor: dict[str, Any], array: Array) -> None:
    name = tensor.get("name", "an attribute")
    shape = tensor.setdefault("shape", array.shape)
    if array.ndim > 1 and tuple(shape) != array.shape:
        raise InvalidGraph(f"'{name}' has shape {list(shape)}, but its array has {array.shape}")
    converted = _converted(name, array, tensor.setdefault("dtype", array.dtype.name))
    tensor["data"] = converted.ravel().view(np.uint8).data


def _share_large(tensors: Sequence[dict[str, Any]]) -> SharedBuffer | None:
    large = [t for t in tensors if _is_large(t)]
    if not large:
        return None
    buffer = SharedBuffer.create(sum(round_up(len(t["data"]), _ALIGNMENT) for t in large))
    offset = 0
    for tensor in large:
        data = tensor.pop("data")
        buffer[offset : offset + len(data)] = data
        tensor["offset"] = offset
        offset += round_up(len(data), _ALIGNMENT)
    return buffer


def _is_large(tensor: Mapping[str, Any]) -> bool:
    """Bytes of the wrong length stay in the document, where the daemon sees that they are."""
    data = tensor.get("data")
    if not isinstance(data, (bytes, memoryview)) or len(data) <= INLINE_BYTES:
        return False
    try:
        count = np.prod(tensor["shape"])
        if tensor["dtype"] in _LOWEST_NIBBLES:
            return bool(len(data) == (count + 1) // 2)
        return bool(len(data) == count * np.dtype(tensor["dtype"]).itemsize)
    except (KeyError, TypeError, ValueError):
        return False


class Document(Model):
    """Keeps a copy of its own, so the caller may change theirs."""

    def __init__(
        self, source: Mapping[str, Any], outputs: Sequence[str] | None, state: Mapping[str, str]
    ) -> None:
        super().__init__(state)
        document = dict(source) if outputs is None else {**source, "outputs": list(outputs)}
        ports = _entries(document, "inputs") + _entries(dict(document), "optional_inputs")
        if not all("name" in port and "dtype" in port for port in ports):
            raise InvalidGraph("each input must have a 'name' and a 'dtype'")
        tensors = list(_tensors(document))
        for tensor in tensors:
            if "buffer" in tensor or "offset" in tensor:
                raise InvalidGraph("a Session manages its own buffers; give an array as 'data'")
            if "file" in tensor:
                raise InvalidGraph("'file' is for graphs on disk; give an array as 'data'")
            if isinstance(tensor.get("data"), (np.ndarray, np.generic)):
                _store_array(tensor, np.asarray(tensor["data"]))
        self._weights = _share_large(tensors)
        self._document = msgpack.unpackb(msgpack.packb(document, default=_plain))
        self._shared = [tensor for tensor in _tensors(self._document) if "offset" in tensor]
        names = self._document.get("outputs", [])
        if not isinstance(names, list):
            raise InvalidGraph("'outputs' must be a list of names")
        self._cut = {"outputs": names} if outputs is not None else {}
        # A cut drops the inputs that no array could feed, unless it is refused for them.
        inputs = [p for p in self._document["inputs"] if not self._cut or p["dtype"] in _DTYPES]
        self.describe({**self._document, "inputs": inputs, "outputs": [{"name": n} for n in names]})

    def _send(self, connection: Connection, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """A load's frames change the inputs, which the reply then describes."""
        reply: Mapping[str, Any] = {}
        try:
            reply = result = self._send_with_weights(connection, {**self._cut, **parameters})
        except Error as error:
            reply = error.details
            raise
        finally:
            if "model" in reply:
                self.describe(reply["model"])
        return result

    def _send_with_weights(
        self, connection: Connection, parameters: Mapping[str, Any]
    ) -> dict[str, Any]:
        if self._weights is None:
            return connection.call("load", graph=self._document, **parameters)
        with connection.attached([self._weights.fd]) as (handle,):
            for tensor in self._shared:
                tensor["buffer"] = handle
            return connection.call("load", graph=self._document, **parameters)

    def check(self) -> None:
        """Nobody else can change the copy."""

    def close(self) -> None:
        self._weights = None
