"""A NaN, an infinity or a huge number touches only the results that read it."""

import math

import numpy as np
import pytest
from tools import reference
from tools.sweep import trials
from tools.sweep.case import Builder
from tools.sweep.problems import KINDS

from suites.kernels.test_scalars import run
from suites.targets.cases import forcing

POISONS = [math.nan, math.inf, -math.inf, 3e38, -1e30, 1.7e9, 1e6]


def assert_local(probe, case, x, readers, tolerance=1e-3, **options):
    """Gives each image its own poison, in one element, which `readers` of the pixels read."""
    feeds = case.feeds()
    for image, poison in enumerate(POISONS):
        feeds[x.name][image, 2 + image % 4, 3 + image // 2, image] = poison
    (name,) = case.outputs
    expected = reference.evaluate(case.document(), feeds)[name]
    actual = probe.run(case.document(), feeds, half=case.half, **options)["outputs"][name]
    assert np.isnan(actual[0]).all(axis=-1).sum() == readers
    # A half has no room for the huge ones, which it holds as infinities.
    checked = expected == case.tensors[name].value if case.half else np.abs(expected) != 0
    np.testing.assert_allclose(actual[checked], expected[checked], rtol=1e-3, atol=tolerance)


def image(g, side, channels):
    return g.input((len(POISONS), side, side + 1, channels))


@pytest.mark.parametrize(
    ("target", "tile", "dilation", "constant"),
    [
        (None, 4, 1, True),
        (None, 2, 2, False),
        ("nvidia", 4, 2, False),
        ("nvidia", 2, 1, True),
        ("mali-g610", 4, 1, True),
        ("intel-xe", 2, 1, True),
        ("mali-t860", 4, 1, False),
    ],
)
def test_winograd(probe, target, tile, dilation, constant):
    g = Builder()
    x, w = image(g, 13, 19), g.random((20, 19, 3, 3), scale=0.1)
    w[::3, :, 1, 1] = w[1::3, :, 0, 1] = w[2::3, :, 2] = 0  # as pruning leaves them
    window = {"pads": [dilation] * 4, "dilations": [dilation] * 2, "layout": "NHWC"}
    w = g.constant(w) if constant else g.feed(w)
    case = g.case(g.Conv(x, w, g.weight((20,)), method="winograd", **window))
    schedules = forcing(probe, case, target, tile=tile)
    assert_local(probe, case, x, 9, target=target, schedules=schedules)


def test_winograd_in_halves(probe):
    g = Builder(half=True)
    x = image(g, 12, 16)
    y = g.Conv(x, g.weight((16, 16, 3, 3), terms=144), pads=[1] * 4, layout="NHWC")
    assert_local(probe, g.case(y), x, 9, tolerance=1e-2, target="mali-g610")


@pytest.mark.parametrize("target", [None, "nvidia", "mali-g610"])
def test_winograd_leaves_zeros_beside_a_large_pixel_but_hides_no_nan_weight(probe, target):
    g = Builder()
    x, w = g.input((1, 16, 8, 8)), g.feed(g.random((16, 16, 3, 3), scale=0.1))
    case = g.case(g.Conv(x, w, method="winograd"))
    feeds, (name,) = case.feeds(), case.outputs
    feeds[x.name][...] = 0
    feeds[x.name][:, :, 3, 3] = 1e6
    for weight in 1.0, math.nan:
        feeds[w.name][5, 0, 1, 1] = weight
        expected = reference.evaluate(case.document(), feeds)[name]
        actual = probe.run(case.document(), feeds, target=target)["outputs"][name]
        np.testing.assert_array_equal(actual == 0, expected == 0)
        np.testing.assert_allclose(actual, expected, atol=10)


def test_winograd_of_large_values_is_as_accurate_as_of_small_ones(probe):
    g = Builder()
    x = g.input((1, 16, 24, 24))
    y = g.Conv(x, g.weight((16, 16, 3, 3), terms=144), pads=[1] * 4, method="winograd")
    case = g.case(y)
    for scale in 2.0**20, 2.0**100:
        feeds = {x.name: x.stored() * np.float32(scale)}
        assert not y.mismatch(
            probe.run(case.document(), feeds)["outputs"][y.name] / np.float32(scale)
        )


@pytest.mark.parametrize(
    ("size", "strides", "dilations", "group"),
    [
        ((3, 3), [1, 1], [1, 1], 1),
        ((3, 3), [2, 2], [1, 1], 1),
        ((5, 4), [3, 2], [1, 1], 2),
        ((2, 5), [3, 4], [1, 1], 16),
        ((3, 4), [2, 3], [2, 2], 1),
    ],
)
def test_transposed_convolution(probe, size, strides, dilations, group):
    g = Builder()
    x, w = image(g, 12, 16), g.weight((16, 32 // group, *size), terms=64)
    window = {"strides": strides, "dilations": dilations, "pads": [1, 0, 0, 1], "layout": "NHWC"}
    case = g.case(g.ConvTranspose(x, w, g.weight((32,)), group=group, **window))
    feeds = case.feeds()
    feeds[x.name][0, 5, 6] = math.inf
    feeds[x.name][1, 5, 6] = math.nan
    (name,) = case.outputs
    actual = probe.run(case.document(), feeds)["outputs"][name]
    assert (~np.isfinite(actual)).any(axis=-1).sum(axis=(1, 2))[:3].tolist() == [
        *[math.prod(size)] * 2,
        0,
    ]
    expected = reference.evaluate(case.document(), feeds)[name]
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_each_kind_of_problem():
    settings = trials.Settings(
        target="cpu-avx512", oclgrind=True, size="small", schedules=1, poison=True
    )
    failures = [trials.try_problem((kind, seed), settings) for seed, kind in enumerate(KINDS, 40)]
    assert [failure for outcome in failures for failure in outcome.failures] == []


UNARY = ["Sin", "Cos", "Exp", "Log", "Sqrt", "Tanh", "Erf", "Softplus", "Elu", "Round"]
BINARY = [("Pow", {}), ("Mod", {"fmod": 1}), ("Div", {})]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_no_lane_of_a_vector_touches_another(probe, dtype):
    tame = np.array([1e-5, 1e-20, 0, -0.3, 1, 2.5, -7, 40] * 2, dtype)
    rows = np.tile(tame, (1 + 16 * len(POISONS), 1))
    is_poison = np.vstack([np.zeros((1, 16), bool), *[np.eye(16, dtype=bool)] * len(POISONS)])
    rows[is_poison] = np.repeat(POISONS, 16)
    nodes = [(op, ["x"], {}) for op in UNARY]
    nodes += [(op, inputs, attrs) for op, attrs in BINARY for inputs in (["x", "y"], ["y", "x"])]
    feeds = {"x": rows, "y": np.full_like(rows, 1.5)}
    for (op, inputs, attrs), got in zip(nodes, run(probe, None, feeds, nodes), strict=True):
        np.testing.assert_array_equal(
            np.where(is_poison, got[0], got), np.tile(got[0], (len(got), 1)), op
        )
        (want,) = reference.apply(op, [reference.widen(feeds[name]) for name in inputs], attrs)
        with np.errstate(over="ignore"):
            np.testing.assert_allclose(got, want.astype(dtype), rtol=2e-6, atol=3e-38, err_msg=op)
