"""Daemons and programs in a process group or a memory cgroup of their own."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from tools.support.daemon import STOP_SECONDS, Daemon

MOUNT = Path("/sys/fs/cgroup")


class LaunchedDaemon(Daemon):
    """Started through `launcher`, a command that ends by executing its arguments."""

    def __init__(self, launcher, *arguments, **options):
        self.launcher = launcher
        super().__init__(*arguments, **options)

    def start(self):
        self.command, self.launcher = [*self.launcher, *self.command], []
        super().start()


class NoCgroup(Exception):
    """This user cannot make a memory cgroup here."""


class Cgroup:
    def __init__(self, path: Path, is_unified: bool) -> None:
        self.path, self.is_unified = path, is_unified
        self.launcher = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(path / "cgroup.procs")]

    def limit(self, size: int) -> None:
        if self.is_unified:
            memory, swap, swap_size = "memory.max", "memory.swap.max", 0
        else:
            memory, swap, swap_size = "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", size
        (self.path / memory).write_text(str(size))
        if (self.path / swap).exists():
            (self.path / swap).write_text(str(swap_size))

    def peak(self) -> int:
        """With the page cache that its processes brought in."""
        name = "memory.peak" if self.is_unified else "memory.max_usage_in_bytes"
        return int((self.path / name).read_text())

    def kills(self) -> int:
        name = "memory.events" if self.is_unified else "memory.oom_control"
        return int(re.findall(r"^oom_kill (\d+)", (self.path / name).read_text(), re.MULTILINE)[0])

    def remove(self) -> None:
        deadline = time.monotonic() + STOP_SECONDS
        while (self.path / "cgroup.procs").read_text() and time.monotonic() < deadline:
            time.sleep(0.01)
        self.path.rmdir()


def beneath_our_own(name: str) -> Cgroup:
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    groups = dict(line.split(":", 2)[1:] for line in lines)
    if "memory" in groups:
        return Cgroup(Path(f"{MOUNT}/memory{groups['memory']}", name), is_unified=False)
    return Cgroup(Path(f"{MOUNT}{groups.get('', '')}", name), is_unified=True)


@contextlib.contextmanager
def memory_cgroup(size: int) -> Iterator[Cgroup]:
    """A new one beneath this process's, which is left as it is."""
    with contextlib.ExitStack() as stack:
        try:
            group = beneath_our_own(f"opfuse-{os.getpid()}")
            group.path.mkdir()
            stack.callback(group.remove)
            group.limit(size)
        except OSError as error:
            raise NoCgroup(f"cannot make a memory cgroup: {error}") from error
        yield group
