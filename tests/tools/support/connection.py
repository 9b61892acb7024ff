"""A bare client of the protocol, which depends on none of the project's own clients."""

import ctypes
import fcntl
import mmap
import os
import socket
import struct

import msgpack
import numpy as np

MFD_CLOEXEC_AND_SEALING = 3
F_ADD_SEALS, F_SEAL_SHRINK = 1033, 2
MAX_PACKET = 1 << 20


class Refused(Exception):
    """An error reply."""

    def __init__(self, error):
        super().__init__(f"{error['code']}: {error['message']}")
        self.code, self.error = error["code"], error


def result_of(packed):
    reply = msgpack.unpackb(packed)
    if "error" in reply:
        raise Refused(reply["error"])
    return reply.get("result")


def sealed_memfd(size):
    fd = ctypes.CDLL(None).memfd_create(b"tensor", MFD_CLOEXEC_AND_SEALING)
    os.ftruncate(fd, size)
    fcntl.fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK)
    return fd


class Connection:
    def __init__(self, path, timeout=None):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(timeout)
        self.socket.connect(str(path))
        self.reader = self.socket.makefile("rb")

    def call(self, method, fd=None, **parameters):
        body = msgpack.packb({"id": 1, "method": method, **parameters})
        socket.send_fds(self.socket, [struct.pack(">I", len(body))], [] if fd is None else [fd])
        self.socket.sendall(body)
        (length,) = struct.unpack(">I", self.reader.read(4))
        return result_of(self.reader.read(length))

    def tensor(self, dtype, shape):
        """A shared array, and its place as `run` names it."""
        count = int(np.prod(shape, dtype=np.int64))
        size = (count * np.dtype(dtype).itemsize // mmap.PAGESIZE + 1) * mmap.PAGESIZE
        fd = sealed_memfd(size)
        try:
            array = np.frombuffer(mmap.mmap(fd, size), dtype, count).reshape(shape)
            return array, {"buffer": self.call("attach", fd)["buffer"], "offset": 0}
        finally:
            os.close(fd)

    def channel(self):
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            self.call("channel", theirs.fileno())
        return ours

    def close(self):
        self.reader.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class LoadedGraph:
    """A document, or a file by its path, with a shared array for each input and output."""

    def __init__(self, connection, document, **options):
        self.connection = connection
        if isinstance(document, dict):
            self.info = connection.call("load", graph=document, **options)
        else:
            with open(document, "rb") as file:
                self.info = connection.call("load", file.fileno(), file=str(document), **options)
        self.request = {"graph": self.info["graph"]}
        self.inputs, self.outputs = self._bind("inputs"), self._bind("outputs")

    def _bind(self, side):
        arrays, self.request[side] = {}, {}
        for port in self.info[side]:
            arrays[port["name"]] = self._place(side, port, port["shape"])
        return arrays

    def _place(self, side, port, shape):
        shape = [extent if isinstance(extent, int) and extent > 0 else 0 for extent in shape]
        array, place = self.connection.tensor(port["dtype"], shape)
        sizes = {"shape": shape} if side == "inputs" else {"bytes": array.nbytes}
        self.request[side][port["name"]] = place if "bytes" in port else place | sizes
        return array

    def run(self, feeds):
        """Open ports get new arrays as their shapes change."""
        for port in self.info["inputs"]:
            name = port["name"]
            if "bytes" not in port and self.inputs[name].shape != np.shape(feeds[name]):
                self.inputs[name] = self._place("inputs", port, np.shape(feeds[name]))
            self.inputs[name][...] = feeds[name]
        try:
            shapes = self.connection.call("run", **self.request).get("shapes", {})
        except Refused as refusal:
            if refusal.code != "too_small":
                raise
            for port in self.info["outputs"]:
                shape = refusal.error["shapes"][port["name"]]
                self.outputs[port["name"]] = self._place("outputs", port, shape)
            shapes = self.connection.call("run", **self.request)["shapes"]
        return {name: _shaped(y, shapes.get(name, y.shape)) for name, y in self.outputs.items()}


def _shaped(room, shape):
    return room.reshape(-1)[: int(np.prod(shape, dtype=np.int64))].reshape(shape).copy()
