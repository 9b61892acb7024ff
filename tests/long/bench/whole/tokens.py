"""The time of one token of a 4-bit decoder, in sessions that have generated before."""

from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import opfuse

from long.bench import accuracy, peers, timing
from long.bench.sizes import work
from long.bench.sizes.setting import Setting, error_of, row
from long.bench.whole import tasks
from long.bench.whole.guided import Guided


def token(setting: Setting, name: str, model: str, state: dict | None) -> Iterator[dict]:
    """A turn is a prompt and its tokens, and its figure is the median of the tokens' times."""
    path = setting.model_called(model)
    prompt, tokens, expected = tasks.story(setting, path)
    errors: dict[str, list[float]] = {"ours": [], "theirs": []}

    def turn(who: str, session: Any) -> float:
        guided = Guided(session, tokens)
        errors[who].append(error_of(work.generate(prompt, len(tokens), guided), expected))
        peers.wait_until_idle()
        return median(guided.step_ms[1:])

    theirs = partial(turn, "theirs", peers.onnx_runtime_session(path))
    with opfuse.Session(path, socket=setting.space.socket("untuned"), state=state) as session:

        def ours() -> float:
            if state:
                session.reset_state()
            return turn("ours", session)

        ours(), theirs()
        times = timing.take_turns({"ours": ours, "theirs": theirs}, 4 * setting.seconds)
    found = row(name, "ms", error=np.max(errors["ours"]), peer="ONNX Runtime", **times)
    yield found | {"tolerance": accuracy.quantized_tolerance(max(errors["theirs"]))}


ROWS = {
    name + ending: partial(token, name=name + ending, model=model, state=state)
    for name, model in (("token_q4", "smollm2_q4"), ("token_seeded_q4", "smollm2_seeded_q4"))
    for ending, state in (("", None), ("_state", work.STATE))
}
