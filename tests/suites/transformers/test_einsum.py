"""Einsum: its values against NumPy's, the kernels that it reaches, and what it refuses."""

import numpy as np
import pytest
from long.conformance.case import PASSED, judge
from long.conformance.engines import Device, Host
from long.conformance.examples import example
from tools.support.connection import Refused

from suites.client.tools import graph, node, port

from .layers import families
from .test_attention import plans_at_sizes, run_at_sizes

EXTENTS = dict(zip("abcdhkqgB", [2, 3, 4, 5, 2, 6, 3, 2, 3]))
EQUATIONS = [
    "ab,bc", "ab,cb->ca", "aB,Bc,cd,d", "a,b->ba", "ab,ab->a", "aa", "aba->ba", "aab,bcc->ca",
    "ab,cd->", "bqhgd,bkhd->bhgqk", ",ab", "a...b,...bc->...ca", "B...,a...",
]  # fmt: skip


def case_for(equation, dtype):
    rng = np.random.default_rng(len(equation))
    terms = equation.split("->")[0].replace("...", "hq").split(",")
    inputs = [np.array(rng.integers(-9, 9, [EXTENTS[x] for x in term]), dtype) for term in terms]
    right = np.array(np.einsum(equation, *(x.astype(np.int64) for x in inputs))).astype(dtype)
    return example("Einsum", inputs, right, equation=equation)


def faults(engine, cases):
    return [(c.name, judge(c, y)) for c, y in engine.run(cases) if judge(c, y)[0] != PASSED]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "int64"])
def test_values_on_the_host(dtype):
    with Host() as host:
        assert faults(host, [case_for(equation, dtype) for equation in EQUATIONS]) == []


def test_values_on_the_device(daemon):
    cases = [case_for(equation, "float32") for equation in EQUATIONS]
    cases.append(example("Einsum", [[[1], [2]], [[3, 4]]], [7, 14], equation=" ab, ab -> a"))
    assert faults(Device(daemon.socket, batch=64), cases) == []


def ports_for(terms, extents):
    return [port(name, [extents[x] for x in term]) for name, term in terms.items()]


def test_a_chain_is_contracted_in_a_cheap_order(explain):
    inputs = ports_for({"a": "ij", "b": "jk", "c": "kl"}, {"i": 512, "j": 512, "k": 512, "l": 16})
    plan = explain(graph(inputs, [node("Einsum", "a b c", "y", equation="ij,jk,kl")]), "cpu-avx2")
    assert families(plan) == ["cpu_gemm"] * 2
    assert plan["flops"] < 1.1 * 2 * 2 * 512 * 512 * 16


def test_weights_on_either_side_are_packed_for_one_product(explain):
    weights = port("w", [4, 16, 32]) | {"data": [0.5] * 2048}
    for names, equation in ("x w", "bsd,hkd->bhsk"), ("w x", "hkd,bsd->bhsk"):
        nodes = [node("Einsum", names, "y", equation=equation)]
        document = graph([port("x", ["batch", "length", 32])], nodes, constants=[weights])
        plan = explain(document, "cpu-avx2", batch=2, length=64)
        assert [launch["schedule"].split()[0] for launch in plan["launches"]] == ["cpu_gemm"]


def test_one_plan_serves_open_sizes(probe):
    inputs = [port("x", ["n", "n", "m"]), port("z", ["m", 3])]
    document = graph(inputs, [node("Einsum", "x z", "y", equation="iij,jk->ki")])
    rng = np.random.default_rng(0)
    runs = [
        {"x": rng.standard_normal((n, n, m), "f4"), "z": rng.standard_normal((m, 3), "f4")}
        for n, m in [(3, 5), (21, 2), (2, 40)]
    ]
    assert plans_at_sizes(probe, document, runs) == [0, 0, 0]
    for feeds, result in zip(runs, run_at_sizes(probe, document, runs)):
        np.testing.assert_allclose(result["y"], np.einsum("iij,jk->ki", *feeds.values()), atol=1e-5)


def test_empty_and_very_many_operands():
    empty = [np.ones((2, 0), "f4"), np.ones((0, 3), "f4")]
    cases = [example("Einsum", empty, np.zeros((2, 3), "f4"), equation="ab,bc")]
    cases.append(example("Einsum", [[1, -1]] * 301, [1, -1], equation="a," * 300 + "a->a"))
    with Host() as host:
        assert faults(host, cases) == []


def attention(q, k, scores):
    extents = {"b": "batch", "q": "queries", "k": "keys", "h": 4, "g": 2, "d": 32}
    nodes = [
        node("Einsum", "k q", "products", equation=f"{k},{q}->{scores}"),
        node("Tanh", "products", "scores"),
        node("Softmax", "scores", "weights", axis=scores.index("k")),
        node("Einsum", "weights v", "y", equation=f"{scores},{k}->{q}"),
    ]
    return graph(ports_for({"q": q, "k": k, "v": k}, extents), nodes)


SPELLINGS = [
    ("bhqd", "bhkd", "bhqk"),
    ("bqhd", "bkhd", "bhqk"),
    ("bqhd", "bkhd", "bqhk"),
    ("qbhd", "kbhd", "qkbh"),
    ("bqhgd", "bkhd", "bhgqk"),
    ("bhqd", "bkd", "bhqk"),
]


@pytest.mark.parametrize("terms", SPELLINGS, ids="-".join)
def test_attention_reaches_its_kernels(explain, terms):
    for target, family in ("cpu-avx2", "cpu_attention"), ("nvidia", "gpu_attention"):
        plan = explain(attention(*terms), target, batch=2, queries=64, keys=80)
        assert families(plan) == [family]
    token = explain(attention(*terms), "cpu-avx2", batch=2, queries=1, keys=80)
    assert set(families(token)) == {"decode"}


@pytest.mark.parametrize("terms", SPELLINGS[2:5], ids="-".join)
def test_attention_is_right(probe, terms):
    q, k, scores = terms
    document, rng = attention(*terms), np.random.default_rng(0)
    for each in document["inputs"]:
        each["shape"] = [{"batch": 2, "queries": 19, "keys": 19}.get(x, x) for x in each["shape"]]
    feeds = {x["name"]: rng.standard_normal(x["shape"], "f4") / 2 for x in document["inputs"]}
    powers = np.exp(np.tanh(np.einsum(f"{q},{k}->{scores}", feeds["q"], feeds["k"])))
    weights = powers / powers.sum(scores.index("k"), keepdims=True)
    right = np.einsum(f"{scores},{k}->{q}", weights, feeds["v"])
    np.testing.assert_allclose(probe.run(document, feeds)["outputs"]["y"], right, atol=1e-5)


def test_a_softmax_over_the_queries_is_no_attention(explain):
    document = attention("bqhd", "bkhd", "bqhk")
    document["nodes"][2]["attrs"]["axis"] = 1
    plan = explain(document, "cpu-avx2", batch=2, queries=64, keys=64)
    assert families(plan) == ["cpu_gemm"] * 2


FAULTS = {
    "ab": "must be 2 terms",
    "ab,bc,cd": "must be 2 terms",
    "ab,bc->a\0c": "must be 2 terms",
    "...a...b,bc": "must be 2 terms",
    "a,bc": "names 1 axes of input 0",
    "ab,bc->ad": "distinct letters of its inputs",
    "ab,bc->aa": "distinct letters of its inputs",
    "aa,bc": "no such diagonal",
    "ab,ac": "does not match an earlier input",
}


@pytest.mark.parametrize("equation", FAULTS)
def test_a_fault_is_named(equation):
    inputs = [np.ones((2, 3), "f4"), np.ones((3, 4), "f4")]
    with Host() as host, pytest.raises(Refused, match=FAULTS[equation]):
        raise host.outcome(example("Einsum", inputs, [], equation=equation))
