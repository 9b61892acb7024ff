"""The protocol: one connection to a daemon, and its channels."""

from __future__ import annotations

import array
import collections
import contextlib
import errno
import itertools
import os
import select
import socket
import struct
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgpack

from ._errors import BadRequest, Busy, DeviceLost, LimitExceeded, Unsupported, result_of
from ._memory import LEAN_RUNS

PROTOCOL_VERSION = 1
PACKET_BYTES = 65536
TOO_OLD = "the daemon is older than this package; upgrade it and restart it"

_LENGTH = struct.Struct(">I")
# The start of a map whose first entry is a 64-bit id, so that a run is made by joining bytes.
_RUN_START = struct.Struct(">B4sQ")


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


def _poll(channel: socket.socket, microseconds: int) -> None:
    """Until it has a reply, or for so long. Each poll lets other threads have the interpreter."""
    poller, end = select.poll(), time.monotonic() + microseconds * 1e-6
    poller.register(channel, select.POLLIN)
    while not poller.poll(0) and time.monotonic() < end:
        os.sched_yield()


class RunRequest:
    """The part of a run's request that stays the same while its tensors do."""

    def __init__(self, graph: int, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> None:
        self.graph, self.inputs, self.outputs = graph, inputs, outputs
        request = {"method": "run", "graph": graph, "inputs": inputs, "outputs": outputs}
        self.entries: bytes = msgpack.packb(request)[1:]


class Handle:
    """A graph or a buffer on the daemon, which is released once nothing refers to this.

    So no thread can take it from under another. The release waits for the connection's next
    request, since the garbage collector may run in the middle of one.
    """

    def __init__(self, connection: Connection, result: Mapping[str, Any]) -> None:
        kind, method = ("graph", "unload") if "graph" in result else ("buffer", "detach")
        self.connection = connection
        self.number: int = result[kind]
        self._release = [{"method": method, kind: self.number}]

    def release(self) -> None:
        if self._release:
            self.connection.releases.append(self._release.pop())

    __del__ = release


class Connection:
    """Threads may share it, and none waits for another's reply. Its handles end with it."""

    def __init__(self, stream: socket.socket) -> None:
        stream.setblocking(True)
        self.is_open = True
        self.releases: collections.deque[dict[str, Any]] = collections.deque()
        self._stream = stream
        self._owner = os.getpid()
        self._ids = itertools.count(1)
        self._sending = threading.Lock()
        self._arrival = threading.Condition()
        self._is_receiving = False
        self._replies: dict[int, dict[str, Any]] = {}
        self._idle_channels: list[socket.socket] = []
        self._lean_runs = 0  # in a row, that ended with another channel idle
        self._poll_us = 0  # for the next run's reply, as the last one has advised
        self.limits: Mapping[str, int] = {}
        try:
            hello = self.call("hello", version=PROTOCOL_VERSION)
            if "sizes" not in hello["features"]:
                raise Unsupported(TOO_OLD)
        except BaseException:
            self.close()
            raise
        self.limits = hello["limits"]

    def call(self, method: str, fd: int | None = None, **parameters: Any) -> dict[str, Any]:
        self.release_dropped()
        return self._request({"method": method, **parameters}, fd)

    def release_dropped(self) -> None:
        with contextlib.suppress(IndexError):  # none is left
            while self.is_open:
                self._request(self.releases.popleft(), None)

    def attach(self, fd: int) -> Handle:
        return Handle(self, self.call("attach", fd))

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

    def run(self, request: RunRequest, options: Mapping[str, Any]) -> dict[str, Any]:
        """On a channel of its own, since a run that waits for a plan holds up those behind it."""
        if self.releases:
            self.release_dropped()
        number = next(self._ids)
        packet = _RUN_START.pack(0x85 + len(options), b"\xa2id\xcf", number) + request.entries
        if options:
            packet += msgpack.packb(options)[1:]
        channel = self._send_packet(packet) if len(packet) <= PACKET_BYTES else None
        if channel is None:
            return self._exchange(number, packet, None)
        received = b""
        try:
            if self._poll_us:
                _poll(channel, self._poll_us)
            received = channel.recv(PACKET_BYTES)
        except ConnectionError:
            pass
        finally:
            # After Ctrl-C, closing it drops the run. One that only a peak needed goes too.
            self._lean_runs = (self._lean_runs + 1) % (LEAN_RUNS + 1) if self._idle_channels else 0
            if received and self.is_open and self._lean_runs < LEAN_RUNS:
                self._idle_channels.append(channel)
            else:
                channel.close()
        if not received:
            raise DeviceLost("the daemon or its device went away during the run")
        result = result_of(msgpack.unpackb(received))
        self._poll_us = result.get("poll_us", 0)
        return result

    def _send_packet(self, packet: bytes) -> socket.socket | None:
        """The channel that took it, or None if there is none to be had."""
        while True:
            try:
                channel, is_new = self._idle_channels.pop(), False
            except IndexError:
                try:
                    channel, is_new = self._open_channel(), True
                except (LimitExceeded, Busy):
                    return None
            try:
                channel.send(packet, socket.MSG_NOSIGNAL)
            except ConnectionError:
                channel.close()
                if is_new:
                    raise DeviceLost("the daemon or its device went away") from None
            else:
                return channel

    def has_hung_up(self) -> bool:
        poller = select.poll()
        with contextlib.suppress(ValueError):  # it is closed
            poller.register(self._stream, select.POLLRDHUP)
        return not self.is_open or bool(poller.poll(0))

    def _open_channel(self) -> socket.socket:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs, contextlib.ExitStack() as on_failure:
            on_failure.enter_context(ours).setblocking(True)
            self.call("channel", theirs.fileno())
            on_failure.pop_all()
        return ours

    def _request(self, request: Mapping[str, Any], fd: int | None) -> dict[str, Any]:
        number = next(self._ids)
        return self._exchange(number, msgpack.packb({"id": number, **request}), fd)

    def _exchange(self, number: int, body: bytes, fd: int | None) -> dict[str, Any]:
        limit = self.limits.get("frame_bytes")
        if limit and len(body) > limit:
            raise LimitExceeded(f"the request takes {len(body)} bytes, and the limit is {limit}")
        try:
            # A daemon that turns us away has said why, which is more use than a broken pipe.
            with self._sending, contextlib.suppress(ConnectionError):
                self._send(body, fd)
            reply = self._await_reply(number)
        except BaseException as error:
            self.close()  # the stream may have stopped inside a frame
            if isinstance(error, OSError) and error.errno == errno.EBADF:
                raise DeviceLost("another thread has closed the connection") from None
            raise
        return result_of(reply)

    def _send(self, body: bytes, fd: int | None) -> None:
        fds = [] if fd is None else [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [fd]))]
        self._stream.sendmsg([_LENGTH.pack(len(body))], fds, socket.MSG_NOSIGNAL)
        self._stream.sendall(body, socket.MSG_NOSIGNAL)

    def _await_reply(self, number: int) -> dict[str, Any]:
        """One of the waiting threads receives for them all, until its own reply comes."""
        with self._arrival:
            self._arrival.wait_for(lambda: number in self._replies or not self._is_receiving)
            if number in self._replies:
                return self._replies.pop(number)
            self._is_receiving = True
        try:
            while True:
                (length,) = _LENGTH.unpack(self._receive(_LENGTH.size))
                reply: dict[str, Any] = msgpack.unpackb(self._receive(length))
                if reply["id"] in (number, None):
                    return reply
                with self._arrival:
                    self._replies[reply["id"]] = reply
                    self._arrival.notify_all()
        except BaseException:
            self.close()  # before another thread goes on from inside a frame
            raise
        finally:
            with self._arrival:
                self._is_receiving = False
                self._arrival.notify_all()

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
        if self._owner == os.getpid():
            with contextlib.suppress(OSError):
                self._stream.shutdown(socket.SHUT_RDWR)  # wakes a thread that is receiving
        self._stream.close()
        with contextlib.suppress(IndexError):  # none is left
            while True:
                self._idle_channels.pop().close()
