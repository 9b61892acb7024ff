"""Runs the command, and writes the small graphs that its tests share."""

import json
import os
import subprocess

import numpy as np
from tools.support.daemon import BUILD

# Leaves out the caller's own choice of a daemon.
ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith("OPFUSE_")}
ENVIRONMENT["OPFUSE_SYSROOT"] = "/nonexistent"  # and the warning of an unused GPU
X = np.array([[1, -2, 3], [-4, 5, -6]], np.float32)


def port(name, shape, dtype="float32"):
    return {"name": name, "dtype": dtype, "shape": list(shape)}


def node(op, inputs, output, name=None, **attrs):
    return {"op": op, "name": name or f"make_{output}", "inputs": inputs.split()} | {
        "outputs": [output],
        "attrs": attrs,
    }


def graph(inputs, nodes, outputs="y", **more):
    return {"inputs": inputs, "nodes": nodes, "outputs": outputs.split(), **more}


RELU = graph([port("x", ["rows", 3])], [node("Relu", "x", "y")])
PAIR = graph(
    [port("a", ["rows", 3]), port("b", ["rows", 3])],
    [node("Sub", "a b", "difference"), node("Relu", "difference", "y"), node("Neg", "a", "z")],
    "y z",
)


class Command:
    """opfuse, run in a folder of the test's own."""

    def __init__(self, folder, **env):
        self.folder = folder
        self.env = ENVIRONMENT | {"XDG_CACHE_HOME": str(folder / "caches")} | env

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            with path.open("wb") as file:
                np.save(file, content)
        elif isinstance(content, dict):
            path.write_text(json.dumps(content, indent=1))
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def read(self, name):
        return np.load(self.folder / name)

    def start(self, *words, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [BUILD / "opfuse", *map(str, words)]
        return subprocess.Popen(command, cwd=self.folder, env=self.env | (env or {}), **options)

    def __call__(self, *words, status=0, **options):
        with self.start(*words, **options) as process:
            process.bytes, errors = process.communicate()
        process.out = (process.bytes or b"").decode(errors="replace")
        process.err = (errors or b"").decode()
        assert process.returncode == status, process.out + process.err
        return process

    def refusal(self, *words, **options):
        """The message of a call that must end with status 2 and no results."""
        process = self(*words, status=2, **options)
        assert process.out == ""
        return process.err
