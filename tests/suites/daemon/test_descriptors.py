"""Nothing that a client sends can make the front or the executor wait to be rid of it."""

import contextlib
import fcntl
import os
import resource
import socket
import struct
from pathlib import Path

import pytest

from .rig import NOBODY, needs_root, refused
from .wire import Scaler, code_of, descriptors_of, frame, frozen, scaling, wait_until

STATUS = frame({"id": 0, "method": "status"})


@pytest.fixture
def lingerer():
    """A socket whose last close waits an hour for a peer that does not read."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        sender = socket.create_connection(server.getsockname())
        with sender, server.accept()[0]:
            sender.setblocking(False)
            with contextlib.suppress(BlockingIOError):
                while True:
                    sender.send(bytes(1 << 16))
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 3600))
            yield sender


def to_attach(client, fd):
    client.send("attach", [fd])


def as_a_channel(client, fd):
    client.send("channel", [fd])


def unasked(client, fd):
    client.send("status", [fd])


def last_of_many(client, fd):
    with open(os.devnull) as null:
        client.send("status", [null.fileno()] * 252 + [fd])


def with_half_a_frame(client, fd):
    socket.send_fds(client.socket, [STATUS[:6]], [fd])
    client.close()


def behind_a_broken_frame(client, fd):
    client.socket.sendall(b"\xff" * 4)
    socket.send_fds(client.socket, [STATUS], [fd])
    client.close()


def as_urgent_data(client, fd):
    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", fd))]
    client.socket.sendmsg([STATUS[:1]], rights, socket.MSG_OOB)
    client.socket.sendall(STATUS[1:])


def inside_a_socket(client, fd):
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with ours, theirs:
        socket.send_fds(ours, [b"-"], [fd])
        client.send("status", [theirs.fileno()])


@pytest.mark.parametrize(
    "send",
    [
        to_attach,
        as_a_channel,
        unasked,
        last_of_many,
        with_half_a_frame,
        behind_a_broken_frame,
        as_urgent_data,
        inside_a_socket,
    ],
)
def test_a_lingering_socket_does_not_hold_up_the_front(rig, client, lingerer, send):
    scaler, sender = Scaler(client), rig.client()
    sender.status()
    with frozen(rig.pid):
        send(sender, lingerer.fileno())
        lingerer.close()
    scaler.check()
    sender.close()
    wait_until(lambda: rig.status()["clients"] == 2)
    Scaler(client, 3).check()


def test_a_new_helper_is_not_left_to_close_a_lingering_socket(new_rig, mishaps, tmp_path, lingerer):
    rig = new_rig(env=mishaps)
    client = rig.client()
    client.status()
    (tmp_path / "busy").touch()
    with frozen(rig.pid):
        unasked(client, lingerer.fileno())
        lingerer.close()
        load = client.send("load", graph=scaling())
    client.result_of(load)
    (tmp_path / "busy").unlink()


@pytest.mark.parametrize("is_read", [True, False])
def test_a_lingering_socket_in_a_channel_does_not_hold_up_the_executor(
    rig, client, lingerer, is_read
):
    scaler, sender = Scaler(client), Scaler(rig.client())
    with sender.client.channel() as channel:
        with frozen(rig.executor()):
            number = channel.send("run", [lingerer.fileno()], **sender.request())
            lingerer.close()
            if not is_read:
                channel.close()
        if is_read:
            channel.result_of(number)
    wait_until(lambda: not rig.status()["channels"])
    scaler.check()


def test_descriptors_that_do_not_fit_are_left_in_the_socket(new_rig, lingerer):
    rig = new_rig()
    limit = len(descriptors_of(rig.pid)) + 60
    resource.prlimit(rig.pid, resource.RLIMIT_NOFILE, (limit, limit))
    sender = rig.client()
    sender.status()
    with frozen(rig.pid):
        last_of_many(sender, lingerer.fileno())
        lingerer.close()
    assert (code_of(sender.receive()), sender.receive()) == ("busy", None)
    Scaler(rig.client()).check()


@contextlib.contextmanager
def closes_blocked(folder, name):
    """Gives a function that counts the closes which have blocked."""
    (folder / "blocked").touch()
    (folder / "close").write_text(name)
    try:
        yield lambda: (folder / "blocked").stat().st_size
    finally:
        (folder / "close").unlink()


@pytest.mark.parametrize("name", ["tensors", "opfuse-frame", "opfuse-weights"])
def test_a_memfd_that_is_slow_to_free_holds_up_nobody(new_rig, mishaps, tmp_path, name):
    rig = new_rig(env=mishaps)
    scaler, client = Scaler(rig.client()), rig.client()
    loaded = client.call("load", graph=scaling(3))
    with closes_blocked(tmp_path, f"memfd:{name}") as blocked:
        with open(os.memfd_create("tensors", os.MFD_ALLOW_SEALING)) as file:
            with refused("bad_request", "F_SEAL_SHRINK"):
                client.call("attach", [file.fileno()])
            fcntl.fcntl(file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
            client.call("detach", buffer=client.call("attach", [file.fileno()])["buffer"])
        with refused("bad_request"):
            client.call("status", padding=bytes(1 << 17))
        client.call("unload", graph=loaded["graph"])
        wait_until(blocked)
        scaler.check()


def test_a_refused_frame_is_freed_as_it_arrives(new_rig):
    rig = new_rig("[connection]\nrequest_bytes = 4M\n")
    client = rig.client()
    whole = frame({"id": 1, "method": "load", "graph": bytes(16 << 20)})
    client.socket.sendall(whole[:-1])
    links = Path(f"/proc/{rig.pid}/fd").iterdir()
    spill = min(
        (link for link in links if "opfuse-frame" in os.path.realpath(link)),
        key=lambda link: int(link.name),
    )
    wait_until(lambda: spill.stat().st_blocks * 512 <= 2 << 20)
    client.socket.sendall(whole[-1:])
    assert code_of(client.receive()) == "limit_exceeded"


@needs_root
def test_a_user_whose_descriptors_never_close_may_send_no_more(new_rig, mishaps, tmp_path):
    rig = new_rig(env=mishaps)
    sender = rig.client(NOBODY)
    with open(tmp_path / "stuck", "w") as file, closes_blocked(tmp_path, file.name) as blocked:
        for _ in range(2):
            sender.call("status", [file.fileno()] * 128)
        wait_until(lambda: blocked() == 256)
        sender.status()
        sender.send("status", [file.fileno()])
        assert (code_of(sender.receive()), sender.receive()) == ("busy", None)
        Scaler(rig.client()).check()
        assert blocked() == 256
    wait_until(lambda: len(os.listdir(f"/proc/{rig.pid}/task")) < 4)
    Scaler(rig.client(NOBODY)).check()
