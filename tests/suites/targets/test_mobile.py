"""Runs the schedules of GPUs that are not here, and compiles what no device here can run."""

import subprocess

import pytest
from tools.sweep.case import Builder

from suites.targets.cases import bytes_conv, bytes_product, conv, default, forcing, plan, product

# Sizes leave a partial tile on every axis.
CASES = {
    "valhall": ("mali-g610", conv(7, 10, 12, 3, stride=2), {"m0": 4, "weight_image": 1}),
    "valhall half": ("mali-g610", product(11, 9, 12, half=True), {"m0": 5, "half_math": 1}),
    "slices": ("mali-g610-mesa", product(7, 512, 20), {}),
    "one row": ("adreno-740-mesa", product(1, 256, 37, half=True), {}),
    "intel slices": ("intel-xe", conv(3, 64, 40, 3, stride=2), {"subgroup": 1}),
    "bifrost direct": (
        "mali-g71",
        conv(6, 3, 7, 5, stride=2),
        {"family": "mobile_direct", "k0": 1},
    ),
    "midgard winograd": ("mali-t860", conv(9, 9, 10, 3), {"family": "mobile_winograd", "tile": 4}),
    "adreno winograd": ("adreno-640", conv(5, 9, 10, 3, half=True), {"tile": 2, "weight_image": 1}),
    "adreno depthwise": ("adreno-740", conv(6, 3, 6, 3, group=3), {"family": "depthwise"}),
    "adreno inputs": ("adreno-640", product(5, 7, 9, constant=False), {"m0": 2, "k0": 8}),
    "intel": ("intel-xe", conv(4, 19, 35, 3, stride=2), {"subgroup": 1, "n0": 2}),
    "intel half": ("intel-gen9", product(9, 17, 19, half=True), {"subgroup": 1, "half_math": 1}),
    "valhall subgroup": ("mali-g720", product(9, 17, 20, constant=False), {"subgroup": 1}),
    "valhall words": (
        "mali-g610",
        bytes_conv(4, 18, 12, 3),
        {"family": "mobile_gemm", "weight_image": 1},
    ),
    "adreno words": (
        "adreno-740",
        bytes_product(5, 22, 9, constant=False),
        {"family": "mobile_gemm"},
    ),
    "intel words": ("intel-xe", bytes_product(9, 70, 19), {"subgroup": 1}),
    "bifrost first words": ("mali-g52-mesa", bytes_conv(5, 3, 7, 3), {"family": "mobile_direct"}),
}
EXTENSIONS = {
    "intel": ("CL1.2", "+cl_intel_subgroups,+cl_intel_subgroups_short"),
    "mali": ("CL2.0", "+cl_khr_subgroups"),
    "adreno": ("CL1.2", "-cl_khr_subgroups"),
}


def options_of(probe, name):
    target, case, wanted = CASES[name]
    return case, {"target": target, "schedules": forcing(probe, case, target, **wanted)}


@pytest.mark.parametrize("name", CASES)
def test_results_and_accesses(oclgrind, name):
    case, options = options_of(oclgrind, name)
    case.check(oclgrind, **options)


@pytest.mark.parametrize("name", ["valhall half", "adreno depthwise", "intel"])
def test_results_on_the_device(probe, name):
    case, options = options_of(probe, name)
    case.check(probe, **options)


def test_weights_past_the_image_limit(probe):
    product(2, 16385, 4).check(probe, target="adreno-640")


def test_bytes_as_floats_stay_exact_past_24_bits(probe):
    case = bytes_product(3, 4 * 601, 5, below=-124)
    (source,) = plan(probe, case, "mali-g52-mesa", source=True)["programs"]
    assert "#define HAS_RUNS 1\n" in source and "#define SLICES 1\n" in source
    case.check(probe, target="mali-g52-mesa")


def compiled(source, target, *options):
    """LLVM's text for a generic 64-bit device with the target's extensions."""
    standard, extensions = EXTENSIONS[target.split("-")[0]]
    command = ["clang", "-x", "cl", f"-cl-std={standard}", "-target", "spir64", "-Werror"]
    command += ["-Xclang", f"-cl-ext=-all,+cl_khr_fp16,{extensions}", "-Wno-pass-failed"]
    if target.startswith("intel"):
        # Only the whole header declares Intel's built-ins.
        command += ["-Dcl_intel_required_subgroup_size", "-cl-no-stdinc", "-include", "opencl-c.h"]
    command += [*options, "-O1", "-S", "-emit-llvm", "-o", "-", "-"]
    result = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("one row", ["read_imagef"]),
        ("intel half", ["sub_group_broadcast", "intel_reqd_sub_group_size", "block_read_us8"]),
        ("valhall subgroup", ["sub_group_broadcast", "get_num_sub_groups"]),
    ],
)
def test_native_halves_and_subgroups_compile(probe, name, expected):
    case, options = options_of(probe, name)
    sources = plan(probe, case, source=True, **options)["programs"]
    text = "".join(compiled(source, options["target"]) for source in sources)
    assert [word for word in expected if word not in text] == []


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("mali-g610", ["read_imageh", "@_Z3madDv8_Dh"]),
        ("intel-xe", ["sub_group_any", "@_Z3fmaDv2_Dh"]),
    ],
)
def test_native_half_sums_compile(probe, target, expected):
    (source,) = plan(probe, product(9, 40, 32, half=True), target, source=True, fast=True)[
        "programs"
    ]
    text = compiled(source, target)
    assert [word for word in expected if word not in text] == []


@pytest.mark.parametrize(
    ("target", "extension", "declaration", "expected"),
    [
        ("mali-g610", "cl_arm_integer_dot_product_int8", "", "arm_dotDv4_cS_"),
        ("mali-g610", "cl_arm_integer_dot_product_accumulate_int8", "", "arm_dot_accDv4_cS_i"),
        ("adreno-740", "cl_qcom_dot_product8", "int qcom_dot8_acc(uint, uint, int);", "@qcom_dot8"),
        ("intel-xe", "cl_khr_integer_dot_product", "", "dot_4x8packed_ss_intjj"),
    ],
)
def test_native_dot_products_compile(probe, target, extension, declaration, expected):
    plans = plan(probe, bytes_product(9, 70, 19), target, source=True, offline=True)
    sources = (f"{declaration}\n{source}" for source in plans["programs"])
    assert expected in "".join(compiled(source, target, f"-D{extension}") for source in sources)


@pytest.mark.parametrize("columns", [9, 13, 16])
def test_a_long_chain_of_consumers_is_stored_in_two_parts(oclgrind, columns):
    g = Builder()
    y = g.MatMul(g.input((7, 8)), g.weight((8, columns), terms=8))
    case = g.case(g.Add(g.Neg(g.Abs(g.Mul(g.Add(y, g.weight((columns,))), y))), y))
    (source,) = plan(oclgrind, case, "mali-g610-mesa", source=True)["programs"]
    assert "#define N0 8\n" in source and "#define STORE_WIDTH 4\n" in source
    case.check(oclgrind, target="mali-g610-mesa")


def test_a_computed_input_in_half_takes_shorter_blocks(oclgrind):
    g = Builder(half=True)
    case = g.case(g.MatMul(g.Neg(g.input((7, 24))), g.weight((24, 8), terms=24)))
    (source,) = plan(oclgrind, case, "mali-g610-mesa", source=True)["programs"]
    assert default(oclgrind, case, "mali-g610-mesa")["k0"] == 8 and "#define K0 4\n" in source
    case.check(oclgrind, target="mali-g610-mesa")


@pytest.mark.parametrize("half", [False, True])
def test_scaled_keys_take_four_columns_on_a_mali(oclgrind, half):
    g = Builder(half=half)
    keys = g.Neg(g.Transpose(g.input((1, 2, 19, 16)), perm=[0, 1, 3, 2]))
    case = g.case(g.MatMul(g.input((1, 2, 19, 16)), keys))
    assert default(oclgrind, case, "mali-g610-mesa")["n0"] == 4
    case.check(oclgrind, target="mali-g610-mesa")
