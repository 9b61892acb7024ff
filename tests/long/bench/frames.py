"""What letterboxing a 1080p NV12 frame to 640 adds to a run. It needs no file and no network."""

import contextlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import opfuse
from tools.reference import frames as reference
from tools.support.connection import sealed_memfd

from long.bench import timing
from long.bench.sizes.setting import Setting, row

WIDTH, HEIGHT, STRIDE, SIDE, FILL = 1920, 1080, 2048, 640, 114
FRAME = {"format": "nv12", "width": WIDTH, "height": HEIGHT, "fit": "letterbox", "fill": FILL}
MOST_LEVELS = 2


def first_layer() -> dict[str, Any]:
    """YOLOv8n's, which preparation fuses with. The later ones would add only their noise."""
    weights = np.random.default_rng(0).normal(size=(16, 3, 3, 3)).astype(np.float32)
    window = {"strides": [2, 2], "pads": [1] * 4}
    return {
        "inputs": [{"name": "x", "dtype": "float32", "shape": [1, 3, SIDE, SIDE]}],
        "constants": [{"name": "w", "data": weights}],
        "nodes": [
            {"op": "Conv", "inputs": ["x", "w"], "outputs": ["c"], "attrs": window},
            {"op": "Sigmoid", "inputs": ["c"], "outputs": ["s"]},
            {"op": "Mul", "inputs": ["c", "s"], "outputs": ["m"]},
            {"op": "GlobalAveragePool", "inputs": ["m"], "outputs": ["y"]},
        ],
        "outputs": ["y"],
    }


def find_opencv(frame: np.ndarray) -> Callable[[], np.ndarray] | None:
    """Its letterbox, as bytes: making floats of them is left out of its time."""
    try:
        import cv2
    except ImportError:
        return None
    rows = HEIGHT * SIDE // WIDTH
    borders = (SIDE - rows) // 2, (SIDE - rows) // 2, 0, 0

    def letterbox() -> np.ndarray:
        picture = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12), (SIDE, rows))
        return cv2.copyMakeBorder(picture, *borders, cv2.BORDER_CONSTANT, value=[FILL] * 3)

    return letterbox


def shared(array: np.ndarray, padding: int = 0) -> opfuse.Frame:
    """A copy that a run reads where it lies, with so many bytes after each row."""
    rows = np.ascontiguousarray(array).reshape(-1, array.shape[-1]).view(np.uint8)
    padded = np.pad(rows, [(0, 0), (0, padding)])
    fd = sealed_memfd(padded.nbytes)
    try:
        os.pwrite(fd, padded.tobytes(), 0)
        plane = opfuse.Plane(fd, 0, padded.shape[1], *rows.shape)
        return opfuse.Frame([plane], array.shape, array.dtype)
    finally:
        os.close(fd)


def measure(setting: Setting, precision: str) -> tuple[dict[str, list[float]], float]:
    """Each contender's milliseconds by round, and the largest error in levels."""
    frame, on_device = reference.random_frame("nv12", WIDTH, HEIGHT), opfuse.DeviceTensor()
    with contextlib.ExitStack() as stack:

        def session(**options: Any) -> opfuse.Session:
            made = opfuse.Session(first_layer(), precision=precision, **options)
            return stack.enter_context(made)

        plain = session(socket=setting.space.socket("untuned"))
        framed = session(share=plain, frames={"x": FRAME})
        alone = session(share=plain, frames={"x": FRAME}, outputs=["x.prepared"])
        (tensor,) = alone.run(None, {"x": frame})
        alone.run(None, {"x": frame}, into={"x.prepared": on_device})
        runs: dict[str, Callable[[], Any]] = {
            "frame": partial(framed.run, None, {"x": shared(frame)}),
            "padded": partial(framed.run, None, {"x": shared(frame, STRIDE - WIDTH)}),
            "host": partial(plain.run, None, {"x": shared(tensor)}),
            "device": partial(plain.run, None, {"x": on_device}),
        }
        if not np.allclose(runs["frame"](), runs["host"](), rtol=1e-2, atol=1e-3):
            raise RuntimeError("the first layer gives other results from the frame")
        if not np.array_equal(runs["frame"](), runs["padded"]()):
            raise RuntimeError("a padded frame gives other results than a dense one")
        expected = reference.letterbox(reference.to_rgb(frame, "nv12"), SIDE, SIDE, FILL)
        if opencv := find_opencv(frame):
            runs["OpenCV"], expected = opencv, opencv()
        turns = {name: partial(timing.turn, run) for name, run in runs.items()}
        times = timing.race(turns, setting.seconds)
    return times, np.abs(255 * tensor[0].transpose(1, 2, 0) - expected).max()


def rows(setting: Setting) -> Iterator[dict[str, Any]]:
    """A GPU's rows over the device count the frame's whole upload, and spare the model its own."""
    is_gpu = setting.space.is_gpu
    for precision in ("f32", "f16") if is_gpu else ("f32",):
        times, levels = measure(setting, precision)
        peer = {"peer": "OpenCV", "theirs": times["OpenCV"]} if "OpenCV" in times else {}
        for kind, place in product(
            ("frame", "padded"), ("host", "device") if is_gpu else ("host",)
        ):
            added = [a - b for a, b in zip(times[kind], times[place])]
            name = f"{kind}_{precision}_over_tensor_on_{place}"
            made = row(name, "ms", added, levels, **({} if is_gpu else peer))
            yield made | {"tolerance": MOST_LEVELS}
