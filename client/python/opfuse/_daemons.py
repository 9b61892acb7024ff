"""Chooses a daemon and connects to it. A process's sessions share their private daemons."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import subprocess
import threading
import time
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ._connection import request_connection
from ._errors import BadRequest, DeviceLost, PermissionDenied

SYSTEM_SOCKET = "/run/opfuse/opfuse.sock"
EXIT_SECONDS = 30


@dataclass(frozen=True)
class Address:
    """A daemon's socket, or else the settings of a private daemon."""

    socket: str | None
    cache_dir: str = ""
    device: str | None = None
    is_shared: bool = True

    @classmethod
    def choose(
        cls, path: str | None, private: bool | None, cache_dir: str | None, device: str | None
    ) -> Address:
        """Follows the command's rules; arguments come before the environment."""
        wants_own = private or cache_dir is not None or device is not None
        if wants_own and (path is not None or private is False):
            raise BadRequest("private, cache_dir and device need a private daemon, not a socket")
        if not wants_own:
            path = path or os.environ.get("OPFUSE_SOCKET")
        cache_dir = cache_dir or os.environ.get("OPFUSE_CACHE_DIR")
        device = device or os.environ.get("OPFUSE_DEVICE")
        if path or private is False:
            return cls(os.path.abspath(path or SYSTEM_SOCKET))
        if not (wants_own or cache_dir or device or _is_absent(SYSTEM_SOCKET)):
            return cls(SYSTEM_SOCKET)
        return cls(None, os.path.abspath(cache_dir or _user_cache_dir()), device, not private)


def _user_cache_dir() -> Path:
    """The XDG specification has a relative path ignored."""
    caches = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (caches if caches.is_absolute() else Path.home() / ".cache") / "opfuse"


def _is_absent(path: str) -> bool:
    """A path that this user may not look at is not absent: connecting to it says what to do."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _connect(path: str, patience: float) -> socket.socket:
    deadline = time.monotonic() + patience
    while True:
        stream = socket.socket(socket.AF_UNIX)
        stream.setblocking(True)
        try:
            stream.connect(path)
        except OSError as error:
            stream.close()
            if isinstance(error, PermissionError):
                raise PermissionDenied(
                    f"this user may not connect to {path}; join the socket's group (usually "
                    "opfuse) and log in again, or pass private=True"
                ) from None
            if time.monotonic() >= deadline:
                raise DeviceLost(
                    f"no daemon answers at {path} ({error.strerror or error}); start it, "
                    "or pass private=True"
                ) from None
            time.sleep(0.02)
        else:
            return stream


class ListeningDaemon(NamedTuple):
    path: str

    def connect(self, patience: float) -> socket.socket:
        return _connect(self.path, patience)

    def leave(self) -> None:
        """It goes on without us."""


def _find_program(name: str) -> str | None:
    """Looks on PATH, then beside the file that `opfuse` on PATH links to."""
    command = shutil.which("opfuse")
    return shutil.which(name) or (
        shutil.which(name, path=Path(command).resolve().parent) if command else None
    )


class _Process:
    """An opfused, which ends when `lifeline` closes. That connection only asks for others."""

    def __init__(self, address: Address) -> None:
        program = _find_program("opfused")
        if not program:
            raise DeviceLost("cannot start a daemon: opfused is not on PATH; install opfuse")
        self.lifeline, theirs = socket.socketpair()
        with theirs:
            self.lifeline.setblocking(True)
            theirs.setblocking(True)
            command = [program, "--connection-fd", str(theirs.fileno())]
            command += ["--cache-dir", address.cache_dir]
            command += ["--device", address.device] if address.device else []
            # In its own session, so that Ctrl-C interrupts a call and spares the daemon.
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def stop(self) -> None:
        with self.lifeline, contextlib.suppress(OSError):
            self.lifeline.shutdown(socket.SHUT_RDWR)  # whoever else has inherited it
        try:
            self._child.wait(EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()

    def disown(self) -> None:
        """For a forked child, which must leave its parent's daemon running."""
        self.lifeline.close()
        self._child.poll()  # finds that it is not ours to wait for


class PrivateDaemon:
    """Runs while it has users. Each has its own connection, and so its own handles and limits."""

    def __init__(self, address: Address) -> None:
        self.users = 0
        self._address = address
        self._process: _Process | None = None
        self._connecting = threading.Lock()
        _private_daemons.add(self)

    def connect(self, patience: float) -> socket.socket:
        """The first user to find the daemon dead replaces it, so there is nothing to wait for."""
        del patience
        with self._connecting:
            if self._process:
                if stream := request_connection(self._process.lifeline):
                    return stream
                dead, self._process = self._process, None
                dead.stop()
            self._process = _Process(self._address)
            if stream := request_connection(self._process.lifeline):
                return stream
        raise DeviceLost("the private daemon ended as it started; see its standard error")

    def leave(self) -> None:
        with _counting:
            self.users -= 1
            if self.users:
                return
            process, self._process = self._process, None
        if process:
            process.stop()

    def after_fork(self) -> None:
        if self._process:
            self._process.disown()
        self._process, self._connecting = None, threading.Lock()


# The garbage collector may close a session at any moment, even in a thread that holds this lock.
# So it is reentrant, and is never held while waiting.
_counting = threading.RLock()
_private_daemons: weakref.WeakSet[PrivateDaemon] = weakref.WeakSet()
_shared: weakref.WeakValueDictionary[Address, PrivateDaemon] = weakref.WeakValueDictionary()


def daemon_at(address: Address) -> ListeningDaemon | PrivateDaemon:
    """The caller must `leave` it, once."""
    if address.socket:
        return ListeningDaemon(address.socket)
    with _counting:
        daemon = PrivateDaemon(address)
        if address.is_shared:
            daemon = _shared.setdefault(address, daemon)
        daemon.users += 1
    return daemon


def _after_fork() -> None:
    global _counting
    _counting = threading.RLock()
    for daemon in _private_daemons:
        daemon.after_fork()


os.register_at_fork(after_in_child=_after_fork)
