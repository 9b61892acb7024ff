"""Nobody keeps the places for compiles to themselves, and a compile that yields still ends."""

import select

import pytest

from .rig import NOBODY, SOMEBODY, needs_root
from .wire import Scaler, scaling, wait_until

ONE_BUILD = "[compile]\nbuilds = 1\nbuilders = 1\n"


@needs_root
def test_one_user_cannot_hold_both_places_through_two_connections(new_rig):
    rig = new_rig("[compile]\nbuilds = 2\n")
    hogs = {size: rig.client(NOBODY) for size in (1101, 1102)}
    with rig.holding("build", times=2):
        sent = {size: hog.send("load", graph=scaling(size=size)) for size, hog in hogs.items()}
        wait_until(lambda: rig.driver.struck("build") == 2)
        Scaler(rig.client(SOMEBODY), size=1103).check()
    for size, hog in hogs.items():
        Scaler(hog, size=size, loaded=hog.result_of(sent[size])).check()


def many_kernels(count):
    """More than fit in one program."""
    sizes = range(1201, 1201 + count)
    return {
        "inputs": [{"name": f"x{size}", "dtype": "float32", "shape": [size]} for size in sizes],
        "nodes": [{"op": "Neg", "inputs": [f"x{n}"], "outputs": [f"y{n}"]} for n in sizes],
        "outputs": [f"y{size}" for size in sizes],
    }


@pytest.mark.parametrize("uid", [pytest.param(NOBODY, marks=needs_root), None])
def test_with_one_place_a_long_compile_yields_and_resumes(new_rig, uid):
    rig = new_rig(ONE_BUILD)
    slow = rig.client()
    with rig.holding("build", after=1) as until_held:
        number = slow.send("load", graph=many_kernels(33))
        until_held()
        Scaler(rig.client(uid), size=1104).check()
        loaded = slow.result_of(number)
    assert 0 < loaded["compiled"] < loaded["kernels"] == 33


def test_compiles_that_outlast_a_turn_and_keep_nothing_still_end(new_rig):
    rig = new_rig(ONE_BUILD, cache_dir="/dev/null/cache")
    rig.driver.fault("build", "slow", ms=3500)
    first, other = rig.client(), rig.client()
    number = first.send("load", graph=scaling(size=1105))
    wait_until(lambda: rig.driver.struck("build"))
    for size in range(1106, 1111):
        Scaler(other, size=size).check()
        if select.select([first.socket], [], [], 0)[0]:
            break
    else:
        pytest.fail("the first load yields to every newcomer")
    Scaler(first, size=1105, loaded=first.result_of(number)).check()
    assert size > 1106, "the first newcomer's work was thrown away too"
