"""Quick samples of the sweep of graphs with branches, loops and sizes from data."""

import numpy as np
import pytest
from tools.sweep.flow import data_sizes
from tools.sweep.flow.builder import FlowBuilder
from tools.sweep.sizes.builder import Extent
from tools.sweep.sizes.engines import in_probe
from tools.sweep.sizes.steps import positions
from tools.sweep.sizes.trials import list_jobs
from tools.sweep.trials import Settings, assert_right, worker_probe


def test_plans_for_every_target():
    assert_right(list_jobs(range(100, 156), Settings(size="small"), "planner", kind="flow"))


def test_on_the_device():
    assert_right(list_jobs(range(8), Settings(size="small"), kind="flow"))


def test_under_oclgrind():
    settings = Settings(target="nvidia", oclgrind=True, size="small")
    assert_right(list_jobs(range(8, 12), settings, kind="flow"))


def test_through_one_load():
    assert_right(list_jobs([10, 25], Settings(size="small"), "daemon", kind="flow"))


def selected(counts, *others):
    g = FlowBuilder(0, half=False, is_steady=True, most_elements=1 << 20)
    marks = g.fed([g.rng.permutation(max(counts)) < n for n in counts])
    return g, g.Compress(g.input((max(counts), *others)), marks, axis=0)


def check_one_plan(probe, g, outputs, target):
    case = g.case(*outputs)
    case.check(probe, in_probe, target=target)
    assert case.plans == {0}


@pytest.mark.parametrize("target", [None, "nvidia"])
def test_one_plan_sorts_and_sums_a_line_of_any_length(target):
    g, x = selected([0, 1, 299, 301, 2049, 8193, 70001])
    n, whole = x.shape[0], g.cast(g.Mul(x, 16), "int32")
    outputs = [*g.TopK(x, [n.lesser(300)]), *g.TopK(x, [n], largest=0)]
    outputs += [g.CumSum(whole, np.int64(0)), g.ReduceSum(whole)]
    check_one_plan(worker_probe(), g, outputs, target)


@pytest.mark.parametrize("target", ["cpu-neon", "nvidia", "mali-g610"])
def test_nothing_is_read_of_an_empty_selection(target):
    g, x = selected([0, 1, 2, 0, 5, 9, 1], 8)
    outputs = [read(g, x, 0) for read in data_sizes.READERS]
    outputs.append(g.MatMul(g.Softmax(g.MatMul(g.input((3, 8)), g.Transpose(x))), x))
    check_one_plan(worker_probe(oclgrind=True), g, outputs, target)


def test_a_pool_takes_any_count_of_channels():
    g, x = selected([0, 1, 2, 3, 17, 9, 1], 2, 6)
    y = g.AveragePool(g.Transpose(x, perm=[1, 0, 2]), kernel_shape=[3], pads=[1, 0])
    check_one_plan(worker_probe(), g, [y], None)


def test_a_ranking_of_nothing_by_a_computed_count():
    g = FlowBuilder(0, half=False, is_steady=True, most_elements=0)
    check_one_plan(worker_probe(), g, g.TopK(g.input((3, 0)), g.fed([[0]] * 7)), None)


def test_a_sum_of_rows_whose_count_has_no_bound():
    g = FlowBuilder(0, half=False, is_steady=False, most_elements=0)
    x = g.input((9, Extent([4, 69, 75, 68, 73, 1, 44])), "int32")
    rows = positions(g, 0, g.computed([0, 1, 49, 2, 55, 1, 0]), 2)
    g.case(g.ReduceSum(g.Gather(x, rows))).check(worker_probe(), in_probe)
