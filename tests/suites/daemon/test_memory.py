"""A run touches only its own tensors, and making a buffer known to the device delays no other."""

import mmap

import numpy as np
import pytest

from .conftest import running_rig
from .wire import Scaler, scaling

PAGE = mmap.PAGESIZE // 4  # in floats


@pytest.fixture(scope="module")
def mali():
    with running_rig(preset="mali-g610") as rig:
        yield rig


@pytest.mark.parametrize(
    ("size", "x", "y", "copies"),
    [
        (PAGE, PAGE, 3 * PAGE, 0),
        (PAGE, PAGE + 32, 3 * PAGE, 1),
        (5, PAGE, PAGE + 32, 2),
        (PAGE + 5, PAGE, 3 * PAGE, 2),
    ],
    ids=["whole pages", "a shared page", "a shared cache line", "a shared last page"],
)
def test_on_mali_a_client_may_write_beside_a_run(mali, size, x, y, copies):
    client = mali.client()
    graph = client.call("load", graph=scaling(2, size))["graph"]
    buffer, memory = client.attach(6 * mmap.PAGESIZE)
    beside = np.ones(len(memory), bool)
    beside[x : x + size] = beside[y : y + size] = False
    inputs = {"x": {"buffer": buffer, "offset": 4 * x}}
    outputs = {"y": {"buffer": buffer, "offset": 4 * y}}
    for turn in (1, 2):
        transfers = len(mali.driver.calls("transfer"))
        memory[x : x + size] = np.arange(size) + turn
        with mali.holding("launch") as until_held:
            number = client.send("run", graph=graph, inputs=inputs, outputs=outputs)
            until_held()
            memory[beside] = -turn
        client.result_of(number)
        assert np.all(memory[beside] == -turn)
        assert np.array_equal(memory[y : y + size], 2 * (np.arange(size) + turn))
        assert len(mali.driver.calls("transfer")) - transfers == copies
    mali.check_nothing_is_left()


def test_on_mali_imports_are_bounded_and_the_rest_is_copied(mali):
    client = mali.client()
    graph = client.call("load", graph=scaling(2, PAGE))["graph"]
    buffer, memory = client.attach(100 * mmap.PAGESIZE)
    memory[:PAGE] = 1
    imports = len(mali.driver.calls("allocate"))
    for page in range(99):
        x, y = ({"buffer": buffer, "offset": at * mmap.PAGESIZE} for at in (page, page + 1))
        client.call("run", graph=graph, inputs={"x": x}, outputs={"y": y})
    assert np.array_equal(memory, np.repeat(2.0 ** np.arange(100), PAGE))
    assert len(mali.driver.calls("allocate")) - imports == 64
    mali.check_nothing_is_left()


def test_pinning_a_large_buffer_holds_up_only_its_own_runs(new_rig):
    rig = new_rig(discrete=1)
    large, other = Scaler(rig.client()), Scaler(rig.client())
    other.check()
    large.buffer, memory = large.client.attach(64 << 20)
    memory[:16] = 1
    with rig.holding("allocate", match="host") as until_held:
        sent = [large.send(0, 1), large.send(1, 2)]
        until_held()
        other.check()
        Scaler(rig.client(), 3).check()
    for number in sent:
        large.client.result_of(number)
    assert np.all(memory[2 * PAGE :][:16] == 4)
