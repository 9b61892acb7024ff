"""The daemons, caches and exported models of one benchmark."""

import contextlib
import functools
import json
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

from tools.support.connection import Connection
from tools.support.daemon import BUILD, Daemon
from tools.support.layers import weights_in_memory

from long.bench import export, workers
from long.bench.models import select

# A GPU's driver is slow to start a builder, so several loads of few builders finish sooner.
MANY_LOADS = "[compile]\nbuilds = 4\nbuilders = 3\n"


def output_of(*command, **options):
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, **options
    )
    if done.returncode:
        raise RuntimeError(f"{command[0]} {command[1]} failed: {done.stderr.strip()}")
    return done.stdout


def shape_options(path):
    feeds = export.tensors(path, "in").items()
    return [word for n, x in feeds for word in ("--shape", f"{n}={'x'.join(map(str, x.shape))}")]


def weights_held(daemon):
    """In bytes: what it reports, or the pages that it holds for them if that is more."""
    with Connection(daemon.socket) as connection:
        connection.call("hello", version=1)
        return max(connection.call("status")["weight_bytes"], weights_in_memory(daemon.process.pid))


class Workspace(contextlib.ExitStack):
    """Tuned and untuned runs have a daemon and a cache each, since a cache applies its tuning."""

    def __init__(self, folder, models_folder):
        super().__init__()
        self.folder, self.models_folder, self.daemons = folder, models_folder, {}
        models_folder.mkdir(parents=True, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        with Connection(self.socket("untuned")) as connection:
            self.device = connection.call("hello", version=1)["device"]
        self.is_gpu = "NVIDIA" in self.device

    def socket(self, state):
        if state not in self.daemons:
            folder = self.enter_context(tempfile.TemporaryDirectory(prefix="opfuse-"))
            config = MANY_LOADS if state == "untuned" and workers.CORES >= 8 else ""
            daemon = Daemon(folder, config=config, cache_dir=self.folder / state)
            self.daemons[state] = self.enter_context(daemon)
        return self.daemons[state].socket

    def path(self, model):
        return self.models_folder / f"{model.name}.onnx"

    def export_all(self, models, jobs):
        """A model's quantised forms share it, so it is written before them."""
        sources = select([model.quantizes for model in models])
        floats = [model for model in models if not model.quantizes]
        for stage in dict.fromkeys(sources + floats), models:
            self._export([model for model in stage if not self.path(model).exists()], jobs)

    def _export(self, models, jobs):
        jobs = max(min(jobs, len(models)), 1)
        with workers.pool(jobs, jobs) as pool:
            list(pool.map(functools.partial(export.export, folder=self.models_folder), models))

    def opfuse(self, state, action, model, precision, *more):
        path = self.path(model)
        options = ["--socket", self.socket(state), "--precision", precision, *shape_options(path)]
        return output_of(BUILD / "opfuse", action, path, *options, *more)

    def compile_all(self, entries, jobs):
        """A model that fails here fails again when it is loaded, and is reported then."""
        with ThreadPoolExecutor(jobs) as pool:
            for entry in entries:
                pool.submit(self.opfuse, "untuned", "precompile", *entry)

    def _ledger(self):
        file = self.folder / "tuned" / "seconds.json"
        return file, json.loads(file.read_text()) if file.exists() else {}

    def tuned_seconds(self, model, precision):
        return self._ledger()[1].get(f"{model.name} {precision}", 0)

    def tune(self, model, precision, seconds):
        """Up to `seconds` in all, counting what earlier runs spent on the same cache."""
        more = seconds - self.tuned_seconds(model, precision)
        if more > 0:
            self.opfuse("tuned", "precompile", model, precision, "--tune", more)
            file, ledger = self._ledger()
            file.write_text(json.dumps(ledger | {f"{model.name} {precision}": seconds}))

    def bare(self, what):
        return json.loads(output_of(BUILD / "tests/bare", self.device, what))
