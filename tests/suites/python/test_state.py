"""What stays on the device: a session's state, and tensors that pass between sessions."""

import asyncio
import os
import signal

import numpy as np
import opfuse
import pytest
from numpy.testing import assert_array_equal
from opfuse._connection import Connection

from suites.client.tools import graph, node, port

from .models import X, doubling, own_connection

HISTORY = graph(
    [port("x", ["rows", 3]), port("past.x", ["length", 3])],
    [node("Concat", "past.x x", "present.x", axis=0), node("Neg", "present.x", "y")],
    "y present.x",
)
PAIRS = {"present.*": "past.*"}


def summing(state_shape):
    inputs = [port("x", [1, 3]), port("sum", state_shape)]
    nodes = [node("Add", "sum x", "next"), node("Neg", "next", "y")]
    return graph(inputs, nodes, "y next")


def append(session, factor):
    """The factors that the state then holds."""
    (y,) = session.run(None, {"x": X * factor})
    assert_array_equal(y, y[:, :1] * X)
    return (-y[:, 0]).tolist()


def test_state_grows_and_is_shortened_and_reset():
    with opfuse.Session(HISTORY, state=PAIRS) as session:
        assert [p.name for p in session.get_inputs() + session.get_outputs()] == ["x", "y"]
        assert [append(session, factor) for factor in (1, 2, 3)] == [[1], [1, 2], [1, 2, 3]]
        session.shorten_state(1)
        assert session.prepare({"x": [2, 3]}) == {"y": (3, 3)}
        with pytest.raises(opfuse.BadRequest, match="has 1 positions"):
            session.shorten_state(2)
        with pytest.raises(opfuse.BadRequest, match="'past.x' is state"):
            session.run(None, {"x": X, "past.x": X})
        with pytest.raises(opfuse.BadRequest, match="priority"):
            session.run(None, {"x": X}, priority="soon")
        with pytest.raises(opfuse.BadRequest, match="open dimensions"):
            session.bind(shapes={"x": X.shape})
        assert (append(session, 4), session.state_length) == ([1, 4], 2)
        session.reset_state()
        assert (session.state_length, append(session, 5)) == (0, [5])


def test_recurrent_state_starts_as_zeros_of_the_shape_given():
    with opfuse.Session(summing(["rows", 3]), state={"next": "sum"}) as session:
        assert [append(session, 1), append(session, 2)] == [[1], [3]]
        session.reset_state({"sum": [2, 3]})
        assert [append(session, 4), append(session, 1)] == [[4, 4], [5, 5]]


def test_state_that_partly_does_not_grow_cannot_be_shortened():
    document = graph(
        [*HISTORY["inputs"], port("past.sum", [1])],
        [*HISTORY["nodes"], node("Neg", "past.sum", "present.sum")],
        "y present.x present.sum",
    )
    with opfuse.Session(document, state=PAIRS) as session:
        append(session, 1)
        with pytest.raises(opfuse.BadRequest, match="'past.sum' does not grow"):
            session.shorten_state(0)
        assert append(session, 2) == [1, 2]


def test_a_binding_shares_the_state_of_its_session():
    with opfuse.Session(
        summing(["rows", 3]), state={"next": "sum"}, shapes={"sum": [1, 3]}
    ) as session:
        binding = session.bind()
        binding.inputs["x"][...] = X
        binding.run()
        assert append(session, 2) == [3]


def test_an_interrupted_run_loses_the_state(monkeypatch):
    run = Connection.run

    def interrupted(*arguments):
        run(*arguments)
        raise KeyboardInterrupt

    with opfuse.Session(HISTORY, state=PAIRS) as session:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Connection, "run", interrupted)
            append(session, 1)
        with pytest.raises(opfuse.StateLost):
            append(session, 1)
        session.reset_state()
        assert append(session, 2) == [2]


def test_a_crash_or_a_restart_gives_no_stale_answer(start_daemon, daemon):
    daemon = start_daemon(cache_dir=daemon.cache_dir)
    session = opfuse.Session(HISTORY, state=PAIRS, socket=daemon.socket)
    doubler, tensor = opfuse.Session(doubling(), share=session), opfuse.DeviceTensor()

    def restart():
        daemon.stop()
        daemon.start()

    def start_again():
        session.reset_state()
        assert append(session, 1) == [1]
        doubler.run(["z"], {"x": X}, into={"y": tensor})
        assert_array_equal(doubler.run(["y"], {"x": tensor})[0], 4 * X)

    with session, doubler:
        for mishap in (lambda: os.kill(session.status()["executor_pid"], signal.SIGKILL), restart):
            start_again()
            mishap()
            for _ in range(2):
                with pytest.raises(opfuse.StateLost):
                    append(session, 2)
                with pytest.raises(opfuse.StateLost):
                    doubler.run(None, {"x": tensor})
        start_again()
        restart()
        start_again()


def test_device_tensors_chain_sessions_that_share_a_connection():
    document, tensor = doubling(["rows", 3]), opfuse.DeviceTensor()
    first = opfuse.Session(document)
    with opfuse.Session(document, share=first) as second:
        with pytest.raises(opfuse.StateLost, match="no run has written"):
            second.run(None, {"x": tensor})
        for rows in (1, 400, 1):
            x = np.tile(X, (rows, 1))
            assert_array_equal(first.run(None, {"x": x}, into={"y": tensor}), [-x])
            assert (tensor.shape, tensor.dtype) == (x.shape, x.dtype)
            assert_array_equal(second.run(["y"], {"x": tensor})[0], 4 * x)
        with pytest.raises(opfuse.BadRequest, match="may not share"):
            second.run(None, {"x": tensor}, into={"y": tensor})
        first.close()
        assert_array_equal(second.run(["z"], {"x": tensor})[0], -2 * X)
        with pytest.raises(opfuse.BadRequest, match="must be float32"):
            second.run(None, {"x": X.astype(int)}, into={"y": tensor})
        with pytest.raises(opfuse.StateLost):
            second.run(None, {"x": tensor})
        before = own_connection(second)
        del tensor
        assert len(before["graphs"]) == 1
        assert own_connection(second)["device_bytes"] < before["device_bytes"]
        second.run(None, {"x": X}, into={"y": (kept := opfuse.DeviceTensor())})
        with opfuse.Session(document) as apart, pytest.raises(opfuse.BadRequest, match="share="):
            apart.run(None, {"x": kept})


def test_asyncio_has_them_too():
    async def main():
        tensor = opfuse.DeviceTensor()
        first = opfuse.AsyncSession(doubling())
        async with first, opfuse.AsyncSession(HISTORY, state=PAIRS, share=first) as second:
            await first.run(None, {"x": X}, into={"y": tensor})
            for _ in range(2):
                await second.run(None, {"x": tensor})
            await second.shorten_state(1)
            assert await second.prepare({"x": X.shape}) == {"y": (2, 3)}
            assert_array_equal(await second.run(None, {"x": X}), [np.vstack([-2 * X, -X])])
            await second.reset_state()
            assert await second.state_length() == 0

    asyncio.run(main())
