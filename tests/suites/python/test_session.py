"""Sessions and bindings on a daemon that stays up."""

import asyncio
import gc
import os
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import opfuse
import pytest
from numpy.testing import assert_array_equal
from opfuse._errors import result_of
from tools.support.daemon import ROOT

from .models import X, doubling, own_connection


@pytest.fixture
def session():
    with opfuse.Session(doubling(["rows", 3])) as opened:
        yield opened


def holdings(session):
    newest = own_connection(session)
    return len(newest["graphs"]), newest["buffers"]


def test_run_gives_the_named_outputs_to_keep(session):
    y, z = session.run(None, {"x": X})
    (again,) = session.run(["z"], {"x": X * 5})
    session.close()
    assert_array_equal([y, z, again], [2 * X, -X, -5 * X])
    assert y.flags.owndata and y.flags.writeable


@pytest.mark.parametrize("value", [X.tolist(), X.astype(">f4"), np.repeat(X, 2, 1)[:, ::2]])
def test_inputs_in_other_forms(session, value):
    assert_array_equal(session.run([], {"x": value})[0], 2 * X)


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {}, "'x' is missing"),
        (None, {"x": X, "w": X}, "no input 'w'"),
        (["q"], {"x": X}, "no output 'q'"),
        ("yz", {"x": X}, "no output 'yz'"),
        (None, {"x": [[1, 2, 3], [1]]}, "'x' does not make an array of float32"),
        (None, {"x": X.astype(float)}, "must be float32, not float64"),
        (None, {"x": X.T}, r"must have shape \['rows', 3\]"),
    ],
)
def test_a_wrong_call_is_named_and_does_no_harm(session, names, feed, message):
    with pytest.raises(opfuse.BadRequest, match=message):
        session.run(names, feed)
    assert_array_equal(session.run(None, {"x": X})[0], 2 * X)


def test_ports_are_described_as_onnx_runtime_does(session):
    assert session.get_inputs() == [opfuse.NodeArg("x", "tensor(float)", ["rows", 3])]
    assert session.get_outputs()[1] == opfuse.NodeArg("z", "tensor(float)", [None, None])
    with opfuse.Session(doubling(), outputs=["z"]) as fixed:
        assert fixed.get_outputs() == [opfuse.NodeArg("z", "tensor(float)", [1, 3])]
        assert fixed.info["kernels"] == 1


def test_an_input_of_no_rank_loads_for_each_shape_and_old_loads_go():
    document = doubling()
    del document["inputs"][0]["shape"]
    with opfuse.Session(document, max_loaded=2) as session:
        binding = session.bind(shapes={"x": [1, 3]})
        for rows in (1, 2, 0, 1, 2, 0):
            x = np.tile(X, (rows, 1))
            assert_array_equal(session.run(None, {"x": x})[0], 2 * x)
        assert holdings(session) == (2, 2)
        binding.inputs["x"][...] = X
        binding.run()
        assert_array_equal(binding.outputs["y"], 2 * X)


def test_an_input_that_sets_an_axis_becomes_a_constant():
    document = doubling()
    document["inputs"].append({"name": "axes", "dtype": "int64", "shape": [1]})
    document["nodes"].append({"op": "Unsqueeze", "inputs": ["y", "axes"], "outputs": ["r"]})
    with opfuse.Session(document, outputs=["r"]) as session:
        for axis in (0, 2):
            (result,) = session.run(None, {"x": X, "axes": [axis]})
            assert_array_equal(result, 2 * np.expand_dims(X, axis))
        with pytest.raises(opfuse.NeedsConstant) as caught:
            session.bind()
        assert caught.value.inputs == ("axes",)


def test_shared_arrays_chain_without_copies(session):
    frames = opfuse.shared_array((2, 1, 3))
    frames[1] = X
    with session.bind({"x": frames[1]}) as first, session.bind({"x": first.outputs["y"]}) as second:
        assert first.run() > 0
        second.run(priority="high", deadline_ms=60_000)
    assert_array_equal(second.outputs["y"], 4 * X)
    assert holdings(session) == (2, 0)
    with pytest.raises(opfuse.BadRequest, match="closed"):
        first.run()


def test_bind_refuses_what_the_device_cannot_use(session):
    shared = opfuse.shared_array((1, 6))
    for array, message in [(X, "shared_array"), (shared[:, ::2], "dense")]:
        with pytest.raises(opfuse.BadRequest, match=message):
            session.bind({"x": array})
    with pytest.raises(opfuse.BadRequest, match="must be float32"):
        session.bind({"x": opfuse.shared_array((1, 3), np.int32)})
    with pytest.raises(opfuse.BadRequest, match="open dimensions"):
        session.bind()
    with pytest.raises(opfuse.BadRequest, match="overlap"):
        session.bind({"x": shared[:, :3]}, {"y": shared[:, 2:5]}).run()


def test_what_is_dropped_is_freed(session):
    session.run(None, {"x": X})
    gc.collect()
    descriptors = len(os.listdir("/proc/self/fd"))
    for _ in range(5):
        session.bind(shapes={"x": X.shape}).run()
        opfuse.Session(doubling()).run(None, {"x": X})
    with session.bind(shapes={"x": X.shape}) as binding:
        binding.run()
    del binding
    assert len(os.listdir("/proc/self/fd")) == descriptors


def test_threads_share_a_session(session):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: session.run(["y"], {"x": X * i})[0], range(200)))
    assert_array_equal(results, [2 * X * i for i in range(200)])


def test_a_forked_child_gets_a_connection_of_its_own(session):
    def agrees(factor):
        return all(
            (session.run(None, {"x": X * factor})[0] == 2 * factor * X).all() for _ in range(100)
        )

    assert agrees(1)
    child = os.fork()
    if child == 0:
        try:
            os._exit(0 if agrees(3) else 1)
        finally:
            os._exit(2)
    assert agrees(2)
    assert os.waitpid(child, 0)[1] == 0


def test_asyncio():
    async def main():
        async with opfuse.AsyncSession(doubling()) as session:
            calls = [asyncio.ensure_future(session.run(["y"], {"x": X * i})) for i in range(20)]
            await asyncio.sleep(0)
            calls.pop(0).cancel()
            assert_array_equal(await asyncio.gather(*calls), [[2 * X * i] for i in range(1, 20)])
            async with await session.bind() as binding:
                binding.inputs["x"][...] = X
                await binding.run()
                assert_array_equal(binding.outputs["z"], -X)
            assert (await session.get_inputs())[0].name == "x"
        with pytest.raises(opfuse.BadRequest, match="closed"):
            await session.run(None, {"x": X})
        with pytest.raises(opfuse.InvalidGraph):
            await opfuse.AsyncSession({})

    asyncio.run(main())


def test_the_daemons_refusals_are_exceptions():
    document = doubling()
    document["nodes"][0]["op"] = "StringConcat"
    with pytest.raises(opfuse.Unsupported, match="operator StringConcat"):
        opfuse.Session(document)
    with pytest.raises(opfuse.NotCached):
        opfuse.Session(doubling([977, 13]), cache_only=True)


def test_each_error_code_has_its_exception():
    codes = re.findall(r'\[ERROR_\w+\] = "(\w+)"', (ROOT / "lib/base/error.c").read_text())
    assert len(codes) > 10
    for code in [*set(codes) - {"none"}, "from_the_future"]:
        kind = getattr(opfuse, code.title().replace("_", "")) if code in codes else opfuse.Error
        with pytest.raises(kind, match="why") as caught:
            result_of({"error": {"code": code, "message": "why"}})
        assert caught.value.code == code


def test_providers_lead_to_the_execution_provider():
    with pytest.raises(opfuse.BadRequest, match="python -m opfuse"):
        opfuse.Session("model.onnx", providers=["CPUExecutionProvider"])
