"""dma_buf.py MODEL: feeds real dma-bufs to the system's daemon, in the machine that boot.sh starts.

They come from udmabuf, and their fences from vgem. The model is a Relu of four floats.
"""

import contextlib
import ctypes
import fcntl
import mmap
import os
import signal
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import opfuse

UDMABUF_CREATE = 0x40187542
PRIME_FD_TO_HANDLE, VGEM_FENCE_ATTACH, VGEM_FENCE_SIGNAL = 0xC00C642E, 0xC0106441, 0x40086442
SIZE = 2 * mmap.PAGESIZE
# Each plane's offset, stride, rows and bytes in a row.
DENSE, SCATTERED = [(4096, 16, 1, 16)], [(7, 4000, 3, 4), (SIZE - 4, 4, 1, 4)]
Layout = list[tuple[int, int, int, int]]


class Camera:
    def __init__(self) -> None:
        memfd = os.memfd_create("frame", os.MFD_ALLOW_SEALING)
        os.ftruncate(memfd, SIZE)
        fcntl.fcntl(memfd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        with open("/dev/udmabuf", "rb") as exporter:
            request = bytearray(struct.pack("IIQQ", memfd, 1, 0, SIZE))
            self.fd = fcntl.ioctl(exporter, UDMABUF_CREATE, request)
        os.close(memfd)
        self.memory = mmap.mmap(self.fd, SIZE)

    def frame(self, layout: Layout) -> opfuse.Frame:
        return opfuse.Frame([opfuse.Plane(self.fd, *plane) for plane in layout], [4], np.float32)

    def write(self, layout: Layout) -> list[float]:
        """New values. Returns what the model makes of them."""
        values = np.random.default_rng().random(4, np.float32) * np.array([1, -1, 1, 1], np.float32)
        places = [o + r * s + i for o, s, rows, n in layout for r in range(rows) for i in range(n)]
        np.frombuffer(self.memory, np.uint8)[places] = values.view(np.uint8)
        return [max(float(value), 0) for value in values]

    @contextlib.contextmanager
    def fenced(self) -> Iterator[None]:
        """As a device that is writing the buffer. Vgem gives up after 10 seconds."""
        (node,) = Path("/sys/devices/platform/vgem/drm").glob("renderD*")
        with open(f"/dev/dri/{node.name}", "r+b", buffering=0) as vgem:
            imported = fcntl.ioctl(vgem, PRIME_FD_TO_HANDLE, struct.pack("IIi", 0, 0, self.fd))
            fence = fcntl.ioctl(vgem, VGEM_FENCE_ATTACH, imported[:4] + struct.pack("3I", 1, 0, 0))
            yield
            fcntl.ioctl(vgem, VGEM_FENCE_SIGNAL, fence[8:])


def check_runs(session: opfuse.Session, camera: Camera, frame: opfuse.Frame) -> None:
    for _ in range(3):
        wanted = camera.write([plane[1:] for plane in frame.planes])
        assert session.run(None, {"x": frame})[0].tolist() == wanted


def check_restarts(session: opfuse.Session, camera: Camera) -> None:
    before = session.status()["buffers"]
    with camera.frame(DENSE) as dense, camera.frame(SCATTERED) as scattered:
        check_runs(session, camera, dense)
        check_runs(session, camera, scattered)
        status = session.status()
        assert status["buffers"] == before + 1
        assert "/dmabuf:" in Path(f"/proc/{status['executor_pid']}/maps").read_text()
        os.kill(status["executor_pid"], signal.SIGKILL)
        check_runs(session, camera, scattered)
        assert session.status()["restarts"] == status["restarts"] + 1
        subprocess.run(["systemctl", "restart", "opfused.service"], check=True)
        check_runs(session, camera, scattered)
    assert "/dmabuf:" not in Path(f"/proc/{session.status()['executor_pid']}/maps").read_text()


def check_late(
    session: opfuse.Session, frame: opfuse.Frame, deadline_ms: float | None, text: str
) -> None:
    try:
        session.run(None, {"x": frame}, deadline_ms=deadline_ms)
    except opfuse.DeadlineExceeded as error:
        if text not in str(error):
            raise
    else:
        sys.exit("a run did not wait for its fence")


def check_fences(session: opfuse.Session, camera: Camera) -> None:
    frame, other = camera.frame(SCATTERED), Camera()
    with camera.fenced():
        check_late(session, frame, 50, "had not started")
        check_late(session, frame, None, "fence_ms")
    with ThreadPoolExecutor(1) as thread:
        with camera.fenced():
            waiting = thread.submit(session.run, None, {"x": frame})
            while not session.status()["queued_runs"]:
                time.sleep(0.01)
            check_runs(session, other, other.frame(DENSE))
            assert not waiting.done()
            wanted = camera.write(SCATTERED)
        assert waiting.result()[0].tolist() == wanted


def check_c_library(model: str, camera: Camera) -> None:
    library = ctypes.CDLL("libopfuse.so.0")
    library.opfuse_last_error.restype = ctypes.c_char_p
    library.opfuse_tensor_data.restype = ctypes.POINTER(ctypes.c_float)
    client, graph, x, y = (ctypes.c_void_p() for _ in range(4))
    planes = b"".join(struct.pack("i4N", camera.fd, *plane) for plane in SCATTERED)

    def call(name: str, *arguments: object) -> None:
        assert library[f"opfuse_{name}"](*arguments) == 0, library.opfuse_last_error()

    call("connect", None, ctypes.byref(client))
    call("load_file", client, model.encode(), None, ctypes.byref(graph))
    call("tensor_import", client, planes, ctypes.c_size_t(len(SCATTERED)), ctypes.byref(x))
    call("tensor_new", client, ctypes.c_size_t(16), ctypes.byref(y))
    for _ in range(2):
        wanted = camera.write(SCATTERED)
        call("run", graph, ctypes.byref(x), ctypes.byref(y), None)
        assert library.opfuse_tensor_data(y)[:4] == wanted
        call("reconnect", client)
    library.opfuse_disconnect(client)


def main(model: str) -> None:
    with opfuse.Session(model, private=False) as session:
        session.run(None, {"x": [0.0] * 4})
        check_restarts(session, Camera())
        subprocess.run(["modprobe", "vgem"], check=True)
        check_fences(session, Camera())
    check_c_library(model, Camera())


if __name__ == "__main__":
    main(sys.argv[1])
