"""Loop, Scan and recurrent layers."""

import numpy as np
import pytest
from tools import reference
from tools.reference.recurrent import GATES

from suites.daemon.rig import refused

from .documents import branch, document, node, noise, subgraph


def test_a_counted_loop_carries_values_and_stacks_rows(load):
    steps = [node("Cast", "i", "f", to=1), node("Add", "b f", "next"), node("Neg", "a", "row")]
    body = subgraph("i go a b", steps, "go next a row")
    loop = node("Loop", "trips - x z", "a b rows", body=body)
    inputs = {"trips": ("int64",), "x": ("float32", 3), "z": ("float32", 3)}
    model = load(document(inputs, [loop], "a b rows"))
    for trips in (3, 0, 1, -2, 700, 2):
        a, b, rows = noise(3), noise(3, seed=1), []
        for i in range(trips):
            rows.append(-a)
            a, b = b + np.float32(i), a
        model.check((a, b, np.reshape(rows, (-1, 3))), trips=trips, x=noise(3), z=noise(3, seed=1))
    assert model.plans() == 1


def test_a_condition_ends_a_loop_whose_value_grows(load):
    steps = [node("ReduceSum", "list", "sum"), node("Concat", "list sum", "longer", axis=0)]
    steps += [node("Less", "sum limit", "more")]
    body = subgraph("i go list", steps, "more longer sum")
    loop = node("Loop", "- start x", "y sums", body=body)
    inputs = {"start": ("bool",), "x": ("float32", 1), "limit": ("float32",)}
    model = load(document(inputs, [loop], "y sums"))
    for start, limit in [(True, 100), (False, 100), (True, 0), (True, 2.0**90)]:
        y, more = [1.0], start
        while more:
            y.append(sum(y))
            more = y[-1] < limit
        model.check((y, np.reshape(y[1:], (-1, 1))), start=start, x=[1], limit=limit)
    assert model.plans() == 1


def test_loops_nest_with_branches_and_sizes_from_the_trip(load):
    odd = [node("Mod", "j two", "rest"), node("Equal", "rest one", "odd")]
    arms = [([node(op, "t last", "u")], "u") for op in ("Add", "Sub")]
    inner = subgraph("j go t", [*odd, branch("odd", "v", *arms)], "go v")
    steps = [node("Add", "i one", "count"), node("Unsqueeze", "count zeros", "end")]
    steps += [node("Slice", "x zeros end", "head"), node("ReduceSum", "head", "last", keepdims=0)]
    steps += [node("Loop", "count - s", "next", body=inner)]
    loop = node("Loop", "trips - start", "y", body=subgraph("i go s", steps, "go next"))
    inputs = {"trips": ("int64",), "x": ("float32", 6)}
    model = load(document(inputs, [loop], "y", start=0.0, one=1, two=2, zeros=[0]))
    x = noise(6)
    for trips in (0, 4, 9):
        sums = [x[: i + 1].sum() * (1 if j % 2 else -1) for i in range(trips) for j in range(i + 1)]
        model.check(np.float32(sum(sums)), trips=trips, x=x)
    assert model.plans() == 1


@pytest.mark.parametrize("start", [1.0, [1.0]])
@pytest.mark.parametrize("length", [6, "n"])
def test_a_sum_that_starts_as_one_element_grows_by_broadcasting(load, start, length):
    steps = [
        node("Cast", "i", "f", to=1),
        node("Mul", "x f", "term"),
        node("Add", "s term", "next"),
    ]
    loop = node("Loop", "trips - start", "y", body=subgraph("i go s", steps, "go next"))
    model = load(
        document({"trips": ("int64",), "x": ("float32", length)}, [loop], "y", start=start)
    )
    for trips in (4, 0, 1, 2):
        model.check(
            np.float32(start) + sum(i * noise(6) for i in range(trips)), trips=trips, x=noise(6)
        )


def test_a_peeled_loop_stacks_its_first_row_and_may_end_there(load):
    steps = [node("Add", "s x", "next"), node("ReduceMax", "next", "top", keepdims=0)]
    body = subgraph("i go s", [*steps, node("Less", "top limit", "more")], "more next top")
    loop = node("Loop", "trips - start", "y tops", body=body)
    inputs = {"trips": ("int64",), "x": ("float32", 3), "limit": ("float32",)}
    model = load(document(inputs, [loop], "y tops", start=[0.0]))
    x = np.float32([1, 2, 3])
    for trips, limit, done in [(9, 10, 4), (9, 0, 1), (2, 10, 2), (0, 10, 0)]:
        tops = 3.0 * np.arange(1, done + 1)
        model.check((done * x if done else [0], tops), trips=trips, x=x, limit=limit)
    assert model.plans() == 1


def test_a_body_that_the_sizes_do_not_suit_fails_only_a_run_that_enters_it(load):
    body = subgraph("i go s", [node("Add", "s w", "next")], "go next")
    inputs = {"trips": ("int64",), "x": ("float32", "n"), "w": ("float32", "m")}
    model = load(document(inputs, [node("Loop", "trips - x", "y", body=body)], "y"))
    model.check(3 * noise(3), trips=2, x=noise(3), w=noise(3))
    model.check(noise(2), trips=0, x=noise(2), w=noise(3))
    with refused("bad_request", "broadcast"):
        model(trips=1, x=noise(2), w=noise(3))


def test_rows_must_keep_their_shape(load):
    steps = [node("Gather", "ends i", "end"), node("Slice", "x zeros end", "head")]
    loop = node("Loop", "three", "y", body=subgraph("i go", steps, "go head"))
    inputs = {"ends": ("int64", 3, 1), "x": ("float32", 6)}
    model = load(document(inputs, [loop], "y", three=3, zeros=[0]))
    x = noise(6)
    for end in (2, 5, 0):
        model.check(np.stack([x[:end]] * 3), ends=[[end]] * 3, x=x)
    with refused("bad_request", "a scan output has an extent of 2 in one trip, and 3 in the next"):
        model(ends=[[2], [2], [3]], x=x)


def test_a_loop_over_constants_is_worked_out_at_load(load):
    body = subgraph("i go n", [node("Add", "n i", "next")], "go next")
    nodes = [node("Loop", "four - zero", "n", body=body), node("Reshape", "x n", "y")]
    model = load(document({"x": ("float32", 2, 3)}, nodes, "y", four=4, zero=[0]))
    assert model.info["outputs"][0]["shape"] == [6]


def test_scan_along_any_axis_in_either_direction(load):
    steps = [node("Add", "s a", "sum"), node("Mul", "sum b", "next")]
    settings = {"scan_input_axes": [1, 0], "scan_input_directions": [0, 1], "num_scan_inputs": 2}
    settings |= {"scan_output_axes": [-1], "scan_output_directions": [1]}
    scan = node("Scan", "s x z", "last y", body=subgraph("s a b", steps, "next sum"), **settings)
    inputs = {"s": ("float32", 2), "x": ("float32", 2, "n"), "z": ("float32", "n", 2)}
    model = load(document(inputs, [scan], "last y"))
    for length in (5, 300, 1, 0):
        s, x, z, sums = noise(2), noise(2, length), noise(length, 2) / 2, []
        for a, b in zip(x.T, z[::-1]):
            sums.insert(0, s + a)
            s = sums[0] * b
        model.check((s, np.reshape(sums, (-1, 2)).T), s=noise(2), x=x, z=z)


def test_scan_at_opset_8_pads_short_sequences(load):
    body = subgraph("s a", [node("Add", "s a", "sum")], "sum sum")
    scan = node("Scan", "lengths s x", "last y", body=body, num_scan_inputs=1, directions=[1])
    inputs = {"lengths": ("int64", 2), "s": ("float32", 2), "x": ("float32", 2, 3)}
    model = load(document(inputs, [scan], "last y", opset=8))
    expected = [6, 19], [[3, 5, 6], [15, 19, 0]]
    model.check(expected, lengths=[3, 2], s=[0, 10], x=[[1, 2, 3], [4, 5, 6]])


def recurrent_layer(op, hidden):
    """The attributes, the outputs and the weights of a bidirectional one."""
    attrs = {"direction": "bidirectional"} | ({"linear_before_reset": 1} if op == "GRU" else {})
    rows = GATES[op] * hidden
    weights = {"w": noise(2, rows, 3), "r": noise(2, rows, hidden, seed=1) / (2 * hidden**0.5)}
    return attrs, "y h c" if op == "LSTM" else "y h", weights | {"b": noise(2, 2 * rows, seed=2)}


def right_results(op, attrs, *inputs):
    return tuple(
        reference.apply(op, [x if x is None else reference.widen(x) for x in inputs], attrs)
    )


# A launch takes 2,048 steps of a tiny layer. A batch of 5 takes a product for each step.
@pytest.mark.parametrize(("batch", "lengths"), [(2, (2048, 2049, 4096)), (5, (300,))])
@pytest.mark.parametrize("op", GATES)
def test_one_small_plan_serves_a_recurrent_layer_at_every_length(
    load, connection, op, batch, lengths
):
    attrs, outputs, weights = recurrent_layer(op, 5)
    nodes = [node(op, "x w r b", outputs, **attrs)]
    graph = document({"x": ("float32", "length", batch, 3)}, nodes, outputs, **weights)
    model = load(graph, example={"x": [7, batch, 3]})
    # It takes a plan for each of the device's classes, of which a CPU has one.
    negation = document({"x": ("float32", "length", batch, 3)}, [node("Neg", "x", "y")], "y")
    negation = load(negation, example={"x": [7, batch, 3]})
    for length in (7, 2, *lengths):
        x = noise(length, batch, 3)
        model.check(right_results(op, attrs, x, *weights.values()), x=x)
        negation.check(-x, x=x)
    assert model.plans() == negation.plans()
    fixed, x = load(graph, shapes={"x": [5000, batch, 3]}), noise(5000, batch, 3)
    assert fixed.info["launches"] <= model.info["launches"] < 12
    fixed.check(right_results(op, attrs, x, *weights.values()), x=x)
    plan = connection.call("explain", graph=graph, example={"x": [7, batch, 3]})["text"]
    assert ("recurrence" in plan) == (batch == 2)


@pytest.mark.parametrize("first", [7, 1])
def test_late_plans_find_a_recurrent_layers_weights(load, first):
    """A batch of 1 is a recurrence, and a larger open one a loop of products."""
    attrs, outputs, weights = recurrent_layer("GRU", 70)
    nodes = [node("GRU", "x w r b", outputs, **attrs)]
    graph = document({"x": ("float32", "length", "batch", 3)}, nodes, outputs, **weights)
    model = load(graph, example={"x": [first, 1, 3]})
    for length, batch in (7, 1), (5, 3), (1, 1):
        x = noise(length, batch, 3)
        model.check(right_results("GRU", attrs, x, *weights.values()), x=x)
    assert model.plans() == 3


@pytest.mark.parametrize("batch", [1, 5])
def test_a_recurrent_layer_takes_as_many_steps_as_the_data_say(load, batch):
    attrs, outputs, weights = recurrent_layer("LSTM", 150)
    nodes = [
        node("Slice", "x zeros end", "head"),
        node("LSTM", "head w r b - s s", outputs, **attrs),
    ]
    x, s = noise(400, batch, 3), noise(2, batch, 150, seed=3)
    inputs = {"x": ("float32", *x.shape), "s": ("float32", *s.shape), "end": ("int64", 1)}
    model = load(document(inputs, nodes, outputs, zeros=[0], **weights))
    for end in (3, 0, 400, 1):
        expected = right_results("LSTM", attrs, x[:end], *weights.values(), None, s, s)
        model.check(expected, x=x, s=s, end=[end])
    assert model.plans() == 1


@pytest.mark.parametrize("op", GATES)
def test_a_nan_reaches_only_the_later_steps_of_its_own_sequence(load, op):
    attrs, outputs, weights = recurrent_layer(op, 19)
    x = noise(6, 3, 3)
    x[2, 1, 0], x[4, 2, 1] = np.nan, np.inf
    nodes = [node(op, "x w r b", outputs, **attrs)]
    model = load(document({"x": ("float32", *x.shape)}, nodes, outputs, **weights))
    expected = right_results(op, attrs, x, *weights.values())
    assert np.isnan(expected[0]).sum() == (4 + 3) * 19
    model.check(expected, x=x)
