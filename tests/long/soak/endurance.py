"""Many clients and many runs, among loads, evictions and kills, with every result checked.

The runs come in rounds. After each, all clients have gone, and the daemon's holdings are noted.
Executors are killed in all but the last rounds, where one lives long enough to show a leak.
"""

import mmap
import multiprocessing
import os
import random
import signal
import time

import numpy as np
from suites.daemon.wire import HOLDINGS, Client, Scaler, descriptors_of, wait_until
from tools.support.connection import Refused

from long.soak.setting import Runner, megabytes, status_of
from long.soak.sizes import SLACK_MB, ChangingAdder, ChangingDecoder, cover

ROUNDS, CALM_ROUNDS, RUNS_A_STEP = 10, 4, 1000
NETWORKS = ("mobilenet_v2", "resnet18")
COMMON_SIZES = (3, 16, 1000, 4099)  # in the seed cache
RARE_SIZES = range(21, 27)  # more than the cache has room for
RARE_SHARE, RARE_RUNS = 0.02, 3000  # of the small graphs; a short soak needs more to evict some
CONFIG = "[cache]\nmax_bytes = 100K\n[compile]\nnice = 0\n"
RUNS_A_NETWORK_RUN = 1000  # left alone, the networks would take all the time that is free
OPEN_SHARE = 0.3  # of the small graphs; their sizes change from run to run
PRIORITIES = ("low", "normal", "normal", "high")
COLUMNS = RUNS, NETWORK_RUNS, LOST, LATE = range(4)
MISHAPS = {"device_lost": LOST, "state_lost": LOST, "deadline_exceeded": LATE}


class Worker:
    """A client in a process of its own. Any surprise ends it with an error."""

    def __init__(self, crowd, index):
        self.crowd, self.tally = crowd, crowd.tallies[index]
        self.network = crowd.networks[index] if index < len(crowd.networks) else None
        self.client = Client.to(crowd.daemon.socket)
        self.channel = self.client.channel()

    def is_done(self):
        return self.crowd.stop[0]

    def is_ahead(self):
        return self.tally[NETWORK_RUNS] * RUNS_A_NETWORK_RUN > self.crowd.total(RUNS)

    def load(self):
        if self.network:
            return Runner(self.client, self.network)
        kind = random.random()
        if kind > 1 - OPEN_SHARE:
            return random.choice((ChangingAdder, ChangingDecoder))(self.client)
        size = random.choice(RARE_SIZES if kind < self.crowd.rare_share else COMMON_SIZES)
        return Scaler(self.client, random.randrange(2, 9), size)

    def run(self, graph):
        over = random.choice((self.client, self.channel))
        options = {"priority": random.choice(PRIORITIES)}
        if random.random() < 0.05:
            options["deadline_ms"] = random.uniform(0, 20)
        try:
            graph.check(over, **options)
            self.tally[RUNS] += 1
            self.tally[NETWORK_RUNS] += bool(self.network)
        except Refused as error:
            self.tally[MISHAPS[error.code]] += 1
        except ConnectionError:
            assert over is self.channel
            self.tally[LOST] += 1
            self.channel.close()
            self.channel = self.client.channel()

    def serve(self):
        while not self.is_done():
            graph = self.load()
            for _ in range(random.randrange(1, 1000)):
                self.run(graph)
                while self.network and self.is_ahead() and not self.is_done():
                    time.sleep(0.01)
                if self.is_done():
                    return
            self.client.call("unload", graph=graph.graph)
            self.client.call("detach", buffer=graph.buffer)


def kill_executor(daemon):
    """One that has opened the device, and so counts as a restart. Between two executors the pid is
    0, which would signal this whole process group."""
    seen = []

    def is_open():
        seen.append(client.status())
        return seen[-1]["executor_state"] in ("working", "idle") and seen[-1]["executor_pid"] > 0

    with Client.to(daemon.socket) as client:
        wait_until(is_open)
        os.kill(seen[-1]["executor_pid"], signal.SIGKILL)
        wait_until(lambda: client.status()["executor_pid"] != seen[-1]["executor_pid"])


class Crowd:
    def __init__(self, daemon, networks, clients, runs):
        self.daemon, self.networks = daemon, networks
        self.rare_share = max(RARE_SHARE, RARE_RUNS / runs)
        shared = mmap.mmap(-1, clients * len(COLUMNS) * 8)
        self.tallies = np.frombuffer(shared, np.int64).reshape(clients, -1)
        self.stop = mmap.mmap(-1, 1)
        self.killed_clients = self.killed_executors = self.failed_clients = 0

    def total(self, column):
        return int(self.tallies[:, column].sum())

    def work(self, index):
        Worker(self, index).serve()

    def start(self, index):
        process = multiprocessing.get_context("fork").Process(target=self.work, args=[index])
        process.start()
        return process

    def reap(self, process):
        process.join()
        self.failed_clients += process.exitcode not in (0, -signal.SIGKILL)

    def run_round(self, runs, kills_executors):
        """Kills a client after each step of the runs, and the executor after each ten."""
        first, self.stop[0] = self.total(RUNS), 0
        steps = max(round(runs / RUNS_A_STEP), 10)
        workers = [self.start(index) for index in range(len(self.tallies))]
        for step in range(1, steps + 1):
            while self.total(RUNS) < first + runs * step / steps and not self.failed_clients:
                self.failed_clients += any(worker.exitcode for worker in workers)
                time.sleep(0.02)
            if self.failed_clients:
                break
            index = random.randrange(len(workers))
            workers[index].kill()
            self.reap(workers[index])
            workers[index] = self.start(index)
            self.killed_clients += 1
            if kills_executors and step % 10 == 5:
                kill_executor(self.daemon)
                self.killed_executors += 1
        self.stop[0] = 1
        for worker in workers:
            self.reap(worker)


def level_of(daemon):
    """Each process's own memory and its descriptors, once all that clients held has gone."""
    with Client.to(daemon.socket) as client:
        wait_until(lambda: not any(map(client.status().get, HOLDINGS)))
        wait_until(lambda: client.status()["executor_state"] == "idle")
        pids = {"front": daemon.process.pid, "executor": client.status()["executor_pid"]}
        return {
            name: (round(megabytes(pid, "Anonymous"), 1), len(descriptors_of(pid)))
            for name, pid in pids.items()
        }


def fill_seed_cache(setting, networks, env):
    with setting.daemon(env=env) as daemon, Client.to(daemon.socket) as client:
        for size in COMMON_SIZES:
            Scaler(client, size=size).check()
        cover(client)
        for network in networks:
            Runner(client, network).check()
    return setting.options.cache / "cache.db"


def judge(setting, crowd, status, levels):
    runs, evictions = crowd.total(RUNS), status["cache_misses"] - len(RARE_SIZES)
    setting.expect(
        runs >= setting.options.runs and crowd.total(NETWORK_RUNS) and not crowd.failed_clients,
        f"{runs} runs checked ({crowd.total(NETWORK_RUNS)} of networks) by {len(crowd.tallies)} "
        f"clients, of which {crowd.failed_clients} met a wrong answer or an unexpected error",
    )
    setting.expect(
        status["restarts"] == crowd.killed_executors,
        f"{crowd.killed_clients} clients and {crowd.killed_executors} executors killed; "
        f"{status['restarts']} restarts, {crowd.total(LOST)} runs lost, {crowd.total(LATE)} late",
    )
    setting.expect(evictions > 0, f"{status['loads']} loads, {evictions} of evicted graphs")
    for name, since in (("front", 1), ("executor", -CALM_ROUNDS)):
        (early_mb, early_fds), (late_mb, late_fds) = levels[since][name], levels[-1][name]
        setting.expect(
            late_mb <= early_mb + SLACK_MB[name] and late_fds == early_fds,
            f"the {name} went from {early_mb} MB and {early_fds} descriptors "
            f"to {late_mb} MB and {late_fds}",
        )


def endurance(setting, config="", env=None):
    networks = [setting.network(name) for name in NETWORKS]
    seed = fill_seed_cache(setting, networks, env)
    options = {"config": CONFIG + config, "env": env, "cache_dir": None}
    with setting.daemon("--seed-cache", seed, **options) as daemon:
        crowd, levels = Crowd(daemon, networks, setting.options.clients, setting.options.runs), []
        for number in range(ROUNDS):
            crowd.run_round(setting.options.runs / ROUNDS, number < ROUNDS - CALM_ROUNDS)
            assert not crowd.failed_clients, f"a client failed; the log:\n{daemon.log()[-4000:]}"
            levels.append(level_of(daemon))
            print(f"round {number + 1}: {crowd.total(RUNS)} runs; {levels[-1]}", flush=True)
        status = status_of(daemon)
    judge(setting, crowd, status, levels)
    return status


def on_streams(setting):
    """The same with runs that overlap. PoCL's threaded device has queues as a GPU does."""
    status = endurance(setting, "[executor]\nstreams = 8\n", {"POCL_DEVICES": "pthread"})
    setting.expect(
        status["runs_overlapped"] > status["runs"] / 4,
        f"{status['runs_overlapped']} of {status['runs']} runs overlapped another",
    )
