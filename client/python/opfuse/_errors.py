"""An exception for each error code of the protocol."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any


class Error(Exception):
    """The base of them all, and what a code from a later release raises."""

    code = "error"
    details: Mapping[str, Any] = MappingProxyType({})  # the daemon's whole error, if it sent one


class BadRequest(Error, ValueError):
    """The call is wrong: a name, a dtype, a shape or an option."""

    code = "bad_request"


class InvalidGraph(Error):
    """The model is malformed, or does not work at the given shapes."""

    code = "invalid_graph"


class Unsupported(Error):
    """The model needs something that is not implemented. It loads if cut at `outputs`, if any."""

    code = "unsupported"
    outputs: Sequence[str] = ()


class NeedsConstant(Error):
    """A shape or setting depends on the values of `inputs`."""

    code = "needs_constant"
    inputs: Sequence[str] = ()


class NeedsFiles(Error):
    """The model names other files. A session answers this by itself."""

    code = "needs_files"


class LimitExceeded(Error):
    """The request passes one of the daemon's limits."""

    code = "limit_exceeded"


class Busy(Error):
    """A queue is full: try again."""

    code = "busy"


class PermissionDenied(Error):
    """This user may not reach the daemon, or may not ask for this."""

    code = "permission_denied"


class NotCached(Error):
    """The load would have to compile, and may not."""

    code = "not_cached"


class CompileFailed(Error):
    """The driver did not build a kernel."""

    code = "compile_failed"


class DeadlineExceeded(Error):
    """The run did not start in time."""

    code = "deadline_exceeded"


class DeviceLost(Error):
    """The device or the daemon is not there."""

    code = "device_lost"


class TooSmall(Error):
    """An output does not fit its buffer. A session answers this by itself."""

    code = "too_small"


class StateLost(Error):
    """State, or a device tensor's contents, is gone. Reset it, or write it again."""

    code = "state_lost"


class Internal(Error):
    """A fault in opfuse."""

    code = "internal"


_CUT_ADVICE = ". To run the model up to there, "
_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}


@contextlib.contextmanager
def about(subject: str) -> Iterator[None]:
    """Puts the subject before the message of any error that passes."""
    try:
        yield
    except Error as error:
        error.args = (f"{subject}: {error}",)
        raise


def _advise_cut(error: Unsupported) -> None:
    """Puts the end of the daemon's message in the terms of Session."""
    start, mark, names = str(error).rpartition(_CUT_ADVICE + 'load it with "outputs": ')
    with contextlib.suppress(ValueError):
        if mark:
            error.outputs = json.loads(names)
            error.args = (f"{start}{_CUT_ADVICE}pass outputs={error.outputs!r}",)


def _error_of(details: Mapping[str, Any]) -> Error:
    error = _BY_CODE.get(details["code"], Error)(details["message"])
    error.code, error.details = details["code"], details
    if isinstance(error, NeedsConstant):
        error.inputs = tuple(details.get("inputs", ()))
    if isinstance(error, Unsupported):
        _advise_cut(error)
    return error


def result_of(reply: Mapping[str, Any]) -> dict[str, Any]:
    """A reply's result, or else its error raised."""
    if "error" in reply:
        # In a variable, it would form a cycle with this frame, and keep its callers' handles.
        raise _error_of(reply["error"])
    return reply.get("result") or {}
