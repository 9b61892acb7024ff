"""If: on constants, on sizes and on data."""

import json

import numpy as np

from suites.daemon.rig import refused

from .documents import branch, document, node, noise, subgraph

ROWS = {"x": ("float32", "n", 4)}
FLAGGED = {**ROWS, "flag": ("bool",)}
NEGATED, DOUBLED = ([node("Neg", "x", "a")], "a"), ([node("Concat", "x x", "a", axis=0)], "a")


def explained(connection, graph, **options):
    return json.loads(connection.call("explain", graph=graph, format="json", **options)["text"])


def test_a_condition_from_constants_or_sizes_leaves_no_trace(connection):
    constant = document(ROWS, [branch("flag", "y", NEGATED, DOUBLED)], "y", flag=True)
    long = [node("Shape", "x", "n", end=1), node("Greater", "n five", "flag")]
    sized = document(ROWS, [*long, branch("flag", "y", NEGATED, DOUBLED)], "y", five=5)
    for graph, rows, op in [(constant, 3, "Neg"), (sized, 9, "Neg"), (sized, 3, "Concat")]:
        plan = explained(connection, graph, example={"x": [rows, 4]})
        assert "flow" not in plan
        assert [o["op"] for launch in plan["launches"] for o in launch["operators"]] == [op]


def test_one_plan_takes_both_arms_whatever_their_shapes(load):
    model = load(document(FLAGGED, [branch("flag", "y", NEGATED, DOUBLED)], "y"))
    for flag in (True, False, True):
        x = noise(1, 4)
        model.check(-x if flag else np.concatenate([x, x]), x=x, flag=flag)
    assert model.plans() == 1


def test_nested_arms_read_outer_values_and_hide_their_names(load):
    inner = branch("big", "a", ([node("Mul", "h h", "x")], "x"), ([], "h"))
    outer = [node("Relu", "x", "h"), node("ReduceMax", "h", "most", keepdims=0)]
    outer += [node("Greater", "most one", "big"), branch("flag", "z", ([inner], "a"), ([], "x"))]
    inputs = {"x": ("float32", 3, 4), "flag": ("bool",)}
    model = load(document(inputs, [*outer, node("Add", "z h", "y")], "y h", one=1.0))
    assert all("bytes" in port for port in model.info["outputs"])
    for flag, scale in [(True, 3), (True, 0.1), (False, 3)]:
        x = noise(3, 4) * np.float32(scale)
        h = np.maximum(x, 0)
        z = x if not flag else h * h if h.max() > 1 else h
        model.check((z + h, h), x=x, flag=flag)


def test_arms_share_their_weights(load):
    w = noise(256, 192)  # whole panels, on any CPU
    arms = [([node("MatMul", "x w", "p"), node(op, "p", "a")], "a") for op in ("Relu", "Neg")]
    inputs = {"x": ("float32", 2, 256), "flag": ("bool",)}
    model = load(document(inputs, [branch("flag", "y", *arms)], "y", w=w))
    assert model.info["weight_bytes"] == w.nbytes
    x = noise(2, 256) / 16
    model.check(np.maximum(x @ w, 0), x=x, flag=True)
    model.check(-(x @ w), x=x, flag=False)


def test_an_arm_that_the_sizes_do_not_suit_fails_only_the_runs_that_take_it(load):
    reshaped = [node("Reshape", "x shape", "a")], "a"
    inputs = {"x": ("float32", 3, 4), "flag": ("bool",)}
    model = load(document(inputs, [branch("flag", "y", NEGATED, reshaped)], "y", shape=[5, 2]))
    with refused("bad_request", "node 'y' (If): node 'a' (Reshape): cannot reshape 3x4 to 5x2"):
        model(x=noise(3, 4), flag=False)
    model.check(-noise(3, 4), x=noise(3, 4), flag=True)


def test_arms_of_different_ranks_take_a_plan_each(load):
    summed = [node("ReduceSum", "x", "a", keepdims=0)], "a"
    inputs = {"x": ("float32", 3, 4), "flag": ("bool",)}
    model = load(document(inputs, [branch("flag", "y", NEGATED, summed)], "y"))
    x = noise(3, 4)
    for flag in (False, True, False, True):
        model.check(-x if flag else x.sum(), x=x, flag=flag)
    assert model.plans() == 2


def test_launches_that_only_an_unwanted_output_needs_do_not_run(load):
    arms = [([node(op, "x", "a"), node("Softmax", "z", "b")], "a b") for op in ("Neg", "Abs")]
    inputs = {"x": ("float32", 3), "z": ("float32", 5, 7), "flag": ("bool",)}
    model = load(document(inputs, [branch("flag", "y w", *arms)], "y w"))
    model(x=noise(3), z=noise(5, 7), flag=True)
    del model.request["outputs"]["w"]
    launches = model.connection.call("run", **model.request, profile=True)["launches"]
    assert [launch["label"] for launch in launches if launch["time_us"] > 0] == ["a"]


def test_faulty_subgraphs_are_named(connection):
    casts = [node("Cast", "x", "a", to=6)], "a"
    for arms, words in [
        ((NEGATED, casts), "output 0 is float32 in one branch, and int32 in the other"),
        ((NEGATED, ([], "a")), "else_branch: outputs[0]: 'a' is not an input"),
        ((NEGATED, ([node("Neg", "y", "a")], "a")), "the graph has a cycle"),
    ]:
        with refused("invalid_graph", words):
            connection.call("load", graph=document(FLAGGED, [branch("flag", "y", *arms)], "y"))


def test_explanations_show_the_flow(connection):
    graph = document(FLAGGED, [branch("flag", "y", NEGATED, DOUBLED)], "y")
    flow = explained(connection, graph, example={"x": [3, 4]})["flow"]
    assert [(line["after_launch"], line["step"]) for line in flow] == [
        (0, "read flag, for 'y'"),
        (0, "if 'y'"),
        (1, "else"),
        (2, "end if"),
    ]
    for form, words in [("text", "--  if 'y'"), ("dot", "k2 -> output0"), ("source", "kernel")]:
        assert words in connection.call("explain", graph=graph, format=form)["text"]


def test_a_condition_on_huge_integers_is_exact(load):
    nodes = [node("Mul", "a b", "product"), node("Less", "a b", "is_less")]
    nodes += [node("Less", "product zero", "wraps"), node("Xor", "is_less wraps", "flag")]
    inputs = {"x": ("float32", 2), "a": ("int64",), "b": ("int64",)}
    model = load(document(inputs, [*nodes, branch("flag", "y", NEGATED, ([], "x"))], "y", zero=0))
    for a, b, flag in [(2**62, 2**62 + 1, True), (2**32, 2**31 + 5, True), (3, 2, False)]:
        model.check(np.array([1, 2]) * (-1 if flag else 1), x=[1, 2], a=a, b=b)


def test_a_placeholder_for_continue_may_pass_through_a_loop_but_not_be_read(load):
    def loop(last):
        steps = [node("Gather", "x i", "row"), node("ReduceMin", "row", "least", keepdims=0)]
        steps += [node("Less", "least zero", "skips")]
        steps += [branch("skips", "sum", ([], "zero"), ([node("Add", "h row", "a")], "a")), last]
        nodes = [node("Loop", "three - start", "y", body=subgraph("i go h", steps, "go next"))]
        inputs = {"x": ("float32", 3, 2)}
        return load(document(inputs, nodes, "y", zero=0.0, three=3, start=[0.0, 0.0]))

    x = [[1, 2], [-1, 5], [3, 4]]
    model = loop(branch("skips", "next", ([], "h"), ([], "sum")))
    model.check([4, 6], x=x)
    assert model.plans() == 1
    with refused("unsupported", "the trips of a loop"):
        loop(node("Add", "h sum", "next"))(x=x)
