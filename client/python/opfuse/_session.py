"""Sessions, which run a model as ONNX Runtime's do."""

from __future__ import annotations

import operator
import os
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _runner
from ._binding import Binding
from ._connection import Connection
from ._daemons import Address
from ._device import DeviceTensor
from ._document import Document
from ._errors import BadRequest, Error, LimitExceeded, NeedsConstant, NotCached, StateLost
from ._frame import Frame
from ._graphs import Sizes, Values
from ._link import Link
from ._memory import Array
from ._model import Model, ModelMetadata, NodeArg, Shapes, Source, check_names
from ._model_file import ModelFile
from ._runner import Priority, Runner
from ._staging import Call
from ._state import State


def _as_tuples(shapes: Shapes) -> dict[str, tuple[int, ...]]:
    tuples = {name: tuple(map(operator.index, shape)) for name, shape in shapes.items()}
    for name, shape in tuples.items():
        if any(abs(extent) >= 2**63 for extent in shape):  # which no request can carry
            raise BadRequest(f"input '{name}' has a dimension of over 64 bits: {list(shape)}")
    return tuples


def _as_settings(frames: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """A copy, without numpy's types. The daemon judges the values."""
    if not isinstance(frames, Mapping) or not all(isinstance(f, Mapping) for f in frames.values()):
        raise BadRequest("frames must map input names to their settings")
    return {
        name: {key: np.asarray(value).tolist() for key, value in settings.items()}
        for name, settings in frames.items()
    }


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


def _check_unstaged(name: str, tensor: DeviceTensor | Frame, dtype: str) -> None:
    if tensor.dtype is None:
        raise StateLost(f"the device tensor for '{name}' holds nothing; no run has written it")
    if tensor.dtype != dtype:
        raise BadRequest(f"input '{name}' must be {dtype}, not {tensor.dtype}")


def _clear_destinations(into: Mapping[str, DeviceTensor], feed: Mapping[str, Any]) -> None:
    """First of all, so that however the run fails, an earlier result cannot pass for its own."""
    tensors = [*feed.values(), *into.values()]
    for name, tensor in into.items():
        if not isinstance(tensor, DeviceTensor):
            raise BadRequest(f"into['{name}'] must be an opfuse.DeviceTensor")
        if sum(other is tensor for other in tensors) > 1:
            raise BadRequest(f"output '{name}' may not share its device tensor within a run")
        tensor.shape = tensor.dtype = None


class Session:
    """A model on the daemon. Threads may share it.

    `model` is the path of an .onnx, .json or .msgpack file, a serialised ONNX model, or a graph
    document. `state` maps outputs to the inputs that they become, which then stay on the device.
    `share` names a session whose connection this one uses too, for the sake of device tensors.
    `frames` has inputs take a camera's frames: each maps to its `format`, `width`, `height`, `fit`
    and the other settings in the manual.
    """

    def __init__(
        self,
        model: Source,
        *,
        socket: str | os.PathLike[str] | None = None,
        precision: Literal["f32", "f16", "f16-fast"] = "f32",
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
        state: Mapping[str, str] | None = None,
        share: Session | None = None,
        frames: Mapping[str, Mapping[str, Any]] | None = None,
        providers: None = None,
    ) -> None:
        if providers is not None:
            raise BadRequest(
                "opfuse.Session has no providers, since it needs no ONNX Runtime. Leave them out; "
                "or keep onnxruntime.InferenceSession, and run `python -m opfuse PROGRAM.py` or "
                "call opfuse.enable_onnxruntime()"
            )
        if max_loaded < 1:
            raise BadRequest("max_loaded must be at least 1")
        if precision not in ("f32", "f16", "f16-fast"):
            raise BadRequest(f"precision must be 'f32', 'f16' or 'f16-fast', not {precision!r}")
        if not isinstance(state or {}, Mapping):
            raise BadRequest("state must map output names to input names")
        if share and (socket, private, cache_dir, device) != (None,) * 4:
            raise BadRequest("share leaves no choice of socket, private, cache_dir or device")
        address = Address.choose(
            None if socket is None else os.fspath(socket),
            private,
            None if cache_dir is None else os.fspath(cache_dir),
            None if device is None else str(device),
        )
        self._shapes = _as_tuples(shapes or {})
        self._model: Model = (
            Document(model, outputs, state or {})
            if isinstance(model, Mapping)
            else ModelFile(model, outputs, state or {})
        )
        self._constant_inputs: frozenset[str] = frozenset()
        self._dtypes: dict[str, np.dtype[Any]] = {}  # of the inputs that have been fed
        options: dict[str, Any] = {"precision": precision, "fuse": fuse, "cache_only": cache_only}
        if label is None and isinstance(model, (str, os.PathLike)):
            label = Path(model).stem.encode(errors="replace")[:60].decode(errors="ignore")
        if label:
            options["label"] = label
        if frames:
            options["frames"] = _as_settings(frames)
        link = share._runner.join() if share else Link(address, reconnect_timeout)
        self._runner: Runner = Runner(self._model, link, options, max_loaded)
        weakref.finalize(self, self._runner.abandon)
        try:
            self._load_first()
            self._output_names = dict.fromkeys(self._model.output_names)
        except BaseException:
            self.close()
            raise

    def _checked_shapes(self, shapes: Shapes) -> dict[str, tuple[int, ...]]:
        self._model.check_inputs(shapes)
        checked = _as_tuples(shapes)
        for name, shape in checked.items():
            self._model.check_shape(name, shape)
        return checked

    def _fill_shapes(self, given: Shapes, guess: int | None = None) -> Sizes | None:
        """The shape of each input that is required or given, with `guess` for open dimensions.

        Without a guess, None if any is open. A name settles a dimension where the given agree.
        """
        ports = self._model.inputs
        named: dict[object, int | None] = {}
        for name, sizes in given.items():
            for axis, extent in enumerate(ports[name].get("shape", ())):
                if isinstance(extent, str) and named.setdefault(extent, sizes[axis]) != sizes[axis]:
                    named[extent] = guess
        shapes = {}
        for name, port in ports.items():
            if name in self._model.optional and name not in given:
                continue
            declared = given[name] if name in given else port.get("shape", [-1])
            shape: Any = [
                named.get(n, guess) if isinstance(n, str) or n == -1 else n for n in declared
            ]
            if None in shape:
                return None
            shapes[name] = tuple(shape)
        return shapes

    def _own_shapes(self) -> Sizes:
        """Those that the constructor was given, of the inputs that are fed."""
        return {n: shape for n, shape in self._shapes.items() if n not in self._model.state_inputs}

    def _is_open_ended(self) -> bool:
        return self._fill_shapes(self._checked_shapes(self._own_shapes())) is None

    def _load_first(self) -> None:
        """Leaves a load to the first run where only that can tell which sizes or values work.

        A file's ports come with the daemon's answer, even where that is an error.
        """
        try:
            self._runner.call(self._runner.graphs.load_first, self._shapes)
        except NeedsConstant as error:
            self._constant_inputs = frozenset(error.inputs)
        except Error as error:
            # Where the caller's shapes are at fault, our own check has the better message.
            is_open_ended = self._model.is_described and self._is_open_ended()
            is_of_sizes = "inputs" in error.details or isinstance(error, (NotCached, LimitExceeded))
            if not (is_open_ended and is_of_sizes):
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
        graphs = self._runner.graphs
        info = graphs.general_info or graphs.latest_info
        if info is None and len(declared) == len(self._model.output_names):
            return [NodeArg.of(port) for port in declared]
        if info is None:
            sizes = self._fill_shapes(self._own_shapes(), guess=1)
            info = self._runner.call(graphs.taking, sizes, {}).info
        ports = {port["name"]: port for port in info["outputs"]}
        is_particular = self._fill_shapes({}) is None or self._constant_inputs
        if is_particular and info is not graphs.general_info:
            ports = {name: {**p, "shape": [-1] * len(p["shape"])} for name, p in ports.items()}
        return [NodeArg.of(ports[name]) for name in self._model.output_names]

    @property
    def info(self) -> Mapping[str, Any] | None:
        """What the daemon said of the load last used: `hash`, `cache`, `kernels` and so on."""
        info = self._runner.graphs.latest_info
        return None if info is None else MappingProxyType(info)

    def status(self) -> dict[str, Any]:
        """The daemon's counters."""
        return self._runner.call(Connection.call, "status")

    def _checked_input(
        self, name: str, value: ArrayLike | DeviceTensor | Frame
    ) -> Array | DeviceTensor | Frame:
        self._model.check_inputs([name])
        dtype = self._model.inputs[name]["dtype"]
        if isinstance(value, (DeviceTensor, Frame)):
            _check_unstaged(name, value, dtype)
            return value
        array = _as_input(name, value, dtype)
        self._dtypes[name] = np.dtype(dtype)
        return array

    def _checked_outputs(
        self, names: Sequence[str] | None, into: Mapping[str, DeviceTensor]
    ) -> tuple[str, ...]:
        if into:
            check_names("output", into, self._output_names)
        if not names:
            every = self._model.output_names
            return tuple(name for name in every if name not in into) if into else every
        names = (names,) if isinstance(names, str) else tuple(names)
        check_names("output", names, self._output_names)
        for name in into:
            if name in names:
                raise BadRequest(f"output '{name}' cannot be both returned and left on the device")
        return names

    def _call_for(
        self, feed: dict[str, Any], names: tuple[str, ...], into: Mapping[str, DeviceTensor]
    ) -> Call:
        sizes = {name: tensor.shape for name, tensor in feed.items()}
        values: Values = {}
        for name in self._constant_inputs:
            if isinstance(feed.get(name), (DeviceTensor, Frame)):
                raise BadRequest(f"input '{name}' sets a shape, so it must be an array")
            if name in feed:
                data = feed[name].astype(feed[name].dtype.name).tobytes()
                values[name] = {"shape": sizes.pop(name), "data": data}
        return Call(feed, sizes, values, names, into)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike | DeviceTensor | Frame],
        run_options: None = None,
        *,
        into: Mapping[str, DeviceTensor] | None = None,
        priority: Priority | None = None,
        deadline_ms: float | None = None,
    ) -> list[Array]:
        """Returns the named outputs, or all for None, as arrays that are the caller's to keep.

        The outputs that `into` names stay on the device instead.
        """
        feed, dtypes, into = dict(input_feed), self._dtypes, into or {}
        if into:
            _clear_destinations(into, feed)
        if run_options is not None:
            raise BadRequest("run_options must be None; use priority and deadline_ms")
        for name, value in feed.items():
            if type(value) is not np.ndarray or value.dtype is not dtypes.get(name):
                feed[name] = self._checked_input(name, value)
        names = self._checked_outputs(output_names, into)
        runner, options = self._runner, _runner.run_options(priority, deadline_ms)
        try:
            return runner.call(runner.run, self._call_for(feed, names, into), options)
        except NeedsConstant as error:
            self._constant_inputs |= set(error.inputs)
        return runner.call(runner.run, self._call_for(feed, names, into), options)

    def prepare(self, shapes: Shapes) -> dict[str, tuple[int, ...]]:
        """Gets the plan for inputs of these shapes, and returns the outputs'. Nothing runs."""
        sizes = self._filled_in(shapes)
        if sizes is None:
            raise BadRequest("the model has open dimensions; give prepare its inputs' shapes")
        return self._runner.call(self._runner.prepare, sizes)

    def _state(self) -> State:
        if self._runner.state is None:
            raise BadRequest("the session has no state; pair outputs with inputs in `state`")
        return self._runner.state

    @property
    def state_length(self) -> int:
        """The positions that the next run follows. It stays 0 for state that does not grow."""
        return self._state().length

    def reset_state(self, shapes: Shapes | None = None) -> None:
        """Makes the next run start from empty state, or from zeros where it does not grow.

        `shapes`, by the inputs' names, gives open dimensions that no other input settles.
        """
        state, sizes = self._state(), _as_tuples(shapes or {})
        check_names("state input", sizes, sorted(self._model.state_inputs))
        self._runner.in_turn(state.reset, sizes)

    def shorten_state(self, length: int) -> None:
        """Makes the next run follow the first so many positions."""
        self._runner.in_turn(self._state().shorten, operator.index(length))

    def _filled_in(self, given: Shapes) -> Sizes | None:
        """The shapes of all inputs, from these, the model's and the session's."""
        own = self._own_shapes()
        fed = {name: shape for name, shape in own.items() if name in self._model.optional}
        checked = self._checked_shapes({**fed, **given})
        sizes = self._fill_shapes(checked)
        return self._fill_shapes({**own, **checked}) if sizes is None else sizes

    def bind(
        self,
        inputs: Mapping[str, Array | Frame] | None = None,
        outputs: Mapping[str, Array] | None = None,
        *,
        shapes: Shapes | None = None,
    ) -> Binding:
        """Ties a shared array to each input and output: those given, and new ones for the rest.

        An input may be a frame instead.
        """
        inputs, outputs = inputs or {}, outputs or {}
        check_names("output", outputs, self._output_names)
        for name, array in (*inputs.items(), *outputs.items()):
            if isinstance(array, DeviceTensor):
                raise BadRequest(f"'{name}' is a device tensor, which only Session.run takes")
        sizes = self._filled_in({**(shapes or {}), **{n: a.shape for n, a in inputs.items()}})
        if sizes is None:
            raise BadRequest("the model has open dimensions; give bind its inputs or their shapes")
        return Binding(self, self._runner, sizes, inputs, outputs)

    def close(self) -> None:
        """Frees all that it holds on the daemon, and ends a private one. Arrays stay valid."""
        self._runner.close()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
