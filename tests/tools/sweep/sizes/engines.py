"""The ways to run an open case. Each yields the size, the plan and the outputs of every run."""

import contextlib
import functools
import multiprocessing.util
import tempfile

import numpy as np

from tools.support.connection import Connection, Refused
from tools.support.daemon import Daemon

APPEND_AXIS = 2  # of every cache in these graphs
GUARD_BYTES, GUARD_FILL = 256, 0xFF


def shapes_of(case):
    return {x.name: [int(n) for n in x.shape] for x in case.leaves(constant=False)}


def request_for(case, **options):
    sizes = [
        {"shapes": shapes_of(one), "results": {y: one.tensors[y].shape for y in one.outputs}}
        for one in case.at_each_size().values()
    ]
    options |= {"sizes": sizes, "guided": case.is_guided, "half": case.half}
    return options | ({"state": case.state()} if case.state() else {})


def as_state(array):
    return np.moveaxis(array, APPEND_AXIS, 0)


def output_of(port, past):
    """The port of a cache holds only what the run adds, with the growing axis outermost."""
    array = np.frombuffer(port["data"], port["dtype"])
    if past is None:
        return array.reshape(port["shape"])
    assert port["append_axis"] == APPEND_AXIS, "a cache is not appended to in place"
    added = array.reshape(as_state(np.empty(port["shape"])).shape)
    return np.moveaxis(np.concatenate([as_state(past), added]), 0, APPEND_AXIS)


def in_probe(case, probe, **options):
    """Between guard zones, and for any target."""
    request, state = request_for(case, **options), case.state()
    feeds = [one.feeds() for one in case.at_each_size().values()]
    for size, arrays in zip(request["sizes"], feeds):
        laid = {name: as_state(x) if name in state.values() else x for name, x in arrays.items()}
        size["inputs"] = {name: x.tobytes() for name, x in laid.items()}
    probe.suit(options)
    try:
        results = probe.plan(case.document(), guards=not probe.oclgrind, **request)["sizes"]
    except Refused as refusal:
        if "need the daemon" not in str(refusal):
            raise
        yield from in_daemon(case, probe, **options)  # which alone plans for what a run has learned
        return
    for size, arrays, result in zip(case.sizes, feeds, results):
        ports = result["outputs"]
        outputs = {y: output_of(ports[y], arrays.get(state.get(y))) for y in case.outputs}
        yield size, result["plan"], outputs


def only_planned(case, probe, **options):
    """Checks the outputs' shapes, and compiles nothing."""
    results = probe.plan(case.document(), offline=True, **request_for(case, **options))["sizes"]
    for size, result in zip(case.sizes, results):
        for name in set(case.outputs) - set(case.state()):
            found, right = tuple(result["outputs"][name]["shape"]), case.sizes[size][name].shape
            assert found == right, f"at size {size}: {name} is {found}, not {right}"
        yield size, result["plan"], {}


@functools.cache
def worker_daemon():
    stack = contextlib.ExitStack()
    multiprocessing.util.Finalize(None, stack.close, exitpriority=0)
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="opfuse-"))
    return stack.enter_context(Daemon(folder, config="[compile]\nbuilders = 1\nnice = 0\n"))


def run_guarded(connection, graph, case, wanted):
    """Nothing may be written after an output's room."""
    inputs, outputs, memory = {}, {}, {}
    for name, array in case.feeds().items():
        shared, place = connection.tensor(array.dtype, array.shape)
        shared[...], inputs[name] = array, place | {"shape": array.shape}
    for name in wanted:
        room = case.tensors[name].stored().nbytes
        memory[name], place = connection.tensor("uint8", (room + GUARD_BYTES,))
        memory[name][...], outputs[name] = GUARD_FILL, place | {"bytes": room}
    shapes = connection.call("run", graph=graph, inputs=inputs, outputs=outputs).get("shapes")
    shapes = shapes or {name: case.tensors[name].shape for name in wanted}  # of a fixed graph
    for place in (*inputs.values(), *outputs.values()):
        connection.call("detach", buffer=place["buffer"])
    for name, data in memory.items():
        assert np.all(data[-GUARD_BYTES:] == GUARD_FILL), f"a run wrote past {name}"
        yield name, data[:-GUARD_BYTES].view(case.tensors[name].dtype).reshape(shapes[name])


def load(connection, case, **options):
    if not case.is_guided:
        try:
            return connection.call("load", graph=case.document(), **options)["graph"]
        except Refused as refusal:
            if refusal.code != "invalid_graph" or not refusal.error.get("inputs"):
                raise
    example = shapes_of(next(iter(case.at_each_size().values())))
    return connection.call("load", graph=case.document(), example=example, **options)["graph"]


def in_daemon(case, _probe, unfused=False, **_):
    """One load for two rounds of the sizes. The second wants only some outputs."""
    cases = case.at_each_size()
    with Connection(worker_daemon().socket) as connection:
        graph = load(connection, case, precision="f16" if case.half else "f32", fuse=not unfused)
        runs = [(size, case.outputs) for size in cases]
        runs += [(size, case.outputs[size % 2 :: 2] or case.outputs) for size in cases]
        before = connection.call("status")["late_plans"]
        for size, wanted in runs:
            yield size, None, dict(run_guarded(connection, graph, cases[size], wanted))
        late = connection.call("status")["late_plans"] - before
        assert not (late and case.has_one_plan), "values alone took a new plan"


ENGINES = {"probe": in_probe, "planner": only_planned, "daemon": in_daemon}
