"""One load for every size, and the memory through which its runs are copied."""

import contextlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import opfuse
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from opfuse._connection import Connection
from opfuse._memory import LEAN_RUNS
from tools.driver import Driver

from suites.client import protobuf as pb
from suites.client.tools import graph, node, port
from suites.daemon.wire import wait_until

from .library import Program
from .models import X, doubling, own_connection


@pytest.fixture
def sent(monkeypatch):
    """The method of each request on the socket, and the outputs that each run asks for."""
    requests, call, run = [], Connection.call, Connection.run

    def record_call(connection, method, fd=None, **parameters):
        requests.append(method)
        return call(connection, method, fd, **parameters)

    def record_run(connection, request, options):
        requests.append(tuple(request.outputs))
        return run(connection, request, options)

    monkeypatch.setattr(Connection, "call", record_call)
    monkeypatch.setattr(Connection, "run", record_run)
    return requests


def check(session, rows):
    x = np.arange(3 * rows, dtype=np.float32).reshape(rows, 3)
    assert_array_equal(session.run(["y"], {"x": x})[0], 2 * x, strict=True)


def test_growing_sizes_take_one_load_and_seldom_more_room(sent):
    with opfuse.Session(doubling(["rows", 3])) as session:
        assert sent.count("load") == 1
        sizes = [0, 1, *range(400, 4000, 36)]
        for rows in sizes:
            check(session, rows)
        assert session.prepare({"x": [7, 3]}) == {"y": (7, 3), "z": (7, 3)}
    assert sent.count("load") == 1
    assert len(sizes) < sent.count(("y",)) <= len(sizes) + 4
    assert sent.count("attach") <= 10


def test_memory_is_given_back_after_a_peak():
    with opfuse.Session(doubling(["rows", 3])) as session:
        check(session, 1 << 18)
        for _ in range(LEAN_RUNS - 1):
            check(session, 1)
        assert own_connection(session)["buffer_bytes"] >= 6 << 20
        check(session, 1)
        check(session, 1)
        assert own_connection(session)["buffer_bytes"] < 1 << 20


def test_room_to_spare_is_not_taken_past_a_limit(start_daemon, daemon):
    daemon = start_daemon(config="[connection]\nbuffer_bytes = 7M\n", cache_dir=daemon.cache_dir)
    with opfuse.Session(doubling(["rows", 3]), socket=daemon.socket) as session:
        check(session, 1)
        check(session, 1 << 18)
        with pytest.raises(opfuse.LimitExceeded, match="buffer_bytes"):
            check(session, 1 << 19)
        check(session, 1)


def test_a_model_that_takes_no_ordinary_size_loads_at_its_first_run(sent):
    to = port("to", [2], "int64") | {"data": [-1, 1009]}
    document = graph([port("x", ["n"])], [node("Reshape", "x to", "y")], constants=[to])
    with opfuse.Session(document) as session:
        assert session.info is None
        for rows in (2, 3):
            x = np.arange(rows * 1009, dtype=np.float32)
            assert_array_equal(session.run(None, {"x": x})[0], x.reshape(rows, -1))
        with pytest.raises(opfuse.BadRequest, match="'x'"):
            session.run(None, {"x": x[1:]})
    assert sent.count("load") == 2


def test_the_shapes_of_a_session_stay_fixed_beside_its_open_load():
    with opfuse.Session(doubling(["rows", 3]), shapes={"x": [1, 3]}) as session:
        for rows, loaded in [(1, 1), (2, "rows"), (1, 1), (3, "rows")]:
            check(session, rows)
            assert session.info["inputs"][0]["shape"] == [loaded, 3]
        assert len(own_connection(session)["graphs"]) == 2


def test_cache_only_finds_a_shape_that_was_compiled_as_fixed():
    """With the open model's first plan in the cache or not. That broadcasts neither input."""
    document = graph([port("x", ["n", 3]), port("w", ["m", 3])], [node("Max", "x w", "y")])
    x = np.tile(X, (5, 1))
    for shapes in ({"x": x.shape, "w": X.shape}, None):
        opfuse.Session(document, shapes=shapes).close()
        with opfuse.Session(document, cache_only=True) as session:
            assert (session.info is None) == bool(shapes)
            assert_array_equal(session.run(None, {"x": x, "w": -X})[0], abs(x))
            assert session.info["inputs"][0]["shape"] == [5, 3]
            with pytest.raises(opfuse.NotCached):
                session.run(None, {"x": X, "w": x})


def test_both_libraries_load_again_for_a_weight_in_another_form(tmp_path):
    """On a CPU, ordinary sizes hold it only as Winograd's method wants it. One pixel does not."""
    random, path = np.random.default_rng(0), tmp_path / "m.onnx"
    w, x = (random.standard_normal((n, 64, 3, 3), np.float32) / 8 for n in (64, 1))
    nodes, inputs = [pb.node("Conv", ["x", "w"], ["y"])], [pb.value("x", [1, 64, "h", "w"])]
    path.write_bytes(pb.model(nodes, inputs, ["y"], [pb.tensor(w, "w")]))
    expected = (w * x.astype(float)).sum((1, 2, 3))
    with contextlib.closing(Program()) as program:
        assert_allclose(np.frombuffer(program.run_open(path, x), np.float32), expected, atol=1e-5)
    path.write_bytes(pb.model(nodes, inputs, ["y"], [pb.tensor(-w, "w")]))
    with opfuse.Session(path) as session:
        assert_allclose(session.run(None, {"x": x})[0].ravel(), -expected, atol=1e-5)
        assert len(own_connection(session)["graphs"]) == 1


@pytest.mark.parametrize("waits_for", ["a plan", "a load"])
def test_a_compile_holds_up_no_other_thread(start_daemon, tmp_path, waits_for):
    driver = Driver(tmp_path)
    daemon = start_daemon(env=driver.env)
    inputs = [port("x", ["rows", 3]), port("w", ["count", 3])]
    document = graph(inputs, [node("Mul", "x w", "y")])
    square = np.tile(X, (3, 1))
    with opfuse.Session(document, socket=daemon.socket) as session, ThreadPoolExecutor(1) as pool:
        session.run(None, {"x": square, "w": square})
        earlier = driver.callers("build")
        driver.fault("build", "hang")
        if waits_for == "a plan":
            stuck = pool.submit(session.run, None, {"x": np.tile(X, (9999, 1)), "w": X})
        else:
            stuck = pool.submit(session.bind, shapes={"x": [77, 3], "w": [77, 3]})
        wait_until(lambda: driver.struck("build"))
        compilers = driver.callers("build") - earlier
        try:
            driver.heal("build")
            assert_array_equal(session.run(None, {"x": square, "w": square})[0], square**2)
            assert session.status()["compiling"] == 1
            assert not stuck.done()
        finally:
            for pid in compilers:
                os.kill(pid, signal.SIGKILL)


def test_threads_past_the_limit_on_channels_use_the_socket_and_leave_nothing(start_daemon, daemon):
    daemon = start_daemon(config="[connection]\nchannels = 2\n", cache_dir=daemon.cache_dir)
    session = opfuse.Session(doubling(), socket=daemon.socket)
    with session, ThreadPoolExecutor(20) as pool:
        results = list(pool.map(lambda i: session.run(["y"], {"x": X * i})[0], range(200)))
        for _ in range(2 * LEAN_RUNS + 20):
            check(session, 1)
        assert own_connection(session)["buffers"] == 2
        wait_until(lambda: session.status()["channels"] == 1)
    assert_array_equal(results, [2 * X * i for i in range(200)])
