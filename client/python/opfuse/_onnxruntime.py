"""Puts opfuse's execution provider first in ONNX Runtime's sessions."""

from __future__ import annotations

import functools
import importlib
import os
import shutil
import sysconfig
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

from ._errors import BadRequest, Unsupported
from ._runner import Priority

PROVIDER = "OpfuseExecutionProvider"
CPU = "CPUExecutionProvider"
LIBRARY = "libopfuse_onnxruntime.so"
PRECISIONS = ("f32", "f16", "f16-fast")
PRIORITIES = ("low", "normal", "high")

_options: dict[str, str] = {}  # empty until sessions are hooked


def provider_library() -> str:
    """The path of the provider that was built or installed with the `opfuse` on PATH."""
    command = shutil.which("opfuse")
    if not command:
        raise Unsupported("opfuse is not on PATH; install it, or put its build folder there")
    folder = Path(command).resolve().parent
    multiarch = sysconfig.get_config_var("MULTIARCH") or ""
    for place in (".", "../lib", f"../lib/{multiarch}", "../lib64"):
        if (path := folder / place / LIBRARY).exists():
            return str(path.resolve())
    raise Unsupported(
        f"{command} came without {LIBRARY}; run `make onnxruntime`, and install it again"
    )


def _devices(onnxruntime: Any, provider: str) -> list[Any]:
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider][:1]


def _listed(providers: Sequence[Any] | None, options: Sequence[Any] | None) -> dict[str, Any]:
    """Each provider's options, from either of the forms that a session takes."""
    if providers and options is not None:
        return dict(zip(providers, options))
    return dict((entry, {}) if isinstance(entry, str) else entry for entry in providers or ())


def _is_ours(session_options: Any) -> bool:
    try:
        session_options.get_session_config_entry(f"ep.{PROVIDER.lower()}.priority")
    except RuntimeError:
        return False
    return bool(session_options.has_providers())


def _add_to_options(onnxruntime: Any, session_options: Any, providers: dict[str, Any]) -> None:
    """The only way in for a plugin where `providers=` does not know it. The CPU always follows."""
    for name, options in providers.items():
        if name != CPU and (devices := _devices(onnxruntime, name)):
            texts = {str(key): str(value) for key, value in options.items()}
            session_options.add_provider_for_devices(devices, texts)
        elif name != CPU and name in onnxruntime.get_available_providers():
            warnings.warn(f"{name} cannot follow {PROVIDER} here, and is left out", stacklevel=3)


def _hook_sessions(onnxruntime: Any) -> None:
    """Changes the class itself, which a program may have imported or derived from already."""
    create = onnxruntime.InferenceSession.__init__

    @functools.wraps(create)
    def create_with_opfuse(
        session: Any,
        path_or_bytes: Any,
        sess_options: Any = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Any] | None = None,
        **others: Any,
    ) -> None:
        # ONNX Runtime cannot save a model that a provider has compiled.
        if sess_options is None or not sess_options.optimized_model_filepath:
            listed = _listed(providers, provider_options)
            listed = {PROVIDER: {**_options, **listed.pop(PROVIDER, {})}, **listed}
            has_own = not providers and sess_options is not None and sess_options.has_providers()
            providers = provider_options = None
            if PROVIDER in onnxruntime.get_available_providers() and not has_own:
                providers = list(listed.items())
            else:
                sess_options = sess_options or onnxruntime.SessionOptions()
                if not _is_ours(sess_options):
                    _add_to_options(onnxruntime, sess_options, listed)
        create(session, path_or_bytes, sess_options, providers, provider_options, **others)

    onnxruntime.InferenceSession.__init__ = create_with_opfuse


def _import_onnxruntime() -> Any:
    try:
        onnxruntime = importlib.import_module("onnxruntime")
    except ImportError as error:
        raise Unsupported(f"cannot import onnxruntime ({error}); pip installs it") from None
    if [int(part) for part in onnxruntime.__version__.split(".")[:2]] < [1, 24]:
        raise Unsupported(f"opfuse needs ONNX Runtime 1.24 or later, not {onnxruntime.__version__}")
    return onnxruntime


class _Call:
    """Unpickling this makes the call."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self._reduced = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


def _hook_workers(library: str) -> None:
    """A spawned worker unpickles this data before it imports its program, which may make sessions.

    It has not got its parent's sys.path by then, and needs that to import opfuse.
    """
    spawn: Any = importlib.import_module("multiprocessing.spawn")
    get_data = spawn.get_preparation_data

    def get_data_with_opfuse(name: str) -> Any:
        data = get_data(name)
        set_path = _Call(spawn.prepare, {"sys_path": data["sys_path"]})
        return {**data, "opfuse": [set_path, _Call(_enable, library, dict(_options))]}

    spawn.get_preparation_data = get_data_with_opfuse
    # A fork server gets no such data, so it must leave the program for its workers to import.
    server = importlib.import_module("multiprocessing.forkserver")._forkserver
    server.set_forkserver_preload([name for name in server._preload_modules if name != "__main__"])


def _enable(library: str | None, options: dict[str, str]) -> None:
    onnxruntime = _import_onnxruntime()
    if not _devices(onnxruntime, PROVIDER):
        library = library or provider_library()
        onnxruntime.register_execution_provider_library(PROVIDER, library)
    if not _options:
        _hook_sessions(onnxruntime)
        if library:
            _hook_workers(library)
    _options.clear()
    _options.update(options)


def enable_onnxruntime(
    *,
    socket: str | os.PathLike[str] | None = None,
    precision: Literal["f32", "f16", "f16-fast"] = "f32",
    priority: Priority = "normal",
) -> None:
    """Puts the provider first in each onnxruntime.InferenceSession that is made from now on.

    That includes the workers of multiprocessing. A later call replaces the options.
    """
    for name, value, choices in (
        ("precision", precision, PRECISIONS),
        ("priority", priority, PRIORITIES),
    ):
        if value not in choices:
            raise BadRequest(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    options: dict[str, str] = {"precision": precision, "priority": priority}
    if socket is not None:
        options["socket"] = os.path.abspath(socket)
    _enable(None, options)
