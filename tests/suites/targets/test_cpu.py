"""The CPU families' special paths, each at a size that leaves partial tiles."""

import re
import subprocess

import numpy as np
import pytest
from tools.sweep.case import Builder

from suites.targets.cases import bytes_product, conv, convolve, forcing, parse, plan


def families(result):
    return [parse(problem["schedule"])["family"] for problem in result["problems"]]


@pytest.mark.parametrize(("members", "groups", "stride"), [(2, 3, 1), (4, 9, 2), (16, 3, 1)])
def test_narrow_groups_need_no_product(probe, members, groups, stride):
    case = conv(9, members * groups, members * groups, 3, stride=stride, group=groups)
    assert families(case.check(probe, target="cpu-avx512")) == ["cpu_groups"]


def test_a_dilated_group_and_a_large_depthwise_window(probe):
    g = Builder()
    x = g.Relu(convolve(g, g.input((2, 17, 10, 48)), 48, 3, dilation=2, group=6))
    case = g.case(convolve(g, x, 48, 7, group=48))
    assert families(case.check(probe, target="cpu-avx2")) == ["cpu_groups"] * 2


@pytest.mark.parametrize(("channels", "size", "cuts"), [(301, 1, 3), (141, 3, 2)])
def test_a_few_deep_panels_are_taken_in_slices(probe, channels, size, cuts):
    case = conv(9, channels, 20, size, method="gemm")
    (source,) = case.check(probe, target="cpu-avx2", source=True)["programs"]
    assert f"#define CUTS {cuts}\n" in source


def test_taps_that_are_all_padding_are_skipped(probe):
    assert families(conv(13, 9, 20, 3, dilation=9, method="gemm").check(probe)) == ["cpu_gemm"]


@pytest.mark.parametrize("tile", [2, 4])
def test_dilated_winograd(probe, tile):
    case = conv(14, 9, 20, 3, dilation=3)
    case.check(probe, schedules=forcing(probe, case, None, family="cpu_winograd", tile=tile))


def largest_sums(channels):
    """Codes at the ends of their range. In the first image and filter they are all the lowest."""
    g = Builder()
    x, w = (
        g.rng.choice(np.int8([-128, 127]), s) for s in [(2, channels, 6, 7), (9, channels, 3, 3)]
    )
    x[0] = w[0] = -128
    return g.case(g.ConvInteger(g.feed(x), g.constant(w), pads=[1] * 4))


@pytest.mark.parametrize(("tile", "channels"), [(4, 226), (2, 3640)])
def test_winograd_on_bytes_is_exact_up_to_its_limit(probe, tile, channels):
    case, wanted = largest_sums(channels), {"family": "cpu_winograd", "tile": tile}
    case.check(probe, target="cpu-avx2", schedules=forcing(probe, case, "cpu-avx2", **wanted))
    (beyond,) = plan(probe, largest_sums(channels + 1), "cpu-avx2")["problems"]
    assert not any(wanted.items() <= parse(one).items() for one in beyond["legal"])


@pytest.mark.parametrize(
    ("target", "machine", "instruction"),
    [
        ("cpu-neon-dot", ["--target=aarch64-linux-gnu"], rb"[\x94-\x97][\x80-\x9f]\x4e"),
        ("cpu-vnni", ["--target=x86_64-linux-gnu", "-march=skylake-avx512"], rb"(?s)\x62...\x50"),
    ],
    ids=["sdot", "vpdpbusd"],
)
def test_dot_products_assemble_for_a_cpu_that_lacks_them(probe, target, machine, instruction):
    """As PoCL's compiler may think it does. A kernel's calling convention is PoCL's to remove."""
    plans = plan(probe, bytes_product(9, 70, 32), target, source=True, offline=True)
    clang = ["clang", *machine, "-O1", "-w", "-o", "-"]
    to_ir = [*clang, "-x", "cl", "-cl-std=CL1.2", "-S", "-emit-llvm", "-"]
    code = subprocess.check_output(to_ir, input="".join(plans["programs"]).encode())
    code = code.replace(b"spir_kernel ", b"")
    binary = subprocess.check_output([*clang, "-x", "ir", "-c", "-"], input=code)
    assert len(re.findall(instruction, binary)) >= 16


def test_a_stride_on_one_pixel_does_not_cross_images(probe):
    g = Builder()
    g.case(convolve(g, g.input((4, 1, 1, 9)), 5, 1, stride=2)).check(probe)


def test_a_bottleneck_joins_its_wide_side(probe):
    g = Builder()
    wide = g.Clip(convolve(g, g.input((2, 29, 5, 6)), 52, 1), 0.25, 6)
    narrow = convolve(g, g.Relu(convolve(g, wide, 52, 3, stride=2, group=52)), 10, 1)
    assert families(g.case(narrow).check(probe)) == ["cpu_product_depthwise", "cpu_gemm"]


def test_direct_can_be_forced_on_many_channels(probe):
    assert families(conv(6, 37, 20, 3, method="direct").check(probe)) == ["cpu_direct"]
