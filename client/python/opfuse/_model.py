"""What a session knows of its model, whether that is a file or a document."""

from __future__ import annotations

import abc
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Union

from ._connection import Connection
from ._errors import BadRequest, InvalidGraph

Source = Union[str, "os.PathLike[str]", bytes, Mapping[str, Any]]
Shapes = Mapping[str, Sequence[int]]
Port = Mapping[str, Any]

_ONNX_NAMES = {"float32": "float", "float64": "double"}
_NO_VERSION = 2**63 - 1  # as in ONNX Runtime


def check_names(kind: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise BadRequest(f"the model has no {kind} '{name}'; its {kind}s are {list(known)}")


@dataclass(frozen=True)
class NodeArg:
    """An input or output, as ONNX Runtime describes one. An open dimension is a name, or None."""

    name: str
    type: str
    shape: list[int | str | None]

    @classmethod
    def of(cls, port: Port) -> NodeArg:
        dtype = _ONNX_NAMES.get(port["dtype"], port["dtype"])
        shape = [None if extent == -1 else extent for extent in port.get("shape", ())]
        return cls(port["name"], f"tensor({dtype})", shape)


@dataclass
class ModelMetadata:
    """As ONNX Runtime's, with `producer_version` too."""

    producer_name: str
    producer_version: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]

    @classmethod
    def of(cls, metadata: Mapping[str, Any]) -> ModelMetadata:
        return cls(
            producer_name=metadata.get("producer_name", ""),
            producer_version=metadata.get("producer_version", ""),
            graph_name=metadata.get("graph_name", ""),
            domain=metadata.get("domain", ""),
            description=metadata.get("description", ""),
            graph_description=metadata.get("graph_description", ""),
            version=metadata.get("version", _NO_VERSION),
            custom_metadata_map=dict(metadata.get("custom", {})),
        )


def _paired_input(output: str, pairs: Mapping[str, str]) -> str | None:
    for pattern, partner in pairs.items():
        start, star, end = pattern.partition("*")
        if not (star and "*" in partner):
            if output == pattern:
                return partner
        elif output.startswith(start) and output[len(start) :].endswith(end):
            return partner.replace("*", output[len(start) : len(output) - len(end)], 1)
    return None


class Model(abc.ABC):
    """Held so that it can be loaded again and again. It has no ports until it `is_described`.

    The outputs and inputs that `state` pairs are not among its ports.
    """

    def __init__(self, state: Mapping[str, str]) -> None:
        self.state = dict(state)
        self.describe({})
        self.is_described = False

    def describe(self, description: Mapping[str, Any]) -> None:
        """Takes a map like the `model` of a load's reply."""
        outputs, self.state_inputs = [], set()
        for port in description.get("outputs", ()):
            if partner := _paired_input(port["name"], self.state):
                self.state_inputs.add(partner)
            else:
                outputs.append(port)
        self.required: dict[str, Port] = {
            p["name"]: p
            for p in description.get("inputs", ())
            if p["name"] not in self.state_inputs
        }
        self.optional = {port["name"]: port for port in description.get("optional_inputs", ())}
        self.inputs = {**self.required, **self.optional}
        self.output_names: tuple[str, ...] = tuple(port["name"] for port in outputs)
        self.declared_outputs = [port for port in outputs if "dtype" in port]
        self.metadata: Mapping[str, Any] = description.get("metadata", {})
        self.is_described = True

    def check_ports(self) -> None:
        """For a model that no load has vouched for yet."""
        for name, port in self.inputs.items():
            if "dtype" not in port:
                raise InvalidGraph(f"input '{name}' must have a 'dtype'")

    def stays_open(self, name: str) -> bool:
        """Whether one load takes it at any size. Only `shapes` makes an optional input a port."""
        declared = self.required.get(name, {}).get("shape", ())
        return any(isinstance(extent, str) or extent == -1 for extent in declared)

    def check_inputs(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self.state_inputs:
                raise BadRequest(f"input '{name}' is state, which stays on the device")
            check_names("input", [name], self.inputs)

    def check_feed(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        for name in self.inputs:
            if name in shapes:
                self.check_shape(name, shapes[name])
            elif name in self.required:
                raise BadRequest(f"input '{name}' is missing from the feed")

    def check_shape(self, name: str, shape: tuple[int, ...]) -> None:
        declared = self.inputs[name].get("shape")
        if not declared:  # as in ONNX Runtime, a scalar's shape is not checked
            return
        if len(declared) != len(shape) or any(
            isinstance(extent, int) and extent not in (-1, shape[axis])
            for axis, extent in enumerate(declared)
        ):
            hint = ""
            if len(shape) == 4 and list(declared[1:]) == [shape[3], shape[1], shape[2]]:
                hint = "; the model wants channels first: use transpose(0, 3, 1, 2)"
            raise BadRequest(f"input '{name}' must have shape {declared}, not {list(shape)}{hint}")

    def load(
        self, connection: Connection, options: Mapping[str, Any], **inputs: Mapping[str, Any]
    ) -> dict[str, Any]:
        """`inputs` are the load's `shapes`, `example` and `values`."""
        parts = {**inputs, "state": self.state}
        return self._send(connection, {**options, **{k: v for k, v in parts.items() if v}})

    @abc.abstractmethod
    def _send(self, connection: Connection, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Makes the `load` call."""

    @abc.abstractmethod
    def check(self) -> None:
        """Raises an error if it can no longer be loaded."""

    @abc.abstractmethod
    def close(self) -> None:
        """Lets go of the weights. The ports stay."""
