"""Runs neural networks on OpenCL devices through the opfuse daemon.

session = opfuse.Session("model.onnx")
outputs = session.run(None, {"x": array})
"""

from ._async import AsyncBinding, AsyncSession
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
    Unsupported,
)
from ._memory import shared_array
from ._model import ModelMetadata, NodeArg
from ._session import Binding, Session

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
    "Error",
    "Internal",
    "InvalidGraph",
    "LimitExceeded",
    "ModelMetadata",
    "NeedsConstant",
    "NeedsFiles",
    "NodeArg",
    "NotCached",
    "PermissionDenied",
    "Session",
    "Unsupported",
    "shared_array",
]
