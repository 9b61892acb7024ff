"""Release 0.1's own programs, built from this repository's history."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

COMMIT = "37d2fdacd0f068395bf2b68ea3df4a6fe6d83512"
PROGRAMS = ["build/opfuse", "build/opfused", "build/libopfuse.so"]


def git(root, *words):
    return subprocess.run(["git", "-C", root, *words], capture_output=True, text=True, check=False)


def why_absent(root):
    """What keeps the release's source out of reach, or None."""
    if not (root / ".git").exists():
        return "this tree has no .git"
    if not shutil.which("git"):
        return "git is not installed"
    shallow = git(root, "rev-parse", "--is-shallow-repository")
    if shallow.returncode:
        return f"git cannot read this checkout: {shallow.stderr.strip()}"
    if git(root, "cat-file", "-e", COMMIT).returncode == 0:
        return None
    if shallow.stdout.strip() == "true":
        return "this checkout is shallow; run `git fetch --unshallow`"
    return "this checkout's history lacks it"


def unpack(root, tree):
    """The tree appears only when it is whole."""
    with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
        archive = subprocess.check_output(["git", "-C", root, "archive", "--prefix=tree/", COMMIT])
        subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
        Path(scratch, "tree").rename(tree)


def built(root, build):
    """The release's tree, with its programs in its own `build`."""
    tree = build / "releases" / COMMIT[:7]
    tree.parent.mkdir(parents=True, exist_ok=True)
    jobs = f"--jobs={len(os.sched_getaffinity(0))}"
    settings = ["BUILD=build", "CFLAGS=-O0", "LDFLAGS="]
    command = ["make", "--silent", "-C", tree, jobs, *settings, *PROGRAMS]
    with open(tree.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # test files run side by side
        if not tree.exists():
            unpack(root, tree)
        subprocess.run(command, env=os.environ | {"MAKEFLAGS": ""}, check=True)
    return tree
