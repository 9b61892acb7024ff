"""Programs that were written for release 0.1 work with this daemon."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, helper, numpy_helper
from tools.support.connection import Connection
from tools.support.daemon import BUILD, ROOT

from suites.client.tools import ENVIRONMENT, graph, node, port

FRAMES = 9
SIZE = 9000
MEANS = graph(
    [port("image", [SIZE // 3, 3], "uint8")],
    [node("Cast", "image", "wide", to=1), node("ReduceMean", "wide", "y", axes=[0])],
    opset=13,
)
# Large enough to travel by shared memory.
WEIGHTS = np.sin(np.arange(96 * 512, dtype=np.float32)).reshape(96, 512)
X = np.cos(np.arange(3 * 96, dtype=np.float32)).reshape(3, 96)
SCRIPT = """
import json, sys
import numpy as np
{preamble}
import opfuse
model = {model}
with opfuse.Session(model, private=False) as session:
    np.save("y.npy", session.run(None, dict(x=np.load("x.npy")))[0])
print(opfuse.__file__)
"""


@pytest.fixture
def run(daemon, tmp_path):
    """Gives a program's output, having seen that this tree's daemon did so many runs for it."""

    def runs_so_far():
        with Connection(daemon.socket) as connection:
            return connection.call("status")["runs"]

    def run_program(*command, runs, **env):
        before = runs_so_far()
        env = ENVIRONMENT | {"OPFUSE_SOCKET": daemon.socket} | env
        output = subprocess.check_output(command, cwd=tmp_path, env=env, text=True, timeout=300)
        assert runs_so_far() - before == runs
        return output

    return run_program


def expected_line(frame):
    places = np.arange(SIZE)
    means = (places % 3 * 37 * frame + places // 4096).astype(np.uint8).reshape(-1, 3).mean(0)
    return frame, means.argmax(), pytest.approx(means.max(), abs=1e-2)


def parsed(line):
    _, frame, _, best, _, score = line.replace(",", "").replace(":", "").split()
    return int(frame), int(best), float(score)


@pytest.mark.parametrize(
    ("built_with", "run_with"), [("release", "release"), ("release", "tree"), ("tree", "tree")]
)
def test_the_c_example(release, run, tmp_path, built_with, run_with):
    headers = {"release": release / "client", "tree": ROOT / "client"}
    libraries = {"release": release / "build", "tree": BUILD}
    strict = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    places = ["-I", headers[built_with], "-L", libraries[built_with]]
    source, camera = release / "client/examples/camera.c", tmp_path / "camera"
    subprocess.run(["cc", *strict, *places, source, "-lopfuse", "-o", camera], check=True)
    (tmp_path / "m.json").write_text(json.dumps(MEANS))
    output = run(camera, "m.json", str(FRAMES), runs=FRAMES, LD_LIBRARY_PATH=libraries[run_with])
    assert list(map(parsed, output.splitlines())) == list(map(expected_line, range(FRAMES)))


def save_layer(folder):
    """Relu(x @ WEIGHTS), in each form that a session takes."""
    nodes = [helper.make_node("MatMul", ["x", "w"], ["z"]), helper.make_node("Relu", ["z"], ["y"])]
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", width])
        for name, width in zip("xy", WEIGHTS.shape)
    )
    layer = helper.make_graph(nodes, "layer", [x], [y], [numpy_helper.from_array(WEIGHTS, "w")])
    model = helper.make_model(layer, opset_imports=[helper.make_opsetid("", 13)])
    onnx.save_model(model, str(folder / "m.onnx"))
    onnx.save_model(model, str(folder / "apart.onnx"), save_as_external_data=True, location="w")
    document = graph(
        [port("x", X.shape)],
        [node("MatMul", "x w", "z"), node("Relu", "z", "y")],
        constants=[port("w", WEIGHTS.shape) | {"data": WEIGHTS.ravel().tolist()}],
    )
    (folder / "m.json").write_text(json.dumps(document))


WITHOUT_ONNX = "sys.modules['onnx'] = None"


# Without the onnx package, it has the `opfuse` on PATH read the file, which is this tree's.
@pytest.mark.parametrize(
    ("model", "preamble"),
    [
        pytest.param("'m.onnx'", "", id="onnx"),
        pytest.param("'apart.onnx'", "", id="external data"),
        pytest.param("'m.onnx'", WITHOUT_ONNX, id="onnx through the command"),
        pytest.param("'apart.onnx'", WITHOUT_ONNX, id="external data through the command"),
        pytest.param("'m.json'", "", id="json"),
        pytest.param("json.load(open('m.json'))", "", id="document"),
    ],
)
def test_the_python_package(release, run, tmp_path, model, preamble):
    save_layer(tmp_path)
    np.save(tmp_path / "x.npy", X)
    package, script = release / "client/python", SCRIPT.format(model=model, preamble=preamble)
    path = f"{BUILD}:{ENVIRONMENT['PATH']}"
    output = run(sys.executable, "-c", script, runs=1, PYTHONPATH=package, PATH=path)
    assert output.strip() == str(package / "opfuse/__init__.py")
    expected = np.maximum(X.astype(float) @ WEIGHTS, 0)
    assert_allclose(np.load(tmp_path / "y.npy"), expected, atol=1e-5)
