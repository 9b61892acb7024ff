"""Reductions at the sizes where the row kernel changes its ways, and attention's masked rows."""

import numpy as np
import pytest
from tools.sweep.case import Builder
from tools.sweep.probe import Probe

TARGETS = [None, "nvidia"]


def awkward_rows(long):
    g = Builder()
    shapes = [((2, long), 1), ((long // 8, 20), 0), ((5, 37, 19), 1), ((300, 3), 1)]
    outputs = [g.Softmax(g.input(shape), axis=axis) for shape, axis in shapes]
    outputs.append(g.ReduceSum(g.input((6, 10, 33)), [0, 2]))
    return g.case(*outputs)


def test_long_short_and_ragged_rows(probe):
    awkward_rows(70001).check(probe)


def test_items_that_share_a_row_do_not_race():
    with Probe(oclgrind=True) as probe:
        awkward_rows(5001).check(probe, target="nvidia")


def test_long_sum_keeps_its_last_terms(probe):
    x = np.full(1 << 23, 0.1, np.float32)
    document = {
        "inputs": [{"name": "x", "dtype": "float32", "shape": [x.size]}],
        "nodes": [{"op": "ReduceSum", "inputs": ["x"], "outputs": ["y"]}],
        "outputs": ["y"],
    }
    total = probe.run(document, {"x": x})["outputs"]["y"]
    np.testing.assert_allclose(total, x.sum(dtype=np.float64), rtol=2e-5)


def test_few_long_rows_are_reduced_in_two_steps(probe):
    g = Builder()
    case = g.case(g.ReduceMean(g.input((1, 1026, 1024, 3)), [1, 2]))
    assert case.check(probe, target="cpu-neon")["kernels"] == 2


@pytest.mark.parametrize("target", TARGETS)
def test_scaled_softmax_of_a_wholly_masked_row_is_uniform(probe, target):
    x = np.full((2, 8), -3.3e38, np.float32)
    x[1] = 3.3e38
    document = {
        "inputs": [{"name": "x", "dtype": "float32", "shape": x.shape}],
        "constants": [{"name": "scale", "dtype": "float32", "shape": [], "data": [0.3]}],
        "nodes": [
            {"op": "Mul", "inputs": ["x", "scale"], "outputs": ["scores"]},
            {"op": "Softmax", "inputs": ["scores"], "outputs": ["y"]},
        ],
        "outputs": ["y"],
    }
    y = probe.run(document, {"x": x}, target=target)["outputs"]["y"]
    np.testing.assert_array_equal(y, np.full(x.shape, 1 / 8))


def guarded_attention(feeds):
    steps = [
        ("MatMul", ["q", "k"], "products"),
        ("Add", ["products", "mask"], "scores"),
        ("Softmax", ["scores"], "weights"),
        ("IsNaN", ["weights"], "is_nan"),
        ("Where", ["is_nan", "zero", "weights"], "guarded"),
        ("MatMul", ["guarded", "v"], "y"),
    ]
    return {
        "inputs": [{"name": n, "dtype": "float32", "shape": x.shape} for n, x in feeds.items()],
        "constants": [{"name": "zero", "dtype": "float32", "shape": [], "data": [0]}],
        "nodes": [{"op": op, "inputs": inputs, "outputs": [y]} for op, inputs, y in steps],
        "outputs": ["y"],
    }


@pytest.mark.parametrize("target", TARGETS)
def test_wholly_masked_row_of_guarded_attention_is_zero(probe, target):
    random = np.random.default_rng(0)
    shapes = {"q": (4, 40, 32), "k": (4, 32, 48), "v": (4, 48, 32), "mask": (40, 48)}
    feeds = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    q, k, v, mask = feeds.values()
    mask[3], mask[7, :40] = -np.inf, -np.inf
    powers = np.exp(q.astype(np.float64) @ k + mask)
    expected = powers / np.maximum(powers.sum(-1, keepdims=True), 1e-300) @ v
    result = probe.run(guarded_attention(feeds), feeds, target=target)
    assert result["kernels"] == 1
    assert not result["outputs"]["y"][:, 3].any()
    np.testing.assert_allclose(result["outputs"]["y"], expected, atol=1e-4)
