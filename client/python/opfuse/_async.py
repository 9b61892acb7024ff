"""Sessions for asyncio.

Each has a thread, which does the copying and the waiting in the order of the calls. So the event
loop never blocks on a large array or a compile, and a cancelled call leaves nothing half done.
"""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from ._binding import Binding
from ._device import DeviceTensor
from ._errors import BadRequest
from ._frame import Frame
from ._memory import Array
from ._model import ModelMetadata, NodeArg, Shapes, Source
from ._runner import Priority
from ._session import Session

T = TypeVar("T")


def _open(model: Source, share: AsyncSession | Session | None, options: dict[str, Any]) -> Session:
    if isinstance(share, AsyncSession):
        share = share._opening.result()
    return Session(model, share=share, **options)


class AsyncSession:
    """Takes `Session`'s arguments. Open it with `await` or `async with`."""

    def __init__(
        self, model: Source, *, share: AsyncSession | Session | None = None, **options: Any
    ) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="opfuse")
        self._opening: Future[Session] = self._thread.submit(_open, model, share, options)
        self._is_closed = False

    async def _call(self, action: Callable[[Session], T]) -> T:
        if self._is_closed:
            raise BadRequest("the session is closed")
        opening = self._opening
        return await asyncio.wrap_future(self._thread.submit(lambda: action(opening.result())))

    async def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike | DeviceTensor | Frame],
        *,
        into: Mapping[str, DeviceTensor] | None = None,
        priority: Priority | None = None,
        deadline_ms: float | None = None,
    ) -> list[Array]:
        """As `Session.run`. Leave the feed's arrays alone until it returns."""
        return await self._call(
            lambda session: session.run(
                output_names, input_feed, into=into, priority=priority, deadline_ms=deadline_ms
            )
        )

    async def prepare(self, shapes: Shapes) -> dict[str, tuple[int, ...]]:
        return await self._call(lambda session: session.prepare(shapes))

    async def reset_state(self, shapes: Shapes | None = None) -> None:
        await self._call(lambda session: session.reset_state(shapes))

    async def shorten_state(self, length: int) -> None:
        await self._call(lambda session: session.shorten_state(length))

    async def state_length(self) -> int:
        return await self._call(lambda session: session.state_length)

    async def bind(
        self,
        inputs: Mapping[str, Array | Frame] | None = None,
        outputs: Mapping[str, Array] | None = None,
        *,
        shapes: Shapes | None = None,
    ) -> AsyncBinding:
        binding = await self._call(lambda session: session.bind(inputs, outputs, shapes=shapes))
        return AsyncBinding(self, binding)

    async def get_inputs(self) -> list[NodeArg]:
        return await self._call(Session.get_inputs)

    async def get_overridable_initializers(self) -> list[NodeArg]:
        return await self._call(Session.get_overridable_initializers)

    async def get_outputs(self) -> list[NodeArg]:
        return await self._call(Session.get_outputs)

    async def get_modelmeta(self) -> ModelMetadata:
        return await self._call(Session.get_modelmeta)

    async def status(self) -> dict[str, Any]:
        return await self._call(Session.status)

    def _close_if_opened(self) -> None:
        if not self._opening.exception():
            self._opening.result().close()

    async def close(self) -> None:
        """Waits for the calls made before it."""
        if not self._is_closed:
            self._is_closed = True
            closing = self._thread.submit(self._close_if_opened)
            self._thread.shutdown(wait=False)
            await asyncio.shield(asyncio.wrap_future(closing))

    async def __aenter__(self) -> AsyncSession:
        return await self._call(lambda _: self)

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __await__(self) -> Generator[Any, None, AsyncSession]:
        return self.__aenter__().__await__()


class AsyncBinding:
    """As `Binding`. Made by `AsyncSession.bind`."""

    def __init__(self, session: AsyncSession, binding: Binding) -> None:
        self.session, self.inputs, self.outputs = session, binding.inputs, binding.outputs
        self._binding = binding

    async def run(
        self, *, priority: Priority | None = None, deadline_ms: float | None = None
    ) -> float:
        run = functools.partial(self._binding.run, priority=priority, deadline_ms=deadline_ms)
        return await self.session._call(lambda _: run())

    async def close(self) -> None:
        if not self.session._is_closed:
            await self.session._call(lambda _: self._binding.close())

    async def __aenter__(self) -> AsyncBinding:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
