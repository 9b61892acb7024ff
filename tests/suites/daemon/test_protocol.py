"""Each method, as docs/protocol.md describes it."""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import tempfile

import msgpack
import numpy as np
import pytest
from tools.support.connection import F_ADD_SEALS, sealed_memfd
from tools.support.daemon import ROOT

from .rig import refused
from .wire import PATIENCE_SECONDS, SIZE, Scaler, code_of, frame, frozen, scaling

F_SEAL_WRITE = 8


def test_hello_describes_the_daemon(client):
    hello = client.call("hello", version=1)
    assert hello["version"] == 1
    assert {"channel", "explain", "profile"} <= set(hello["features"])
    assert hello["device"] and len(hello["target"]) == 64
    assert hello["limits"]["frame_bytes"] == 1 << 30
    with refused("unsupported", "version 1"):
        client.call("hello", version=2)


def test_load_describes_the_graph(client):
    loaded = client.call("load", graph=scaling(), cache_only=True)
    port = {"dtype": "float32", "shape": [SIZE], "bytes": SIZE * 4}
    assert loaded["inputs"] == [{"name": "x", **port}]
    assert loaded["outputs"] == [{"name": "y", **port}]
    assert [loaded[key] for key in ("cache", "kernels", "launches", "compiled")] == ["hit", 1, 1, 0]


def test_two_sets_of_weights_share_a_hash_and_keep_their_answers(client):
    first, second = Scaler(client, 2), Scaler(client, 3)
    assert first.loaded["hash"] == second.loaded["hash"]
    assert first.check()["run_us"] > 0
    second.check()


def test_cache_only_refuses_a_miss(client):
    with refused("not_cached"):
        client.call("load", graph=scaling(size=999), cache_only=True)


def test_needs_constant_lists_the_inputs(client):
    graph = scaling()
    graph["inputs"].append({"name": "to", "dtype": "int64", "shape": [2]})
    graph["nodes"] = [{"op": "Unsqueeze", "inputs": ["x", "to"], "outputs": ["y"]}]
    with refused("needs_constant") as caught:
        client.call("load", graph=graph)
    assert caught.value.error["inputs"] == ["to"]


def test_shapes_are_read_beside_a_long_graph(client):
    graph = scaling()
    graph["inputs"][0]["shape"] = ["n"]
    unused = {"name": "unused", "dtype": "uint8", "shape": [1 << 21], "data": bytes(1 << 21)}
    graph["constants"].append(unused)
    Scaler(client, loaded=client.call("load", graph=graph, shapes={"x": [SIZE]})).check()
    with refused("bad_request", "colour"):
        client.call("load", graph=graph, colour="red")


def test_a_buffer_of_constants_outlasts_its_detach_for_an_earlier_load(client):
    handle, weights = client.attach(4096)
    weights[:] = 5
    graph = scaling(buffer=handle, offset=0)
    earlier = client.send("load", graph=graph)
    client.send("detach", buffer=handle)
    later = client.send("load", graph=graph)
    scaler = Scaler(client, 5, loaded=client.result_of(earlier))
    assert code_of(client.reply_to(later)) != "ok"
    weights[:] = 0
    scaler.check()


def test_explain_needs_no_such_device(client):
    source = client.call("explain", graph=scaling(), format="source", target="mali-g610")["text"]
    assert "kernel" in source
    with refused("bad_request", "mali-g610"):
        client.call("explain", graph=scaling(), target="abacus")


def test_profile_times_each_launch(client):
    (launch,) = Scaler(client).check(profile=True)["launches"]
    assert set(launch) == {"name", "label", "start_us", "time_us", "flops", "bytes"}
    assert launch["time_us"] > 0


@pytest.mark.parametrize("by_channel", [False, True])
def test_pipelined_runs_see_the_outputs_before_them(client, by_channel):
    scaler = Scaler(client)
    scaler.places[0] = 1
    with client.channel() as channel:
        over = channel if by_channel else client
        sent = [scaler.send(step % 2, 1 - step % 2, over) for step in range(40)]
        assert [over.receive()["id"] for _ in sent] == sent
    assert np.all(scaler.places[0] == 2.0**40)


def test_detach_and_unload_wait_for_earlier_runs(rig, client):
    scaler = Scaler(client)
    scaler.places[0] = 1
    with frozen(rig.executor()):
        sent = [scaler.send(priority="low"), scaler.send(1, 2, priority="low")]
        sent.append(client.send("detach", buffer=scaler.buffer))
        sent.append(client.send("unload", graph=scaler.graph))
        too_late = scaler.send()
        client.status()
    replies = [client.receive() for _ in range(5)]
    assert [reply["id"] for reply in replies if "result" in reply] == sent
    assert [reply["id"] for reply in replies if "error" in reply] == [too_late]
    assert np.all(scaler.places[2] == 4)


@pytest.mark.parametrize(("method", "key"), [("detach", "buffer"), ("unload", "graph")])
def test_detach_and_unload_wait_for_a_channels_earlier_runs(rig, client, method, key):
    scaler = Scaler(client, -1)
    scaler.places[0] = 1
    with client.channel() as channel:
        with frozen(rig.executor()):
            # With a timeout, Python would not send once the socket is a quarter full.
            channel.socket.setblocking(False)
            sent = [scaler.send(step % 2, 1 - step % 2, channel) for step in range(99)]
            sent.append(scaler.send(1, 2, channel))
            channel.socket.settimeout(PATIENCE_SECONDS)
            closing = client.send(method, **{key: getattr(scaler, key)})
            client.status()
        client.result_of(closing)
        assert np.all(scaler.places[2] == 1)
        assert {code_of(channel.reply_to(number)) for number in sent} == {"ok"}


def test_an_empty_packet_leaves_the_channel_working(client):
    scaler = Scaler(client)
    with client.channel() as channel:
        channel.write(b"")
        assert code_of(channel.reply_to(None)) == "bad_request"
        scaler.check(channel)
        channel.socket.shutdown(socket.SHUT_WR)
        assert channel.receive() is None


def test_handles_belong_to_one_connection_and_are_not_reused(rig, client):
    scaler = Scaler(client)
    with refused("bad_request", "no graph"):
        rig.client().call("run", **scaler.request())
    client.call("detach", buffer=scaler.buffer)
    assert client.attach(4096)[0] not in (scaler.buffer, scaler.graph)
    with refused("bad_request", "no buffer"):
        client.call("detach", buffer=scaler.buffer)


def test_any_multiple_of_the_element_size_is_an_offset(client):
    graph = client.call("load", graph=scaling())["graph"]
    handle, memory = client.attach(4096)
    memory[:] = np.arange(1024)
    expected = memory.copy()
    expected[1 + SIZE : 1 + 2 * SIZE] = memory[1 : 1 + SIZE] * 2
    x, y = ({"buffer": handle, "offset": 4 + at} for at in (0, SIZE * 4))
    client.call("run", graph=graph, inputs={"x": x}, outputs={"y": y})
    assert np.array_equal(memory, expected)


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"offset": 2}, "multiple"),
        ({"offset": -4}, "outside"),
        ({"offset": 2**63 - 4}, "outside"),
        ({"offset": 2**63}, "64-bit"),
        ({"offset": 4}, "overlaps"),
        ({"buffer": 999}, "no buffer 999"),
        ({"strides": [1]}, "strides"),
    ],
)
def test_a_misplaced_tensor_is_refused_by_name(client, change, text):
    scaler = Scaler(client)
    request = scaler.request()
    request["outputs"]["y"].update(change)
    with refused("bad_request", text) as caught:
        client.call("run", **request)
    assert '"y"' in str(caught.value)
    scaler.check()


def test_a_faulty_run_is_refused_on_the_socket_and_on_a_channel(client):
    scaler = Scaler(client)
    faults = [
        ({"inputs": {}}, '"x" is missing'),
        ({"outputs": {"z": {}}}, '"z"'),
        ({"priority": "urgent"}, "urgent"),
        ({"deadline_ms": float("nan")}, "deadline_ms"),
        ({"graph": "one"}, "graph"),
        ({"fence": 3}, "fence"),
        ({"fence": [msgpack.ExtType(1, bytes(size)) for size in (0, 1, 3, 16, 300)]}, "fence"),
    ]
    with client.channel() as channel:
        for over in (client, channel):
            for change, text in faults:
                with refused("bad_request", text):
                    over.call("run", **scaler.request(**change))
            scaler.check(over)
        with refused("bad_request", "only"):
            channel.call("status")
        with refused("limit_exceeded", "packet"):
            channel.call("run", padding=bytes(70000))
    scaler.check()


def test_one_memfd_attached_twice_still_overlaps_itself(client):
    graph = client.call("load", graph=scaling())["graph"]
    with open(sealed_memfd(4096)) as file:
        x, y = ({"buffer": client.call("attach", [file.fileno()])["buffer"]} for _ in range(2))
    with refused("bad_request", "overlaps"):
        client.call("run", graph=graph, inputs={"x": x}, outputs={"y": y})


def test_a_frozen_memfd_is_an_input_only(client):
    scaler = Scaler(client)
    with open(sealed_memfd(4096)) as file:
        os.pwrite(file.fileno(), np.full(SIZE, 7, np.float32).tobytes(), 0)
        fcntl.fcntl(file, F_ADD_SEALS, F_SEAL_WRITE)
        place = {"buffer": client.call("attach", [file.fileno()])["buffer"]}
    client.call("run", **scaler.request(inputs={"x": place}))
    assert np.all(scaler.places[1] == 14)
    with refused("bad_request", "sealed"):
        client.call("run", **scaler.request(outputs={"y": place}))


def test_only_the_right_descriptor_is_taken(client):
    with (
        tempfile.TemporaryFile() as disk,
        open(os.memfd_create("unsealed")) as unsealed,
        open(sealed_memfd(4096)) as sealed,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as unconnected,
    ):
        for files in ([], [disk], [unsealed], [unconnected], [sealed] * 2, [sealed] * 70):
            for method in ("attach", "channel"):
                with refused("bad_request"):
                    client.call(method, [file.fileno() for file in files])
        client.call("status", [sealed.fileno()])


@pytest.mark.parametrize(
    ("body", "number", "text"),
    [
        (b"", None, "cut short"),
        (b"\x01", None, "map"),
        (b"\x81\xa1a\xdd\xff\xff\xff\xff", None, "count"),
        (b"\x82\xa2id\x05\xa1\xff\x01", 5, "UTF-8"),
        (b"\x83\xa2id\x05\xa1a\x01\xa1a\x02", 5, "duplicate"),
        (msgpack.packb({"id": 5, "method": "status"}) + b"\x00", 5, "follow"),
        (msgpack.packb({"id": 5, "method": "load", "graph": bytes(3 << 20)})[:-1], 5, "cut short"),
        (msgpack.packb({"method": "status"}), None, '"id"'),
        (msgpack.packb({"id": 2**64 - 1}), 2**64 - 1, '"method"'),
        (msgpack.packb({"id": -5, "method": "dance"}), -5, "dance"),
        (msgpack.packb({"id": 5, "method": "status", "deep": True}), 5, "deep"),
        (msgpack.packb({"id": 5, "method": "load"}), 5, "graph"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_leaves_the_connection_working(client, body, number, text):
    client.write(body)
    reply = client.receive()
    assert (reply["id"], code_of(reply)) == (number, "bad_request")
    assert text in reply["error"]["message"]
    client.status()


def test_a_frame_may_come_a_byte_at_a_time(rig, client):
    for byte in frame({"id": 9, "method": "hello"}):
        client.socket.send(bytes([byte]))
        rig.status()
    assert client.result_of(9)["version"] == 1


def test_an_overlong_frame_ends_the_connection_with_a_reason(client):
    client.socket.sendall(struct.pack(">I", 0xFFFFFFFF))
    assert code_of(client.receive()) == "limit_exceeded"
    assert client.receive() is None


def test_a_client_that_has_finished_sending_gets_its_replies(client):
    number = client.send("load", graph=scaling())
    client.socket.shutdown(socket.SHUT_WR)
    assert client.result_of(number)["kernels"] == 1
    assert client.receive() is None


def test_a_channel_ends_with_its_connection(client):
    with client.channel() as channel:
        client.close()
        assert channel.receive() is None


def test_the_manuals_client_works_as_printed(rig):
    page = (ROOT / "docs/protocol.md").read_text()
    program = page.split("```python")[1].split("```")[0]
    env = {**os.environ, "OPFUSE_SOCKET": rig.daemon.socket}
    printed = subprocess.check_output([sys.executable, "-c", program], env=env, text=True)
    assert printed == "(0.0, 2.0, 0.0)\n"
