"""The `survey` method, which compiles nothing."""

import pytest

from .rig import refused
from .sized import node


def port(name, shape, dtype="float32"):
    return {"name": name, "dtype": dtype, "shape": shape}


def graph(*nodes, inputs=()):
    return {"inputs": [port("x", [4, 4]), *inputs], "nodes": nodes, "outputs": ["y"]}


BRANCHES = {
    "then_branch": {"nodes": [node("Det", "a", "inner")], "outputs": ["inner"]},
    "else_branch": {"outputs": ["a"]},
}
RELU = node("Relu", "x", "a")
# A graph, and for each obstacle its place, its name and some of its reason.
CASES = {
    "operators, out of order and without the dead": (
        graph(node("Det", "b", "y"), RELU, node("Unique", "a", "b"), node("Det", "a", "dead")),
        [(0, "y", "operator Det"), (2, "b", "operator Unique")],
    ),
    "in a subgraph": (
        graph(RELU, node("If", "c", "y", **BRANCHES), inputs=[port("c", [], "bool")]),
        [(1, "inner", "operator Det")],
    ),
    "an input's dtype": (
        graph(
            node("Identity", "s", "t"), node("Shape", "t", "y"), inputs=[port("s", [], "string")]
        ),
        [(0, "t", "dtype string")],
    ),
    "an output's dtype": (graph(RELU, node("Cast", "a", "y", to=16)), [(1, "y", "bfloat16")]),
    "a setting": (
        graph(RELU, node("ReduceSum", "a axes", "y"), inputs=[port("axes", [1], "int64")]),
        [(1, "y", "setting from input 'axes'")],
    ),
    "shapes that do not fit": (
        graph(RELU, node("Add", "a z", "y"), inputs=[port("z", [3])]),
        [(1, "y", "do not broadcast")],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_obstacles(client, case):
    document, expected = CASES[case]
    result = client.call("survey", graph=document)
    found = result.pop("obstacles")
    assert [(one["node"], one["name"]) for one in found] == [one[:2] for one in expected]
    assert all(words in one["reason"] for one, (*_, words) in zip(found, expected))
    assert result == {}


def test_a_graph_that_would_load_tells_its_work(client):
    before = client.call("status")
    result = client.call("survey", graph=graph(node("MatMul", "x x", "y")))
    assert result == {"obstacles": [], "flops": 2 * 4**3, "port_bytes": 2 * 64}
    after = client.call("status")
    assert all(after[key] == before[key] for key in ("loads", "loads_failed", "compiled"))


def test_doubles_depend_on_the_device(client):
    document = graph(RELU, node("Cast", "a", "b", to=11), node("Cast", "b", "y", to=6))
    assert client.call("survey", graph=document)["obstacles"] == []
    found = client.call("survey", graph=document, target="mali-g610")["obstacles"]
    assert [one["node"] for one in found] == [1, 2]


def test_sizes_are_no_node_s_fault(client):
    document = graph(node("Reshape", "z to", "y"), inputs=[port("z", ["a", "b", "c"])])
    document["constants"] = [port("to", [1], "int64") | {"data": [10007 * 10009]}]
    assert client.call("survey", graph=document) == {"obstacles": []}


def test_a_broken_document_is_refused(client):
    with refused("invalid_graph", "nowhere"):
        client.call("survey", graph=graph(node("Relu", "nowhere", "y")))
