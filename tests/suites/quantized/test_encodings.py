"""What becomes of quantised graphs: integer kernels, bytes between them, and small weights."""

import re

import numpy as np
import pytest
from tools import reference
from tools.sweep import quantized, trials
from tools.sweep.case import Builder
from tools.sweep.trials import Settings, assert_right, worker_probe

from suites.targets.test_packing import KINDS, Network, plan, recipes, tables, weight_bytes

ALL_KINDS = [*KINDS, "cpu-vnni"]


class Quantised(Network):
    """Another `calibration` gives other scales and zero points."""

    def __init__(self, calibration=0):
        super().__init__()
        self.settings = np.random.default_rng(calibration)

    def scale(self, *shape):
        return self.constant(self.settings.uniform(0.01, 0.1, shape).astype(np.float32))

    def bytes(self, x):
        settings = self.scale(), self.constant(self.settings.integers(0, 256, (), np.uint8))
        return self("DequantizeLinear", self("QuantizeLinear", x, *settings), *settings)

    def codes(self, *shape, dtype=np.int8):
        return self.constant(self.rng.integers(0, 256, shape).astype(dtype))

    def decoded(self, *shape, axis=0):
        zeros = self.constant(np.zeros(shape[axis], np.int8))
        return self(
            "DequantizeLinear", self.codes(*shape), self.scale(shape[axis]), zeros, axis=axis
        )

    def layer(self, x, inputs, outputs, size, group=1):
        weights = self.decoded(outputs, inputs // group, size, size)
        return self("Conv", x, weights, pads=[size // 2] * 4, group=group)

    def nibbles(self, x, depth, outputs):
        blocks = depth // 32
        codes, zeros = (self.codes(outputs, *n, dtype="u1") for n in [(blocks, 16), (blocks // 2,)])
        sizes = {"K": depth, "N": outputs, "bits": 4, "block_size": 32}
        return self(
            "com.microsoft.MatMulNBits", x, codes, self.scale(outputs, blocks), zeros, **sizes
        )


def block(side=32, calibration=0):
    """Five convolutions and a pool, with all that a detector has between them."""
    g = Quantised(calibration)
    x = g.bytes(g.layer(g.bytes(g.input(1, 3, side, side)), 3, 64, 3))
    y = g.bytes(g.layer(x, 64, 64, 3))
    y = g.bytes(g("Mul", y, g.bytes(g("Sigmoid", y))))
    y = g.bytes(g("Add", x, g.bytes(g.layer(y, 64, 64, 3, group=64))))
    y = g.bytes(g("Concat", y, g.bytes(g.layer(y, 64, 64, 1)), axis=1))
    y = g.bytes(g("MaxPool", y, kernel_shape=[3, 3], pads=[1] * 4))
    return g.document(g.layer(y, 128, 256, 3))


def floats_by_codes(rows):
    g = Quantised()
    x = g.nibbles(g.input(rows, 512), 512, 1024)
    x = g("MatMul", x, g.decoded(1024, 256, axis=1))
    table = g.decoded(4000, 256)
    x = g("Add", x, g("Gather", table, g.input(rows, dtype="int64")))
    return g.document(x, g.layer(g.input(1, 64, rows, 2), 64, 128, 3))


def stored_bytes(graph):
    return sum(len(constant["data"]) for constant in graph["constants"])


def families(result):
    return {problem["schedule"].split()[0] for problem in result["problems"]}


@pytest.mark.parametrize("target", ALL_KINDS)
def test_layers_have_integer_kernels_and_bytes_between_them(probe, target):
    result = plan(probe, block(), target)
    keys = [problem["key"] for problem in result["problems"]]
    assert sum(" words" in key for key in keys) == 4
    assert sum(" whole" in key for key in keys) == 1
    assert "plain" not in families(result)
    assert result["launches"] <= 7  # the input may be quantised by itself
    assert result["live_bytes"] <= (3 * 64 + 128) * 32 * 32  # a residual's three, and the concat
    assert weight_bytes(result) < 1.1 * stored_bytes(block())


@pytest.mark.parametrize("target", ["cpu-avx2", "nvidia", "mali-g610"])
def test_a_convolution_of_volumes_has_an_integer_kernel(probe, target):
    g = Quantised()
    x, zero = g.input(1, 16, 6, 8, 8, dtype="uint8"), g.constant(np.array(9, np.uint8))
    sums = g("ConvInteger", x, g.codes(16, 16, 3, 3, 3), zero, pads=[1] * 6)
    floats = g("Conv", g.bytes(g.input(1, 8, 6, 8, 8)), g.decoded(16, 8, 3, 3, 3), pads=[1] * 6)
    result = plan(probe, g.document(sums, floats), target)
    assert [" words" in problem["key"] for problem in result["problems"]] == [True, True]
    assert "plain" not in families(result)


def test_a_sigmoid_of_bytes_is_looked_up(probe):
    sources = "".join(probe.plan(block(), target="nvidia", offline=True, source=True)["programs"])
    assert "look_up" in sources
    assert not re.search(r"\bexp\(", sources)


@pytest.mark.parametrize("target", ["cpu-vnni", "nvidia", "mali-g610"])
def test_new_scales_change_only_weights(probe, target):
    first, second = (plan(probe, block(calibration=seed), target) for seed in (1, 2))
    assert first["weights"] != second["weights"]
    assert (first["hash"], first["programs"]) == (second["hash"], second["programs"])


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("target", ALL_KINDS)
def test_weights_that_meet_floats_stay_codes_at_every_size(probe, target, half):
    token, prompt = (plan(probe, floats_by_codes(rows), target, half=half) for rows in (1, 40))
    assert "matvec" in families(token) - families(prompt)
    assert recipes(token) == recipes(prompt)
    assert weight_bytes(token) < 1.05 * stored_bytes(floats_by_codes(1))
    # Nor are they decoded into the arena, where the smallest would take 288 KiB.
    assert token["arena_bytes"] < 32 << 10
    assert prompt["arena_bytes"] < 256 << 10


def tied(how, in_bytes):
    g = Builder()
    codes, settings = g.weight((203, 45), "uint8"), (np.float32(2.0**-8), np.uint8(100))
    settings = [g.constant(np.asarray(setting)) for setting in settings]
    places = g.feed(np.int64([0, 202, -1, 97, 31]))
    if how == "codes":
        rows = g.DequantizeLinear(g.Gather(codes, places), *settings)
        head = g.DequantizeLinear(g.Transpose(codes, perm=[1, 0]), *settings)
    else:
        table = g.DequantizeLinear(codes, *settings)
        rows, head = g.Gather(table, places), g.Transpose(table, perm=[1, 0])
    x = g.DequantizeLinear(g.input((3, 45), "uint8"), *settings) if in_bytes else g.input((3, 45))
    return g.case(rows, g.MatMul(x, head))


@pytest.mark.parametrize("in_bytes", [False, True])
@pytest.mark.parametrize("how", ["codes", "values"])
def test_a_tied_table_of_codes_is_held_once(probe, how, in_bytes):
    case = tied(how, in_bytes)
    for target in ALL_KINDS:
        assert len({w["recipe"] for w in tables(plan(probe, case.document(), target))}) == 1, target
    case.check(worker_probe(oclgrind=True), target="cpu-vnni")


@pytest.mark.parametrize("target", ["cpu-vnni", "cpu-avx2", "nvidia", "mali-g610"])
def test_networks_under_oclgrind(target):
    first = 10 * len(target)
    settings = Settings(target=target, oclgrind=True)
    assert_right((trials.try_quantized, seed, settings) for seed in range(first, first + 4))


@pytest.mark.parametrize("target", [None, "cpu-avx2"])
def test_networks_with_open_sizes_on_the_device(probe, target):
    """The device's own dot products, and x86's for pairs."""
    exact = [one for one in quantized.STEPS if one not in (quantized.silu, quantized.join)]
    case = quantized.quantized_network(8, exact)
    document, (port,) = case.document(), case.document()["inputs"]
    document["inputs"] = [port | {"shape": ["n", port["shape"][1], "h", "w"]}]
    shapes = [(2, port["shape"][1], 9, 21), (3, port["shape"][1], 6, 5)]
    feeds = [{port["name"]: Builder(short=True).random(shape)} for shape in shapes]
    sizes = [
        {"shapes": {port["name"]: shape}, "inputs": {port["name"]: feed[port["name"]].tobytes()}}
        for shape, feed in zip(shapes, feeds)
    ]
    results = probe.plan(document, sizes=sizes, guards=True, target=target)["sizes"]
    for feed, result in zip(feeds, results, strict=True):
        right = reference.evaluate(case.document(), feed)
        for name, output in result["outputs"].items():
            found = np.frombuffer(output["data"], output["dtype"]).reshape(output["shape"])
            np.testing.assert_array_equal(found, right[name])
