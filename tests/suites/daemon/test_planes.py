"""Inputs that come as planes, from memfds and from stand-ins for dma-bufs."""

import contextlib
import mmap
import os

import numpy as np
import pytest
from tools.support.connection import sealed_memfd
from tools.support.daemon import BUILD

from .rig import refused
from .wire import SIZE, Scaler, code_of, descriptors_of, scaling, wait_until

BYTES, ROOM, HUGE = 4 * SIZE, 8192, 2**63 - 1
ARM, QUALCOMM = "cl_arm_import_memory_dma_buf", "cl_qcom_dmabuf_host_ptr"
KHRONOS = "cl_khr_external_memory_dma_buf"
# Each plane's offset, stride, rows and bytes in a row.
DENSE = [(4096, 16, 2, 16), (4128, 8, 4, 8)]
PADDED = [(128, 24, 2, 16), (176, 24, 2, 16)]
SCATTERED = [(701, 19, 4, 7), (3, 100, 1, 20), (ROOM - 41, 11, 4, 2), (300, 1, 8, 1)]


class Memory:
    """An attached buffer, in which planes can be laid out."""

    def __init__(self, client, is_dma_buf=False):
        fd = os.memfd_create("dmabuf") if is_dma_buf else sealed_memfd(ROOM)
        try:
            os.ftruncate(fd, ROOM)
            self.bytes = np.frombuffer(mmap.mmap(fd, ROOM), np.uint8)
            self.handle = client.call("attach", [fd])["buffer"]
        finally:
            os.close(fd)

    def entry(self, layout):
        keys = ("offset", "stride", "rows", "row_bytes")
        return {"planes": [{"buffer": self.handle, **dict(zip(keys, plane))} for plane in layout]}

    def write(self, layout, data):
        self.bytes[:] = 0xFF
        places = [o + r * s + i for o, s, rows, n in layout for r in range(rows) for i in range(n)]
        self.bytes[places] = np.frombuffer(data, np.uint8)


def send(scaler, entry, over=None, **options):
    request = scaler.request(**options) | {"inputs": {"x": entry}}
    return (over or scaler.client).send("run", **request)


def check(scaler, memory, layout):
    values = np.random.default_rng().random(SIZE, np.float32)
    memory.write(layout, values.tobytes())
    scaler.client.result_of(send(scaler, memory.entry(layout)))
    assert np.array_equal(scaler.places[1], values * 2)


def transfers(rig, *arguments):
    """Checks a run, and gives what the driver was asked to move to the device for it."""
    before = len(rig.driver.calls("transfer"))
    check(*arguments)
    return [call for call in rig.driver.calls("transfer")[before:] if call != "read"]


class Exporter:
    """The controls of dma_bufs.c."""

    def __init__(self, folder):
        self.folder = folder
        preload = str(BUILD / "tests/libdma_bufs.so")
        self.env = {"LD_PRELOAD": preload, "OPFUSE_DMA_BUFS": str(folder)}

    def log(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""

    @contextlib.contextmanager
    def fenced(self, kind="fence"):
        """Gives a function that waits until the daemon has met the fence again and again."""
        before = len(self.log("waits"))
        (self.folder / kind).touch()
        try:
            yield lambda: wait_until(lambda: len(self.log("waits")) > before + 2)
        finally:
            (self.folder / kind).unlink()

    def check_all_has_ended(self):
        wait_until(lambda: self.log("syncs").count("(") == self.log("syncs").count(")") > 0)


@pytest.fixture
def exporter(tmp_path):
    return Exporter(tmp_path)


def test_planes_take_the_fewest_transfers(rig, client):
    assert {"planes", "dma_buf"} <= set(client.call("hello")["features"])
    scaler, memory = Scaler(client), Memory(client)
    assert transfers(rig, scaler, memory, DENSE) == []
    assert transfers(rig, scaler, memory, PADDED) == ["write rows"]
    assert transfers(rig, scaler, memory, SCATTERED) == ["write rows", "write"] * 2
    assert transfers(rig, scaler, memory, [(1, BYTES, 1, BYTES)]) == ["write"]


def test_planes_may_lie_in_several_buffers(client):
    scaler, values = Scaler(client), np.arange(SIZE, dtype=np.float32)
    first, second = Memory(client), Memory(client)
    second.write(PADDED[:1], values[:8].tobytes())
    first.write(PADDED[1:], values[8:].tobytes())
    planes = second.entry(PADDED[:1])["planes"] + first.entry(PADDED[1:])["planes"]
    client.result_of(send(scaler, {"planes": planes}))
    assert np.array_equal(scaler.places[1], values * 2)


def test_a_discrete_gpu_takes_rows_from_pinned_memory(new_rig):
    rig = new_rig(discrete=1)
    client = rig.client()
    scaler, memory = Scaler(client), Memory(client)
    scaler.check()
    pins = rig.driver.calls("allocate").count("host")
    for _ in range(2):
        assert transfers(rig, scaler, memory, PADDED) == ["write rows"]
        assert rig.driver.calls("allocate").count("host") == pins + 1


def test_the_host_reads_a_size_from_planes(client):
    graph = {
        "inputs": [
            {"name": "x", "dtype": "float32", "shape": [SIZE]},
            {"name": "end", "dtype": "int64", "shape": [1]},
        ],
        "constants": [{"name": "start", "dtype": "int64", "shape": [1], "data": [0]}],
        "nodes": [{"op": "Slice", "inputs": ["x", "start", "end"], "outputs": ["y"]}],
        "outputs": ["y"],
    }
    scaler, memory = Scaler(client, loaded=client.call("load", graph=graph)), Memory(client)
    layout = [(9, 5, 3, 2), (40, 2, 1, 2)]
    memory.write(layout, np.int64(5).tobytes())
    request = scaler.request()
    request["inputs"]["end"] = memory.entry(layout)
    request["outputs"]["y"]["bytes"] = BYTES
    assert client.call("run", **request)["shapes"] == {"y": [5]}


def test_planes_that_do_not_fit_are_refused(client):
    scaler, memory = Scaler(client), Memory(client)
    for layout, text in [
        ([(ROOM - 87, 24, 4, 16)], "plane 0: its 4 rows of 16 bytes"),
        ([(0, 16, 2, 16), (-1, 16, 2, 16)], "plane 1: its 2 rows"),
        ([(0, HUGE, 4, 16)], "lie outside"),
        ([(0, 2**62, 5, 16)], "lie outside"),
        ([(0, 16, 2**60 + 4, 16)], "lie outside"),
        ([(HUGE, HUGE, HUGE, HUGE)], "lie outside"),
        ([(0, 2**64 - 16, 4, 16)], "stride"),
        ([(4096, -16, 4, 16)], "less than a row's"),
        ([(0, 15, 4, 16)], "less than a row's"),
        ([(0, 16, -4, -16)], "at least 1"),
        ([(0, 16, 4, 16), (0, 0, 0, 0)], "at least 1"),
        ([(0, 16, 3, 16)], "have 48 bytes, and it takes 64"),
        ([(0, 16, 5, 16)], "have 80 bytes, and it takes 64"),
        ([], "1 to 4"),
        ([(0, 8, 1, 8)] * 8, "1 to 4"),
    ]:
        with refused("bad_request", text):
            client.result_of(send(scaler, memory.entry(layout)))
    check(scaler, memory, [(ROOM - 88, 24, 4, 16)])


def test_planes_have_limits(client):
    scaler, (sparse, _) = Scaler(client), client.attach(2**30 + ROOM)
    for plane in ({"stride": 2, "rows": 2**20 + 1}, {"stride": 2**30 + 1, "rows": 2}):
        entry = {"planes": [{"buffer": sparse, "row_bytes": 1, **plane}]}
        with refused("limit_exceeded", "a plane with gaps"):
            client.result_of(send(scaler, entry))


def test_misplaced_planes_are_refused(client):
    scaler, memory = Scaler(client), Memory(client)
    (plane,) = memory.entry([(0, 4096, 2, 32)])["planes"]
    on_device = client.call("allocate", bytes=ROOM)["buffer"]
    for entry, code, text in [
        ({"planes": [plane], "offset": 0}, "bad_request", "stands for"),
        ({"planes": [7]}, "bad_request", "expected a map"),
        ({"planes": [plane | {"pitch": 1}]}, "bad_request", "pitch"),
        ({"planes": [plane | {"buffer": 999}]}, "bad_request", "999"),
        ({"planes": [plane | {"buffer": scaler.buffer}]}, "bad_request", "overlaps"),
        ({"planes": [plane | {"buffer": on_device}]}, "unsupported", "allocated"),
    ]:
        with refused(code, text):
            client.result_of(send(scaler, entry))
    with refused("bad_request", "planes"):
        client.call("run", **scaler.request() | {"outputs": {"y": {"planes": [plane]}}})


def test_a_dma_buf_is_mapped_and_counted(new_rig, exporter):
    rig = new_rig("[connection]\nbuffer_bytes = 44K\n", env=exporter.env)
    client = rig.client()
    scaler, memory = Scaler(client), Memory(client, is_dma_buf=True)
    assert rig.status()["buffer_bytes"] == Scaler.PLACES * scaler.stride + ROOM
    with refused("limit_exceeded", "buffer_bytes"):
        Memory(client, is_dma_buf=True)
    assert transfers(rig, scaler, memory, DENSE) == ["write"]
    wait_until(lambda: exporter.log("syncs") == "()")
    rig.kill_executor()
    assert transfers(rig, scaler, memory, PADDED) == ["write rows"]
    with refused("unsupported", "only for inputs"):
        client.call("run", **scaler.request() | {"outputs": {"y": {"buffer": memory.handle}}})
    with refused("unsupported", "only runs read"):
        client.call("load", graph=scaling(buffer=memory.handle, offset=0))
    client.call("detach", buffer=memory.handle)
    assert exporter.log("syncs") == "()()"
    wait_until(lambda: not any("dmabuf" in name for name in descriptors_of(rig.executor())))


def test_a_fence_holds_up_only_its_own_run(new_rig, exporter):
    rig = new_rig("[executor]\nfence_ms = 600000\n", env=exporter.env)
    client, other = rig.client(), Scaler(rig.client())
    scaler, memory = Scaler(client), Memory(client, is_dma_buf=True)
    for value, kind in enumerate(["fence", "late-fence"], 1):
        with exporter.fenced(kind) as is_met:
            waiting = send(scaler, memory.entry(PADDED))
            is_met()
            other.check()
            with client.channel() as channel:
                late = send(scaler, memory.entry(DENSE), channel, target=2, deadline_ms=20)
                assert code_of(channel.reply_to(late)) == "deadline_exceeded"
                send(scaler, memory.entry(DENSE), channel, target=2)  # which is abandoned
            wait_until(lambda: rig.status()["channels"] == 0)
            assert rig.status()["queued_runs"] == 1
            memory.write(PADDED, np.full(SIZE, value, np.float32).tobytes())
        client.result_of(waiting)
        assert (scaler.places[1] == 2 * value).all()
    exporter.check_all_has_ended()


def test_a_fence_has_a_deadline_of_its_own(new_rig, exporter):
    client = new_rig("[executor]\nfence_ms = 30\n", env=exporter.env).client()
    scaler, memory = Scaler(client), Memory(client, is_dma_buf=True)
    for kind in ("fence", "late-fence"):
        with exporter.fenced(kind), refused("deadline_exceeded", "fence_ms = 30"):
            client.result_of(send(scaler, memory.entry(DENSE)))
    check(scaler, memory, DENSE)


@pytest.mark.parametrize("extension", [ARM, QUALCOMM, KHRONOS])
def test_a_dma_buf_is_imported(new_rig, exporter, extension):
    rig = new_rig(env=exporter.env, more_extensions=extension)
    client = rig.client()
    scaler, memory = Scaler(client), Memory(client, is_dma_buf=True)
    assert transfers(rig, scaler, memory, DENSE) == []
    assert transfers(rig, scaler, memory, PADDED) == ["copy rows"]
    assert transfers(rig, scaler, memory, SCATTERED) == ["copy rows"] * 4
    assert rig.driver.calls("import") == [extension]
    assert rig.driver.calls("hand-over") == ["acquire", "release"] * 3 * (extension == KHRONOS)

    rig.driver.fault("transfer", "fail", match="copy rows")
    assert transfers(rig, scaler, memory, PADDED) == ["copy rows", "write rows"]
    rig.driver.fault("hand-over" if extension == KHRONOS else "import", "fail")
    assert transfers(rig, scaler, Memory(client, is_dma_buf=True), DENSE) == ["write"]
    exporter.check_all_has_ended()
