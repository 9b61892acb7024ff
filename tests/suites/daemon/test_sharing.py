"""Priorities, deadlines, shared weights, the queue of compiles, and what status shows to whom."""

import numpy as np

from .rig import NOBODY, SOMEBODY, count_of, needs_root, refused
from .wire import SIZE, Scaler, code_of, frozen, scaling, wait_until


def test_higher_priorities_overtake(rig, client):
    scaler = Scaler(client)
    with frozen(rig.executor()):
        sent = [scaler.send(priority=priority) for priority in ("low", "normal", "high")]
        client.status()
    assert client.receive()["id"] == sent[-1]


def test_low_is_served_under_a_flood_of_high(rig, client):
    scaler = Scaler(client)
    rig.driver.fault("launch", "slow", ms=2)
    with frozen(rig.executor()):
        low = scaler.send(priority="low")
        for _ in range(50):
            scaler.send(priority="high")
        client.status()
    assert 0 < [client.receive()["id"] for _ in range(51)].index(low) < 40


def test_the_device_is_shared_by_time_and_not_by_runs(rig):
    slow, quick = Scaler(rig.client()), Scaler(rig.client(), size=SIZE + 1)
    slow_kernel, _ = rig.kernel_of(slow), rig.kernel_of(quick)
    rig.driver.fault("launch", "slow", ms=100, match=slow_kernel)
    earlier = len(rig.driver.calls("launch"))
    with frozen(rig.executor()):
        last = [[scaler.send() for _ in range(5)][-1] for scaler in (slow, quick)]
        quick.client.status()
    slow.client.result_of(last[0])
    quick.client.result_of(last[1])
    assert rig.driver.calls("launch")[earlier:][-2:] == [slow_kernel] * 2


def test_a_deadline_drops_only_a_run_that_has_not_started(rig, client):
    scaler = Scaler(client)
    late = rig.status()["runs_late"]
    rig.driver.fault("launch", "slow", ms=50)
    sent = [scaler.send(), scaler.send(0, 2, deadline_ms=1), scaler.send(deadline_ms=1e6)]
    scaler.places[0] = 1
    assert [code_of(client.reply_to(number)) for number in sent] == [
        "ok",
        "deadline_exceeded",
        "ok",
    ]
    assert np.all(scaler.places[2] == 0)
    assert rig.status()["runs_late"] == late + 1


def test_equal_weights_are_held_once(rig):
    first = Scaler(rig.client())
    one = rig.status()
    twin, other = Scaler(rig.client()), Scaler(rig.client(), 3)
    three = rig.status()
    assert one["weight_bytes"] > 0
    assert three["weight_bytes"] == 2 * one["weight_bytes"]
    assert three["device_bytes"] == 3 * one["device_bytes"] - one["weight_bytes"]
    assert count_of("/memfd:opfuse-weights", rig.pid) == 2
    first.client.close()
    wait_until(lambda: rig.status()["graphs"] == 2)
    twin.check()
    other.check()


def test_equal_compiles_are_merged(rig):
    builds = len(rig.driver.calls("build"))
    clients = [rig.client() for _ in range(6)]
    sent = [client.send("load", graph=scaling(n, 101)) for n, client in enumerate(clients)]
    results = [client.result_of(number) for client, number in zip(clients, sent, strict=True)]
    assert sorted(result["compiled"] for result in results) == [0, 0, 0, 0, 0, 1]
    assert len(rig.driver.calls("build")) == builds + 1
    for n, (client, loaded) in enumerate(zip(clients, results, strict=True)):
        Scaler(client, n, 101, loaded).check()


def start_endless_build(rig, client, size):
    builds = len(rig.driver.calls("build"))
    rig.driver.fault("build", "hang")
    number = client.send("load", graph=scaling(size=size))
    wait_until(lambda: len(rig.driver.calls("build")) > builds)
    return number


def test_endless_compiles_hold_up_nobody_and_end_with_their_client(rig):
    hog, other = rig.client(), rig.client()
    start_endless_build(rig, hog, 201)
    for size in range(202, 210):
        hog.send("load", graph=scaling(size=size))
    Scaler(hog).check()
    rig.driver.fault("build", "fail")
    with refused("compile_failed"):
        other.call("load", graph=scaling(size=210))
    before = rig.status()
    assert (before["compiling"], before["queued_loads"]) == (1, 9)
    hog.close()
    wait_until(lambda: not rig.helpers())
    assert rig.status()["loads_cancelled"] == before["loads_cancelled"] + 9


def test_a_merged_load_goes_on_when_its_leader_leaves(rig):
    leader, follower = rig.client(), rig.client()
    start_endless_build(rig, leader, 301)
    merged = rig.status()["loads_merged"]
    number = follower.send("load", graph=scaling(size=301))
    wait_until(lambda: rig.status()["loads_merged"] > merged)
    rig.driver.heal("build")
    leader.close()
    Scaler(follower, size=301, loaded=follower.result_of(number)).check()


def test_connections_take_turns_to_compile(new_rig):
    rig = new_rig("[compile]\nbuilds = 1\n")
    blocker, hog, other = rig.client(), rig.client(), rig.client()
    start_endless_build(rig, blocker, 401)
    for size in (402, 403, 404):
        hog.send("load", graph=scaling(size=size))
    number = other.send("load", graph=scaling(size=405))
    for client in (hog, other):
        client.call("load", graph=scaling())
    wait_until(lambda: len(rig.helpers()) == 1)
    rig.driver.fault("build", "fail")
    blocker.close()
    other.reply_to(number)
    rig.driver.fault("build", "hang")
    assert rig.status()["queued_loads"] > 0


def test_status_counts_runs_by_graph_and_by_priority(rig, client):
    before = rig.status()
    scaler = Scaler(client, label="eyes")
    with client.channel() as channel:
        scaler.check(priority="high")
        scaler.check(channel, priority="high")
        status = rig.status()
    assert status["runs"] == before["runs"] + 2
    assert status["cache_hits"] == before["cache_hits"] + 1
    assert [status[key] for key in ("clients", "graphs", "buffers", "channels")] == [2, 1, 1, 1]
    high = status["latency_us"]["high"]
    assert high["count"] == before["latency_us"]["high"]["count"] + 2
    assert 0 < high["p50"] <= high["p99"]
    (graph,) = status["connections"][-1]["graphs"]
    assert (graph["label"], graph["runs"], graph["hash"]) == ("eyes", 2, scaler.loaded["hash"])


def test_a_label_cannot_forge_a_line_of_the_log(rig, client):
    rig.driver.fault("build", "fail")
    with refused("compile_failed"):
        client.call("load", graph=scaling(size=501), label="%s%n\n<0>forged\x1b[2J\x9bé")
    assert r"%s%n\x0a<0>forged\x1b[2J\xc2\x9bé" in rig.daemon.log()


@needs_root
def test_a_user_sees_only_their_own_labels(rig):
    clients = {uid: rig.client(uid) for uid in (NOBODY, SOMEBODY, 0)}
    for uid, client in clients.items():
        client.call("load", graph=scaling(), label=f"secret of {uid}.")
    for uid, client in clients.items():
        status = client.status()
        assert [owner for owner in clients if f"secret of {owner}." in str(status)] == [uid]
        seen = {connection["uid"] for connection in status["connections"]}
        assert seen == ({uid} if uid else set(clients))


@needs_root
def test_tuning_and_pinning_are_privileged(rig):
    for options in ({"tune_s": 1}, {"pin": True}):
        with refused("permission_denied"):
            rig.client(NOBODY).call("load", graph=scaling(), **options)
    Scaler(rig.client(), tune_s=0.01, pin=True).check()
