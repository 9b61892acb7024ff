"""Further connections to a private daemon."""

import os
import socket
import subprocess

import msgpack
from tools.support.daemon import BUILD

from .wire import PATIENCE_SECONDS, Client, code_of, wait_until


def connect(client):
    client.send("connect")
    reply, (fd,), _, _ = socket.recv_fds(client.socket, 4096, 1)
    assert msgpack.unpackb(reply[4:])["result"] == {}
    return Client(socket.socket(fileno=fd))


def test_they_stand_alone_within_the_limit_and_end_with_the_first(tmp_path):
    (tmp_path / "config").write_text("[user]\nconnections = 3\n")
    ours, theirs = socket.socketpair()
    with theirs:
        command = [BUILD / "opfused", "--connection-fd", str(theirs.fileno())]
        command += ["--cache-dir", tmp_path, "--config", tmp_path / "config"]
        process = subprocess.Popen(command, pass_fds=[theirs.fileno()])
    with Client(ours) as first, connect(first) as second, connect(second) as third:
        assert [one["pid"] for one in third.status()["connections"]] == [os.getpid()] * 3
        assert code_of(first.reply_to(first.send("connect"))) == "busy"
        handle, _ = second.attach(4096)
        assert code_of(third.reply_to(third.send("detach", buffer=handle))) == "bad_request"
        second.close()
        wait_until(lambda: third.status()["buffers"] == 0)
        first.close()
        assert process.wait(PATIENCE_SECONDS) == 0
        assert third.receive() is None


def test_a_daemon_with_a_socket_gives_none(daemon):
    with Client.to(daemon.socket) as client:
        assert code_of(client.reply_to(client.send("connect"))) == "bad_request"
