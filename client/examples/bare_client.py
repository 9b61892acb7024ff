#!/usr/bin/env python3
"""A whole client, from docs/protocol.md alone: bare_client.py SOCKET MODEL <inputs >outputs

The tensors are raw bytes, one after another in the graph's order.
"""

import fcntl
import mmap
import os
import socket
import struct
import sys
from typing import Any

import msgpack

daemon = socket.socket(socket.AF_UNIX)
daemon.connect(sys.argv[1])
replies = daemon.makefile("rb")


def call(method: str, *fds: int, **parameters: Any) -> Any:
    body = msgpack.packb({"id": 1, "method": method, **parameters})
    socket.send_fds(daemon, [struct.pack(">I", len(body))], fds)
    daemon.sendall(body)
    (length,) = struct.unpack(">I", replies.read(4))
    reply = msgpack.unpackb(replies.read(length))
    if "error" in reply:
        sys.exit("{code}: {message}".format(**reply["error"]))
    return reply["result"]


with open(sys.argv[2], "rb") as file:
    loaded = call("load", file.fileno(), file=sys.argv[2])

memory: dict[tuple[str, str], memoryview] = {}
places: dict[str, Any] = {"inputs": {}, "outputs": {}}
for side in places:
    for tensor in loaded[side]:
        if "bytes" not in tensor:
            sys.exit(
                "'{name}' has open dimensions, which this example does not give".format(**tensor)
            )
        fd = os.memfd_create("tensor", os.MFD_ALLOW_SEALING)
        os.ftruncate(fd, max(tensor["bytes"], mmap.PAGESIZE))
        fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        memory[side, tensor["name"]] = memoryview(mmap.mmap(fd, 0))[: tensor["bytes"]]
        places[side][tensor["name"]] = {"buffer": call("attach", fd)["buffer"], "offset": 0}

for tensor in loaded["inputs"]:
    data = sys.stdin.buffer.read(tensor["bytes"])
    if len(data) < tensor["bytes"]:
        sys.exit("input '{name}' takes {bytes} bytes".format(**tensor))
    memory["inputs", tensor["name"]][:] = data
call("run", graph=loaded["graph"], **places)
for tensor in loaded["outputs"]:
    sys.stdout.buffer.write(memory["outputs", tensor["name"]])
