"""The memory that loads take: in all, in a client, and for further shapes of one model."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import opfuse
from suites.daemon.wire import Client, Scaler
from tools.support.confinement import Cgroup
from tools.support.daemon import Daemon

from long.bench import models, peers
from long.soak.loaders import LOADERS, Job, run_loaders
from long.soak.setting import Setting, status_of, verify

PROGRAMS, BOARD_BYTES, CLIENT_BYTES = 4, 2_000_000_000, 10_000_000
LENGTHS = 16, 17, 200


def together(setting: Setting) -> None:
    job = Job.exported(setting.model("resnet50"))
    for language in LOADERS:
        # This fills the cache, and has the files' pages charged outside the cgroup.
        with setting.daemon() as daemon:
            run_loaders(daemon, job, language)
        with setting.confined_daemon() as (daemon, group):
            weights = run_loaders(daemon, job, language, PROGRAMS, group.launcher).weight_bytes
            assert status_of(daemon)["cache_misses"] == 0
            peak, bound = group.peak(), 1.3 * weights + 100e6
        setting.expect(
            peak <= bound,
            f"{PROGRAMS} {language} programs load ResNet-50 at once: a peak of {peak / 1e6:.0f} MB "
            f"in all, for {weights / 1e6:.0f} MB of weights; at most {bound / 1e6:.0f} MB",
        )


def board(setting: Setting) -> None:
    job = Job.exported(setting.model("resnet50"))
    with (
        tempfile.TemporaryDirectory(prefix="opfuse-") as cache,
        setting.confined_daemon(BOARD_BYTES, cache) as (daemon, group),
    ):
        run_loaders(daemon, job, "Python", PROGRAMS, group.launcher)
        setting.expect(
            not group.kills() and not status_of(daemon)["restarts"],
            f"{PROGRAMS} programs ran ResNet-50 from an empty cache in 2 GB; the peak was "
            f"{group.peak() / 1e6:.0f} MB, and {group.kills()} processes were killed",
        )


def expect_small_clients(setting: Setting, daemon: Daemon, job: Job, name: str) -> None:
    for language in LOADERS:
        rise = run_loaders(daemon, job, language).own_bytes
        setting.expect(
            rise <= CLIENT_BYTES,
            f"a {language} client of {name}: a peak of {rise / 1e6:.1f} MB over its idle size; "
            f"at most {CLIENT_BYTES / 1e6:.0f} MB",
        )


def client(setting: Setting) -> None:
    with setting.daemon() as daemon:
        expect_small_clients(setting, daemon, Job.exported(setting.model("resnet50")), "ResNet-50")


def held_bytes(group: Cgroup) -> tuple[int, int]:
    """Shared memory, mapped or not, which is where weights lie; and anonymous memory."""
    figures = dict(map(str.split, (group.path / "memory.stat").read_text().splitlines()))
    return int(figures["shmem"]), int(figures["anon" if group.is_unified else "rss"])


def each_length(daemon: Daemon, path: Path) -> Iterator[int]:
    """Yields the daemon's weight_bytes once each length has run. The earlier ones stay loaded."""
    peer = peers.onnx_runtime_session(path)
    with contextlib.ExitStack() as stack:
        for count, length in enumerate(LENGTHS, 1):
            feeds = models.tokens(length)
            shapes = {name: x.shape for name, x in feeds.items()}
            session = stack.enter_context(opfuse.Session(path, socket=daemon.socket, shapes=shapes))
            verify(session.run(None, feeds)[0], peer.run(None, feeds)[0])
            status = session.status()
            assert status["graphs"] == count
            yield status["weight_bytes"]


def lengths(setting: Setting) -> None:
    path, what = setting.model("minilm_128"), f"MiniLM at lengths {LENGTHS}"
    with setting.daemon() as daemon:
        one, *_, three = each_length(daemon, path)
    setting.expect(
        three <= 1.1 * one,
        f"{what}: {three / 1e6:.1f} MB of weight_bytes, {three / one:.2f} times one load's "
        f"{one / 1e6:.1f} MB; at most 1.1",
    )
    with setting.confined_daemon() as (daemon, group):
        with Client.to(daemon.socket) as other:  # what the driver takes for any first graph
            Scaler(other).check()
        idle = held_bytes(group)
        *_, last = (held_bytes(group) for _ in each_length(daemon, path))
    shared, anonymous = (after - before for before, after in zip(idle, last))
    setting.expect(
        shared <= 1.1 * one,
        f"{what}: the daemon's shared memory grows by {shared / 1e6:.1f} MB, {shared / one:.2f} "
        f"times one load's weights; at most 1.1. Temporaries and the like take "
        f"{anonymous / 1e6:.1f} MB more",
    )
