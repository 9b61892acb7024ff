"""The library as it is installed, with the camera example."""

import shlex
import shutil
import subprocess

import numpy as np
import pytest
from tools.support.daemon import BUILD, ROOT

from .tools import ENVIRONMENT, graph, node, port

COMPILERS = {"c": ["cc", "-std=c99"], "c++": ["c++", "-std=c++11"]}
SIZE = 9000
MEANS = graph(
    [port("image", [SIZE // 3, 3], "uint8")],
    [node("Cast", "image", "wide", to=1), node("ReduceMean", "wide", "y", axes=[0])],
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


def expected_line(frame):
    places = np.arange(SIZE)
    means = (places % 3 * 37 * frame + places // 4096).astype(np.uint8).reshape(-1, 3).mean(0)
    return frame, means.argmax(), pytest.approx(means.max(), abs=1e-2)


def parsed(line):
    _, frame, _, best, _, score = line.replace(",", "").replace(":", "").split()
    return int(frame), int(best), float(score)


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
    assert not any(name in dynamic for name in ("OpenCL", "sqlite", "libuv", "libpng", "crypto"))


@pytest.mark.parametrize("language", COMPILERS)
def test_camera(prefix, opfuse, language):
    camera = compile_with(prefix, language, ROOT / "client/examples/camera.c", opfuse.folder / "a")
    model = opfuse.folder / opfuse.write("m.json", MEANS)
    lines = output_of(camera, model, "9", **opfuse.env).splitlines()
    assert list(map(parsed, lines)) == list(map(expected_line, range(9)))


def test_camera_outlives_its_daemon(prefix, opfuse, daemon, start_daemon):
    own = start_daemon(cache_dir=daemon.cache_dir)
    camera = compile_with(prefix, "c", ROOT / "client/examples/camera.c", opfuse.folder / "a")
    # More lines than a pipe holds, so that it cannot finish before the daemon is killed.
    frames = 4000
    command = [camera, opfuse.folder / opfuse.write("m.json", MEANS), str(frames)]
    env = opfuse.env | {"OPFUSE_SOCKET": own.socket}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        lines = [process.stdout.readline()]
        own.process.kill()
        own.process.wait()
        own.start()
        lines += process.stdout.readlines()
    assert process.returncode == 0
    assert sorted(map(parsed, lines)) == list(map(expected_line, range(frames)))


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
