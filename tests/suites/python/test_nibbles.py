"""int4 and uint4, which constants may have, and ports may not."""

import subprocess

import numpy as np
import opfuse
import pytest
from numpy.testing import assert_array_equal

from suites.client import protobuf as pb

INT8, NUMBERS = 3, {"uint4": 21, "int4": 22}
SHAPE = 263, 251  # an odd count, and large enough to stay in its file


def codes_of(dtype):
    return np.random.default_rng(0).integers(0, 16, SHAPE) - 8 * (dtype == "int4")


def packed(codes):
    nibbles = np.append(codes.ravel(), 0) % 16
    return (nibbles[::2] + 16 * nibbles[1::2]).astype(np.uint8)


def tensor(codes, dtype, storage=None):
    head = {1: codes.shape, 2: NUMBERS[dtype], 8: "w"}
    return pb.message(head | (storage or {9: packed(codes).tobytes()}))


def gathering(weights=(), nodes=()):
    nodes = [*nodes, pb.node("Gather", ["w", "i"], ["g"]), pb.node("Cast", ["g"], ["y"], to=INT8)]
    return pb.model(nodes, [pb.value("i", SHAPE[:1], 7)], ["y"], weights, opset=21)


def document(dtype, data, shape=SHAPE):
    return {
        "constants": [{"name": "w", "dtype": dtype, "shape": shape, "data": data}],
        "inputs": [{"name": "i", "dtype": "int64", "shape": [SHAPE[0]]}],
        "nodes": [
            {"op": "Gather", "inputs": ["w", "i"], "outputs": ["g"]},
            {"op": "Cast", "inputs": ["g"], "outputs": ["y"], "attrs": {"to": INT8}},
        ],
        "outputs": ["y"],
    }


@pytest.mark.parametrize(
    ("form", "dtype"),
    [(form, "int4") for form in ("raw", "list", "external", "node", "msgpack", "json")]
    + [("json", "uint4")],
)
def test_every_form_of_file_gives_the_codes(tmp_path, form, dtype):
    codes, path = codes_of(dtype), tmp_path / "m.onnx"
    storages = {"list": {5: packed(codes).tolist()}, "external": pb.external(location="w.bin")}
    weight = tensor(codes, dtype, storages.get(form))
    node = pb.node("Constant", [], ["w"]) + pb.field(5, pb.message({1: "value", 5: weight, 20: 4}))
    path.write_bytes(gathering(nodes=[node]) if form == "node" else gathering([weight]))
    (tmp_path / "w.bin").write_bytes(packed(codes).tobytes())
    if form in ("msgpack", "json"):
        subprocess.run(["opfuse", "convert", path, path := tmp_path / f"m.{form}"], check=True)
    with opfuse.Session(path) as session:
        assert_array_equal(session.run(None, {"i": np.arange(len(codes))})[0], codes)


def test_an_array_is_packed():
    with opfuse.Session(document("int4", codes_of("int4"))) as session:
        assert_array_equal(session.run(None, {"i": np.arange(SHAPE[0])})[0], codes_of("int4"))


@pytest.mark.parametrize(
    ("dtype", "code"), [("int4", 8), ("int4", -9), ("uint4", 16), ("uint4", -1)]
)
def test_a_code_must_fit(dtype, code):
    for data in [code], np.array([code]):
        with pytest.raises(opfuse.InvalidGraph, match=f"(value of|not fit) {dtype}"):
            opfuse.Session(document(dtype, data, [1]))


def test_bytes_must_be_half_the_count():
    with pytest.raises(opfuse.InvalidGraph, match="int4 of shape 3 takes 2 bytes"):
        opfuse.Session(document("int4", bytes(3), [3]))
    with pytest.raises(opfuse.InvalidGraph, match="shape 3 needs 2 bytes, but it has 3"):
        opfuse.Session(gathering([tensor(np.zeros(3), "int4", {9: bytes(3)})]))


def test_they_are_refused_at_the_ports():
    nodes = [pb.node("Relu", ["x"], ["r"])]
    nodes += [pb.node("QuantizeLinear", ["r", "s"], ["q"], output_dtype=NUMBERS["int4"])]
    nodes += [pb.node("Transpose", ["q"], ["y"])]
    scale = [pb.tensor(np.ones((), np.float32), "s")]
    with pytest.raises(opfuse.Unsupported, match=r"dtype int4 \(output 'y'\)") as caught:
        opfuse.Session(pb.model(nodes, [pb.value("x", [2])], ["y"], scale, opset=21))
    assert caught.value.outputs == ["r"]
    with pytest.raises(opfuse.Unsupported, match=r"dtype uint4 \(input 'x'\)"):
        opfuse.Session(pb.model(nodes[:1], [pb.value("x", [2], NUMBERS["uint4"])], ["r"]))
