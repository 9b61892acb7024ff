"""The command on graphs that stay open."""

import json

import numpy as np
import pytest
from tools.support.connection import Connection

from . import protobuf as pb
from .tools import PAIR, X, graph, node, port

SUM = graph([port("a", ["n", 3]), port("b", [-1, 3])], [node("Add", "a b", "y")])
DECODER = graph(
    [port("x", [1, "new", 4]), port("past.0", [1, "old", 4])],
    [node("Concat", "past.0 x", "present.0", axis=1), node("Neg", "present.0", "y")],
    "y present.0",
)


def load(connection, path, **options):
    with open(path, "rb") as file:
        return connection.call("load", file.fileno(), file=path.name, **options)["graph"]


def prepare(connection, handle, **shapes):
    inputs = {name: {"shape": shape} for name, shape in shapes.items()}
    return connection.call("run", graph=handle, inputs=inputs, prepare=True)["shapes"]["y"]


def test_precompiled_ranges_need_no_compile(alone, start_daemon):
    alone.write("models/sum.json", SUM)
    alone.write("models/sum.json.options", "--shape n=1..40 --shape b=1..40x3")
    alone.write("models/decoder.json", DECODER)
    alone.write("models/decoder.json.options", "--state 'present.*=past.*'")
    assert "plan 2 of" in alone("precompile", "models", "--cache-dir", "cache").out
    assert "miss" not in alone("precompile", "models", "--cache-dir", "cache").out
    alone("cache", "prune", "--max-bytes", "1", "--cache-dir", "cache")
    copy = alone.folder / alone.write("copy.json", SUM)
    with Connection(start_daemon(cache_dir=alone.folder / "cache").socket) as connection:
        for path in (alone.folder / "models/sum.json", copy):
            handle = load(connection, path, cache_only=True)
            for rows in (1, 2, 37, 40):
                assert prepare(connection, handle, a=[rows, 3], b=[rows, 3]) == [rows, 3]
            assert prepare(connection, handle, a=[1, 3], b=[37, 3]) == [37, 3]
        path, state = alone.folder / "models/decoder.json", {"present.0": "past.0"}
        handle = load(connection, path, state=state, cache_only=True)
        for length in (1, 9):
            assert prepare(connection, handle, x=[1, length, 4]) == [1, length, 4]
        assert connection.call("status")["compiled"] == 0


def test_tuning_reaches_each_plan(alone):
    weight = {"name": "w", "dtype": "float32", "shape": [3, 5], "data": [0.5] * 15}
    product = graph([port("x", ["rows", 3])], [node("MatMul", "x w", "y")], constants=[weight])
    words = [alone.write("product.json", product), "--cache-dir", "cache"]
    alone("precompile", *words, "--shape", "rows=1..2", "--tune", "0.01")
    listing = json.loads(alone("cache", "list", "--tuning", "--json", *words[1:]).out)
    assert len({trial["problem"] for trial in listing["trials"]}) == 2
    for rows in (1, 2):
        alone("bench", *words, "--open", "--shape", f"rows={rows}", "--cache-only", "--runs", 1)


def test_explain_shows_each_plan_or_that_of_given_sizes(opfuse):
    words = ["explain", opfuse.write("sum.json", SUM)]
    ranges = ["--shape", "n=1..9", "--shape", "b=1..9x3"]
    plans = json.loads(opfuse(*words, *ranges, "--json").out)
    assert len(plans) > 1
    assert f"Plan {len(plans)} of {len(plans)}\n" in opfuse(*words, *ranges).out
    assert opfuse(*words, *ranges, "--dot").out.count("digraph") == len(plans)
    sizes = ["--shape", "a=9x3", "--shape", "b=9x3", "--json"]
    fixed, kept_open = (json.loads(opfuse(*words, *sizes, *more).out) for more in ([], ["--open"]))
    assert fixed.keys() <= kept_open.keys() and fixed != kept_open


@pytest.mark.parametrize(
    "document, options",
    [(SUM, ""), (SUM, "--shape n=4 --target nvidia"), (DECODER, "--state present.*=past.*")],
)
def test_without_a_range_there_is_one_picture(opfuse, document, options):
    process = opfuse("explain", opfuse.write("graph.json", document), "--dot", *options.split())
    assert process.out.count("digraph") == 1 and "is taken to be" in process.err


def test_one_open_plan_runs_times_and_verifies(opfuse):
    pair, x = opfuse.write("pair.json", PAIR), np.tile(X, (4, 1))
    files = ["-i", opfuse.write("a.npy", x), "-i", opfuse.write("b.npy", -x)]
    opfuse("run", pair, "--open", *files, "-o", "y.npy")
    np.testing.assert_array_equal(opfuse.read("y.npy"), np.maximum(2 * x, 0))
    words = ["bench", pair, "--runs", 1, "--json", "--profile"]
    process = opfuse(*words)
    assert "the input 'a' is taken to be" in process.err
    sized = json.loads(opfuse(*words, "--open", "--shape", "rows=8").out)
    assert sized["hash"] == json.loads(process.out)["hash"]
    assert sized["compiled"] == 0 and sized["profile"]
    assert opfuse("verify", pair).out.count("ok ") == 2


@pytest.mark.parametrize(
    "words, cause",
    [
        ("bench sum.json --shape n=1..4", "only precompile and explain take a range"),
        ("explain sum.json --shape n=4..1", "NAME=1..512"),
        ("explain sum.json --shape n=1..", "NAME=1..512"),
        ("explain sum.json --shape a=1..4x3..4", "the input 'a' takes n x 3"),
        ("explain sum.json --state y", "OUTPUT=INPUT"),
        ("explain sum.json --state y=c", "'c', which is not an input"),
    ],
)
def test_refusals(opfuse, words, cause):
    opfuse.write("sum.json", SUM)
    assert cause in opfuse.refusal(*words.split())


def test_a_plan_that_data_choose_may_need_the_model_read_again(opfuse):
    """The first plan holds the weights only as Winograd transforms."""
    weights = np.random.default_rng(0).normal(size=(64, 64, 3, 3)).astype("f4")
    layer = pb.graph([pb.node("Conv", ["x", "w"], ["t"], pads=[1] * 4)], [], ["t"])
    steps = [pb.node("Flatten", ["w"], ["flat"]), pb.node("Mul", ["flat", "k"], ["e"])]
    other = pb.graph(steps, [], ["e"])
    arms = [
        {"then_branch": layer, "else_branch": other},
        {"then_branch": other, "else_branch": layer},
    ]
    ports = [pb.value("c", [], 9), pb.value("x", [1, 64, 32, 32]), pb.value("k", [1])]
    opfuse.write("x.npy", np.zeros((1, 64, 32, 32), "f4"))
    opfuse.write("k.npy", np.float32([2]))
    for condition, arm in enumerate(arms):
        choice = pb.node("If", ["c"], ["y"], **arm)
        opfuse.write("m.onnx", pb.model([choice], ports, ["y"], [pb.tensor(weights, "w")]))
        opfuse.write("c.npy", np.array(bool(condition)))
        opfuse(
            "run",
            "m.onnx",
            *(f"--input={name}={name}.npy" for name in "cxk"),
            "--output",
            "y=y.npy",
        )
        np.testing.assert_array_equal(opfuse.read("y.npy"), 2 * weights.reshape(64, -1))
