"""Sessions, which run a model as ONNX Runtime's do, and bindings, which run it without copies."""

from __future__ import annotations

import contextlib
import operator
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._daemons import Address
from ._document import Document
from ._errors import BadRequest, DeviceLost, Error, NeedsConstant
from ._memory import Array, locate, shared_arrays
from ._model import Model, ModelMetadata, NodeArg, Shapes, Source
from ._model_file import ModelFile
from ._runner import Graph, Runner, Tensors, Variant

Priority = Literal["low", "normal", "high"]


def _run_options(priority: Priority | None, deadline_ms: float | None) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if priority is not None:
        options["priority"] = priority
    if deadline_ms is not None:
        options["deadline_ms"] = deadline_ms
    return options


def _check_names(kind: str, given: Iterable[str], known: Iterable[str]) -> None:
    for name in given:
        if name not in known:
            raise BadRequest(f"the model has no {kind} '{name}'; its {kind}s are {list(known)}")


def _as_tuples(shapes: Shapes) -> dict[str, tuple[int, ...]]:
    return {name: tuple(map(operator.index, shape)) for name, shape in shapes.items()}


def _as_input(name: str, value: ArrayLike, dtype: str) -> Array:
    is_typed = not isinstance(value, (list, tuple, int, float))
    try:
        array = np.asarray(value, None if is_typed else dtype)
    except (ValueError, TypeError, OverflowError) as error:
        raise BadRequest(f"input '{name}' does not make an array of {dtype}: {error}") from None
    if array.dtype != dtype and array.dtype.name != dtype:
        raise BadRequest(
            f"input '{name}' must be {dtype}, not {array.dtype}; use astype('{dtype}')"
        )
    return array


def _arrays_for(ports: Sequence[Mapping[str, Any]], given: Mapping[str, Array]) -> dict[str, Array]:
    """The given arrays, checked, and new ones for the other ports."""
    arrays = dict(given)
    missing = [port for port in ports if port["name"] not in given]
    if missing:
        made = shared_arrays([(port["shape"], port["dtype"]) for port in missing])
        arrays.update({port["name"]: made[i] for i, port in enumerate(missing)})
    for port in ports:
        name, array = port["name"], arrays[port["name"]]
        locate(name, array)
        if array.dtype != port["dtype"] or list(array.shape) != port["shape"]:
            raise BadRequest(
                f"'{name}' must be {port['dtype']} of shape {port['shape']}, "
                f"not {array.dtype} of shape {list(array.shape)}"
            )
    return {port["name"]: arrays[port["name"]] for port in ports}


def _tensors_for(
    variant: Variant, graph: Graph, inputs: Mapping[str, Array], outputs: Mapping[str, Array]
) -> Tensors:
    return Tensors(
        variant,
        _arrays_for(graph.info["inputs"], inputs),
        _arrays_for(graph.info["outputs"], outputs),
    )


class Session:
    """A model on the daemon. Threads may share it; their calls take turns.

    `model` is the path of an .onnx, .json or .msgpack file, a serialised ONNX model, or a graph
    document. If `shapes` and the model leave no dimension open, it is loaded at once.
    """

    def __init__(
        self,
        model: Source,
        *,
        socket: str | os.PathLike[str] | None = None,
        precision: Literal["f32", "f16"] = "f32",
        shapes: Shapes | None = None,
        private: bool | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        device: str | int | None = None,
        outputs: Sequence[str] | None = None,
        fuse: bool = True,
        label: str | None = None,
        cache_only: bool = False,
        max_loaded: int = 8,
        reconnect_timeout: float = 5,
    ) -> None:
        if max_loaded < 1:
            raise BadRequest("max_loaded must be at least 1")
        if precision not in ("f32", "f16"):
            raise BadRequest(f"precision must be 'f32' or 'f16', not {precision!r}")
        address = Address.choose(
            None if socket is None else os.fspath(socket),
            private,
            None if cache_dir is None else os.fspath(cache_dir),
            None if device is None else str(device),
        )
        self._shapes = _as_tuples(shapes or {})
        self._model: Model = (
            Document(model, outputs) if isinstance(model, Mapping) else ModelFile(model, outputs)
        )
        self._constant_inputs: list[str] = []
        self._last_load: dict[str, Any] | None = None
        options: dict[str, Any] = {"precision": precision, "fuse": fuse, "cache_only": cache_only}
        if label is None and isinstance(model, (str, os.PathLike)):
            label = Path(model).stem.encode(errors="replace")[:60].decode(errors="ignore")
        if label:
            options["label"] = label
        self._runner = Runner(self._model, address, options, max_loaded, reconnect_timeout)
        weakref.finalize(self, self._runner.close)
        try:
            self._load_if_fixed()
        except BaseException:
            self.close()
            raise

    def _checked_shapes(self, shapes: Shapes) -> dict[str, tuple[int, ...]]:
        _check_names("input", shapes, self._model.inputs)
        checked = _as_tuples(shapes)
        for name, shape in checked.items():
            self._model.check_shape(name, shape)
        return checked

    def _fill_shapes(self, given: Shapes, guess: int | None = None) -> Variant | None:
        """The shape of each input that is required or given, with `guess` for open dimensions.

        Without a guess, None if any is open. A name settles a dimension where the given agree.
        """
        ports = self._model.inputs
        named: dict[object, int | None] = {}
        for name, sizes in given.items():
            for axis, extent in enumerate(ports[name].get("shape", ())):
                if isinstance(extent, str) and named.setdefault(extent, sizes[axis]) != sizes[axis]:
                    named[extent] = guess
        shapes = []
        for name, port in ports.items():
            if name in self._model.optional and name not in given:
                continue
            declared = given[name] if name in given else port.get("shape", [-1])
            shape: Any = [
                named.get(n, guess) if isinstance(n, str) or n == -1 else n for n in declared
            ]
            if None in shape:
                return None
            shapes.append((name, tuple(shape)))
        return Variant(tuple(shapes))

    def _graph(self, variant: Variant) -> Graph:
        graph = self._runner.graph(variant)
        self._last_load = graph.info
        return graph

    def _is_open_ended(self) -> bool:
        return self._fill_shapes(self._checked_shapes(self._shapes)) is None

    def _load_if_fixed(self) -> None:
        """A file's ports come with the daemon's answer, even where that is an error."""
        if self._model.is_described and self._is_open_ended():
            return
        try:
            self._last_load = self._runner.recovering(self._runner.load_first, self._shapes).info
        except NeedsConstant as error:
            self._constant_inputs = list(error.inputs)
        except Error as error:
            # Where the caller's shapes are at fault, our own check has the better message.
            is_open_ended = "model" in error.details and self._is_open_ended()
            if not (is_open_ended and "inputs" in error.details):
                raise
            self._model.check_ports()

    def get_modelmeta(self) -> ModelMetadata:
        """What an ONNX file says of itself. For any other model, the fields are empty."""
        return ModelMetadata.of(self._model.metadata)

    def get_inputs(self) -> list[NodeArg]:
        return [NodeArg.of(port) for port in self._model.required.values()]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default, and may be left out of a feed."""
        return [NodeArg.of(port) for port in self._model.optional.values()]

    def get_outputs(self) -> list[NodeArg]:
        """As the file declares them, or else as a load finds them."""
        declared = self._model.declared_outputs
        if len(declared) == len(self._model.output_names) and all("shape" in p for p in declared):
            return [NodeArg.of(port) for port in declared]
        with self._runner.lock:
            info = self._last_load
            if info is None and len(declared) == len(self._model.output_names):
                return [NodeArg.of(port) for port in declared]
            if info is None:
                variant = self._fill_shapes(self._shapes, guess=1)
                info = self._runner.recovering(self._graph, variant).info
        ports = {port["name"]: port for port in info["outputs"]}
        if self._fill_shapes({}) is None or self._constant_inputs:
            ports = {name: {**p, "shape": [-1] * len(p["shape"])} for name, p in ports.items()}
        return [NodeArg.of(ports[name]) for name in self._model.output_names]

    @property
    def info(self) -> Mapping[str, Any] | None:
        """What the daemon said of the load last used: `hash`, `cache`, `kernels` and so on."""
        return None if self._last_load is None else MappingProxyType(self._last_load)

    def status(self) -> dict[str, Any]:
        """The daemon's counters."""
        with self._runner.lock:
            return self._runner.recovering(lambda: self._runner.connection.call("status"))

    def _checked_feed(self, feed: Mapping[str, ArrayLike]) -> dict[str, Array]:
        _check_names("input", feed, self._model.inputs)
        arrays = {}
        for name, port in self._model.inputs.items():
            if name in feed:
                arrays[name] = _as_input(name, feed[name], port["dtype"])
                self._model.check_shape(name, arrays[name].shape)
            elif name in self._model.required:
                raise BadRequest(f"input '{name}' is missing from the feed")
        return arrays

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: None = None,
        *,
        priority: Priority | None = None,
        deadline_ms: float | None = None,
    ) -> list[Array]:
        """Returns the named outputs, or all for None, as arrays that are the caller's to keep."""
        if run_options is not None:
            raise BadRequest("run_options must be None; use priority and deadline_ms")
        names = output_names or self._model.output_names
        if isinstance(names, str):
            names = [names]
        _check_names("output", names, self._model.output_names)
        arguments = (names, self._checked_feed(input_feed), _run_options(priority, deadline_ms))
        with self._runner.lock:
            try:
                return self._runner.recovering(self._run_copying, *arguments)
            except NeedsConstant as error:
                self._constant_inputs += error.inputs
            return self._runner.recovering(self._run_copying, *arguments)

    def _run_copying(
        self, names: Sequence[str], feed: Mapping[str, Array], options: dict[str, Any]
    ) -> list[Array]:
        variant = Variant(
            tuple((name, array.shape) for name, array in feed.items()),
            tuple(
                (name, feed[name].astype(feed[name].dtype.name).tobytes())
                for name in self._constant_inputs
                if name in feed
            ),
        )
        graph = self._graph(variant)
        staging = graph.staging = graph.staging or _tensors_for(variant, graph, {}, {})
        for name, array in staging.inputs.items():
            array[...] = feed[name]
        self._runner.run(staging, options)
        return [staging.outputs[name].copy() for name in names]

    def bind(
        self,
        inputs: Mapping[str, Array] | None = None,
        outputs: Mapping[str, Array] | None = None,
        *,
        shapes: Shapes | None = None,
    ) -> Binding:
        """Ties a shared array to each input and output: those given, and new ones for the rest."""
        inputs, outputs = inputs or {}, outputs or {}
        _check_names("output", outputs, self._model.output_names)
        given = {**(shapes or {}), **{name: array.shape for name, array in inputs.items()}}
        fed = {name: shape for name, shape in self._shapes.items() if name in self._model.optional}
        checked = self._checked_shapes({**fed, **given})
        variant = self._fill_shapes(checked) or self._fill_shapes({**self._shapes, **checked})
        if variant is None:
            raise BadRequest("the model has open dimensions; give bind its inputs or their shapes")
        with self._runner.lock:
            graph = self._runner.recovering(self._graph, variant)
        return Binding(self, self._runner, _tensors_for(variant, graph, inputs, outputs))

    def close(self) -> None:
        """Frees all that it holds on the daemon, and ends a private one. Arrays stay valid."""
        with self._runner.lock:
            self._runner.close()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Binding:
    """Shared arrays that the device uses in place. Made by `Session.bind`."""

    def __init__(self, session: Session, runner: Runner, tensors: Tensors) -> None:
        self.session = session
        self.inputs: Mapping[str, Array] = MappingProxyType(tensors.inputs)
        self.outputs: Mapping[str, Array] = MappingProxyType(tensors.outputs)
        self._runner, self._tensors = runner, tensors
        self._finalizer = weakref.finalize(self, runner.discard, tensors)

    def run(self, *, priority: Priority | None = None, deadline_ms: float | None = None) -> float:
        """Reads `inputs` and writes `outputs`. Returns the daemon's time for it, in seconds."""
        runner = self._runner
        with runner.lock:
            if not self._finalizer.alive:
                raise BadRequest("the binding is closed")
            return runner.recovering(runner.run, self._tensors, _run_options(priority, deadline_ms))

    def close(self) -> None:
        """Detaches its arrays from the daemon. They stay valid."""
        with self._runner.lock, contextlib.suppress(DeviceLost):
            self._finalizer.detach()
            self._runner.release(self._tensors)

    def __enter__(self) -> Binding:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
