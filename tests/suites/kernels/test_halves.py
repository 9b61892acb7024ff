"""Which values may be rounded to half, and which must be."""

import re

import numpy as np
import pytest
from tools import reference
from tools.reference.pointwise import ONNX_CODES
from tools.sweep.case import Builder

TARGETS = [None, "nvidia", "mali-g610"]


def document(feeds, constants, steps, outputs=("y",)):
    """Each step is (result, op, inputs) with optional attrs."""

    def declare(name, x):
        return {"name": name, "dtype": x.dtype.name, "shape": list(x.shape)}

    return {
        "inputs": [declare(*item) for item in feeds.items()],
        "constants": [declare(name, x) | {"data": x.tobytes()} for name, x in constants.items()],
        "nodes": [
            {"op": op, "inputs": inputs.split(), "outputs": y.split(), "attrs": dict(*attrs)}
            for y, op, inputs, *attrs in steps
        ],
        "outputs": list(outputs),
    }


def kinds_of_problem(result):
    return [problem["key"].split()[1] for problem in result["problems"]]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("loudness", [1.0, 1e-3])
def test_mel_spectrogram_keeps_its_range(probe, target, loudness):
    rng, time = np.random.default_rng(0), np.arange(600)
    wave = np.sin(np.arange(6000) * 2 * np.pi * 8 / 600) + rng.standard_normal(6000) / 4
    angles = 2 * np.pi * np.outer(np.arange(32), time)[:, None] / 600
    feeds = {"x": np.float32(wave * loudness)[None, None]}
    constants = {"cos": np.cos(angles), "sin": np.sin(angles), "mel": rng.random((16, 32)) ** 8}
    constants = {name: np.float32(x) for name, x in constants.items()}
    steps = [
        ("re", "Conv", "x cos", {"strides": [200]}),
        ("im", "Conv", "x sin", {"strides": [200]}),
        ("re2", "Mul", "re re"),
        ("im2", "Mul", "im im"),
        ("power", "Add", "re2 im2"),
        ("bands", "MatMul", "mel power"),
        ("y", "Log", "bands"),
    ]
    graph = document(feeds, constants, steps)
    expected = reference.evaluate(graph, feeds)
    assert expected["power"].max() > 65504 * loudness**2
    result = probe.run(graph, feeds, half=True, target=target)
    np.testing.assert_allclose(result["outputs"]["y"], expected["y"], atol=1e-2)
    assert kinds_of_problem(result) == ["half", "float32"]


POWERS = {
    "square": lambda g, x: g.Pow(x, 2),
    "exponential": lambda g, x: g.Exp(x),
    "clamped square": lambda g, x: g.Clip(g.Mul(x, x), 0, 6.6e4),
    "square of what is clamped": lambda g, x: g.Pow(g.Clip(x, -1000, 1000), 2),
    "square of the negative part": lambda g, x: g.Pow(g.Min(x, 0), 2),
    "square of a quotient": lambda g, x: g.Pow(g.Div(x, g.Add(g.Abs(x), 1)), 2),
    "square of a reciprocal": lambda g, x: g.Pow(g.Reciprocal(g.Add(g.Abs(x), 1)), 2),
    "Gram matrix": lambda g, x: g.MatMul(x, g.Transpose(x, perm=[1, 0])),
    "product of a square": lambda g, x: g.MatMul(g.Mul(x, x), g.weight((8, 8))),
}
ACTIVATIONS = {
    "gate": lambda g, x: g.Mul(g.Mul(x, g.Sigmoid(x)), g.input((8, 8))),
    "magnitude": lambda g, x: g.Sqrt(g.Add(g.Mul(x, x), 1)),
    "square clamped to a half's range": lambda g, x: g.Clip(g.Mul(x, x), 0, 6),
    "logarithm": lambda g, x: g.Softplus(x),
    "spelled-out gate": lambda g, x: g.Mul(x, g.Reciprocal(g.Add(g.Exp(g.Neg(x)), 1))),
    "softmax": lambda g, x: g.Softmax(x),
    "norm": lambda g, x: g.LayerNormalization(g.Mul(x, x), g.weight((8,))),
    "cubic inside a bound": lambda g, x: g.Gelu(x, approximate="tanh"),
}


@pytest.mark.parametrize("name", POWERS | ACTIVATIONS)
def test_only_a_power_keeps_a_product_single(probe, name):
    g = Builder()
    y = g.MatMul((POWERS | ACTIVATIONS)[name](g, g.input((8, 8))), g.weight((8, 24), terms=8))
    plan = probe.plan(g.case(y).document(), half=True, target="nvidia", offline=True)
    assert kinds_of_problem(plan)[-1] == ("float32" if name in POWERS else "half")


def sevens():
    b = np.linspace(0.1, 3, 2048).astype(np.float16)
    return {"a": np.float16(7) * b, "b": b}


STEPS = {
    "Floor": ([("y", "Floor", "q")], np.floor),
    "Ceil": ([("y", "Ceil", "q")], np.ceil),
    "Cast": ([("y", "Cast", "q", {"to": ONNX_CODES["int32"]})], np.int32),
    "Equal": ([("y", "Equal", "q seven")], lambda q: q == 7),
    "Mod": ([("y", "Mod", "q seven", {"fmod": 1})], lambda q: np.fmod(q, 7)),
    "Sign": ([("d", "Sub", "q seven"), ("y", "Sign", "d")], lambda q: np.sign(q - 7)),
    "ArgMax": ([("y", "ArgMax", "q")], lambda q: [q.argmax()]),
    "TopK": ([("top y", "TopK", "q three")], lambda q: np.argsort(-q, kind="stable")[:3]),
    "through single": (
        [("wide", "Cast", "q", {"to": ONNX_CODES["float32"]}), ("y", "Floor", "wide")],
        np.floor,
    ),
}


@pytest.mark.parametrize("name", STEPS)
def test_declared_half_is_rounded_before_a_step(probe, name):
    feeds, (steps, function) = sevens(), STEPS[name]
    constants = {"seven": np.array(7, np.float16), "three": np.int64([3])}
    graph = document(feeds, constants, [("q", "Div", "a b"), *steps])
    expected = function(feeds["a"] / feeds["b"])
    np.testing.assert_array_equal(probe.run(graph, feeds)["outputs"]["y"], expected)


@pytest.mark.parametrize("how", ["unfused", "nvidia", "constant"])
def test_floor_of_a_half_quotient(probe, how):
    feeds, constants = ({}, sevens()) if how == "constant" else (sevens(), {})
    graph = document(feeds, constants, [("q", "Div", "a b"), ("y", "Floor", "q")])
    result = probe.run(
        graph, feeds, unfused=how == "unfused", target=how if how == "nvidia" else None
    )
    expected = np.floor(np.divide(*sevens().values()))
    assert (expected != np.floor(np.divide(*sevens().values(), dtype=np.float32))).any()
    np.testing.assert_array_equal(result["outputs"]["y"], expected)


CONTINUOUS = {
    "LeakyRelu": [("y", "LeakyRelu", "q")],
    "PRelu": [("y", "PRelu", "q b")],
    "Elu": [("y", "Elu", "q")],
    "Selu": [("y", "Selu", "q")],
    "LogSoftmax": [("y", "LogSoftmax", "q")],
    "ReduceLogSumExp": [("y", "ReduceLogSumExp", "q")],
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_a_continuous_operator_is_no_step_though_it_compares(probe, name):
    def roundings(*steps):
        graph = document(sevens(), {}, [*steps, *CONTINUOUS[name]])
        plan = probe.plan(graph, target="cpu-avx512", offline=True, source=True)
        return len(re.findall(r"from_half\d*\(half_from", "".join(plan["programs"])))

    assert roundings(("q", "Div", "a b")) == roundings(("q", "Identity", "a"))


def test_a_step_is_found_beyond_a_continuous_operator(probe):
    feeds = sevens()
    steps = [("q", "Div", "a b"), ("d", "Sub", "q a"), ("r", "PRelu", "d b"), ("y", "Floor", "r")]
    graph = document(feeds, {}, steps)
    d = feeds["a"] / feeds["b"] - feeds["a"]
    expected = np.floor(np.where(d < 0, d * feeds["b"], d))
    np.testing.assert_array_equal(probe.run(graph, feeds)["outputs"]["y"], expected)


def test_half_square_that_no_step_reads_does_not_overflow(probe):
    feeds = {"x": np.tile(np.float16([300, 0, 0, 0]), 1024)}
    steps = [("s", "Mul", "x x"), ("m", "ReduceMean", "s"), ("y", "Sqrt", "m")]
    assert probe.run(document(feeds, {}, steps), feeds)["outputs"]["y"] == 150


@pytest.mark.parametrize("target", [None, "nvidia"])
def test_half_attention_with_zeroed_rows_has_weights_that_add_up_to_one(probe, target):
    """ONNX's Attention spells it so. Were the rounded weights not the ones summed, a constant
    would come out a last place off."""
    rng = np.random.default_rng(0)
    feeds = {
        "q": rng.random((6, 40, 8)),
        "k": rng.random((6, 8, 3)),
        "v": np.full((6, 3, 8), 1.999),
    }
    feeds = {name: np.float16(x) for name, x in feeds.items()}
    constants = {"masked": np.arange(40)[:, None] % 7 == 0, "zero": np.array(0, np.float16)}
    steps = [("s", "MatMul", "q k"), ("p", "Softmax", "s"), ("safe", "Where", "masked zero p")]
    graph = document(feeds, constants, [*steps, ("y", "MatMul", "safe v")])
    result = probe.run(graph, feeds, target=target)
    assert result["launches"] == 1
    assert (result["outputs"]["y"] == np.where(constants["masked"], 0, feeds["v"][0, 0])).all()


def test_a_product_of_one_term_rounds_neither_side(probe):
    """So exporters spell a rotary embedding's angles."""
    places, rates = np.float32([[2049], [4001]]), np.float32([[0.7, 0.3, 0.011]])
    graph = document({"x": places}, {"w": rates}, [("y", "MatMul", "x w", {})])
    assert np.array_equal(
        probe.run(graph, {"x": places}, half=True)["outputs"]["y"], places * rates
    )
