"""Small graphs with open dimensions or state, and a client's side of their runs."""

import math
import mmap
import random

import numpy as np


def port(name, *shape):
    return {"name": name, "dtype": "float32", "shape": list(shape)}


def node(op, inputs, output, **attributes):
    return {"op": op, "inputs": inputs.split(), "outputs": [output], "attrs": attributes}


# Either input may be the one that is broadcast, so it has several plans however they are made.
SUM = {
    "inputs": [port("a", "n", 4), port("b", "m", 4)],
    "nodes": [node("Add", "a b", "y")],
    "outputs": ["y"],
}
EQUAL, LATE, LATER = (5, 5), (5, 1), (1, 5)  # rows of a and b
# Its output and its temporary grow as the square of its input.
OUTER = {
    "inputs": [port("x", "n", 1)],
    "nodes": [
        node("Transpose", "x", "row"),
        node("Mul", "x row", "square"),
        node("MatMul", "square x", "z"),
        node("TopK", "square one", "top", axis=0) | {"outputs": ["top", "places"]},
    ],
    "constants": [{"name": "one", "dtype": "int64", "shape": [1], "data": [1]}],
    "outputs": ["z", "top"],
}
RECURRENT = {
    "inputs": [port("x", "batch", 4), port("h", "batch", 4)],
    "nodes": [node("Add", "x h", "next"), node("Neg", "next", "y")],
    "outputs": ["y", "next"],
}


def decoder(width):
    """It gives back all that it has been given so far, negated."""
    return {
        "inputs": [port("x", "batch", "new", width), port("past", "batch", "old", width)],
        "nodes": [node("Concat", "past x", "present", axis=1), node("Neg", "present", "y")],
        "outputs": ["y", "present"],
    }


def values(*shape):
    """Whole numbers, so that sums are exact."""
    return np.random.default_rng(random.getrandbits(32)).integers(1, 9, shape).astype(np.float32)


class Sized:
    """A loaded graph, and a buffer with a room for each tensor of one run."""

    def __init__(self, client, document, room=mmap.PAGESIZE, **options):
        self.client, self.room = client, room
        self.loaded = client.call("load", graph=document, **options)
        self.graph = self.loaded["graph"]
        names = [port["name"] for port in self.loaded["inputs"] + self.loaded["outputs"]]
        self.buffer, memory = client.attach(len(names) * room)
        self.rooms = dict(zip(names, memory.reshape(len(names), -1), strict=True))

    def place(self, name, **more):
        return {"buffer": self.buffer, "offset": list(self.rooms).index(name) * self.room, **more}

    def request(self, feeds, wanted=None, **options):
        for name, array in feeds.items():
            self.rooms[name][: array.size] = array.ravel()
        wanted = [port["name"] for port in self.loaded["outputs"]] if wanted is None else wanted
        return {
            "graph": self.graph,
            "inputs": {name: self.place(name, shape=array.shape) for name, array in feeds.items()},
            "outputs": {name: self.place(name, bytes=self.room) for name in wanted},
            **options,
        }

    def read(self, result, name="y"):
        shape = result["shapes"][name]
        return self.rooms[name][: math.prod(shape)].reshape(shape).copy()

    def run(self, feeds, over=None, **options):
        return (over or self.client).call("run", **self.request(feeds, **options))

    def status(self):
        graphs = (g for c in self.client.status()["connections"] for g in c["graphs"])
        return next(graph for graph in graphs if graph["hash"] == self.loaded["hash"])


class Adder(Sized):
    """A loaded SUM, whose first plan is for EQUAL."""

    def __init__(self, client, **options):
        example = {"a": [EQUAL[0], 4], "b": [EQUAL[1], 4]}
        super().__init__(client, SUM, example=example, **options)

    def feeds(self, rows):
        return {"a": values(rows[0], 4), "b": values(rows[1], 4)}

    def send(self, rows, over=None, **options):
        return (over or self.client).send("run", **self.request(self.feeds(rows), **options))

    def check(self, over=None, rows=EQUAL, **options):
        feeds = self.feeds(rows)
        self.rooms["y"][:] = np.nan
        result = self.run(feeds, over, **options)
        expected = feeds["a"] + feeds["b"]
        assert np.array_equal(self.read(result), expected)
        assert np.isnan(self.rooms["y"][expected.size :]).all()
        return result


class Decoder(Sized):
    """A loaded `decoder`, and what its state should hold."""

    def __init__(self, client, width=32, **options):
        example = {"x": [1, 2, width], "past": [1, 0, width]}
        super().__init__(
            client, decoder(width), state={"present": "past"}, example=example, **options
        )
        self.width, self.held = width, None

    def step(self, length=2, batch=1, over=None, **options):
        x = values(batch, length, self.width)
        result = self.run({"x": x}, over, **options)
        is_new = self.held is None or options.get("reset")
        self.held = x if is_new else np.hstack([self.held[:, : options.get("keep")], x])
        assert result["state_length"] == self.held.shape[1]
        assert np.array_equal(self.read(result), -self.held)
