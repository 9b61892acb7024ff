import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from tools.driver import Driver
from tools.support.connection import Connection, LoadedGraph
from tools.support.daemon import BUILD

ROWS, CHANNELS = 12, 32


def convolution(weights, then="Identity"):
    constant = {"name": "w", "dtype": "float32", "shape": weights.shape, "data": weights.tobytes()}
    return {
        "inputs": [{"name": "x", "dtype": "float32", "shape": [1, ROWS, ROWS, CHANNELS]}],
        "constants": [constant],
        "nodes": [
            {"op": "Conv", "inputs": ["x", "w"], "outputs": ["z"], "attrs": {"layout": "NHWC"}},
            {"op": then, "inputs": ["z"], "outputs": ["y"]},
        ],
        "outputs": ["y"],
    }


class Site:
    """A daemon on the test driver, and a convolution whose every load is checked."""

    def __init__(self, daemon, driver):
        self.daemon, self.driver = daemon, driver

    def load(self, seed=0, then="Identity", **options):
        random = np.random.default_rng(seed)
        weights = random.standard_normal((CHANNELS, CHANNELS, 3, 3), np.float32)
        x = random.standard_normal((1, ROWS, ROWS, CHANNELS), np.float32)
        with Connection(self.daemon.socket) as connection:
            graph = LoadedGraph(connection, convolution(weights, then), **options)
            found = graph.run({"x": x})["y"]
        windows = np.lib.stride_tricks.sliding_window_view(x.astype(float), (3, 3), (1, 2))
        expected = np.einsum("nhwcij,ocij->nhwo", windows, weights) * (-1 if then == "Neg" else 1)
        assert np.linalg.norm(found - expected) <= 1e-5 * np.linalg.norm(expected)
        return graph.info

    def problem(self, then="Identity", **options):
        """The convolution's key and the schedule that it would get."""
        document = convolution(np.zeros((CHANNELS, CHANNELS, 3, 3), np.float32), then)
        with Connection(self.daemon.socket) as connection:
            text = connection.call("explain", graph=document, format="json", **options)["text"]
        launch = next(one for one in json.loads(text)["launches"] if one.get("problem"))
        return launch["problem"], launch["schedule"]

    def cache(self, *words, status=0):
        command = [BUILD / "opfuse", "cache", *words, "--cache-dir", self.daemon.cache_dir]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    def listing(self):
        return json.loads(self.cache("list", "--json", "--tuning"))


@pytest.fixture
def new_site(start_daemon, tmp_path_factory):
    """new_site(*arguments, config=, cache_dir=, **device)"""

    def start(*arguments, config="", cache_dir=None, **device):
        driver = Driver(tmp_path_factory.mktemp("site"), **device)
        config = "[executor]\nhang_ms = 600000\n[compile]\nbuilders = 1\nnice = 0\n" + config
        daemon = start_daemon(*arguments, config=config, cache_dir=cache_dir, env=driver.env)
        return Site(daemon, driver)

    return start


@pytest.fixture
def small_disk(tmp_path):
    """small_disk(megabytes) mounts a tmpfs in a namespace of its own, and gives a path to it."""
    holders = []

    def mount(megabytes):
        script = f'mount -t tmpfs -o size={megabytes}m small "$0" && echo mounted && read _'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
        holders.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        if not holders[-1].stdout.readline():
            pytest.skip("this user cannot mount a small file system")
        return Path(f"/proc/{holders[-1].pid}/root{tmp_path}")

    yield mount
    for holder in holders:
        holder.communicate()
