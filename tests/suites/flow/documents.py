"""Short ways to write documents with subgraphs, and to run them."""

import numpy as np
from tools.support.connection import LoadedGraph


def node(op, inputs, outputs, **attrs):
    """Names are separated by spaces, and "-" skips one."""
    inputs, outputs = ([n.strip("-") for n in names.split()] for names in (inputs, outputs))
    return {"op": op, "inputs": inputs, "outputs": outputs, "attrs": attrs}


def subgraph(inputs, nodes, outputs):
    return {"inputs": inputs.split(), "nodes": nodes, "outputs": outputs.split()}


def branch(condition, outputs, then_branch, else_branch):
    """Each arm is its nodes and its outputs."""
    arms = {"then_branch": subgraph("", *then_branch), "else_branch": subgraph("", *else_branch)}
    return node("If", condition, outputs, **arms)


def constant(name, value):
    value = np.asarray(value)
    value = value.astype("f4") if value.dtype == np.float64 else value
    return {"name": name, "dtype": value.dtype.name, "shape": value.shape, "data": value.tobytes()}


def document(inputs, nodes, outputs, opset=21, **constants):
    """`inputs` maps each name to its dtype and then its dimensions."""
    return {
        "opset": opset,
        "inputs": [{"name": n, "dtype": t[0], "shape": t[1:]} for n, t in inputs.items()],
        "constants": [constant(name, value) for name, value in constants.items()],
        "nodes": nodes,
        "outputs": outputs.split(),
    }


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("f4")


class Model(LoadedGraph):
    def __call__(self, **feeds):
        outputs = list(self.run(feeds).values())
        return outputs[0] if len(outputs) == 1 else outputs

    def check(self, expected, **feeds):
        expected = expected if isinstance(expected, tuple) else (expected,)
        for result, wanted in zip(self.run(feeds).values(), expected, strict=True):
            assert result.shape == np.shape(wanted)
            np.testing.assert_allclose(result, wanted, rtol=1e-5, atol=1e-5)

    def plans(self):
        clients = self.connection.call("status")["connections"]
        graphs = [graph for client in clients for graph in client["graphs"]]
        return next(g["plans"] for g in graphs if g["hash"] == self.info["hash"])
