"""opfuse run, bench, explain and status."""

import json
import re

import msgpack
import numpy as np
import pytest
from tools.support.connection import Connection

from . import protobuf as pb
from .tools import PAIR, RELU, X, graph, node, port

RESHAPE = graph([port("x", [2, 3]), port("to", [2], "int64")], [node("Reshape", "x to", "y")])
IMAGE = graph([port("x", ["batch", 3, 8, 6])], [node("Relu", "x", "y")])


@pytest.fixture(autouse=True)
def files(opfuse):
    opfuse.write("relu.json", RELU)
    opfuse.write("pair.json", PAIR)
    opfuse.write("x.npy", X)
    opfuse.write("ones.npy", np.ones_like(X))


@pytest.mark.parametrize(
    "words",
    [
        "-i x.npy -i ones.npy -o y.npy -o z.npy",
        "-i b=ones.npy -i x.npy -o z=z.npy -o y.npy",
        "-iones.npy --input=a=x.npy --output y.npy -oz.npy",
    ],
)
def test_files_go_by_name_or_in_order(opfuse, words):
    process = opfuse("run", "pair.json", *words.split())
    assert process.out == process.err == ""
    np.testing.assert_array_equal(opfuse.read("y.npy"), np.maximum(X - 1, 0))
    np.testing.assert_array_equal(opfuse.read("z.npy"), -X)


def test_every_format(opfuse):
    opfuse.write("a=b c.PB", pb.tensor(X))
    onnx = pb.model([pb.node("Relu", ["x"], ["y"])], [pb.value("x")], ["y"])
    for name, content in {"m.onnx": onnx, "m.msgpack": msgpack.packb(RELU)}.items():
        opfuse("run", opfuse.write(name, content), "-i", "a=b c.PB", "-o", name + ".npy")
        np.testing.assert_array_equal(opfuse.read(name + ".npy"), np.maximum(X, 0))


def test_large_constants_and_a_summary(opfuse):
    weights = np.arange(2000, dtype=np.float32)
    weights[7], weights[1500] = np.nan, 1999
    opfuse.write("w.npy", weights)
    document = graph([port("x", [])], [node("Add", "x w", "y")])
    opfuse.write("m.json", document | {"constants": [{"name": "w", "file": "w.npy"}]})
    assert opfuse("run", "m.json", "-i", opfuse.write("s.npy", np.array(1, "f4"))).out == (
        f"y: float32 2000, min 1, max 2000, mean {np.nanmean(weights + 1.0):.6g}, 1 NaN\n"
        "  values 1 2 3 4 5 6 ...\n"
        "  top 5  1500: 2000, 1999: 2000, 1998: 1999, 1997: 1998, 1996: 1997\n"
    )


def test_a_wider_type_is_converted_with_a_note(opfuse):
    opfuse.write("wide.npy", np.asfortranarray(X.astype(">f8")))
    process = opfuse("run", "relu.json", "-i", "wide.npy", "-o", "y.npy")
    assert "wide.npy: converted float64 to float32" in process.err
    np.testing.assert_array_equal(opfuse.read("y.npy"), np.maximum(X, 0))


def test_an_input_that_gives_sizes_needs_a_file(opfuse):
    opfuse.write("m.json", RESHAPE)
    opfuse(
        "run", "m.json", "-i", "x.npy", "-i", opfuse.write("to.npy", np.array([3, 2])), "-oy.npy"
    )
    np.testing.assert_array_equal(opfuse.read("y.npy"), X.reshape(3, 2))
    assert "-i to=FILE.npy" in opfuse.refusal("bench", "m.json")
    assert "ok" in opfuse("verify", "m.json", "-i", "to=to.npy").out


def test_only_needed_inputs_become_constants(opfuse):
    ports = [port("x", [2, 3]), port("axes", [1], "int64")]
    opfuse.write("m.json", graph(ports, [node("ReduceSum", "x axes", "y")]))
    opfuse("run", "m.json", "-i", "x.npy", "-i", opfuse.write("axes.npy", np.array([1])), "-oy.npy")
    np.testing.assert_array_equal(opfuse.read("y.npy"), X.sum(1, keepdims=True))
    assert "-i axes=FILE.npy" in opfuse.refusal("bench", "m.json")
    assert "ok" in opfuse("verify", "m.json", "-i", "axes=axes.npy").out


def test_outputs_cuts_off_what_cannot_run(opfuse):
    opfuse.write(
        "m.json", RELU | {"nodes": [*RELU["nodes"], node("Odd", "y", "z")], "outputs": ["z"]}
    )
    assert "Odd" in opfuse.refusal("run", "m.json", "-i", "x.npy")
    opfuse("run", "m.json", "-i", "x.npy", "--outputs", "y", "-o", "y.npy")
    np.testing.assert_array_equal(opfuse.read("y.npy"), np.maximum(X, 0))


@pytest.mark.parametrize(
    "words, cause",
    [
        ("run gone.onnx", "gone.onnx: No such file"),
        ("run .", "a folder"),
        ("run relu.json", "'x' (float32, rows x 3) has no file; add -i x=FILE"),
        ("run relu.json x.npy", "put -i before"),
        ("run relu.json -i gone.npy", "gone.npy: No such file"),
        ("run relu.json -i X=x.npy", "did you mean 'x'?"),
        ("run relu.json -i x.npy -i ones.npy", "ones.npy is one file too many"),
        ("run relu.json -i x=x.npy -i x=x.npy", "'x' is given twice"),
        ("run relu.json -i x.npy -o nothing=y.npy", "there are: y"),
        ("run relu.json -i x.npy -o y.png", "written as .npy"),
        ("run relu.json -i x.npy -o gone/y.npy", "gone/y.npy: cannot write"),
        ("run relu.json -i x.npy --shape rows=5", "its shape is 2x3, but the input 'x' takes 5x3"),
        ("run pair.json -i x.npy -i five.npy", "(Sub): shapes 2x3 and 5x3 do not broadcast"),
        ("bench pair.json --shape rows=2 --shape rows=3", "gives 'rows' another size"),
        ("run relu.json -i x.npy --outputs make_y", "is a node; name its output, 'y'"),
        ("run image.json -i nhwc.npy", "NHWC for NCHW"),
        ("run image.json -i chw.npy", "lacks the batch axis"),
        ("bench image.json --shape bach=1", "did you mean 'batch'?"),
        ("bench image.json --shape x=1x3x", "NAME=1x3x224x224"),
        ("bench relu.json --shape 2x3 --runs 0", "--runs takes a number from 1"),
        ("bench relu.json --shape 77x3 --cache-only", "cache"),
        ("explain relu.json --json --dot", "only one"),
        ("explain relu.json --target nvdia", "did you mean 'nvidia'?"),
    ],
)
def test_refusals_say_what_to_do(opfuse, words, cause):
    opfuse.write("image.json", IMAGE)
    for name, shape in {"nhwc": (1, 8, 6, 3), "chw": (3, 8, 6), "five": (5, 3)}.items():
        opfuse.write(f"{name}.npy", np.zeros(shape, np.float32))
    assert cause in opfuse.refusal(*words.split())


def test_a_full_disk_is_an_error(opfuse):
    assert "No space" in opfuse("run", "relu.json", "-ix.npy", "-o/dev/full", status=1).err
    with open("/dev/full", "w") as full:
        assert "No space" in opfuse("run", "relu.json", "-ix.npy", stdout=full, status=1).err


def test_bench_counts_its_runs(opfuse):
    def runs():
        return json.loads(opfuse("status", "--json").out)["runs"]

    words = ["bench", "pair.json", "--shape", "rows=2", "--runs", 7, "--json"]
    before, first = runs(), json.loads(opfuse(*words).out)
    assert runs() - before == 7 + 3
    again = json.loads(opfuse(*words).out)
    assert (again["hash"], again["cache"], again["compiled"]) == (first["hash"], "hit", 0)
    assert 0 < again["min_ms"] <= again["median_ms"] <= again["p99_ms"] and again["load_ms"] > 0
    unfused = json.loads(opfuse(*words, "--no-fuse").out)
    assert again["kernels"] < unfused["kernels"] == unfused["launches"] == 3


def test_profile_and_trace(opfuse):
    words = ["bench", "pair.json", "--shape", "a=2x3", "--runs", 4, "--no-fuse", "--profile"]
    rows = json.loads(opfuse(*words, "--json", "--trace", "trace.json").out)["profile"]
    assert sorted(row["nodes"] for row in rows) == ["make_difference", "make_y", "make_z"]
    assert sum(row["share"] for row in rows) == pytest.approx(1)
    table = opfuse(*words).out
    assert all(row["kernel"] in table for row in rows)
    events = json.loads((opfuse.folder / "trace.json").read_text())["traceEvents"]
    (track,) = (event["tid"] for event in events if event["args"].get("name") == "launches")
    slices = [event for event in events if event["ph"] == "X" and event["tid"] == track]
    assert [event["name"] for event in slices] == [
        f"{number} {row['nodes']}" for number, row in enumerate(rows, 1)
    ]
    assert all(a["ts"] + a["dur"] < b["ts"] for a, b in zip(slices, slices[1:]))


def test_explain_in_each_format(opfuse):
    words = ["explain", "pair.json", "--shape", "rows=2"]
    assert "make_difference" in opfuse(*words).out
    assert "kernel" in opfuse(*words, "--source").out
    assert opfuse(*words, "--dot").out.startswith("digraph")
    assert (
        "Mali-G610" in json.loads(opfuse(*words, "--json", "--target", "mali-g610").out)["device"]
    )


def test_client_text_stays_text(opfuse, daemon):
    label = 'a"b\\c\n\x1b[2J\x9bé'
    with Connection(daemon.socket) as connection:
        connection.call("load", graph=RELU, shapes={"x": [2, 3]}, label=label)
        page, metrics = opfuse("status").out, opfuse("status", "--prometheus").out
        status = json.loads(opfuse("status", "--json").out)
    assert label in [graph["label"] for one in status["connections"] for graph in one["graphs"]]
    assert r'a"b\c\x0a\x1b[2J\xc2\x9bé' in page
    assert r'label="a\"b\\c\\x0a\\x1b[2J\\xc2\\x9bé"} 0' in metrics
    pair = r'\w+="([^"\\]|\\["\\])*"'
    for line in metrics.splitlines():
        assert re.fullmatch(
            rf"# (HELP|TYPE) .*|opfuse_\w+(\{{{pair}(,{pair})*\}})? [\d.e+-]+", line
        )
    assert f"opfuse_runs_total {status['runs']}\n" in metrics
    opfuse.write("m.json", graph([port("x", [1])], [node("Odd\x1b[2J", "x", "y")]))
    assert "\x1b" not in opfuse.refusal("explain", "m.json")


def test_devices(opfuse):
    first = json.loads(opfuse("devices", "--json").out)[0]
    assert first["index"] == 0 and f"0  {first['name']}\n" in opfuse("devices").out
    assert "install" in opfuse("devices", env={"OCL_ICD_VENDORS": str(opfuse.folder)}, status=1).err
