"""Frames: inputs in the caller's own memory."""

import contextlib
import os

import numpy as np
import opfuse
import pytest
from numpy.testing import assert_array_equal
from opfuse import Frame, Plane
from tools.support.connection import sealed_memfd

from .models import X, doubling, own_connection

ROOM = 4096


@pytest.fixture
def fds():
    """A memfd that the daemon can map, and one that it cannot."""
    with contextlib.ExitStack() as stack:
        made = {"sealed": sealed_memfd(ROOM), "loose": os.memfd_create("frame")}
        for fd in made.values():
            os.ftruncate(fd, ROOM)
            stack.callback(os.close, fd)
        yield made


def scattered(first, second, offset=0):
    return Frame([Plane(first, offset + 5, 9, 2, 4), Plane(second, 999, 4, 1, 4)], X.shape, X.dtype)


def write(frame, values):
    rows = [(p.fd, p.offset + row * p.stride) for p in frame.planes for row in range(p.rows)]
    for (fd, offset), value in zip(rows, values.flat):
        os.pwrite(fd, value.tobytes(), offset)


@pytest.mark.parametrize("kinds", [("sealed", "sealed"), ("loose", "loose"), ("loose", "sealed")])
def test_each_run_reads_the_frame_anew(fds, kinds):
    frame = scattered(*map(fds.get, kinds))
    with opfuse.Session(doubling()) as session, session.bind({"x": frame}) as binding:
        for step in range(2):
            write(frame, X + step)
            assert_array_equal(session.run(["y"], {"x": frame})[0], 2 * (X + step))
            assert_array_equal(session.run(["y"], {"x": X})[0], 2 * X)
            write(frame, X - step)
            binding.run()
            assert_array_equal(binding.outputs["y"], 2 * (X - step))


def test_a_pool_is_attached_once_and_let_go(fds):
    with opfuse.Session(doubling()) as session:
        session.run(["y"], {"x": X})
        before = own_connection(session)["buffers"]
        frames = [scattered(fds["sealed"], fds["sealed"], offset) for offset in (0, 100)]
        for frame in frames:
            session.run(["y"], {"x": frame})
        assert own_connection(session)["buffers"] == before + 1
        for frame in frames:
            frame.close()
        assert own_connection(session)["buffers"] == before
        with pytest.raises(opfuse.BadRequest, match="closed"):
            session.run(["y"], {"x": frames[0]})


def test_a_frame_outlives_the_daemon(fds, start_daemon):
    daemon, frame = start_daemon(), scattered(fds["sealed"], fds["loose"])
    with opfuse.Session(doubling(), socket=daemon.socket) as session:
        for step in range(2):
            daemon.stop()
            daemon.start()
            write(frame, X + step)
            assert_array_equal(session.run(["y"], {"x": frame})[0], 2 * (X + step))


def test_formats_have_their_planes(fds):
    fd = fds["sealed"]
    for name, shape, planes in [
        ("NV12", (6, 6), [(0, 32, 4, 6), (128, 32, 2, 6)]),
        ("i420", (6, 6), [(0, 32, 4, 6), (128, 16, 2, 3), (160, 16, 2, 3)]),
        ("yuyv", (4, 6, 2), [(0, 32, 4, 12)]),
        ("rgb", (4, 6, 3), [(0, 32, 4, 18)]),
        ("bgr", (4, 6, 3), [(0, 32, 4, 18)]),
    ]:
        frame = Frame.of(name, 6, 4, fd, stride=32)
        assert (frame.shape, frame.dtype) == (shape, np.uint8)
        assert frame.planes == tuple((fd, *plane) for plane in planes)
    assert Frame.of("rgb", 5, 3, fd).planes == ((fd, 0, 15, 3, 15),)


def test_what_does_not_fit_is_refused(fds):
    fd, loose = fds["sealed"], scattered(fds["loose"], fds["loose"])
    os.ftruncate(fds["loose"], 1000)
    with opfuse.Session(doubling()) as session:
        for action, text in [
            (lambda: Frame.of("nv12", 64, 44, fd), "plane 1 lies outside"),
            (lambda: Frame.of("nv12", 6, 4, fd, stride=2**64), "plane 0 lies outside"),
            (lambda: Frame.of("nv12", 6, 4, fd, stride=5), "overlap"),
            (lambda: Frame.of("nv12", 6, 3, fd), "6 by 3"),
            (lambda: Frame.of("nv21", 6, 4, fd), "nv21"),
            (lambda: Frame.of("nv12", 6, 4, -1), "descriptor -1"),
            (lambda: Frame([Plane(fd, 0, 4, 2, 4)], X.shape, X.dtype), "8 bytes"),
            (lambda: session.run(None, {"x": Frame.of("rgb", 2, 2, fd)}), "must be float32"),
            (lambda: session.run(None, {"x": loose}), "shortened"),
            (lambda: session.bind(outputs={"y": loose}), "shared memory"),
        ]:
            with pytest.raises(opfuse.BadRequest, match=text):
                action()
