"""Four programs load ResNet-50 at once, in a cgroup that holds them and the daemon to 2 GB."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.support.confinement import LaunchedDaemon, NoCgroup, memory_cgroup
from tools.support.daemon import BUILD, ROOT

from long.soak.setting import TOLERANCE, Setting, status_of

MEMORY, PROGRAMS = 2_000_000_000, 4

# It says when it is ready to load and when it has run, and waits after each for the others.
PROGRAM = """import sys, numpy as np, opfuse
model, socket, tolerance = sys.argv[1:]
x, y = (np.load(model.removesuffix("onnx") + name) for name in ("in.x.npy", "out.y.npy"))
input("ready\\n")
session = opfuse.Session(model, socket=socket)
(found,) = session.run(None, {"x": x})
assert np.linalg.norm(found - y) <= float(tolerance) * np.linalg.norm(y)
input("ran\\n")"""


def run_together(command: list[str]) -> int:
    """Returns how many succeeded."""
    env = {
        **os.environ,
        "PYTHONPATH": str(ROOT / "client/python"),
        "PATH": f"{BUILD}:{os.environ['PATH']}",
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    programs = [subprocess.Popen(command, env=env, bufsize=0, **pipes) for _ in range(PROGRAMS)]
    for _ in range(2):
        for program in [program for program in programs if program.stdout.readline()]:
            program.stdin.write(b"\n")
    return sum(program.wait() == 0 for program in programs)


def load_in_cgroup(setting: Setting, model: Path, cache: str, state: str) -> None:
    folder = tempfile.TemporaryDirectory(prefix="opfuse-")
    with memory_cgroup(MEMORY) as group, folder:
        with LaunchedDaemon(group.launcher, folder.name, cache_dir=cache) as daemon:
            program = [sys.executable, "-c", PROGRAM, str(model), daemon.socket, str(TOLERANCE)]
            succeeded = run_together(group.launcher + program)
            restarts = status_of(daemon)["restarts"]
        setting.expect(
            succeeded == PROGRAMS and not group.kills() and not restarts,
            f"{succeeded} of {PROGRAMS} programs ran ResNet-50 from {state} cache in 2 GB; "
            f"the peak was {group.peak() / 1e6:.0f} MB, and {group.kills()} processes were killed",
        )


def board(setting: Setting) -> None:
    model = setting.model("resnet50")
    try:
        with tempfile.TemporaryDirectory(prefix="opfuse-") as cache:
            load_in_cgroup(setting, model, cache, "an empty")
            load_in_cgroup(setting, model, cache, "a warm")
    except NoCgroup as reason:
        print(f"skipped: four programs in 2 GB: {reason}", flush=True)
