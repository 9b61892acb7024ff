"""One model, untuned and tuned, in turns with its peers."""

import contextlib
import json

from long.bench import accuracy, export, timing
from long.bench.floor import floor_ms
from long.bench.ours import Opfuse

# A peer whose outputs are further off than this is running some other model.
PEER_TOLERANCE = {"f32": 1e-3, "f16": 0.5, "quantized": 0.5}


def peer_error(peer, expected, precision):
    errors = [accuracy.error_of(outputs, expected) for outputs in peer.outputs.values()]
    if not errors or not max(errors) <= PEER_TOLERANCE[precision]:
        raise RuntimeError(f"the peers' errors are {dict(zip(peer.outputs, errors))}")
    return min(errors)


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
    plan = json.loads(space.opfuse("untuned", "explain", model, precision, "--json"))
    port_bytes = sum(x.nbytes for x in (*feeds.values(), *expected.values()))
    return {
        "name": model.name,
        "precision": precision,
        "ms": times,
        "tuned_seconds": tuned_seconds,
        "error": error,
        "tolerance": accuracy.tolerance(model, precision, path, error, theirs),
        # No peak is measured for integers.
        **({} if model.form else {"floor_ms": floor_ms(path, plan, port_bytes, peaks, precision)}),
    }
