"""Chains of matrix products with seeded weights, as documents and as files, and loads of them."""

import os
from pathlib import Path

import msgpack
import numpy as np

WIDTH = 384  # whole panels on any CPU
LAYER_BYTES = 4 * WIDTH * WIDTH


def matrix(seed):
    return np.random.default_rng(seed).standard_normal((WIDTH, WIDTH), np.float32) / 20


def chain(*seeds):
    """x times the matrix of each seed in turn, for any number of rows."""
    names = ["x", *(f"h{place}" for place in range(1, len(seeds))), "y"]
    weight = {"dtype": "float32", "shape": [WIDTH, WIDTH]}
    return {
        "inputs": [{"name": "x", "dtype": "float32", "shape": ["rows", WIDTH]}],
        "constants": [
            {"name": f"w{place}", **weight, "data": matrix(seed).tobytes()}
            for place, seed in enumerate(seeds)
        ],
        "nodes": [
            {"op": "MatMul", "inputs": [names[place], f"w{place}"], "outputs": [names[place + 1]]}
            for place in range(len(seeds))
        ],
        "outputs": ["y"],
    }


def save(path, *seeds):
    """Writes over a file that is there, and keeps its inode."""
    path.write_bytes(msgpack.packb(chain(*seeds)))
    return path


class Chain:
    """A loaded chain. `source` is a file, or else the seeds."""

    def __init__(self, connection, source, rows=16, **options):
        self.connection, self.rows = connection, rows
        options.setdefault("shapes", {"x": [rows, WIDTH]})
        if isinstance(source, Path):
            with open(source, "rb") as file:
                self.info = connection.call("load", file.fileno(), file=source.name, **options)
        else:
            self.info = connection.call("load", graph=chain(*source), **options)

    def check(self, *seeds):
        (x, source), (y, target) = (
            self.connection.tensor("float32", (self.rows, WIDTH)) for _ in "xy"
        )
        x[...] = expected = matrix(0)[: self.rows]
        for seed in seeds:
            expected = expected @ matrix(seed)
        self.connection.call(
            "run", graph=self.info["graph"], inputs={"x": source}, outputs={"y": target}
        )
        np.testing.assert_allclose(y, expected, atol=1e-4)
        return self

    def unload(self):
        self.connection.call("unload", graph=self.info["graph"])


def bytes_read(pid):
    """By the process, and by those of its children that have ended."""
    return int(Path(f"/proc/{pid}/io").read_text().split()[1])


def weights_in_memory(pid):
    """The pages of the segments that a front holds."""
    total = 0
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            total += 512 * link.stat().st_blocks * ("opfuse-weights" in os.readlink(link))
        except FileNotFoundError:
            continue
    return total
