"""Two ways to run cases. Each yields every case with its outputs, or with its refusal."""

import collections
import socket
import subprocess

import numpy as np
from tools.support.connection import Connection, LoadedGraph, Refused
from tools.support.daemon import BUILD


class Host(Connection):
    """Lowering alone: the inputs become constants, and the graph folds."""

    def __init__(self):
        self.socket, theirs = socket.socketpair()
        self.reader = self.socket.makefile("rb")
        with theirs:
            self.process = subprocess.Popen([BUILD / "tests/host"], stdin=theirs)

    def outcome(self, case):
        try:
            result = self.call("fold", graph=case.with_constants(case.feeds).document)
        except Refused as refusal:
            return refusal
        return [np.frombuffer(t["data"], t["dtype"]).reshape(t["shape"]) for t in result.values()]

    def run(self, cases):
        return ((case, self.outcome(case)) for case in cases)

    def close(self):
        super().close()
        assert self.process.wait() == 0


def renamed(graph, prefix):
    """A node or a subgraph, with every tensor's name under the prefix."""
    copy = dict(graph)
    for key in ("inputs", "outputs"):
        copy[key] = [name and prefix + name for name in graph.get(key, [])]
    if "nodes" in graph:
        copy["nodes"] = [renamed(node, prefix) for node in graph["nodes"]]
    if "attrs" in graph:
        copy["attrs"] = {
            name: renamed(value, prefix) if isinstance(value, dict) and "nodes" in value else value
            for name, value in graph["attrs"].items()
        }
    return copy


def join(cases):
    """One document that holds them all, with each one's names under its number."""
    joined = {key: [] for key in ("inputs", "constants", "nodes", "outputs")}
    for number, case in enumerate(cases):
        for key in ("inputs", "constants"):
            joined[key] += [
                {**t, "name": f"{number}/{t['name']}"} for t in case.document.get(key, [])
            ]
        joined["nodes"] += [renamed(node, f"{number}/") for node in case.document["nodes"]]
        joined["outputs"] += [f"{number}/{name}" for name in case.document["outputs"]]
    return {"opset": cases[0].document.get("opset", 21), **joined}


class Device:
    """The daemon. Cases of one opset share a graph, since each load costs the driver so much."""

    def __init__(self, path, batch):
        self.path, self.batch = path, batch

    def run(self, cases):
        by_opset = collections.defaultdict(list)
        with Connection(self.path) as connection:
            for case in cases:
                try:
                    by_opset[case.document.get("opset", 21)].append(self._vet(connection, case))
                except Refused as refusal:
                    yield case, refusal
        for group in by_opset.values():
            for start in range(0, len(group), self.batch):
                yield from self._run_together(group[start : start + self.batch])

    def _vet(self, connection, case):
        """Plans it alone, and makes constants of only those inputs that the daemon asks for."""
        try:
            connection.call("explain", graph=case.document, shapes=case.shapes)
        except Refused as refusal:
            if refusal.code != "needs_constant":
                raise
            return self._vet(connection, case.with_constants(refusal.error["inputs"]))
        return case

    def _run_together(self, cases):
        feeds = {f"{i}/{name}": x for i, case in enumerate(cases) for name, x in case.feeds.items()}
        try:
            with Connection(self.path) as connection:
                shapes = {name: value.shape for name, value in feeds.items()}
                outputs = LoadedGraph(connection, join(cases), shapes=shapes).run(feeds)
        except Refused as refusal:
            half = len(cases) // 2
            if not half:
                return [(cases[0], refusal)]
            return self._run_together(cases[:half]) + self._run_together(cases[half:])
        return [
            (case, [outputs[f"{i}/{name}"] for name in case.document["outputs"]])
            for i, case in enumerate(cases)
        ]
