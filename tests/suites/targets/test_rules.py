"""The methods and tiles that docs/targets.md gives each generation."""

import pytest

from suites.targets.cases import conv, default, product

MOBILE = ["mali-t860", "mali-g71", "mali-g52", "mali-g610", "adreno-640", "intel-xe"]
EVERY_KIND = [
    "cpu-neon",
    "cpu-avx2",
    "nvidia",
    "mali-g52",
    "adreno-740",
    "intel-gen9",
    "generic-gpu",
]


@pytest.mark.parametrize("target", MOBILE)
def test_methods(probe, target):
    layers = [
        (conv(16, 16, 16, 3, dilation=2), "mobile_gemm"),
        (conv(16, 16, 16, 3), "mobile_winograd"),
        (conv(16, 8, 16, 3), "mobile_gemm"),
        (conv(16, 3, 16, 3, stride=2), "mobile_direct"),
        (conv(16, 16, 4, 3), "mobile_direct"),
        (conv(32, 16, 16, 7), "mobile_gemm"),
        (conv(16, 16, 16, 1), "mobile_gemm"),
        (conv(16, 16, 16, 3, group=16), "depthwise"),
    ]
    for case, family in layers:
        assert default(probe, case, target)["family"] == family, str(case)


@pytest.mark.parametrize(
    ("target", "single", "half", "fast", "images"),
    [
        ("mali-t860", (2, 4, 4), (2, 4, 4), (2, 4, 4), (0, 0, 0)),
        ("mali-g71", (3, 8, 4), (3, 8, 8), (2, 8, 8), (0, 0, 0)),
        ("mali-g610", (3, 8, 4), (3, 8, 8), (2, 8, 8), (1, 1, 1)),
        ("mali-g610-mesa", (3, 8, 4), (3, 8, 8), (2, 8, 8), (0, 0, 0)),
        ("adreno-640", (4, 8, 4), (4, 8, 4), (4, 8, 4), (1, 1, 1)),
        ("adreno-740-mesa", (4, 8, 4), (4, 8, 4), (4, 8, 4), (1, 1, 0)),
        ("intel-gen9", (8, 2, 16), (8, 2, 16), (8, 2, 16), (0, 0, 0)),
    ],
)
def test_tiles(probe, target, single, half, fast, images):
    for half_math, (tile, image) in enumerate(zip((single, half, fast), images)):
        found = default(
            probe, product(1024, 32, 64, half=half_math > 0), target, fast=half_math == 2
        )
        assert (found["m0"], found["n0"], found["k0"]) == tile
        assert (found["weight_image"], found["half_math"]) == (image, half_math)
        assert found["subgroup"] == target.startswith("intel")


def test_weights_that_suit_no_image_stay_in_a_buffer(probe):
    def has_image(case, target="adreno-640"):
        return default(probe, case, target)["weight_image"]

    assert has_image(product(2, 16384, 4))
    assert not has_image(product(2, 16385, 4))
    assert has_image(product(2, 2, 16 * 16384))
    assert not has_image(product(2, 2, 16 * 16384 + 1))
    assert not has_image(conv(1, 4 * 16385, 4 * 16385, 1, group=4 * 16385))
    assert not has_image(product(8, 8, 8, constant=False))
    assert not has_image(product(8, 8, 10), "mali-g610")


@pytest.mark.parametrize(
    ("target", "registers"), [("cpu-avx2", 16), ("cpu-avx512", 32), ("cpu-neon", 32)]
)
def test_a_cpu_tile_nearly_fills_the_registers(probe, target, registers):
    found = default(probe, product(240, 64, 192), target)
    assert 0.75 * registers <= (found["m0"] + 1) * found["n0"] + 1 <= registers


@pytest.mark.parametrize("target", EVERY_KIND)
@pytest.mark.parametrize("method", ["direct", "gemm", "winograd"])
def test_each_method_can_be_forced(probe, target, method):
    assert method in default(probe, conv(9, 5, 7, 3, method=method), target)["family"]
