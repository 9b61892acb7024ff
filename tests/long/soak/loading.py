"""The time from a Python session's constructor to ready, beside ONNX Runtime's."""

import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import opfuse
from tools.support.daemon import BUILD, Daemon

from long.bench import export, peers
from long.soak.setting import Setting, status_of, verify, wait_until_empty

ROUNDS = 9


class Times(NamedTuple):
    ready_ms: float
    result_ms: float  # to the end of the first run, which shows any work that a load puts off


def medians(rounds: list[Times]) -> Times:
    return Times(*map(statistics.median, zip(*rounds, strict=True)))


class Subject:
    def __init__(self, title: str, path: Path, is_open: bool) -> None:
        self.title, self.path, self.feeds = title, path, export.tensors(path, "in")
        self.expected = next(iter(export.tensors(path, "out").values()))
        self.shapes = {name: x.shape for name, x in self.feeds.items() if is_open}

    def open(self, daemon: Daemon) -> opfuse.Session:
        return opfuse.Session(self.path, socket=daemon.socket, shapes=self.shapes)

    def precompile(self, daemon: Daemon) -> None:
        shapes = [f"--shape={name}={'x'.join(map(str, s))}" for name, s in self.shapes.items()]
        command = [BUILD / "opfuse", "precompile", self.path, "--socket", daemon.socket, *shapes]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def load(self, daemon: Daemon) -> None:
        self.open(daemon).close()

    def timed(self, construct: Callable[[], Any]) -> Times:
        peers.wait_until_idle()
        start = time.perf_counter()
        session = construct()
        ready = time.perf_counter()
        found = session.run(None, self.feeds)[0]
        end = time.perf_counter()
        verify(found, self.expected)
        return Times(1e3 * (ready - start), 1e3 * (end - start))

    def ours(self, daemon: Daemon) -> Times:
        def construct() -> opfuse.Session:
            session = self.open(daemon)
            assert session.info["cache"] == "hit"
            return session

        return self.timed(construct)

    def theirs(self) -> Times:
        return self.timed(lambda: peers.onnx_runtime_session(self.path))


def subjects(setting: Setting) -> list[Subject]:
    return [
        Subject("ResNet-50", setting.model("resnet50"), is_open=False),
        Subject("MiniLM", setting.model("minilm_128"), is_open=True),
    ]


def race(setting: Setting, subject: Subject, cache: Path, state: str, bound: float) -> None:
    ours, theirs = [], []
    subject.theirs()  # imports it, and reads the file into the page cache
    with setting.daemon(cache_dir=cache) as daemon:
        status_of(daemon)
        first = subject.ours(daemon)
        for _ in range(ROUNDS):
            wait_until_empty(daemon)
            theirs.append(subject.theirs())
            ours.append(subject.ours(daemon))
        with subject.open(daemon):
            second = medians([subject.ours(daemon) for _ in range(ROUNDS)])
    we, they = medians(ours), medians(theirs)
    ratio = we.ready_ms / they.ready_ms
    setting.expect(
        ratio <= bound,
        f"{subject.title}, {state}: ready in {we.ready_ms:.1f} ms, and {they.ready_ms:.1f} ms in "
        f"ONNX Runtime, a ratio of {ratio:.2f}; at most {bound}",
    )
    print(
        f"       with the first run, {we.result_ms:.1f} and {they.result_ms:.1f} ms; the daemon's "
        f"first load, {first.ready_ms:.1f} ms; a second client, {second.ready_ms:.1f} ms",
        flush=True,
    )


def precompiled(setting: Setting) -> None:
    cache = Path(f"{setting.options.cache}-precompiled")
    for subject in subjects(setting):
        with setting.daemon(cache_dir=cache) as daemon:
            subject.precompile(daemon)
        race(setting, subject, cache, "precompiled", 0.25)


def cached(setting: Setting) -> None:
    for subject in subjects(setting):
        with setting.daemon() as daemon:
            subject.load(daemon)
        race(setting, subject, setting.options.cache, "an ordinary cache hit", 1.0)
