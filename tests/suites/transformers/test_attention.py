"""The attention operators: the kernels that they reach, open sizes, and what they refuse."""

import numpy as np
import pytest
from long.conformance.engines import Host
from long.conformance.examples.transformers import NEW, example, grouped, i32, microsoft, rows
from numpy.testing import assert_allclose

from suites.client.tools import port

from .layers import DEPTH, HEADS, decoder, expected, families, feeds_for, sizes_for

SPELLINGS = ["Attention", "MultiHeadAttention", "GroupQueryAttention"]
TILED = {"cpu-avx2": "cpu_attention", "nvidia": "gpu_attention"}
DECODING = {"cpu-avx2": "decode", "nvidia": "gpu_decode"}
VARIANTS = [(spelling, {}) for spelling in SPELLINGS] + [
    ("Attention", {"softcap": 30.0, "left_window_size": 9}),
    ("Attention", {"dtype": "float16"}),
    ("GroupQueryAttention", {"softcap": 30.0, "local_window_size": 9, "smooth_softmax": 1}),
    ("GroupQueryAttention", {"dtype": "float16"}),
]


@pytest.mark.parametrize("target", TILED)
@pytest.mark.parametrize(("spelling", "attrs"), VARIANTS, ids=str)
def test_a_prompt_and_a_token_reach_their_kernels(explain, target, spelling, attrs):
    document = decoder(spelling, **attrs)
    prompt = explain(document, target, **sizes_for(spelling, 2, 64, 0))
    token = explain(document, target, **sizes_for(spelling, 2, 1, 500))
    assert families(prompt) == [TILED[target]]
    assert set(families(token)) == {DECODING[target]}
    assert token["arena_bytes"] < 2 * HEADS * 500 * DEPTH * 2, "the keys are copied"


@pytest.mark.parametrize("dtype", ["bool", "float32"])
def test_a_mask_leaves_attention_one_kernel(explain, dtype):
    document = decoder("Attention")
    document["inputs"].append(port("mask", ["batch", 1, "new", "all"], dtype))
    document["nodes"][0]["inputs"][3] = "mask"
    plan = explain(document, "cpu-avx2", batch=2, new=64, old=64, all=128)
    assert families(plan) == ["cpu_attention"]


def size_of(feeds):
    return {"shapes": {name: x.shape for name, x in feeds.items()}}


def plans_at_sizes(probe, document, runs):
    """Which plan each run takes on a CPU. Some GPUs have narrower classes."""
    options = {"guided": True, "offline": True, "target": "cpu-avx512"}
    results = probe.plan(document, sizes=[size_of(feeds) for feeds in runs], **options)["sizes"]
    return [result["plan"] for result in results]


def run_at_sizes(probe, document, runs):
    sizes = [
        size_of(feeds) | {"inputs": {name: x.tobytes() for name, x in feeds.items()}}
        for feeds in runs
    ]
    results = probe.plan(document, sizes=sizes, guided=True, guards=True)["sizes"]
    for result in results:
        for name, y in result["outputs"].items():
            result[name] = np.frombuffer(y["data"], y["dtype"]).reshape(y["shape"])
    return results


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_plan_serves_every_length(probe, spelling):
    sizes = [(2, 5, 0), (3, 37, 0), (2, 9, 1), (4, 2, 150), (2, 1, 1), (3, 1, 40), (2, 1, 300)]
    runs = [feeds_for(spelling, *size) for size in sizes]
    results = run_at_sizes(probe, decoder(spelling), runs)
    assert plans_at_sizes(probe, decoder(spelling), runs) == [0, 0, 1, 1, 2, 2, 2]
    for feeds, result in zip(runs, results):
        for name, right in expected(feeds).items():
            assert_allclose(result[name], right, atol=1e-5)


def test_each_sequence_has_its_own_length(probe):
    feeds = feeds_for("GroupQueryAttention", 3, 1, 40)
    feeds["last"] = i32([40, 7, 0])
    (result,) = run_at_sizes(probe, decoder("GroupQueryAttention"), [feeds])
    for i, old in enumerate(feeds["last"]):
        alone = {x: feeds[x][[i]] for x in "qkv"}
        right = expected(alone | {f"past_{x}": feeds[f"past_{x}"][[i], :, :old] for x in "kv"})
        assert_allclose(result["y"][[i]], right["y"], atol=1e-5)
        assert_allclose(result["present_k"][[i], :, : old + 1], right["present_k"])


Y = rows(0)
FAULTS = {
    "rank 3 need attribute": example("Attention", NEW, Y),
    "does not divide into 0 heads": example("Attention", NEW, Y, q_num_heads=0, kv_num_heads=0),
    "do not suit keys": example("Attention", [Y, rows(1, 2), Y], Y),
    "must be given together": example("Attention", [Y, Y, Y, None, Y], Y),
    "too long for 1 keys": example("Attention", [Y, Y, Y, [0, 0]], Y),
    "at least -1": example("Attention", [Y, Y, Y], Y, opset=25, left_window_size=-2),
    "do not make pairs": example("RotaryEmbedding", [Y, [[[1]]], [[[0]]]], Y),
    "do not make 2 groups": grouped([*NEW, None, None, i32([1]), i32(2)], Y, kv_num_heads=2),
    "does not suit a batch": grouped([*NEW, None, None, i32([1, 1]), i32(2)], Y),
    "needs 'cos_cache'": grouped([*NEW, None, None, i32([1]), i32(2)], Y, do_rotary=1),
    "has no room": microsoft(
        "MultiHeadAttention", [*NEW, None, None, None, Y, Y, i32([0])], Y, num_heads=1
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(message):
    with Host() as host:
        refusal = host.outcome(FAULTS[message])
    assert refusal.code == "invalid_graph"
    assert message in str(refusal)
