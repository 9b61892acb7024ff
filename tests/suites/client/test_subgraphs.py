"""How the readers turn subgraphs into a document, and follow names into them."""

import json

import msgpack
import numpy as np
import pytest
from tools.support.connection import Connection, LoadedGraph, Refused

from . import protobuf as pb
from .test_readers import INPUT, LARGE, array_of, convert, load
from .tools import X, port

DEEPEST = 32


def branch(nodes, output, initializers=()):
    return pb.graph(nodes, [], [output], initializers)


def choice(output, then, otherwise):
    return pb.node("If", ["c"], [output], then_branch=then, else_branch=otherwise)


def adds(weight, output="t", *initializers):
    return branch([pb.node("Add", ["x", weight], [output])], output, initializers)


def constants_of(document):
    return {constant["name"]: array_of(constant) for constant in document["constants"]}


def test_a_body_has_names_for_its_ports(alone):
    nodes = [pb.node("Add", ["sum", "x"], ["next"])]
    ports = [pb.value(name) for name in ("i", "go", "sum", "listed")]
    body = pb.graph(nodes, ports, ["go", "next"], [pb.tensor(X, "listed")])
    model = pb.model([pb.node("Loop", ["n", "", "x"], ["y"], body=body)], INPUT, ["y"])
    assert convert(alone, "m.onnx", model)["nodes"][0]["attrs"]["body"] == {
        "inputs": ["i", "go", "sum"],
        "nodes": [{"op": "Add", "inputs": ["sum", "x"], "outputs": ["next"]}],
        "outputs": ["go", "next"],
    }


def test_each_reader_of_a_shared_name_keeps_its_own_weight(alone):
    inner = choice("u", adds("w"), adds("w", "t", pb.tensor(X + 2, "w")))
    nodes = [
        choice("y", branch([inner], "u", [pb.tensor(X + 1, "w")]), adds("w")),
        choice(
            "z", branch([], "w", [pb.tensor(X + 3, "w")]), adds("v", "t", pb.tensor(X + 4, "v"))
        ),
    ]
    weights = [pb.tensor(X, "w"), pb.tensor(X + 5, "w@1")]
    document = convert(alone, "m.onnx", pb.model(nodes, INPUT, ["y", "z"], weights))
    y, z = (node["attrs"] for node in document["nodes"])
    u = y["then_branch"]["nodes"][0]["attrs"]
    adders = y["else_branch"], u["then_branch"], u["else_branch"]
    names = [graph["nodes"][0]["inputs"][1] for graph in adders]
    names += [z["then_branch"]["outputs"][0], "v", "w@1"]
    constants = constants_of(document)
    assert [(constants[name] - X).max() for name in names] == [0, 1, 2, 3, 4, 5]


def test_only_large_constant_nodes_leave_their_subgraph(alone):
    def constant(value):
        return branch([pb.node("Constant", [], ["k"], value=value)], "k")

    model = pb.model([choice("y", constant(LARGE), constant(X))], INPUT, ["y"])
    document = convert(alone, "m.onnx", model)
    large, small = document["nodes"][0]["attrs"].values()
    assert large["nodes"] == [] and small["outputs"] == ["k"]
    np.testing.assert_array_equal(constants_of(document)[large["outputs"][0]], LARGE)
    np.testing.assert_array_equal(array_of(small["nodes"][0]["attrs"]["value"]), X)


def test_a_cut_keeps_what_subgraphs_read_and_asks_for_no_other_file(alone, daemon):
    def outside(name):
        return pb.tensor(X, name, pb.external(location=f"{name}.bin"))

    hides = branch([pb.node("Neg", ["x"], ["hidden"]), pb.node("Abs", ["hidden"], ["t"])], "t")
    nodes = [
        pb.node("Relu", ["x"], ["read"]),
        pb.node("Relu", ["x"], ["passed"]),
        pb.node("Add", ["x", "absent"], ["hidden"]),
        choice("a", adds("read"), branch([], "passed")),
        choice("y", adds("a"), branch([choice("u", hides, adds("w", "t", outside("w")))], "u")),
        choice("z", adds("v", "t", outside("v")), adds("x")),
    ]
    model = pb.model(nodes, INPUT, ["z"], [outside("absent")])
    alone.write("w.bin", X.tobytes())
    document = convert(alone, "m.onnx", model, "--outputs", "y")
    assert [node["outputs"] for node in document["nodes"]] == [["read"], ["passed"], ["a"], ["y"]]
    np.testing.assert_array_equal(list(constants_of(document).values()), [X])
    with Connection(daemon.socket) as connection, pytest.raises(Refused) as caught:
        LoadedGraph(connection, alone.folder / "m.onnx", outputs=["y"])
    assert caught.value.error["files"] == ["w.bin"]


def test_functions_and_subgraphs_hold_each_other(alone):
    def call(name, inputs, outputs, **attrs):
        return pb.node(name, inputs, outputs, domain="local", **attrs)

    hides_a = pb.graph([pb.node("Mul", ["a", "b"], ["t"])], [pb.value("a")], ["t"])
    calls = branch([call("Leak", ["a"], ["t"], slope=pb.Reference("slope"))], "t")
    leak = [pb.node("LeakyRelu", ["a"], ["r"], alpha=pb.Reference("slope"))]
    holder = [pb.node("Op", [], ["r"], one=hides_a, two=calls, three=pb.Reference("given"))]
    functions = [pb.function("Leak", ["a"], ["r"], leak)]
    functions += [pb.function("Holder", ["a", "b"], ["r"], holder)]
    outer = branch([call("Holder", ["x", "x"], ["u"], slope=0.5, given=adds("a"))], "u")
    model = pb.model([choice("y", outer, adds("x"))], INPUT, ["y"], [], functions)
    (op,) = convert(alone, "m.onnx", model)["nodes"][0]["attrs"]["then_branch"]["nodes"]
    one, two, three = op["attrs"].values()
    assert op["outputs"] == ["u"] and one["inputs"] != ["x"]
    assert one["nodes"][0]["inputs"] == [*one["inputs"], "x"]
    assert two["nodes"][0].items() >= {"inputs": ["x"], "attrs": {"alpha": 0.5}}.items()
    assert two["nodes"][0]["outputs"] == two["outputs"]
    assert three["nodes"][0]["inputs"] == ["x", "a"]


def nested_onnx(depth):
    """Written from the inside out, in linear time."""
    heads, innermost = [], pb.node("Constant", [], ["y"], value=X)
    size = len(innermost)
    levels = {1: pb.field(12, pb.value("y")), 6: pb.field(1, "body"), 5: pb.node("If", [], ["y"])}
    for number, before in [*levels.items()] * depth + [(1, b""), (7, b"")]:
        heads.append(before + pb.varint(number << 3 | 2) + pb.varint(size))
        size += len(heads[-1])
    return b"".join(reversed(heads)) + innermost


def nested(depth, ending):
    if ending == "json":
        head = '{"outputs": [], "nodes": [{"op": "If", "attrs": {"body": '
        return head * depth + '{"nodes": []}' + "}}]}" * depth
    if ending == "msgpack":
        return (
            msgpack.packb({"nodes": [{"attrs": {"body": {}}}]})[:-1] * depth + b"\x81\xa5nodes\x90"
        )
    return nested_onnx(depth)


def test_the_deepest_subgraph_survives_both_formats(alone):
    document = convert(alone, "m.onnx", nested_onnx(DEEPEST))
    alone("convert", "m.onnx", "m.json")
    alone("convert", "m.json", "m.msgpack")
    spelled = json.loads((alone.folder / "m.json").read_text())
    assert msgpack.unpackb(alone("convert", "m.msgpack", "-").bytes) == spelled
    for _ in range(DEEPEST):
        document, spelled = (one["nodes"][0]["attrs"]["body"] for one in (document, spelled))
    assert document["nodes"][0]["attrs"]["value"]["data"] == X.tobytes()
    assert spelled["nodes"][0]["attrs"]["value"]["data"] == X.ravel().tolist()


def branching(depth):
    graph = {"nodes": [{"op": "Neg", "inputs": ["x"], "outputs": ["y"]}], "outputs": ["y"]}
    for _ in range(depth):
        attrs = {"then_branch": graph, "else_branch": {"nodes": [], "outputs": ["x"]}}
        node = {"op": "If", "inputs": ["c"], "outputs": ["y"], "attrs": attrs}
        graph = {"nodes": [node], "outputs": ["y"]}
    return graph | {"inputs": [port("x", [2, 3]), port("c", [], "bool")]}


def test_a_request_may_have_the_deepest_subgraph_and_no_deeper(daemon):
    with Connection(daemon.socket) as connection:
        found = LoadedGraph(connection, branching(DEEPEST)).run({"x": X, "c": True})
        np.testing.assert_array_equal(found["y"], -X)
        for depth in DEEPEST + 1, 100:
            with pytest.raises(Refused, match=f"limit_exceeded.*subgraphs.* {DEEPEST} deep"):
                LoadedGraph(connection, branching(depth))


@pytest.mark.parametrize("ending", ["onnx", "json", "msgpack"])
@pytest.mark.parametrize("depth", [DEEPEST + 1, 1000, 100_000])
def test_deeper_subgraphs_are_refused(alone, daemon, ending, depth):
    name = alone.write(f"m.{ending}", nested(depth, ending))
    with Connection(daemon.socket) as connection, pytest.raises(Refused) as caught:
        load(connection, alone.folder / name)
    assert caught.value.code == "limit_exceeded"
    for message in caught.value.error["message"], alone.refusal("convert", name, "-"):
        assert "subgraphs" in message and f"{DEEPEST} deep" in message and len(message) < 300
