"""What exporters write and ONNX Runtime lets pass, through every client."""

import contextlib
import os
from dataclasses import dataclass, field

import numpy as np
import opfuse
import pytest
from numpy.testing import assert_array_equal

from suites.client import protobuf as pb
from suites.client.tools import Command

from .library import Program


def floats(*values):
    return np.array(values, np.float32)


X, ZEROS = floats(1, 2), np.zeros((1, 2, 4), np.float32)
GAIN, OTHER_GAIN = pb.tensor(floats(3, 3), "gain"), pb.tensor(floats(5, 5), "gain")
GAIN_INPUT = pb.value("gain", [2])
TO = pb.tensor(np.array([2, 1]), "to")


@dataclass
class Case:
    model: bytes
    y: np.ndarray
    feed: dict = field(default_factory=lambda: {"x": X})
    constants: tuple = ()  # the inputs that a C program must give at load
    outputs: int = 1  # how often `y` is listed


def scaling(*initializers, inputs=(), before=(), x_shape=(2,), outputs=("y",), **options):
    nodes = [*before, pb.node("Mul", ["x", "gain"], ["y"], **options.pop("attrs", {}))]
    return pb.model(nodes, [pb.value("x", x_shape), *inputs], outputs, initializers, **options)


def constant(output="gain", **attrs):
    return pb.node("Constant", [], [output], **attrs)


def softmax(*opsets):
    """Up to opset 12 it runs over all eight elements."""
    nodes = [pb.node("Softmax", ["x"], ["y"])]
    model = pb.model(nodes, [pb.value("x", ZEROS.shape)], ["y"], opset=opsets)
    return Case(model, ZEROS + 0.25, {"x": ZEROS})


def softmax_function(*opsets):
    body = [pb.node("Softmax", ["a"], ["b"])]
    functions = [pb.function(f"F{i}", ["a"], ["b"], body, opset=o) for i, o in enumerate(opsets)]
    nodes = [pb.node(f"F{len(opsets) - 1}", ["x"], ["y"], domain="local")]
    model = pb.model(nodes, [pb.value("x", ZEROS.shape)], ["y"], [], functions, [("local", 1)])
    return Case(model, ZEROS + 0.25, {"x": ZEROS})


def reshaping(*initializers, before=()):
    nodes = [*before, pb.node("Reshape", ["x", "to"], ["y"])]
    model = pb.model(nodes, [pb.value("x", [2]), pb.value("to", [2], 7)], ["y"], initializers)
    return Case(model, X[None], {"x": X, "to": np.array([1, 2])}, ("to",))


def one_node(op, x, y, *initializers, **attrs):
    names = ["x", "w"][: 1 + len(initializers)]
    inputs = [pb.value("x", x.shape, pb.DTYPES[x.dtype.name])]
    return Case(
        pb.model([pb.node(op, names, ["y"], **attrs)], inputs, ["y"], initializers), y, {"x": x}
    )


def adding(x, w, storage=None):
    return one_node("Add", x, x + w, pb.tensor(w, "w", storage))


CONCAT = pb.model(
    [pb.node("Concat", ["a", "b"], ["y"], axis=0)],
    [pb.value("a", ["length"]), pb.value("b", ["length"])],
    ["y"],
)
FED = {"x": X, "gain": floats(10, 10)}
SEVEN = floats(7)
SPARSE_VALUE = pb.message({1: "sparse_value", 22: pb.sparse(SEVEN, [1], [2]), 20: 11})
IMAGE = X.reshape(1, 1, 1, 2)
CASES = {
    "opsets rising": softmax(("", 11), ("", 13)),
    "opsets falling": softmax(("", 13), ("", 11)),
    "opsets under both names": softmax(("", 11), ("ai.onnx.ml", 1), ("ai.onnx", 13)),
    "opsets of a function": softmax_function([("ai.onnx", 11), ("", 13)]),
    "opsets of two functions": softmax_function(11, 13),
    "default kept": Case(scaling(GAIN, inputs=[GAIN_INPUT]), X * 3),
    "default fed": Case(scaling(GAIN, inputs=[GAIN_INPUT]), X * 10, FED),
    "default fed in another shape": Case(
        scaling(GAIN, inputs=[pb.value("gain", ["n"])]), X * 7, {"x": X, "gain": SEVEN}
    ),
    "default fed, and listed twice": Case(scaling(GAIN, inputs=[GAIN_INPUT] * 2), X * 10, FED),
    "default of a shape fed": reshaping(TO),
    "default from a node kept": Case(
        scaling(inputs=[GAIN_INPUT], before=[constant(value=floats(3, 3))]), X * 3
    ),
    "default from a node fed": Case(
        scaling(inputs=[GAIN_INPUT], before=[constant(value=floats(3, 3))]), X * 10, FED
    ),
    "default of a shape from a node fed": reshaping(before=[constant("to", value_ints=[2, 1])]),
    "initializer twice": Case(scaling(GAIN, GAIN), X * 3),
    "the last initializer holds": Case(scaling(GAIN, OTHER_GAIN), X * 5),
    "the last Constant holds": Case(
        scaling(GAIN, before=[constant(value=floats(4, 4)), constant(value=floats(5, 5))]), X * 5
    ),
    "Constant with more": Case(scaling(before=[constant(value=floats(3, 3), dtype=1)]), X * 3),
    "Constant of a later opset": Case(
        scaling(before=[constant(value_floats=[3.0, 3.0])], opset=11), X * 3
    ),
    "LayerNormalization before its opset": Case(
        pb.model(
            [pb.node("LayerNormalization", ["x", "gain"], ["y"], epsilon=0.0)],
            [pb.value("x", [2])],
            ["y"],
            [GAIN],
            opset=14,
        ),
        floats(-3, 3),
    ),
    "output twice": Case(scaling(GAIN, outputs=["y", "y"]), X * 3, outputs=2),
    "sparse": Case(scaling(sparse=[pb.sparse(SEVEN, [1], [2], "gain")]), floats(0, 14)),
    "sparse by coordinates": Case(
        scaling(sparse=[pb.sparse(SEVEN, [[1, 0]], [2, 2], "gain")]), floats((0, 0), (7, 0))
    ),
    "sparse Constant": Case(
        scaling(before=[constant() + pb.field(5, SPARSE_VALUE)]), floats(0, 14)
    ),
    "unused and unreadable": Case(
        scaling(
            GAIN,
            pb.tensor(X, "short", {9: b"123"}),
            pb.tensor(X, "gone", pb.external(location="gone.bin")),
            pb.tensor(np.zeros([1] * 9, np.float32), "deep"),
            pb.tensor(X),
        ),
        X * 3,
    ),
    "external length 0": Case(
        scaling(pb.tensor(X, "gain", pb.external(location="x.bin", length=0))), X * X
    ),
    "private attribute": Case(scaling(GAIN, attrs={"__note": "a"}), X * 3),
    "blank auto_pad": one_node("MaxPool", IMAGE, IMAGE[..., 1:], kernel_shape=[1, 2], auto_pad=""),
    "a pool's pads beside auto_pad": one_node(
        "MaxPool", IMAGE, IMAGE[..., 1:], kernel_shape=[1, 2], auto_pad="VALID", pads=[0, 1, 0, 1]
    ),
    "one name, two lengths": Case(
        CONCAT, floats(*range(7)), {"a": floats(0, 1), "b": floats(2, 3, 4, 5, 6)}
    ),
    "one name, two axes": Case(scaling(GAIN, x_shape=["n", "n"]), X[None] * 3, {"x": X[None]}),
    "declared as a scalar": Case(scaling(GAIN, x_shape=[]), X * 3),
    "float64 to int32": one_node(
        "Cast", np.array([2**24 + 1.5, -2.5]), np.int32([2**24 + 1, -2]), to=6
    ),
    "float64": adding(np.array([1, 1e300]), np.array([1e-12, 1e299])),
    "uint16": adding(np.uint16([65000, 1]), np.uint16([500, 40000]), {5: [500, 40000]}),
    "uint32": adding(np.uint32([2**31, 1]), np.uint32([5, 2**32 - 2]), {11: [5, 2**32 - 2]}),
}


def by_command(path, case):
    command = Command(path.parent)
    words = [f"--input={name}={command.write(name + '.npy', x)}" for name, x in case.feed.items()]
    outputs = [f"out{place}.npy" for place in range(case.outputs)]
    words += [f"--output={name}" for name in outputs]
    assert command("run", path, *words, "--socket", os.environ["OPFUSE_SOCKET"]).err == ""
    return [command.read(name) for name in outputs]


def by_library(path, case):
    with contextlib.closing(Program()) as program:
        (y,) = program.run(path, case.feed, case.constants).values()
    return [y] * case.outputs


def by_python(path, case):
    with opfuse.Session(path) as session:
        results = session.run(None, case.feed)
        assert len(session.get_outputs()) == case.outputs
    return results


@pytest.mark.parametrize("run", [by_command, by_library, by_python])
@pytest.mark.parametrize("name", CASES)
def test_it_runs(tmp_path, name, run):
    case, path = CASES[name], tmp_path / "m.onnx"
    path.write_bytes(case.model)
    (tmp_path / "x.bin").write_bytes(X.tobytes())
    results = run(path, case)
    assert len(results) == case.outputs
    for y in results:
        assert_array_equal(y, case.y, strict=True)


def test_each_call_may_feed_a_default_or_not():
    with opfuse.Session(CASES["default fed"].model) as session:
        assert [port.name for port in session.get_inputs()] == ["x"]
        assert [port.name for port in session.get_overridable_initializers()] == ["gain"]
        assert [port["name"] for port in session.info["inputs"]] == ["x"]
        for feed, gain in [(FED, 10), ({"x": X}, 3), ({"x": X, "gain": X}, X), (FED, 10)]:
            assert_array_equal(session.run(None, feed)[0], X * gain)
        with pytest.raises(opfuse.BadRequest, match=r"'gain' must have shape \[2\]"):
            session.run(None, {"x": X, "gain": SEVEN})
        assert list(session.bind().inputs) == ["x"]
        io = session.bind(shapes={"gain": [2]})
        io.inputs["x"][:], io.inputs["gain"][:] = X, 4
        io.run()
        assert_array_equal(io.outputs["y"], X * 4)
    with opfuse.Session(reshaping(TO).model) as session:
        for to in [1, 2], None, [2, 1]:
            feed = {"x": X, "to": to} if to else {"x": X}
            assert list(session.run(None, feed)[0].shape) == (to or [2, 1])


def test_files_in_order_pass_over_a_default(tmp_path, daemon):
    command = Command(tmp_path, OPFUSE_SOCKET=daemon.socket)
    nodes = [pb.node("Mul", ["x", "gain"], ["y"])]
    command.write("m.onnx", pb.model(nodes, [GAIN_INPUT, pb.value("x", ["n"])], ["y"], [GAIN]))
    words = ["m.onnx", "--shape", "2", "-i", command.write("x.npy", X)]
    command("run", *words, "-o", "y.npy")
    assert_array_equal(command.read("y.npy"), X * 3)
    assert "ok" in command("verify", *words, "--expect", "y.npy").out
    assert "one file too many" in command.refusal("run", *words, "-i", "x.npy")


def test_a_name_fills_in_only_what_the_other_inputs_agree_on(tmp_path, daemon):
    inputs = [pb.value(name, ["length"]) for name in "abc"]
    model = pb.model([pb.node("Concat", list("abc"), ["y"], axis=0)], inputs, ["y"])
    with opfuse.Session(model, shapes={"a": [2], "b": [5]}) as session:
        assert [port["shape"] for port in session.info["inputs"]] == [[2], [5], ["length"]]
        assert session.bind(shapes={"b": [2]}).outputs["y"].shape == (6,)
    command = Command(tmp_path, OPFUSE_SOCKET=daemon.socket)
    words = ["explain", command.write("m.onnx", model), "--shape", "a=2"]
    assert "length" not in command(*words).out
    assert "length" in command(*words, "--shape", "b=5").out
