"""Graphs that only some values suit. A load must find such values without seeing any."""

import numpy as np

from suites.daemon.rig import refused

from .documents import branch, document, node, noise

COUNT = ("int64", 1)


def largest(x, k):
    return -np.sort(-x)[..., :k]


def test_a_count_that_must_equal_an_open_extent(load):
    nodes = [node("TopK", "x k", "best -"), node("Concat", "best more", "y", axis=0)]
    inputs = {"x": ("float32", 2, 4), "k": COUNT, "more": ("float32", 1, "n")}
    model, x = load(document(inputs, nodes, "y")), noise(2, 4)
    for k in 3, 4, 0:
        more = noise(1, k)
        model.check(np.concatenate([largest(x, k), more]), x=x, k=[k], more=more)
    with refused("bad_request", "(Concat)"):
        model(x=x, k=[2], more=noise(1, 3))


def test_a_guess_is_not_tied_to_an_extent_before_it_is_accepted(connection):
    nodes = [node("TopK", "x k", "best -"), node("Add", "best other", "y")]
    nodes += [node("Sub", "best other", "z")]
    inputs = {"x": ("float32", 60), "k": COUNT, "other": ("float32", "n")}
    plan = connection.call("explain", graph=document(inputs, nodes, "y z"))["text"]
    assert plan.count("--  read") == 1


def test_two_guesses_that_must_change_together(load):
    nodes = [node("Compress", "x mask", "kept"), node("Slice", "kept zero end", "first")]
    inputs = {"x": ("float32", 3000), "mask": ("bool", 3000), "end": COUNT}
    x, w = noise(3000), np.eye(2000, 2, -1998, "f4")
    model = load(document(inputs, [*nodes, node("MatMul", "first w", "y")], "y", zero=[0], w=w))
    for skipped, end in (0, 2000), (1000, 9999):
        mask = np.arange(3000) >= skipped
        model.check(x[mask][1998:2000], x=x, mask=mask, end=[end])


def test_a_count_that_an_earlier_count_limits(load):
    nodes = [node("Compress", "x first", "some"), node("Compress", "some second", "fewer")]
    inputs = {"x": ("float32", 200), "first": ("bool", 200), "second": ("bool", 200)}
    x, w, places = noise(200), noise(120), np.arange(200)
    model = load(document(inputs, [*nodes, node("Add", "fewer w", "y")], "y", w=w))
    model.check(x[50:170] + w, x=x, first=places >= 50, second=places < 120)


def test_guesses_whose_product_is_too_large(load):
    nodes = [node("Mul", "counts dozen", "shape"), node("Expand", "x shape", "z")]
    nodes += [node("ReduceMax", "z", "y", keepdims=0)]
    inputs = {"x": ("float32",), "counts": ("int64", 6)}
    model = load(document(inputs, nodes, "y", dozen=12))
    model.check(np.float32(3), x=3, counts=[1, 2, 1, 1, 1, 1])


def test_a_branch_that_wants_another_value_than_the_graph(load):
    long = [node("TopK", "first many", "best -")], "best"
    nodes = [node("Slice", "x zero end", "first"), branch("flag", "y", long, ([], "first"))]
    nodes += [node("TopK", "y end", "same -"), node("TopK", "few end", "z -")]
    inputs = {"x": ("float32", 99), "end": COUNT, "flag": ("bool",), "few": ("float32", 3)}
    model, x = load(document(inputs, nodes, "same z", zero=[0], many=[70])), noise(99)
    model.check((largest(x[:2], 2), largest(x[:3], 2)), x=x, end=[2], flag=False, few=x[:3])


def test_a_graph_that_no_value_suits_asks_for_the_value(load):
    nodes = [node("Tile", "x k", "even"), node("MatMul", "even w", "y")]
    with refused("needs_constant", "input 'k'"):
        load(document({"x": ("float32", 4), "k": COUNT}, nodes, "y", w=noise(9, 2)))
