"""What a run costs among eight clients, against its time with one, and an urgent run's wait."""

import contextlib
import multiprocessing
import random
import statistics
import time

from suites.daemon.wire import Client, Scaler

from long.soak.setting import Runner, status_of, verify

CLIENTS, ROUNDS = 8, 5
HALF_TOLERANCE = 1e-2
BOUND, BOUND_IN_TURN = 0.4, 1.05  # the second, where runs do not overlap
SLICE_US, URGENT_SLACK_US = 2000, 100  # it waits for no more than one run, or one slice


class Caller:
    """A client with an input of its own, and the bits that it gets for that alone."""

    def __init__(self, runner, scale):
        self.runner, self.channel = runner, runner.client.channel()
        runner.input *= scale
        self.alone = self.run()

    def run(self):
        self.channel.result_of(self.runner.send(over=self.channel))
        return self.runner.outputs.tobytes()

    def run_until(self, end, counts):
        count = 0
        while time.monotonic() < end:
            assert self.run() == self.alone, "a result differs from the one that it got alone"
            count += 1
        counts.put(count)


class Urgent:
    """A tiny `high` run, after random pauses that make it meet every part of the others."""

    def __init__(self, client):
        self.small, self.channel, self.times_us = Scaler(client), client.channel(), []

    def run_for(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            time.sleep(random.uniform(0.002, 0.008))
            start = time.perf_counter()
            self.channel.result_of(self.small.send(over=self.channel, priority="high"))
            self.times_us.append(1e6 * (time.perf_counter() - start))
        self.small.check(self.channel, priority="high")


def microseconds_a_run(callers, seconds, meanwhile=time.sleep):
    """Each is a process, which sends its next run on the reply to its last."""
    context = multiprocessing.get_context("fork")
    counts, ready = context.SimpleQueue(), context.Barrier(len(callers) + 1)

    def work(caller):
        try:
            ready.wait()
            caller.run_until(time.monotonic() + seconds, counts)
            ready.wait()
        except BaseException:
            ready.abort()
            raise

    processes = [context.Process(target=work, args=[caller]) for caller in callers]
    for process in processes:
        process.start()
    ready.wait()
    start = time.monotonic()
    meanwhile(0.95 * seconds)
    ready.wait()
    elapsed = time.monotonic() - start
    for process in processes:
        process.join()
    return 1e6 * elapsed / sum(counts.get() for _ in callers)


def clients(setting):
    network, seconds = setting.network("resnet50"), setting.options.seconds / ROUNDS / 2
    with setting.daemon() as daemon, contextlib.ExitStack() as stack:
        connections = [stack.enter_context(Client.to(daemon.socket)) for _ in range(CLIENTS)]
        runners = [Runner(client, network, precision="f16") for client in connections]
        callers = [Caller(runner, 1 + index / CLIENTS) for index, runner in enumerate(runners)]
        verify(runners[0].outputs, network.y, HALF_TOLERANCE)
        urgent = Urgent(stack.enter_context(Client.to(daemon.socket)))
        rounds = [
            (microseconds_a_run(callers[:1], seconds), microseconds_a_run(callers, seconds))
            for _ in range(ROUNDS)
        ]
        microseconds_a_run(callers, 2 * seconds, urgent.run_for)
        status = status_of(daemon)
    alone, among = map(statistics.median, zip(*rounds, strict=True))
    setting.expect(
        among / alone <= (BOUND if status["runs_overlapped"] else BOUND_IN_TURN),
        f"ResNet-50 in f16 on {status['device']}: {alone:.0f} us a run with one client, "
        f"{among:.0f} us among {CLIENTS}, a ratio of {among / alone:.2f}; "
        f"{status['runs_overlapped']} runs overlapped",
    )
    wait_us = statistics.median(urgent.times_us)
    setting.expect(
        wait_us <= min(alone, SLICE_US) + URGENT_SLACK_US,
        f"a tiny high run beside them: {wait_us:.0f} us at the median",
    )
