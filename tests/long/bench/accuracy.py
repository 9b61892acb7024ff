"""How far our outputs lie from ONNX Runtime's, and whether that is near enough."""

import functools
import json

import numpy as np

from long.bench import export, workers
from long.bench.ours import Opfuse

HALF_TOLERANCE, MOST_ARENA = 1e-2, 1.2


def error_of(actual, expected):
    """The norm of the difference over the norm of the reference, for the worst output."""
    pairs = zip(actual, expected)
    return float(np.max([np.linalg.norm(a - np.float64(b)) / np.linalg.norm(b) for a, b in pairs]))


def our_error(ours, path):
    expected, actual = export.tensors(path, "out"), ours.outputs()
    return error_of([actual[name] for name in expected], expected.values())


@functools.cache
def torch_half_error(model, path):
    with workers.pool(1, 1) as pool:
        outputs = pool.submit(workers.in_pytorch, "half_outputs", model).result()
    return error_of(outputs, export.tensors(path, "out").values())


def tolerance(model, precision, path, error, peer_error=None):
    """In f16, twice PyTorch's own error is allowed; that is worked out only where it matters."""
    least = max(model.tolerance, HALF_TOLERANCE if precision == "f16" else 0)
    if precision == "f32" or error <= least or not model.build:
        return least
    return max(least, 2 * (peer_error or torch_half_error(model, path)))


def top_five(scores):
    return np.argsort(-scores[0])[:5].tolist()


def same_top_five(space, model):
    path, result = space.path(model), space.folder / "scores.npy"
    space.opfuse("untuned", "run", model, "f32", "-i", path.with_suffix(".in.x.npy"), "-o", result)
    ours, theirs = top_five(np.load(result)), top_five(export.tensors(path, "out")["y"])
    print(f"  top five classes {ours}; ONNX Runtime's {theirs}")
    return ours == theirs


def check(space, model, precision):
    """Prints a line, and returns whether all is within its bounds."""
    path = space.path(model)
    with Opfuse(space.socket("untuned"), path, export.tensors(path, "in"), precision) as ours:
        error = our_error(ours, path)
    allowed = tolerance(model, precision, path, error)
    plan = json.loads(space.opfuse("untuned", "explain", model, precision, "--json"))
    arena = plan["arena_bytes"] / max(plan["live_bytes"], 1)
    good = error <= allowed
    if model.most_kernels:
        good &= ours.kernels <= model.most_kernels and arena <= MOST_ARENA
    print(
        f"{model.name:26} {precision}  error {error:.1e} of {allowed:.1e}  {ours.kernels:3} kernels"
        f"  {ours.launches:3} launches  arena {arena:.2f} of live{'' if good else '  FAILED'}",
        flush=True,
    )
    if (model.name, precision) == ("resnet18_pretrained", "f32"):
        good &= same_top_five(space, model)
    return good
