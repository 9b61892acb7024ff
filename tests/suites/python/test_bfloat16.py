"""bfloat16, which weights and casts may have, and ports may not."""

import json
import subprocess

import numpy as np
import opfuse
import pytest
from numpy.testing import assert_array_equal

from suites.client import protobuf as pb

FLOAT, BFLOAT16 = 1, 16
EVERY = np.arange(1 << 16, dtype=np.uint16)


def widened(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)


def tensor(bits, name="w", storage=None):
    return pb.message({1: bits.shape, 2: BFLOAT16, 8: name} | (storage or {9: bits.tobytes()}))


def cast(source, target, to):
    return pb.node("Cast", [source], [target], to=to)


def gathering(weights=(), nodes=()):
    nodes = [*nodes, cast("w", "wide", FLOAT), pb.node("Gather", ["wide", "i"], ["y"])]
    return pb.model(nodes, [pb.value("i", ["n"], 7)], ["y"], weights)


def as_constant_node(bits):
    value = pb.message({1: "value", 5: tensor(bits), 20: 4})
    return gathering(nodes=[pb.node("Constant", [], ["w"]) + pb.field(5, value)])


@pytest.mark.parametrize("form", ["raw", "list", "external", "node", "msgpack", "json"])
def test_every_value_is_widened_exactly(tmp_path, form):
    storage = {"list": {5: EVERY.tolist()}, "external": pb.external(location="w.bin")}.get(form)
    path = tmp_path / "m.onnx"
    path.write_bytes(
        as_constant_node(EVERY) if form == "node" else gathering([tensor(EVERY, storage=storage)])
    )
    (tmp_path / "w.bin").write_bytes(EVERY.tobytes())
    if form in ("msgpack", "json"):
        subprocess.run(["opfuse", "convert", path, path := tmp_path / f"m.{form}"], check=True)
    with opfuse.Session(path) as session:
        for count in len(EVERY), 3:
            (y,) = session.run(None, {"i": np.arange(count)})
            assert_array_equal(y, widened(EVERY[:count]))
            assert_array_equal(np.signbit(y[y == 0]), np.signbit(widened(EVERY[:count])[y == 0]))


def test_a_documents_numbers_are_rounded_to_it(tmp_path):
    data = [1 + 2**-8, 1 + 3 * 2**-8, 0.1, "-inf"]
    document = {
        "constants": [{"name": "w", "dtype": "bfloat16", "shape": [4], "data": data}],
        "nodes": [{"op": "Cast", "inputs": ["w"], "outputs": ["y"], "attrs": {"to": FLOAT}}],
        "outputs": ["y"],
    }
    (tmp_path / "m.json").write_text(json.dumps(document))
    with opfuse.Session(tmp_path / "m.json") as session:
        assert session.run(None, {})[0].tolist() == [1, 1 + 2**-6, 0.10009765625, -np.inf]


def test_a_product_takes_such_weights_at_any_length():
    rng = np.random.default_rng(0)
    bits = (rng.standard_normal((300, 200), np.float32).view(np.uint32) >> 16).astype(np.uint16)
    nodes = [pb.node("Transpose", ["w"], ["t"]), cast("t", "wide", FLOAT)]
    nodes += [pb.node("MatMul", ["x", "wide"], ["y"])]
    with opfuse.Session(pb.model(nodes, [pb.value("x", ["n", 200])], ["y"], [tensor(bits)])) as s:
        for length in 40, 1:
            x = rng.standard_normal((length, 200), np.float32)
            expected = x.astype(np.float64) @ widened(bits).T
            np.testing.assert_allclose(s.run(None, {"x": x})[0], expected, atol=1e-4)


@pytest.mark.parametrize("precision", ["f32", "f16"])
@pytest.mark.parametrize(
    "narrowing",
    [cast("x", "b", BFLOAT16), pb.node("CastLike", ["x", "w"], ["b"])],
    ids=["to", "like"],
)
def test_a_cast_rounds_to_the_nearest_and_ties_to_even(narrowing, precision):
    """Around every value, but for the subnormal ones, which a device may flush."""
    kept = EVERY[(EVERY & 0x7F80 != 0) | (EVERY == 0)].astype(np.uint32) << 16
    bits = (kept[:, None] + np.uint32([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF])).ravel()
    x = bits[(bits == 0) | (bits & 0x7F800000 != 0)].view(np.float32)
    nearest = (x.view(np.uint32) + 0x7FFF + (x.view(np.uint32) >> 16 & 1)) >> 16
    nodes, inputs = [narrowing, cast("b", "y", FLOAT)], [pb.value("x", x.shape)]
    model = pb.model(nodes, inputs, ["y"], [tensor(EVERY[:2])])
    with opfuse.Session(model, precision=precision) as session:
        (y,) = session.run(None, {"x": x})
    assert_array_equal(y, np.where(np.isnan(x), x, widened(nearest)))


def test_it_is_refused_at_the_ports_and_only_there():
    nodes = [cast("x", "b", BFLOAT16), pb.node("Relu", ["b"], ["y"])]
    nodes += [pb.node("ArgMax", ["y"], ["best"])]
    with pytest.raises(opfuse.Unsupported, match=r"dtype bfloat16 \(output 'y'\)") as caught:
        opfuse.Session(pb.model(nodes, [pb.value("x", [2])], ["y", "best"]))
    assert caught.value.outputs == ["best"]
    with pytest.raises(opfuse.Unsupported, match=r"dtype bfloat16 \(input 'x'\)"):
        opfuse.Session(pb.model(nodes, [pb.value("x", [2], BFLOAT16)], ["best"]))
