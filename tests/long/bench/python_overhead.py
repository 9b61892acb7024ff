"""Times a one-kernel graph through the C library and through the package, in turns."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
sys.path[:1] = [str(ROOT / "tests"), str(ROOT / "client/python")]

import numpy as np  # noqa: E402
import opfuse  # noqa: E402
from tools.support.daemon import Daemon  # noqa: E402

from long.bench.ours import Opfuse  # noqa: E402

TURNS, RUNS = 20, 200
FEED = {"x": np.ones(64, np.float32)}
GRAPH = {
    "inputs": [{"name": "x", "dtype": "float32", "shape": [64]}],
    "nodes": [{"op": "Abs", "inputs": ["x"], "outputs": ["y"]}],
    "outputs": ["y"],
}


def microseconds(run):
    start = time.perf_counter_ns()
    run()
    return (time.perf_counter_ns() - start) / 1e3


def main(folder):
    path = Path(folder, "graph.json")
    path.write_text(json.dumps(GRAPH))
    with Daemon(folder) as daemon, opfuse.Session(path, socket=daemon.socket) as session:
        ways = {
            "C library": Opfuse(daemon.socket, path, FEED).run,
            "Binding.run": session.bind().run,
            "Session.run": lambda: session.run(None, FEED),
        }
        times = {name: [] for name in ways}
        for _ in range(TURNS):
            for name, run in ways.items():
                times[name] += [microseconds(run) for _ in range(RUNS)]
    for name, samples in times.items():
        print(f"{name:12}{statistics.median(samples):7.1f} us")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="opfuse-") as temporary:
        main(temporary)
