"""The cache survives a daemon that is killed, with all its processes, in the midst of a write."""

import os
import random
import signal
import sqlite3
import tempfile
import time
from contextlib import closing

from tools.support.confinement import LaunchedDaemon

from suites.daemon.wire import PATIENCE_SECONDS, Client, Scaler, scaling

KILLS, LOADS = 200, 60
PINNED, OTHERS = 16, (17, 18)
CONFIG = "[cache]\nmax_bytes = 1\n[compile]\nlookups = 1\n"


def make_seed(site, path):
    """Binaries without plans, so that every load stores and evicts, and none has to compile."""
    with Client.to(site.daemon.socket) as client:
        for size in OTHERS:
            Scaler(client, size=size)
    site.cache("export", path)
    with closing(sqlite3.connect(path)) as database:
        database.executescript("DELETE FROM plans")


def kill_in_a_write(daemon, journal, delay):
    with Client.to(daemon.socket) as client:
        # It rolls back what the last daemon left.
        client.call("load", graph=scaling(size=PINNED), cache_only=True)
        for turn in range(LOADS):
            client.send("load", graph=scaling(size=OTHERS[turn % 2]))
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not journal.exists():
            assert time.monotonic() < deadline, "no write was seen"
        until = time.monotonic() + delay
        while time.monotonic() < until:
            pass
        os.killpg(daemon.process.pid, signal.SIGKILL)
    daemon.process.wait()
    # A child that was killed between fork and exec holds the listener until it is gone too.
    while daemon.is_listening():
        assert time.monotonic() < deadline, "the socket outlived the daemon"


def test_the_cache_survives_kills_in_mid_write(new_site, tmp_path):
    site, delays = new_site(), random.Random(1)
    make_seed(site, tmp_path / "seed.db")
    options = {"config": CONFIG, "env": site.driver.env}
    with (
        tempfile.TemporaryDirectory(prefix="opfuse-") as folder,
        LaunchedDaemon(
            ["setsid"], folder, "--seed-cache", tmp_path / "seed.db", **options
        ) as daemon,
    ):
        with Client.to(daemon.socket) as client:
            Scaler(client, size=PINNED, pin=True)
        journal, kills, longest = daemon.cache_dir / "cache.db-journal", 0, 0.001
        while kills < KILLS:
            kill_in_a_write(daemon, journal, delays.uniform(0, longest))
            # The delays settle on about the length of a write, whatever the disk.
            kills += journal.exists()
            longest *= 1.05 if journal.exists() else 0.7
            daemon.start()
        with Client.to(daemon.socket) as client:
            Scaler(client, size=PINNED, cache_only=True).check()
        site.daemon = daemon
        assert site.cache("verify").startswith("sound: 1 plan (1 pinned)")
        assert "damaged" not in daemon.log()
