"""One pass over work whose sizes keep changing, in a session that has run nothing before."""

import time
from functools import partial

import numpy as np
import opfuse

from long.bench import peers, timing
from long.bench.sizes import work
from long.bench.sizes.setting import daemon_on, error_of, new_session, row

SENTENCES, TOKENS, SIZES = 100, 64, 30


def timed(action, *arguments, **options):
    """Milliseconds, and the result."""
    start = time.perf_counter()
    result = action(*arguments, **options)
    return 1e3 * (time.perf_counter() - start), result


class Race:
    """`job` takes a session, and returns the results of its runs."""

    def __init__(self, path, job, cache, compare=error_of, **options):
        self.path, self.job, self.cache, self.options = path, job, cache, options
        self.expected = job(peers.onnx_runtime_session(path))
        self.compare, self.errors, self.compiled = compare, [], 0

    def ours(self):
        peers.wait_until_idle()
        with new_session(self.path, self.cache, **self.options) as (_, session):
            milliseconds, results = timed(self.job, session)
            self.compiled += session.status()["compiled"]
        self.errors.append(self.compare(results, self.expected))
        return milliseconds

    def fill_cache(self):
        self.ours()
        self.compiled = 0

    def theirs(self):
        return timed(self.job, peers.onnx_runtime_session(self.path))[0]

    def row(self, name, seconds):
        times = timing.take_turns({"ours": self.ours, "theirs": self.theirs}, seconds)
        found = row(name, "ms", error=np.max(self.errors), peer="ONNX Runtime", **times)
        return found | {"compiled": self.compiled}


def precompiled(setting, name, path, feeds):
    with setting.cache(precompiled=path) as cache:
        return Race(path, partial(work.run_each, feeds), cache).row(name, setting.seconds)


def sentences(setting):
    feeds = work.sentences(setting.count(SENTENCES))
    yield precompiled(setting, "sentences", setting.model("minilm.onnx"), feeds)


def images(setting, name):
    feeds = work.images(name, setting.count(SIZES))
    yield precompiled(setting, name, setting.model(f"{name}.onnx"), feeds)


def generate(setting, has_state):
    path = setting.model("smollm2/model.onnx")
    job = partial(work.generate, work.prompt_for(path), setting.count(TOKENS))
    name, state = ("generate_state", work.STATE) if has_state else ("generate", None)
    with setting.cache() as cache:
        race = Race(path, job, cache, state=state)
        race.fill_cache()
        yield race.row(name, setting.seconds)


def sentences_cold(setting):
    path, feeds = setting.model("minilm.onnx"), work.sentences(setting.count(SENTENCES))
    expected, errors = work.run_each(feeds, peers.onnx_runtime_session(path)), []
    middle = sorted(feeds, key=lambda feed: feed["input_ids"].size)[len(feeds) // 2]

    def over_the_runs(feeds, **options):
        """The load and a pass from an empty cache, less a second pass."""
        with setting.cache() as cache, daemon_on(cache) as daemon:
            load, session = timed(opfuse.Session, path, socket=daemon.socket, **options)
            with session:
                cold, results = timed(work.run_each, feeds, session)
                return load + cold - timed(work.run_each, feeds, session)[0], results

    def ours():
        milliseconds, results = over_the_runs(feeds)
        errors.append(error_of(results, expected))
        return milliseconds

    def fixed():
        return over_the_runs([middle], shapes={name: x.shape for name, x in middle.items()})[0]

    times = timing.take_turns({"ours": ours, "theirs": fixed}, setting.seconds)
    yield row("sentences_cold", "ms", error=np.max(errors), peer="one shape", **times)
