"""What release 0.1 stored opens here with all its tuning, trials and pins.

Each check runs on files that the release writes afresh, and on a recording, which needs no history.
"""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from tools.driver import Driver
from tools.reference import evaluate
from tools.support.daemon import BUILD

from suites.client.tools import ENVIRONMENT, graph, node, port

RECORDING = Path(__file__).with_name("export-0.1.sql")
DEVICE = {"preset": "cpu-avx2", "name": "Board", "vendor": "Maker", "compute_units": 4}
WEIGHTS = port("w", [16, 16, 3, 3]) | {"data": np.sin(np.arange(16 * 16 * 9)).tolist()}
# Each is its problem as the tuner runs it alone, so the default kernel has one name in both.
GRAPHS = {
    "conv.json": graph(
        [port("x", [1, 12, 12, 16])], [node("Conv", "x w", "y", layout="NHWC")], constants=[WEIGHTS]
    ),
    "product.json": graph([port("a", [32, 48]), port("b", [48, 64])], [node("MatMul", "a b", "y")]),
}
TRIAL = "problem, schedule, outcome, alone_ns, default_ns, graph_ns, rival_ns"


class Board:
    """A cache and the graphs in a folder, with one build's command on a device of fixed names."""

    def __init__(self, folder, build, **device):
        self.folder, self.build, self.file = folder, build, folder / "cache/cache.db"
        self.driver = Driver(folder, **DEVICE, **device)
        self.file.parent.mkdir()
        for name, document in GRAPHS.items():
            (folder / name).write_text(json.dumps(document))

    def opfuse(self, *words):
        command = [self.build / "opfuse", *words, "--cache-dir", self.file.parent]
        env = ENVIRONMENT | self.driver.env
        return subprocess.check_output(command, cwd=self.folder, env=env, text=True)

    def launch(self, name):
        launches = json.loads(self.opfuse("explain", "--json", name))["launches"]
        return next(launch for launch in launches if launch.get("problem"))

    def listing(self):
        return json.loads(self.opfuse("cache", "list", "--json", "--tuning"))

    def tune(self, name):
        """Slows the default schedule, so that the one round of a tiny budget has a winner."""
        self.driver.fault("launch", "slow", match=self.launch(name)["name"], ms=20)
        self.opfuse("precompile", "--tune", "0.001", name)


def rows(file, query):
    with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
        return database.execute(query).fetchall()


@pytest.fixture(scope="module")
def written(release, tmp_path_factory):
    board = Board(tmp_path_factory.mktemp("written"), release / "build")
    for name in GRAPHS:
        board.tune(name)
    board.opfuse("cache", "export", "export.db")
    return SimpleNamespace(cache=board.file, export=board.folder / "export.db")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    file = tmp_path_factory.mktemp("recorded") / "export.db"
    with closing(sqlite3.connect(file)) as database:
        database.executescript(RECORDING.read_text())
    return SimpleNamespace(cache=file, export=file)


@pytest.fixture(params=["written", "recorded"])
def stored(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["cache", "export"])
def upgraded(request, stored, tmp_path):
    """This tree, on the release's cache or after importing its export."""
    board = Board(tmp_path, BUILD)
    if request.param == "cache":
        shutil.copy(stored.cache, board.file)
    else:
        board.opfuse("cache", "import", stored.export)
    return board


def check_all_is_kept(board, original):
    listing = board.listing()
    trials = [tuple(map(trial.get, TRIAL.split(", "))) for trial in listing["trials"]]
    assert sorted(trials) == sorted(rows(original, f"SELECT {TRIAL} FROM trials"))
    tuning = "SELECT hardware, problem, schedule FROM tuning ORDER BY problem"
    assert rows(board.file, tuning) == rows(original, tuning)
    assert listing["tuned"] == len(GRAPHS) < len(trials)
    pins = {(plan["label"], plan["hash"]) for plan in listing["plans"] if plan["pinned"]}
    pinned = "SELECT label, hash FROM plans JOIN uses ON plan = key WHERE pinned"
    assert pins == set(rows(original, pinned))
    assert {label for label, _ in pins} == GRAPHS.keys()


def check_run(board, name):
    random = np.random.default_rng(0)
    feeds = {
        x["name"]: random.standard_normal(x["shape"], np.float32) for x in GRAPHS[name]["inputs"]
    }
    for key, array in feeds.items():
        np.save(board.folder / key, array)
    board.opfuse("run", name, *(f"--input={key}={key}.npy" for key in feeds), "--output=y=y.npy")
    expected = evaluate(GRAPHS[name], feeds)["y"]
    error = np.linalg.norm(np.load(board.folder / "y.npy") - expected)
    assert error <= 1e-5 * np.linalg.norm(expected)


def test_tuning_trials_and_pins_are_kept(upgraded, stored):
    assert upgraded.opfuse("cache", "verify").startswith("sound")
    check_all_is_kept(upgraded, stored.cache)
    for name in GRAPHS:
        check_run(upgraded, name)
    upgraded.opfuse("cache", "prune", "--max-bytes", "1")
    check_all_is_kept(upgraded, stored.cache)


def test_the_tuning_is_used(upgraded, stored):
    tuned = dict(rows(stored.cache, "SELECT problem, schedule FROM tuning"))
    launches = {name: upgraded.launch(name) for name in GRAPHS}
    assert {launch["problem"] for launch in launches.values()} == tuned.keys()
    # It has no weights, so no packing can rule its schedule out.
    assert launches["product.json"]["schedule"] == tuned[launches["product.json"]["problem"]]


def test_the_recording_has_the_format_of_the_releases_cache_and_export(written, recorded):
    marks = "pragma_application_id, pragma_user_version, pragma_auto_vacuum"
    for query in ("SELECT name, rootpage, sql FROM sqlite_master", f"SELECT * FROM {marks}"):
        assert rows(written.cache, query) == rows(recorded.cache, query)
        assert rows(written.export, query) == rows(recorded.export, query)
