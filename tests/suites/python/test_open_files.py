"""What a session asks of the daemon for a file, and what happens when that file changes."""

import os
import shutil
import tracemalloc

import numpy as np
import opfuse
import pytest
from numpy.testing import assert_array_equal
from opfuse._connection import Connection

from suites.client import protobuf as pb

from .models import X


def save(folder, weight=X, rows="rows", is_external=False):
    """y = x + weight."""
    folder.mkdir(exist_ok=True)
    (folder / "w.bin").write_bytes(weight.tobytes())
    w = pb.tensor(weight, "w", pb.external(location="w.bin") if is_external else None)
    model = pb.model([pb.node("Add", ["x", "w"], ["y"])], [pb.value("x", [rows, 3])], ["y"], [w])
    (folder / "m.onnx").write_bytes(model)
    return folder / "m.onnx"


def check(session, rows):
    """Through a binding, which takes a load for each shape."""
    with session.bind(shapes={"x": [rows, 3]}) as binding:
        binding.inputs["x"][...] = X
        binding.run()
        assert_array_equal(binding.outputs["y"], np.tile(X + X, (rows, 1)))


@pytest.fixture
def loads(monkeypatch):
    """The parameters of each load, as it is sent."""
    sent, call = [], Connection.call

    def record(connection, method, fd=None, **parameters):
        sent.extend([parameters] * (method == "load"))
        return call(connection, method, fd, **parameters)

    monkeypatch.setattr(Connection, "call", record)
    return sent


@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.parametrize("rows", [1, "rows"])
def test_a_constructor_loads_once_and_so_does_a_restart(
    tmp_path, start_daemon, loads, rows, is_external
):
    own = start_daemon()
    path = save(tmp_path / "model", rows=rows, is_external=is_external)
    shapes = None if rows == 1 else {"x": [1, 3]}
    with opfuse.Session(path, shapes=shapes, socket=own.socket) as session:
        check(session, 1)
        assert len(loads) == 1 + is_external
        assert session.status()["loads_failed"] == 0
        own.stop()
        own.start()
        check(session, 1)
    assert len(loads) == 2 + is_external


@pytest.mark.parametrize("is_external", [False, True])
def test_the_files_may_be_renamed_replaced_and_deleted(tmp_path, monkeypatch, is_external):
    monkeypatch.chdir(tmp_path)
    folder = save(tmp_path / "a", is_external=is_external).parent
    with opfuse.Session("a/m.onnx", max_loaded=1) as session:
        monkeypatch.chdir("/")
        for file in list(folder.iterdir()):
            file.rename(file.with_suffix(".old"))
        check(session, 1)
        for file in folder.iterdir():
            file.chmod(0o400)
        save(folder, 5 * X, is_external=is_external)
        check(session, 2)
        shutil.rmtree(folder)
        check(session, 1)


@pytest.mark.parametrize("keeps_its_time", [False, True])
@pytest.mark.parametrize("name", ["m.onnx", "w.bin"])
def test_a_file_that_is_written_over_loads_no_more(tmp_path, name, keeps_its_time):
    path = save(tmp_path / "a", is_external=name == "w.bin")
    file = path.with_name(name)
    before = file.stat()
    with opfuse.Session(path, max_loaded=1) as session:
        check(session, 1)
        file.write_bytes(file.read_bytes().replace(X.tobytes(), (5 * X).tobytes()))
        if keeps_its_time:
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        for _ in range(2):
            with pytest.raises(opfuse.InvalidGraph, match=f"{name}: the file has changed"):
                check(session, 2)
            check(session, 1)
            file.chmod(0o600)


def test_new_sizes_need_the_file_no_more(tmp_path):
    with opfuse.Session(save(tmp_path)) as session:
        save(tmp_path, 5 * X)
        for rows in (1, 2):
            x = np.tile(X, (rows, 1))
            assert_array_equal(session.run(None, {"x": x})[0], x + X)


def test_a_write_just_before_the_daemon_reads_is_noticed(tmp_path, monkeypatch):
    path, call = save(tmp_path), Connection.call

    def write_first(connection, method, fd=None, **parameters):
        if method == "load":
            save(tmp_path, 5 * X)
        return call(connection, method, fd, **parameters)

    with opfuse.Session(path, max_loaded=1) as session:
        monkeypatch.setattr(Connection, "call", write_first)
        with pytest.raises(opfuse.InvalidGraph, match="has changed"):
            check(session, 1)
        newest = max(session.status()["connections"], key=lambda one: one["number"])
        assert newest["graphs"] == []


def test_a_session_holds_no_weights_and_closes_its_files(tmp_path):
    path = save(tmp_path, np.ones((1 << 20, 3), np.float32))
    descriptors = set(os.listdir("/proc/self/fd"))
    tracemalloc.start()
    with opfuse.Session(path) as session:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < path.stat().st_size / 8
    assert set(os.listdir("/proc/self/fd")) <= descriptors
    assert session.get_inputs()[0].shape == ["rows", 3]


def test_a_name_that_is_not_utf8(tmp_path):
    with opfuse.Session(save(tmp_path).rename(tmp_path / os.fsdecode(b"\xff.onnx"))) as session:
        check(session, 1)
