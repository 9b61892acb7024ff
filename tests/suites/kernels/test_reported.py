"""Inputs that this engine or another has got wrong, with the values that are right."""

import numpy as np
import pytest
from tools.sweep.case import Builder
from tools.sweep.trials import Settings, forcings


def ones(*shape):
    return np.ones(shape, np.float32)


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def result(probe, g, y, **options):
    return g.case(y).check(probe, **options)["outputs"][y.name]


def results_by_family(probe, g, y):
    found = forcings(probe, g.case(y), Settings(schedules=1), seed=0)
    return [result(probe, g, y, schedules=schedules) for _, schedules in found]


def test_depthwise_counts_its_taps_at_corners_and_edges(probe):
    g = Builder()
    y = g.Conv(
        g.feed(ones(1, 150, 150, 32)), ones(32, 1, 3, 3), group=32, pads=[1] * 4, layout="NHWC"
    )
    taps = np.array([2, *[3] * 148, 2])
    for actual in results_by_family(probe, g, y):
        assert (actual == np.outer(taps, taps)[:, :, None]).all()


def test_even_kernel_keeps_the_last_column(probe):
    g = Builder()
    y = g.Conv(g.feed(counting(1, 4, 4, 1)), ones(1, 1, 2, 2), layout="NHWC")
    for actual in results_by_family(probe, g, y):
        assert actual[0, :, :, 0].tolist() == [[10, 14, 18], [26, 30, 34], [42, 46, 50]]


def test_strided_1x1_on_one_pixel_keeps_the_batch_apart(probe):
    g = Builder()
    y = g.Conv(g.feed(counting(4, 2, 1)), ones(1, 2, 1), strides=[2])
    for actual in results_by_family(probe, g, y):
        assert actual.ravel().tolist() == [1, 5, 9, 13]


def test_padded_depthwise_transpose_is_not_shifted(probe):
    g, impulse = Builder(), np.zeros((1, 2, 3, 3), np.float32)
    impulse[:, :, 1, 1] = 1
    y = g.ConvTranspose(g.feed(impulse), counting(2, 1, 3, 3), group=2, pads=[1] * 4)
    for actual in results_by_family(probe, g, y):
        assert actual.tolist() == counting(1, 2, 3, 3).tolist()


def test_no_pool_window_starts_in_the_padding(probe):
    g = Builder()
    window = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}
    y = g.MaxPool(g.feed(counting(1, 1, 5, 5)), **window)
    for actual in results_by_family(probe, g, y):
        assert actual.tolist() == [[[[0, 2, 4], [10, 12, 14], [20, 22, 24]]]]


def test_broadcast_aligns_the_last_axes(probe):
    g = Builder()
    y = g.Mul(g.feed(counting(2, 2, 1)), g.feed(counting(1, 2, 2, 1) + 1))
    assert result(probe, g, y).tolist() == [[[[0], [2]], [[6], [12]]]]


@pytest.mark.parametrize("target", [None, "mali-g610", "nvidia"])
def test_half_mean_of_a_large_plane_is_finite(probe, target):
    g = Builder(half=True)
    y = g.GlobalAveragePool(g.feed(np.full((1, 4, 128, 128), 100, np.float16)))
    assert result(probe, g, y, target=target).ravel().tolist() == [100] * 4


def test_convolution_with_more_pixels_than_an_image_has_rows(probe):
    g = Builder()
    y = g.Conv(g.feed(ones(1, 149, 149, 32)), ones(32, 32, 3, 3), layout="NHWC")
    assert np.allclose(result(probe, g, y, target="adreno-640"), 9 * 32, rtol=1e-5)


def test_average_of_padding_alone_is_zero_when_fused(probe):
    g = Builder()
    window = {"kernel_shape": [2, 2], "pads": [2] * 4, "layout": "NHWC"}
    pooled = g.AveragePool(g.feed(ones(1, 4, 4, 8)), count_include_pad=1, **window)
    y = g.Conv(pooled, ones(8, 8, 1, 1), layout="NHWC")
    g.nodes[0]["attrs"]["count_include_pad"] = 0  # for which the reference has no value
    case = g.case(y)
    ran = probe.run(case.document(), case.feeds(), target="nvidia")
    assert ran["kernels"] == 1
    assert (ran["outputs"][y.name] == 8 * (y.value > 0)).all()
