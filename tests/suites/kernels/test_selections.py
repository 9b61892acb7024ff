"""NonZero, Compress and NonMaxSuppression, across their chunks and rounds."""

import numpy as np
import pytest
from tools import reference
from tools.sweep.probe import Probe

from suites.kernels.test_long_work import RANDOM, TARGETS, Graph

NO_LIMIT = 2**63 - 1


def add(graph, op, *inputs, **attrs):
    (result,) = reference.apply(op, inputs, attrs)
    graph.expect(op, inputs, result, **attrs)
    return result


def mask(density, *shape):
    return RANDOM(0).random(shape) < density


def scene(batches, classes, count, side, shortest=-8):
    """Whole coordinates and few scores, so that scores tie and overlaps meet their threshold."""
    rng = RANDOM(count)
    first = rng.integers(0, side, (batches, count, 2))
    boxes = np.concatenate([first, first + rng.integers(shortest, 9, first.shape)], 2).astype("f4")
    scores = (rng.integers(-100, 100, (batches, classes, count)) / 100).astype("f4")
    for x in boxes, scores:
        x.flat[rng.integers(0, x.size, 40)] = rng.choice([np.nan, np.inf, -np.inf, -0.0], 40)
    return boxes, scores


def suppress(graph, boxes_and_scores, limit, *thresholds, **attrs):
    settings = [np.array([limit]), *(np.array([one], "f4") for one in thresholds)]
    return add(graph, "NonMaxSuppression", *boxes_and_scores, *settings, **attrs)


@pytest.mark.parametrize("target", TARGETS)
def test_positions(probe, target):
    graph = Graph()
    add(graph, "NonZero", np.array([0, -0.0, np.nan, 1e-30, -np.inf], "f4"))
    for density in 0, 0.3, 1:
        add(graph, "NonZero", mask(density, 3, 7, 4099))
    add(graph, "NonZero", mask(0.001, 9_000_001))
    graph.check(probe, target=target)


@pytest.mark.parametrize("target", TARGETS)
def test_suppression_in_several_rounds(probe, target):
    graph, boxes = Graph(), scene(2, 2, 9001, 90)
    assert len(suppress(graph, boxes, NO_LIMIT, 0.25, -2)) > 4 * 2048
    assert len(suppress(graph, boxes, 2100, 0.5, -0.5)) == 4 * 2100
    assert len(suppress(graph, boxes, 0, 0.5, 0)) == 0
    assert 0 < len(suppress(graph, boxes, 300, 0, 0.98)) < 4 * 300
    graph.check(probe, target=target)


@pytest.mark.parametrize("target", TARGETS)
def test_a_suppressions_sort_is_no_problem_for_the_tuner(probe, target):
    shapes = {"boxes": [1, 50, 4], "scores": [1, 3, 50]}
    document = {
        "inputs": [{"name": name, "dtype": "float32", "shape": shapes[name]} for name in shapes],
        "constants": [{"name": "limit", "dtype": "int64", "shape": [1], "data": [9]}],
        "nodes": [{"op": "NonMaxSuppression", "inputs": [*shapes, "limit"], "outputs": ["y"]}],
        "outputs": ["y"],
    }
    problems = probe.plan(document, target=target, offline=True)["problems"]
    assert [problem["schedule"].split()[0] for problem in problems] == ["suppress"]


@pytest.mark.parametrize("target", TARGETS[:2])
def test_suppression_of_many_classes_or_many_boxes(probe, target):
    graph = Graph()
    suppress(graph, scene(3, 200, 17, 6), 5, 0.2, center_point_box=1)
    suppress(graph, scene(1, 1, 70001, 60, shortest=1), NO_LIMIT, 0)
    graph.check(probe, target=target)


@pytest.mark.parametrize("target", TARGETS)
def test_a_small_mask_takes_one_launch_with_its_comparison(probe, target):
    document = {
        "inputs": [{"name": name, "dtype": "float32", "shape": [3234]} for name in "ab"],
        "nodes": [
            {"op": "Greater", "inputs": ["a", "b"], "outputs": ["mask"]},
            {"op": "NonZero", "inputs": ["mask"], "outputs": ["y"]},
        ],
        "outputs": ["y"],
    }
    programs = probe.plan(document, target=target)["programs"]
    assert [name.split("_")[0] for name in programs if "3234" in name or "3235" in name] == [
        "compact"
    ]


@pytest.mark.parametrize("target", ["cpu-neon", "nvidia", "mali-g610"])
def test_under_oclgrind(target):
    graph = Graph()
    add(graph, "NonZero", mask(0.1, 17001))
    count = 4200 if target == "cpu-neon" else 150  # a GPU's sort is slow here
    suppress(graph, scene(1, 1, count, 12, shortest=4), NO_LIMIT, 0.25, -0.99)
    with Probe(oclgrind=True) as probe:
        graph.check(probe, target=target)
