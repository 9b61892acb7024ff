"""What debian/packages.sh asks for, on releases that offer different packages."""

import shutil
import subprocess
import sys

import pytest
from tools.support.daemon import ROOT


def missing(folder, row, offered):
    """Checks a list of that one row, with a stand-in for apt's lists."""
    shutil.copy(ROOT / "debian/packages.sh", folder)
    (folder / "packages.txt").write_text(f"test {row}\n")
    programs = {"apt-get": "exit 1", "apt-cache": f'echo {offered} | tr " " "\\n" | grep -x "$2"'}
    for name, script in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    env = {"PATH": f"{folder}:/usr/bin:/bin", "PYTHON": sys.executable, "PYTHONPATH": folder}
    command = ["sh", folder / "packages.sh", "check", "test"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    names = done.stderr.partition("\n")[0].partition(":")[2].split()
    assert bool(done.returncode) == bool(names)
    return names


@pytest.mark.parametrize(
    "package, offered, wanted",
    [
        ("new|old", "apt new old", ["new"]),
        ("new|old", "apt old", ["old"]),
        ("tool?", "apt tool", ["tool"]),
        ("tool?", "apt", []),
        ("tool?", "", ["tool"]),
    ],
)
def test_it_asks_for_what_the_release_offers(tmp_path, package, offered, wanted):
    assert missing(tmp_path, f"{package} file /absent", offered) == wanted


def test_a_bare_folder_is_no_module(tmp_path):
    (tmp_path / "thing").mkdir()
    assert missing(tmp_path, "python3-thing python thing", "apt") == ["python3-thing"]
    (tmp_path / "thing/__init__.py").touch()
    assert missing(tmp_path, "python3-thing python thing", "apt") == []
