"""A large batch, whose first layers run on one piece while the next is uploaded."""

import numpy as np
import pytest
from tools.driver import Driver
from tools.sweep.case import Builder
from tools.sweep.probe import Probe

from suites.targets.cases import convolve, plan

SAMPLE = (128, 128, 8)
RUNS = 2  # of the probe, for each request


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    """With one compute unit, a small layer lasts as long as its input's upload."""
    return Driver(tmp_path_factory.mktemp("pieces"), preset="nvidia", compute_units=1, discrete=1)


@pytest.fixture(scope="module")
def gpu(driver):
    with Probe() as probe:
        probe.wrapper = ["env", *(f"{name}={value}" for name, value in driver.env.items())]
        yield probe


def network(samples, between=lambda g, x: x):
    g = Builder()
    x = g.Relu(convolve(g, between(g, g.input((samples, *SAMPLE))), 4, 1, stride=4))
    return g.case(convolve(g, x, 4, 1))


def uploads(driver, run):
    before = driver.calls("transfer").count("write")
    run()
    return driver.calls("transfer").count("write") - before


def launches(gpu, case):
    return gpu.plan(case.document())["launches"]


def test_uneven_pieces_are_uploaded_one_by_one(gpu, driver):
    case = network(5)
    assert launches(gpu, case) == 4 + 1
    assert uploads(driver, lambda: case.check(gpu, split=True)) >= RUNS * 4


def test_another_input_is_cut_at_the_same_samples(gpu):
    case = network(4, lambda g, x: g.Mul(x, g.input((4, 1, 1, SAMPLE[-1]))))
    assert launches(gpu, case) >= 4 + 1
    case.check(gpu)


def test_samples_that_are_rows_of_a_product(gpu):
    g = Builder()
    x = g.Relu(g.MatMul(g.input((4, 4096, 32)), g.weight((32, 4), terms=32)))
    case = g.case(g.MatMul(x, g.weight((4, 4), terms=4)))
    assert launches(gpu, case) == 4 + 1
    case.check(gpu)


@pytest.mark.parametrize(
    "mix",
    [
        lambda g, x: g.Sub(x, g.ReduceMax(x, [0])),
        lambda g, x: g.Slice(x, [-1], [-5], [0], [-1]),
        lambda g, x: g.Pad(x, [1, 0, 0, 0, 0, 0, 0, 0]),
        lambda g, x: g.Transpose(x, perm=[1, 0, 2, 3]),
    ],
)
def test_samples_that_meet_stay_together(gpu, mix):
    assert launches(gpu, network(4, mix)) < 4 + 1


def test_a_small_batch_and_shared_memory_stay_whole(gpu, probe):
    assert launches(gpu, network(2)) == 2
    assert plan(probe, network(5), "nvidia-orin", offline=True)["launches"] == 2


def test_one_plan_cuts_several_open_batches(gpu, driver):
    case, counts = network(14), (9, 14)
    document, ((name, x),) = case.document(), case.feeds().items()
    document["inputs"][0]["shape"][0] = "batch"
    sizes = [{"shapes": {name: x[:n].shape}, "inputs": {name: x[:n].tobytes()}} for n in counts]
    results = []
    sent = uploads(
        driver, lambda: results.extend(gpu.plan(document, sizes=sizes, guided=True)["sizes"])
    )
    assert sent >= RUNS * len(counts) * 4
    for count, result in zip(counts, results, strict=True):
        ((output, y),) = result["outputs"].items()
        y = np.frombuffer(y["data"], y["dtype"]).reshape(y["shape"])
        np.testing.assert_allclose(y, case.tensors[output].value[:count], atol=1e-5)
        assert result["plan"] == 0
