"""Sizes that a run computes: one plan for all values, and the operator's own error for bad ones."""

import itertools
import math

import numpy as np

from suites.daemon.rig import refused

from .documents import document, node, noise

GRID = ("float32", 6, 8)


def test_a_crop_at_any_position(load):
    inputs = {"x": GRID, "starts": ("int64", 2), "ends": ("int64", 2)}
    nodes = [node("Slice", "x starts ends axes steps", "crop"), node("Neg", "crop", "y")]
    model = load(document(inputs, nodes, "y", axes=[0, 1], steps=[1, -2]))
    x, most = noise(6, 8), np.iinfo(np.int64).max
    for starts, ends in [
        ((1, 7), (4, 0)),
        ((-3, -1), (most, -most)),
        ((4, 2), (2, 5)),
        ((0, 99), (1, 6)),
    ]:
        model.check(
            -x[starts[0] : ends[0], starts[1] : ends[1] : -2], x=x, starts=starts, ends=ends
        )
    assert model.plans() == 1


def test_a_reshape_by_any_value(load):
    nodes = [node("Reshape", "x shape", "z"), node("Softmax", "z", "y")]
    model = load(document({"x": GRID, "shape": ("int64", 3)}, nodes, "y"))
    x = noise(6, 8)
    for given, shape in [((2, 3, 8), (2, 3, 8)), ((0, -1, 2), (6, 4, 2)), ((48, 1, 1), (48, 1, 1))]:
        powers = np.exp(x.reshape(shape))
        model.check(powers / powers.sum(-1, keepdims=True), x=x, shape=given)
    for given, words in [((5, 5, 2), "cannot reshape 6x8 to 5x5x2"), ((-1, -1, 2), "-1 twice")]:
        with refused("bad_request", words):
            model(x=x, shape=given)
    assert model.plans() == 1


def test_a_reshape_by_a_multiple_of_a_count_has_one_plan(load):
    nodes = [node("Compress", "x mask", "kept", axis=1), node("Shape", "kept", "n", start=1, end=2)]
    nodes += [node("Mul", "n three", "length"), node("Concat", "zero length", "shape", axis=0)]
    nodes += [node("Reshape", "kept shape", "y")]
    inputs = {"x": ("float32", 2, 4, 3), "mask": ("bool", 4)}
    model, x = load(document(inputs, nodes, "y", three=3, zero=[0])), noise(2, 4, 3)
    for count in 3, 0, 1:
        model.check(x[:, :count].reshape(2, 3 * count), x=x, mask=np.arange(4) < count)
    assert model.plans() == 1


def test_ranges_rankings_and_expansions_of_a_computed_count(load):
    nodes = [node("Greater", "x zero", "mask"), node("Cast", "mask", "ones", to=7)]
    nodes += [node("ReduceSum", "ones", "k"), node("TopK", "x k", "best -")]
    nodes += [node("Squeeze", "k", "count"), node("Range", "none count one", "steps")]
    nodes += [node("Expand", "zero k", "zeros"), node("Range", "zero x0 half", "halves")]
    inputs = {"x": ("float32", 100), "x0": ("float32",)}
    settings = {"zero": 0.0, "half": 0.5, "none": 0, "one": 1}
    model = load(document(inputs, nodes, "best steps zeros halves", **settings))
    for shift in (0, -2.1, -9, 9):
        x = noise(100) + np.float32(shift)
        count = (x > 0).sum()
        expected = (
            np.sort(x)[::-1][:count],
            np.arange(count),
            np.zeros(count),
            np.arange(0, shift, 0.5),
        )
        model.check(expected, x=x, x0=shift)
    assert model.plans() == 1


def test_a_range_of_floats_is_as_long_as_one_of_constants(load):
    inputs = dict.fromkeys("abc", ("float32",))
    model = load(document(inputs, [node("Range", "a b c", "y")], "y"))
    tenths = [-9, -1, -0.1, 0, 0.1, 0.9, 1, 2.9, 3, 9, 21]
    for values in itertools.product(tenths, tenths, [-3, -1, 1, 2]):
        a, b, c = (float(np.float32(value / 10)) for value in values)
        model.check(a + c * np.arange(math.ceil((b - a) / c)), a=a, b=b, c=c)


def test_counts_that_must_be_equal_are_checked(load):
    nodes = [node("Slice", "x zero a", "first"), node("Slice", "x zero b", "second")]
    inputs = {"x": ("float32", 9), "a": ("int64", 1), "b": ("int64", 1)}
    model = load(document(inputs, [*nodes, node("Add", "first second", "y")], "y", zero=[0]))
    x = noise(9)
    for a, b in [(3, 3), (0, 0), (9, 20), (4, 1), (5, 5), (7, 1)]:
        model.check(x[:a] + x[:b], x=x, a=[a], b=[b])
    assert model.plans() == 2
    with refused("bad_request", "node 'y' (Add): shapes 3 and 4 do not broadcast"):
        model(x=x, a=[3], b=[4])


def test_a_layer_after_a_computed_shape(load):
    nodes = [node("Reshape", "x shape", "z"), node("MatMul", "z w", "y")]
    w = noise(12, 5)
    model = load(document({"x": GRID, "shape": ("int64", 2)}, nodes, "y", w=w))
    model.check(noise(6, 8).reshape(4, 12) @ w, x=noise(6, 8), shape=[-1, 12])


FILLED = document({"shape": ("int64", 1)}, [node("Expand", "one shape", "y")], "y", one=1.0)


def test_a_shape_that_rests_on_a_guessed_value_is_left_to_the_run(load):
    model = load(
        document({"step": ("int64",)}, [node("Range", "zero end step", "y")], "y", zero=0, end=12)
    )
    prepared = model.connection.call("run", graph=model.info["graph"], inputs={}, prepare=True)
    assert prepared == {"shapes": {"y": [-1]}}
    for step in (5, 1, 12):
        model.check(np.arange(0, 12, step), step=step)


def test_prepare_leaves_such_a_size_open_and_too_small_tells_it(load):
    model = load(FILLED)
    assert model.info["outputs"] == [{"name": "y", "dtype": "float32", "shape": [-1]}]
    prepared = model.connection.call("run", graph=model.info["graph"], inputs={}, prepare=True)
    assert prepared == {"shapes": {"y": [-1]}}
    model.inputs["shape"][...] = 7
    with refused("too_small", 'output "y" of 7 needs 28 bytes') as caught:
        model.connection.call("run", **model.request)
    assert caught.value.error["shapes"] == {"y": [7]}


def test_a_run_that_starts_again_for_room_or_memory_takes_its_state_once(load):
    nodes = [node("Expand", "one shape", "ones"), node("CumSum", "ones zero", "y")]
    nodes += [node("ReduceMax", "y", "most", keepdims=0), node("Add", "total most", "next")]
    nodes += [node("Identity", "next", "seen")]
    inputs = {"shape": ("int64", 1), "total": ("float32",)}
    model = load(document(inputs, nodes, "y next seen", one=1.0, zero=0), state={"next": "total"})
    total = 0
    for count in (3, 50_000, 2, 900_000):
        total += count
        model.check((np.arange(1, count + 1), total), shape=[count])


def test_a_run_that_finds_too_little_room_has_still_shortened_its_state(load):
    nodes = [node("Concat", "past x", "present", axis=0), node("Greater", "present zero", "mask")]
    inputs = {"x": ("float32", "n"), "past": ("float32", "m")}
    graph = document(inputs, [*nodes, node("Compress", "present mask", "y")], "y present", zero=0.0)
    model = load(graph, state={"present": "past"})
    model.check([1, 2, 3], x=[1, 2, 3])
    model.inputs["x"][...] = 9
    with refused("too_small", 'output "y" of 3'):
        request = {**model.request, "outputs": {"y": {"bytes": 0}}}
        model.connection.call("run", **request, keep=0)
    model.check([4, 5, 6], x=[4, 5, 6])


def test_a_window_over_a_crop_has_one_plan_for_every_box(load):
    nodes = [node("Split", "box", "starts ends", num_outputs=2)]
    nodes += [node("Slice", "x starts ends axes", "crop"), node("Conv", "crop w", "sums")]
    nodes += [node("Resize", "sums - - sizes", "y")]
    inputs = {"x": ("float32", 1, 1, 12, 12), "box": ("int64", 4)}
    w, x = np.ones((1, 1, 3, 3), "f4"), noise(1, 1, 12, 12)
    model = load(document(inputs, nodes, "y", axes=[2, 3], w=w, sizes=[1, 1, 1, 1]))
    for top, left, side in [(0, 0, 3), (2, 4, 5), (1, 0, 11)]:
        middle = x[0, 0, top + side // 2 - 1 :, left + side // 2 - 1 :][:3, :3]
        model.check([[[[middle.sum()]]]], x=x, box=[top, left, top + side, left + side])
    assert model.plans() == 1


def test_a_long_chain_of_computed_shapes_is_planned(connection):
    inputs = {"x0": GRID} | {f"s{i}": ("int64", 3) for i in range(16)}
    nodes = [node("Reshape", f"x{i} s{i}", f"x{i + 1}") for i in range(16)]
    text = connection.call("explain", graph=document(inputs, nodes, "x16"))["text"]
    assert text.count("--  read") == 16
