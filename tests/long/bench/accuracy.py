"""How far our outputs lie from ONNX Runtime's, and whether that is near enough."""

import functools
import json

import numpy as np

from long.bench import export, models, peers, workers
from long.bench.ours import Opfuse
from long.bench.workspace import weights_held

HALF_TOLERANCE, MOST_ARENA = 1e-2, 1.2
MOST_WEIGHTS = 1.3  # of a quantised model, over its file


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


@functools.cache
def integer_kernels_error(path):
    """Of ONNX Runtime with its optimisations on, from the same with them off."""
    session, expected = peers.plain_session(path, optimise=True), export.tensors(path, "out")
    return error_of(session.run(list(expected), export.tensors(path, "in")), expected.values())


def quantized_tolerance(peer_error):
    """Each layer's rounding magnifies any difference, so ONNX Runtime differs from itself."""
    return max(models.QUANTIZED_TOLERANCE, 1.5 * peer_error)


def tolerance(model, precision, path, error, peer_error=None):
    """In f16, twice PyTorch's own error is allowed; that is worked out only where it matters."""
    if model.form:
        return quantized_tolerance(integer_kernels_error(path))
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


def same_top_class(space, model, scores):
    """As the float model's."""
    source = export.export(models.MODELS[model.quantizes], space.models_folder)
    ours, theirs = scores.argmax(), export.tensors(source, "out")["y"].argmax()
    print(f"  top class {ours}; the float model's {theirs}")
    return ours == theirs


def weights_share(space, path):
    """While that model is the only one loaded."""
    return weights_held(space.daemons["untuned"]) / path.stat().st_size


def weights_text(share):
    return f"  weights {share:.2f} of the file (at most {MOST_WEIGHTS})"


def check(space, model, precision):
    """Prints a line, and returns whether all is within its bounds."""
    path = space.path(model)
    with Opfuse(space.socket("untuned"), path, export.tensors(path, "in"), precision) as ours:
        error, outputs, share = our_error(ours, path), ours.outputs(), weights_share(space, path)
    allowed = tolerance(model, precision, path, error)
    plan = json.loads(space.opfuse("untuned", "explain", model, precision, "--json"))
    arena = plan["arena_bytes"] / max(plan["live_bytes"], 1)
    good = error <= allowed
    if model.most_kernels:
        good &= ours.kernels <= model.most_kernels and arena <= MOST_ARENA
    if model.form:
        good &= share <= MOST_WEIGHTS
    print(
        f"{model.name:26} {precision}  error {error:.1e} of {allowed:.1e}  {ours.kernels:3} kernels"
        f"  {ours.launches:3} launches  arena {arena:.2f} of live"
        f"{weights_text(share) if model.form else ''}{'' if good else '  FAILED'}",
        flush=True,
    )
    if (model.name, precision) == ("resnet18_pretrained", "f32"):
        good &= same_top_five(space, model)
    if model.quantizes == "resnet18_pretrained":
        good &= same_top_class(space, model, outputs["y"])
    return good
