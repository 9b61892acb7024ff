"""The cache as a daemon and the command use it."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from tools.support.connection import Refused

from suites.daemon.wire import Client, Scaler

# A release that changes the stored format adds a file of its own.
RELEASES = sorted(Path(__file__).parent.glob("release-*.sql"))
RELEASE_DEVICE = {"preset": "cpu-avx2", "name": "Board", "vendor": "Maker", "compute_units": 4}


def outcome(loaded):
    return loaded["cache"], loaded["compiled"] > 0


def test_the_file_alone_carries_everything(new_site, tmp_path):
    first = new_site(driver="1")
    cold = first.load(seed=1, label="camera\x1b[2J\x9b2Jé", pin=True)
    assert outcome(cold) == ("miss", True)
    assert "camera?[2J??2Jé" in first.cache("list")
    (plan,) = first.listing()["plans"]
    assert (plan["hash"], plan["pinned"], plan["driver"]) == (cold["hash"], True, "1")

    shutil.copy(first.daemon.cache_dir / "cache.db", tmp_path)
    copied = new_site(cache_dir=tmp_path, driver="1")
    warm = copied.load(seed=2, cache_only=True)
    assert (warm["hash"], outcome(warm)) == (cold["hash"], ("hit", False))
    assert not copied.driver.calls("build")

    exported = tmp_path / "file:fleet?.db"
    assert "exported 1 plan " in first.cache("export", exported)
    seeded = new_site("--seed-cache", exported, driver="1")
    assert outcome(seeded.load(seed=3)) == ("hit", False)
    assert not seeded.listing()["plans"]

    first.cache("clear")
    with pytest.raises(Refused, match="not_cached"):
        first.load(cache_only=True)
    first.cache("import", exported)
    assert outcome(first.load()) == ("hit", False)
    assert first.cache("verify").startswith("sound: 1 plan (1 pinned)")

    # The test driver aborts on another version's binary.
    updated = new_site(cache_dir=tmp_path, driver="2")
    assert outcome(updated.load()) == ("miss", True)
    assert outcome(updated.load()) == ("hit", False)


def test_a_hit_compiles_nothing_in_the_driver(new_site, start_daemon, tmp_path):
    """PoCL links whatever it compiles, so a stand-in for the linker sees it."""
    linker = tmp_path / "ld"
    linker.write_text(f'#!/bin/sh\ntouch "{tmp_path}/linked"\nexec {shutil.which("ld")} "$@"\n')
    linker.chmod(0o755)
    env = {"COMPILER_PATH": str(tmp_path), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    site = new_site()
    site.daemon = start_daemon("--device", "portable", env=env)
    site.load()
    (tmp_path / "linked").unlink()
    shutil.copy(site.daemon.cache_dir / "cache.db", tmp_path)
    site.daemon = start_daemon("--device", "portable", env=env, cache_dir=tmp_path)
    assert outcome(site.load()) == ("hit", False)
    assert not (tmp_path / "linked").exists()


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_an_earlier_releases_cache_still_serves(new_site, tmp_path, release):
    with closing(sqlite3.connect(tmp_path / "cache.db")) as database:
        database.executescript(release.read_text())
        new_site().cache("import", tmp_path / "cache.db")
        site = new_site(cache_dir=tmp_path, **RELEASE_DEVICE)
        assert site.cache("verify").startswith("sound: 1 plan (1 pinned), 1 binary, 1 tuned")
        # Tuning is found only while the problem and the hardware go by their old names.
        query = "SELECT problem FROM tuning JOIN plans USING (hardware) WHERE hash = ?"
        found = database.execute(query, [site.load()["hash"]]).fetchall()
        assert found == [(site.problem()[0],)]


def test_the_command_refuses_what_it_cannot_do(new_site, tmp_path):
    site = new_site()
    (tmp_path / "text").write_text("not a cache\n" * 100)
    assert "not a database" in site.cache("import", tmp_path / "text", status=2)
    assert "No such file" in site.cache("import", tmp_path / "absent", status=2)
    assert "not a regular file" in site.cache("export", tmp_path, status=2)
    assert "does not take --all" in site.cache("list", "--all", status=2)
    assert "200M" in site.cache("prune", "--max-bytes", "much", status=2)

    site.daemon.cache_dir.mkdir(exist_ok=True)
    shutil.copy(tmp_path / "text", site.daemon.cache_dir / "cache.db")
    assert "prune` repairs it" in site.cache("verify", status=1)
    site.cache("prune")
    site.cache("verify")
    assert "the cache itself" in site.cache("export", site.daemon.cache_dir / "cache.db", status=2)


@pytest.mark.parametrize("plain", [False, True])
def test_a_load_finishes_the_plan_that_a_rebuild_began(new_site, plain):
    site = new_site()
    with Client.to(site.daemon.socket) as client:
        scaler = Scaler(client, plain=plain)
        site.driver.become(driver="newer")
        os.kill(client.status()["executor_pid"], signal.SIGKILL)
        scaler.check()
        assert Scaler(client, plain=plain).loaded["compiled"] == 0
    assert [plan["complete"] for plan in site.listing()["plans"]] == [True, True]
