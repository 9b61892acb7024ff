"""Quick samples of the sweep of graphs with open dimensions."""

import pytest
from tools.sweep.sizes.trials import list_jobs
from tools.sweep.trials import Settings, assert_right


def test_shapes_for_every_target():
    assert_right(list_jobs(range(100, 156), Settings(), "planner"))


def test_on_the_device():
    assert_right(list_jobs(range(8), Settings(size="small")))


@pytest.mark.parametrize(("target", "first"), [("nvidia", 8), ("mali-g610", 16)])
def test_under_oclgrind(target, first):
    settings = Settings(target=target, oclgrind=True, size="small")
    assert_right(list_jobs(range(first, first + 4), settings))


def test_through_one_load():
    assert_right(list_jobs([24, 27], Settings(size="small"), "daemon"))
