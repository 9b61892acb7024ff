"""A daemon on the test driver, with its clients, and the check that they leave nothing behind."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest
from tools.support.connection import Refused

from .wire import HOLDINGS, Client, children_of, descriptors_of, wait_until

NOBODY, SOMEBODY = 65534, 65533

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as other users")


@contextlib.contextmanager
def refused(code, text=""):
    with pytest.raises(Refused, match=re.escape(text) or None) as caught:
        yield caught
    assert caught.value.code == code, caught.value


def count_of(kind, pid):
    return sum(target.startswith(kind) for target in descriptors_of(pid))


class Rig:
    def __init__(self, daemon, driver):
        self.daemon, self.driver, self.pid = daemon, driver, daemon.process.pid
        self.clients = contextlib.ExitStack()
        self.observer = Client.to(daemon.socket)
        self.observer.call("hello")
        self.front_descriptors = len(descriptors_of(self.pid))

    def client(self, uid=None):
        if uid is not None:
            self.daemon.folder.chmod(0o755)
            Path(self.daemon.socket).chmod(0o777)
        return self.clients.enter_context(Client.to(self.daemon.socket, uid))

    def status(self):
        return self.observer.status()

    def executor(self):
        self.observer.call("hello")
        return self.status()["executor_pid"]

    def kill_executor(self):
        restarts = self.status()["restarts"]
        os.kill(self.executor(), signal.SIGKILL)
        wait_until(lambda: self.status()["restarts"] > restarts)

    def helpers(self):
        return set(children_of(self.pid)) - {self.status()["executor_pid"]}

    def kernel_of(self, scaler):
        """The name by which a fault can single out the graph's launch."""
        scaler.check()
        return self.driver.calls("launch")[-1]

    @contextlib.contextmanager
    def holding(self, kind, action="wait", **settings):
        """Makes the driver's next such call wait. Gives a function that waits until it does."""
        self.driver.fault(kind, action, **{"times": 1, **settings})
        try:
            yield lambda: wait_until(lambda: self.driver.struck(kind) > settings.get("after", 0))
        finally:
            self.driver.heal(kind)

    def check_nothing_is_left(self):
        self.clients.close()
        for kind in ("open", "build", "load", "allocate", "launch"):
            self.driver.heal(kind)
        if self.daemon.process.poll() is not None:
            assert self.daemon.process.returncode == 0, self.daemon.log()
            return
        executor = self.executor()
        wait_until(lambda: self.status()["clients"] == 1)
        wait_until(lambda: not any(map(self.status().get, HOLDINGS)))
        wait_until(lambda: not self.helpers())
        wait_until(lambda: len(descriptors_of(self.pid)) == self.front_descriptors)
        wait_until(lambda: count_of("socket:", executor) == 1 and not count_of("/memfd:", executor))
        maps = Path(f"/proc/{executor}/maps")
        wait_until(lambda: not re.search("memfd:(?!opfuse-ledger)", maps.read_text()))
