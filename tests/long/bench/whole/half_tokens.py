"""The time of one token of the seeded decoder on a GPU, in f16 with state, beside PyTorch's."""

import concurrent.futures
import ctypes
import importlib
import sys
from collections.abc import Callable, Iterator
from ctypes import c_char_p, c_int, c_int64, c_size_t
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import opfuse

from long.bench import accuracy, deployed, ours, peers, timing, workers
from long.bench.sizes import work
from long.bench.sizes.passes import timed
from long.bench.sizes.setting import Setting, error_of, row

NAME, MODEL = "token_seeded_f16", "smollm2_seeded.onnx"
# After a prompt, the tokens that fill the peer's cache are timed. Some have their logits checked.
PROMPT, CHECKED_EVERY = 40, 43
WORDS = np.random.default_rng(0).integers(1000, 30000, 256).tolist()
CHECKED = range(len(WORDS) - 1, PROMPT - 1, -CHECKED_EVERY)[::-1]
INT64, RESET = 7, 1  # as in opfuse.h

StatePair = ours.structure(output=c_char_p, input=c_char_p)
RunOptions = ours.structure(size=c_size_t, priority=c_int, deadline=ctypes.c_double, state=c_int)
Reading = tuple[list[float], list[np.ndarray]]


def feed_for(start: int, end: int) -> dict[str, np.ndarray]:
    return {
        "input_ids": np.int64([WORDS[start:end]]),
        "attention_mask": np.ones((1, end), np.int64),
        "position_ids": np.int64([range(start, end)]),
    }


def expected_logits(folder: Path) -> list[np.ndarray]:
    session = peers.plain_session(deployed.fetch(MODEL, folder))
    caches = [one for one in session.get_inputs() if one.name.startswith("past_key_values.")]
    past = {one.name: np.zeros((1, one.shape[1], 0, one.shape[3]), np.float32) for one in caches}
    return list(session.run(["logits"], feed_for(0, len(WORDS)) | past)[0][0, CHECKED])


def in_pytorch(function: str, *arguments: Any) -> Any:
    return getattr(importlib.import_module("long.bench.whole.fixed_cache"), function)(*arguments)


def read(step: Callable[[dict, bool], tuple[float, np.ndarray]]) -> Reading:
    """`step` runs a feed, from empty state or not, and gives its milliseconds and its logits."""
    step(feed_for(0, PROMPT), True)
    times, logits = [], []
    for position in range(PROMPT, len(WORDS)):
        milliseconds, found = step(feed_for(position, position + 1), False)
        times.append(milliseconds)
        if position in CHECKED:
            logits.append(found.flatten())
    return times, logits


def step_in_python(session: opfuse.Session, feed: dict, resets: bool) -> tuple[float, np.ndarray]:
    if resets:
        session.reset_state()
    milliseconds, (logits,) = timed(session.run, None, feed)
    return milliseconds, logits


class InC:
    """The model through libopfuse, of which `opfuse_run` is timed."""

    def __init__(self, socket: str, path: Path, width: int) -> None:
        c, ((output, given),) = ours.library(), work.STATE.items()
        address = ours.sized(ours.ConnectOptions, socket=socket.encode())
        self.client = ours.created(c.opfuse_connect, address)
        pair = StatePair(output.encode(), given.encode())
        state = {"state": ctypes.addressof(pair), "state_count": 1}
        options = ours.sized(ours.LoadOptions, precision=1, **state)
        self.graph = ours.created(c.opfuse_load_file, self.client, bytes(path), options)
        self.names = [c.opfuse_input(self.graph, c_size_t(i)).contents.name for i in range(3)]
        self.inputs = (ctypes.c_void_p * 3)(*(self._tensor(8 * len(WORDS)) for _ in self.names))
        self.outputs = (ctypes.c_void_p * 1)(self._tensor(4 * PROMPT * width))
        self.logits = np.ctypeslib.as_array(
            (ctypes.c_float * width).from_address(self._data(self.outputs[0]))
        )

    def _tensor(self, size: int) -> ctypes.c_void_p:
        return ours.created(ours.library().opfuse_tensor_new, self.client, c_size_t(size))

    @staticmethod
    def _data(tensor: int) -> int:
        return ours.library().opfuse_tensor_data(ctypes.c_void_p(tensor))

    def step(self, feed: dict, resets: bool) -> tuple[float, np.ndarray]:
        c = ours.library()
        for name, tensor in zip(self.names, self.inputs):
            x, handle = feed[name.decode()], ctypes.c_void_p(tensor)
            ours.check(c.opfuse_tensor_reshape(handle, INT64, c_size_t(2), (c_int64 * 2)(*x.shape)))
            ctypes.memmove(self._data(tensor), x.ctypes.data, x.nbytes)
        options = ours.sized(RunOptions, state=RESET) if resets else None
        milliseconds, status = timed(c.opfuse_run, self.graph, self.inputs, self.outputs, options)
        ours.check(status)
        return milliseconds, self.logits

    def close(self) -> None:
        ours.library().opfuse_disconnect(self.client)


class HalfTokens:
    """Exports, compiles and captures in the background, from the moment that it is made."""

    def __init__(self, setting: Setting, with_compile: bool) -> None:
        self.setting, self.socket = setting, setting.space.socket("untuned")
        self.path = setting.space.models_folder / MODEL
        names = ["eager", *["torch.compile", "torch.compile, tuned"] * with_compile]
        self.peers = {name: workers.pool(1, workers.CORES // 2) for name in names}
        self.captures = {n: one.submit(in_pytorch, "capture", n) for n, one in self.peers.items()}
        self.loading = concurrent.futures.ThreadPoolExecutor(1).submit(self._load)

    def _load(self) -> tuple[opfuse.Session, list[np.ndarray]]:
        with workers.pool(1, workers.CORES // 2) as pool:
            pool.submit(deployed.fetch, MODEL, self.path.parent).result()
            expected = pool.submit(expected_logits, self.path.parent)
            session = opfuse.Session(
                self.path, socket=self.socket, precision="f16", state=work.STATE
            )
            read(partial(step_in_python, session))
        return session, expected.result()

    def wait(self) -> None:
        concurrent.futures.wait([self.loading, *self.captures.values()])

    def _read_in_peer(self, name: str) -> Reading:
        asked = self.peers[name].submit(in_pytorch, "read", name, WORDS, CHECKED_EVERY)
        times, logits = asked.result()
        return times[PROMPT:], logits[-len(CHECKED) :]

    def _peer_readers(self) -> dict[str, Callable[[], Reading]]:
        for name, capture in self.captures.items():
            if capture.exception():
                print(f"{NAME}: {name} failed: {capture.exception()}", file=sys.stderr)
        names = [name for name, capture in self.captures.items() if not capture.exception()]
        return {name: partial(self._read_in_peer, name) for name in names}

    def rows(self, setting: Setting) -> Iterator[dict]:
        """A turn reads all the words, and its figure is the median of the tokens' times."""
        (session, expected), theirs = self.loading.result(), self._peer_readers()
        in_c = InC(self.socket, self.path, len(expected[0]))
        own = {NAME: in_c.step, f"{NAME}_python": partial(step_in_python, session)}
        readers = {name: partial(read, step) for name, step in own.items()} | theirs
        errors: dict[str, list[float]] = {name: [] for name in readers}

        def turn(name: str) -> float:
            times, logits = readers[name]()
            errors[name].append(error_of(logits, expected))
            return median(times)

        with session:
            turns = {name: partial(turn, name) for name in readers}
            times = timing.take_turns(turns, 2 * setting.seconds)
        in_c.close()
        worst = {name: np.max(found) for name, found in errors.items()}
        if not theirs or not all(worst[name] <= accuracy.HALF_TOLERANCE for name in theirs):
            raise RuntimeError(f"the errors are {worst}")
        print(f"{NAME}:", *(f"{n} {median(times[n]):.3f} ms;" for n in theirs), file=sys.stderr)
        best = min(theirs, key=lambda name: median(times[name]))
        for name in own:
            found = row(name, "ms", times[name], worst[name], best, times[best])
            yield found | {"tolerance": accuracy.HALF_TOLERANCE}
