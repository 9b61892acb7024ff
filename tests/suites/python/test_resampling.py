"""Resampling with open sizes on the device, against the host's results for fixed ones."""

import numpy as np
import pytest
from long.conformance.case import Case
from long.conformance.engines import Host
from numpy.testing import assert_allclose

from suites.client.tools import graph, node, port

from .open_runs import constant, run_in_one_plan

RNG = np.random.default_rng(0)


def noise(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def check(document, feeds):
    with Host() as host:
        for y, feed in zip(run_in_one_plan(document, feeds), feeds):
            (expected,) = host.outcome(Case("", document, feed, []))
            assert_allclose(y, expected, rtol=0, atol=2e-5)


IMAGE = port("x", [1, 2, "h", "w"])
SIDES = [((9, 30), (21, 4)), ((40, 2), (3, 17)), ((6, 6), (6, 7))]
FILTERS = [
    {"mode": "cubic"},
    {"mode": "cubic", "antialias": 1, "exclude_outside": 1},
    {"mode": "linear", "antialias": 1, "coordinate_transformation_mode": "align_corners"},
]


@pytest.mark.parametrize("attributes", FILTERS, ids=str)
def test_resize_between_any_sizes(attributes):
    nodes = [node("Shape", "like", "sizes"), node("Resize", "", "y", axes=[2, 3], **attributes)]
    nodes[1]["inputs"] = ["x", "", "", "sizes"]
    feeds = [{"x": noise(1, 2, *given), "like": noise(*wanted)} for given, wanted in SIDES]
    check(graph([IMAGE, port("like", ["oh", "ow"])], nodes), feeds)


def test_resize_of_any_size_by_scales():
    resize = node("Resize", "", "y", **FILTERS[1]) | {"inputs": ["x", "", "scales"]}
    scales = constant("scales", [1, 1, 0.375, 1.5], "float32")
    feeds = [{"x": noise(1, 2, *given)} for given, _ in SIDES]
    check(graph([IMAGE], [resize], constants=[scales]), feeds)


def test_any_crop():
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    resize = node("Resize", "", "y", mode="linear", axes=[2, 3], **crop)
    resize["inputs"] = ["x", "roi", "", "sizes"]
    rois = np.float32([[0, 0, 1, 1], [0.3, -0.3, 0.6, 1.1], [0.9, 0.2, 0.1, 0.2]])
    feeds = [{"x": noise(1, 2, *given), "roi": roi} for (given, _), roi in zip(SIDES, rois)]
    document = graph([IMAGE, port("roi", [4])], [resize], constants=[constant("sizes", [5, 8])])
    check(document, feeds)


@pytest.mark.parametrize(("mode", "padding"), [("linear", "zeros"), ("cubic", "reflection")])
def test_warp_of_any_size(mode, padding):
    nodes = [
        node("Relu", "x", "features"),
        node("Shape", "x", "size"),
        node("AffineGrid", "theta size", "grid"),
        node("GridSample", "features grid", "y", mode=mode, padding_mode=padding),
    ]
    inputs = [port("x", [2, 20, "h", "w"]), port("theta", [2, 2, 3])]
    feeds = [
        {"x": noise(2, 20, *sides), "theta": noise(2, 2, 3)} for sides in [(5, 7), (2, 9), (8, 3)]
    ]
    check(graph(inputs, nodes), feeds)


def boxes(count, side):
    corners = RNG.integers(-side, 4 * side, [count, 2, 2]) / 3.01
    return np.float32(np.sort(corners, 1).reshape(count, 4))


@pytest.mark.parametrize("attributes", [{}, {"mode": "max"}, {"sampling_ratio": 2}], ids=str)
def test_any_number_of_boxes(attributes):
    align = node("RoiAlign", "x rois images", "y", output_height=2, output_width=3, **attributes)
    inputs = [port("x", [2, 19, "h", "w"]), port("rois", ["r", 4]), port("images", ["r"], "int64")]
    feeds = [
        {"x": noise(2, 19, *sides), "rois": boxes(count, 9), "images": np.arange(count) % 2}
        for count, sides in [(2, (9, 12)), (40, (3, 7))]
    ]
    check(graph(inputs, [align]), feeds)


def test_a_bin_that_covers_a_large_image_is_taken_in_parts():
    inputs = [port("x", [1, 1, "h", "w"]), port("rois", [1, 4]), port("images", [1], "int64")]
    images = [noise(1, 1, 700, 500) + 1, noise(1, 1, 301, 2000) + 1]
    feeds = [
        {"x": x, "rois": np.float32([[0, 0, *x.shape[:1:-1]]]), "images": np.int64([0])}
        for x in images
    ]
    results = run_in_one_plan(graph(inputs, [node("RoiAlign", "x rois images", "y")]), feeds)
    assert_allclose(np.ravel(results), [x.mean() for x in images], rtol=1e-5)


def test_overlap_add_of_any_length():
    nodes = [node("Shape", "like", "n"), node("Col2Im", "x n block", "y", strides=[4])]
    inputs = [port("x", [1, 10, "frames"]), port("like", ["n"])]
    feeds = [{"x": noise(1, 10, (n - 10) // 4 + 1), "like": noise(n)} for n in (14, 37, 200)]
    check(graph(inputs, nodes, constants=[constant("block", [10])]), feeds)
