import contextlib
import tempfile

import pytest
from tools.driver import Driver
from tools.support.daemon import BUILD, Daemon

from .rig import Rig
from .wire import SIZE, Scaler

# A loaded machine must not look like a hang, unless a test says so.
PATIENT = "[executor]\nhang_ms = 600000\n"


@contextlib.contextmanager
def running_rig(*arguments, config="", env=None, cache_dir=None, **device):
    with tempfile.TemporaryDirectory(prefix="opfuse-") as folder:
        driver = Driver(folder, **device)
        # With no GPU in sight, the daemon starts no survey of its own accord.
        env = {**driver.env, "OPFUSE_SYSROOT": folder, **(env or {})}
        options = {"config": PATIENT + config, "env": env}
        with Daemon(folder, *arguments, cache_dir=cache_dir, **options) as daemon:
            rig = Rig(daemon, driver)
            with rig.observer, rig.clients:
                yield rig
                rig.check_nothing_is_left()
            assert daemon.stop() == 0, daemon.log()


@pytest.fixture(scope="package")
def shared_rig():
    with running_rig() as rig:
        for size in (SIZE, SIZE + 1):
            Scaler(rig.client(), size=size)
        rig.check_nothing_is_left()
        yield rig


@pytest.fixture
def rig(shared_rig):
    """The daemon with the default settings, whose cache holds `scaling` at SIZE and SIZE + 1."""
    yield shared_rig
    shared_rig.check_nothing_is_left()


@pytest.fixture
def client(rig):
    return rig.client()


@pytest.fixture
def new_rig(shared_rig):
    """new_rig(config) gives a daemon of the test's own, whose seed cache is the shared one's."""
    seed = shared_rig.daemon.cache_dir / "cache.db"
    with contextlib.ExitStack() as stack:
        yield lambda config="", **options: stack.enter_context(
            running_rig("--seed-cache", seed, config=config, **options)
        )


@pytest.fixture
def mishaps(tmp_path):
    """The environment for a daemon whose mishaps are set in tmp_path; see mishaps.c."""
    return {"LD_PRELOAD": str(BUILD / "tests/libmishaps.so"), "OPFUSE_MISHAPS": str(tmp_path)}
