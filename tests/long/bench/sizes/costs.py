"""What leaving sizes open costs: in a run's time, in memory, and at each new size."""

import contextlib
import itertools
import json
import os
import re
import statistics
from functools import partial
from pathlib import Path

import numpy as np
import opfuse
from tools import reference

from long.bench import models, peers, timing
from long.bench.sizes import work
from long.bench.sizes.passes import TOKENS, timed
from long.bench.sizes.setting import error_of, new_session, row
from long.bench.workspace import weights_held

RUNS, SAMPLES = 10_000, 100
LAUNCHES, WIDTH, NEW_SIZES = 500, 16, 200


def against_fixed(setting, name, path, feed):
    expected = peers.onnx_runtime_session(path).run(None, feed)
    peers.wait_until_idle()
    socket, shapes = setting.space.socket("untuned"), {key: x.shape for key, x in feed.items()}
    with (
        opfuse.Session(path, socket=socket) as ours,
        opfuse.Session(path, socket=socket, shapes=shapes) as fixed,
    ):
        runs = {"ours": partial(ours.run, None, feed), "theirs": partial(fixed.run, None, feed)}
        errors = [error_of(run(), expected) for run in runs.values()]
        turns = {who: partial(timing.turn, run) for who, run in runs.items()}
        times = timing.race(turns, setting.seconds)
        errors += [error_of(run(), expected) for run in runs.values()]
    return row(name, "ms", error=np.max(errors), peer="fixed", **times)


def open_minilm(setting):
    path = setting.model("minilm_seeded_open.onnx" if setting.space.is_gpu else "minilm.onnx")
    for length in 16, 128, 384:
        yield against_fixed(setting, f"open_minilm_{length}", path, models.tokens(length))


def open_yolov8n(setting):
    path, rng = setting.model("yolov8n_dynamic.onnx"), np.random.default_rng(0)
    for side in 320, 640:
        feed = work.pixels(rng, 1, 3, side, side)
        yield against_fixed(setting, f"open_yolov8n_{side}", path, feed)


def weights_once(setting):
    path = setting.model("smollm2/model.onnx")
    job = partial(work.generate, work.prompt_for(path), setting.count(TOKENS))
    with setting.cache() as cache, new_session(path, cache) as (daemon, session):
        results = job(session)
        held = weights_held(daemon)
    error = error_of(results, job(peers.onnx_runtime_session(path)))
    config = json.loads(path.with_name("config.json").read_text())
    # The file has the table of words twice: as the embedding, and transposed as the head.
    distinct = path.stat().st_size - 4 * config["vocab_size"] * config["hidden_size"]
    yield row("weights_once", "MB", [held / 1e6], error, "one copy", [distinct / 1e6])


def megabytes(pid):
    """Of a process and its descendants, with each page counted once.

    Mapped files are left out, since their share moves as other programs come and go.
    """
    total = 0
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a helper may end
        text = Path(f"/proc/{pid}/smaps_rollup").read_text()
        total = sum(map(int, re.findall(r"Pss_(?:Anon|Shmem): +(\d+)", text))) * 1024 / 1e6
    return total + sum(map(megabytes, children(pid)))


def children(pid):
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(path.read_text().rpartition(")")[2].split()[1]) == pid:
                yield int(path.parent.name)


def random_sentences(seed):
    rng = np.random.default_rng(seed)
    return work.tokens(rng, rng.integers(1, 3), rng.integers(1, 129))


def level_memory(setting):
    """The daemon is this process's child, so both are counted."""
    path, apart = setting.model("minilm.onnx"), setting.count(RUNS // SAMPLES)
    sampled = range(0, SAMPLES * apart, apart)
    expected = work.run_each(map(random_sentences, sampled), peers.onnx_runtime_session(path))
    errors, sizes = [], []
    with setting.cache(precompiled=path) as cache, new_session(path, cache) as (_, session):
        for first, right in zip(sampled, expected):
            errors.append(error_of(session.run(None, random_sentences(first)), [right]))
            for seed in range(first + 1, first + apart):
                session.run(None, random_sentences(seed))
            sizes.append(megabytes(os.getpid()))
    tenth = SAMPLES // 10
    early, late = max(sizes[tenth : 2 * tenth]), max(sizes[-tenth:])
    yield row("level_memory", "MB", [late - early], np.max(errors))


def long_chain():
    """Each block is a product and a softmax along an open axis, which do not share a launch."""
    rng, nodes, constants, x = np.random.default_rng(0), [], [], "x"
    for block in range(LAUNCHES // 2):
        w, product, shares, y = (f"{name}{block}" for name in "wpsy")
        data = (rng.standard_normal((WIDTH, WIDTH), np.float32) / WIDTH).tobytes()
        constants.append({"name": w, "dtype": "float32", "shape": [WIDTH, WIDTH], "data": data})
        nodes.append({"op": "MatMul", "inputs": [x, w], "outputs": [product]})
        nodes.append({"op": "Softmax", "inputs": [product], "outputs": [shares]})
        nodes[-1]["attrs"] = {"axis": 1}
        nodes.append({"op": "Sub", "inputs": [x, shares], "outputs": [y]})
        x = y
    inputs = [{"name": "x", "dtype": "float32", "shape": ["batch", "length", WIDTH]}]
    return {"inputs": inputs, "constants": constants, "nodes": nodes, "outputs": [x]}


def new_size(setting):
    """Each size runs twice in a row, and the first takes longer by what it had to prepare."""
    document, rng = long_chain(), np.random.default_rng(0)
    shapes = rng.permutation(list(itertools.product(range(2, 7), range(8, 64), [WIDTH])))
    extra, errors = [], []
    with setting.cache() as cache, new_session(document, cache) as (_, session):
        feeds = [{"x": rng.standard_normal(one, np.float32)} for one in shapes]
        feeds, results = feeds[: setting.count(NEW_SIZES)], []
        for feed in feeds:
            first, (result,) = timed(session.run, None, feed)
            extra.append(first - timed(session.run, None, feed)[0])
            results.append(result)
        launches = session.info["launches"]
    if launches < LAUNCHES:
        raise RuntimeError(f"the chain has only {launches} launches")
    (output,) = document["outputs"]
    for feed, result in list(zip(feeds, results))[::10]:
        errors.append(error_of([result], [reference.evaluate(document, feed)[output]]))
    yield row("new_size", "ms", [statistics.median(extra)], np.max(errors))
