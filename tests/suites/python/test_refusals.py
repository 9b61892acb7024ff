"""What is not implemented is refused at once and in full, with a cut that loads."""

import ast
import io
import json
import shlex
import zipfile

import numpy as np
import opfuse
import pytest
from numpy.testing import assert_array_equal
from tools.support.connection import Connection, LoadedGraph, Refused

from suites.client import protobuf as pb
from suites.client.tools import Command, X

STRING, FLOAT8 = 8, 17
ODD = '-it\'s, "odd" $HOME\\'
CUT = {ODD: np.maximum(X, 0), "/head/Neg:0": -X, "apart": abs(X)}
LACKS = [
    "dtype string (input 'text')",
    "operator ai.onnx.ml.ZipMap",
    "operator SequenceConstruct",
    "operator ai.onnx.preview.training.Adam",
    "Cast with to=8, which is string",
    "Dropout with training_mode=1",
    "BatchNormalization in training mode",
    "dtype float8e4m3fn (constant 'small')",
]


def lacking(shape):
    """All that it lacks is in one branch, but for the input and a use of the result."""
    small = pb.message({1: [1], 2: FLOAT8, 8: "small", 9: b"\0"})
    inner = [
        pb.node("SequenceConstruct", ["/head/Neg:0", "text", "small", "fixed"], ["a"]),
        pb.node("Adam", ["a"], ["b"], domain="ai.onnx.preview.training"),
        pb.node("Dropout", ["b", "", "on"], ["c"]),
        pb.node("BatchNormalization", ["c"] * 5, ["d", "mean", "variance"]),
        pb.node("Cast", ["d"], ["e"], to=STRING),
    ]
    branches = {"then_branch": pb.graph(inner, [], ["e"], [small])}
    nodes = [
        pb.node("Relu", ["x"], [ODD]),
        pb.node("Neg", ["x"], ["/head/Neg:0"]),
        pb.node("Not", ["on"], ["fixed"]),
        pb.node("If", ["on"], ["chosen"], **branches, else_branch=pb.graph([], [], [ODD])),
        pb.node("Relu", ["chosen"], ["after"]),
        pb.node("ZipMap", ["after"], ["y"], domain="ai.onnx.ml"),
        pb.node("Abs", ["x"], ["apart"]),
    ]
    inputs = [pb.value("x", shape), pb.value("text", None, STRING)]
    return pb.model(nodes, inputs, ["y", "apart"], [pb.tensor(np.array(True), "on")])


@pytest.fixture
def command(tmp_path, daemon):
    return Command(tmp_path, OPFUSE_SOCKET=daemon.socket)


def advice_in(message, start):
    assert [phrase for phrase in LACKS if phrase not in message] == []
    assert "shape" not in message
    return message.partition(f"To run the model up to there, {start}")[2]


@pytest.mark.parametrize("shape", [[2, 3], ["n", 3], None])
def test_the_constructor_refuses_and_names_a_cut(shape):
    with pytest.raises(opfuse.Unsupported) as caught:
        opfuse.Session(lacking(shape))
    names = ast.literal_eval(advice_in(str(caught.value), "pass outputs="))
    assert names == caught.value.outputs and set(names) == set(CUT)
    with opfuse.Session(lacking(shape), outputs=names) as session:
        assert_array_equal(session.run(None, {"x": X}), [CUT[name] for name in names])


def test_a_document_in_memory_can_be_cut_there_too(command):
    nodes = [pb.node("Neg", ["x"], ["a"]), pb.node("Novel", ["a", "text"], ["y"])]
    inputs = [pb.value("x", [2, 3]), pb.value("text", [1], STRING)]
    command("convert", command.write("m.onnx", pb.model(nodes, inputs, ["y"])), "m.json")
    document = json.loads((command.folder / "m.json").read_text())
    with pytest.raises(opfuse.Unsupported) as caught:
        opfuse.Session(document)
    with opfuse.Session(document, outputs=caught.value.outputs) as session:
        assert_array_equal(session.run(None, {"x": X}), [-X])


@pytest.mark.parametrize("action", ["run", "bench", "explain", "precompile", "verify"])
def test_the_command_names_it_as_options(command, action):
    process = command.start(action, command.write("m.onnx", lacking(None)))
    message = process.communicate()[1].decode()
    options = shlex.split(advice_in(message, "give ").splitlines()[0])
    assert process.returncode and len(options) == 5
    files = [word for name in CUT for word in ("-o", f"{len(name)}.npy")]
    command("run", "m.onnx", "-i", command.write("x.npy", X), *options, *files)
    found = sorted(command.read(file).tolist() for file in files[1::2])
    assert found == sorted(value.tolist() for value in CUT.values())


def test_the_socket_names_it_as_a_parameter(command, daemon):
    path = command.folder / command.write("m.onnx", lacking([2, 3]))
    with Connection(daemon.socket) as connection:
        with pytest.raises(Refused) as caught:
            LoadedGraph(connection, path)
        parameters = json.loads(
            "{" + advice_in(caught.value.error["message"], "load it with ") + "}"
        )
        np.testing.assert_equal(LoadedGraph(connection, path, **parameters).run({"x": X}), CUT)


def test_a_cut_of_many_tensors_is_shortened_and_still_loads():
    names = [f"a tensor with a long name, number {i}" for i in range(200)]
    nodes = [*(pb.node("Neg", ["x"], [name]) for name in names), pb.node("Novel", names, ["y"])]
    model = pb.model(nodes, [pb.value("x", [2, 3])], ["y"])
    with pytest.raises(opfuse.Unsupported) as caught:
        opfuse.Session(model)
    with opfuse.Session(model, outputs=caught.value.outputs) as session:
        assert_array_equal(session.run(None, {"x": X})[-1], -X)


def test_no_cut_is_named_where_nothing_would_be_computed():
    nodes = [pb.node("Novel", ["x"], ["a"]), pb.node("Relu", ["a"], ["y"])]
    with pytest.raises(opfuse.Unsupported, match=r"operator Novel \(node 'a'\)$") as caught:
        opfuse.Session(pb.model(nodes, [pb.value("x", [2, 3])], ["y"]))
    assert not caught.value.outputs


@pytest.mark.parametrize("action", ["run", "bench", "verify"])
def test_the_command_refuses_before_it_asks_for_an_input(command, action):
    model = pb.model([pb.node("Novel", ["x"], ["y"])], [pb.value("x", ["n", 3])], ["y"])
    assert "operator Novel" in command.refusal(action, command.write("m.onnx", model))


@pytest.mark.parametrize("shape", ["2x3", "scalar"])
def test_the_shape_that_is_asked_for_can_be_given(command, shape):
    command.write("m.onnx", pb.model([pb.node("Neg", ["x"], ["y"])], [pb.value("x")], ["y"]))
    assert "--shape" in command.refusal("explain", "m.onnx")
    assert "Neg" in command("explain", "m.onnx", "--shape", f"x={shape}").out


def checkpoint():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("weights/data.pkl", b"\x80\x02}.")
    return file.getvalue()


@pytest.mark.parametrize("name", ["model", "model.onnx", "model.json"])
@pytest.mark.parametrize(
    "content, kind",
    [
        (b"\x14\0\0\0ORTM" + bytes(40), "ONNX Runtime's own format (.ort)"),
        (b" \0\0\0TFL3" + bytes(40), "TensorFlow Lite model (.tflite)"),
        (b"GGUF\3\0\0\0" + bytes(40), "GGUF file"),
        (checkpoint(), "PyTorch checkpoint (.pt)"),
        (b"\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19.", "PyTorch checkpoint (.pt)"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b'\x10\0\0\0\0\0\0\0{"w": {}}       ', "safetensors"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_format_is_named_by_its_content(command, name, content, kind):
    assert kind in command.refusal("explain", command.write(name, content))
    with pytest.raises(opfuse.InvalidGraph) as caught:
        opfuse.Session(command.folder / name)
    assert kind in str(caught.value)
