"""opfuseinfer in pipelines."""

import base64
import contextlib
import json
import os
import re
import signal
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from tools.reference import frames as reference
from tools.support.connection import Connection
from tools.support.daemon import BUILD

pytestmark = pytest.mark.skipif(
    not (BUILD / "tests/watch").exists(), reason="GStreamer's headers are not installed"
)

SIDE, CELLS = 32, 21
NV12 = "video/x-raw,format=NV12,width=128,height=64,framerate=100/1"
# In the model's pixels, where that frame lies from row 8 to 24, at a quarter of its size.
# The second is hidden by the first, the fifth lies in the border, and the last two are no boxes.
BOXES = np.array(
    [
        [2, 10, 12, 20, 0.875, 1],
        [3, 10, 12, 20, 0.75, 1],
        [2, 10, 12, 20, 0.625, 0],
        [20, 4, 40, 12, 0.5, 1],
        [0, 0, 9, 6, 0.5, 0],
        [14, 14, 18, 18, 0.125, 0],
        [np.nan, 9, 20, 20, 0.5, 0],
    ],
    np.float32,
)
REGIONS = [
    ["dog's bowl", 1, 0.875, 8, 8, 40, 40],
    ["dog's bowl", 1, 0.75, 12, 8, 36, 40],
    ["cat", 0, 0.625, 8, 8, 40, 40],
    ["dog's bowl", 1, 0.5, 80, 0, 48, 16],
]
SUPPRESSED = REGIONS[:1] + REGIONS[2:]


def anchors(count):
    """BOXES as YOLO's rows, with a mask's coefficient after the two classes."""
    table = np.zeros((count, 7), np.float32)
    for row, (x0, y0, x1, y1, score, kind) in zip(table[::-1], BOXES):
        row[:4], row[6] = [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0], 9
        row[4 + int(kind)] = score
    return table


def write_model(path, nodes, outputs, inputs=("x",), **constants):
    shape = [1, 3, SIDE, SIDE]
    graph = helper.make_graph(
        [helper.make_node(op, reads.split(), [made]) for made, op, reads in nodes],
        "test",
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name in inputs],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    helper.set_model_props(model, {"names": str({0: "cat", 1: "dog's bowl"})})
    onnx.save(model, path)
    return f"model={path}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("gstreamer")


@pytest.fixture(scope="module")
def env(folder, daemon):
    return os.environ | {
        "GST_PLUGIN_PATH": str(BUILD / "gstreamer-1.0"),
        "GST_REGISTRY": str(folder / "registry"),
        "OPFUSE_SOCKET": daemon.socket,
        "G_DEBUG": "fatal-criticals",
        "LC_ALL": "C",
    }


@pytest.fixture(scope="module")
def watch(env):
    """The buffers at the end of a pipeline, and its log."""

    def run(pipeline, status=0):
        command = [BUILD / "tests/watch", *pipeline.split(), "!", "fakesink", "name=end"]
        debug = {"GST_DEBUG": "opfuseinfer:5"}
        done = subprocess.run(command, env=env | debug, capture_output=True, text=True, timeout=200)
        assert done.returncode == status, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()], done.stderr

    return run


@pytest.fixture(scope="module")
def mirror(folder):
    return write_model(folder / "mirror.onnx", [("y", "Identity", "x")], ["y"])


@pytest.fixture(scope="module")
def detector(folder):
    """Its boxes come out of a product with 600 kB of weights, which adds next to nothing."""
    table = anchors(CELLS).T[None]
    weights = np.random.default_rng(0).normal(size=(SIDE * SIDE, table.size)).astype("f4") * 1e-20
    nodes = [("rows", "Reshape", "x planes"), ("sums", "MatMul", "rows w")]
    nodes += [("grey", "MatMul", "ones sums"), ("noise", "Reshape", "grey shape")]
    sizes = {"planes": np.array([3, -1]), "shape": np.array(table.shape)}
    constants = {"w": weights, "ones": np.ones((1, 3), "f4"), "table": table, **sizes}
    nodes += [("y", "Add", "noise table")]
    return write_model(folder / "detector.onnx", nodes, ["y"], **constants) + " fit=letterbox"


def array_of(tensor):
    data = np.frombuffer(base64.b64decode(tensor["data"]), tensor["dtype"])
    return data.reshape(tensor["shape"])


def unpadded(buffer, format, width, height):
    """GStreamer pads each row to a multiple of 4 bytes."""
    chroma = {"nv12": [(height // 2, width)], "i420": [(height, width // 2)]}.get(format, [])
    depth = {"yuyv": 2, "bgr": 3}.get(format, 1)
    pixels, parts = np.frombuffer(base64.b64decode(buffer["pixels"]), "u1"), []
    for rows, length in [(height, width * depth), *chroma]:
        plane, pixels = np.split(pixels, [rows * (length + -length % 4)])
        parts.append(plane.reshape(rows, -1)[:, :length].ravel())
    return np.concatenate(parts).reshape((-1, width) if chroma else (height, width, depth))


@pytest.mark.parametrize(
    ("format", "caps", "colours", "route"),
    [
        ("nv12", "NV12,colorimetry=bt709", {"matrix": "bt709"}, "shared"),
        ("i420", "I420,colorimetry=1:4:0:0", {"range": "full"}, "shared"),
        ("i420", "I420,colorimetry=1:4:0:0", {"range": "full"}, "copied"),
        ("yuyv", "YUY2,colorimetry=bt601", {}, "shared"),
        ("bgr", "BGR", {}, "copied"),
    ],
)
def test_each_frame_passes_untouched_with_its_outputs(watch, mirror, format, caps, colours, route):
    source = "videotestsrc num-buffers=4 horizontal-speed=5"
    source += f" ! video/x-raw,width=50,height=20,format={caps}"
    barrier = "! identity drop-allocation=true" if route == "copied" else ""
    element = f"opfuseinfer name=it {mirror} bgr=true mean=1,2,3 scale=1/2"
    buffers, log = watch(f"{source} {barrier} ! {element} ! queue")
    assert re.findall("the frame was (.*)", log) == [route] * 4
    for buffer, original in zip(buffers, watch(source)[0], strict=True):
        frame = unpadded(original, format, 50, 20)
        np.testing.assert_array_equal(unpadded(buffer, format, 50, 20), frame)
        (tensor,) = buffer["outputs"]["it"]
        picture = reference.to_rgb(frame, format, **colours)
        levels = array_of(tensor)[0].transpose(1, 2, 0) * 2 + [1, 2, 3]
        assert np.abs(levels[..., ::-1] - reference.stretch(picture, SIDE, SIDE)).max() <= 0.501
        assert (tensor["name"], buffer["regions"]) == ("y", [])


@pytest.mark.parametrize("barrier", ["", "! identity drop-allocation=true"])
def test_odd_sizes_lose_their_last_column_and_row(watch, mirror, barrier):
    """GStreamer lays them out as the next even size."""
    videos = [
        ("nv12", "NV12,height=21,colorimetry=bt709", 22, {"matrix": "bt709"}),
        ("i420", "I420,height=21,colorimetry=1:4:0:0", 22, {"range": "full"}),
        ("yuyv", "YUY2,height=20,colorimetry=bt601", 20, {}),
    ]
    source = "videotestsrc num-buffers=1 pattern=colors ! video/x-raw,width=51,format="
    sources = " ".join(f"{source}{caps} ! all." for _, caps, _, _ in videos)
    element = f"opfuseinfer name=it {mirror} bgr=true mean=1,2,3 scale=1/2"
    buffers, _ = watch(f"{sources} concat name=all {barrier} ! {element}")
    for buffer, (format, _, height, colours) in zip(buffers, videos, strict=True):
        picture = reference.to_rgb(unpadded(buffer, format, 52, height), format, **colours)
        levels = array_of(buffer["outputs"]["it"][0])[0].transpose(1, 2, 0) * 2 + [1, 2, 3]
        expected = reference.stretch(picture[:20, :50], SIDE, SIDE)
        assert np.abs(levels[..., ::-1] - expected).max() <= 0.501


def test_it_follows_new_caps_and_keeps_another_elements_results(watch, detector):
    sources = [
        f"videotestsrc num-buffers=2 ! {NV12.replace('128', n)} ! both." for n in ("128", "64")
    ]
    elements = f"opfuseinfer name=a {detector} ! opfuseinfer name=b {detector} detector=none"
    buffers, _ = watch(f"{' '.join(sources)} concat name=both ! {elements}")
    assert [b["regions"] for b in buffers[:2]] == [SUPPRESSED] * 2
    assert [b["regions"][0][3:] for b in buffers[2:]] == [[4, 20, 20, 20]] * 2
    assert all(sorted(b["outputs"]) == ["a", "b"] for b in buffers)


YOLOV5 = np.insert(anchors(3 * CELLS) * [1, 1, 1, 1, 2, 2, 1], 4, 0.5, axis=1)
NAMED = {"labels": BOXES[:, 5].astype("i8"), "boxes": BOXES[:, :4], "scores": BOXES[:, 4]}


@pytest.mark.parametrize(
    ("outputs", "regions"),
    [
        ({"y": YOLOV5[None].astype("f2")}, SUPPRESSED),
        ({"y": BOXES[None]}, REGIONS),
        (NAMED, REGIONS),
    ],
    ids=["yolov5", "rows", "named"],
)
def test_each_form_of_boxes_becomes_regions(watch, tmp_path, outputs, regions):
    model = write_model(tmp_path / "m.onnx", [], outputs, **outputs)
    pipeline = f"videotestsrc num-buffers=1 ! {NV12} ! opfuseinfer {model} fit=letterbox"
    assert watch(pipeline)[0][0]["regions"] == regions


@pytest.mark.parametrize(("text", "encoding"), [("one\r\ntwo\n", "utf-8"), ("one\rtwo", "utf-16")])
def test_a_file_names_the_classes_and_thresholds_choose_the_boxes(
    watch, detector, tmp_path, text, encoding
):
    (tmp_path / "labels").write_bytes(text.encode(encoding))
    element = f"opfuseinfer {detector} labels={tmp_path}/labels threshold=0.7 overlap=0.95"
    (buffer,), _ = watch(f"videotestsrc num-buffers=1 ! {NV12} ! {element}")
    assert buffer["regions"] == [["two", *region[1:]] for region in REGIONS[:2]]


def test_late_frames_are_dropped(watch, detector):
    source = f"videotestsrc num-buffers=3 is-live=true ! {NV12} ! identity sleep-time=30000"
    pipeline = f"{source} ! opfuseinfer {detector} priority=high deadline="
    assert watch(f"{pipeline}10")[0] == []
    assert [buffer["number"] for buffer in watch(f"{pipeline}600000")[0]] == [0, 1, 2]


@pytest.mark.parametrize(
    ("caps", "options", "message"),
    [
        ("", "model=/absent.onnx", "/absent.onnx"),
        ("", "socket=/absent.sock", "cannot connect to /absent.sock"),
        ("", "labels=/absent.txt", "/absent.txt"),
        ("", "mean=1,2", "mean takes one number"),
        ("", "detector=named", "lack the form"),
        ("", "fill=9 cache-only=true", "not_cached"),
        (",colorimetry=bt2020", "", "bt2020 is not supported"),
    ],
)
def test_refusals(watch, detector, caps, options, message):
    pipeline = f"videotestsrc num-buffers=1 ! {NV12}{caps} ! opfuseinfer {detector} {options}"
    assert message in watch(pipeline, status=1)[1]


def test_a_second_input_is_refused(watch, tmp_path):
    model = write_model(tmp_path / "m.onnx", [], ["z"], inputs=("x", "z"))
    pipeline = f"videotestsrc num-buffers=1 ! {NV12} ! opfuseinfer {model}"
    assert "an input 'z'" in watch(pipeline, status=1)[1]


@contextlib.contextmanager
def launched(env, element):
    pipeline = f"videotestsrc is-live=true ! {NV12} ! {element} post-messages=true ! fakesink"
    command = ["gst-launch-1.0", "--messages", *pipeline.split()]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=env, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, text):
    """The lines up to the first that has it."""
    lines = []
    while not lines or text not in lines[-1]:
        lines.append(process.stdout.readline().replace("\\", ""))
        assert lines[-1], "".join(lines[-9:])
    return lines


def status_of(daemon):
    with Connection(daemon.socket) as connection:
        return connection.call("status")


def test_four_pipelines_share_a_detector_through_a_restart(env, daemon, start_daemon, detector):
    own = start_daemon(cache_dir=daemon.cache_dir)
    with contextlib.ExitStack() as stack:

        def start():
            process = stack.enter_context(
                launched(env, f"opfuseinfer {detector} socket={own.socket}")
            )
            return process, read_until(process, "regions=")

        pipelines = [start()]
        alone = status_of(own)["weight_bytes"]
        pipelines += [start() for _ in range(3)]
        before = status_of(own)
        own.process.kill()
        own.process.wait()
        for process, lines in pipelines:
            lines += read_until(process, "waiting for the daemon")
        own.start()
        for process, lines in pipelines:
            lines += read_until(process, "regions=") + read_until(process, "regions=")
        after = status_of(own)
        assert 600_000 < alone < 900_000
        assert [(s["graphs"], s["weight_bytes"]) for s in (before, after)] == [(4, alone)] * 2
        for process, lines in pipelines:
            process.send_signal(signal.SIGINT)
            process.stdout.read()
            assert process.wait() == 0
            frames = re.findall(r"opfuseinfer, timestamp=\(guint64\)(\d+), (.*)", "".join(lines))
            assert set(np.diff([int(time) for time, _ in frames])) == {10_000_000}
            (regions,) = {regions for _, regions in frames}
            assert re.findall(r" x=\(int\)(\d+)", regions) == ["8", "8", "80"]


def test_waiting_for_a_daemon_ends_at_the_timeout_or_a_stop(env, daemon, start_daemon, detector):
    own = start_daemon(cache_dir=daemon.cache_dir)
    element = f"opfuseinfer {detector} socket={own.socket} reconnect-timeout="
    with launched(env, f"{element}200") as hasty, launched(env, f"{element}1000000000") as patient:
        for process in hasty, patient:
            read_until(process, "regions=")
        own.stop()
        assert "ERROR" in hasty.stdout.read()
        assert hasty.wait() == 1
        read_until(patient, "waiting for the daemon")
        patient.send_signal(signal.SIGINT)
        patient.stdout.read()
        assert patient.wait() == 0
