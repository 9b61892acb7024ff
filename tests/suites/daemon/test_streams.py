"""Runs that overlap on the device. A stalled launch keeps one there for as long as a test needs."""

import contextlib
import os
import select
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from .conftest import running_rig
from .rig import refused
from .sized import Adder, Decoder, Sized, decoder, node, port, values
from .wire import SIZE, Scaler, code_of, wait_until

STREAMS = "[executor]\nstreams = 8\n"
MOST_PEERS = 5
STRICT = STREAMS + "strikes = 1\n"
# The host reads a count from the device between its launches.
POSITIVES = {
    "inputs": [port("x", 64)],
    "nodes": [
        node("Neg", "x", "opposite"),
        node("Greater", "x opposite", "is_positive"),
        node("Compress", "x is_positive", "y"),
    ],
    "outputs": ["y"],
}


@pytest.fixture(scope="module")
def rig_with_streams(shared_rig):
    seed = shared_rig.daemon.cache_dir / "cache.db"
    with running_rig("--seed-cache", seed, config=STREAMS, discrete=1) as rig:
        yield rig


@pytest.fixture
def rig(rig_with_streams):
    yield rig_with_streams
    rig_with_streams.check_nothing_is_left()


@contextlib.contextmanager
def stalled(rig, scaler, other, **options):
    """Gives the number of a run that stays on the device. A lone client's would be awaited."""
    other.check()
    scaler.places[0] = 1
    with rig.holding("launch", "stall") as until_launched:
        number = scaler.send(**options)
        until_launched()
        yield number


def has_reply(peer):
    return bool(select.select([peer.socket], [], [], 0)[0])


def wait_until_queued(rig, count):
    """And until the executor has had a turn with them."""
    wait_until(lambda: rig.status()["queued_runs"] == count)
    rig.executor()


def check_overlap(rig, slow, other, is_expected):
    overlapped = rig.status()["runs_overlapped"]
    with stalled(rig, slow, other) as number:
        second = other.send()
        time.sleep(0.05)
        wait_until(lambda: has_reply(other.client) or not is_expected)
    slow.client.result_of(number)
    other.client.result_of(second)
    assert rig.status()["runs_overlapped"] == overlapped + 2 * is_expected


def test_runs_pass_one_that_is_on_the_device_and_share_its_time(rig):
    slow, quick = Scaler(rig.client()), Scaler(rig.client(), 3)
    start, before = time.monotonic(), rig.status()
    with stalled(rig, slow, quick) as number:
        quick_us = sum(quick.check()["run_us"] for _ in range(20))
        assert not has_reply(slow.client)
    slow_us = slow.client.result_of(number)["run_us"]
    after, elapsed_us = rig.status(), 1e6 * (time.monotonic() - start)
    assert np.all(slow.places[1] == 2)
    assert after["runs_overlapped"] - before["runs_overlapped"] == 21
    assert quick_us + slow_us - 21 <= after["device_us"] - before["device_us"] <= elapsed_us


def test_only_runs_that_are_not_ordered_overlap(rig, client):
    first, second, other = Scaler(client), Scaler(client, 3), Scaler(rig.client())
    with client.channel() as same_graph, client.channel() as unordered:
        with stalled(rig, first, other) as number:
            chained = client.send("run", **first.request(1, 2) | {"graph": second.graph})
            late = second.send(deadline_ms=1)
            again = first.send(0, 3, over=same_graph)
            assert code_of(client.reply_to(late)) == "deadline_exceeded"
            second.check(unordered)
            assert not client.early and not has_reply(client) and not has_reply(same_graph)
        assert [client.receive()["id"] for _ in range(2)] == [number, chained]
        same_graph.result_of(again)
    assert first.places[1:4].tolist() == [[value] * SIZE for value in (2, 6, 2)]


def test_an_urgent_run_joins_others_but_a_lower_one_waits(rig):
    normal, other = Scaler(rig.client()), Scaler(rig.client())
    with stalled(rig, normal, other) as number:
        other.check(priority="high")
        launches, low = len(rig.driver.calls("launch")), other.send(priority="low")
        wait_until_queued(rig, 2)
        assert len(rig.driver.calls("launch")) == launches
    normal.client.result_of(number)
    other.client.result_of(low)


def test_a_crowd_leaves_a_stream_for_an_urgent_run(new_rig):
    rig = new_rig(STREAMS + "slice_us = 10000000\nhang_ms = 600000\n")
    *crowd, urgent = (Scaler(rig.client()) for _ in range(9))
    for scaler in [urgent, *crowd] * 3:
        scaler.check()
    with rig.holding("launch", "stall", times=MOST_PEERS):
        before, numbers = len(rig.driver.calls("launch")), [scaler.send() for scaler in crowd]
        wait_until(lambda: len(rig.driver.calls("launch")) >= before + MOST_PEERS)
        wait_until_queued(rig, len(crowd))
        for _ in range(2):  # left on the device, and then awaited as a lone client's is
            urgent.check(priority="high")
        assert len(rig.driver.calls("launch")) == before + MOST_PEERS + 2
    for scaler, number in zip(crowd, numbers, strict=True):
        scaler.client.result_of(number)


def test_a_profile_has_the_device_to_itself(rig):
    slow, profiled = Scaler(rig.client()), Scaler(rig.client())
    overlapped = rig.status()["runs_overlapped"]
    with stalled(rig, slow, profiled) as number:
        profile = profiled.send(profile=True)
        wait_until_queued(rig, 2)
    slow.client.result_of(number)
    assert profiled.client.result_of(profile)["launches"][0]["time_us"] > 0
    assert rig.status()["runs_overlapped"] == overlapped


def test_a_client_that_leaves_keeps_its_memory_until_the_device_is_done(rig):
    leaver, other = Scaler(rig.client()), Scaler(rig.client())
    restarts, clients = map(rig.status().get, ("restarts", "clients"))
    with stalled(rig, leaver, other):
        leaver.client.close()
        wait_until(lambda: rig.status()["clients"] < clients)
    other.check()
    assert np.all(leaver.places[1] == 2)
    assert rig.status()["restarts"] == restarts


def test_open_sizes_state_and_sizes_from_data_overlap(rig):
    adder, stateful, positives = (
        Adder(rig.client()),
        Decoder(rig.client()),
        Sized(rig.client(), POSITIVES),
    )

    def check_positives():
        x = values(64) - 4
        assert np.array_equal(positives.read(positives.run({"x": x})), x[x > 0])

    slow, checks = Scaler(rig.client()), (adder.check, stateful.step, check_positives)
    for check in checks:
        check()
    overlapped = rig.status()["runs_overlapped"]
    with stalled(rig, slow, adder) as number, ThreadPoolExecutor() as pool:
        list(pool.map(lambda check: [check() for _ in range(4)], checks))
    slow.client.result_of(number)
    assert rig.status()["runs_overlapped"] == overlapped + 13


def test_a_refusal_leaves_the_state_of_a_run_that_is_under_way(new_rig):
    rig = new_rig(STREAMS + "slice_us = 1\n")
    document = decoder(4)
    document["inputs"] += [port("a", "n"), port("b", "m")]
    document["nodes"] += [node("Greater", "a b", "is_more"), node("Compress", "a is_more", "z")]
    document["outputs"] += ["z"]
    graph = Sized(rig.client(), document, state={"present": "past"})
    feeds = {"x": values(1, 2, 4), "a": values(5) + 8, "b": values(5)}
    graph.run(feeds)
    no_room = graph.request(feeds)
    no_room["outputs"]["z"]["bytes"] = 0
    with refused("too_small"):  # which gets it a plan and a workspace
        graph.client.call("run", **no_room)
    with graph.client.channel() as first, graph.client.channel() as second:
        with rig.holding("launch", "stall") as until_launched:
            os.kill(rig.pid, signal.SIGSTOP)  # so that no helper refuses it yet
            try:
                unequal = first.send("run", **graph.request(feeds | {"b": values(3)}, reset=True))
                time.sleep(0.05)
                number = second.send("run", **no_room)
                until_launched()
            finally:
                os.kill(rig.pid, signal.SIGCONT)
            rig.executor()
            wait_until(lambda: not rig.status()["queued_loads"] and not rig.helpers())
            rig.executor()
        assert code_of(first.reply_to(unequal)) == "bad_request"
        assert code_of(second.reply_to(number)) == "too_small"
    assert graph.run(feeds)["state_length"] == 4


def test_a_crash_among_several_is_traced_to_its_graph(new_rig):
    rig = new_rig(STRICT)
    innocent, culprit = Scaler(rig.client()), Scaler(rig.client(), size=SIZE + 1)
    rig.driver.fault("finish", "crash", match=rig.kernel_of(culprit), after=1)
    with stalled(rig, innocent, culprit) as number, refused("device_lost"):
        culprit.check()
    innocent.client.result_of(number)
    assert np.all(innocent.places[1] == 2)
    with refused("permission_denied"):
        culprit.check()
    assert rig.status()["restarts"] == 2
    assert innocent.loaded["hash"][:12] not in rig.daemon.log()

    # A success does not clear a suspect, or one that fails only at times would never be caught.
    newcomer = Scaler(rig.client())
    check_overlap(rig, innocent, newcomer, False)


def test_a_hang_is_traced_to_its_graph_at_once(new_rig):
    rig = new_rig(STRICT + "hang_ms = 1500\n")
    culprit, innocent = Scaler(rig.client(), size=SIZE + 1), Scaler(rig.client())
    with stalled(rig, culprit, innocent) as number:
        while not has_reply(culprit.client):
            innocent.check()
            time.sleep(0.01)
    with refused("device_lost", "hung"):
        culprit.client.result_of(number)
    with refused("permission_denied"):
        culprit.check()
    assert rig.status()["restarts"] == 1


@pytest.mark.parametrize(("units", "overlaps"), [(132, True), (8, False)])
def test_by_default_runs_overlap_on_a_large_nvidia_gpu(new_rig, units, overlaps):
    rig = new_rig(preset="nvidia", compute_units=units)
    check_overlap(rig, Scaler(rig.client()), Scaler(rig.client()), overlaps)


@pytest.mark.parametrize(
    ("discrete", "poll_us", "advice"), [(1, 900000, 900000), (1, 0, None), (0, 900000, None)]
)
def test_only_a_discrete_gpus_short_runs_are_polled_for(new_rig, discrete, poll_us, advice):
    rig = new_rig(f"[executor]\npoll_us = {poll_us}\n", discrete=discrete)
    scaler = Scaler(rig.client())
    found = {scaler.check().get("poll_us") for _ in range(5)}
    assert advice in found and found <= {advice, None}
    executor = rig.status()["executor_pid"]
    wait_until(lambda: Path(f"/proc/{executor}/stat").read_text().rpartition(") ")[2][0] == "S")
