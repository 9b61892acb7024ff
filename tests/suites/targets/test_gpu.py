"""The families that tile in local memory: their rules, each way of sharing work, and their PTX."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from tools.sweep import codes
from tools.sweep.case import Builder

from suites.targets.cases import conv, convolve, default, forcing, parse, plan, product


def pair(side, inputs, first, second, half=False):
    """Each of the two layers is (outputs, size, group)."""
    g = Builder(half=half)
    x = g.input((1, side, side + 1, inputs))
    for outputs, size, group in first, second:
        x = g.Relu(convolve(g, x, outputs, size, group=group))
    return g.case(x)


def pooled(side, inputs, outputs, half=False):
    g = Builder(half=half)
    x = g.input((1, side, side, inputs))
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, layout="NHWC")
    return g.case(convolve(g, x, outputs, 1))


def stem(side, outputs):
    g = Builder(half=True)
    x = g.Relu(convolve(g, g.input((1, side, side + 1, 3)), outputs, 3, stride=2))
    return g.case(g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, layout="NHWC"))


def projected(side, dtype, is_shared=False):
    """A residual block's end, in ONNX's layout. Halves that lie channels last are copied."""
    g = Builder(half=True)
    terms = []
    for stride, depth in (1, 8), (2, 24):
        x = g.Transpose(g.input((2, stride * side, stride * side, depth), dtype), perm=[0, 3, 1, 2])
        weights, bias = g.weight((9, depth, 1, 1), dtype, depth), g.weight((9,), dtype)
        terms.append(g.Conv(x, weights, bias, strides=[stride] * 2))
    return g.case(g.Relu(g.Add(*terms)), *terms[:is_shared])


def attention(queries, keys, depth, half=False):
    g = Builder(half=half)
    mask = g.feed(g.random((queries, keys), scale=0.25))
    transposed = g.Transpose(g.input((1, keys, depth)), perm=[0, 2, 1])
    scores = g.Add(g.Mul(g.MatMul(g.input((1, queries, depth)), transposed), 0.25 / depth), mask)
    return g.case(g.MatMul(g.Softmax(scores, axis=-1), g.feed(g.random((1, keys, depth)) + 1)))


def half_product(rows, depth, columns):
    """Both sides lie in memory as halves, and so are copied."""
    g = Builder(half=True)
    shapes = (rows, depth), (depth, columns)
    left, right = (g.feed(abs(g.random(shape, "float16", scale=0.25))) for shape in shapes)
    return g.case(g.MatMul(left, right))


def bytes_in(g, shape):
    """Signed, so that they are copied as they lie; with a zero point that the padding must read."""
    values = g.feed(g.random(shape, "int8"))
    return codes.exact(g, g.DequantizeLinear(values, np.float32(2.0**-6), np.int8(-77)))


def byte_weights(g, shape):
    values = g.constant(g.random(shape, "int8"))
    return codes.exact(g, g.DequantizeLinear(values, np.float32(2.0**-10), np.int8(0)))


def byte_conv(side, inputs, outputs, size):
    g = Builder()
    x, w = bytes_in(g, (1, side, side + 1, inputs)), byte_weights(g, (outputs, inputs, size, size))
    y = codes.exact(g, g.Conv(x, w, pads=[size // 2] * 4, layout="NHWC"))
    y = codes.exact(g, g.Add(y, bytes_in(g, y.shape)))
    return g.case(g.QuantizeLinear(y, np.float32(2.0**-4), np.int8(3)))


def decoded_product(rows, depth, columns):
    g = Builder()
    return g.case(g.MatMul(g.input((rows, depth)), byte_weights(g, (depth, columns))))


# Sizes leave a partial tile on every axis.
CASES = {
    "splits": (product(3, 1000, 7), {"family": "gpu_gemm", "splits": 4}),
    "slices": (product(1, 70, 9), {"family": "gpu_gemm", "tile_m": 1, "slices": 16}),
    "first layer": (conv(7, 3, 9, 3, half=True, stride=2), {"family": "gpu_mma"}),
    "stem": (stem(9, 12), {"family": "gpu_stem", "tile_m": 64}),
    "projected": (projected(2, "float16"), {"family": "gpu_mma"}),
    "copied": (half_product(9, 136, 24), {"family": "gpu_mma", "tile_k": 32, "splits": 1}),
    "copied bytes": (byte_conv(2, 16, 9, 2), {"family": "gpu_mma", "tile_k": 32}),
    "first bytes": (byte_conv(2, 3, 9, 3), {"family": "gpu_mma"}),
    "decoded": (decoded_product(5, 136, 20), {"family": "gpu_gemm", "tile_k": 128}),
    "winograd": (conv(5, 5, 6, 3), {"family": "gpu_winograd", "tile": 2}),
    "depthwise first": (pair(4, 10, (10, 3, 10), (9, 1, 1)), {"family": "gpu_gemm"}),
    "pool first": (pooled(6, 9, 5, half=True), {"family": "gpu_mma"}),
    "depthwise last": (pair(7, 5, (10, 1, 1), (10, 3, 10)), {"family": "gpu_expand", "tile_m": 32}),
    "attention": (attention(5, 37, 6), {"family": "gpu_attention", "tile_n": 32, "slices": 2}),
    "half attention": (attention(5, 37, 8, half=True), {"tile_n": 32, "slices": 2}),
}


@pytest.mark.parametrize("name", CASES)
def test_results_races_and_accesses(oclgrind, name):
    case, wanted = CASES[name]
    schedules = forcing(oclgrind, case, "nvidia", **wanted)
    case.check(oclgrind, target="nvidia", schedules=schedules, split=True)


@pytest.mark.parametrize("half", [False, True])
def test_attention_with_keys_masked_by_infinities(oclgrind, half):
    """One slice never meets a finite score, and the other only in its second step."""
    case = attention(2, 40, 4, half)
    feeds = case.feeds()
    (mask,) = (name for name, x in feeds.items() if x.ndim == 2)
    feeds[mask] = np.full((2, 40), -np.inf, np.float32)
    feeds[mask][0, 35] = 0
    values = list(feeds.values())[-1]
    schedules = forcing(oclgrind, case, "nvidia", tile_n=32, slices=2)
    result = oclgrind.run(case.document(), feeds, half=half, target="nvidia", schedules=schedules)
    (output,) = result["outputs"].values()
    np.testing.assert_allclose(output[0, 0], values[0, 35], rtol=1e-3 if half else 1e-6)
    assert np.isnan(output[0, 1]).all()


def in_precision(case, half=True):
    """For cases that are only planned, whose error bounds need not suit halves."""
    return replace(case, half=half)


def test_tensor_cores_take_halves_only_on_nvidia(probe):
    case = conv(28, 64, 64, 1)
    assert default(probe, case, "nvidia")["family"] == "gpu_gemm"
    assert default(probe, in_precision(case), "nvidia")["family"] == "gpu_mma"
    assert default(probe, in_precision(case), "generic-gpu")["family"] == "gpu_gemm"


def test_tensor_cores_decode_weights_first_for_a_long_prompt(probe):
    short, long = (in_precision(decoded_product(rows, 1024, 1024)) for rows in (64, 1024))
    assert plan(probe, short, "nvidia")["launches"] == 1
    assert plan(probe, long, "nvidia")["launches"] == 2


def test_words_of_four_bytes(oclgrind):
    case = byte_conv(2, 8, 9, 3)
    assert default(oclgrind, case, "generic-gpu")["family"] == "gpu_gemm"
    case.check(oclgrind, target="generic-gpu")


@pytest.mark.parametrize("half", [False, True])
def test_a_small_deep_product_fills_the_device(probe, half):
    found = default(probe, in_precision(product(49, 4096, 256), half), "nvidia")
    groups = -(-49 // found["tile_m"]) * (256 // found["tile_n"]) * found["splits"]
    assert groups >= 96


def test_only_nvidia_joins_splits_within_a_launch(probe):
    (problem,) = plan(probe, product(49, 4096, 64), "generic-gpu")["problems"]
    assert {parse(schedule).get("splits", 1) for schedule in problem["legal"]} == {1}


def test_winograd_is_for_large_layers_in_single_precision(probe):
    large = conv(63, 128, 128, 3)
    assert default(probe, large, "nvidia")["family"] == "gpu_winograd"
    assert default(probe, in_precision(large), "nvidia")["family"] == "gpu_mma"
    assert default(probe, conv(14, 64, 64, 3), "nvidia")["family"] == "gpu_gemm"


FUSED = {
    "depthwise first": pair(28, 96, (96, 3, 96), (24, 1, 1)),
    "depthwise last": pair(14, 24, (96, 1, 1), (96, 5, 96)),
    "pool first": pooled(28, 64, 32),
    "attention": attention(100, 100, 64),
}


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("name", FUSED)
def test_one_launch(probe, name, half):
    assert plan(probe, in_precision(FUSED[name], half), "nvidia")["launches"] == 1


@pytest.mark.parametrize(
    ("size", "wanted"),
    [
        ((3, 3), {"tile_k": 32, "splits": 1}),
        ((2, 2), {"part_m": 48, "tile_k": 32, "splits": 1, "stages": 4}),
    ],
)
def test_a_halo_serves_every_tap(oclgrind, size, wanted):
    """Across the end of an image. With the pools there is a chain to refuse."""
    g = Builder(half=True)
    weights = g.weight((9, 32, *size), "float16", terms=32 * size[0] * size[1])
    pads = [n // 2 for n in size] + [(n - 1) // 2 for n in size]
    y = g.Conv(g.input((2, 3, 5, 32), "float16"), weights, pads=pads, layout="NHWC")
    window = {"kernel_shape": [1, 2], "layout": "NHWC"}
    case = g.case(y, g.MaxPool(g.MaxPool(y, **window), **window))
    schedules = forcing(oclgrind, case, "nvidia", family="gpu_mma", **wanted)
    result = case.check(oclgrind, target="nvidia", schedules=schedules, source=True)
    assert any("#define HALO_ROWS" in source for source in result["programs"])


def test_a_projection_joins_the_layer_that_nothing_else_reads(probe):
    assert plan(probe, projected(14, "float32"), "nvidia")["launches"] == 1
    assert plan(probe, projected(14, "float32", is_shared=True), "nvidia")["launches"] == 2


def compiled(source, standard):
    command = ["clang", "-x", "cl", f"-cl-std={standard}", "-target", "nvptx64-nvidia-nvcl"]
    command += ["-Xclang", "-cl-ext=+cl_khr_fp16", "-Werror", "-S", "-emit-llvm", "-o", "-", "-"]
    result = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


# NVIDIA's driver has generic pointers, as in OpenCL C 2.0, and refuses variadic macros.
@pytest.mark.parametrize("standard", ["CL1.2", "CL2.0"])
@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (half_product(16, 2048, 32), ["cp.async", "ldmatrix", "mma.sync", "atom.acq_rel"]),
        (byte_conv(8, 16, 16, 3), ["@!inside st.shared", "s32.s8.s8", "ld.global.nc", "prmt"]),
        (in_precision(FUSED["depthwise last"]), ["mma.sync"]),
        (stem(600, 12), ["mma.sync", "max.NaN.f16x2"]),
        (in_precision(FUSED["attention"]), ["mma.sync", "shfl.sync"]),
        (FUSED["attention"], ["cp.async", "shfl.sync"]),
    ],
)
def test_ptx_compiles(probe, case, expected, standard):
    (source,) = plan(probe, case, "nvidia", offline=True, source=True)["programs"]
    assert "...)" not in source
    text = compiled(source, standard)
    assert [word for word in expected if word not in text] == []


def test_a_rows_shuffles_compile_on_pocl(probe):
    """On a Jetson the compiler is plain clang, which has no keyword `asm`."""
    g = Builder()
    case = g.case(g.Softmax(g.input((8, 256))))
    (source,) = plan(probe, case, "nvidia-orin", offline=True, source=True)["programs"]
    assert "shfl.sync" in compiled(source, "CL1.2")


@pytest.mark.parametrize(("target", "limit"), [("nvidia", 48 << 10), ("generic-gpu", 32 << 10)])
@pytest.mark.parametrize("half", [False, True])
def test_skeletons_keep_to_the_local_memory(probe, target, limit, half):
    for case in (
        product(512, 512, 512),
        FUSED["depthwise last"],
        FUSED["attention"],
    ):
        case = in_precision(case, half)
        (problem,) = plan(probe, case, target, offline=True)["problems"]
        for schedule in [one for one in problem["legal"] if one.startswith("gpu")][:2]:
            options = {"offline": True, "source": True, "schedules": {problem["key"]: schedule}}
            (source,) = plan(probe, case, target, **options)["programs"]
            text = compiled(source, "CL1.2")
            slots = re.findall(r"\.memory = .*addrspace\(3\) global \[(\d+) x <4 x float>\]", text)
            assert 0 < 16 * int(*slots) <= limit, schedule
