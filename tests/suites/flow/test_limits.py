"""What would never end, or never fit, gets an error while other clients run on."""

import concurrent.futures

import numpy as np
from tools.support.connection import Connection

from suites.daemon.rig import refused

from .documents import Model, branch, document, node, subgraph

STEP = subgraph("i go x", [node("Cos", "x", "y"), node("Less", "y two", "more")], "more y")
ENDLESS = document({"x": ("float32",)}, [node("Loop", "- - x", "y", body=STEP)], "y", two=2.0)
NEGATION = document({"x": ("float32", 2)}, [node("Neg", "x", "y")], "y")


def test_an_endless_loop_meets_the_limit(load):
    model = load(ENDLESS)
    assert model.connection.call("hello")["limits"]["loop_trips"] == 100_000
    with refused("limit_exceeded", "'y' (Loop) has not ended, and the limit [request] loop_trips"):
        model(x=1)


def test_a_loop_that_nothing_could_end_is_refused_at_load(load):
    body = subgraph("i go x", [node("Cos", "x", "y")], "go y")
    with refused("limit_exceeded", "node 'y' (Loop): nothing ends the loop"):
        load(document({"x": ("float32",)}, [node("Loop", "- - x", "y", body=body)], "y"))


def test_others_run_during_a_loop_and_closing_cancels_it(daemon, start_daemon):
    config = "[request]\nloop_trips = 2000000000\n"
    own = start_daemon("--seed-cache", daemon.cache_dir / "cache.db", config=config)
    with Connection(own.socket) as other, concurrent.futures.ThreadPoolExecutor() as pool:
        negation = Model(other, NEGATION)
        with Connection(own.socket) as looper:
            running = pool.submit(Model(looper, ENDLESS), x=1)
            while other.call("status")["queued_runs"] == 0:
                pass
            for _ in range(3):
                negation.check(np.array([-1, 2]), x=[1, -2])
            assert not running.done()
            looper.socket.shutdown(2)
            assert running.exception()
        while other.call("status")["queued_runs"]:
            pass


def test_a_huge_computed_size_allocates_nothing(load):
    nodes = [node("Mul", "n n", "shape"), node("Expand", "one shape", "ones")]
    nodes += [node("CumSum", "ones zero", "y")]
    model = load(document({"n": ("int64", 1)}, nodes, "y", one=1.0, zero=0))
    model.check(np.arange(1, 10), n=[3])
    held = model.connection.call("status")["device_bytes"]
    with refused("limit_exceeded", "node 'ones' (Expand): shape 1099511627776 is too large"):
        model(n=[1 << 20])
    assert model.connection.call("status")["device_bytes"] <= held


def test_a_stack_of_rows_meets_the_limit_on_a_tensor(daemon, start_daemon):
    config = "[request]\ntensor_bytes = 1M\n"
    own = start_daemon("--seed-cache", daemon.cache_dir / "cache.db", config=config)
    loop = node("Loop", "- - x", "last y", body={**STEP, "outputs": ["more", "y", "y"]})
    with Connection(own.socket) as connection:
        model = Model(connection, {**ENDLESS, "nodes": [loop]})
        with refused("limit_exceeded", "the limit [request] tensor_bytes is 1048576"):
            model(x=1)


def test_the_deepest_nesting_runs_and_gets_late_plans(load):
    arm = [node("Neg", "x", "y")], "y"
    for _ in range(32):
        arm = [branch("flag", "y", arm, ([], "x"))], "y"
    model = load(document({"x": ("float32", "n"), "flag": ("bool",)}, *arm), example={"x": [2]})
    model.check(np.array([-1, 2]), x=[1, -2], flag=True)
    model.check(np.array([1]), x=[1], flag=False)
    assert model.plans() == 2
