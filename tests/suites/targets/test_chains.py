"""Many launches in one, on NVIDIA: which plans have chains, and their results."""

import re
from itertools import pairwise

import pytest
from tools.sweep.case import Builder
from tools.sweep.probe import Probe

from suites.targets.cases import convolve, plan
from suites.targets.test_gpu import byte_conv, compiled


def chains(result):
    return [name for name in result["programs"] if name.startswith("chain_")]


def ladder(rungs):
    """Each step reads what other groups wrote in the last, and has two independent branches. Every
    rung is an output, so there are more buffers, and more stages, than one launch holds.
    """
    g = Builder()
    x, outputs = g.input((18, 18)), []
    for _ in range(rungs):
        left, right = g.Neg(g.Transpose(x, perm=[1, 0])), g.Abs(x)
        x = g.Min(left, g.Transpose(right, perm=[1, 0]))
        outputs.append(x)
    return g.case(*outputs)


def layers(count, rows, width):
    g = Builder()
    x = g.input((rows, width))
    for _ in range(count):
        x = g.Softmax(g.MatMul(x, g.weight((width, width), terms=width)))
    return g.case(x)


def branches(blocks, side, width):
    """Three branches of unequal depth store into each concat."""
    g = Builder()
    x = g.input((1, side, side, width))
    for _ in range(blocks):
        deep = convolve(g, g.Relu(convolve(g, x, width, 1)), width, 3)
        x = g.Concat(deep, convolve(g, x, width, 1), convolve(g, x, width, 3), axis=3)
    return g.case(x)


def test_branches_run_side_by_side(probe):
    result = plan(probe, branches(3, 8, 16), "nvidia", offline=True)
    assert (result["launches"], result["levels"]) == (3 * 4, 3 * 2)
    with Probe(oclgrind=True, hasty=True, workers=2) as oclgrind:
        assert chains(branches(2, 3, 4).check(oclgrind, target="nvidia"))


def test_a_layer_that_adds_to_the_concat_that_it_reads_waits_for_the_last(probe):
    g = Builder()
    x = convolve(g, g.input((1, 8, 8, 4)), 4, 1)
    parts = [x]
    for _ in range(4):
        parts.append(g.Relu(convolve(g, x, 4, 1)))
        x = g.Concat(*parts, axis=3)
    result = plan(probe, g.case(convolve(g, x, 4, 1)), "nvidia", offline=True)
    assert chains(result) and result["levels"] == result["launches"] == 6


def test_a_kernel_between_many_others_joins_each_of_their_chains(probe):
    """The softmax is the same at every width, but for the last, which stores an output."""
    inputs, nodes = [{"name": "y0", "dtype": "float32", "shape": [16, 64]}], []
    for i in range(16):
        for name, shape in (f"u{i}", [64, 72 + 8 * i]), (f"v{i}", [72 + 8 * i, 64]):
            inputs.append({"name": name, "dtype": "float32", "shape": shape})
        nodes.append({"op": "MatMul", "inputs": [f"y{i}", f"u{i}"], "outputs": [f"a{i}"]})
        nodes.append({"op": "MatMul", "inputs": [f"a{i}", f"v{i}"], "outputs": [f"b{i}"]})
        nodes.append({"op": "LogSoftmax", "inputs": [f"b{i}"], "outputs": [f"y{i + 1}"]})
    graph = {"inputs": inputs, "nodes": nodes, "outputs": ["y16"]}
    programs = probe.plan(graph, target="nvidia", offline=True)["programs"]
    assert [int(name.split("_")[1]) for name in programs] == [10, 10, 10, 7]


@pytest.mark.parametrize("split", [False, True], ids=["whole", "sliced"])
def test_stages_wait_for_those_that_they_read(split):
    with Probe(oclgrind=True, hasty=True, workers=2) as oclgrind:
        options = {"unfused": True, "split": split, "profile": split, "once": True}
        result = ladder(3 if split else 34).check(oclgrind, target="nvidia", **options)
    assert chains(result)
    if split:
        assert len(result["times_ns"]) == result["launches"] and min(result["times_ns"]) > 0


def test_a_chain_among_three_others_takes_half_the_workers_and_gives_the_same_bits():
    """With this preamble no worker gets a ticket unless it is the only one."""
    alone = "#define atomic_inc(count) (get_num_groups(0) == 1 ? atomic_inc(count) : 1u << 30)\n"
    case, options = ladder(2), {"target": "nvidia", "unfused": True}
    with Probe(oclgrind=True, hasty=True, workers=2) as oclgrind:
        usual, among_two, among_three = (
            oclgrind.run(case.document(), case.feeds(), **options, **more)["outputs"]
            for more in ({}, {"peers": 2, "preamble": alone}, {"peers": 3, "preamble": alone})
        )
    y = case.outputs[-1]
    assert among_two[y].tobytes() != usual[y].tobytes() == among_three[y].tobytes()


def test_a_long_chain_has_more_buffers(probe):
    sources = [
        "".join(
            plan(probe, ladder(n), "nvidia", offline=True, unfused=True, source=True)["programs"]
        )
        for n in (3, 34)
    ]
    assert [re.findall(r"#define BUFFER_COUNT (\d+)", one) for one in sources] == [["32"], ["96"]]


def test_bodies_share_local_memory_without_races():
    g = Builder()
    x = g.Softmax(g.input((3, 96)))
    case = g.case(g.ReduceMax(g.LogSoftmax(g.Transpose(x, perm=[1, 0]), axis=0), [0]))
    with Probe(oclgrind=True, workers=1) as oclgrind:
        assert chains(case.check(oclgrind, target="nvidia", unfused=True))


@pytest.mark.parametrize("target", ["nvidia-orin", "generic-gpu", "mali-g610", "cpu-avx2"])
def test_only_nvidias_driver_has_chains(probe, target):
    assert chains(plan(probe, layers(3, 64, 64), "nvidia", offline=True))
    assert not chains(plan(probe, layers(3, 64, 64), target, offline=True))


def test_long_layers_keep_launches_of_their_own(probe):
    names = ["x", "a", "b", "y"]
    graph = {
        "inputs": [{"name": name, "dtype": "float32", "shape": [384, 384]} for name in "xw"],
        "nodes": [{"op": "MatMul", "inputs": [x, "w"], "outputs": [y]} for x, y in pairwise(names)],
        "outputs": ["y"],
    }
    assert not chains(probe.plan(graph, target="nvidia", offline=True))
    assert chains(probe.plan(graph, target="nvidia", offline=True, half=True))


def test_a_refused_chain_gives_way_to_its_kernels(probe):
    result = plan(probe, layers(3, 64, 64), "nvidia", offline=True, unchained=True)
    assert {name.split("_")[0] for name in result["programs"]} == {"gpu", "row"}


def test_the_ptx_compiles_and_reads_nothing_as_constant(probe):
    """The layer alone reads its bytes through a cache that a chain would leave stale."""
    alone = byte_conv(8, 16, 16, 3)
    g = Builder()
    g.tensors, g.constants, g.nodes = dict(alone.tensors), set(alone.constants), list(alone.nodes)
    case = g.case(g.Softmax(g.cast(alone.tensors[alone.outputs[0]], "float32"), axis=1))
    (source,) = plan(probe, case, "nvidia", offline=True, source=True)["programs"]
    text = compiled(source, "CL2.0")
    assert "ld.global.v2" in text and "ld.global.nc" not in text
    assert all(word in text for word in ("ld.acquire.gpu", "red.release.gpu", "prefetch.global"))
    (signature,) = re.findall(r"^define .*@chain_.*", text, re.MULTILINE)
    assert "noalias" not in signature
