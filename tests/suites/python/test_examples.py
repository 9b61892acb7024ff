"""The examples and the manual's code, run as a user would, from the package's wheel."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import opfuse
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from tools.support.daemon import ROOT

from . import decoder
from .conftest import PACKAGE
from .models import X, doubling, save_classifier

EXAMPLES = ROOT / "client/examples"


def python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *arguments], stdout=subprocess.PIPE, check=True, **options
    ).stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    shutil.copytree(PACKAGE, folder / "source")
    offline = "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--no-compile"
    python("-m", "pip", "install", *offline, "--target", folder / "site", folder / "source")
    return folder / "site"


def test_the_package_is_typed_and_has_the_projects_version(installed):
    assert f"VERSION := {opfuse.__version__}\n" in (ROOT / "Makefile").read_text()
    assert (installed / f"opfuse-{opfuse.__version__}.dist-info").exists()
    assert (installed / "opfuse/py.typed").exists()


def test_classifying_a_photograph(installed, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(installed))
    Image.new("RGB", (64, 48), (30, 220, 40)).save(tmp_path / "lawn.jpg")
    (tmp_path / "labels").write_text("red\ngreen\nblue\n" + "other\n" * 497)
    save_classifier(tmp_path / "m.onnx")
    output = python(
        EXAMPLES / "classify.py", "m.onnx", "lawn.jpg", "--labels", "labels", cwd=tmp_path
    )
    assert [line.split()[1] for line in output.decode().splitlines()] == ["green"] + ["other"] * 4


# In place of the `tokenizers` package: a token is a letter.
LETTERS = """
from types import SimpleNamespace
class Tokenizer:
    from_str = staticmethod(lambda _: Tokenizer)
    encode = staticmethod(lambda text: SimpleNamespace(ids=[ord(c) - ord("a") for c in text]))
    decode = staticmethod(lambda ids: "".join(chr(ord("a") + token) for token in ids))
"""
# From its release 1.0, a tokenizer is compiled before it is used.
COMPILED_LETTERS = f"""{LETTERS}
Compiled = Tokenizer
class Specification:
    from_str = staticmethod(lambda _: SimpleNamespace(compile=lambda: Compiled))
Tokenizer = Specification
"""


@pytest.mark.parametrize("package", [LETTERS, COMPILED_LETTERS], ids=["0.x", "1.0"])
def test_generating_text(installed, tmp_path, monkeypatch, package):
    monkeypatch.setenv("PYTHONPATH", f"{installed}:{tmp_path}")
    tokens = [ord(letter) - ord("a") for letter in "once"]
    for _ in range(7):
        tokens.append(decoder.next_token(tokens))
    *tokens, end = tokens
    assert end not in tokens[4:]
    (tmp_path / "tokenizers.py").write_text(package)
    (tmp_path / "tokenizer.json").write_text("{}")
    (tmp_path / "config.json").write_text(json.dumps({"eos_token_id": end}))
    (tmp_path / "model.onnx").write_bytes(decoder.model())
    output = python(EXAMPLES / "generate.py", tmp_path, "once")
    assert output == bytes(ord("a") + token for token in tokens) + b"\n"


def test_the_bare_client(daemon, tmp_path):
    (tmp_path / "g.json").write_text(json.dumps(doubling()))
    output = python(
        EXAMPLES / "bare_client.py", daemon.socket, tmp_path / "g.json", input=X.tobytes()
    )
    assert_array_equal(np.frombuffer(output, np.float32), np.ravel([2 * X, -X]))


def test_the_code_of_the_manual(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    save_classifier(tmp_path / "model.onnx")
    (tmp_path / "decoder.onnx").write_bytes(decoder.model())
    script = "\n".join(blocks).replace("224", "8")
    assert python("-c", script, cwd=tmp_path).decode().splitlines() == [
        "(1, 500)",
        "4",
        "[[0]]",
        "0",
        "0",
        "(1, 500)",
        "[ 2. -4.  9.]",
    ]


def test_the_graph_of_the_manual():
    text, *_ = re.findall(r"```json\n(.*?)```", (ROOT / "docs/graphs.md").read_text(), re.DOTALL)
    image = np.arange(18, dtype=np.float32).reshape(1, 3, 2, 3) ** 2
    with opfuse.Session(json.loads(text)) as session:
        assert_array_equal(session.run(None, {"x": image})[0], np.diff(image, axis=1))
