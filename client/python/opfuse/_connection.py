"""The protocol: one connection to a daemon, and its channel."""

from __future__ import annotations

import array
import contextlib
import errno
import os
import select
import socket
import struct
from collections.abc import Iterable, Iterator
from typing import Any

import msgpack

from ._errors import BadRequest, DeviceLost, LimitExceeded, Unsupported, result_of

PROTOCOL_VERSION = 1
PACKET_BYTES = 65536
TOO_OLD = "the daemon is older than this package; upgrade it and restart it"

_LENGTH = struct.Struct(">I")
# The start of a map whose first entry is a 64-bit id, so that a run is made by joining bytes.
_RUN_START = struct.Struct(">5sQ")


def request_connection(stream: socket.socket) -> socket.socket | None:
    """A further connection to a private daemon, or None if that has gone.

    Request and reply take one system call each, and any reply serves any request. So Ctrl-C leaves
    `stream`, on which other sessions depend, fit for use.
    """
    body, fds = msgpack.packb({"id": 0, "method": "connect"}), array.array("i")
    try:
        stream.send(_LENGTH.pack(len(body)) + body, socket.MSG_NOSIGNAL)
        reply, extras, _, _ = stream.recvmsg(
            PACKET_BYTES, socket.CMSG_LEN(fds.itemsize), socket.MSG_CMSG_CLOEXEC
        )
    except ConnectionError:
        return None
    if not reply:
        return None
    for _, _, data in extras:
        fds.frombytes(data)
    if fds:
        return socket.socket(fileno=fds[0])
    (length,) = _LENGTH.unpack_from(reply)
    try:
        result_of(msgpack.unpackb(reply[_LENGTH.size :][:length]))
    except BadRequest:
        raise Unsupported(TOO_OLD) from None
    raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))  # so the kernel dropped it


def pack_run(graph: int, inputs: dict[str, Any], outputs: dict[str, Any]) -> bytes:
    """The entries of a run request that stay the same from one run to the next."""
    request = {"method": "run", "graph": graph, "inputs": inputs, "outputs": outputs}
    return bytes(msgpack.packb(request)[1:])


class Connection:
    """Carries one request at a time. Its handles end with it."""

    def __init__(self, stream: socket.socket) -> None:
        stream.setblocking(True)
        self._stream = stream
        self._channel: socket.socket | None = None
        self._last_id = 0
        self.is_open = True
        try:
            self.hello = self.call("hello", version=PROTOCOL_VERSION)
            if "file" not in self.hello["features"]:
                raise Unsupported(TOO_OLD)
        except BaseException:
            self.close()
            raise

    def call(self, method: str, fd: int | None = None, **parameters: Any) -> dict[str, Any]:
        self._last_id += 1
        return self._exchange(
            msgpack.packb({"id": self._last_id, "method": method, **parameters}), fd
        )

    @contextlib.contextmanager
    def attached(self, fds: Iterable[int], **parameters: Any) -> Iterator[list[int]]:
        """A handle for each descriptor, until the block ends."""
        handles: list[int] = []
        try:
            handles.extend(self.call("attach", fd, **parameters)["buffer"] for fd in fds)
            yield handles
        finally:
            while handles and self.is_open:
                self.call("detach", buffer=handles.pop())

    def run(self, entries: bytes, options: dict[str, Any]) -> dict[str, Any]:
        channel = self._channel or self._open_channel()
        self._last_id += 1
        start = b"%c\xa2id\xcf" % (0x85 + len(options))
        packet = _RUN_START.pack(start, self._last_id) + entries
        if options:
            packet += msgpack.packb(options)[1:]
        if len(packet) > PACKET_BYTES:
            return self._exchange(packet, None)
        try:
            channel.send(packet, socket.MSG_NOSIGNAL)
            # The reply to a run that was interrupted here may come first.
            while received := channel.recv(PACKET_BYTES):
                reply = msgpack.unpackb(received)
                if reply["id"] in (self._last_id, None):
                    return result_of(reply)
        except ConnectionError:
            pass
        channel.close()
        self._channel = None
        raise DeviceLost("the daemon or its device went away during the run")

    def has_hung_up(self) -> bool:
        poller = select.poll()
        if self.is_open:
            poller.register(self._stream, select.POLLIN)
        return not self.is_open or bool(poller.poll(0))

    def _open_channel(self) -> socket.socket:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs, contextlib.ExitStack() as on_failure:
            on_failure.enter_context(ours).setblocking(True)
            self.call("channel", theirs.fileno())
            on_failure.pop_all()
        self._channel = ours
        return ours

    def _exchange(self, body: bytes, fd: int | None) -> dict[str, Any]:
        limit = self.hello["limits"].get("frame_bytes") if self._last_id > 1 else None
        if limit and len(body) > limit:
            raise LimitExceeded(f"the request takes {len(body)} bytes, and the limit is {limit}")
        try:
            # A daemon that turns us away has said why, which is more use than a broken pipe.
            with contextlib.suppress(ConnectionError):
                self._send(body, fd)
            (length,) = _LENGTH.unpack(self._receive(_LENGTH.size))
            reply = msgpack.unpackb(self._receive(length))
        except BaseException:
            self.close()  # the stream may have stopped inside a frame
            raise
        return result_of(reply)

    def _send(self, body: bytes, fd: int | None) -> None:
        fds = [] if fd is None else [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [fd]))]
        self._stream.sendmsg([_LENGTH.pack(len(body))], fds, socket.MSG_NOSIGNAL)
        self._stream.sendall(body, socket.MSG_NOSIGNAL)

    def _receive(self, size: int) -> bytearray:
        data = bytearray()
        with contextlib.suppress(ConnectionError):
            while len(data) < size and (part := self._stream.recv(size - len(data))):
                data += part
        if len(data) < size:
            raise DeviceLost("the daemon closed the connection")
        return data

    def close(self) -> None:
        self.is_open = False
        self._stream.close()
        if self._channel:
            self._channel.close()
