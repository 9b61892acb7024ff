"""Times real models beside their peers, or checks their results. OPFUSE_DEVICE picks the device."""

import argparse
import contextlib
import importlib.metadata
import json
import math
import sys
import time
from functools import partial
from pathlib import Path

from tools.support.daemon import BUILD

from long.bench import accuracy, export, floor, models, peers, publish, race, report, sizes, workers
from long.bench.frames import rows as frame_rows
from long.bench.overheads import OVERHEADS
from long.bench.sizes.setting import Setting
from long.bench.whole import half_tokens, tokens
from long.bench.whole import rows as whole
from long.bench.workspace import Workspace

DEFAULTS = {
    ("time", False): ["core", "wide", "pretrained", *OVERHEADS, "sizes", "whole", "quantized"],
    ("time", True): ["core", "batch", "transformers", "open_minilm", "open_yolov8n", "quantized"],
    ("check", False): ["core", "wide", "pretrained", "classes", "quantized", "dynamo", "whole"],
    ("check", True): ["core", "wide", "transformers", "speech", "whole_seeded", "quantized_seeded"],
}
for names in DEFAULTS.values():
    names[1:1] = models.OTHER_FAMILIES
DEFAULTS["time", False] += ["frames"]
DEFAULTS["time", True] += ["frames", half_tokens.NAME]
# What "quantized" stands for, and "quantized_seeded", which needs no network.
QUANTIZED = {
    ("time", False): {
        "quantized": ["int8", "int8_fetched", "token_q4", "token_q4_state"],
        "quantized_seeded": ["int8", "int8_seeded", "token_seeded_q4", "token_seeded_q4_state"],
    },
    ("time", True): dict.fromkeys(["quantized", "quantized_seeded"], ["int8_batch"]),
    ("check", False): {
        "quantized": ["int8", "int8_fetched", "int8_signed", "whole_quantized"],
        "quantized_seeded": ["int8", "int8_seeded", "int8_signed", "whole_quantized_seeded"],
    },
}
QUANTIZED["check", True] = {
    name: [*names, "int8_batch"] for name, names in QUANTIZED["check", False].items()
}
START = time.monotonic()


def parse():
    known = [*models.SUITES, *OVERHEADS, "sizes", *sizes.ROWS, *models.MODELS]
    known += [*whole.GROUPS, *whole.TASKS, "quantized", "quantized_seeded", *tokens.ROWS, "frames"]
    known += [half_tokens.NAME]
    parser = argparse.ArgumentParser(prog="tests/long/bench", description=__doc__)
    add = parser.add_argument
    add("action", choices=["time", "check", "prepare", "publish"], help="prepare: all but timing")
    add("names", nargs="*", help=f"of {', '.join(known)}; to publish, files of results")
    add("--precision", choices=["f32", "f16"], help="in place of those that the page shows")
    add("--tune", type=float, default=0, metavar="SECONDS", help="for each model, in all")
    add("--tune-until", type=float, default=math.inf, metavar="SECONDS", help="from the start")
    add("--seconds", type=float, default=3, help="of timing, for each model")
    add("--fraction", type=float, default=1, help="of the runs of sizes and whole, for a quick try")
    add("--no-compile", dest="compile", action="store_false", help="leave torch.compile out")
    add("--jobs", type=int, default=workers.CORES, help="exports and builds at once")
    add("--work", type=Path, default=BUILD / "bench", help="keeps caches, results and the chart")
    add("--models", type=Path, help="keeps exported models; WORK/models by default")
    add("--append", action="store_true", help="add to the results of the last run")
    arguments = parser.parse_intermixed_args()
    if arguments.action != "publish" and (unknown := set(arguments.names) - set(known)):
        parser.error(f"nothing is called {', '.join(unknown)}")
    return arguments


def say(text):
    print(f"[{time.monotonic() - START:4.0f} s] {text}", file=sys.stderr, flush=True)


def versions(gpu):
    found = {}
    for package in ["torch"] if gpu else ["onnxruntime", "openvino", "tinygrad"]:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found


class Benchmark:
    def __init__(self, arguments, space):
        self.arguments, self.space, self.failed = arguments, space, False
        self.gpu = space.is_gpu
        checking = arguments.action == "check"
        kind = "check" if checking else "time", self.gpu
        names = arguments.names or DEFAULTS[kind]
        self.names = [one for name in names for one in QUANTIZED[kind].get(name, [name])]
        self.models = models.select(self.names)
        self.entries = [(model, one) for model in self.models for one in self._precisions(model)]
        self.torch = {}
        # On a GPU a quantised model is timed beside our own f16, which is prepared as it is.
        sources = [model.quantizes for model in self.models if self.gpu and not checking]
        self.halves = [(model, "f16") for model in models.select(sources)]
        self.setting = Setting(space, arguments.seconds, arguments.fraction)
        self.whole = whole.select(self.names)
        self.tokens = {name: row for name, row in tokens.ROWS.items() if name in self.names}

    def _precisions(self, model: models.Model) -> list[str]:
        if self.arguments.precision:
            return [self.arguments.precision]
        if self.arguments.action == "check":
            return ["f32", "f16"]
        if not self.gpu:
            return ["f32"]
        # Each precision costs minutes of torch.compile.
        return ["f16"] if model.suite in models.OTHER_FAMILIES else ["f32", "f16"]

    @contextlib.contextmanager
    def attempting(self, what):
        """One failure costs only its own row."""
        try:
            yield
        except (RuntimeError, sizes.Error) as error:
            say(f"{what} FAILED: {error}")
            self.failed = True

    def prepare(self):
        decoder = None
        if half_tokens.NAME in self.names and self.arguments.action == "time":
            decoder = half_tokens.HalfTokens(self.setting, self.arguments.compile)
            self.tokens[half_tokens.NAME] = decoder.rows
        if self.gpu and self.arguments.action == "time":
            floats = [entry for entry in self.entries if not entry[0].form]
            options = len(floats), self.arguments.compile
            self.torch = {entry: peers.PyTorch(*entry, *options) for entry in floats}
        self.space.export_all(self.models, self.arguments.jobs)
        whole.export_all(self.setting, self.whole, self.arguments.jobs)
        say("exported")
        entries = list(dict.fromkeys(self.entries + self.halves))
        self.space.compile_all(entries, max(self.arguments.jobs // 4, 1))
        say("compiled")
        if decoder:
            decoder.wait()
            say("the decoder is ready")
        if self.torch:
            peers.capture_all(self.torch.values())
            say("captured")
        for model, precision in entries if self.arguments.tune else []:
            if time.monotonic() - START > self.arguments.tune_until:
                say(f"no time is left to tune {model.name} {precision}")
                continue
            with self.attempting(f"tuning {model.name}"):
                self.space.tune(model, precision, self.arguments.tune)
                say(f"tuned {model.name} {precision}")

    def check(self):
        for model, precision in self.entries:
            with self.attempting(f"{model.name} {precision}"):
                self.failed |= not accuracy.check(self.space, model, precision)
        for name in self.whole:
            with self.attempting(name):
                self.failed |= not whole.check(self.setting, name)

    def _new_results(self):
        peaks = self.space.bare("peaks")
        if self.torch:
            ask = next(iter(self.torch.values())).call
            peaks["f16_gflops"] = ask("tensor_core_gflops").result()
            peaks["cache_mb"] = ask("cache_bytes").result() / 1e6
        elif not self.gpu:
            peaks["cache_mb"] = floor.cpu_cache_bytes() / 1e6
        setting = {"device": self.space.device, "gpu": self.gpu, "cores": workers.CORES}
        setting["vnni"] = "_vnni" in Path("/proc/cpuinfo").read_text()
        return setting | {"versions": versions(self.gpu), "peaks": peaks, "rows": []}

    def _peer(self, model, precision):
        if self.gpu and model.quantizes:
            return race.OurHalves(self.space, models.MODELS[model.quantizes])
        path, peer = self.space.path(model), self.torch.get((model, precision))
        peer = peer or peers.OnCpu(path, export.tensors(path, "in"), with_openvino=not model.form)
        return contextlib.nullcontext(peer)

    def _rows(self, peaks):
        seconds = self.arguments.seconds
        for model, precision in self.entries:
            with self.attempting(f"{model.name} {precision}"), self._peer(model, precision) as peer:
                row = race.race(self.space, model, precision, peer, peaks, seconds)
                yield from race.by_kind_of_peer(row)
        for name in filter(OVERHEADS.get, self.names):
            with self.attempting(name):
                yield from OVERHEADS[name](self.space, seconds)

    def _rows_of(self, makers):
        for name, make_rows in makers.items():
            with self.attempting(name):
                for row in make_rows(self.setting):
                    yield row | {"fraction": self.setting.fraction}

    def time(self):
        file = self.space.folder / "results.json"
        appending = self.arguments.append and file.exists()
        results = json.loads(file.read_text()) if appending else self._new_results()
        tables = {
            "rows": self._rows(results["peaks"]),
            "sizes": self._rows_of({name: sizes.ROWS[name] for name in sizes.select(self.names)}),
            "whole": self._rows_of({name: partial(whole.time, name=name) for name in self.whole}),
            "tokens": self._rows_of(self.tokens),
            "frames": self._rows_of({"frames": frame_rows} if "frames" in self.names else {}),
        }
        for table, rows in tables.items():
            for row in rows:
                say("  ".join(filter(None, report.CELLS[table](row))))
                self.failed |= not report.is_right(row)
                kept = {key_of(one): one for one in [*results.get(table, []), row]}
                results[table] = list(kept.values())
                file.write_text(json.dumps(results))
        if results["rows"]:
            print(report.markdown(results), end="\n\n", flush=True)
        for table in filter(results.get, report.PASS_TABLES):
            print(report.sizes_markdown(results, table), flush=True)
        if self.entries and results["rows"]:
            publish.draw(results, file.with_suffix(".svg"))
        say(f"results are in {file}")


def key_of(row):
    return row["name"], row.get("precision")


def main():
    arguments = parse()
    if arguments.action == "publish":
        files = arguments.names or [arguments.work / "results.json"]
        publish.publish_all([json.loads(Path(name).read_text()) for name in files])
        return 0
    with Workspace(arguments.work, arguments.models or arguments.work / "models") as space:
        benchmark = Benchmark(arguments, space)
        benchmark.prepare()
        if arguments.action != "prepare":
            getattr(benchmark, arguments.action)()
    return int(benchmark.failed)
