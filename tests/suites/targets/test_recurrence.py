"""A recurrent layer has the same weights as a recurrence and as a loop of products."""

import pytest
from tools.reference.recurrent import GATES

from suites.flow.documents import document, node, noise
from suites.targets.test_packing import TARGETS, plan, recipes


def layer(op, steps, batch, hidden):
    rows = GATES[op] * hidden
    attrs = {"direction": "bidirectional"} | ({"linear_before_reset": 1} if op == "GRU" else {})
    inputs = {"x": ("float32", steps, batch, 24), "h": ("float32", 2, batch, hidden)}
    weights = {"w": noise(2, rows, 24), "r": noise(2, rows, hidden)}
    return document(inputs, [node(op, "x w r - - h", "y", **attrs)], "y", **weights)


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("target", TARGETS)
def test_both_ways_share_their_weights(probe, target, half):
    for op, hidden in ("LSTM", 256), ("GRU", 75), ("RNN", 512):
        shapes = (9, 1), (3000, 4), (9, 5), (1, 1)
        plans = [plan(probe, layer(op, *shape, hidden), target, half=half) for shape in shapes]
        ways = [any("recurrence" in p["schedule"] for p in one["problems"]) for one in plans]
        assert ways == [True, True, False, False]
        assert all(recipes(one) == recipes(plans[0]) != [] for one in plans)
