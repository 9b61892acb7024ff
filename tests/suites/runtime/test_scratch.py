"""Loads go on when the driver's scratch folder is deleted or fills up."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from suites.daemon.wire import Client, Scaler


def scratch_of(pid):
    """The folder that a process holds locked."""
    targets = (Path(os.readlink(link)) for link in Path(f"/proc/{pid}/fd").iterdir())
    return next(path for path in targets if path.parent.name == f"opfuse-{os.geteuid()}")


@pytest.fixture
def harmful_linker(tmp_path):
    """harmful_linker(script) is an environment where PoCL's first link runs that script first.

    The linker is the one program that a builder starts, and so marks the midst of a compile.
    """

    def make(script):
        linker = tmp_path / "ld"
        once = f'if mkdir "{tmp_path}/done" 2>/dev/null; then {script}; fi'
        linker.write_text(f'#!/bin/sh\n{once}\nexec {shutil.which("ld")} "$@"\n')
        linker.chmod(0o755)
        return {"COMPILER_PATH": str(tmp_path), "PATH": f"{tmp_path}:{os.environ['PATH']}"}

    return make


def fill(disk):
    subprocess.run(["cp", "/dev/zero", disk / "filling"], stderr=subprocess.DEVNULL, check=False)


@pytest.mark.parametrize("what", ["", "/*"], ids=["folder", "contents"])
def test_a_compile_outlives_its_folder(start_daemon, harmful_linker, what):
    env = harmful_linker(f'rm -rf "${{POCL_CACHE_DIR:?}}"{what}')
    daemon = start_daemon("--device", "portable", env=env)
    with Client.to(daemon.socket) as client:
        Scaler(client).check()
    assert "was deleted during a compile" in daemon.log()


def test_tuning_blames_no_candidate_for_a_lost_folder(new_site, start_daemon, harmful_linker):
    site = new_site()
    # Beside other tests, a polite compile could outlast the tuner's patience.
    start = functools.partial(start_daemon, "--device", "portable", config="[compile]\nnice = 0\n")
    site.daemon = start()
    site.load()
    env = harmful_linker('rm -rf "${POCL_CACHE_DIR:?}"')
    site.daemon = start(env=env, cache_dir=site.daemon.cache_dir)
    site.load(tune_s=0.001)
    outcomes = {trial["outcome"] for trial in site.listing()["trials"]}
    assert outcomes and outcomes <= {"timed", "won", "lost"}
    assert "was deleted during a compile" in site.daemon.log()


def test_a_compile_moves_from_a_folder_that_fills(start_daemon, harmful_linker, small_disk):
    disk = small_disk(32)
    env = harmful_linker(f'cp /dev/zero "{disk}/filling"') | {"TMPDIR": str(disk)}
    daemon = start_daemon("--device", "portable", env=env)
    with Client.to(daemon.socket) as client:
        Scaler(client).check()
    assert "is full during a compile" in daemon.log()
    assert f"{disk}/opfuse-{os.geteuid()} is nearly full" in daemon.log()


def test_a_nearly_full_place_is_passed_over(start_daemon, small_disk):
    disk = small_disk(1)
    daemon = start_daemon("--device", "portable", env={"TMPDIR": str(disk)})
    with Client.to(daemon.socket) as client:
        Scaler(client).check()
    assert f"{disk}/opfuse-{os.geteuid()} is nearly full" in daemon.log()


@pytest.mark.parametrize("harm", ["was deleted", "is full"])
def test_the_executor_moves_to_a_new_folder(start_daemon, small_disk, harm):
    disk = small_disk(32) if harm == "is full" else None
    daemon = start_daemon("--device", "portable", env={"TMPDIR": str(disk or "")})
    with Client.to(daemon.socket) as client:
        earlier = Scaler(client)
        if disk:
            fill(disk)
        else:
            shutil.rmtree(scratch_of(client.status()["executor_pid"]))
        # A program that the executor has loaded before, and then a new one.
        Scaler(client, factor=3).check()
        Scaler(client, size=17).check()
        earlier.check()
    assert harm in daemon.log()
