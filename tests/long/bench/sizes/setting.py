"""What the rows share: models, daemons with caches of their own, and the form of a row."""

import contextlib
import math
import tempfile
from dataclasses import dataclass

import opfuse
from tools.support.daemon import BUILD, Daemon

from long.bench import accuracy, deployed
from long.bench.workspace import Workspace, output_of

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Setting:
    space: Workspace
    seconds: float
    fraction: float  # of each row's count of runs

    def count(self, whole):
        return math.ceil(whole * self.fraction)

    def model(self, name):
        return deployed.fetch(name, self.space.models_folder)

    def model_called(self, name):
        return self.model(deployed.file_of(name))

    @contextlib.contextmanager
    def cache(self, precompiled=None):
        """A new one: empty, or after a plain `opfuse precompile` of a model."""
        with tempfile.TemporaryDirectory(dir=self.space.folder) as cache:
            if precompiled:
                with daemon_on(cache) as daemon:
                    output_of(
                        BUILD / "opfuse", "precompile", precompiled, "--socket", daemon.socket
                    )
            yield cache


@contextlib.contextmanager
def daemon_on(cache):
    with (
        tempfile.TemporaryDirectory(prefix="opfuse-") as folder,
        Daemon(folder, cache_dir=cache) as daemon,
    ):
        yield daemon


@contextlib.contextmanager
def new_session(model, cache, **options):
    """A new daemon, and a session on it."""
    with (
        daemon_on(cache) as daemon,
        opfuse.Session(model, socket=daemon.socket, **options) as session,
    ):
        yield daemon, session


def error_of(actual, expected):
    """For the worst of some runs."""
    if [x.shape for x in actual] != [x.shape for x in expected]:
        raise RuntimeError("the results have other shapes than ONNX Runtime's")
    return accuracy.error_of(actual, expected)


def row(name, unit, ours, error, peer="", theirs=()):
    """`ours` and `theirs` have a figure a round."""
    figures = {"ours": ours, "peer": peer, "theirs": theirs}
    return {"name": name, "unit": unit, **figures, "error": float(error), "tolerance": TOLERANCE}
