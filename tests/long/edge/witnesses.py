"""Shows that a driver executes a feature itself, where a kernel could also emulate it.

A product that uses the feature must be right, and then wrong once the feature's built-in functions
are made to give other results. An emulation calls none of them.
"""

from dataclasses import dataclass
from typing import Any

from tools.sweep.case import Builder, Case
from tools.sweep.codes import decoded, rounded_once
from tools.sweep.probe import Probe

ROWS, DEPTH, COLUMNS = 16, 64, 32
SPOILT_FOR_HALVES = "(((a) * (b) + (c)) * (sizeof(c) != 2 * vec_step(c)))"


@dataclass(frozen=True)
class Witness:
    target: str
    setting: str  # of the schedule
    fast: bool
    spoilt: dict[str, str]
    has_bytes: bool = False

    def product(self) -> Case:
        g = Builder(half=self.fast)
        if self.has_bytes:
            left = decoded(g, g.feed(g.random((ROWS, DEPTH), "int8")))
            right = decoded(g, g.constant(g.random((DEPTH, COLUMNS), "int8")))
            return g.case(rounded_once(g, g.MatMul(left, right)))
        case = g.case(g.MatMul(g.input((ROWS, DEPTH)), g.weight((DEPTH, COLUMNS), terms=DEPTH)))
        return case.with_half_sums() if self.fast else case

    def preamble(self) -> str:
        return "".join(
            f"#undef {call.partition('(')[0]}\n#define {call} {value}\n"
            for call, value in self.spoilt.items()
        )


WITNESSES = {
    "halves": Witness(
        "mali-g610", "", True, dict.fromkeys(["mad(a, b, c)", "fma(a, b, c)"], SPOILT_FOR_HALVES)
    ),
    "subgroups": Witness(
        "intel-xe", "subgroup=1", False, {"sub_group_broadcast(x, i)": "((x) * 0)"}
    ),
    "images": Witness(
        "adreno-740", "weight_image=1", False, {"read_imagef(i, s, at)": "(float4)0"}
    ),
    # Kernels may declare the function, so it becomes another of its kind.
    "dot products": Witness(
        "intel-xe", "", False, {"dot_4x8packed_ss_int": "dot_4x8packed_us_int"}, has_bytes=True
    ),
}


def is_native(probe: Probe, feature: str) -> bool:
    """Raises AssertionError where the product is wrong as it stands."""
    witness = WITNESSES[feature]
    case = witness.product()
    options: dict[str, Any] = {"target": witness.target, "fast": witness.fast}
    (problem,) = probe.plan(case.document(), half=case.half, **options)["problems"]
    schedules = [x for x in [problem["schedule"], *problem["legal"]] if witness.setting in x]
    if not schedules:
        return False
    options["schedules"] = {problem["key"]: schedules[0]}
    case.check(probe, **options)
    try:
        case.check(probe, preamble=witness.preamble(), **options)
    except AssertionError:
        return True
    return False
