"""Each pattern that should fuse is one kernel on every kind of target, and gives right results."""

import functools
import math
import re

import numpy as np
import pytest
from tools.sweep.case import Builder
from tools.sweep.probe import Probe
from tools.sweep.trials import TARGETS

IMAGE, ROWS = (1, 9, 11, 16), (2, 7, 48)
PATTERNS = []


def pattern(function):
    PATTERNS.append(function)
    return function


def conv(g, x, size=3, outputs=16):
    depth = x.shape[-1]
    weights = g.weight((outputs, depth, size, size), terms=depth * size * size)
    return g.Conv(x, weights, g.weight((outputs,)), pads=[size // 2] * 4, layout="NHWC")


def dense(g, x, columns=32):
    return g.MatMul(x, g.weight((x.shape[-1], columns), terms=x.shape[-1]))


def spelled_gelu(g, x):
    return g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, math.sqrt(2))), 1)), 0.5)


def spelled_softmax(g, x):
    powers = g.Exp(g.Sub(x, g.ReduceMax(x, [-1])))
    return g.Div(powers, g.ReduceSum(powers, [-1]))


def spelled_layer_norm(g, x):
    centred = g.Sub(x, g.ReduceMean(x, [-1]))
    deviation = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2), [-1]), 1e-5))
    return g.Add(g.Mul(g.Div(centred, deviation), g.weight(x.shape[-1:])), g.weight(x.shape[-1:]))


def chain(g, x, length):
    side = g.input(x.shape)
    steps = [lambda y: g.Add(y, side), g.Abs, lambda y: g.Mul(y, 0.5), g.Neg]
    return functools.reduce(lambda y, i: steps[i % len(steps)](y), range(length), x)


def masked_scores(g):
    return g.Add(g.Mul(g.input(ROWS), 0.125), g.input((ROWS[0], 1, ROWS[2])))


@pattern
def convolution_with_residual(g):
    return g.Relu(g.Add(conv(g, g.input(IMAGE)), g.input(IMAGE)))


@pattern
def convolution_with_swish(g):
    y = conv(g, g.input(IMAGE), 1)
    return g.Mul(y, g.Sigmoid(y))


@pattern
def convolution_with_batch_norm(g):
    statistics = [g.weight((16,)) for _ in range(3)] + [np.full(16, 2, np.float32)]
    return g.BatchNormalization(conv(g, g.input(IMAGE)), *statistics, layout="NHWC")


@pattern
def product_with_spelled_gelu(g):
    return spelled_gelu(g, g.Add(dense(g, g.input(ROWS)), g.weight((32,))))


@pattern
def side_inputs_of_every_broadcast(g):
    y = conv(g, g.input(IMAGE), 1)
    for shape in (), (16,), (11, 1), (9, 1, 1), (9, 1, 16), (9, 11, 1):
        y = g.Mul(g.Add(y, g.input(shape)), 0.5)
    return y


@pattern
def sixty_four_operators(g):
    return chain(g, g.input(ROWS), 64)


@pattern
def eight_outputs(g):
    x = g.Tanh(g.input(ROWS))
    return [g.Add(x, i + 1) for i in range(8)]


@pattern
def bytes_normalised_into_a_convolution(g):
    pixels = g.cast(g.input((1, 17, 19, 3), "uint8"), "float32")
    return conv(g, g.Div(g.Sub(g.Div(pixels, 255), g.weight((3,))), np.float32([0.2, 0.3, 0.4])))


@pattern
def views_between_pointwise_operators(g):
    x = g.Reshape(g.Transpose(g.Relu(g.input(ROWS)), perm=[1, 0, 2]), [14, 48])
    x = g.Pad(g.Slice(x, [1, 3], [12, 40]), [1, 0, 2, 3])
    return g.Tanh(g.Concat(x, g.input((2, 40)), axis=0))


@pattern
def views_before_a_convolution(g):
    joined = g.Concat(g.input(IMAGE), g.Slice(g.input((1, 9, 11, 32)), [16], [32], [3]), axis=3)
    return conv(g, g.Pad(joined, [0, 1, 1, 0, 0, 1, 1, 0]), 1)


@pattern
def pools_of_one_pixel(g):
    window = {"kernel_shape": [1, 1], "layout": "NHWC"}
    return g.MaxPool(g.AveragePool(conv(g, g.input(IMAGE), 1), **window), **window)


@pattern
def views_after_a_product(g):
    return g.Transpose(g.Reshape(dense(g, g.input(ROWS)), [2, 7, 2, 16]), perm=[0, 2, 1, 3])


@pattern
def scale_mask_and_softmax(g):
    return g.Softmax(masked_scores(g))


@pattern
def scale_mask_and_spelled_softmax(g):
    return spelled_softmax(g, masked_scores(g))


@pattern
def residual_layer_norm_and_gelu(g):
    x = g.Add(g.input(ROWS), g.input(ROWS))
    return g.Gelu(g.LayerNormalization(x, g.weight((48,)), g.weight((48,))))


@pattern
def residual_spelled_layer_norm_and_spelled_gelu(g):
    x = g.Add(g.input(ROWS), g.input(ROWS))
    return [x, spelled_gelu(g, spelled_layer_norm(g, x))]


@pattern
def quantized_convolution(g):
    # Powers of two make every sum exact, so that rounding to bytes can be compared exactly.
    x = g.DequantizeLinear(g.input(IMAGE, "uint8"), np.float32(1 / 16), np.uint8(128))
    steps = g.constant(g.rng.integers(-2, 3, (16, 16, 1, 1)).astype(np.int8))
    scales = np.float32([1 / 4, 1 / 8] * 8)
    weights = g.DequantizeLinear(steps, scales, np.zeros(16, np.int8), axis=0)
    y = g.Relu(g.Conv(x, weights, layout="NHWC"))
    return g.QuantizeLinear(y, np.float32(1 / 8), np.uint8(0))


def case_of(build):
    g = Builder()
    y = build(g)
    return g.case(*(y if isinstance(y, list) else [y]))


@pytest.mark.parametrize("build", PATTERNS)
def test_pattern_is_one_kernel(probe, build):
    case = case_of(build)
    counts = {target: probe.plan(case.document(), target=target)["kernels"] for target in TARGETS}
    assert counts == dict.fromkeys(TARGETS, 1)
    assert case.check(probe)["kernels"] == 1


def test_unfused_operators_run_by_themselves(probe):
    document = case_of(lambda g: chain(g, g.input(ROWS), 10)).document()
    assert probe.plan(document, unfused=True)["kernels"] == 10


def test_long_chain_is_split_into_few_kernels(probe):
    assert 2 <= case_of(lambda g: chain(g, g.input(ROWS), 300)).check(probe)["kernels"] <= 6


def test_many_outputs_are_split_into_few_kernels(probe):
    def build(g):
        x = g.Tanh(g.input(ROWS))
        return [g.Add(x, i + 1) for i in range(20)]

    assert case_of(build).check(probe)["kernels"] <= 4


def test_more_inputs_than_a_kernel_has_arguments(probe):
    case = case_of(lambda g: g.Concat(*(g.input((2, 3)) for _ in range(100)), axis=0))
    case.check(probe, target="cpu-avx2")


def test_branch_round_a_product_makes_no_cycle(probe):
    def build(g):
        x = g.Relu(dense(g, g.input(ROWS)))
        return g.Add(dense(g, x), x)

    assert case_of(build).check(probe)["kernels"] == 2


def test_product_is_not_repeated_for_its_readers(probe):
    def build(g):
        x = dense(g, g.input(ROWS))
        return [g.Softmax(x), g.ReduceMax(x, [1]), g.Transpose(x)]

    assert probe.plan(case_of(build).document())["flops"] < 1.5 * 2 * math.prod(ROWS) * 32


@pytest.mark.parametrize("counts_padding", [0, 1])
def test_an_average_pool_goes_before_a_1x1_convolution(probe, counts_padding):
    def build(g):
        y = g.Conv(g.input(IMAGE), g.weight((24, 16, 1, 1), terms=16), layout="NHWC")
        window = {"kernel_shape": [2, 3], "strides": [2, 2], "pads": [1, 1, 0, 1]}
        return g.AveragePool(y, count_include_pad=counts_padding, layout="NHWC", **window)

    assert case_of(build).check(probe)["flops"] < math.prod(IMAGE) * 24


def test_a_concat_of_many_inputs_is_read_where_they_lie(probe):
    def build(g):
        parts = [g.input((1, 3, 5, 8 * (1 + i % 3))) for i in range(9)]
        return conv(g, g.Relu(g.Concat(*parts, axis=3)), 1)

    assert case_of(build).check(probe, target="cpu-avx2")["kernels"] == 1


def test_costly_producer_is_not_repeated_for_each_tap(probe):
    case = case_of(lambda g: conv(g, g.Mish(g.Erf(g.input((1, 28, 28, 64)))), 5, outputs=256))
    assert probe.plan(case.document())["kernels"] == 2


@pytest.mark.parametrize("target", ["cpu-avx2", "nvidia"])
def test_attention_with_many_masks_keeps_to_the_limit_on_arguments(probe, target):
    g = Builder()
    scores = g.MatMul(g.input((2, 32, 16)), g.input((2, 16, 30)))
    for _ in range(8):
        scores = g.Add(scores, g.Concat(*(g.input((32, 3)) for _ in range(10)), axis=1))
    case = g.case(g.MatMul(g.Softmax(scores), g.input((2, 30, 16))))
    sources = probe.plan(case.document(), target=target, source=True)["programs"]
    assert max(source.count("ulong offset") for source in sources) * 16 <= 1024


def dense_block():
    """Its concats are read through an activation, as they lie, and as outputs."""
    g = Builder()
    parts, concats = [conv(g, g.input((1, 3, 4, 4)), 1, 8)], []
    for layer in range(4):
        x = (concats or parts)[-1]
        parts.append(conv(g, g.Relu(x) if layer % 2 else x, 1, 8))
        concats.append(g.Concat(*parts, axis=3))
    return g.case(concats[1], concats[-1])


@pytest.mark.parametrize("target", ["nvidia", "mali-g610"])
def test_a_dense_blocks_concats_lie_in_the_longest(probe, target):
    case = dense_block()
    with Probe(oclgrind=True) as oclgrind:
        case.check(oclgrind, target=target)
    # No layer picks among parts: it has one input, its weights, a bias and its results.
    sources = probe.plan(case.document(), target=target, source=True)["programs"]
    assert max(len(set(re.findall(r"\*restrict t\d+", source))) for source in sources) <= 5


def test_a_long_dense_block_copies_no_part_on_a_cpu(probe):
    layers, inputs, nodes = 64, [{"name": "c0", "dtype": "float32", "shape": [16, 8]}], []
    for i in range(1, layers + 1):
        inputs.append({"name": f"w{i}", "dtype": "float32", "shape": [8 * i, 8]})
        nodes.append({"op": "MatMul", "inputs": [f"c{i - 1}", f"w{i}"], "outputs": [f"p{i}"]})
        parts = ["c0", *(f"p{n + 1}" for n in range(i))]
        nodes.append({"op": "Concat", "inputs": parts, "outputs": [f"c{i}"], "attrs": {"axis": 1}})
    graph = {"inputs": inputs, "nodes": nodes, "outputs": [f"c{layers}"]}
    assert probe.plan(graph, target="cpu-avx2", offline=True)["launches"] <= layers + 2
