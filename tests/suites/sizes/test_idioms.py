"""The plans that a plain precompile makes for what exporters write."""

import json

import pytest

from suites.client.tools import Command, graph, node, port


@pytest.fixture
def plans(tmp_path):
    opfuse = Command(tmp_path)

    def explain(document, *words):
        model = opfuse.write("model.json", document)
        found = json.loads(opfuse("explain", model, "--target", "cpu-avx2", "--json", *words).out)
        return found if isinstance(found, list) else [found]

    return explain


def test_a_cache_grows_through_a_concat_of_itself_alone(plans):
    nodes = [node("Concat", "past", "kept", axis=0), node("Concat", "kept x", "present", axis=0)]
    decoder = graph([port("x", [1]), port("past", ["old"])], nodes, "present")
    assert plans(decoder, "--state", "present=past")[0]["example"]["past"] == [0]


def test_a_sound_has_more_samples_than_a_window(plans):
    window = {"name": "w", "dtype": "float32", "shape": [1, 1, 400], "data": [0.5] * 400}
    frames = node("Conv", "x w", "y", strides=[160])
    (plan,) = plans(graph([port("x", [1, 1, "n"])], [frames], constants=[window]))
    assert "400 <= n <= 1048576" in plan["conditions"]


def test_odd_sizes_are_ordinary(plans):
    two = {"name": "two", "dtype": "int64", "shape": [1], "data": [2]}
    nodes = [node("Shape", "x", "n"), node("Mod", "n two", "odd"), node("Expand", "two odd", "y")]
    found = plans(graph([port("x", ["n"])], nodes, constants=[two]))
    assert {plan["example"]["x"][0] % 2 for plan in found} == {0, 1}


def test_arithmetic_on_sizes_takes_no_launch(plans):
    nodes = [node("Shape", "x", "n")]
    nodes += [node("Cast", "n", "count", to=1), node("Reciprocal", "count", "share")]
    nodes += [node("Mul", "x share", "a"), node("Mul", "z share", "b")]
    (plan,) = plans(graph([port("x", ["n"]), port("z", [3])], nodes, "a b"))
    assert len(plan["launches"]) == 2


def test_a_value_of_sizes_may_pass_32_bits(plans):
    nodes = [node("Size", "x", "count"), node("Mul", "count count", "y")]
    (plan,) = plans(graph([port("x", ["n", 1000])], nodes), "--open", "--shape", "n=1000")
    assert plan["launches"]
