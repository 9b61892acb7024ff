"""Half-precision sums, indices from a client, and arithmetic that C leaves undefined."""

import numpy as np
import pytest
from tools.sweep.case import Builder

HUGE = 2**62


def run(probe, op, feeds, attrs=None, **options):
    """One operator on inputs, with no help from the reference."""
    names = [f"x{i}" for i in range(len(feeds))]
    inputs = [{"name": n, "dtype": x.dtype.name, "shape": x.shape} for n, x in zip(names, feeds)]
    node = {"op": op, "inputs": names, "outputs": ["y"], "attrs": attrs or {}}
    document = {"inputs": inputs, "nodes": [node], "outputs": ["y"]}
    return probe.run(document, dict(zip(names, feeds)), **options)["outputs"]["y"]


@pytest.mark.parametrize("target", [None, "mali-g610"])
def test_half_products_are_summed_in_single(probe, target):
    # The sum passes 65,504 on its way back to 2,048.
    x, w = np.full((8, 2048), 256, np.float16), np.ones((2048, 16), np.float16)
    w[1028:] = -1
    assert (run(probe, "MatMul", [x, w], half=True, target=target) == 2048).all()


def test_half_sum_keeps_small_terms(probe):
    assert run(probe, "ReduceSum", [np.ones(10000, np.float16)], half=True) == 10000


def test_half_variance_does_not_overflow(probe):
    signs = np.tile(np.float16([1, -1]), (3, 256))
    y = run(
        probe, "LayerNormalization", [signs * np.float16(1000), np.ones(512, np.float16)], half=True
    )
    assert (y == signs).all()


@pytest.mark.parametrize("unfused", [False, True])
def test_spelled_out_variance_does_not_overflow_at_half_precision(probe, unfused):
    g = Builder(half=True)
    x = g.feed(np.tile(np.float32([90, -90]), (3, 256)))
    centred = g.Sub(x, g.ReduceMean(x, [1]))
    y = g.Div(centred, g.Sqrt(g.ReduceMean(g.Mul(centred, centred), [1])))
    g.case(y).check(probe, unfused=unfused)


def test_single_residual_between_half_products_stays_single(probe):
    g = Builder()
    products = [g.MatMul(g.input((4, 8), "float16"), g.weight((8, 8), "float16")) for _ in "ab"]
    offset = g.input((4, 8))
    y = g.Add(g.Add(g.cast(products[0], "float32"), offset), g.cast(products[1], "float32"))
    case = g.case(y)
    feeds = case.feeds() | {offset.name: np.full((4, 8), 1e5, np.float32)}
    actual = probe.run(case.document(), feeds)["outputs"][y.name]
    np.testing.assert_allclose(actual - 1e5, y.value - offset.value, atol=0.05)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_peaks_equal_their_pool_at_half_precision(probe, dtype):
    g = Builder(half=True)
    heat = g.Sigmoid(g.input((1, 8, 12, 12), dtype))
    pooled = g.MaxPool(heat, kernel_shape=[3, 3], pads=[1] * 4)
    case = g.case(pooled)
    compare = {"op": "Equal", "inputs": [heat.name, pooled.name], "outputs": ["peaks"]}
    document = case.document() | {"nodes": [*case.nodes, compare], "outputs": ["peaks"]}
    peaks = probe.run(document, case.feeds(), half=True)["outputs"]["peaks"]
    assert peaks[heat.value == pooled.value].all()
    assert not peaks[heat.value < pooled.value - 2e-3].any()


@pytest.mark.parametrize("target", [None, "mali-g610"])
def test_mask_added_to_a_product_stays_finite_at_half_precision(probe, target):
    g = Builder()
    q, k, v, mask = (g.input((2, 16, 16)) for _ in range(4))
    bias = g.Add(g.MatMul(q, g.weight((16, 16), terms=16)), mask)
    y = g.MatMul(g.Softmax(g.Add(bias, g.MatMul(q, k))), v)
    case = g.case(y)
    feeds = case.feeds() | {mask.name: np.full(mask.shape, -1e30, np.float32)}
    actual = probe.run(case.document(), feeds, half=True, target=target)["outputs"][y.name]
    np.testing.assert_allclose(actual[:, 0], v.value.mean(axis=1), atol=2e-3)


def test_variance_survives_a_large_mean(probe):
    signs = np.tile(np.float32([1, -1]), (2, 64))
    y = run(probe, "LayerNormalization", [signs + 10000, np.ones(128, np.float32)])
    assert np.allclose(y, signs, atol=1e-4)


def test_softmax_of_large_and_masked_scores(probe):
    y = run(
        probe,
        "Softmax",
        [np.float32([[1e30, 1e30, 0, -np.inf], [-np.inf, -np.inf, -1e30, -np.inf]])],
    )
    assert y.tolist() == [[0.5, 0.5, 0, 0], [0, 0, 1, 0]]


def test_gather_reads_zero_out_of_range(probe):
    places = np.int64([0, -1, -3, 3, -4, 2**32, 2**32 + 1, HUGE, -HUGE, -(2**63)])
    y = run(probe, "Gather", [np.float32([[1] * 16, [2] * 16, [3] * 16]), places])
    assert (y.T == [1, 3, 1, 0, 0, 0, 0, 0, 0, 0]).all()


def test_gather_elements_reads_zero_out_of_range(probe):
    feeds = [np.int32([[1, 2], [3, 4]]), np.int64([[-1, 2], [2**32, -2]])]
    assert run(probe, "GatherElements", feeds, {"axis": 1}).tolist() == [[2, 0], [0, 3]]


def test_gather_nd_bounds_each_axis(probe):
    # [0, 2] would be inside the tensor as a flat offset.
    places = np.int64([[1, -1], [0, 2], [2, -2], [HUGE, 0], [-2, 0]])
    y = run(probe, "GatherND", [np.float32([[1, 2], [3, 4]]), places])
    assert y.tolist() == [4, 0, 0, 0, 1]


def test_scatter_drops_updates_out_of_range(probe):
    places = np.int64([[0, 2], [-1, -1], [2**32, 0], [-HUGE, 1], [0, 0]])
    feeds = [np.zeros((2, 2), np.float32), places, np.float32([1, 2, 3, 4, 5])]
    assert run(probe, "ScatterND", feeds).tolist() == [[5, 0], [0, 2]]


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64"])
def test_integer_division_never_traps(probe, dtype):
    lowest = np.iinfo(dtype).min
    feeds = [np.array([7, -7, 0, lowest, -7], dtype), np.array([0, 0, 0, -1, 2], dtype)]
    assert run(probe, "Div", feeds).tolist() == [0, 0, 0, lowest, -3]
    assert run(probe, "Mod", feeds).tolist() == [0, 0, 0, 0, 1]


def test_nan_casts_to_zero(probe):
    g = Builder()
    x = g.input((3,))
    outputs = [g.cast(x, dtype) for dtype in ("int8", "uint8", "int16", "int32", "int64")]
    result = probe.run(g.case(*outputs).document(), {x.name: np.float32([np.nan, 2.9, -np.nan])})
    assert [y.tolist() for y in result["outputs"].values()] == [[0, 2, 0]] * len(outputs)


def test_quantize_rounds_ties_to_even_and_saturates(probe):
    x = np.float32([0.25, 0.75, -0.25, -0.75, 1000, -1000])
    y = run(probe, "QuantizeLinear", [x, np.array(0.5, np.float32), np.array(3, np.int8)])
    assert y.tolist() == [3, 5, 3, 1, 127, -128]
