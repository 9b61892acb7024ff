"""opfuse precompile and cache."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from tools.support.daemon import BUILD, Daemon

from .tools import ENVIRONMENT, RELU, graph, node, port

FIXED = RELU | {"inputs": [port("x", [2, 3])]}
NOBODY = 65534


def test_a_folder_with_variants_and_bad_files(alone):
    reshape = graph([port("x", [6]), port("to", [2], "int64")], [node("Reshape", "x to", "y")])
    alone.write("models/a bad.onnx", "version https://git-lfs.github.com/spec/v1\n")
    alone.write("models/deep/open.JSON", RELU)
    lines = (
        "# Two sizes\r\n--shape rows=2\r\n\r\n--shape 'x=4x3' --precision f16 # half\r\n--shap 1"
    )
    alone.write("models/deep/open.JSON.options", lines.encode("utf-16"))
    alone.write("models/reshape.json", reshape)
    alone.write("models/reshape.json.options", "-i to=to.npy")
    alone.write("models/to.npy", np.array([2, 3]))
    alone.write("models/tokenizer.json", {"vocabulary": []})
    alone.write("models/.hidden/x.onnx", "junk")
    process = alone("precompile", "models", "--cache-dir", "new/cache", status=2)
    assert process.out.count("cache miss") == 3
    for message in ("git lfs pull", "'--shape'?", "tokenizer.json is not", "3 precompiled, and 2"):
        assert message in process.err

    alone("cache", "prune", "--max-bytes", "1", "--cache-dir", "new/cache")
    words = ["--shape", "4x3", "--precision", "f16", "--cache-dir", "new/cache", "--runs", 1]
    result = json.loads(alone("bench", "models/deep/open.JSON", *words, "--json").out)
    assert (result["cache"], result["compiled"]) == ("hit", 0)
    assert "open.JSON" in alone("cache", "list", env={"OPFUSE_CACHE_DIR": "new/cache"}).out


def test_nothing_to_do_needs_no_daemon(alone):
    assert "no .onnx" in alone("precompile", ".").err
    assert "gone: No such file" in alone("precompile", "gone", "--cache-dir", "c", status=2).err


def test_no_device(alone):
    words = ["precompile", alone.write("m.json", FIXED), "--cache-dir", "cache"]
    no_driver = {"OCL_ICD_VENDORS": str(alone.folder)}
    assert "install" in alone(*words, env=no_driver, status=1).err
    assert "nothing was precompiled" in alone(*words, "--device-optional", env=no_driver).err
    assert "nothing was" in alone(*words, "--device-optional", "--device", "no such device").err
    assert "cannot connect" in alone(*words[:2], "--device-optional", status=1).err


def test_tuning_through_a_daemon(opfuse):
    process = opfuse("precompile", opfuse.write("m.json", FIXED), "--tune", "0.1")
    assert process.out.startswith("[1/1] m.json: kernels 1")


@pytest.fixture
def public():
    """A folder that another user can reach, with the programs and a graph."""
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        for program in ("opfuse", "opfused"):
            shutil.copy(BUILD / program, folder)
        (folder / "m.json").write_text(json.dumps(FIXED))
        yield folder


def precompile(folder, *words, **options):
    command = ["./opfuse", "precompile", "m.json", *words]
    return subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, **options)


def test_root_becomes_the_owner(public):
    (public / "cache").mkdir(0o700)
    os.chown(public / "cache", NOBODY, NOBODY)
    precompile(public, "--cache-dir", "cache", check=True)
    assert (public / "cache/cache.db").exists()
    assert {path.stat().st_uid for path in (public / "cache").rglob("*")} == {NOBODY}


def test_another_user(public, daemon):
    with Daemon(public, cache_dir=daemon.cache_dir) as shared:
        os.chmod(shared.socket, 0o600)
        refused = precompile(public, "--socket", shared.socket, user=NOBODY)
        assert refused.returncode == 1 and b"Permission denied; ask its owner" in refused.stderr
        os.chmod(shared.socket, 0o666)
        unpinned = precompile(public, "--socket", shared.socket, user=NOBODY, check=True)
        assert b"may be evicted" in unpinned.stderr
        assert (
            precompile(public, "--socket", shared.socket, "--tune=1", user=NOBODY).returncode == 2
        )
