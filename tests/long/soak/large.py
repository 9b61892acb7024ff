"""A model of over 2 GB in a Hugging Face cache, beside ones of a quarter and half its size."""

import os
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from suites.client import protobuf as pb

from long.soak.footprint import expect_small_clients
from long.soak.loaders import Job, run_loaders
from long.soak.setting import Setting, wait_until_empty

WIDTH, LAYERS, ROUNDS = 2048, (33, 66, 132), 3
LAYER_BYTES = 4 * WIDTH * WIDTH
TIME_NOISE = 1.2  # the allowance that `make sweep-planning` gives for linear growth


def write_weights(path: Path, layers: int) -> tuple[np.ndarray, np.ndarray]:
    """No two layers are equal, so none can be shared. Returns an input and its output."""
    random = np.random.default_rng(0)
    first = random.standard_normal((WIDTH, WIDTH), np.float32) / np.float32(WIDTH**0.5)
    x = random.standard_normal((1, WIDTH), np.float32)
    y = x.astype(np.float64)
    with path.open("wb") as file:
        for layer in range(layers):
            weight = np.roll(first, layer * (WIDTH + 1))
            file.write(weight)
            y = y @ weight
        file.flush()
        os.fsync(file.fileno())  # or else the writing goes on under the timing
    return x, y


def chain_of_products(layers: int, location: str) -> bytes:
    names = ["x", *(f"t{i}" for i in range(1, layers)), "y"]
    nodes = [pb.node("MatMul", [names[i], f"w{i}"], [names[i + 1]]) for i in range(layers)]
    like = np.empty((WIDTH, WIDTH), np.float32)
    places = (
        pb.external(location=location, offset=i * LAYER_BYTES, length=LAYER_BYTES)
        for i in range(layers)
    )
    weights = [pb.tensor(like, f"w{i}", place) for i, place in enumerate(places)]
    return pb.model(nodes, [pb.value("x", [1, WIDTH])], ["y"], weights)


def as_downloaded(folder: Path, layers: int) -> Job:
    blobs, snapshot = folder / "blobs", folder / "snapshots/0f3a/onnx"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    (blobs / "5d41").write_bytes(chain_of_products(layers, "model.onnx_data"))
    (snapshot / "model.onnx").symlink_to("../../../blobs/5d41")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/7c21")
    return Job(snapshot / "model.onnx", *write_weights(blobs / "7c21", layers))


class Figures(NamedTuple):
    size: int
    seconds: float
    peak: int


def measure(setting: Setting, layers: int) -> Figures:
    size, times = layers * LAYER_BYTES, []
    setting.options.models.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=setting.options.models) as folder:
        job = as_downloaded(Path(folder), layers)
        with setting.daemon() as daemon:
            expect_small_clients(setting, daemon, job, f"a model of {size / 1e9:.2f} GB")
        with setting.confined_daemon() as (daemon, group):
            for _ in range(ROUNDS):
                wait_until_empty(daemon)
                times.append(run_loaders(daemon, job, "Python", 1, group.launcher).load_seconds)
            return Figures(size, statistics.median(times), group.peak())


def large(setting: Setting) -> None:
    least, *others = (measure(setting, layers) for layers in LAYERS)
    print(
        f"       a model of {least.size / 1e9:.2f} GB loads in {least.seconds:.2f} s, "
        f"with a peak of {least.peak / 1e6:.0f} MB in all",
        flush=True,
    )
    for one in others:
        size, time, memory = (ours / smallest for ours, smallest in zip(one, least, strict=True))
        what = f"one of {one.size / 1e9:.2f} GB, {size:.0f} times the size"
        setting.expect(
            time <= TIME_NOISE * size,
            f"{what}: {one.seconds:.2f} s, {time:.2f} times as long; "
            f"at most {TIME_NOISE * size:.1f}",
        )
        setting.expect(
            memory <= size,
            f"{what}: a peak of {one.peak / 1e6:.0f} MB, {memory:.2f} times as much; "
            f"at most {size:.0f}",
        )
