"""Writes the first inputs of the onnx, json or npy fuzzer into a folder of that name."""

import io
import itertools
import json
import sys
from pathlib import Path

import msgpack
import numpy as np
from suites.client import protobuf as pb

ONNX_CASES = Path("/usr/share/libonnx-testdata/data/node")


def onnx_files():
    for case in sorted(ONNX_CASES.iterdir())[::5]:
        paths = [case / "model.onnx", case / "test_data_set_0/input_0.pb"]
        yield from (path.read_bytes()[:6000] for path in paths if path.exists())
    halves = np.ones(3, np.float16)
    for storage in (None, {5: [1, 2, 3]}, pb.external(location="w.bin", offset=0, length=6)):
        weights = [pb.tensor(halves, "w", storage), pb.tensor(np.ones(1025, np.float32), "big")]
        leaky = pb.node("LeakyRelu", ["a"], ["t"], alpha=pb.Reference("slope"), value=halves)
        inner = pb.function(
            "F", ["a", "b"], ["c"], [leaky, pb.node("Neg", ["t"], ["c"])], slope=0.5
        )
        calls = [pb.node("F", ["a"], [name], domain="local", slope=[1.0]) for name in "tb"]
        outer = pb.function("G", ["a"], ["b"], calls)
        nodes = [pb.node("G", ["x"], ["y"], domain="local")]
        yield pb.model(nodes, [pb.value("x", ["n", 3])], ["y"], weights, [inner, outer])
    large = np.ones(300, np.float32)
    for storage in (
        None,
        {4: large.tobytes()},
        {4: [large[:280].tobytes(), large[280:].tobytes()]},
    ):
        constant = pb.node("Constant", [], ["y"], value=large)
        body = pb.message({1: constant, 5: pb.tensor(large, "w", storage)})
        nodes = [constant, pb.node("If", ["x"], ["z"], then_branch=body)]
        model = pb.model(nodes, [pb.value("x", [])], ["y"], [pb.tensor(large, "w", storage)])
        yield model + pb.message({2: "producer", 14: [pb.message({1: "key", 2: "value"})] * 2})
    for indices in [0, 2, 5], [[0, 0], [0, 2], [1, 2]]:
        inputs, weight = [pb.value("w", [2, 3], 10)], pb.sparse(halves, indices, [2, 3], "w")
        yield pb.model([pb.node("Neg", ["w"], ["y"])], inputs, ["y"], sparse=[weight])


def json_files():
    for storage in ({"data": [1, "inf", -2.5]}, {"file": "w.npy"}, {"buffer": 1, "offset": 0}):
        constant = {"dtype": "float32", "shape": [3], **storage}
        document = {
            "inputs": [{"name": "x", "dtype": "int64", "shape": ["n", -1, 3]}],
            "constants": [{"name": "w", **constant}],
            "nodes": [
                {"op": "Constant", "outputs": ["c"], "attrs": {"value": constant}},
                {"op": "Sum", "name": "é", "inputs": ["x", "w", "c", ""], "outputs": ["y"]},
            ],
            "outputs": ["y"],
        }
        yield from (json.dumps(document).encode(code) for code in ("utf-8", "utf-8-sig", "utf-16"))
        yield msgpack.packb(document)
    for shape in [1024], [1023]:
        constant = {"name": "w", "dtype": "float32", "shape": shape, "data": bytes(4096)}
        yield msgpack.packb({"constants": [constant], "outputs": ["w"]})


def npy_files():
    dtypes = ["<f4", ">f8", "f2", "i1", "?", ">u2", "u4", "u8", ">i8"]
    for dtype, shape, version in itertools.product(dtypes, [(), (0, 2), (2, 3, 2)], [1, 3]):
        stream = io.BytesIO()
        np.lib.format.write_array(stream, np.ones(shape, dtype, "CF"[version > 1]), (version, 0))
        yield stream.getvalue()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    seeds = {"onnx": onnx_files, "json": json_files, "npy": npy_files}[folder.name]
    for number, seed in enumerate(seeds()):
        (folder / f"seed-{number}").write_bytes(seed)
