"""The service's measured promises: urgency, its price, idleness and overload."""

import contextlib
import itertools
import random
import select
import socket
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from suites.daemon.wire import Client, Scaler, code_of, wait_until

from long.soak import operators
from long.soak.setting import Runner, megabytes, proc_field, status_of

BIG = ("resnet50", 8)  # about 200 ms on two cores


def timed_ms(action):
    start = time.perf_counter()
    action()
    return 1e3 * (time.perf_counter() - start)


def for_seconds(seconds):
    end = time.monotonic() + seconds
    return itertools.takewhile(lambda _: time.monotonic() < end, itertools.count())


def urgent_p99_ms(small, over, seconds, meanwhile):
    """Random pauses make the urgent runs meet every part of what else is running."""
    times = []
    for _ in for_seconds(seconds):
        time.sleep(random.uniform(0, 0.003))
        meanwhile()
        times.append(timed_ms(lambda: over.result_of(small.send(over=over, priority="high"))))
    small.check(over)
    return np.percentile(times, 99)


def expect_urgency(setting, big, other, name):
    """`other` is a second client. The big one's first runs are among those that it meets."""
    small, places = Scaler(other), {}

    def keep_big_running():
        if select.select([big.client.socket], [], [], 0)[0]:
            big.verify(places.pop(big.client.receive()["id"]))
        for place in {0, 1} - set(places.values()):
            places[big.send(place, priority="low")] = place

    seconds = setting.options.seconds / 2
    ways = {"the socket": other, "a channel": other.channel()}
    alone = [urgent_p99_ms(small, over, seconds / 2, lambda: None) for over in ways.values()]
    beside = [urgent_p99_ms(small, over, seconds, keep_big_running) for over in ways.values()]
    for number in places:
        big.client.result_of(number)
    big_ms = min(timed_ms(lambda: big.client.result_of(big.send())) for _ in range(3))
    big.check()
    for way, alone_ms, beside_ms in zip(ways, alone, beside, strict=True):
        setting.expect(
            beside_ms - alone_ms <= 5,
            f"a high run over {way}, 99th percentile: {alone_ms:.2f} ms alone, "
            f"{beside_ms:.2f} ms beside {name} at low, which takes {big_ms:.0f} ms",
        )
    return big_ms


def urgency_beside_network(setting):
    with setting.daemon() as daemon, Client.to(daemon.socket) as a, Client.to(daemon.socket) as b:
        expect_urgency(setting, Runner(a, setting.network(*BIG), places=2), b, "the big model")


def urgency_beside_operator(setting, operator):
    with setting.daemon() as daemon, Client.to(daemon.socket) as a, Client.to(daemon.socket) as b:
        return expect_urgency(setting, operators.Runner(a, operator), b, operator.name)


def urgency_beside_sort(setting):
    sort = operators.sort_of_a_frame()
    ours_ms = urgency_beside_operator(setting, sort)
    run_peer = operators.in_onnx_runtime(sort)
    peer_ms = min(timed_ms(run_peer) for _ in range(3))
    setting.expect(
        ours_ms <= peer_ms, f"{sort.name}: {ours_ms:.0f} ms, and {peer_ms:.0f} ms in ONNX Runtime"
    )


def urgency(setting):
    urgency_beside_network(setting)
    urgency_beside_sort(setting)
    urgency_beside_operator(setting, operators.long_running_sum())
    for targets in operators.UPDATES, 1:
        urgency_beside_operator(setting, operators.scatter_into(targets))


def splitting(setting):
    with contextlib.ExitStack() as stack:
        runners = []
        for config in ("", "[executor]\nslice_us = 0\n"):
            daemon = stack.enter_context(setting.daemon(config=config))
            client = stack.enter_context(Client.to(daemon.socket))
            runners.append(Runner(client, setting.network(*BIG)))
        for runner in runners * 2:
            runner.check()
        rounds = for_seconds(setting.options.seconds)
        sliced, whole = np.median(
            [[timed_ms(one.check) for one in runners] for _ in rounds], axis=0
        )
    setting.expect(
        sliced < 1.1 * whole,
        f"the big model alone: {sliced:.1f} ms in slices, {whole:.1f} ms whole, "
        f"a ratio of {sliced / whole:.3f}",
    )


def wakings(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(proc_field(pid, f"task/{t.name}/status", "voluntary_ctxt_switches") for t in tasks)


def drain(manager):
    count = 0
    while select.select([manager], [], [], 0)[0]:
        count += manager.recv(4096) == b"WATCHDOG=1"
    return count


def idle(setting):
    """With a client that is connected and has run ResNet-50."""
    folder = tempfile.TemporaryDirectory(prefix="opfuse-")
    with folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"{folder.name}/notices")
        env = {"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "10000000"}
        network = setting.network("resnet50")
        with setting.daemon(env=env) as daemon, Client.to(daemon.socket) as client:
            pid = daemon.process.pid
            Runner(client, network).check()
            wait_until(lambda: drain(manager) and status_of(daemon)["executor_state"] == "idle")
            time.sleep(0.5)
            before = wakings(pid)
            time.sleep(20)
            woken, fed = wakings(pid) - before, drain(manager)
            resident, own = megabytes(pid, "Rss"), megabytes(pid, "Anonymous")
    setting.expect(resident < 10, f"the idle front: {resident:.1f} MB resident, {own:.1f} its own")
    setting.expect(0 < woken <= fed, f"in 20 s it woke {woken} times, and fed the watchdog {fed}")


QUEUE, PLACES = 16, 256


def offer(runners, rate, seconds):
    """Sends runs at a fixed rate whatever the replies; half the clients give deadlines.

    Returns the count of each outcome within that time, and the count sent.
    """
    by_socket = {runner.client.socket: runner for runner in runners}
    places, outcomes, sent, start = {}, Counter(), 0, time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds or places:
        if elapsed < seconds and sent <= elapsed * rate:
            turn, index = divmod(sent, len(runners))
            options = {"deadline_ms": 50} if index % 2 else {}
            runner = runners[index]
            places[runner, runner.send(turn % PLACES, **options)] = turn % PLACES
            sent += 1
        pause = max(sent / rate - elapsed, 0) if elapsed < seconds else 1
        for ready in select.select(list(by_socket), [], [], pause)[0]:
            runner = by_socket[ready]
            reply = runner.client.receive()
            place = places.pop((runner, reply["id"]))
            if "result" in reply:
                runner.verify(place)
            outcomes[code_of(reply)] += elapsed < seconds or "error" in reply
    return outcomes, sent


def capacity_of(runners, seconds):
    """Runs a second, with the queue never empty and never full."""
    sent, count = [runner.send() for runner in runners], 0
    for count in for_seconds(seconds):
        index = count % len(runners)
        runners[index].client.result_of(sent[index])
        runners[index].verify()
        sent[index] = runners[index].send()
    for runner, number in zip(runners, sent, strict=True):
        runner.client.result_of(number)
    return count / seconds


def overload(setting):
    seconds = setting.options.seconds
    with contextlib.ExitStack() as stack:
        daemon = stack.enter_context(
            setting.daemon(config=f"[connection]\nqueued_runs = {QUEUE}\n")
        )
        clients = [stack.enter_context(Client.to(daemon.socket)) for _ in range(4)]
        runners = [Runner(client, setting.network("mobilenet_v2"), PLACES) for client in clients]
        capacity_of(runners, seconds / 4)
        before = capacity_of(runners, seconds / 2)
        outcomes, sent = offer(runners, 2 * before, seconds)
        capacity = (before + capacity_of(runners, seconds / 2)) / 2
    served = outcomes.pop("ok") / seconds
    setting.expect(
        served >= 0.9 * capacity,
        f"overload: {capacity:.0f} runs/s at capacity; {served:.0f} served of "
        f"{sent / seconds:.0f} offered",
    )
    setting.expect(set(outcomes) == {"busy", "deadline_exceeded"}, f"the excess: {dict(outcomes)}")
