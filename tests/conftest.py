"""Fixtures for every pytest file."""

import contextlib
import tempfile

import pytest
from tools.support.connection import Connection
from tools.support.daemon import BUILD, Daemon
from tools.sweep.probe import Probe
from tools.sweep.trials import worker_probe


@contextlib.contextmanager
def running_daemon(*arguments, **options):
    # Not tmp_path: a socket's path has room for only 107 bytes.
    folder = tempfile.TemporaryDirectory(prefix="opfuse-")
    with folder, Daemon(folder.name, *arguments, **options) as started:
        yield started


@pytest.fixture(scope="session")
def build():
    """The folder that holds the programs."""
    return BUILD


@pytest.fixture(scope="session")
def daemon():
    """One daemon for all the tests that do it no harm.

    Other tests fill the cores, so a second builder would only start the compiler again.
    """
    with running_daemon(config="[compile]\nbuilders = 1\nnice = 0\n") as started:
        yield started


@pytest.fixture
def start_daemon():
    """start_daemon(*arguments, config=, env=, cache_dir=) gives a daemon until the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            running_daemon(*arguments, **options)
        )


@pytest.fixture
def connection(daemon):
    with Connection(daemon.socket) as opened:
        yield opened


@pytest.fixture(scope="session")
def probe():
    """Plans for any target, and runs on the device."""
    return worker_probe()


@pytest.fixture(scope="module")
def oclgrind():
    """A probe under Oclgrind, with unoptimised kernels."""
    with Probe(oclgrind=True) as started:
        yield started
