"""Each spelling of quantisation against the reference: on the host, and fewer on the device."""

import itertools
import zlib

import numpy as np
import pytest
from long.conformance.engines import Host
from tools import reference
from tools.reference.quantized import NIBBLES, limits
from tools.support.connection import LoadedGraph, Refused
from tools.support.quantized_nodes import BYTES, NODES, Draw

from suites.quantized.nodes import Nodes

MS = "com.microsoft."
INT4, UINT4 = NIBBLES["int4"], NIBBLES["uint4"]
# The operands that a model computes, where that is not the first alone.
ACTIVATIONS = {
    MS + "GatherBlockQuantized": [1],
    MS + "QLinearAdd": [0, 3],
    MS + "QLinearMul": [0, 3],
    MS + "QLinearWhere": [0, 1, 4],
    MS + "QLinearConcat": [2, 5, 8],
}


@pytest.fixture(scope="module")
def host():
    with Host() as started:
        yield started


def draw(op, seed):
    return Draw(op, np.random.default_rng([zlib.crc32(op.encode()), seed]))


def f32(*values):
    return np.array(values, np.float32).squeeze()


def zeros(*shape, dtype=np.uint8):
    return np.zeros(shape, dtype)


def ones(*shape):
    return np.ones(shape, np.float32)


def check_on_device(connection, nodes):
    graph = LoadedGraph(connection, nodes.document)
    nodes.check(graph.run(nodes.feeds))
    return graph


@pytest.mark.parametrize("op", NODES)
def test_seeded_nodes_on_the_host(host, op):
    nodes = Nodes()
    for seed in range(60):
        nodes.add(op, *draw(op, seed).node())
    nodes.check_on_host(host)


def calibrated(factor):
    """Every operator, the Mul by which a dynamic model scales its sums, and a lone nibble."""
    nodes = Nodes()
    for op in NODES:
        inputs, attrs = draw(op, 0).node()
        is_float = [x is not None and x.dtype.kind == "f" for x in inputs]
        inputs = [np.array(x * factor, x.dtype) if yes else x for x, yes in zip(inputs, is_float)]
        nodes.add(op, inputs, attrs, fed=ACTIVATIONS.get(op, [0]))
    _, scale, _ = nodes.node("DynamicQuantizeLinear", [f32(0, 255)], {}, fed=[0], outputs=3)
    nodes.expect(*nodes.node("Mul", [scale, f32(factor)], {}), f32(factor), "dynamic scale")
    zero = np.array(factor).astype(INT4)
    return nodes.add("QuantizeLinear", [f32(-99, 6, 99), f32(factor), zero], {}, fed=[0])


def test_seeded_nodes_on_the_device_with_two_calibrations(connection):
    first, second = (check_on_device(connection, calibrated(factor)) for factor in (1, 3))
    assert first.info["hash"] == second.info["hash"]


def test_long_sums_of_extreme_codes_are_exact(connection):
    """Two terms pass 16 bits, and the sums pass the 24 that a float32 holds."""
    nodes, depth = Nodes(), 4099
    for left, right in itertools.product(BYTES, BYTES):
        a = np.array(limits(left), left).repeat(depth).reshape(2, depth)
        b = np.array(limits(right), right).repeat(depth).reshape(2, depth)
        a[:, 0] = b[:, 1] = 1
        nodes.add("MatMulInteger", [a, b.T.copy(), a[0, 1, ...], b[1, 0, ...]], {}, fed=[0])
    filters = b.reshape(2, depth, 1, 1)
    nodes.add("ConvInteger", [a.T.reshape(1, depth, 2, 1), filters], {}, fed=[0])
    assert max(abs(sums).max() for sums, _ in nodes.expected.values()) > 1 << 27
    check_on_device(connection, nodes)


def test_padding_in_depth_reads_as_the_zero_point(connection):
    d, nodes = draw("ConvInteger", 7), Nodes()
    x, w = d.codes([1, 4, 3, 4, 5], BYTES[0]), d.codes([6, 4, 3, 2, 2], BYTES[1])
    nodes.add("ConvInteger", [x, w, np.array(77, np.uint8)], {"pads": [2, 1, 0, 1, 0, 1]}, [0])
    check_on_device(connection, nodes)


def nodes_of_length(length):
    d, nodes = draw("QLinearConv", 1), Nodes()
    w, b, table = d.weights([8, 4, 3]), d.weights([24, 10]), d.codes([10, 3, 8], BYTES[0])
    conv = [*d.described(d.codes([]))[1:], *d.described(w, [8]), *d.result_of_sums(12)]
    dynamic, scales = d.described(b, [10]), d.scales([10, 3])
    blocks = {"K": 40, "N": 10, "block_size": 16}
    nodes.add("QLinearConv", [d.codes([1, 4, length]), *conv], {"pads": [1, 1]}, [0], [2])
    nodes.add(MS + "DynamicQuantizeMatMul", [d.floats([length, 24]), *dynamic], {}, [0], [0])
    nodes.add(MS + "MatMulNBits", [d.floats([length, 40]), table, scales], blocks, [0], [0])
    return nodes


def test_open_dimensions(connection):
    graph = check_on_device(connection, nodes_of_length(37))
    shorter = nodes_of_length(20)
    shorter.check(graph.run(shorter.feeds))


def dequantized(nodes, inputs, attrs, fed=()):
    """The name of a DequantizeLinear's output, and its value."""
    (value,) = reference.apply("DequantizeLinear", [*map(reference.widen, inputs)], attrs)
    return nodes.node("DequantizeLinear", inputs, attrs, fed)[0], value


def test_nibbles_as_weights_and_as_activations(connection):
    d, nodes = draw("DequantizeLinear", 2), Nodes()
    blocks = {"axis": 0, "block_size": 16}
    w, weights = dequantized(nodes, d.described(d.codes([41, 7], INT4), [3, 7]), blocks)
    x = d.floats([5, 41])
    nodes.expect(*nodes.node("MatMul", [x, w], {}, fed=[0]), x @ weights, "weights")
    for number, dtype, ends in (22, INT4, [-4, 3.5]), (21, UINT4, [0, 7.5]):
        (codes,) = nodes.node(
            "QuantizeLinear", [f32(-99, 99), f32(0.5)], {"output_dtype": number}, [0]
        )
        (y,) = nodes.node("DequantizeLinear", [codes, f32(0.5), zeros(dtype=dtype)], {})
        nodes.expect(y, np.array(ends), "activations")
    check_on_device(connection, nodes)


def test_quantised_weights_of_a_transposed_convolution_stay_small(connection, host):
    def layer(channels, fed):
        d, nodes = draw("DequantizeLinear", 3), Nodes()
        codes = d.described(d.codes([channels, channels, 3, 3]), [channels])
        w, weights = dequantized(nodes, codes, {"axis": 1})
        x, attrs = d.floats([1, channels, 4, 5]), {"strides": [2, 2]}
        (y,) = reference.apply("ConvTranspose", [reference.widen(x), weights], attrs)
        nodes.expect(*nodes.node("ConvTranspose", [x, w], attrs, fed), y, "")
        return nodes

    layer(5, []).check_on_host(host)
    assert check_on_device(connection, layer(192, [0])).info["weight_bytes"] < 1.3 * 9 * 192**2


def test_a_pool_of_dequantised_codes(connection):
    """The codes are pooled only where that gives the same."""
    d, nodes = draw("DequantizeLinear", 4), Nodes()
    x, _, zero = d.described(d.codes([1, 3, 4, 5]))
    plain = {"kernel_shape": [2, 2], "pads": [1, 0, 1, 1]}
    for scale, attrs in (0.5, plain), (-0.5, plain), (0.5, {**plain, "pads": [2, 0, 0, 0]}):
        name, value = dequantized(nodes, [x, f32(scale), zero], {}, fed=[0])
        (y,) = nodes.node("MaxPool", [name], attrs)
        (pooled,) = reference.apply("MaxPool", [value], attrs)
        nodes.expect(*nodes.node("Max", [y, f32(-999)], {}), np.maximum(pooled, -999), str(attrs))
    check_on_device(connection, nodes)


def test_a_scale_of_zero_saturates(host):
    x, nodes = np.array([[0, 7, 255]], np.uint8), Nodes()
    described, result = [x, f32(0.5), np.array(7, np.uint8)], [f32(0), np.array(9, np.uint8)]
    nodes.add("QuantizeLinear", [f32(-1, 0, 1), *result], {})
    nodes.add("DequantizeLinear", [x, *result], {})
    nodes.add(MS + "QLinearAdd", [*described, *described, *result], {})
    identity = [np.eye(3, dtype=np.int8), f32(2), zeros(dtype=np.int8)]
    nodes.add("QLinearMatMul", [*described, *identity, *result], {})
    assert nodes.expected["n3/y0"][0].codes().tolist() == [[0, 0, 255]]
    nodes.check_on_host(host)


def test_a_transposed_copy_of_a_table_of_codes_is_held_once(connection):
    d, nodes = draw("MatMulInteger", 6), Nodes()
    table, ids = d.codes([1056, 1024], BYTES[0]), np.array([0, 1050, 7])
    (x,) = nodes.node("Gather", [table, ids], {}, fed=[1])
    (y,) = nodes.node("MatMulInteger", [x, table.T.copy()], {})
    nodes.expect(y, table[ids].astype(np.int32) @ table.T, "")
    assert check_on_device(connection, nodes).info["weight_bytes"] < 1.3 * table.size


SCALAR = [f32(1), zeros()]
MATRIX = [zeros(2, 3), *SCALAR]
ROWS = {"K": 40, "N": 2, "block_size": 16}
NBITS = [ones(1, 40), zeros(2, 3, 8), ones(2, 3)]
TABLE = [zeros(4, 16), zeros(1, dtype=int), ones(4, 2)]
IMAGE = zeros(1, 2, 4, 4)
LSTM = [ones(1, 1, 3), zeros(1, 3, 8), zeros(1, 2, 8), *[None] * 5, ones(1), zeros(1)]
# fmt: off
INVALID = [
    ("DequantizeLinear", [zeros(2, 3), ones(3), zeros(2)], {}, "'zero_point' must have shape 3"),
    ("DequantizeLinear", [zeros(2, 5), ones(2, 2)], {"block_size": 2}, "must have shape 2x3"),
    ("QuantizeLinear", [ones(2), f32(1), zeros(dtype=INT4)], {"output_dtype": 3}, "point is int4"),
    ("QuantizeLinear", [ones(2), *SCALAR], {"output_dtype": 21}, "output_dtype is uint4"),
    ("MatMulInteger", [zeros(2, 3), zeros(3, 4), zeros(3)], {}, "'a_zero_point' must have shape 2"),
    ("MatMulInteger", [zeros(2, 3), zeros(3, 4), None, zeros(3, 4)], {}, "must have shape 1x4"),
    ("MatMulInteger", [zeros(2, 3), zeros(3, 4), None, zeros(dtype="i1")], {}, "point is int8"),
    ("MatMulInteger", [zeros(), zeros(3)], {}, "rank must be at least 1"),
    ("ConvInteger", [IMAGE, zeros(3, 2, 1, 1), zeros(2)], {}, "'x_zero_point' must be a scalar"),
    ("ConvInteger", [IMAGE, zeros(3, 2, 1, 1), None, zeros(2)], {}, "must have shape 3"),
    ("QLinearConv", [IMAGE, *SCALAR, zeros(3, 2, 1, 1), ones(2), zeros(), *SCALAR], {},
     "'w_scale' must have shape 3"),
    ("QLinearMatMul", [*MATRIX, zeros(3, 4), *SCALAR, ones(4), zeros()], {}, "must be a scalar"),
    (MS + "QGemm", [*MATRIX, zeros(4, 3), ones(3), zeros()], {"transB": 1}, "must have shape 4"),
    (MS + "QGemm", [*MATRIX, zeros(3, 4), *SCALAR, zeros(3, dtype="i4")], {}, "cannot broadcast"),
    (MS + "DynamicQuantizeLSTM", [*LSTM, ones(1, 2), zeros(1, 8)], {}, "must have shape 1x8"),
    (MS + "DynamicQuantizeLSTM", [*LSTM, ones(1), zeros(1, dtype="i1")], {}, "must have one type"),
    (MS + "QAttention", [zeros(1, 2, 4), zeros(4, 12), ones(12), f32(1), ones(4)], {"num_heads": 2},
     "'weights_scale' must have shape 12"),
    (MS + "QLinearAdd", [*MATRIX, zeros(2, 3), ones(3), zeros(), *SCALAR], {}, "must be a scalar"),
    (MS + "QLinearConcat", [*SCALAR, *MATRIX, zeros(2, 3)], {"axis": 0}, "each part needs"),
    (MS + "QLinearConcat", [*SCALAR, zeros(2), ones(2), zeros()], {"axis": 0}, "must be scalars"),
    (MS + "QLinearConcat", [*SCALAR, ones(2), *SCALAR], {"axis": 0}, "part 0 must be uint8"),
    (MS + "MatMulNBits", NBITS, {**ROWS, "block_size": 0}, "'block_size' cannot be 0"),
    (MS + "MatMulNBits", NBITS, {**ROWS, "K": -1}, "negative"),
    (MS + "MatMulNBits", NBITS, {**ROWS, "bits": 8}, "'b' must have 2 rows of 48"),
    (MS + "MatMulNBits", [*NBITS[:2], ones(3, 2)], ROWS, "'scales' must have 2 rows of 3"),
    (MS + "MatMulNBits", [*NBITS, zeros(2, 3)], ROWS, "'zero_points' must have 2 rows of 2"),
    (MS + "MatMulNBits", [ones(1, 41), *NBITS[1:]], ROWS, "cannot multiply"),
    (MS + "GatherBlockQuantized", TABLE, {}, "'scales' must have shape 4x1"),
    (MS + "GatherBlockQuantized", [*TABLE, zeros(4, 2)], {"block_size": 16}, "have shape 4x1"),
    (MS + "GatherBlockQuantized", [*TABLE, zeros(4, 1, dtype=UINT4)], {}, "must have one type"),
]
UNSUPPORTED = [
    (MS + "MatMulNBits", NBITS, {**ROWS, "bits": 2}, "MatMulNBits with bits=2"),
    (MS + "MatMulNBits", [*NBITS, None, zeros(40, dtype="i4")], ROWS, "MatMulNBits with g_idx"),
    (MS + "GatherBlockQuantized", TABLE, {"quantize_axis": 0}, "blocks across its packed axis"),
    ("Add", [zeros(2, dtype=INT4)] * 2, {}, "Add with input 0, which is int4"),
    ("MatMulInteger", [zeros(2, 3), zeros(3, dtype=UINT4)], {}, "input 1, which is uint4"),
    ("Cast", [ones(2)], {"to": 22}, "Cast with to=22, which is int4"),
    ("CastLike", [ones(2), zeros(1, dtype=INT4)], {}, "CastLike with input 1, which is int4"),
]
# fmt: on


def refusal(host, op, inputs, attrs):
    nodes = Nodes()
    nodes.document["outputs"] = nodes.node("Cast", nodes.node(op, inputs, attrs), {"to": 1})
    with pytest.raises(Refused) as caught:
        host.call("fold", graph=nodes.document)
    return caught.value.code, caught.value.error["message"]


@pytest.mark.parametrize(("op", "inputs", "attrs", "phrase"), INVALID)
def test_a_wrong_node_is_named(host, op, inputs, attrs, phrase):
    code, message = refusal(host, op, inputs, attrs)
    assert code == "invalid_graph"
    assert message.startswith(f"node 'n0' ({op}): ")
    assert phrase in message


@pytest.mark.parametrize(("op", "inputs", "attrs", "phrase"), UNSUPPORTED)
def test_what_is_lacking_is_named(host, op, inputs, attrs, phrase):
    code, message = refusal(host, op, inputs, attrs)
    assert code == "unsupported"
    assert f"{phrase} (node 'n0')" in message
