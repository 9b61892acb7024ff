"""Each packed weight is held once, whoever loads it, at whatever shape and in whatever graph."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tools.support.connection import Connection, LoadedGraph, Refused
from tools.support.layers import LAYER_BYTES, Chain, bytes_read, save, weights_in_memory

from .wire import children_of, frozen, wait_until


@pytest.fixture
def own(daemon, start_daemon):
    """A daemon that holds nothing, and has no need to compile the usual chain."""
    with Connection(daemon.socket) as connection:
        Chain(connection, (1, 2, 3))
    return lambda config="": start_daemon(config=config, cache_dir=daemon.cache_dir)


def held(connection):
    return connection.call("status")["weight_bytes"] / LAYER_BYTES


def settles_at(daemon, layers):
    wait_until(lambda: weights_in_memory(daemon.process.pid) == layers * LAYER_BYTES)


def read_by_helpers(daemon):
    front = daemon.process.pid
    wait_until(lambda: len(children_of(front)) == 1)
    return bytes_read(front) / LAYER_BYTES


def test_shapes_and_clients_share_weights(own, tmp_path):
    daemon, path = own(), save(tmp_path / "a.msgpack", 1, 2, 3)
    with Connection(daemon.socket) as first, Connection(daemon.socket) as second:
        chains = [Chain(first, (1, 2, 3), 16), Chain(first, path, 1), Chain(second, path, 200)]
        assert held(first) == 3
        settles_at(daemon, 3)
        for chain in chains:
            chain.check(1, 2, 3)


def test_a_weight_goes_with_the_last_graph_that_reads_it(own):
    daemon = own()
    with Connection(daemon.socket) as connection:
        first, second = Chain(connection, (1, 2, 3)), Chain(connection, (4, 2, 5))
        assert held(connection) == 5
        first.unload()
        assert held(connection) == 3
        settles_at(daemon, 3)
        second.check(4, 2, 5)
        Chain(connection, (1, 2, 3)).check(1, 2, 3)
        second.unload()
        settles_at(daemon, 3)
    settles_at(daemon, 0)


def test_equal_tensors_of_one_graph_are_one(own):
    daemon = own()
    with Connection(daemon.socket) as connection:
        chain = Chain(connection, (1, 1, 1))
        assert held(connection) == 1 and chain.info["weight_bytes"] == LAYER_BYTES
        settles_at(daemon, 1)
        chain.check(1, 1, 1)


def test_a_new_executor_gets_weights_from_several_loads(own):
    with Connection(own().socket) as connection:
        first, second = Chain(connection, (1, 2, 3)), Chain(connection, (4, 2, 5))
        first.unload()
        os.kill(connection.call("status")["executor_pid"], signal.SIGKILL)
        wait_until(lambda: connection.call("status")["restarts"] == 1)
        second.check(4, 2, 5)


def test_a_connection_pays_once_for_a_weight(own):
    with Connection(own(f"[connection]\ndevice_bytes = {5 * LAYER_BYTES}\n").socket) as connection:
        for _ in range(3):
            Chain(connection, (1, 2, 3))
        with pytest.raises(Refused, match=r"\[connection\] device_bytes"):
            Chain(connection, (4, 5, 3))
        Chain(connection, (4, 2, 3)).check(4, 2, 3)
        assert held(connection) == 4


MANY = range(1, 33)


def test_a_second_client_reads_no_weights(own, tmp_path):
    daemon, path = own(), save(tmp_path / "a.msgpack", *MANY)
    with Connection(daemon.socket) as first, Connection(daemon.socket) as second:
        expected = Chain(first, path).info
        before = read_by_helpers(daemon)
        chain = Chain(second, path)
        assert read_by_helpers(daemon) - before < 4
        assert chain.info == {**expected, "cache": "hit", "compiled": 0}


def test_a_file_that_is_written_over_is_another_model(own, tmp_path):
    path = save(tmp_path / "a.msgpack", 1, 2, 3)
    with Connection(own().socket) as connection:
        old, times = Chain(connection, path), path.stat()
        save(path, 1, 4, 3)
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
        Chain(connection, path).check(1, 4, 3)
        old.check(1, 2, 3)


def test_equal_loads_that_arrive_together_read_the_file_once(own, tmp_path):
    daemon, path = own("[compile]\nlookups = 4\n"), save(tmp_path / "a.msgpack", *MANY)
    with Connection(daemon.socket) as connection:
        Chain(connection, path).unload()
    before = read_by_helpers(daemon)
    connections = [Connection(daemon.socket) for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda connection: Chain(connection, path), connections))
    assert len(MANY) <= read_by_helpers(daemon) - before < 1.5 * len(MANY)
    settles_at(daemon, len(MANY))
    for connection in connections:
        connection.close()


def test_a_load_that_stalls_does_not_hold_up_its_equal(own, tmp_path):
    seeds = range(1, 129)
    daemon, path = own("[compile]\nlookups = 4\n"), save(tmp_path / "a.msgpack", *seeds)
    with Connection(daemon.socket) as first, Connection(daemon.socket) as second:
        Chain(first, path).unload()
        read_by_helpers(daemon)
        (executor,) = children_of(daemon.process.pid)
        with ThreadPoolExecutor(1) as thread:
            stalled = thread.submit(Chain, first, path)
            while not (helpers := set(children_of(daemon.process.pid)) - {executor}):
                assert not stalled.done()
            (helper,) = helpers
            while bytes_read(helper) < 8 * LAYER_BYTES:
                continue
            with frozen(helper):
                Chain(second, path)
            stalled.result()
        settles_at(daemon, len(seeds))


def test_weights_outlast_a_connection_until_the_executor_has_heard(own):
    daemon = own()
    with Connection(daemon.socket) as staying:
        Chain(staying, (4, 2, 5)).unload()
        leaving = Connection(daemon.socket)
        Chain(leaving, (1, 2, 3))
        chain = Chain(staying, (4, 2, 5))
        with frozen(staying.call("status")["executor_pid"]):
            leaving.close()
            wait_until(lambda: held(staying) == 3)
            assert weights_in_memory(daemon.process.pid) == 5 * LAYER_BYTES
        settles_at(daemon, 3)
        chain.check(4, 2, 5)


def test_a_second_client_is_quick_where_the_cache_cannot_be_used(start_daemon, tmp_path):
    daemon, path = start_daemon(cache_dir="/dev/null/cache"), save(tmp_path / "a.msgpack", *MANY)
    with Connection(daemon.socket) as first, Connection(daemon.socket) as second:
        Chain(first, path)
        assert Chain(second, path).info["compiled"] == 0


@pytest.mark.parametrize("form", ["transposed", "repeated", "one element differs"])
def test_an_exporters_copy_of_a_tied_table_is_held_once(daemon, form):
    table = np.random.default_rng(0).standard_normal((1056, 1100), np.float32)
    head = table.copy()
    head[1050, 1090] += form == "one element differs"
    stored = head if form == "repeated" else head.T
    document = {
        "inputs": [{"name": "ids", "dtype": "int64", "shape": [3]}],
        "constants": [
            {"name": name, "dtype": "float32", "shape": array.shape, "data": array.tobytes()}
            for name, array in (("table", table), ("head", stored))
        ],
        "nodes": [
            {"op": "Gather", "inputs": ["table", "ids"], "outputs": ["x"]},
            {
                "op": "Gemm",
                "inputs": ["x", "head"],
                "outputs": ["y"],
                "attrs": {"transB": int(form == "repeated")},
            },
        ],
        "outputs": ["y"],
    }
    with Connection(daemon.socket) as connection:
        graph = LoadedGraph(connection, document)
        y = graph.run({"ids": [0, 1050, 7]})["y"]
    np.testing.assert_allclose(y, table[[0, 1050, 7]] @ head.T, atol=2e-3)
    assert graph.info["weight_bytes"] // table.nbytes == 1 + (form == "one element differs")
