"""The random operators' distributions and sequences. Each bound is about five deviations."""

import math

import numpy as np
import pytest
from tools.reference.pointwise import ONNX_CODES, erf
from tools.support.connection import Connection, LoadedGraph

COUNT = 1 << 18
FLOATS = ["float16", "float32", "float64"]


def document_of(*nodes, inputs=()):
    """Each node is (op, attrs), and reads the inputs."""
    names = [port["name"] for port in inputs]
    return {
        "inputs": list(inputs),
        "nodes": [
            {"op": op, "inputs": names, "outputs": [f"y{i}"], "attrs": attrs}
            for i, (op, attrs) in enumerate(nodes)
        ],
        "outputs": [f"y{i}" for i in range(len(nodes))],
    }


def runs_of(daemon, document, count=1, feeds=None):
    """A fresh load's outputs: [run][output]."""
    with Connection(daemon.socket) as connection:
        graph = LoadedGraph(connection, document)
        return [list(graph.run(feeds or {}).values()) for _ in range(count)]


def uniform(**attrs):
    return "RandomUniform", {"shape": [COUNT], **attrs}


def assert_even(*fractions, cells=64):
    """Pearson's test of the joint distribution."""
    counts, _ = np.histogramdd(fractions, cells, [(0, 1)] * len(fractions))
    expected, freedom = len(fractions[0]) / counts.size, counts.size - 1
    assert counts.sum() == len(fractions[0])
    statistic = ((counts - expected) ** 2).sum() / expected
    assert abs(statistic - freedom) < 5 * math.sqrt(2 * freedom)


@pytest.mark.parametrize("dtype", FLOATS)
def test_distributions(daemon, dtype):
    common = {"shape": [512, 512], "seed": 1.0, "dtype": ONNX_CODES[dtype]}
    nodes = [("RandomUniform", common), ("RandomUniform", {**common, "low": -3.0, "high": 5.0})]
    nodes.append(("RandomNormal", {**common, "mean": 2.0, "scale": 3.0}))
    (outputs,) = runs_of(daemon, document_of(*nodes))
    assert {(y.dtype.name, y.shape) for y in outputs} == {(dtype, (512, 512))}
    unit, wide, normal = (np.float64(y).ravel() for y in outputs)
    assert unit.min() >= 0 and unit.max() < 1
    assert_even(unit)
    assert_even((wide + 3) / 8)
    z = (normal - 2) / 3
    assert_even((1 + erf(z / math.sqrt(2))) / 2)
    for power, moment, variance in (1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96):
        assert abs(np.mean(z**power) - moment) < 5 * math.sqrt(variance / COUNT)
    assert 4 < np.abs(z).max() < 6


def test_elements_runs_and_seeds_are_independent(daemon):
    document = document_of(uniform(seed=0.0), uniform(seed=1.0), uniform(seed=1.5))
    (first, *others), (second, *_) = runs_of(daemon, document, 2)
    for lag in 1, 2, 16, 1024, COUNT // 2:
        assert_even(first[:-lag], first[lag:])
    assert_even(first[:-2], first[1:-1], first[2:], cells=16)
    assert_even(first, first * 2**18 % 1)
    for other in second, *others:
        assert_even(first, other)
        assert_even(first[1:], other[:-1])


def test_a_seed_repeats_the_runs_of_a_load(daemon):
    document = document_of(uniform(seed=7.0), ("RandomNormal", {"shape": [9], "seed": 7.0}))
    np.testing.assert_equal(runs_of(daemon, document, 3), runs_of(daemon, document, 3))


def test_without_a_seed_nodes_runs_and_loads_differ(daemon):
    document = document_of(uniform(), uniform())
    draws = [y for _ in range(2) for run in runs_of(daemon, document, 2) for y in run]
    assert len({y[:8].tobytes() for y in draws}) == 8


@pytest.mark.parametrize("attrs", [{}, {"seed": 3.0}])
def test_a_loop_draws_anew_on_each_trip(daemon, attrs):
    body = document_of(uniform(shape=[8], **attrs))
    body |= {"inputs": ["trip", "goes_on"], "outputs": ["goes_on", "y0"]}
    document = {
        "inputs": [{"name": "trips", "dtype": "int64", "shape": []}],
        "constants": [{"name": "zeros", "dtype": "float32", "shape": [5, 8], "data": [0] * 40}],
        "nodes": [
            {"op": "Loop", "inputs": ["trips", ""], "outputs": ["rows"], "attrs": {"body": body}},
            {"op": "Add", "inputs": ["rows", "zeros"], "outputs": ["y"]},
        ],
        "outputs": ["y"],
    }
    runs = runs_of(daemon, document, 2, {"trips": 5})
    assert len({row.tobytes() for (rows,) in runs for row in rows}) == 10


def test_the_like_forms_take_a_shape_and_a_dtype(daemon):
    ports = [{"name": "x", "dtype": "float16", "shape": [3, 5]}]
    settings = {"seed": 2.0, "dtype": ONNX_CODES["float32"]}
    like = document_of(("RandomUniformLike", {"seed": 2.0}), inputs=ports)
    plain = document_of(uniform(seed=2.0, shape=[3, 5], dtype=ONNX_CODES["float16"]))
    np.testing.assert_equal(runs_of(daemon, like, feeds={"x": 0}), runs_of(daemon, plain))
    like = document_of(("RandomNormalLike", settings), inputs=ports)
    plain = document_of(("RandomNormal", {"shape": [3, 5], **settings}))
    np.testing.assert_equal(runs_of(daemon, like, feeds={"x": 0}), runs_of(daemon, plain))


@pytest.mark.parametrize("shape", [[64, 4096], ["rows", "columns"]])
def test_noise_takes_no_launch_or_weight_of_its_own(daemon, shape):
    document = document_of(
        ("RandomNormalLike", {}), inputs=[{"name": "x", "dtype": "float32", "shape": shape}]
    )
    document["nodes"].append({"op": "Add", "inputs": ["x", "y0"], "outputs": ["noisy"]})
    document["outputs"] = ["noisy"]
    with Connection(daemon.socket) as connection:
        plan = connection.call("explain", graph=document, shapes={"x": [64, 4096]})
    assert " in 1 launches " in plan["text"]
    assert " 0 B of weights" in plan["text"]


def test_a_single_number_is_no_constant(daemon):
    document = document_of(*(uniform(shape=shape, seed=1.0) for shape in ([], [1, 1], [2, 0])))
    first, second = runs_of(daemon, document, 2)
    assert [y.shape for y in first] == [(), (1, 1), (2, 0)]
    assert first[0] != second[0]
    assert first[1] != second[1]
