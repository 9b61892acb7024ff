"""A client that can pipeline and misbehave, and the small graph that the daemon's tests use."""

import contextlib
import itertools
import mmap
import os
import random
import signal
import socket
import struct
import time
from pathlib import Path

import msgpack
import numpy as np
from tools.support.connection import MAX_PACKET, Refused, sealed_memfd

PATIENCE_SECONDS = 120
SIZE = 16
HOLDINGS = ["graphs", "buffers", "channels", "device_bytes", "buffer_bytes", "queued_runs"]
HOLDINGS += ["queued_loads", "weight_bytes"]


def frame(message):
    body = message if isinstance(message, bytes) else msgpack.packb(message)
    return struct.pack(">I", len(body)) + body


def code_of(reply):
    return reply["error"]["code"] if "error" in reply else "ok"


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(0.005)


def process_state(pid):
    """One letter, as ps shows it; "" once the process has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return ""


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def descriptors_of(pid):
    targets = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            targets.append(os.readlink(link))
    return targets


@contextlib.contextmanager
def frozen(pid):
    """Stops a process, so that what is sent meanwhile reaches it all at once."""
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: process_state(pid) == "T")
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def acting_as(uid):
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)


class Peer:
    """What a connection and a channel share."""

    def __init__(self, connected):
        self.socket = connected
        self.socket.settimeout(PATIENCE_SECONDS)
        self.ids = itertools.count(1)
        self.early = {}

    def send(self, method, fds=(), **parameters):
        """Returns the request's id."""
        number = next(self.ids)
        self.write(msgpack.packb({"id": number, "method": method, **parameters}), fds)
        return number

    def reply_to(self, number):
        while number not in self.early:
            reply = self.receive()
            if reply is None:
                raise ConnectionError("the daemon closed the socket")
            self.early[reply["id"]] = reply
        return self.early.pop(number)

    def result_of(self, number):
        reply = self.reply_to(number)
        if "error" in reply:
            raise Refused(reply["error"])
        return reply["result"]

    def call(self, method, fds=(), **parameters):
        return self.result_of(self.send(method, fds, **parameters))

    def close(self):
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Channel(Peer):
    def write(self, body, fds=()):
        socket.send_fds(self.socket, [body], fds)

    def receive(self):
        """The next reply, or None at the end."""
        with contextlib.suppress(ConnectionResetError):
            packet = self.socket.recv(MAX_PACKET)
            return msgpack.unpackb(packet) if packet else None


class Client(Peer):
    @classmethod
    def to(cls, path, uid=None):
        connected = socket.socket(socket.AF_UNIX)
        with contextlib.nullcontext() if uid is None else acting_as(uid):
            connected.connect(path)
        return cls(connected)

    def write(self, body, fds=()):
        framed = frame(body)
        if rest := memoryview(framed)[socket.send_fds(self.socket, [framed], fds) :]:
            self.socket.sendall(rest)

    def read(self, size):
        data = b""
        with contextlib.suppress(ConnectionResetError):
            while len(data) < size and (more := self.socket.recv(size - len(data))):
                data += more
        return data

    def receive(self):
        """The next reply, or None at the end."""
        header = self.read(4)
        return msgpack.unpackb(self.read(*struct.unpack(">I", header))) if header else None

    def status(self):
        return self.call("status")

    def attach(self, size):
        """Returns the handle, and the memory as floats."""
        fd = sealed_memfd(size)
        try:
            handle = self.call("attach", [fd])["buffer"]
            return handle, np.frombuffer(mmap.mmap(fd, size), np.float32)
        finally:
            os.close(fd)

    def channel(self):
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs, contextlib.ExitStack() as on_failure:
            on_failure.enter_context(ours)
            self.call("channel", [theirs.fileno()])
            on_failure.pop_all()
        return Channel(ours)


def scaling(factor=2.0, size=SIZE, **weights):
    """The graph y = x * w. Each size has a kernel of its own."""
    weights = weights or {"data": np.full(size, factor, np.float32).tobytes()}
    return {
        "inputs": [{"name": "x", "dtype": "float32", "shape": [size]}],
        "constants": [{"name": "w", "dtype": "float32", "shape": [size], **weights}],
        "nodes": [{"op": "Mul", "inputs": ["x", "w"], "outputs": ["y"]}],
        "outputs": ["y"],
    }


class Scaler:
    """A loaded `scaling` graph, and a buffer with numbered places for its tensors."""

    PLACES = 8

    def __init__(self, client, factor=2.0, size=SIZE, loaded=None, **options):
        self.client, self.factor, self.size = client, factor, size
        self.loaded = loaded or client.call("load", graph=scaling(factor, size), **options)
        self.graph = self.loaded["graph"]
        self.stride = -(-size * 4 // mmap.PAGESIZE) * mmap.PAGESIZE
        self.buffer, memory = client.attach(self.PLACES * self.stride)
        self.places = memory.reshape(self.PLACES, -1)[:, :size]

    def request(self, source=0, target=1, **options):
        return {
            "graph": self.graph,
            "inputs": {"x": {"buffer": self.buffer, "offset": source * self.stride}},
            "outputs": {"y": {"buffer": self.buffer, "offset": target * self.stride}},
            **options,
        }

    def send(self, source=0, target=1, over=None, **options):
        return (over or self.client).send("run", **self.request(source, target, **options))

    def check(self, over=None, **options):
        """Runs it on new values, checks the answer, and returns the result."""
        self.places[0] = np.arange(self.size) + random.randrange(1, 100000)
        self.places[1] = np.nan
        result = (over or self.client).result_of(self.send(over=over, **options))
        assert np.array_equal(self.places[1], self.places[0] * np.float32(self.factor))
        return result
