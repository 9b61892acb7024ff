"""The execution provider, and `python -m opfuse`, in the oldest and the newest ONNX Runtime."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from tools.support.connection import Connection
from tools.support.daemon import BUILD, ROOT

from . import models
from .conftest import LIBRARY
from .models import rows
from .programs import PROVIDER

CPU = "CPUExecutionProvider"
LAYER = models.layer()
PROGRAM = """
import atexit, os, pickle, sys
import numpy as np
from onnxruntime import InferenceSession
import neighbour

session = InferenceSession(neighbour.MODEL, providers=["CPUExecutionProvider"])
session.run(None, {"x": np.ones((1, 3, 256), np.float32)})
print(__name__, os.path.basename(sys.argv[0]), *sys.argv[1:], session.get_providers()[0])
class Own: pass
atexit.register(pickle.dumps, Own)
os.chdir("..")
sys.exit(7 if os.path.exists(__file__) else 1)
"""
POOL = """
import multiprocessing, sys
from concurrent.futures import ProcessPoolExecutor
from onnxruntime import InferenceSession

session = InferenceSession("layer.onnx")
class Own(str): pass

def ask(depth):
    if depth == 0:
        return Own(session.get_providers()[0])
    with ProcessPoolExecutor(1, multiprocessing.get_context(sys.argv[depth])) as pool:
        return pool.submit(ask, depth - 1).result()

if __name__ == "__main__":
    print(ask(2))
"""


def status(daemon):
    with Connection(daemon.socket) as connection:
        return connection.call("status")


def call(runtime, *command, cwd="/", **env):
    env = os.environ | runtime.env | env
    return subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True)


@pytest.fixture
def own_daemon(runtime, daemon, start_daemon):
    """Starts daemons that find the layer compiled."""
    runtime.load(LAYER)
    return lambda **options: start_daemon("--seed-cache", daemon.cache_dir / "cache.db", **options)


def test_a_whole_model_is_one_load_for_every_size(runtime, graphs):
    assert runtime.load(LAYER) == [PROVIDER, CPU]
    assert "opfuse runs 2 of the model's 2 nodes" in runtime.log and "[W:" not in runtime.log
    for count in 5, 300, 0, 2:
        runtime.check(LAYER, rows(count))
    assert [graph["runs"] for graph in graphs()] == [4]
    runtime.unload()


def test_an_operator_that_we_lack_is_left_between_two_parts(runtime, graphs):
    model = models.with_a_determinant()
    runtime.load(model)
    assert re.search(r"\[W:.*ONNX Runtime: operator Det \(node 'determinant'\)\W", runtime.log)
    assert re.search(r"runs 10 of the model's 11 nodes", runtime.log)
    for count in 9, 40:
        runtime.check(model, rows(count))
    assert [graph["runs"] for graph in graphs()] == [2, 2]


def test_each_part_keeps_its_own_weights_as_codes(runtime, daemon):
    runtime.unload()
    before = status(daemon)["weight_bytes"]
    runtime.load(models.with_a_determinant())
    assert 2 <= (status(daemon)["weight_bytes"] - before) / models.WEIGHTS.size < 2.6


def test_parts_that_do_not_pay_are_left(runtime, graphs):
    model = models.of_little_work()
    runtime.load(model)
    for reason in "runs 0 of", "dtype string", "too little work", "input 'axes' (node 'sum')":
        assert reason in runtime.log
    runtime.check(model, rows(3) | {"text": np.array(["1.5"], object), "axes": np.array([1])})
    assert graphs() == []


def test_branches_stay_whole(runtime, graphs):
    model = models.with_branches()
    runtime.load(model)
    assert ("and 4 in its subgraphs" in runtime.log) == (runtime.release == "oldest")
    for choice in True, False:
        runtime.check(model, rows(64) | {"choice": np.array(choice)})
    runs = [graph["runs"] for graph in graphs()]
    assert runs == ([2] if runtime.release == "newest" else [1, 1])


@pytest.mark.parametrize("case", ["of_a_scalar", "of_rare_sizes"])
def test_a_run_can_tell_what_the_model_does_not(runtime, graphs, case):
    model = getattr(models, case)()
    runtime.load(model)
    runtime.check(model, {"x": np.arange(3 * 4099, dtype=np.float32).reshape(3, -1)})
    assert [graph["runs"] for graph in graphs()] == [1]


def test_a_wrong_size_is_the_program_s_error(runtime):
    runtime.load(models.of_rare_sizes())
    runtime.run({"x": np.zeros((3, 4099), np.float32)})
    with pytest.raises(RuntimeError, match="INVALID_ARGUMENT.*opfuse"):
        runtime.run({"x": np.zeros((3, 4), np.float32)})
    assert runtime.providers_in_use() == [PROVIDER, CPU]


def test_python_goes_on_where_the_model_declares_an_old_shape(runtime):
    model = models.with_an_old_shape()
    runtime.load(model)
    for count, first in (64, PROVIDER), (3, CPU):
        runtime.check(model, {"x": rows(count)["x"][..., None, None]})
        assert runtime.providers_in_use()[0] == first


@pytest.mark.parametrize("adds_the_provider", [False, True])
def test_weights_from_the_session_s_options_count(runtime, adds_the_provider):
    (own,), feed = onnx.load_from_string(LAYER).graph.initializer, rows(3)
    (y,) = runtime.run_with_weights(LAYER, own.name, -models.WEIGHTS, feed, adds_the_provider)
    np.testing.assert_allclose(y, (feed["x"] @ -models.WEIGHTS).clip(0), atol=1e-5)
    assert "AddInitializer replaces" in runtime.log
    runtime.run_with_weights(LAYER, "another", -models.WEIGHTS, feed, adds_the_provider)
    assert "opfuse runs 2 of the model's 2 nodes" in runtime.log


def test_they_count_in_a_branch_too(runtime):
    model, feed = models.with_branches(), rows(64) | {"choice": np.array(True)}
    (name,) = onnx.load_from_string(model).graph.node[0].output
    (y,) = runtime.run_with_weights(model, name, -models.WEIGHTS, feed, True)
    np.testing.assert_allclose(y, (feed["x"] @ -models.WEIGHTS).clip(0), atol=1e-5)


def test_threads_and_a_forked_child_share_a_session(runtime):
    # A child may inherit the locks of ONNX Runtime's own pools of memory as held.
    runtime.load(LAYER, may_pool=False)
    feeds = [rows(2 + 7 * number % 90) for number in range(200)]
    for feed, (y,) in zip(feeds, runtime.run_in_threads(feeds)):
        np.testing.assert_allclose(y, (feed["x"] @ models.WEIGHTS).clip(0), atol=1e-5)
    assert runtime.run_in_child(rows(3))
    assert runtime.run_in_child_beside_a_thread(rows(90))
    runtime.check(LAYER, rows(3))


def test_a_run_waits_through_a_restart(runtime, own_daemon, graphs):
    own = own_daemon()
    runtime.load(LAYER, socket=own.socket)
    runtime.check(LAYER, rows(3))
    own.process.kill()
    own.process.wait()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(runtime.check, LAYER, rows(30))
        own.start()
        running.result()
    assert [graph["runs"] for graph in graphs(own)] == [1]


def test_python_goes_on_without_a_daemon_that_refuses(runtime, own_daemon):
    own = own_daemon()
    runtime.load(LAYER, socket=own.socket)
    own.stop()
    (own.folder / "opfused.conf").write_text("[request]\nnodes = 1\n")
    own.start()
    runtime.check(LAYER, rows(3))
    assert runtime.providers_in_use() == [CPU]


def test_without_a_daemon_it_warns_once(runtime, tmp_path):
    model = models.with_branches()
    runtime.load(model, socket=tmp_path / "absent")
    assert len(re.findall(r"\[W:.*runs this model without opfuse.*absent", runtime.log)) == 1
    runtime.check(model, rows(64) | {"choice": np.array(True)})


def test_a_part_that_does_not_load_is_left(runtime, own_daemon):
    own = own_daemon(config="[connection]\ndevice_bytes = 1K\n")
    runtime.load(LAYER, socket=own.socket)
    assert re.search(r"runs 0 of .* the limit is 1024", runtime.log)
    runtime.check(LAYER, rows(3))


def test_options_reach_the_daemon(runtime, daemon, graphs):
    runtime.load(LAYER)
    (single,), before = graphs(), status(daemon)["latency_us"]["low"]["count"]
    runtime.load(LAYER, priority="low", precision="f16")
    runtime.run(rows(3))
    assert status(daemon)["latency_us"]["low"]["count"] == before + 1
    assert graphs()[0]["hash"] != single["hash"]


@pytest.mark.parametrize(
    ("options", "words"),
    [({"precision": "f8"}, "f32, f16 or f16-fast, not 'f8'"), ({"sockets": "a"}, "no option")],
)
def test_a_wrong_option_is_named(runtime, options, words):
    with pytest.raises(RuntimeError, match=words):
        runtime.load(LAYER, may_fall_back=False, **options)


def test_every_way_to_make_a_session_gets_the_provider(runtime, tmp_path):
    saved = tmp_path / "optimised.onnx"
    assert runtime.first_providers(LAYER, str(saved)) == [PROVIDER] * 5 + [CPU]
    assert saved.exists()


def test_a_precompiled_file_serves_the_provider(runtime, own_daemon, graphs, tmp_path):
    own, path = own_daemon(), tmp_path / "layer.onnx"
    path.write_bytes(LAYER)
    options = "--socket", own.socket, "--shape", "rows=2..64"
    assert call(runtime, "opfuse", "precompile", path, *options).returncode == 0
    before = status(own)
    runtime.load(str(path), socket=own.socket)
    runtime.check(LAYER, rows(7))
    after = status(own)
    assert (after["cache_misses"], after["compiled"]) == (
        before["cache_misses"],
        before["compiled"],
    )
    assert [graph["label"] for graph in graphs(own)] == ["layer.onnx"]


@pytest.mark.parametrize("as_module", [False, True])
def test_a_program_runs_unchanged(runtime, daemon, tmp_path, as_module):
    (tmp_path / "layer.onnx").write_bytes(LAYER)
    (tmp_path / "neighbour.py").write_text(f"MODEL = '{tmp_path}/layer.onnx'")
    (tmp_path / "program.py").write_text(PROGRAM)
    target, folder = (
        (["-m", "program"], tmp_path)
        if as_module
        else ([f"{tmp_path.name}/program.py"], tmp_path.parent)
    )
    command = sys.executable, "-m", "opfuse", "--socket", daemon.socket, *target, "-m", "--socket"
    before = status(daemon)["runs"]
    done = call(runtime, *command, cwd=folder, OPFUSE_SOCKET="")
    assert (done.returncode, done.stderr) == (7, "")
    assert done.stdout == f"__main__ program.py -m --socket {PROVIDER}\n"
    assert status(daemon)["runs"] == before + 1


def test_a_program_s_workers_and_theirs_get_the_provider(runtime, daemon, tmp_path):
    (tmp_path / "layer.onnx").write_bytes(LAYER)
    (tmp_path / "pool.py").write_text(POOL)
    command = sys.executable, "-m", "opfuse", "--socket", daemon.socket, "pool.py"
    done = call(runtime, *command, "forkserver", "spawn", cwd=tmp_path, OPFUSE_SOCKET="absent")
    assert (done.stdout, done.stderr) == (f"{PROVIDER}\n", "")


def test_a_c_program_and_python_find_the_installed_provider(runtime, daemon, tmp_path):
    prefix, model, program = tmp_path / "prefix", tmp_path / "layer.onnx", tmp_path / "program"
    installed = prefix / "lib" / LIBRARY.name
    places = f"BUILD={BUILD}", f"PREFIX={prefix}"
    call(runtime, "make", "-C", ROOT, "--old-file=all", "install", *places, MAKEFLAGS="")
    ask = sys.executable, "-c", "import opfuse; print(opfuse.provider_library())"
    assert call(runtime, *ask, PATH=f"{prefix}/bin").stdout == f"{installed}\n"

    (library,) = runtime.folder.glob("onnxruntime/capi/libonnxruntime.so.1.*")
    (tmp_path / "libonnxruntime.so.1").symlink_to(library)
    flags = f"-I{BUILD}/onnxruntime/include", library, f"-Wl,-rpath,{tmp_path}", "-o", program
    subprocess.run(["cc", ROOT / "client/examples/onnxruntime/run.c", *flags], check=True)
    model.write_bytes(LAYER)
    before = status(daemon)["runs"]
    done = call(runtime, program, model, installed)
    expected = ((np.arange(models.WIDTH) % 17 / 8 - 1) @ models.WEIGHTS).clip(0)
    np.testing.assert_allclose(np.array(done.stdout.split(), float), expected, atol=1e-5)
    assert (done.returncode, status(daemon)["runs"]) == (0, before + 1)
