"""The file readers, seen through `opfuse convert`, which needs no daemon."""

import io
import json
import os

import msgpack
import numpy as np
import pytest

from . import protobuf as pb
from .tools import RELU, X

LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"
INPUT = [pb.value("x", [2, 3])]


def convert(alone, name, content, *options):
    return msgpack.unpackb(alone("convert", alone.write(name, content), "-", *options).bytes)


def refusal(alone, name, content):
    message = alone.refusal("convert", alone.write(name, content), "-")
    assert name in message
    return message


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
            | {"attrs": {"t": tensor, "body": "subgraph", **attrs}},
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
    ],
)
def test_onnx_tensor_storage(alone, array, storage):
    (constant,) = convert(alone, "m.onnx", with_weight(array, storage))["constants"]
    assert array_of(constant).dtype == array.dtype
    np.testing.assert_array_equal(array_of(constant), array)


def test_external_data(alone):
    alone.write("sub dir/data/w.bin", bytes(5) + X.tobytes() + bytes(7))
    model = with_weight(X, pb.external(location="data/w.bin", offset=5, length=X.nbytes))
    (constant,) = convert(alone, "sub dir/M.ONNX", model)["constants"]
    np.testing.assert_array_equal(array_of(constant), X)


def test_external_data_as_a_model_hub_links_it(alone):
    alone.write("blobs/1", with_weight(X, pb.external(location="w.bin")))
    alone.write("blobs/2", X.tobytes())
    (alone.folder / "snapshot").mkdir()
    os.symlink("../blobs/1", alone.folder / "snapshot/m.onnx")
    os.symlink("../blobs/2", alone.folder / "snapshot/w.bin")
    (constant,) = msgpack.unpackb(alone("convert", "snapshot/m.onnx", "-").bytes)["constants"]
    np.testing.assert_array_equal(array_of(constant), X)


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
def test_bad_external_data(alone, entries, cause):
    alone.write("outside.bin", X.tobytes())
    alone.write("model/w.bin", X.tobytes())
    alone.write("model/pointer.bin", LFS_POINTER)
    os.symlink("../outside.bin", alone.folder / "model/link.bin")
    assert cause in refusal(alone, "model/m.onnx", with_weight(X, pb.external(**entries)))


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


def test_runaway_functions_are_refused(alone):
    def model(functions):
        return pb.model([call("F0", ["x"], ["y"])], INPUT, ["y"], [], functions)

    recursive = [pb.function("F0", ["a"], ["b"], [call("F0", ["a"], ["b"])])]
    assert "'F0' calls itself" in refusal(alone, "m.onnx", model(recursive))
    doubling = [
        pb.function(f"F{n}", ["a"], ["b"], [call(f"F{n + 1}", ["a"], ["b"])] * 2) for n in range(30)
    ]
    assert "too large" in refusal(alone, "m.onnx", model(doubling))


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("m.onnx", LFS_POINTER, "git lfs pull"),
        ("m.json", LFS_POINTER, "git lfs pull"),
        ("m.onnx", "<!DOCTYPE html><html>", "web page"),
        ("m.pt", b"PK\3\4" + bytes(30), "export the model to ONNX"),
        ("m.onnx", b"", "empty"),
        ("m.onnx", with_weight(X)[:-20], "cut short"),
        ("m.onnx", with_weight(X, {9: bytes(5)}), "initializer 'w': its shape 2x3 needs 24 bytes"),
        ("m.onnx", with_sparse([6], [2, 3]), "initializer 'w': its index 0 lies outside"),
        ("m.onnx", with_sparse([[0, 3]], [2, 3]), "its index 0 lies outside"),
        ("m.onnx", with_sparse([0, 1], [2, 3]), "an integer index for each value"),
        ("m.onnx", with_sparse([0], [2**29]), "expand to over 1 GiB"),
        ("m.json", '{"nodes": [],\n "nodes": []}', "line 2"),
        ("m.json", '{"a": NaN}', 'write "nan"'),
        ("m.json", "[]", "a graph is a map"),
        ("m.json", "[" * 100 + "]" * 100, "nested"),
        ("m.json", b'{"\xe9": 1}', "save it as UTF-8"),
        ("m.msgpack", b"\x81\xa1a\xdd\xff\xff\xff\xff", "not a graph in msgpack"),
        ("m.json", {"constants": [{"name": "w", "buffer": 1}]}, "only a request can"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_bad_graph_files(alone, name, content, cause):
    assert cause in refusal(alone, name, content)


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
    return {"constants": [{"name": "w", "file": "w.npy", **declared}]}


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f2", "<f8", ">i8", "u1", ">u2", "u4", "u8", "?"])
def test_npy_in_any_form(alone, version, order, dtype):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    (constant,) = convert(alone, "m.json", with_file(alone, npy(array, version)))["constants"]
    assert constant["dtype"] == ("int64" if dtype == "u8" else array.dtype.name)
    np.testing.assert_array_equal(array_of(constant), array)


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
def test_bad_npy(alone, content, declared, cause):
    message = refusal(alone, "m.json", with_file(alone, content, **declared))
    assert "w.npy" in message and cause in message
