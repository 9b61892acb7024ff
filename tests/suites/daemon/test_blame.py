"""Only the graph that is at fault for an executor's death is struck. Here one strike refuses it."""

import contextlib
import ctypes
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from .rig import refused
from .wire import SIZE, Scaler, scaling, wait_until

STRICT = "[executor]\nstrikes = 1\n"
PTRACE_SEIZE, WAIT_FOR_THREADS = 0x4206, 0x40000000


def check_innocent(rig, scaler, number):
    scaler.client.result_of(number)
    assert np.all(scaler.places[1] == 2)
    scaler.check()
    assert scaler.loaded["hash"][:12] not in rig.daemon.log()


def test_a_run_is_not_blamed_for_a_crash_in_an_install(new_rig):
    rig = new_rig(STRICT)
    innocent, other = Scaler(rig.client()), rig.client()
    innocent.places[0] = 1
    with rig.holding("launch") as until_running:
        with rig.holding("allocate", match="host") as until_installing:
            load = other.send("load", graph=scaling(3, SIZE + 1))
            until_installing()
            rig.driver.fault("load", "crash", times=1)
            number = innocent.send()
            until_running()
        wait_until(lambda: rig.status()["restarts"])
    check_innocent(rig, innocent, number)
    Scaler(other, 3, SIZE + 1, other.result_of(load)).check()


def test_an_install_is_not_blamed_for_a_crash_in_a_run(new_rig):
    rig = new_rig(STRICT)
    culprit, other = Scaler(rig.client()), rig.client()
    rig.driver.fault("launch", "crash", match=rig.kernel_of(culprit))
    with rig.holding("load") as until_installing:
        load = other.send("load", graph=scaling(3, SIZE + 1))
        until_installing()
        with refused("device_lost"):
            culprit.check()
    with refused("permission_denied"):
        culprit.check()
    Scaler(other, 3, SIZE + 1, other.result_of(load)).check()


def test_a_graph_whose_install_keeps_crashing_is_refused(new_rig):
    rig = new_rig(STRICT)
    rig.driver.fault("load", "crash")
    with refused("device_lost", "installing this graph"):
        Scaler(rig.client())
    with refused("permission_denied"):
        Scaler(rig.client())


def test_a_run_is_not_blamed_for_a_paused_executor(new_rig):
    rig = new_rig(STRICT + "hang_ms = 1500\n")
    innocent, executor = Scaler(rig.client()), rig.executor()
    innocent.places[0] = 1
    with rig.holding("launch") as until_running:
        number = innocent.send()
        until_running()
        os.kill(executor, signal.SIGSTOP)
        wait_until(lambda: rig.status()["restarts"])
    check_innocent(rig, innocent, number)
    assert "was paused" in rig.daemon.log()


@contextlib.contextmanager
def slow_to_die(pid):
    """Keeps a process's death from its parent, as a core dump or a driver's clean-up does."""
    thread = sorted(int(task.name) for task in Path(f"/proc/{pid}/task").iterdir())[1]
    if ctypes.CDLL(None).ptrace(PTRACE_SEIZE, thread, None, None) != 0:
        pytest.skip("this user may not trace a child")
    try:
        yield
    finally:
        os.waitpid(thread, WAIT_FOR_THREADS)


@pytest.mark.parametrize("action", ["crash", "fail"])
@pytest.mark.parametrize("seconds", [1, 2.5], ids=["within_hang_ms", "past_hang_ms"])
def test_a_slow_death_is_not_taken_for_a_pause(new_rig, action, seconds):
    rig = new_rig(STRICT + "hang_ms = 1500\n")
    culprit = Scaler(rig.client())
    rig.driver.fault("launch", action, times=1)
    with slow_to_die(rig.executor()):
        number = culprit.send()
        wait_until(lambda: rig.driver.struck("launch"))
        time.sleep(seconds)
    with refused("device_lost"):
        culprit.client.result_of(number)
    # Until the daemon has seen the death, it may still refuse runs for want of a device.
    wait_until(lambda: rig.status()["restarts"])
    with refused("permission_denied"):
        culprit.check()
    assert "was paused" not in rig.daemon.log()


def test_a_run_is_not_blamed_for_a_device_that_did_not_survive_a_suspension(
    new_rig, mishaps, tmp_path
):
    rig = new_rig(STRICT, env=mishaps)
    innocent = Scaler(rig.client())
    innocent.places[0] = 1
    (tmp_path / "suspended").touch()
    rig.driver.fault("launch", "fail", times=1)
    check_innocent(rig, innocent, innocent.send())
    rig.driver.fault("launch", "fail", times=1)
    with refused("device_lost"):
        innocent.check()


def test_a_call_outlasts_three_kills_that_come_during_installs(new_rig):
    """The first comes during another's install, and the others while its own graph is restored."""
    rig = new_rig()
    innocent, other = Scaler(rig.client()), rig.client()
    innocent.places[0] = 1
    executor, clients = rig.executor(), rig.status()["clients"]
    with (
        rig.holding("launch") as until_running,
        rig.holding("allocate", match="host") as until_installing,
    ):
        other.send("load", graph=scaling(3, SIZE + 1))
        until_installing()
        number = innocent.send()
        until_running()
        other.close()
        wait_until(lambda: rig.status()["clients"] < clients)
        with rig.holding("load", times=2):
            os.kill(executor, signal.SIGKILL)
            for restores in 1, 2:
                wait_until(lambda restores=restores: rig.driver.struck("load") == restores)
                os.kill(rig.executor(), signal.SIGKILL)
            wait_until(lambda: rig.status()["restarts"] == 3)
    check_innocent(rig, innocent, number)
