"""Sizes that change from run to run: the memory that they leave, and the time that they add."""

import random
import statistics

import numpy as np
from suites.daemon.sized import OUTER, Adder, Decoder, Sized, node, port, values
from suites.daemon.wire import Client, descriptors_of, wait_until
from tools.support.connection import Refused

from long.soak.setting import megabytes

RUNS, WARM_UP = 10_000, 2000
MOST_ROWS, MOST_POSITIONS, MOST_SIDE = 256, 400, 600
SLACK_MB = {"front": 1, "executor": 4}
LAUNCHES, PAIRS, RESIZE_BOUND_US = 500, 500, 200


def random_size(most):
    """From 0 up, with as many small ones as large."""
    return int((most + 2) ** random.random()) - 1


class ChangingAdder(Adder):
    """These act as wire.Scaler does."""

    def check(self, over=None, **options):
        rows = random_size(MOST_ROWS)
        return super().check(over, random.choice([(rows, rows), (rows, 1), (1, rows)]), **options)


class ChangingDecoder(Decoder):
    def __init__(self, client):
        self.batch, self.is_sure = 1, False
        super().__init__(client, random.choice((3, 32)), room=1 << 18)

    def check(self, over=None, **options):
        if not self.is_sure or self.held.shape[1] > MOST_POSITIONS:
            self.batch, options["reset"] = random.randint(1, 2), True
        elif random.random() < 0.05:
            options["keep"] = random.randint(0, self.held.shape[1])
        was_sure, self.is_sure = self.is_sure, False
        try:
            self.step(random_size(40), self.batch, over, **options)
        except Refused as error:
            self.is_sure = was_sure and error.code == "deadline_exceeded" and "reset" not in options
            raise
        self.is_sure = True


class ChangingOuter(Sized):
    def __init__(self, client):
        super().__init__(client, OUTER, room=1 << 14)

    def check(self, over=None):
        x = values(1 + random_size(MOST_SIDE), 1)
        wanted = random.choice((["z"], ["top"], ["z", "top"]))
        result = self.run({"x": x}, over, wanted=wanted)
        expected = {"z": x * (x * x).sum(), "top": x.T * x.max()}
        assert all(np.array_equal(self.read(result, name), expected[name]) for name in wanted)


def cover(client):
    """Puts the plans that the first two are likely to need in the cache."""
    for kind in (ChangingAdder, *[ChangingDecoder] * 8):
        graph = kind(client)
        for _ in range(WARM_UP):
            graph.check()


def level(setting):
    with (
        setting.daemon(config="[executor]\nshrink_ms = 100\n") as daemon,
        Client.to(daemon.socket) as client,
        client.channel() as channel,
    ):
        graphs = [kind(client) for kind in (ChangingAdder, ChangingDecoder, ChangingOuter)]
        pids = {"front": daemon.process.pid, "executor": client.status()["executor_pid"]}

        def level_after(runs):
            for _ in range(runs):
                random.choice(graphs).check(random.choice((client, channel)))
            wait_until(lambda: client.status()["executor_state"] == "idle")
            return {
                name: (round(megabytes(pid, "Anonymous"), 1), len(descriptors_of(pid)))
                for name, pid in pids.items()
            }, client.status()["late_plans"]

        (early, early_plans), (late, plans) = level_after(RUNS), level_after(RUNS)
        for name, slack in SLACK_MB.items():
            (early_mb, early_fds), (late_mb, late_fds) = early[name], late[name]
            setting.expect(
                late_mb <= early_mb + slack and late_fds - early_fds <= plans - early_plans,
                f"{RUNS} more runs at random sizes took the {name} from {early_mb} MB and "
                f"{early_fds} descriptors to {late_mb} MB and {late_fds}, with {plans} late plans",
            )


def ladder():
    """Each launch reads two temporaries and writes a third, and all of them move with the size."""
    names = ["x", "x", *(f"t{i}" for i in range(LAUNCHES - 1)), "y"]
    nodes = [
        node("Sub", f"{b} {a}", c) for a, b, c in zip(names, names[1:], names[2:], strict=False)
    ]
    return {"inputs": [port("x", "rows", 32)], "nodes": nodes, "outputs": ["y"]}


def resizing(setting):
    """A run at a new size, less the same run again: so the driver's share is counted too."""
    with (
        setting.daemon() as daemon,
        Client.to(daemon.socket) as client,
        client.channel() as channel,
    ):
        graph = Sized(client, ladder(), room=1 << 13, fuse=False)
        assert graph.loaded["launches"] >= LAUNCHES
        extra = []
        for turn in range(PAIRS):
            feeds = {"x": values(20 + turn % 10, 32)}
            new, again = (graph.run(feeds, channel)["run_us"] for _ in range(2))
            extra.append(new - again)
        median = statistics.median(extra)
        setting.expect(
            median < RESIZE_BOUND_US,
            f"a new size adds {median:.0f} us to a run of {graph.loaded['launches']} launches",
        )
