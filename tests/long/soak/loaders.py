"""Programs that load and run one model in step, and what each takes to do so."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tools.support.daemon import BUILD, Daemon

from long.bench import export
from long.soak import PACKAGE
from long.soak.setting import proc_field, status_of, verify

LOADERS = {
    "C": [BUILD / "tests/loader"],
    "Python": [sys.executable, Path(__file__).with_name("loader.py")],
}


@dataclass
class Job:
    """A model with one input, and its right output."""

    path: Path
    x: np.ndarray
    y: np.ndarray

    @classmethod
    def exported(cls, path: Path) -> "Job":
        return cls(path, export.tensors(path, "in")["x"], export.tensors(path, "out")["y"])


@dataclass
class Costs:
    load_seconds: float  # until the last has loaded
    own_bytes: int  # the most that one's resident size rose over its idle size
    weight_bytes: int  # the daemon's, while all hold the model


def expect_step(programs: list[subprocess.Popen], step: str) -> None:
    for program in programs:
        said = program.stdout.readline().decode().strip()
        assert said == step, f"a program ended with status {program.wait()}, short of '{step}'"


def proceed(programs: list[subprocess.Popen]) -> None:
    for program in programs:
        program.stdin.write(b"\n")


def reset_peak(pid: int) -> int:
    """Returns the resident size, in KiB, at which the peak starts again."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return proc_field(pid, "status", "VmRSS")


def take_steps(programs: list[subprocess.Popen], daemon: Daemon) -> Costs:
    expect_step(programs, "idle")
    idle = {program.pid: reset_peak(program.pid) for program in programs}
    start = time.perf_counter()
    proceed(programs)
    expect_step(programs, "loaded")
    seconds = time.perf_counter() - start
    proceed(programs)
    expect_step(programs, "ran")
    rise = max(proc_field(pid, "status", "VmHWM") - size for pid, size in idle.items())
    costs = Costs(seconds, rise * 1024, status_of(daemon)["weight_bytes"])
    proceed(programs)
    return costs


def run_loaders(
    daemon: Daemon, job: Job, language: str, count: int = 1, launcher: Sequence[str] = ()
) -> Costs:
    """Checks each program's output too."""
    env = {**os.environ, "PYTHONPATH": str(PACKAGE)}
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "env": env}
    with tempfile.TemporaryDirectory(prefix="opfuse-") as folder:
        source, targets = Path(folder, "x"), [Path(folder, f"y{i}") for i in range(count)]
        job.x.tofile(source)
        command = [*launcher, *LOADERS[language], daemon.socket, job.path, source]
        with contextlib.ExitStack() as stack:
            programs = [
                stack.enter_context(subprocess.Popen([*command, target], **options))
                for target in targets
            ]
            costs = take_steps(programs, daemon)
        for target in targets:
            verify(np.fromfile(target, np.float32), job.y)
    return costs
