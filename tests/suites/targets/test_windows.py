"""What Mali, Adreno and Intel run beside their products: windows, rows and joined layers."""

import numpy as np
import pytest
from tools.sweep import layers
from tools.sweep.case import Builder

from suites.targets.cases import conv, convolve, forcing, parse, plan

MALI, ADRENO, INTEL = "mali-g610-mesa", "adreno-740-mesa", "intel-xe"


def depthwise(side, size, **window):
    g = Builder()
    x = g.input((2, side, side + 1, 6))
    return g.case(g.Conv(x, g.weight((6, 1, size, size)), group=6, layout="NHWC", **window))


def expansion(side, inputs, channels, size=3, half=False, **attrs):
    g = Builder(half=half)
    # The bound is not 0, so padding that is applied before the activation shows.
    x = g.Clip(convolve(g, g.input((1, side, side + 1, inputs)), channels, 1), 0.25, 6)
    return g.case(g.Relu(convolve(g, x, channels, size, group=channels, **attrs)))


def pool(op):
    g = Builder()
    window = {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [2, 2]}
    return g.case(g.op(op, g.input((1, 5, 6, 6)), layout="NHWC", **window))


def softmax(rows, length):
    g = Builder()
    return g.case(g.Softmax(g.input((rows, length))))


def attention(queries, keys):
    g = Builder()
    scores = g.MatMul(g.input((2, queries, 10)), layers.swap_last(g, g.input((2, keys, 10))))
    return g.case(g.MatMul(g.Softmax(g.Mul(scores, 0.25)), g.input((2, keys, 10))))


JOINED = {"family": "mobile_expand"}
CASES = {
    "ragged tile": (MALI, depthwise(6, 3, pads=[1] * 4), {"m0": 4}),
    "strided": (ADRENO, depthwise(12, 5, pads=[2] * 4, strides=[2, 2]), {"m0": 4}),
    "dilated": (INTEL, depthwise(6, 3, pads=[2] * 4, dilations=[2, 3]), {"m0": 2}),
    "windows in the padding": (MALI, depthwise(2, 2, pads=[4, 5, 3, 6]), {"m0": 4}),
    "joined": (MALI, expansion(10, 6, 18), JOINED | {"region": 64}),
    "joined and strided": (ADRENO, expansion(13, 8, 10, 5, stride=2), JOINED | {"region": 64}),
    "joined halves": (INTEL, expansion(5, 8, 20, half=True, dilation=2), JOINED),
    "small tiles": (MALI, conv(5, 9, 10, 3), {"family": "mobile_winograd", "tile": 2}),
    "large tiles": (ADRENO, conv(5, 9, 10, 3), {"family": "mobile_winograd", "tile": 4}),
    "maximum": (MALI, pool("MaxPool"), {"family": "pool"}),
    "average": (ADRENO, pool("AveragePool"), {"family": "pool"}),
    "decoding": (MALI, attention(4, 70), {"family": "decode"}),
    "rows in registers": (MALI, softmax(3, 197), None),
    "rows read again": (ADRENO, softmax(2, 601), None),
}


def options_of(probe, name):
    target, case, wanted = CASES[name]
    schedules = forcing(probe, case, target, **wanted) if wanted else {}
    return case, {"target": target, "schedules": schedules}


@pytest.mark.parametrize("name", CASES)
def test_results_races_and_accesses(oclgrind, name):
    case, options = options_of(oclgrind, name)
    case.check(oclgrind, **options)


def test_attention_with_partial_tiles_and_several_passes(oclgrind):
    case = attention(67, 37)
    # So small a problem is whole only on a target that always joins it.
    (problem,) = plan(oclgrind, case, "generic-gpu")["problems"]
    schedules = {problem["key"]: "mobile_attention group_items=64"}
    case.check(oclgrind, target=ADRENO, schedules=schedules)


@pytest.mark.parametrize("name", ["ragged tile", "joined", "small tiles", "decoding"])
def test_no_kernel_asks_for_a_fused_operation(probe, name):
    case, options = options_of(probe, name)
    sources = "".join(plan(probe, case, source=True, **options)["programs"])
    assert "#define MAD mad" in sources
    assert "fma(" not in sources


@pytest.mark.parametrize("target", [MALI, ADRENO, INTEL, "mali-g52"])
def test_layers_are_joined_where_memory_saves_more_than_edges_cost(probe, target):
    def families(case):
        return [parse(p["schedule"])["family"] for p in plan(probe, case, target)["problems"]]

    apart = ["mobile_gemm", "depthwise"]
    assert families(expansion(56, 16, 64, stride=2)) == ["mobile_expand"]
    assert families(expansion(14, 16, 64)) == apart, "the tensor stays in a cache"
    assert families(expansion(56, 96, 64, 5)) == apart, "the edges are wide and deep"


@pytest.mark.parametrize(("target", "is_joined"), [(MALI, False), (ADRENO, True), (INTEL, True)])
def test_long_attention_stores_no_scores_where_its_tiles_fit(probe, target, is_joined):
    def launches(case):
        return [p["schedule"].split()[0] for p in plan(probe, case, target)["problems"]]

    assert ("mobile_attention" in launches(attention(1600, 256))) == is_joined
    assert "mobile_attention" not in launches(attention(64, 64))


@pytest.mark.parametrize("target", [MALI, ADRENO, INTEL])
def test_joined_layers_have_the_weights_that_they_have_apart(probe, target):
    def weights(**options):
        result = plan(probe, case, target, offline=True, recipes=True, **options)
        return sorted(w["recipe"] for w in result["weights"] if w["bytes"] > 32 << 10)

    case = expansion(3, 30, 350, 5)
    assert len(weights()) == 2
    assert weights(schedules=forcing(probe, case, target, **JOINED)) == weights()


# The largest dividends lie on both sides of what a 32-bit product can divide.
@pytest.mark.parametrize("shape", [(257, 85, 3), (7, 1871, 7), (13, 1001, 11), (3, 21845, 3)])
def test_short_divisions_are_exact(probe, shape):
    g = Builder()
    x = g.feed(np.arange(np.prod(shape), dtype=np.int32).reshape(shape))
    g.case(g.Reshape(g.Transpose(x, perm=[2, 1, 0]), [-1])).check(probe, target=ADRENO)
