"""Each scalar operation of the kernel writer, on the values at the edges of its dtype."""

import itertools
import math

import numpy as np
import pytest
from tools import reference
from tools.reference.pointwise import ONNX_CODES
from tools.support.connection import Refused

# A CPU has functions of its own, and wider vectors.
TARGETS = [None, "mali-g610"]
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -3.5, 1e30, -1e30, math.inf, -math.inf, math.nan]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"]


def run(probe, target, feeds, nodes):
    """Each node is (op, inputs, attrs). Returns their results, in order."""
    document = {
        "inputs": [
            {"name": name, "dtype": str(x.dtype), "shape": list(x.shape)}
            for name, x in feeds.items()
        ],
        "nodes": [
            {"op": op, "inputs": inputs, "outputs": [f"y{i}"], "attrs": attrs}
            for i, (op, inputs, attrs) in enumerate(nodes)
        ],
        "outputs": [f"y{i}" for i in range(len(nodes))],
    }
    outputs = probe.run(document, feeds, target=target)["outputs"]
    return [outputs[name] for name in document["outputs"]]


def pairs(values, dtype):
    a, b = zip(*itertools.product(values, repeat=2), strict=True)
    return np.array(a, dtype), np.array(b, dtype)


def edges(dtype):
    info = np.iinfo(dtype)
    wanted = [info.min, info.min + 1, -7, -2, -1, 0, 1, 2, 3, 11, info.max - 1, info.max]
    return [max(value, info.min) for value in wanted]


def wrapped(values, dtype):
    return np.array([value % 2**64 for value in values], np.uint64).astype(dtype)


def truncated(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def whole_power(a, b):
    return pow(a, b, 2**64) if b >= 0 else a ** (b % 2) if abs(a) == 1 else 0


WHOLE = [
    ("Add", {}, lambda a, b: a + b),
    ("Sub", {}, lambda a, b: a - b),
    ("Mul", {}, lambda a, b: a * b),
    ("Div", {}, truncated),
    ("Mod", {}, lambda a, b: a % b if b else 0),
    ("Mod", {"fmod": 1}, lambda a, b: a - truncated(a, b) * b if b else 0),
    ("Min", {}, min),
    ("BitwiseAnd", {}, lambda a, b: a & b),
    ("BitwiseOr", {}, lambda a, b: a | b),
    ("BitwiseXor", {}, lambda a, b: a ^ b),
    ("BitShift", {"direction": "LEFT"}, lambda a, b: a << (b if 0 <= b < 64 else 64)),
    ("BitShift", {"direction": "RIGHT"}, lambda a, b: a >> (b if 0 <= b < 64 else 64)),
    ("Pow", {}, whole_power),
]


@pytest.mark.parametrize("target", TARGETS)
def test_integer_arithmetic_wraps(probe, target):
    feeds, nodes, expected = {}, [], []
    for dtype in INTEGERS:
        a, b = feeds[f"a{dtype}"], feeds[f"b{dtype}"] = pairs([*edges(dtype), 31, 32, 64], dtype)
        for op, attrs, function in WHOLE[: None if dtype in ("int32", "int64") else -1]:
            nodes.append((op, [f"a{dtype}", f"b{dtype}"], attrs))
            expected.append(wrapped(map(function, a.tolist(), b.tolist()), dtype))
    for node, got, want in zip(nodes, run(probe, target, feeds, nodes), expected, strict=True):
        np.testing.assert_array_equal(got, want, str(node))


def saturated(value, dtype):
    info = np.iinfo(dtype)
    return 0 if math.isnan(value) else int(max(min(value, info.max), info.min))


@pytest.mark.parametrize("target", TARGETS)
def test_casts_saturate_from_floats_and_wrap_from_integers(probe, target):
    powers = [sign * 2.0**bits for sign in (1, -1) for bits in (7, 8, 15, 16, 31, 32, 63)]
    real = np.array([*SPECIAL, *powers, 65519.0, 1.0004883], np.float32)
    whole = np.array(edges("int64") + [2**40 + bits for bits in range(0, 480, 30)], np.int64)
    dtypes = [*INTEGERS, "bool", "float16"]
    nodes = [("Cast", [x], {"to": ONNX_CODES[to]}) for x in ("real", "whole") for to in dtypes]
    with np.errstate(over="ignore"):
        expected = [[saturated(x, to) for x in real.tolist()] for to in INTEGERS]
        expected += [real != 0, real.astype(np.float16), *(whole.astype(to) for to in dtypes)]
    results = run(probe, target, {"real": real, "whole": whole}, nodes)
    for node, got, want in zip(nodes, results, expected, strict=True):
        np.testing.assert_array_equal(got, np.asarray(want, got.dtype), str(node))


@pytest.mark.parametrize("target", TARGETS)
def test_nan_wins_and_never_compares(probe, target):
    a, b = pairs(SPECIAL, np.float32)
    functions = {
        "Min": np.minimum,
        "Max": np.maximum,
        "Equal": np.equal,
        "Less": np.less,
        "GreaterOrEqual": np.greater_equal,
    }
    nodes = [*((op, ["a", "b"], {}) for op in functions), ("Relu", ["a"], {})]
    expected = [*(function(a, b) for function in functions.values()), np.maximum(a, 0)]
    results = run(probe, target, {"a": a, "b": b}, nodes)
    for node, got, want in zip(nodes, results, expected, strict=True):
        np.testing.assert_array_equal(got, want, str(node))


@pytest.mark.parametrize("target", ["nvidia", "mali-g610-mesa"])
def test_quick_functions_beside_half_products_are_within_a_millionth(probe, target):
    x = np.linspace(-12, 12, 37 * 16).astype(np.float16).astype(np.float32).reshape(37, 16)
    identity = np.eye(16, dtype=np.float32).tobytes()
    steps = [("MatMul", ["x", "w"], "p"), ("Erf", ["p"], "erf"), ("Sigmoid", ["p"], "sigmoid")]
    document = {
        "inputs": [{"name": "x", "dtype": "float32", "shape": x.shape}],
        "constants": [{"name": "w", "dtype": "float32", "shape": [16, 16], "data": identity}],
        "nodes": [{"op": op, "inputs": inputs, "outputs": [y]} for op, inputs, y in steps],
        "outputs": ["erf", "sigmoid"],
    }
    results = probe.run(document, {"x": x}, target=target, half=True)["outputs"]
    np.testing.assert_allclose(results["erf"], np.vectorize(math.erf)(x), rtol=0, atol=1e-6)
    np.testing.assert_allclose(results["sigmoid"], 1 / (1 + np.exp(-x)), rtol=0, atol=1e-6)


@pytest.mark.parametrize("target", [None, "mali-g610-mesa"])
def test_own_functions_are_within_a_few_last_places(probe, target):
    tiny = np.geomspace(1e-30, 1, 2000)
    x = np.concatenate([np.linspace(-86, 90, 50001), np.linspace(-5, 5, 50001), tiny, -tiny])
    x = np.concatenate([x, SPECIAL]).astype(np.float32)
    functions = {
        "Exp": np.exp,
        "Tanh": np.tanh,
        "Erf": np.vectorize(math.erf),
        "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
        "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    }
    results = run(probe, target, {"x": x}, [(op, ["x"], {}) for op in functions])
    for (op, function), got in zip(functions.items(), results, strict=True):
        with np.errstate(over="ignore", invalid="ignore"):
            want = function(x.astype(np.float64)).astype(np.float32)
        np.testing.assert_allclose(got, want, rtol=4 * 2.0**-23, atol=3e-38, err_msg=op)


def test_sines_are_within_a_few_last_places_at_any_size(probe):
    x = np.concatenate([np.geomspace(1e-30, 1e12, 50000), np.arange(90000) * math.pi / 2, SPECIAL])
    x = np.concatenate([x, -x]).astype(np.float32)
    sin, cos = run(probe, None, {"x": x}, [("Sin", ["x"], {}), ("Cos", ["x"], {})])
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(sin, np.sin(x.astype(np.float64)), rtol=4 * 2.0**-23)
        np.testing.assert_allclose(cos, np.cos(x.astype(np.float64)), rtol=4 * 2.0**-23)
    assert (np.signbit(sin) == np.signbit(x))[x == 0].all()


@pytest.mark.parametrize("target", TARGETS)
def test_inverse_and_hyperbolic_functions_are_accurate_at_both_ends(probe, target):
    near = np.geomspace(1e-7, 1, 3000)
    x = [np.geomspace(1e-30, 3e38, 30000), np.linspace(0, 90, 30000), 1 - near, 1 + near, SPECIAL]
    x = np.concatenate([*x, -np.concatenate(x)]).astype(np.float32)
    ops = ["Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"] + ["Tan"] * (
        not target
    )
    results = run(probe, target, {"x": x}, [(op, ["x"], {}) for op in ops])
    for op, got in zip(ops, results, strict=True):
        with np.errstate(all="ignore"):
            want = getattr(np, op.replace("A", "arc").lower())(np.float64(x)).astype(np.float32)
        np.testing.assert_allclose(got, want, rtol=6 * 2.0**-23, err_msg=op)
        assert (np.signbit(got) == np.signbit(want))[want == 0].all(), op


def test_uint32_is_ordered_and_converted_without_a_sign(probe):
    a, b = pairs([0, 1, 2**31 - 1, 2**31, 2**32 - 1], np.uint32)
    cases = [
        (("Less", ["a", "b"], {}), a < b),
        (("Max", ["a", "b"], {}), np.maximum(a, b)),
        (("ReduceMax", ["a"], {}), [a.max()]),
        (("ReduceSum", ["a"], {}), [a.sum(dtype=np.uint32)]),
        (("ArgMax", ["b"], {}), [b.argmax()]),
        (("Cast", ["a"], {"to": ONNX_CODES["float32"]}), np.float32(a)),
        (("Cast", ["a"], {"to": ONNX_CODES["int64"]}), np.int64(a)),
    ]
    results = run(probe, None, {"a": a, "b": b}, [node for node, _ in cases])
    for (node, want), got in zip(cases, results, strict=True):
        np.testing.assert_array_equal(got, want, str(node))


@pytest.mark.parametrize("target", [None, "nvidia"])
def test_doubles_keep_their_precision(probe, target):
    rng = np.random.default_rng(0)
    feeds = {"x": rng.random((37, 300)) + 0.5, "y": 1 + rng.random((37, 300)) * 1e-9}
    feeds |= {"pick": rng.random((37, 300)) < 0.5, "rows": np.int64([5, 0, 36])}
    feeds |= {"w": rng.random((300, 5))}
    unary = ["Exp", "Log", "Sqrt", "Sin", "Erf", "Tanh", "Sigmoid", "Gelu", "Relu", "Round"]
    unary += ["Softmax", "ReduceSum", "ReduceMax", "ReduceL2", "ArgMax", "Transpose"]
    nodes = [(op, ["x"], {}) for op in unary]
    nodes += [(op, ["x", "y"], {}) for op in ["Add", "Div", "Pow", "Min", "Less", "Equal"]]
    nodes += [("Where", ["pick", "x", "y"], {}), ("Gather", ["x", "rows"], {})]
    nodes += [("Concat", ["x", "y"], {"axis": 1}), ("MatMul", ["x", "w"], {})]
    for (op, inputs, attrs), got in zip(nodes, run(probe, target, feeds, nodes), strict=True):
        (want,) = reference.apply(op, [feeds[name] for name in inputs], attrs)
        assert got.dtype == want.dtype
        np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=1e-13, err_msg=op)


def test_casts_from_and_to_doubles(probe):
    # The last two would be rounded twice by way of a single.
    x = np.array([*SPECIAL, 2**31 - 0.5, -(2**31) - 1, 2**32 - 1, 2**53, 2**63, 1e-300, 1e300])
    x = np.append(x, [2**24 + 1, 1 + 2**-11 + 2**-40])
    whole = np.resize(np.int64([2**53 - 1, -(2**63), 7]), len(x))
    floats = ["bool", "float16", "float32"]
    nodes = [("Cast", ["x"], {"to": ONNX_CODES[to]}) for to in [*INTEGERS, *floats]]
    nodes += [("Cast", ["whole"], {"to": ONNX_CODES["float64"]})]
    with np.errstate(over="ignore"):
        expected = [[saturated(value, to) for value in x.tolist()] for to in INTEGERS]
        expected += [*(x.astype(to) for to in floats), np.float64(whole)]
    results = run(probe, None, {"x": x, "whole": whole}, nodes)
    for node, got, want in zip(nodes, results, expected, strict=True):
        np.testing.assert_array_equal(got, np.asarray(want, got.dtype), str(node))


def test_doubles_are_refused_by_name_where_the_device_has_none(probe):
    nodes = [("Cast", ["x"], {"to": ONNX_CODES["int32"]})]
    with pytest.raises(
        Refused, match=r"float64, which Mali-G610 does not have \(input 'x'\)"
    ) as refusal:
        run(probe, "mali-g610", {"x": np.zeros(4)}, nodes)
    assert refusal.value.code == "unsupported"
