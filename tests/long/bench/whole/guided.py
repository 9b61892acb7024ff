"""Keeps a decoder to given tokens. Left to choose, two quantised runs may part at a near tie."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from long.bench.sizes.passes import timed


class Guided:
    """A session that reads `tokens` after its prompt, whichever it is fed, and times each."""

    def __init__(self, session: Any, tokens: Iterable[int]) -> None:
        self.session, self.get_inputs = session, session.get_inputs
        self.feeds = iter([{}, *({"input_ids": np.int64([[token]])} for token in tokens)])
        self.step_ms: list[float] = []

    def run(self, outputs: list[str] | None, feed: dict) -> list[np.ndarray]:
        milliseconds, results = timed(self.session.run, outputs, feed | next(self.feeds))
        self.step_ms.append(milliseconds)
        return results
