"""Kernels that differ only in an offset are one program, and any kernels can share a program."""

import itertools
import re
import subprocess

import numpy as np
import pytest
from tools.sweep import trials
from tools.sweep.case import Builder
from tools.sweep.problems import KINDS, random_problem

from suites.kernels.test_halves import document

TARGETS = ["cpu-avx512", "nvidia", "mali-g610"]


def programs(probe, graph, target):
    """A chain would count several as one."""
    return len(probe.plan(graph, target=target, offline=True, unchained=True)["programs"])


def recurrent(op, steps, hidden, lengths=False, **attrs):
    sides, gates = 1 + (attrs.get("direction") == "bidirectional"), {"LSTM": 4, "GRU": 3}[op]
    shape = (3, steps, 5) if attrs.get("layout") else (steps, 3, 5)
    feeds = {"x": np.zeros(shape, np.float32)} | ({"n": np.zeros(3, np.int32)} if lengths else {})
    shapes = {"w": (gates * hidden, 5), "r": (gates * hidden, hidden), "b": (2 * gates * hidden,)}
    constants = {name: np.ones((sides, *shape), np.float32) for name, shape in shapes.items()}
    return document(feeds, constants, [("y", op, "x w r b" + " n" * lengths, attrs)])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("op", "hidden", "options"),
    [
        ("LSTM", 64, {}),
        ("LSTM", 25, {}),
        ("LSTM", 32, {"lengths": True}),
        ("LSTM", 20, {"direction": "bidirectional"}),
        ("GRU", 7, {"direction": "reverse", "layout": 1}),
    ],
)
def test_a_longer_sequence_needs_no_more_programs(probe, target, op, hidden, options):
    graphs = (recurrent(op, steps, hidden, **options) for steps in (80, 12500, 62500))
    short, long, longer = (programs(probe, graph, target) for graph in graphs)
    # A recurrence gains a loop, once, where one launch cannot take all its steps.
    assert short <= 16
    assert longer <= long <= 16


def products(count, columns, axis):
    g = Builder()
    rows = g.Split(g.input((3 * count, 6)), [3] * count)
    return g.case(g.Concat(*(g.MatMul(x, g.weight((6, columns))) for x in rows), axis=axis))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("columns", "axis"), [(16, 0), (5, 0), (10, 1)])
def test_concat_of_many_products_is_a_few_programs(probe, target, columns, axis):
    assert programs(probe, products(1000, columns, axis).document(), target) <= 4


@pytest.mark.parametrize("target", [None, "nvidia"])
@pytest.mark.parametrize("separate", [False, True])
def test_each_launch_of_a_shared_program_has_its_own_part_of_the_ports(probe, target, separate):
    result = products(21, 18, 1).check(probe, target=target, separate=separate)
    assert len(result["programs"]) <= 4 < result["launches"]


def sources_of_every_family(probe, target):
    settings = trials.Settings(target=target, schedules=3)
    for kind, seed in itertools.product(KINDS, range(2)):
        case = random_problem(kind, seed)
        for _, schedules in trials.forcings(probe, case, settings, seed):
            options = {"half": case.half, "target": target, "schedules": schedules}
            yield from probe.plan(case.document(), offline=True, source=True, **options)["programs"]


def twin(source):
    """The same kernel, as if it had another digest."""
    return re.sub(r"(OWN\(name\) name##_|#define KERNEL_NAME )", r"\1twin", source)


@pytest.mark.parametrize("target", [*TARGETS, "intel-xe"])
def test_any_kernels_compile_as_one_program(probe, target):
    """Beside its twin, a kernel shows each name that is not its own, and each leaked macro."""
    sources = set(sources_of_every_family(probe, target))
    joined = "".join(source + twin(source) for source in sorted(sources))
    joined = joined.replace('#pragma clang diagnostic ignored "-Weverything"', "")
    machine = "nvptx64" if target == "nvidia" else "spir64"
    command = ["clang", "-x", "cl", "-cl-std=CL1.2", "-target", machine, "-fsyntax-only", "-"]
    command += ["-Wno-everything", "-Werror=macro-redefined", "-Werror=typedef-redefinition"]
    command += [
        "-Dasm=__asm__",
        "-Xclang",
        "-cl-ext=-all,+cl_khr_fp16,+cl_khr_byte_addressable_store",
        "-Dcl_arm_integer_dot_product_int8",
    ]
    result = subprocess.run(command, input=joined, text=True, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr[:3000]
