"""The precision f16-fast, with half arithmetic emulated by rounding."""

import numpy as np
import pytest

from suites.flow.documents import document, node
from suites.targets.cases import conv, plan, product

TARGETS = ["mali-g610-mesa", "adreno-740", "intel-xe"]


def multiply(probe, target, x, w, fast=True):
    graph = document({"x": ("float32", *x.shape)}, [node("MatMul", "x w", "y")], "y", w=w)
    return probe.run(graph, {"x": x}, half=True, fast=fast, target=target)["outputs"]["y"]


@pytest.mark.parametrize("target", TARGETS)
def test_results(oclgrind, target):
    for case in product(5, 77, 19, half=True), conv(4, 24, 17, 3, stride=2, half=True):
        case.with_half_sums().check(oclgrind, target=target, fast=True)


@pytest.mark.parametrize("target", TARGETS)
def test_only_short_runs_are_summed_in_half(oclgrind, target):
    """A half that has reached 2,048 no longer grows by 1, so the rest of that run is lost."""
    x, w = np.ones((3, 96), "f4"), np.ones((96, 16), "f4")
    x[:, 0] = 2048
    assert (multiply(oclgrind, target, x, w) == 2048 + 64).all()
    assert (multiply(oclgrind, target, x, w, fast=False) == 2048 + 95).all()


@pytest.mark.parametrize("depth", [40, 256])
@pytest.mark.parametrize("target", TARGETS)
def test_a_sum_that_overflows_is_taken_again_in_single(oclgrind, target, depth):
    x, w = np.ones((11, depth), "f4"), np.full((depth, 20), 2, "f4")
    x[4, 33:35], x[10, :2] = 60000, (40000, -40000)
    x[7, 3] = np.nan
    np.testing.assert_array_equal(multiply(oclgrind, target, x, w), x @ w)


@pytest.mark.parametrize("target", ["cpu-avx2", "nvidia", "generic-gpu"])
def test_it_is_f16_where_it_gains_nothing(probe, target):
    case = product(64, 64, 64, half=True)
    plans = [plan(probe, case, target, source=True, fast=fast) for fast in (False, True)]
    assert plans[0]["programs"] == plans[1]["programs"]
    assert plans[0]["hash"] == plans[1]["hash"]
