"""One model, untuned and tuned, in turns with its peers."""

import contextlib
import json

from long.bench import accuracy, export, report, timing
from long.bench.floor import floor_ms
from long.bench.ours import Opfuse
from long.bench.peers import TF32

# A peer whose outputs are further off than this is running some other model.
PEER_TOLERANCE = {"f32": 1e-3, "f16": 0.5, "quantized": 0.5}


def peer_error(peer, expected, precision):
    errors = {name: accuracy.error_of(outputs, expected) for name, outputs in peer.outputs.items()}
    bounds = {name: PEER_TOLERANCE["f16" if name.endswith(TF32) else precision] for name in errors}
    if not errors or not all(errors[name] <= bounds[name] for name in errors):
        raise RuntimeError(f"the peers' errors are {errors}")
    return min(errors.values())


def by_kind_of_peer(row: dict) -> list[dict]:
    """The row beside peers of our own precision, and again beside any that take TF32."""
    ours = {name: ms for name, ms in row["ms"].items() if name in report.OURS}
    rough = {name: ms for name, ms in row["ms"].items() if name.endswith(TF32)}
    strict = row | {"ms": {name: ms for name, ms in row["ms"].items() if name not in rough}}
    beside_rough = row | {"precision": report.BESIDE_TF32, "ms": ours | rough}
    return [strict, beside_rough] if rough else [strict]


class OurHalves(contextlib.ExitStack):
    """A quantised model's peer on a GPU: our own f16 run of the model that it was made from."""

    NAME = "opfuse f16"

    def __init__(self, space, model):
        super().__init__()
        state = "tuned" if space.tuned_seconds(model, "f16") else "untuned"
        path = space.path(model)
        ours = Opfuse(space.socket(state), path, export.tensors(path, "in"), "f16")
        self.turns = {self.NAME: self.enter_context(ours).turn}
        found = ours.outputs()
        self.outputs = {self.NAME: [found[name] for name in export.tensors(path, "out")]}


def race(space, model, precision, peer, peaks, seconds):
    path = space.path(model)
    feeds, expected = export.tensors(path, "in"), export.tensors(path, "out")
    tuned_seconds = space.tuned_seconds(model, precision)
    with contextlib.ExitStack() as stack:
        ours = {
            state: stack.enter_context(Opfuse(space.socket(state), path, feeds, precision))
            for state in (["untuned", "tuned"] if tuned_seconds else ["untuned"])
        }
        errors = [accuracy.our_error(one, path) for one in ours.values()]
        times = timing.race({state: one.turn for state, one in ours.items()} | peer.turns, seconds)
        errors += [accuracy.our_error(one, path) for one in ours.values()]
    error = max(errors, key=lambda one: (one != one, one))
    theirs = peer_error(peer, list(expected.values()), "quantized" if model.form else precision)
    flops = json.loads(space.opfuse("untuned", "explain", model, precision, "--json"))["flops"]
    port_bytes = sum(x.nbytes for x in (*feeds.values(), *expected.values()))
    return {
        "name": model.name,
        "precision": precision,
        "ms": times,
        "tuned_seconds": tuned_seconds,
        "error": error,
        "tolerance": accuracy.tolerance(model, precision, path, error, theirs),
        # No peak is measured for integers.
        **({} if model.form else {"floor_ms": floor_ms(path, flops, port_bytes, peaks, precision)}),
    }
