"""The tuner, with the test driver deciding which schedules are slow, wrong or fatal."""

import json
import math

import numpy as np
import pytest
from tools.support.connection import Connection, Refused

# Too short for anything but the one round and the one final that always take place.
ONE_ROUND = 0.001
DEVICE = {"preset": "cpu-avx2"}


def family(schedule):
    return schedule.split()[0]


def outcomes(site):
    return {trial["schedule"]: trial["outcome"] for trial in site.listing()["trials"]}


def test_a_winner_is_kept_shared_exported_and_dropped_once_it_is_slower(new_site, tmp_path):
    site = new_site(driver="1", **DEVICE)
    key, default = site.problem()
    site.driver.fault("launch", "slow", match=family(default), ms=20)
    site.load(tune_s=ONE_ROUND)
    _, winner = site.problem()
    assert family(winner) != family(default)
    assert outcomes(site)[winner] == "won"
    assert site.load()["cache"] == "hit"
    assert site.problem(then="Neg") == (key, winner)

    site.cache("export", tmp_path / "fleet.db")
    updated = new_site(driver="2", **DEVICE)
    updated.cache("import", tmp_path / "fleet.db")
    assert updated.problem() == (key, winner)

    # The new driver cannot build the winner, so the load falls back on the default.
    updated.driver.fault("build", "fail", match=family(winner))
    updated.load()

    site.driver.fault("launch", "slow", ms=20, **{"except": family(default)})
    site.load(tune_s=ONE_ROUND)
    assert outcomes(site)[default] == "won"
    assert family(site.problem()[1]) == family(default)


def test_faulty_candidates_lose_and_are_not_tried_again(new_site):
    site = new_site(**DEVICE)
    _, default = site.problem()
    site.driver.fault("launch", "skip", **{"except": family(default)})
    site.load(tune_s=ONE_ROUND)
    first = outcomes(site)
    others = {name: found for name, found in first.items() if family(name) != family(default)}
    assert set(others.values()) == {"wrong"}

    site.driver.fault("launch", "crash", **{"except": family(default)})
    site.load(tune_s=ONE_ROUND)
    second = outcomes(site)
    assert len(second) == 2 * len(first)
    assert others.items() <= second.items()
    for name in second.keys() - first.keys():
        assert (second[name] == "crashed") == (family(name) != family(default))
    assert family(site.problem()[1]) == family(default)


def test_tuning_needs_a_cache(new_site):
    site = new_site(**DEVICE)
    (site.daemon.cache_dir / "cache.db").mkdir(parents=True)
    with pytest.raises(Refused, match="a cache that can be written"):
        site.load(tune_s=ONE_ROUND)


def test_two_roots_are_parted_or_joined_as_they_measure(new_site):
    def constant(name, *shape):
        data = np.linspace(-1, 1, math.prod(shape), dtype=np.float32).tobytes()
        return {"name": name, "dtype": "float32", "shape": shape, "data": data}

    layout = {"layout": "NHWC"}
    pair = {
        "inputs": [{"name": "x", "dtype": "float32", "shape": [1, 30, 30, 32]}],
        "constants": [constant("d", 32, 1, 3, 3), constant("p", 16, 32, 1, 1)],
        "nodes": [
            {"op": "Conv", "inputs": ["x", "d"], "outputs": ["z"], "attrs": layout | {"group": 32}},
            {"op": "Conv", "inputs": ["z", "p"], "outputs": ["y"], "attrs": layout},
        ],
        "outputs": ["y"],
    }
    site = new_site(**DEVICE)
    with Connection(site.daemon.socket) as connection:
        text = connection.call("explain", graph=pair, format="json")["text"]
        launches = json.loads(text)["launches"]
        site.driver.fault("launch", "slow", match=family(launches[0]["schedule"]), ms=20)
        tuned = connection.call("load", graph=pair, tune_s=ONE_ROUND)
        assert {len(launches), tuned["kernels"]} == {1, 2}
        assert connection.call("load", graph=pair, cache_only=True)["kernels"] == tuned["kernels"]
