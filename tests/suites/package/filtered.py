"""filtered.py UNIT COMMAND...: runs the command under the unit's SystemCallFilter."""

import ctypes
import errno
import os
import subprocess
import sys
from pathlib import Path

ALLOW, ERRNO = 0x7FFF0000, 0x00050000


def settings(unit, key):
    lines = (line.partition("=") for line in Path(unit).read_text().splitlines())
    return [value for name, _, value in lines if name == key]


def call_groups():
    command = ["systemd-analyze", "--no-pager", "syscall-filter"]
    # Newer versions would report their exit on the daemon's NOTIFY_SOCKET.
    listing = subprocess.check_output(command, text=True, env={"PATH": os.environ["PATH"]})
    blocks = (block.splitlines() for block in listing.split("\n\n"))
    words = ([line.strip() for line in block if "#" not in line] for block in blocks)
    return {block[0]: block[1:] for block in words if block}


def expand(names, groups):
    return set().union(*(expand(groups[n], groups) if n in groups else {n} for n in names))


def allowed_calls(unit):
    groups = call_groups()
    allowed = expand(["@default"], groups)
    for value in settings(unit, "SystemCallFilter"):
        calls = expand(value.lstrip("~").split(), groups)
        allowed = allowed - calls if value.startswith("~") else allowed | calls
    return allowed


def load_filter(unit):
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    (refusal,) = settings(unit, "SystemCallErrorNumber")
    context = ctypes.c_void_p(seccomp.seccomp_init(ERRNO | getattr(errno, refusal)))
    for call in allowed_calls(unit):
        number = seccomp.seccomp_syscall_resolve_name(call.encode())
        if number >= 0:  # the rest belong to other architectures
            assert seccomp.seccomp_rule_add(context, ALLOW, number, 0) == 0
    assert seccomp.seccomp_load(context) == 0


if __name__ == "__main__":
    load_filter(sys.argv[1])
    os.execvp(sys.argv[2], sys.argv[2:])
