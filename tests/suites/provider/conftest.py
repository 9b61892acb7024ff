import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from tools.support.connection import Connection
from tools.support.daemon import BUILD, ROOT

from . import programs

LIBRARY = BUILD / "libopfuse_onnxruntime.so"


class Runtime:
    """A release of ONNX Runtime, in a process of its own, with opfuse enabled.

    `runtime.load(model)` calls that function of programs.py, and leaves its messages in `log`.
    """

    def __init__(self, release, socket):
        self.release, self.folder, self.log = release, BUILD / "onnxruntime" / release, ""
        paths = [str(self.folder), str(ROOT / "client/python")]
        self.env = {"PATH": f"{BUILD}:{os.environ['PATH']}", "OPFUSE_SOCKET": socket}
        self.env |= {"PYTHONPATH": ":".join(paths)}
        context = multiprocessing.get_context("spawn")
        self.process = ProcessPoolExecutor(1, context, programs.start, (paths, self.env))

    def __getattr__(self, name):
        def call(*arguments, **options):
            work = self.process.submit(programs.logged, function, *arguments, **options)
            result, self.log = work.result()
            return result

        function = getattr(programs, name)
        return call

    def check(self, model, feed):
        """Runs the loaded session beside ONNX Runtime alone."""
        for ours, theirs in zip(self.run(feed), self.expected(model, feed), strict=True):
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            assert np.abs(ours - theirs).max(initial=0) <= 1e-5 * np.abs(theirs).max(initial=0)


@pytest.fixture(scope="package", params=["oldest", "newest"])
def runtime(request, daemon):
    started = Runtime(request.param, daemon.socket)
    if not (LIBRARY.exists() and started.folder.exists()):
        pytest.skip("the provider needs ONNX Runtime's headers, or micromamba to fetch them")
    with started.process:
        yield started


@pytest.fixture
def graphs(daemon):
    """graphs() gives the status of those that the newest connection but its own has loaded."""

    def newest(of=daemon):
        with Connection(of.socket) as connection:
            connections = connection.call("status")["connections"]
        others = [one for one in connections if one["pid"] != os.getpid()]
        return max(others, key=lambda one: one["number"])["graphs"]

    return newest
