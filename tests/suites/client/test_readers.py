"""The file readers: in the daemon, and in `opfuse convert`, which needs none."""

import io
import json
import os
import resource

import msgpack
import numpy as np
import pytest
from tools.support.connection import Connection, LoadedGraph, Refused

from . import protobuf as pb
from .tools import RELU, X

LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"
LARGE = np.arange(1000, dtype=np.float32)
INPUT = [pb.value("x", [2, 3])]


def convert(alone, name, content, *options):
    return msgpack.unpackb(alone("convert", alone.write(name, content), "-", *options).bytes)


def load(connection, path, **options):
    """As a client that opens any file that it is asked for."""
    try:
        return LoadedGraph(connection, path, **options)
    except Refused as refused:
        if refused.code != "needs_files":
            raise
        files = {}
        for name in refused.error["files"]:
            with open(path.parent / name, "rb") as file:
                files[name] = connection.call("attach", file.fileno(), file=True)["buffer"]
    return LoadedGraph(connection, path, files=files, **options)


@pytest.fixture
def weight_in(alone, daemon):
    """Gives the constant `w` of a model, on which the daemon and the command must agree."""

    def read(name, content):
        constant, *_ = convert(alone, name, content)["constants"]
        with Connection(daemon.socket) as connection:
            loaded = load(connection, alone.folder / name, outputs=["w"]).run({"x": X})["w"]
        assert loaded.dtype == constant["dtype"]
        np.testing.assert_array_equal(loaded, array_of(constant))
        return loaded

    return read


@pytest.fixture
def refusal(alone, daemon):
    """Gives the message for a bad file, on which the daemon and the command must agree."""

    def refuse(name, content):
        printed = alone.refusal("convert", alone.write(name, content), "-")
        with Connection(daemon.socket) as connection, pytest.raises(Refused) as caught:
            load(connection, alone.folder / name)
        assert caught.value.code in ("invalid_graph", "unsupported", "limit_exceeded")
        message = caught.value.error["message"].removeprefix(f"{alone.folder}/")
        assert message.startswith(name) and message.partition("'?'")[0] in printed
        return message

    return refuse


def array_of(constant):
    return np.frombuffer(constant["data"], constant["dtype"]).reshape(constant["shape"])


def with_weight(array, storage=None):
    return pb.model(
        [pb.node("Add", ["x", "w"], ["y"])], INPUT, ["y"], [pb.tensor(array, "w", storage)]
    )


def with_sparse(indices, shape):
    weight = pb.sparse(np.ones(1, np.float32), indices, shape, "w")
    return pb.model([pb.node("Add", ["x", "w"], ["y"])], INPUT, ["y"], sparse=[weight])


def test_onnx_becomes_a_document(alone):
    attrs = {"f": 0.5, "i": -(2**63), "s": "SAME", "fs": [1.5], "ints": [], "ss": ["a", "b"]}
    nodes = [pb.node("Op", ["x", "", "w"], ["y"], "first", t=X, body=b"", **attrs)]
    nodes += [pb.node("Fused", ["y"], ["z"], domain="com.vendor")]
    inputs = [
        pb.value("x", ["batch", -1, "?", 3]),
        pb.value("w", [2, 3]),
        pb.value("any", None, 16),
    ]
    document = convert(
        alone, "m.onnx", pb.model(nodes, inputs, ["z"], [pb.tensor(X, "w")], opset=13)
    )
    tensor = {"dtype": "float32", "shape": [2, 3], "data": X.tobytes()}
    assert document == {
        "opset": 13,
        "inputs": [
            {"name": "x", "dtype": "float32", "shape": ["batch", -1, -1, 3]},
            {"name": "any", "dtype": "bfloat16"},
        ],
        "optional_inputs": [{"name": "w", "dtype": "float32", "shape": [2, 3]}],
        "constants": [{"name": "w", **tensor}],
        "nodes": [
            {"op": "Op", "name": "first", "inputs": ["x", "", "w"], "outputs": ["y"]}
            | {"attrs": {"t": tensor, "body": {"nodes": [], "outputs": []}, **attrs}},
            {"op": "com.vendor.Fused", "inputs": ["y"], "outputs": ["z"]},
        ],
        "outputs": ["z"],
    }


@pytest.mark.parametrize(
    "array, storage",
    [
        (X, {4: X.tobytes()}),
        (X, {4: X.ravel().tolist()}),
        (X.astype(np.float64), {10: X.astype(np.float64).tobytes()}),
        (np.array([2**62 + 1, -1]), {7: [2**62 + 1, -1]}),
        (np.array([-128, 127], np.int8), {5: [-128, 127]}),
        (np.array([65535, 1], np.uint16), {5: [65535, 1]}),
        (np.array([2**32 - 1, 1], np.uint32), {11: [2**32 - 1, 1]}),
        (np.array([True, False]), {5: [1, 0]}),
        (np.array([1, -2], np.float16), {5: [0x3C00, 0xC000]}),
        (np.zeros((0, 3), np.float32), None),
        (np.arange(100_000, dtype=np.int32), None),
        (LARGE, {4: LARGE.tobytes()}),
        (LARGE, {4: LARGE.tolist()}),
        (LARGE, {4: [LARGE[:400].tobytes(), LARGE[400:].tobytes()]}),
        (LARGE, {4: [LARGE[:1].tobytes(), LARGE[1:].tobytes()]}),
        (LARGE, {4: LARGE.tobytes(), 9: b""}),
        (LARGE, {9: [bytes(LARGE.nbytes), LARGE.tobytes()]}),
        (LARGE, {12: "a note" * 1000, 9: LARGE.tobytes()}),
        (LARGE.astype(np.float64), {10: LARGE.astype(np.float64).tobytes()}),
        (LARGE.astype(np.int64), {7: list(range(1000))}),
        (LARGE.repeat(2) > 9, None),
    ],
)
def test_onnx_tensor_storage(weight_in, array, storage):
    weight = weight_in("m.onnx", with_weight(array, storage))
    assert weight.dtype == array.dtype
    np.testing.assert_array_equal(weight, array)


def test_large_tensors_in_nodes_and_functions(opfuse):
    inner = pb.function("F", [], ["c"], [pb.node("Constant", [], ["c"], value=-LARGE)])
    nodes = [pb.node("Constant", [], ["y"], value=LARGE), call("F", [], ["z"])]
    opfuse.write("m.onnx", pb.model(nodes, [], ["y", "z"], [], [inner]))
    opfuse("run", "m.onnx", "-o", "y.npy", "-o", "z.npy")
    np.testing.assert_array_equal([opfuse.read("y.npy"), opfuse.read("z.npy")], [LARGE, -LARGE])


def test_a_large_sparse_tensor_with_external_values(alone, weight_in):
    alone.write("values.bin", LARGE.tobytes())
    values = pb.tensor(LARGE, "w", pb.external(location="values.bin"))
    weight = pb.message({1: values, 2: pb.tensor(np.arange(1000)[::-1]), 3: 1000})
    model = pb.model([], INPUT, ["w"], sparse=[weight])
    np.testing.assert_array_equal(weight_in("m.onnx", model), LARGE[::-1])


def test_msgpack_with_every_kind_of_value(alone, weight_in):
    numbers = [0, -1, 200, -100, 2**15, -(2**15), 2**31, -(2**31), 2**63, -(2**63), 0.5]
    notes = [None, True, *numbers, *(kind * n for kind in ("x", b"x") for n in (1, 40, 300))]
    notes += ["x" * 70_000, [0] * 70_000, {str(key): 0 for key in range(20)}]
    notes += [msgpack.ExtType(1, bytes(size)) for size in (1, 2, 3, 4, 8, 16, 300, 70_000)]
    document = {
        "nodes": [{"op": "Neg", "inputs": ["w"], "outputs": ["y"], "attrs": {"__notes": notes}}],
        "constants": [{"name": "w", "dtype": "float32", "shape": [1000], "data": LARGE.tobytes()}],
        "outputs": ["y"],
    }
    assert convert(alone, "m.msgpack", msgpack.packb(document)) == document
    np.testing.assert_array_equal(weight_in("m.msgpack", msgpack.packb(document)), LARGE)


def test_external_data(alone, weight_in):
    alone.write("sub dir/data/w.bin", bytes(5) + X.tobytes() + bytes(7))
    model = with_weight(X, pb.external(location="data/w.bin", offset=5, length=X.nbytes))
    np.testing.assert_array_equal(weight_in("sub dir/M.ONNX", model), X)


def test_a_file_for_each_tensor_with_few_descriptors(opfuse):
    names = [opfuse.write(f"w{n}", np.float32(n).tobytes()) for n in range(200)]
    weights = [pb.tensor(X[0, :1], name, pb.external(location=name)) for name in names]
    opfuse.write("m.onnx", pb.model([pb.node("Concat", names, ["y"], axis=0)], [], ["y"], weights))
    limits = 100, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    few = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits)}
    opfuse("convert", "m.onnx", "m.msgpack", **few)
    for name in "m.onnx", "m.msgpack":
        opfuse("run", name, "-o", "y.npy", **few)
        np.testing.assert_array_equal(opfuse.read("y.npy"), np.arange(200))


def test_an_unused_initializer_may_lack_its_file(weight_in):
    weights = [pb.tensor(X, "unused", pb.external(location="gone.bin")), pb.tensor(X, "w")]
    np.testing.assert_array_equal(weight_in("m.onnx", pb.model([], INPUT, ["w"], weights)), X)


def test_external_data_as_a_model_hub_links_it(alone, opfuse):
    alone.write("blobs/1", with_weight(X, pb.external(location="w.bin")))
    alone.write("blobs/2", X.tobytes())
    (alone.folder / "snapshot").mkdir()
    os.symlink("../blobs/1", alone.folder / "snapshot/m.onnx")
    os.symlink("../blobs/2", alone.folder / "snapshot/w.bin")
    (constant,) = msgpack.unpackb(alone("convert", "snapshot/m.onnx", "-").bytes)["constants"]
    np.testing.assert_array_equal(array_of(constant), X)
    opfuse("run", "snapshot/m.onnx", "-i", opfuse.write("x.npy", X), "-o", "y.npy")
    np.testing.assert_array_equal(opfuse.read("y.npy"), 2 * X)


@pytest.mark.parametrize(
    "entries, cause",
    [
        ({"location": "gone.bin"}, "belongs in the model's folder"),
        ({"location": "../outside.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "outside the model's folder"),
        ({"location": "pointer.bin"}, "git lfs pull"),
        ({"location": "w.bin", "offset": 1}, "too few"),
        ({"location": "w.bin", "offset": 2**63 - 1}, "too few"),
        ({"location": "w.bin", "offset": -1}, "needs a location, an offset"),
        ({"location": "w.bin", "length": 4}, "a length of 24"),
    ],
)
def test_bad_external_data(alone, opfuse, entries, cause):
    alone.write("outside.bin", X.tobytes())
    alone.write("model/w.bin", X.tobytes())
    alone.write("model/pointer.bin", LFS_POINTER)
    os.symlink("../outside.bin", alone.folder / "model/link.bin")
    name = alone.write("model/m.onnx", with_weight(X, pb.external(**entries)))
    for message in alone.refusal("convert", name, "-"), opfuse.refusal("explain", name):
        assert cause in message and message.count(f"{name}: ") == 1


def call(name, inputs, outputs, **attrs):
    return pb.node(name, inputs, outputs, domain="local", **attrs)


def test_functions_are_inlined(opfuse):
    body = [
        pb.node("LeakyRelu", ["a"], ["y"], alpha=pb.Reference("slope")),
        pb.node("Clip", ["y", "low"], ["clipped"]),
        pb.node("Neg", ["clipped"], ["out"]),
    ]
    outer = [call("F", ["a"], ["", "t"], slope=pb.Reference("s")), call("F", ["t", "b"], ["c"])]
    functions = [
        pb.function("G", ["a", "b"], ["c"], outer),
        pb.function("F", ["a", "low"], ["clipped", "out"], body, slope=0.25),
        pb.function("F", ["a"], ["b"], [pb.node("Abs", ["a"], ["b"])], overload="other"),
    ]
    nodes = [call("G", ["x", "floor"], ["y"], s=0.5), call("F", ["x"], ["z"], overload="other")]
    floor = pb.tensor(np.array(-1, np.float32), "floor")
    opfuse.write("m.onnx", pb.model(nodes, INPUT, ["y", "z"], [floor], functions))
    opfuse("run", "m.onnx", "-i", opfuse.write("x.npy", X), "-o", "y.npy", "-o", "z.npy")
    first = -np.where(X < 0, X * 0.5, X)
    np.testing.assert_array_equal(opfuse.read("y.npy"), np.maximum(first * 0.25, first).clip(-1))
    np.testing.assert_array_equal(opfuse.read("z.npy"), abs(X))


def test_runaway_functions_are_refused(refusal):
    def model(functions):
        return pb.model([call("F0", ["x"], ["y"])], INPUT, ["y"], [], functions)

    recursive = [pb.function("F0", ["a"], ["b"], [call("F0", ["a"], ["b"])])]
    assert "'F0' calls itself" in refusal("m.onnx", model(recursive))
    doubling = [
        pb.function(f"F{n}", ["a"], ["b"], [call(f"F{n + 1}", ["a"], ["b"])] * 2) for n in range(30)
    ]
    assert "too large" in refusal("m.onnx", model(doubling))


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("m.onnx", LFS_POINTER, "git lfs pull"),
        ("m.json", LFS_POINTER, "git lfs pull"),
        ("m.onnx", "<!DOCTYPE html><html>", "web page"),
        ("m.pt", b"PK\3\4" + bytes(30), "export the model to ONNX"),
        ("m.onnx", b"", "empty"),
        ("m.onnx", with_weight(X)[:-20], "cut short"),
        ("m.onnx", with_weight(LARGE)[:2000], "cut short"),
        ("m.onnx", with_weight(LARGE, {9: bytes(2000)}), "needs 4000 bytes, but it has 2000"),
        ("m.onnx", with_weight(LARGE, {10: bytes(4000)}), "needs 4000 bytes, but it has 0"),
        ("m.onnx", pb.model([], INPUT, [b"\xe9"]), "is not UTF-8"),
        ("m.onnx", pb.model([pb.node("Elu", [], [], a=1) * 2], [], []), "two attributes 'a'"),
        ("m.msgpack", msgpack.packb({"data": bytes(5000)})[:-1], "cut short"),
        ("m.onnx", with_weight(X, {9: bytes(5)}), "initializer 'w': its shape 2x3 needs 24 bytes"),
        ("m.onnx", with_sparse([6], [2, 3]), "initializer 'w': its index 0 lies outside"),
        ("m.onnx", with_sparse([[0, 3]], [2, 3]), "its index 0 lies outside"),
        ("m.onnx", with_sparse([0, 1], [2, 3]), "an integer index for each value"),
        ("m.onnx", with_sparse([0], [2**29]), "expand to over 1 GiB"),
        ("m.json", '{"nodes": [],\n "nodes": []}', "line 2"),
        ("m.json", '{"a": NaN}', 'write "nan"'),
        ("m.json", "[]", "a graph is a map"),
        ("m.json", "[" * 200 + "]" * 200, "nested"),
        ("m.json", b'{"\xe9": 1}', "save it as UTF-8"),
        ("m.msgpack", b"\x81\xa1a\xdd\xff\xff\xff\xff", "not a graph in msgpack"),
        ("m.json", {"constants": [{"name": "w", "buffer": 1}]}, "only a request can"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_bad_graph_files(refusal, name, content, cause):
    assert cause in refusal(name, content)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["my graph.JSON", "no extension"])
def test_json_as_editors_save_it(alone, encoding, name):
    document = RELU | {"outputs": ["größe 😀"]}
    text = json.dumps(document, indent="\t", ensure_ascii=False).replace("\n", "\r\n")
    mark = "\ufeff" if "16" in encoding else ""
    assert convert(alone, name, (mark + text).encode(encoding)) == document


def test_json_keeps_every_bit(alone):
    floats = np.array([np.inf, -np.inf, np.nan, -0.0, 1e-45, 0.1, 3.4e38], np.float32)
    weights = [pb.tensor(floats, "f"), pb.tensor(np.array([2**63 - 1, -(2**63)]), "i")]
    weights += [pb.tensor(np.array([2**32 - 1], "u4"), "u"), pb.tensor(np.array([0.1]), "d")]
    alone("convert", alone.write("m.onnx", pb.model([], INPUT, ["x"], weights)), "m.json")
    first, second, *others = json.loads((alone.folder / "m.json").read_text())["constants"]
    assert np.array(list(map(float, first["data"])), np.float32).tobytes() == floats.tobytes()
    assert second["data"] == [2**63 - 1, -(2**63)]
    assert [constant["data"] for constant in others] == [[2**32 - 1], [0.1]]


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def with_file(alone, content, **declared):
    alone.write("w.npy", content)
    return {"constants": [{"name": "w", "file": "w.npy", **declared}], "outputs": ["w"]}


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f2", "<f8", ">i8", "u1", ">u2", "u4", "u8", "?"])
def test_npy_in_any_form(alone, weight_in, version, order, dtype):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    weight = weight_in("m.json", with_file(alone, npy(array, version)))
    assert weight.dtype == ("int64" if dtype == "u8" else array.dtype.name)
    np.testing.assert_array_equal(weight, array)


@pytest.mark.parametrize(
    "content, declared, cause",
    [
        (npy(X)[:-1], {}, "cut short"),
        (npy(X) * 2, {}, "one array to a file"),
        (X.tobytes(), {}, "not an .npy file"),
        (npy(X.astype(complex)), {}, "'c16'"),
        (npy(X.astype(object)), {}, "'O'"),
        (npy(np.zeros(2, "f4,i4")), {}, "records"),
        (npy(np.array([2**63], "u8")), {}, "too large for int64"),
        (npy(X), {"shape": [3, 2]}, "its shape is 2x3"),
        (npy(X), {"dtype": "int32"}, "float32 where int32"),
        (npy(np.array([1, 256])), {"dtype": "uint8"}, "element 1, 256"),
        (npy(np.array([1e39])), {"dtype": "float32"}, "cannot hold element 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_npy(alone, refusal, content, declared, cause):
    message = refusal("m.json", with_file(alone, content, **declared))
    assert "w.npy" in message and cause in message
