"""An install that fails, hangs or must wait for a rebuild holds up only the calls that need it."""

import os
import signal

import numpy as np
import pytest

from .rig import refused
from .wire import SIZE, Scaler, code_of, scaling, wait_until

CL_DEVICE_NOT_AVAILABLE = -2


def test_a_hung_install_holds_up_nobody(new_rig):
    rig = new_rig()
    old, unlucky = Scaler(rig.client()), rig.client()
    with rig.holding("load") as until_held:
        number = unlucky.send("load", graph=scaling(size=SIZE + 1))
        until_held()
        old.check()
        Scaler(rig.client(), 3, SIZE + 1).check()
        Scaler(unlucky, 4).check()
        old.client.call("unload", graph=old.graph)
        old.client.call("detach", buffer=old.buffer)
    Scaler(unlucky, size=SIZE + 1, loaded=unlucky.result_of(number)).check()
    assert rig.status()["restarts"] == 0


def test_a_hung_install_is_noticed_though_runs_go_on(new_rig):
    rig = new_rig("[executor]\nhang_ms = 1000\n")
    old, unlucky = Scaler(rig.client()), rig.client()
    rig.driver.fault("load", "hang", times=1)
    number = unlucky.send("load", graph=scaling(size=SIZE + 1))
    wait_until(lambda: old.check() and rig.status()["restarts"])
    Scaler(unlucky, size=SIZE + 1, loaded=unlucky.result_of(number)).check()
    assert "hung for 6000 ms while installing a graph" in rig.daemon.log()


def test_each_graph_is_restored_apart(new_rig):
    rig = new_rig()
    stuck, other = Scaler(rig.client()), Scaler(rig.client(), 3, SIZE + 1)
    beside = Scaler(stuck.client, 5, SIZE + 1)
    stuck.places[0] = 1
    with rig.holding("load") as until_held:
        os.kill(rig.executor(), signal.SIGKILL)
        until_held()
        late = stuck.send(priority="low", deadline_ms=1)
        sent = [stuck.send(0, 1, priority="low"), stuck.send(1, 2, priority="low")]
        sent.append(stuck.client.send("unload", graph=stuck.graph))
        assert code_of(stuck.client.reply_to(late)) == "deadline_exceeded"
        other.check()
        beside.check()
        with other.client.channel() as channel:
            other.check(channel)
        Scaler(rig.client(), 4, SIZE + 1).check()
        assert not stuck.client.early
    for number in sent:
        stuck.client.result_of(number)
    assert np.all(stuck.places[2] == 4)


def test_equal_weights_that_arrive_together_are_uploaded_once(new_rig):
    rig = new_rig(discrete=1)
    clients = [rig.client(), rig.client()]
    with rig.holding("transfer") as until_held:
        sent = [client.send("load", graph=scaling()) for client in clients]
        until_held()
        wait_until(lambda: rig.status()["graphs"] == 2)
        rig.client().call("load", graph=scaling(3))
    loaded = [client.result_of(number) for client, number in zip(clients, sent, strict=True)]
    assert len(rig.driver.calls("transfer")) == 2
    Scaler(clients[1], loaded=loaded[1]).check()


def test_a_device_lost_at_install_replaces_the_executor(new_rig):
    rig = new_rig("[executor]\nstrikes = 1\n")
    old, executor = Scaler(rig.client()), rig.executor()
    rig.driver.fault("load", "fail", status=CL_DEVICE_NOT_AVAILABLE, times=1)
    Scaler(rig.client(), size=SIZE + 1).check()
    old.check()
    assert rig.executor() != executor
    assert "could not install a graph" in rig.daemon.log()
    assert "CL_DEVICE_NOT_AVAILABLE; replacing it" in rig.daemon.log()


def test_an_install_that_keeps_losing_the_device_fails_its_load_alone(new_rig):
    rig = new_rig("[executor]\nstrikes = 1\n")
    client = rig.client()
    rig.driver.fault("load", "fail", status=CL_DEVICE_NOT_AVAILABLE)
    with refused("device_lost", "CL_DEVICE_NOT_AVAILABLE"):
        Scaler(client)
    assert rig.status()["restarts"] == 2
    rig.driver.heal("load")
    Scaler(client).check()


def test_faults_that_an_install_has_got_over_are_forgotten(new_rig):
    rig = new_rig()
    scaler = Scaler(rig.client())
    for _ in range(2):
        rig.driver.fault("load", "crash", times=1)
        os.kill(rig.executor(), signal.SIGKILL)
        scaler.check()


def test_a_restore_that_keeps_being_killed_is_given_up(new_rig):
    """As by the kernel, where the graph no longer fits in memory."""
    rig = new_rig("[executor]\nstrikes = 1\n")
    scaler = Scaler(rig.client())
    with rig.holding("load", times=4):
        for kills in range(4):
            wait_until(lambda kills=kills: rig.driver.struck("load") == kills)
            os.kill(rig.executor(), signal.SIGKILL)
        wait_until(lambda: rig.status()["restarts"] == 4)
    with refused("device_lost", "installing this graph"):
        scaler.check()
    Scaler(rig.client()).check()


def update_driver(rig):
    rig.driver.become(driver="newer")
    os.kill(rig.executor(), signal.SIGKILL)


def test_after_a_driver_update_a_helper_rebuilds_once_for_all_handles(new_rig):
    rig = new_rig()
    scalers = [Scaler(rig.client(), factor) for factor in (2, 3, 4)]
    with rig.holding("build") as until_held:
        update_driver(rig)
        until_held()
        number = scalers[0].send()
        rig.client().attach(4096)
        wait_until(lambda: rig.status()["loads_merged"] == 2)
    scalers[0].client.result_of(number)
    for scaler in scalers:
        scaler.check()
    assert len(rig.driver.calls("build")) == 1
    assert rig.executor() not in rig.driver.callers("build")


@pytest.mark.parametrize(("action", "text"), [("hang", "[compile] seconds"), ("crash", "crashed")])
def test_a_rebuild_that_fails_costs_only_its_graph(new_rig, action, text):
    rig = new_rig("[compile]\nseconds = 3\n")
    scaler = Scaler(rig.client())
    rig.driver.fault("build", action)
    update_driver(rig)
    with refused("device_lost", text):
        scaler.check()
    assert rig.status()["restarts"] == 1
    assert "cannot rebuild" in rig.daemon.log()


def test_a_rebuild_that_a_run_waits_for_goes_first(new_rig):
    rig = new_rig("[compile]\nlookups = 1\nbuilds = 1\n")
    client = rig.client()
    idle, wanted = Scaler(client), Scaler(client, size=SIZE + 1)
    with rig.holding("build", match=rig.kernel_of(idle)) as until_held:
        update_driver(rig)
        until_held()
        wanted.check()
        client.call("unload", graph=idle.graph)
        wait_until(lambda: not rig.helpers())


def test_a_binary_that_the_driver_refuses_is_rebuilt_by_a_helper(new_rig):
    rig = new_rig()
    rig.driver.fault("load", "fail", times=1)
    Scaler(rig.client()).check()
    assert len(rig.driver.calls("build")) == 1
    assert rig.executor() not in rig.driver.callers("build")
    rig.driver.fault("load", "fail")
    with refused("compile_failed", "CL_INVALID_BINARY"):
        Scaler(rig.client(), size=SIZE + 1)
