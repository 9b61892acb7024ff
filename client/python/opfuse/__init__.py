"""Runs neural networks on OpenCL devices through the opfuse daemon.

session = opfuse.Session("model.onnx")
outputs = session.run(None, {"x": array})
"""

from typing import TYPE_CHECKING, Any

from ._binding import Binding
from ._device import DeviceTensor
from ._errors import (
    BadRequest,
    Busy,
    CompileFailed,
    DeadlineExceeded,
    DeviceLost,
    Error,
    Internal,
    InvalidGraph,
    LimitExceeded,
    NeedsConstant,
    NeedsFiles,
    NotCached,
    PermissionDenied,
    StateLost,
    TooSmall,
    Unsupported,
)
from ._frame import Frame, Plane
from ._memory import shared_array
from ._model import ModelMetadata, NodeArg
from ._onnxruntime import enable_onnxruntime, provider_library
from ._session import Session

if TYPE_CHECKING:
    from ._async import AsyncBinding, AsyncSession

__version__ = "0.1.0"

__all__ = [
    "AsyncBinding",
    "AsyncSession",
    "BadRequest",
    "Binding",
    "Busy",
    "CompileFailed",
    "DeadlineExceeded",
    "DeviceLost",
    "DeviceTensor",
    "Error",
    "Frame",
    "Internal",
    "InvalidGraph",
    "LimitExceeded",
    "ModelMetadata",
    "NeedsConstant",
    "NeedsFiles",
    "NodeArg",
    "NotCached",
    "PermissionDenied",
    "Plane",
    "Session",
    "StateLost",
    "TooSmall",
    "Unsupported",
    "enable_onnxruntime",
    "provider_library",
    "shared_array",
]


def __getattr__(name: str) -> Any:
    """Imports asyncio only for a program that uses it, since that takes megabytes."""
    if name not in ("AsyncBinding", "AsyncSession"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import _async

    return getattr(_async, name)
