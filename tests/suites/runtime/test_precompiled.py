"""A precompiled model's plan and weights are kept in the cache folder, and mapped by its loads."""

import contextlib
import fcntl
import os
import shutil
import sqlite3
import subprocess
from pathlib import Path

import msgpack
import pytest
from tools.support.connection import Connection, sealed_memfd
from tools.support.daemon import BUILD
from tools.support.layers import (
    LAYER_BYTES,
    WIDTH,
    Chain,
    bytes_read,
    chain,
    save,
    weights_in_memory,
)

from suites.daemon.wire import children_of, wait_until

SEEDS = tuple(range(1, 9))
OTHERS = tuple(range(11, 19))


class Board:
    def __init__(self, daemon):
        self.daemon, self.folder = daemon, daemon.cache_dir / "models"

    def files(self, pattern="*"):
        return sorted(self.folder.glob(pattern))

    def layers_kept(self):
        return sum(path.stat().st_size for path in self.files("*.weights")) // LAYER_BYTES

    def precompile(self, path, **options):
        with Connection(self.daemon.socket) as connection:
            loaded = Chain(connection, path, pin=True, **options)
            loaded.unload()
            return loaded.info

    def layers_read(self):
        front = self.daemon.process.pid
        wait_until(lambda: len(children_of(front)) == 1)
        return bytes_read(front) / LAYER_BYTES

    def load(self, path, seeds=SEEDS, **options):
        """Checks it. Returns the layers read for it, and whether it runs from the files."""
        with Connection(self.daemon.socket) as connection:
            executor = connection.call("hello") and connection.call("status")["executor_pid"]
            wait_until(lambda: weights_in_memory(self.daemon.process.pid) == 0)
            before = self.layers_read()
            loaded = Chain(connection, path, **options).check(*seeds)
            is_mapped = str(self.folder) in Path(f"/proc/{executor}/maps").read_text()
            assert is_mapped == (weights_in_memory(self.daemon.process.pid) == 0)
            loaded.unload()
            return self.layers_read() - before, is_mapped

    def starts_at_once(self, path, seeds=SEEDS):
        read, is_mapped = self.load(path, seeds)
        return is_mapped and read < len(seeds) / 2

    def restart(self):
        self.daemon.stop()
        self.daemon.start()

    def command(self, *words):
        options = [
            "--cache-dir",
            self.daemon.cache_dir,
            "--config",
            self.daemon.folder / "opfused.conf",
        ]
        return subprocess.run(
            [BUILD / "opfused", "cache", *words, *options], capture_output=True, text=True
        )


@pytest.fixture
def new_board(daemon, start_daemon):
    with Connection(daemon.socket) as connection:
        Chain(connection, SEEDS)
    seed = daemon.cache_dir / "cache.db"

    def make(config=""):
        board = Board(start_daemon(config=config))
        shutil.copy(seed, board.daemon.cache_dir.mkdir(exist_ok=True) or board.daemon.cache_dir)
        return board

    return make


@pytest.fixture
def model(tmp_path):
    return save(tmp_path / "model.msgpack", *SEEDS)


@pytest.fixture
def board(new_board, model):
    """With the model precompiled."""
    board = new_board()
    assert board.precompile(model)["kept"]
    return board


def test_it_is_mapped_and_not_read(board, model):
    assert board.starts_at_once(model)
    assert board.folder.stat().st_mode & 0o077 == 0


def test_a_shape_that_goes_without_saying_makes_no_other_request(new_board, tmp_path):
    document, path, board = chain(*SEEDS), tmp_path / "fixed.msgpack", new_board()
    document["inputs"][0]["shape"] = [16, WIDTH]
    path.write_bytes(msgpack.packb(document))
    assert board.precompile(path, shapes={})["kept"]
    assert board.starts_at_once(path)


def test_an_ordinary_load_writes_no_weights(new_board, model):
    board = new_board()
    assert not board.load(model)[1]
    assert board.files() == []


def test_only_the_same_weights_get_it(board, model, tmp_path):
    kept = board.files()
    assert not board.load(save(tmp_path / "other.msgpack", *OTHERS), OTHERS)[1]
    assert not board.load(save(model, *OTHERS), OTHERS)[1]
    assert board.files() == kept


def test_a_copy_is_digested_once(board, model, tmp_path):
    copy = Path(shutil.copy(model, tmp_path / "copy.msgpack"))
    read, is_mapped = board.load(copy)
    assert is_mapped and read >= len(SEEDS)
    assert board.starts_at_once(copy) and board.starts_at_once(model)
    assert len({path.stat().st_ino for path in board.files("*.plan")}) == 1


def test_copies_cannot_fill_the_folder(board, model, tmp_path):
    for number in range(10):
        board.load(Path(shutil.copy(model, tmp_path / f"{number}.msgpack")))
    assert len(board.files("*.plan")) == 8
    assert board.starts_at_once(model)


def test_a_document_with_the_same_weights_maps_them(board):
    assert board.load(SEEDS)[1]


def test_other_shapes_share_its_files(board, model):
    assert board.load(model, rows=17)[1]
    assert board.precompile(model, rows=17)["kept"]
    assert board.layers_kept() == len(SEEDS)


def test_it_is_checked_once_after_each_start(board, model):
    board.restart()
    read, is_mapped = board.load(model)
    assert is_mapped and len(SEEDS) <= read < 1.5 * len(SEEDS)
    assert board.starts_at_once(model)


def flip_a_bit(path, bit=1):
    path.chmod(0o600)
    data = bytearray(path.read_bytes())
    data[len(data) // 2 | 3] ^= bit
    path.write_bytes(data)


def cut_short(path):
    path.chmod(0o600)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def remove_all(path):
    shutil.rmtree(path.parent)


@pytest.mark.parametrize("kind", ["weights", "plan"])
@pytest.mark.parametrize("harm", [flip_a_bit, cut_short, Path.unlink, remove_all])
def test_a_load_makes_again_what_is_damaged_or_missing(board, model, kind, harm):
    harm(*board.files(f"*.{kind}"))
    board.load(model)
    assert board.starts_at_once(model)
    assert board.command("verify").returncode == 0
    assert len(board.files()) == 2


def test_verify_finds_damage_and_prune_removes_it(board):
    flip_a_bit(*board.files("*.weights"))
    assert "1 of the files" in board.command("verify").stderr
    assert board.command("prune").returncode == 0
    assert board.command("verify").returncode == 0


def test_it_goes_with_its_pin(board, model):
    assert "of precompiled models" in board.command("list").stdout
    assert board.command("clear").returncode == 0
    assert board.files() == []
    assert not board.load(model)[1]
    assert board.files() == []


def test_a_new_version_of_a_file_takes_the_place_of_the_old(board, model, tmp_path):
    board.precompile(save(model, *OTHERS))
    assert board.layers_kept() == len(OTHERS)
    board.precompile(save(tmp_path / "beside.msgpack", *SEEDS))
    assert board.starts_at_once(model, OTHERS) and board.starts_at_once(tmp_path / "beside.msgpack")


def test_past_their_limit_the_oldest_go_and_kernels_stay(new_board, model, tmp_path):
    board = new_board(f"[cache]\nmodel_bytes = {12 * LAYER_BYTES}\nmax_bytes = 1\n")
    other = save(tmp_path / "other.msgpack", *OTHERS)
    assert board.precompile(model)["kept"] and board.precompile(other)["kept"]
    kept = board.files()
    assert board.layers_kept() == len(OTHERS)
    assert not board.load(model, cache_only=True)[1]
    assert board.files() == kept and board.starts_at_once(other, OTHERS)


def test_one_that_can_never_fit_costs_the_others_nothing(new_board, model, tmp_path):
    board = new_board(f"[cache]\nmodel_bytes = {10 * LAYER_BYTES}\n")
    board.precompile(model)
    assert not board.precompile(save(tmp_path / "large.msgpack", *range(20, 32)))["kept"]
    assert "[cache] model_bytes" in board.daemon.log()
    assert board.starts_at_once(model)


def test_tuning_outdates_its_plan_but_not_its_weights(board, model):
    with contextlib.closing(sqlite3.connect(board.daemon.cache_dir / "cache.db")) as cache, cache:
        hardware, schedules = cache.execute(
            "SELECT hardware, schedules FROM plans JOIN uses ON plan = key ORDER BY turn DESC"
        ).fetchone()
        cache.execute(
            "REPLACE INTO tuning VALUES (?, ?, ?)",
            (hardware, *schedules.split("\n")[1].split("\t")),
        )
    read, is_mapped = board.load(model)
    assert is_mapped and read >= len(SEEDS)
    assert board.starts_at_once(model)


def test_damage_under_a_loaded_graph_is_not_copied_into_a_new_file(board, model):
    with Connection(board.daemon.socket) as connection:
        Chain(connection, model)
        flip_a_bit(*board.files("*.weights"), bit=0x40)
        board.precompile(model)
        Chain(connection, model).check(*SEEDS)
    board.restart()
    assert board.load(model)[1]


def test_a_file_cut_short_under_a_loaded_graph_fails_no_other_load(board, model):
    with Connection(board.daemon.socket) as connection:
        Chain(connection, model)
        cut_short(*board.files("*.weights"))
        Chain(connection, model).check(*SEEDS)


def test_a_new_version_that_shares_a_weight_frees_the_rest(new_board, model, tmp_path):
    board = new_board(f"[cache]\nmodel_bytes = {12 * LAYER_BYTES}\n")
    small = save(tmp_path / "small.msgpack", 30, 31)
    board.precompile(small)
    board.precompile(model)
    seeds = (SEEDS[0], *OTHERS[1:])
    assert board.precompile(save(model, *seeds))["kept"]
    assert board.layers_kept() == 2 + len(seeds)
    assert board.starts_at_once(model, seeds) and board.load(small, (30, 31))[1]


def test_bytes_in_memory_map_the_weights_and_write_nothing(board, model):
    kept = board.files()
    fd = sealed_memfd(model.stat().st_size)
    os.write(fd, model.read_bytes())
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE)
    with Connection(board.daemon.socket) as connection:
        connection.call("load", fd, file="", shapes={"x": [16, WIDTH]})
        assert weights_in_memory(board.daemon.process.pid) == 0
    os.close(fd)
    assert board.files() == kept


def test_another_builds_files_are_never_read_and_go_at_the_next_precompile(board, model, tmp_path):
    other = save(tmp_path / "other.msgpack", *OTHERS)
    board.precompile(other)
    for path in board.files():
        path.rename(path.with_name("f" * 32 + path.name[32:]))
    board.load(model)
    assert board.starts_at_once(model) and board.layers_kept() == 3 * len(SEEDS)
    board.precompile(model)
    assert board.layers_kept() == len(SEEDS)
    board.load(other, OTHERS)
    assert board.starts_at_once(other, OTHERS)
