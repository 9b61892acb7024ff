"""Past a limit comes a quick refusal that names it, and the connection goes on."""

import contextlib
import os
import resource
import struct

import pytest
from tools.support.connection import Refused, sealed_memfd

from .conftest import running_rig
from .rig import NOBODY, needs_root, refused
from .wire import Scaler, code_of, descriptors_of, frame, frozen, scaling, wait_until

TIGHT = """
[request]
nodes = 4
nesting = 8
tensor_bytes = 1M
[connection]
handles = 4
channels = 2
buffer_bytes = 1M
device_bytes = 64K
queued_runs = 4
queued_loads = 2
request_bytes = 3M
unread_bytes = 16K
[user]
connections = 4
handles = 6
"""


@pytest.fixture(scope="module")
def tight_rig(shared_rig):
    with running_rig("--seed-cache", shared_rig.daemon.cache_dir / "cache.db", config=TIGHT) as rig:
        yield rig


@pytest.fixture
def rig(tight_rig):
    yield tight_rig
    tight_rig.check_nothing_is_left()


def test_hello_tells_the_tightest_limits(client):
    limits = client.call("hello")["limits"]
    assert [limits[key] for key in ("handles", "connections", "nodes")] == [4, 4, 4]


def test_handles_are_limited_for_a_connection_and_for_its_user(rig, client):
    handles = [client.attach(4096)[0] for _ in range(4)]
    with refused("limit_exceeded", "[connection] handles = 4"):
        client.call("load", graph=scaling())
    second = rig.client()
    Scaler(second)
    with refused("limit_exceeded", "[user] handles = 6"):
        second.attach(4096)
    client.call("detach", buffer=handles[0])
    second.attach(4096)


def test_a_sparse_memfd_counts_at_its_full_size(client):
    with open(sealed_memfd(1 << 40)) as file, refused("limit_exceeded", "buffer_bytes"):
        client.call("attach", [file.fileno()])


def test_channels_are_limited(client):
    with client.channel(), client.channel(), refused("limit_exceeded", "channels"):
        client.channel()


def test_a_graph_is_limited_before_anything_is_compiled(rig, client):
    many = scaling()
    many["nodes"] += [{"op": "Relu", "inputs": ["x"], "outputs": [f"r{n}"]} for n in range(4)]
    for graph in (many, scaling(size=1 << 13), scaling(size=1 << 19)):
        with refused("limit_exceeded"):
            client.call("load", graph=graph)
    assert not rig.driver.calls("build")


@pytest.mark.parametrize("padding", [0, 1 << 17])
def test_nesting_is_limited(client, padding):
    with refused("limit_exceeded", "nested"):
        client.call("load", graph=[bytes(padding), [[[[[[[[1]]]]]]]]])


def test_an_overlong_request_is_skipped(client):
    with refused("limit_exceeded", "request_bytes"):
        client.call("load", graph=bytes(8 << 20))
    with refused("limit_exceeded", "beside its graph"):
        client.call("load", graph={}, shapes=bytes(2 << 20))
    Scaler(client).check()


@pytest.mark.parametrize("by_channel", [False, True])
def test_runs_past_the_queue_are_busy(rig, client, by_channel):
    scaler = Scaler(client)
    with client.channel() as channel:
        over = channel if by_channel else client
        with frozen(rig.executor()):
            sent = [scaler.send(over=over) for _ in range(6)]
            client.status()
        assert [code_of(over.reply_to(number)) for number in sent] == ["ok"] * 4 + ["busy"] * 2
        scaler.check(over)


def test_loads_past_the_queue_are_busy(rig, client):
    with frozen(rig.pid):
        sent = [client.send("load", graph=scaling()) for _ in range(3)]
    assert [code_of(client.reply_to(number)) for number in sent] == ["ok", "ok", "busy"]


def test_connections_past_the_limit_are_told_so(rig):
    admitted = [rig.client() for _ in range(3)]
    with refused("busy", "[user] connections = 4"):
        rig.client().call("hello")
    silent = [rig.client() for _ in range(20)]
    assert code_of(silent[0].receive()) == "busy"
    admitted[0].close()
    wait_until(lambda: rig.status()["clients"] == 3)
    silent[-1].call("hello")


@needs_root
def test_one_user_at_the_limit_leaves_room_for_another(rig):
    for _ in range(3):
        rig.client().call("hello")
    Scaler(rig.client(NOBODY)).check()


def test_half_a_frame_holds_up_nobody(rig, client):
    rig.client().socket.sendall(b"\x00\x00")
    rig.client().socket.sendall(struct.pack(">I", 1 << 30) + b"\x81")
    Scaler(client).check()


def fill(peer, packet):
    """Sends without reading until the daemon has stopped listening. Returns how many went."""
    patience = peer.socket.gettimeout()
    peer.socket.settimeout(0.2)
    count = 0
    with contextlib.suppress(TimeoutError):
        while count < 200000:
            peer.socket.send(packet)
            count += 1
    peer.socket.settimeout(patience)
    assert count < 200000
    return count


@pytest.mark.parametrize("by_channel", [False, True])
def test_a_client_that_never_reads_holds_up_nobody_and_loses_no_reply(rig, client, by_channel):
    deaf = rig.client()
    with deaf.channel() as channel:
        peer = channel if by_channel else deaf
        count = fill(peer, frame({"id": 1, "method": "status"})[4 if by_channel else 0 :])
        Scaler(client).check()
        assert all(peer.receive()["id"] == 1 for _ in range(count))


def test_running_out_of_descriptors_is_busy_and_passes(new_rig):
    rig = new_rig()
    scaler = Scaler(rig.client())
    limit = len(descriptors_of(rig.pid)) + 40
    resource.prlimit(rig.pid, resource.RLIMIT_NOFILE, (limit, limit))
    hog = rig.client()
    with refused("busy", "descriptors"):
        for _ in range(limit):
            hog.attach(4096)
    with refused("busy", "descriptors"):
        hog.call("load", graph=scaling())
    crowd = [rig.client() for _ in range(2 * limit)]
    with pytest.raises(Refused, match="descriptors"):
        crowd[-1].call("hello")
    os.kill(rig.executor(), 9)
    scaler.check()
    for client in [hog, *crowd]:
        client.close()
    wait_until(lambda: rig.status()["clients"] == 2)
    Scaler(rig.client()).check()


def test_a_compile_is_limited_in_time(new_rig):
    rig = new_rig("[compile]\nseconds = 1\n")
    rig.driver.fault("build", "hang")
    with refused("limit_exceeded", "[compile] seconds = 1"):
        rig.client().call("load", graph=scaling(size=601))


def test_a_compile_is_limited_in_memory(new_rig):
    client = new_rig("[compile]\nmemory_bytes = 16M\n").client()
    with refused("limit_exceeded", "memory"):
        client.call("load", graph=scaling(size=1 << 20, data=[1] * (1 << 20)))
    Scaler(client).check()
