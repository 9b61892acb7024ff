"""A fault costs at most the requests in flight, with a clear error, and never a wrong answer."""

import os
import signal

import numpy as np
import pytest

from .rig import NOBODY, needs_root, refused
from .wire import SIZE, Scaler, code_of, frozen, scaling, wait_until

IMPATIENT = "[executor]\nhang_ms = 1500\n"


def test_a_killed_executor_is_replaced_without_the_cache(new_rig):
    rig = new_rig()
    client = rig.client()
    scalers = [Scaler(client, size=701), Scaler(rig.client(), 3)]
    (rig.daemon.cache_dir / "cache.db").unlink()
    with client.channel() as channel:
        os.kill(rig.executor(), signal.SIGKILL)
        for scaler in scalers:
            scaler.check()
        assert channel.receive() is None
    with client.channel() as channel:
        scalers[0].check(channel)
    status = rig.status()
    assert (status["restarts"], status["runs"], len(rig.driver.calls("build"))) == (1, 3, 1)


def test_requests_that_a_dead_executor_held_go_to_the_next(rig, client):
    scaler, doomed = Scaler(client), Scaler(client, 3)
    scaler.places[0] = doomed.places[0] = 1
    executor = rig.executor()
    with frozen(executor):
        sent = [scaler.send(0, 1), scaler.send(1, 2), doomed.send()]
        sent.append(client.send("unload", graph=doomed.graph))
        sent.append(client.send("detach", buffer=doomed.buffer))
        sent.append(client.send("load", graph=scaling(5)))
        wait_until(lambda: client.status()["graphs"] == 3)
        os.kill(executor, signal.SIGKILL)
    results = [client.result_of(number) for number in sent]
    assert np.all(scaler.places[2] == 4) and np.all(doomed.places[1] == 3)
    Scaler(client, 5, loaded=results[-1]).check()


@pytest.mark.parametrize(("action", "text"), [("crash", "signal"), ("hang", "hung"), ("fail", "")])
def test_a_fault_on_the_device_costs_only_its_own_connection(new_rig, action, text):
    rig = new_rig(IMPATIENT if action == "hang" else "")
    culprit, bystander = Scaler(rig.client()), Scaler(rig.client(), 3, SIZE + 1)
    rig.driver.fault("launch", action, match=rig.kernel_of(culprit), times=1)
    bystander.places[0] = 1
    with frozen(rig.executor()):
        lost = culprit.send(priority="high")
        spared = bystander.send(priority="low")
        bystander.client.status()
    with refused("device_lost", text):
        culprit.client.result_of(lost)
    bystander.client.result_of(spared)
    assert np.all(bystander.places[1] == 3)
    culprit.check()


def test_a_hang_is_noticed_with_only_a_channel_in_use(new_rig):
    rig = new_rig(IMPATIENT)
    scaler = Scaler(rig.client())
    with scaler.client.channel() as channel:
        wait_until(lambda: rig.status()["executor_state"] == "idle")
        rig.driver.fault("launch", "hang", times=1)
        scaler.send(over=channel)
        assert channel.receive() is None
    scaler.check()


@needs_root
def test_a_graph_that_keeps_crashing_is_refused_to_its_user_alone(new_rig):
    rig = new_rig("[executor]\nstrikes = 2\n")
    culprit, innocent = Scaler(rig.client(NOBODY)), Scaler(rig.client(NOBODY), size=SIZE + 1)
    rig.driver.fault("launch", "crash", match=rig.kernel_of(culprit), times=2)
    codes = [code_of(culprit.client.reply_to(culprit.send())) for _ in range(3)]
    assert codes == ["device_lost", "device_lost", "permission_denied"]
    with refused("permission_denied", "refused to this user"):
        Scaler(rig.client(NOBODY), 3)
    innocent.check()
    Scaler(rig.client()).check()


def test_a_refusal_ends(new_rig):
    rig = new_rig("[executor]\nstrikes = 1\nrefusal_seconds = 1\n")
    scaler = Scaler(rig.client())
    rig.driver.fault("launch", "crash", times=1)
    with refused("device_lost"):
        scaler.check()
    assert "keeps killing" in rig.daemon.log()
    wait_until(lambda: code_of(scaler.client.reply_to(scaler.send())) == "ok")
    scaler.check()


def test_a_graph_whose_install_crashes_is_given_up(new_rig):
    rig = new_rig()
    first, second = Scaler(rig.client()), Scaler(rig.client(), size=SIZE + 1)
    rig.driver.fault("load", "crash", times=2)
    os.kill(rig.executor(), signal.SIGKILL)
    with refused("device_lost", "load it again"):
        first.check()
    second.check()
    first.client.call("unload", graph=first.graph)
    Scaler(first.client).check()


@pytest.mark.parametrize("action", ["crash", "fail"])
def test_a_failed_compile_costs_only_its_load(rig, client, action):
    scaler, restarts = Scaler(client), rig.status()["restarts"]
    rig.driver.fault("build", action)
    with refused("compile_failed"):
        client.call("load", graph=scaling(size=801))
    scaler.check()
    assert rig.status()["restarts"] == restarts


def test_a_killed_helper_costs_only_its_load(rig, client):
    rig.driver.fault("build", "hang")
    number = client.send("load", graph=scaling(size=802))
    wait_until(lambda: rig.status()["compiling"])
    os.kill(*rig.helpers(), signal.SIGKILL)
    with refused("compile_failed", "signal 9"):
        client.result_of(number)


def test_running_out_of_device_memory_fails_the_load_alone(rig, client):
    scaler = Scaler(client)
    rig.driver.fault("allocate", "fail")
    with refused("limit_exceeded"):
        client.call("load", graph=scaling(3))
    scaler.check()
    assert rig.status()["graphs"] == 1


def test_a_client_that_dies_in_mid_run_takes_its_runs_with_it(rig, client):
    doomed, survivor = Scaler(rig.client()), Scaler(client, size=SIZE + 1)
    rig.driver.fault("launch", "slow", ms=100, match=rig.kernel_of(doomed))
    runs = rig.status()["runs"]
    for _ in range(500):
        doomed.send()
    wait_until(lambda: rig.status()["queued_runs"])
    doomed.client.close()
    survivor.check()
    wait_until(lambda: not rig.status()["queued_runs"])
    assert rig.status()["runs"] < runs + 500


def test_a_driver_update_under_a_live_daemon_keeps_every_handle(new_rig):
    rig = new_rig()
    client = rig.client()
    old, target = Scaler(client), client.call("hello")["target"]
    rig.driver.become(driver="newer")
    Scaler(client, size=901).check()
    old.check()
    assert client.call("hello")["target"] != target
    assert rig.status()["restarts"] == 1


def test_requests_fail_while_the_device_is_gone_and_work_when_it_is_back(new_rig):
    rig = new_rig()
    scaler = Scaler(rig.client())
    rig.driver.fault("open", "fail")
    os.kill(rig.executor(), signal.SIGKILL)
    with refused("device_lost", "open the device"):
        scaler.check()
    assert rig.status()["executor_state"] == "down"
    rig.driver.heal("open")
    scaler.check()


def test_a_damaged_cache_is_repaired_by_the_next_load(new_rig):
    rig = new_rig()
    client, cache = rig.client(), rig.daemon.cache_dir / "cache.db"
    cache.write_bytes(b"not a database" * 1000)
    Scaler(client, size=902).check()
    assert client.call("load", graph=scaling(size=902))["cache"] == "hit"
    assert "cache" in rig.daemon.log().replace(str(cache), "")


def test_a_graph_is_not_blamed_for_kills_between_its_successes(new_rig):
    rig = new_rig("[executor]\nstrikes = 1\n")
    scaler = Scaler(rig.client())
    for _ in range(2):
        rig.driver.fault("launch", "hang")
        launches, executor = len(rig.driver.calls("launch")), rig.executor()
        number = scaler.send()
        wait_until(lambda before=launches: len(rig.driver.calls("launch")) > before)
        os.kill(executor, signal.SIGKILL)
        assert code_of(scaler.client.reply_to(number)) == "device_lost"
        rig.driver.heal("launch")
        scaler.check()
