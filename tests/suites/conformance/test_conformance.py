"""All of Debian's backend suite on the host, and a slice of it on the device."""

import dataclasses
import subprocess

import numpy as np
import pytest
from long.conformance import verdicts
from long.conformance.case import FAILED, PASSED, WRONG, judge
from long.conformance.engines import Device, Host
from long.conformance.examples import EXAMPLES, example
from long.conformance.suites import debian_cases
from tools.support.daemon import BUILD, ROOT

# ONNX Runtime fails these too in Debian 13's suite; docs/operators.md says why. `make conformance`
# reports them as wrong.
DISPUTED = {
    "test_dft_inverse",
    "test_dft_inverse_opset19",
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
}


@pytest.fixture(scope="module")
def host():
    with Host() as started:
        yield started


@pytest.fixture(scope="module")
def debian(host):
    """Each case with its verdict and reason on the host."""
    judged = [(case, *judge(case, outcome)) for case, outcome in host.run(debian_cases(bool))]
    return [item for item in judged if item[1] != WRONG or item[0].name not in DISPUTED]


@pytest.fixture(scope="module")
def operator_table():
    return subprocess.run(
        [BUILD / "tests/operator_table"], capture_output=True, check=True
    ).stdout.decode()


def operators_of(case):
    return {node["op"] for node in case.document["nodes"]}


def faults(engine, cases):
    judged = ((case.name, *judge(case, outcome)) for case, outcome in engine.run(cases))
    return [f"{name}: {reason}" for name, verdict, reason in judged if verdict != PASSED]


def test_debian_suite_on_the_host(debian):
    assert [(case.name, why) for case, verdict, why in debian if verdict in (FAILED, WRONG)] == []


def test_each_case_keeps_its_verdict(debian):
    """If the change is meant, run `make conformance-verdicts`."""
    held = {name: verdict for name, verdict in verdicts.read().items() if name not in DISPUTED}
    known = [(case.name, verdict, why) for case, verdict, why in debian if case.name in held]
    assert known
    assert [(name, verdict, why) for name, verdict, why in known if verdict != held[name]] == []


def test_examples_on_the_host(host):
    assert faults(host, EXAMPLES) == []


def test_examples_on_the_device(daemon):
    assert faults(Device(daemon.socket, batch=64), EXAMPLES) == []


def test_each_other_operator_on_the_device(daemon, debian):
    covered, chosen = set().union(*map(operators_of, EXAMPLES)), []
    for case, verdict, _ in debian:
        if verdict == PASSED and not operators_of(case) <= covered:
            covered |= operators_of(case)
            chosen.append(case)
    assert faults(Device(daemon.socket, batch=64), chosen) == []


def test_every_operator_has_a_case(debian, operator_table):
    cases = EXAMPLES + [case for case, verdict, _ in debian if verdict == PASSED]
    names = {line.split()[1] for line in operator_table.splitlines()[2:]}
    # kernels/test_random.py has these.
    names -= {name for name in names if name.startswith("Random")}
    assert names == set().union(*map(operators_of, cases))


def test_the_manual_has_the_current_table(operator_table):
    page = (ROOT / "docs/operators.md").read_text()
    assert page.endswith(operator_table), "run `make operator-docs`"


def channels_last(array):
    return np.ascontiguousarray(np.moveaxis(array, 1, -1))


def in_other_layout(case):
    node = case.document["nodes"][0]
    node = {**node, "attrs": {**node.get("attrs", {}), "layout": "NHWC"}}
    data = node["inputs"][0]
    return dataclasses.replace(
        case,
        document={**case.document, "nodes": [node]},
        feeds={**case.feeds, data: channels_last(case.feeds[data])},
        expected=[channels_last(case.expected[0])],
    )


def test_channels_last(host, debian, operator_table):
    takers = {line.split()[1] for line in operator_table.splitlines() if "NHWC" in line}
    x = np.arange(48, dtype=np.float32).reshape(1, 4, 3, 4) ** 2
    grouped = example("GroupNormalization", [x, [1, 2, 3, 4], [4, 3, 2, 1]], [], num_groups=2)
    grouped.expected = host.outcome(grouped)
    cases = [grouped] + [case for case, verdict, _ in debian if verdict == PASSED]
    cases = [c for c in cases if len(c.document["nodes"]) == 1 and operators_of(c) <= takers]
    cases = [case for case in cases if all(x.size < 10_000 for x in case.feeds.values())]
    assert set().union(*map(operators_of, cases)) == takers
    assert faults(host, map(in_other_layout, cases)) == []


@pytest.mark.parametrize("op", ["LSTM", "GRU"])
def test_short_sequences_end_where_their_lengths_say(host, op):
    rng = np.random.default_rng(1)
    rows, lengths = 2 * (3 + (op == "LSTM")), [3, 1]
    x, w, r = (rng.normal(size=s).astype("f4") for s in [(3, 2, 4), (2, rows, 4), (2, rows, 2)])

    def run(*inputs):
        return host.outcome(example(op, inputs, ([], []), direction="bidirectional"))

    y, last = run(x, w, r, None, np.array(lengths, np.int32))
    for batch, length in enumerate(lengths):
        y_alone, last_alone = run(x[:length, [batch]], w, r)
        np.testing.assert_allclose(y[:length, :, [batch]], y_alone, atol=1e-6)
        np.testing.assert_allclose(last[:, [batch]], last_alone, atol=1e-6)
        assert not y[length:, :, batch].any()


def test_spelled_out_log_softmax_keeps_small_values(host):
    case = example("Identity", [[0, -18]], [-1.522998e-8, -18])
    steps = [("ReduceMax", "x0"), ("Sub", "x0 ReduceMax"), ("Exp", "Sub"), ("ReduceSum", "Exp")]
    steps.append(("Log", "ReduceSum"))
    case.document["nodes"] = [{"op": op, "inputs": x.split(), "outputs": [op]} for op, x in steps]
    case.document["nodes"].append({"op": "Sub", "inputs": ["Sub", "Log"], "outputs": ["y0"]})
    assert faults(host, [case]) == []
