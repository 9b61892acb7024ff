"""Damage to the cache costs what it touched, and `cache prune` says what that was."""

import hashlib
import random
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from tools.support.daemon import BUILD

PAGE = 4096
RELEASE = Path(__file__).with_name("release-0.1.sql")
KEPT = {
    "trials": "SELECT * FROM trials",
    "tuning": "SELECT * FROM tuning",
    "uses": "SELECT * FROM uses",
    "binaries": "SELECT * FROM binaries",
    "kernels": "SELECT * FROM kernels",
    "plans": "SELECT * FROM plans WHERE schedules NOT NULL",
}
REPORTED = {"trials": "trials", "tuning": "tuned schedules", "uses": "pins", "kernels": "kernels'"}
REPORTED |= {"binaries": "binar", "plans": "description"}


def digest(data):
    return hashlib.sha256(data if isinstance(data, bytes) else repr(data).encode()).hexdigest()


def add_plan(database, number):
    key, binary = digest(number), random.Random(number).randbytes(100 if number % 25 else 9000)
    schedules = "\nproblem\tschedule" * (1 if number % 30 else 600)
    rows = {
        "plans": [key, digest(-number), digest("board"), "Board", "1", None, 1, 1, schedules],
        "binaries": [digest(binary), binary],
        "kernels": [digest(key), digest(binary)],
        "plan_binaries": [key, digest(binary)],
        "uses": [key, number + 2, 1798200000, number % 3 > 0],
    }
    for table, row in rows.items():
        database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)


def tuned_cache(path, free_pages):
    """In the release's format, and large enough for every table to have pages above its leaves."""
    with closing(sqlite3.connect(path)) as database:
        database.executescript(RELEASE.read_text())
        database.executescript("PRAGMA secure_delete = OFF; PRAGMA auto_vacuum = INCREMENTAL")
        for number in range(60):
            add_plan(database, number)
        for number in range(300):
            names = [digest("board"), f"conv {number // 8} ".ljust(150, "x"), f"tile={number}"]
            outcome = "timed" if number % 8 else "won"
            times = [number, 1 << 20, 1 << 33, 0]
            database.execute(
                "INSERT INTO trials VALUES (?,?,?,?,?,?,?,?)", [*names, outcome, *times]
            )
            if outcome == "won":
                database.execute("INSERT INTO tuning VALUES (?,?,?)", names)
        if free_pages:
            database.execute("DELETE FROM trials WHERE alone_ns > 200 AND outcome = 'timed'")
        database.commit()
        if not free_pages:
            database.executescript("PRAGMA incremental_vacuum; PRAGMA auto_vacuum = FULL")
        assert (database.execute("PRAGMA freelist_count").fetchone()[0] > 1) == free_pages
        pages = database.execute("SELECT pageno, name, pagetype, ncell FROM dbstat")
        return {number: page for number, *page in pages}


def rows_of(path):
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return {table: set(database.execute(query)) for table, query in KEPT.items()}


def prune(folder, *launcher):
    command = [*launcher, BUILD / "opfused", "cache", "prune", "--cache-dir", folder]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def rows_on(table, kind, cells):
    """SQLite keeps no rows above the leaves of a table that has rowids."""
    if kind == "overflow":
        return 1
    return 0 if kind == "internal" and table in ("binaries", "plans") else cells


@pytest.mark.parametrize("free_pages", [False, True])
def test_zeroing_a_page_loses_only_what_was_on_it(tmp_path, free_pages):
    path = tmp_path / "cache.db"
    pages = tuned_cache(path, free_pages)
    sound, before = path.read_bytes(), rows_of(path)
    assert {table for table, kind, _ in pages.values() if kind == "internal"} >= set(KEPT)
    assert {table for table, kind, _ in pages.values() if kind == "overflow"} == {
        "binaries",
        "plans",
    }
    assert prune(tmp_path).startswith("kept 61 plans (41 pinned)")

    for number in range(1, len(sound) // PAGE + 1):
        owner, kind, cells = pages.get(number, ("", "free or map", 0))
        if free_pages and owner and (owner, kind) != ("trials", "internal"):
            continue
        damaged = sound[: (number - 1) * PAGE] + bytes(PAGE) + sound[number * PAGE :]
        path.write_bytes(damaged)
        report, after = prune(tmp_path), rows_of(path)
        where = f"page {number}, {kind} of {owner}: {report}"
        lost = {table: len(before[table] - after[table]) for table in KEPT}
        expected = dict.fromkeys(KEPT, 0)
        if owner in KEPT and owner != "tuning":  # which the trials restore
            expected[owner] = rows_on(owner, kind, cells)
        expected["kernels"] += expected["binaries"]
        assert lost == expected, where
        if not owner and "repaired" not in report:
            continue  # nothing reads a free page
        assert all(after[table] <= before[table] for table in KEPT), where
        assert sorted(tmp_path.iterdir()) == [path, tmp_path / "cache.db.damaged"], where
        assert (tmp_path / "cache.db.damaged").read_bytes() == damaged, where
        losses = report.partition("lost ")[2].partition(";")[0]
        named = {table for table, words in REPORTED.items() if words in losses}
        assert named == ({owner} if expected.get(owner) or owner == "tuning" else set()), where
        if named & {"binaries", "plans"}:
            assert losses.startswith(f"{expected[owner]} "), where


def test_a_file_cut_short_keeps_the_rows_before_the_cut(tmp_path):
    path = tmp_path / "cache.db"
    pages = tuned_cache(path, free_pages=False)
    last = max(pages) - 5
    path.write_bytes(path.read_bytes()[: last * PAGE])
    assert "any trials" in prune(tmp_path)
    left = [
        cells for number, (table, _, cells) in pages.items() if table == "trials" and number <= last
    ]
    assert len(rows_of(path)["trials"]) == sum(left)


def test_a_full_disk_is_repaired_without_a_copy(tmp_path_factory, small_disk):
    sound, disk = tmp_path_factory.mktemp("sound") / "cache.db", small_disk(1)
    tuned_cache(sound, free_pages=False)
    (disk / "cache.db").write_bytes(bytes(PAGE) + sound.read_bytes()[PAGE:])
    (disk / "filling").write_bytes(bytes((1 << 20) - sound.stat().st_size))
    # SQLite resolves links, and so would leave the namespace.
    holder, inside = disk.parts[2], Path("/", *disk.parts[4:])
    report = prune(inside, "nsenter", "--preserve-credentials", "--user", "--mount", "-t", holder)
    assert "lost nothing; the damaged file could not be kept (No space" in report
    assert "kept 61 plans (41 pinned)" in report
