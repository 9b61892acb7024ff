"""A decoder's token on NVIDIA: the few stages that a layer takes, and their results."""

import json

import numpy as np
from numpy.testing import assert_allclose
from tools.structures.llama import STATE, Llama
from tools.sweep.case import Builder
from tools.sweep.probe import Probe
from tools.sweep.sizes.engines import as_state, output_of

from suites.client.tools import Command
from suites.targets.cases import parse, plan
from suites.targets.test_gpu import compiled


def saved(model, folder):
    (folder / "llama.onnx").write_bytes(model.model.SerializeToString())
    return str(folder / "llama.onnx")


def explain(folder, layers, *words):
    shapes = ["--open", "--shape=length=1", "--shape=past=100", "--shape=all=101"]
    state = [f"--state={output}={given}" for output, given in STATE.items()]
    path = saved(Llama(layers), folder)
    return Command(folder)("explain", path, "--target=nvidia", *shapes, *state, *words).out


def test_a_layer_takes_no_kernel_for_its_norms_its_gate_or_its_rotations(tmp_path):
    launches = json.loads(explain(tmp_path, 3, "--json"))["launches"]
    kinds = [(launch["schedule"] or "append").split()[0] for launch in launches]
    assert kinds[-8:] == ["gpu_matvec", "append", "gpu_decode", *["gpu_matvec"] * 5]


def test_only_old_keys_are_read_ahead_and_the_ptx_compiles(tmp_path):
    source = explain(tmp_path, 2, "--source", "--precision=f16")
    assert "#define OLD_ARE_SETTLED 1" in source and "#define NEW_KEYS 1" in source
    assert "shfl.sync" in compiled(source, "CL2.0")


def test_keys_that_a_stage_makes_are_not_read_ahead(probe):
    g = Builder()
    keys = g.MatMul(g.input((40, 8)), g.weight((8, 8)))
    shares = g.Softmax(g.MatMul(g.input((1, 8)), g.Transpose(keys, perm=[1, 0])))
    result = plan(probe, g.case(g.MatMul(shares, keys)), "nvidia", offline=True, source=True)
    assert "#define OLD_ARE_SETTLED 0" in "".join(result["programs"])


def test_a_token_is_right(tmp_path):
    """Its keys take two passes, and some warps have only masked ones."""
    model, random, past = Llama(1), np.random.default_rng(0), 300
    caches = {f"present.{name}": f"past_key_values.{name}" for name in model.caches}
    feed = {name: random.standard_normal((1, 1, past, 8), np.float32) for name in caches.values()}
    feed |= {"input_ids": np.int64([[7]]), "position_ids": np.int64([[past]])}
    feed["attention_mask"] = np.int64([np.arange(past + 1) >= past // 2])
    inputs = {n: (as_state(x) if "past" in n else x).tobytes() for n, x in feed.items()}
    size = {"shapes": {name: x.shape for name, x in feed.items()}, "inputs": inputs}
    options = {"sizes": [size], "state": caches, "guided": True, "target": "nvidia"}
    with Probe(oclgrind=True, hasty=True, workers=2) as oclgrind:
        (result,) = oclgrind.plan(None, file=saved(model, tmp_path), **options)["sizes"]
    for name, right in zip(["logits", *caches], model.run(None, feed)):
        found = output_of(result["outputs"][name], feed.get(caches.get(name)))
        assert_allclose(found, right, atol=1e-4)


def test_a_norm_in_a_product_takes_values_past_a_halfs_range(probe, oclgrind):
    g = Builder()
    x, gains, weights = g.input((2, 40)), g.weight((40,)), g.weight((40, 9), terms=40)
    shifted = g.Add(x, 1.0)
    root = g.Sqrt(g.ReduceMean(g.Mul(shifted, shifted), [1]))
    case = g.case(g.MatMul(g.Mul(g.Div(shifted, root), gains), weights))
    large = np.float32(1e6 * x.value)
    options = {"target": "nvidia", "half": True}
    result = oclgrind.run(case.document(), {x.name: large}, **options)
    (problem,), (found,) = result["problems"], result["outputs"].values()
    normal = large / np.sqrt(np.mean(np.float64(large) ** 2, 1, keepdims=True))
    assert_allclose(found, normal * gains.value @ weights.value, atol=1e-2)
    assert parse(problem["schedule"])["family"] == "gpu_matvec"
    assert result["launches"] == 2
    assert probe.plan(case.document(), offline=True, unfused=True, **options)["launches"] == 7


def test_a_sum_of_truncated_squares_is_no_norm(oclgrind):
    g = Builder(short=True)
    x = g.input((1, 8))
    total = g.ReduceSum(g.cast(g.Mul(x, x), "int32"), [1])
    scaled = g.Mul(x, g.cast(total, "float32"))
    g.case(g.MatMul(scaled, g.weight((8, 9)))).check(oclgrind, target="nvidia")
