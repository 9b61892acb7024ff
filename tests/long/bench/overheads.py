"""What is not a model's steady speed: starting up, the trip to the device, and fusion's gain."""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tools import reference
from tools.support.daemon import BUILD

from long.bench import accuracy, export, models, timing
from long.bench.ours import Opfuse
from long.bench.workspace import output_of

CHAIN = ["Abs", "Add", "Mul", "Neg", "Sub", "Relu", "Max", "Mul", "Add", "Abs"]
CHAIN_ELEMENTS = 1 << 24


def row(name, times, error):
    return {"name": name, "precision": "f32", "ms": times, "error": error, "tolerance": 1e-4}


def chain_document(operators, size):
    names = ["x", *(f"t{i}" for i in range(1, len(operators))), "y"]
    return {
        "inputs": [{"name": "x", "dtype": "float32", "shape": [size]}],
        "constants": [{"name": "c", "dtype": "float32", "shape": [], "data": [0.75]}],
        "nodes": [
            {"op": op, "inputs": [x] if op in ("Abs", "Neg", "Relu") else [x, "c"], "outputs": [y]}
            for op, x, y in zip(operators, names, names[1:])
        ],
        "outputs": ["y"],
    }


def load_chain(space, operators, size, fuse=True):
    """It, and its error."""
    document, feeds = chain_document(operators, size), models.noise(size)
    path = space.folder / "chain.json"
    path.write_text(json.dumps(document))
    ours = Opfuse(space.socket("untuned"), path, feeds, fuse=fuse)
    sample = reference.evaluate(document, {"x": feeds["x"][::61]})["y"]
    return ours, accuracy.error_of([ours.outputs()["y"][::61]], [sample])


def one_kernel(space, seconds):
    ours, error = load_chain(space, ["Abs"], 64)
    with ours:
        turns = {"untuned": ours.turn, "bare": lambda _: sum(space.bare("launch").values()) / 1e3}
        return [row("one_kernel", timing.race(turns, seconds), error)]


def fusion(space, seconds):
    (fused, error), (unfused, other) = (load_chain(space, CHAIN, CHAIN_ELEMENTS, f) for f in (1, 0))
    with fused, unfused:
        times = timing.race({"untuned": fused.turn, "--no-fuse": unfused.turn}, seconds)
    return [row("ten_pointwise", times, max(error, other))]


def our_start(path, cache, result):
    """A new daemon, the load and the first run."""
    start = time.perf_counter()
    files = ["-i", path.with_suffix(".in.x.npy"), "-o", result]
    output_of(BUILD / "opfuse", "run", path, "--cache-dir", cache, *files)
    return 1e3 * (time.perf_counter() - start)


def tinygrad_start(path, folder, result):
    caches = {"CACHEDB": str(folder / "tinygrad.db"), "POCL_CACHE_DIR": str(folder / "pocl")}
    script, feed = Path(__file__).with_name("tinygrad_cold.py"), path.with_suffix(".in.x.npy")
    env = os.environ | caches | {"DEV": "CL"}
    return 1e3 * float(output_of(sys.executable, script, path, feed, result, env=env))


def start_rows(space, model):
    path = space.path(model)
    with tempfile.TemporaryDirectory(dir=space.folder) as name:
        folder = Path(name)
        results = [folder / f"{who}.npy" for who in ("cold", "warm", "tinygrad")]
        cold = our_start(path, folder / "cold", results[0])
        (folder / "warm").mkdir()
        shutil.copy(folder / "cold/cache.db", folder / "warm")
        warm = our_start(path, folder / "warm", results[1])
        theirs = tinygrad_start(path, folder, results[2])
        expected = [export.tensors(path, "out")["y"]] * len(results)
        error = accuracy.error_of(map(np.load, results), expected)
    return [
        row(f"{model.name}_cold", {"untuned": [cold], "tinygrad": [theirs]}, error),
        row(f"{model.name}_cached", {"untuned": [warm], "empty cache": [cold]}, error),
    ]


def start(space, _seconds):
    core = models.select(["core"])
    space.export_all(core, 1)
    return [one for model in core for one in start_rows(space, model)]


OVERHEADS = {"one_kernel": one_kernel, "fusion": fusion, "start": start}
