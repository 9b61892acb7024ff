"""What the checks share: daemons, networks with their right answers, and the verdicts."""

import contextlib
import functools
import os
import re
import subprocess
import tempfile
from pathlib import Path

import msgpack
import numpy as np
from suites.daemon.wire import Client, wait_until
from tools.support.confinement import LaunchedDaemon, memory_cgroup
from tools.support.daemon import BUILD, Daemon

from long.bench import export, models

TOLERANCE = 1e-4
ALL_MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def verify(found, expected, tolerance=TOLERANCE):
    error = np.linalg.norm(found.ravel() - expected.ravel()) / np.linalg.norm(expected)
    assert error <= tolerance, f"a network's error is {error}"


class Setting:
    def __init__(self, options):
        self.options, self.misses = options, []

    def expect(self, holds, text):
        print(f"{'ok    ' if holds else 'MISSED'} {text}", flush=True)
        if not holds:
            self.misses.append(text)

    @contextlib.contextmanager
    def daemon(self, *arguments, **options):
        options.setdefault("cache_dir", self.options.cache)
        folder = tempfile.TemporaryDirectory(prefix="opfuse-")
        with folder, Daemon(folder.name, *arguments, **options) as daemon:
            yield daemon

    @contextlib.contextmanager
    def confined_daemon(self, limit=ALL_MEMORY, cache_dir=None):
        """A daemon with its device open, and the new memory cgroup that holds it."""
        cache_dir = cache_dir or self.options.cache
        with (
            memory_cgroup(limit) as group,
            tempfile.TemporaryDirectory(prefix="opfuse-") as folder,
            LaunchedDaemon(group.launcher, folder, cache_dir=cache_dir) as daemon,
        ):
            status_of(daemon)
            yield daemon, group

    def model(self, name):
        self.options.models.mkdir(parents=True, exist_ok=True)
        return export.export(models.MODELS[name], self.options.models)

    def network(self, name, batch=1):
        return network_at(self.model(name), batch)


@functools.cache
def network_at(path, batch):
    return Network(path, batch)


class Network:
    """A network with one input, and ONNX Runtime's output for it. A batch repeats them."""

    def __init__(self, path, batch):
        packed = subprocess.check_output([BUILD / "opfuse", "convert", path, "-"])
        self.document = msgpack.unpackb(packed)
        self.document["inputs"][0]["shape"][0] = batch
        self.x, self.y = (
            np.tile(export.tensors(path, side)[name].ravel(), batch)
            for side, name in (("in", "x"), ("out", "y"))
        )


class Runner:
    """A loaded network, with places for so many outputs in flight. It acts as wire.Scaler does."""

    def __init__(self, client, network, places=1, **options):
        self.client, self.expected = client, network.y
        self.loaded = client.call("load", graph=network.document, **options)
        self.graph = self.loaded["graph"]
        self.stride = -(-max(network.y.nbytes, 1) // 4096) * 4096
        self.input_at = places * self.stride
        self.buffer, memory = client.attach(self.input_at + network.x.nbytes)
        self.input = memory[self.input_at // 4 :]
        self.input[:] = network.x
        self.outputs = memory[: self.input_at // 4].reshape(places, -1)[:, : network.y.size]

    def send(self, place=0, over=None, **options):
        self.outputs[place] = np.nan
        inputs = {"x": {"buffer": self.buffer, "offset": self.input_at}}
        outputs = {"y": {"buffer": self.buffer, "offset": place * self.stride}}
        return (over or self.client).send(
            "run", graph=self.graph, inputs=inputs, outputs=outputs, **options
        )

    def verify(self, place=0):
        verify(self.outputs[place], self.expected)

    def check(self, over=None, **options):
        result = (over or self.client).result_of(self.send(over=over, **options))
        self.verify()
        return result


def status_of(daemon):
    with Client.to(daemon.socket) as client:
        client.call("hello")
        return client.status()


def wait_until_empty(daemon):
    with Client.to(daemon.socket) as client:
        wait_until(lambda: not any(map(client.status().get, ("graphs", "weight_bytes"))))


def proc_field(pid, file, name):
    text = Path(f"/proc/{pid}/{file}").read_text()
    return int(re.search(rf"^{name}:\s*(\d+)", text, re.MULTILINE)[1])


def megabytes(pid, name):
    """One of smaps_rollup's figures, such as Rss or Pss."""
    return proc_field(pid, "smaps_rollup", name) * 1024 / 1e6
