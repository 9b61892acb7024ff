"""The Python end of probe.c."""

import os
import re
import shlex
import shutil
import socket
import struct
import subprocess
import tempfile
import unittest

import msgpack
import numpy as np

from tools.support.connection import Refused, result_of
from tools.support.daemon import BUILD

TIMEOUT_SECONDS = 300
OCLGRIND = ["oclgrind", "--check-api", "--max-errors", "3"]
# It lacks the half arithmetic that it claims. It misjudges some optimised code, but runs it faster.
FAITHFUL = "-Ucl_khr_fp16 -cl-opt-disable -Dalways_inline=noinline"
HASTY = "-Ucl_khr_fp16 -Drestrict="


def work_group_method(options):
    """By its default method, PoCL 6 miscompiles a tensor-core kernel's barriers about one time in
    twenty; a CPU's own kernels have none. Its other method, which PoCL 3 ignores, has no subgroups.
    """
    is_intel = (options.get("target") or "").startswith("intel")
    return "auto" if is_intel or "subgroup=1" in str(options.get("schedules")) else "cbs"


class Fault(Exception):
    """The probe died or hung, or Oclgrind objected."""


class Probe:
    """Starts its process when first asked, and again after a fault.

    PROBE_WRAPPER may hold a command that starts it, as on another driver.

    Another target's plan keeps its chains only under Oclgrind with so many `workers`, since PoCL
    miscompiles their barriers. Oclgrind cannot see the order that workers keep, so it looks for
    races only where there is one.
    """

    def __init__(self, oclgrind=False, hasty=False, timeout=TIMEOUT_SECONDS, workers=0):
        if oclgrind and not shutil.which(OCLGRIND[0]):
            raise unittest.SkipTest("Oclgrind is not installed; Debian 13 has no package of it")
        self.oclgrind, self.process, self.method = oclgrind, None, "cbs"
        self.timeout, self.wrapper = timeout, shlex.split(os.environ.get("PROBE_WRAPPER", ""))
        self.workers = workers
        if oclgrind:
            self.wrapper = [*OCLGRIND, "--build-options", HASTY if hasty else FAITHFUL]
            self.wrapper += ["--data-races"] * (workers < 2)
        if workers:
            self.wrapper += ["--num-threads", str(workers), "--compute-units", str(workers)]

    def _start(self):
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(self.timeout)
        self.reader = self.socket.makefile("rb")
        self.folder = tempfile.TemporaryDirectory(prefix="opfuse-probe-")
        self.log = os.path.join(self.folder.name, "log")
        command = [*self.wrapper, BUILD / "tests/probe"]
        env = {**os.environ, "TMPDIR": self.folder.name, "POCL_WORK_GROUP_METHOD": self.method}
        with theirs, open(self.log, "wb") as log:
            self.process = subprocess.Popen(command, stdin=theirs, stdout=log, stderr=log, env=env)

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.reader.close()
            self.socket.close()
            self.folder.cleanup()
            self.process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _printed(self):
        with open(self.log, errors="replace") as log:
            return log.read()

    def _fault(self, cause):
        fault = Fault(f"{cause}\n{self._printed()[-3000:]}")
        self.close()
        return fault

    def plan(self, document, **options):
        if not self.process:
            self._start()
        stands_in = options.get("target") and not options.get("offline")
        unchained = bool(stands_in) and not self.workers
        body = msgpack.packb({"graph": document, "unchained": unchained, **options})
        try:
            self.socket.sendall(struct.pack(">I", len(body)) + body)
            (length,) = struct.unpack(">I", self.reader.read(4))
            result = result_of(self.reader.read(length))
        except Refused as refusal:
            if "OCLGRIND FATAL" in self._printed():
                raise self._fault(refusal) from None
            raise
        except TimeoutError:
            raise self._fault("the probe hung") from None
        except (OSError, struct.error):
            raise self._fault(f"the probe ended with status {self.process.wait()}") from None
        if self.oclgrind and re.search("Kernel:|OCLGRIND FATAL", self._printed()):
            raise self._fault("Oclgrind objected")
        return result

    def suit(self, options):
        """Starts anew if these options need another of PoCL's methods."""
        if not self.oclgrind and self.method != work_group_method(options):
            self.close()
            self.method = work_group_method(options)

    def run(self, document, feeds, **options):
        """What `plan` gives, and `outputs`."""
        self.suit(options)
        inputs = {name: array.tobytes() for name, array in feeds.items()}
        # Oclgrind sees a stray read only where no guard zone lies beyond the tensor.
        result = self.plan(document, inputs=inputs, guards=not self.oclgrind, **options)
        result["outputs"] = {
            name: np.frombuffer(tensor["data"], tensor["dtype"]).reshape(tensor["shape"])
            for name, tensor in result["outputs"].items()
        }
        return result
