"""The library as it is installed, with the camera example."""

import os
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest
from tools.reference import frames as reference
from tools.support.daemon import BUILD, ROOT

from . import protobuf as pb
from .tools import ENVIRONMENT, graph, node, port

COMPILERS = {"c": ["cc", "-std=c99"], "c++": ["c++", "-std=c++11"]}
# A detector's rows, of which the second scores too little and the last lies in the border.
ROWS = [[0, 4, 8, 12, 0.5, 7], [0, 4, 8, 12, -1, 1], [9, 0, 15, 9, 0.5, 2], [1, 0, 5, 3, 0.5, 3]]
BOXES = {7: [0, 0, 16, 16], 2: [18, 0, 30, 10]}
FRAMES = [reference.random_frame("nv12", 32, 16, seed) for seed in range(5)]
# The letterboxed frame's brightness adds to each score.
DETECTOR = graph(
    [port("x", [1, 3, 16, 16])],
    [
        node("ReduceMean", "x", "m", keepdims=0),
        node("Mul", "m mask", "b"),
        node("Add", "b rows", "y"),
    ],
    constants=[
        port("mask", [6]) | {"data": [0, 0, 0, 0, 1, 0]},
        port("rows", [len(ROWS), 6]) | {"data": np.ravel(ROWS).tolist()},
    ],
    opset=13,
)


def output_of(*command, **env):
    return subprocess.check_output(command, text=True, env=ENVIRONMENT | env)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    # What is installed is what was built, whatever has changed since.
    places = [f"BUILD={BUILD}", f"PREFIX={folder}", f"LIBDIR={folder}/lib/any-linux-gnu"]
    output_of("make", "-C", ROOT, "--old-file=all", "install", *places, MAKEFLAGS="")
    return folder


def compile_with(prefix, language, source, program):
    search = {"PKG_CONFIG_PATH": str(prefix / "lib/any-linux-gnu/pkgconfig")}
    flags = shlex.split(output_of("pkg-config", "--cflags", "--libs", "opfuse", **search))
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    output_of(*COMPILERS[language], *strict, "-x", language, source, *flags, "-o", program)
    return program


def camera_command(prefix, opfuse, language, batch, frames):
    """Its classes are a crop's three colours."""
    camera = compile_with(prefix, language, ROOT / "client/examples/camera.c", opfuse.folder / "a")
    means = node("ReduceMean", "x", "y", axes=[2, 3], keepdims=0)
    classifier = graph([port("x", [batch, 3, 4, 4])], [means], opset=13)
    video = opfuse.folder / "video.nv12"
    video.write_bytes(b"".join(FRAMES[i % len(FRAMES)].tobytes() for i in range(frames)))
    models = opfuse.write("d.json", DETECTOR), opfuse.write("c.json", classifier)
    return [camera, video, "32x16", *(opfuse.folder / name for name in models)]


def expected_lines(frames):
    def findings(frame):
        picture = reference.to_rgb(frame, "nv12")
        score = 0.5 + reference.letterbox(picture, 16, 16, 114).mean() / 255
        for kind, box in sorted(BOXES.items()):
            levels = reference.crop(picture, box, 4, 4).mean((0, 1))
            scores = (levels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
            yield pytest.approx([kind, score, *box, scores.argmax(), scores.max()], abs=0.011)

    each = [list(findings(frame)) for frame in FRAMES]
    return [(number, one) for number in range(frames) for one in each[number % len(FRAMES)]]


def parsed(lines):
    numbers = [[float(word) for word in re.findall(r"-?[\d.]+", line)] for line in lines]
    return sorted((number, rest) for number, *rest in numbers)


def test_exports_and_dependencies():
    library = BUILD / "libopfuse.so"
    exported = {
        line.split()[-1] for line in output_of("nm", "-D", "--defined-only", library).splitlines()
    }
    header = (ROOT / "client/opfuse.h").read_text()
    assert len(exported) == header.count("\nOPFUSE_API")
    assert all(name.startswith("opfuse_") and f"{name}(" in header for name in exported)
    imported = {
        line.split()[-1].split("@")[0] for line in output_of("nm", "-Du", library).splitlines()
    }
    assert not imported & {"exit", "_exit", "abort", "raise", "stderr", "stdout", "printf", "puts"}
    dynamic = output_of("readelf", "-d", library)
    assert "[libopfuse.so.0]" in dynamic
    others = ("OpenCL", "sqlite", "libuv", "libpng", "crypto", "protobuf", "jansson")
    assert not any(name in dynamic for name in others)


@pytest.mark.parametrize(("language", "batch"), [("c", "n"), ("c++", 1)])
def test_camera(prefix, opfuse, language, batch):
    command = camera_command(prefix, opfuse, language, batch, 9)
    assert parsed(output_of(*command, **opfuse.env).splitlines()) == expected_lines(9)


def test_camera_outlives_its_daemon(prefix, opfuse, daemon, start_daemon):
    own = start_daemon(cache_dir=daemon.cache_dir)
    # More lines than a pipe holds, so that it cannot finish before the daemon is killed.
    frames = 1500
    command = camera_command(prefix, opfuse, "c", "n", frames)
    env = opfuse.env | {"OPFUSE_SOCKET": own.socket}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        lines = [process.stdout.readline()]
        own.process.kill()
        own.process.wait()
        own.start()
        lines += process.stdout.readlines()
    assert process.returncode == 0
    assert parsed(lines) == expected_lines(frames)


@pytest.mark.skipif(not (BUILD / "gstreamer-1.0").exists(), reason="GStreamer has no headers here")
def test_the_gstreamer_plugin_finds_its_library(prefix, tmp_path):
    plugin = prefix / "lib/any-linux-gnu/gstreamer-1.0/libgstopfuse.so"
    assert "opfuseinfer" in output_of("gst-inspect-1.0", plugin, GST_REGISTRY=str(tmp_path / "r"))
    assert f"libopfuse.so.0 => {prefix}" in output_of("ldd", plugin)


def test_a_private_daemon_is_found_from_any_prefix(prefix, alone):
    source = alone.write(
        "main.c",
        """#include <opfuse.h>
        int main(void) {
            opfuse_connect_options options = {.size = sizeof options};
            options.daemon = OPFUSE_DAEMON_PRIVATE;
            opfuse_client *client;
            opfuse_status status = opfuse_connect(&options, &client);
            opfuse_disconnect(client);
            return status;
        }""",
    )
    output_of(compile_with(prefix, "c", alone.folder / source, alone.folder / "a"), **alone.env)
    moved = shutil.copytree(prefix / "bin", alone.folder / "moved/bin")
    assert "executor" in output_of(moved / "opfuse", "status", "--device", "0", **alone.env)


LOADER = r"""#include <opfuse.h>
#include <stdio.h>
#include <string.h>

static long peak_kb(void) {
    char line[256];
    long size = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        sscanf(line, "VmHWM: %ld", &size);
    fclose(status);
    return size;
}

/* Loads the model, and reconnects after each line of input. */
int main(int argc, char **argv) {
    opfuse_shape shape = {"x", 1, {2}, NULL};
    opfuse_load_options options = {.size = sizeof options, .shapes = &shape, .shape_count = 1};
    opfuse_client *client;
    opfuse_graph *graph;
    if (opfuse_connect(NULL, &client))
        return 1;
    long idle = peak_kb();
    if (opfuse_load_file(client, argv[argc - 1], &options, &graph))
        return puts(opfuse_last_error()), 0;
    const opfuse_metadata *about = opfuse_info(graph)->metadata;
    printf("%ld %s %s %d", peak_kb() - idle, opfuse_input(graph, 0)->dim_names[0],
           about->producer_name, (int)about->version);
    for (size_t i = 0; i < about->property_count; i++)
        printf(" %s=%s", about->properties[i].key, about->properties[i].value);
    for (puts(""); fflush(stdout), getchar() != EOF;)
        puts(opfuse_reconnect(client) ? opfuse_last_error() : "restored");
    return 0;
}"""
TABLE = np.zeros((1 << 20, 8), np.float32)


@pytest.fixture
def loader(prefix, opfuse):
    source = opfuse.folder / opfuse.write("loader.c", LOADER)
    program = compile_with(prefix, "c", source, opfuse.folder / "loader")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    return lambda name: subprocess.Popen([program, opfuse.folder / name], env=opfuse.env, **pipes)


def look_up(storage=None):
    nodes = [pb.node("Gather", ["table", "x"], ["y"])]
    model = pb.model(
        nodes, [pb.value("x", ["rows"], 7)], ["y"], [pb.tensor(TABLE, "table", storage)]
    )
    return model + pb.message({2: "maker", 5: 7, 14: pb.message({1: "labels", 2: "cat,dog"})})


def test_a_client_learns_of_a_model_and_holds_none_of_it(opfuse, loader):
    with loader(opfuse.write("m.onnx", look_up())) as process:
        growth_kb, *words = process.communicate()[0].split()
    assert words == ["rows", "maker", "7", "labels=cat,dog"]
    assert int(growth_kb) < 10_000 < TABLE.nbytes // 3000


def test_reconnecting_reads_external_data_again(opfuse, loader):
    opfuse.write("blobs/1", look_up(pb.external(location="w.bin")))
    opfuse.write("blobs/2", TABLE.tobytes())
    (opfuse.folder / "snapshot").mkdir()
    os.symlink("../blobs/1", opfuse.folder / "snapshot/m.onnx")
    os.symlink("../blobs/2", opfuse.folder / "snapshot/w.bin")
    with loader("snapshot/m.onnx") as process:
        assert int(process.stdout.readline().split()[0]) < 10_000
        process.stdin.write("\n")
        assert process.stdout.readline() == "restored\n"
        os.utime(opfuse.folder / "blobs/2", (1, 1))
        assert "m.onnx has changed since it was loaded" in process.communicate("\n")[0]


def test_the_library_opens_nothing_outside_the_models_folder(opfuse, loader):
    opfuse.write("secret", "text")
    opfuse.write("model/m.onnx", look_up(pb.external(location="w.bin")))
    os.symlink("../secret", opfuse.folder / "model/w.bin")
    with loader("model/m.onnx") as process:
        assert "external data 'w.bin': it lies outside" in process.communicate()[0]
