"""The attention operators' own caches, as state."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tools.sweep.sizes.engines import as_state, output_of

from .layers import CACHES, DEPTH, decoder, expected, families, feeds_for, groups_of, sizes_for
from .test_attention import SPELLINGS


def run_with_state(probe, spelling, runs):
    sizes = [
        {"shapes": {name: x.shape for name, x in feeds.items()}}
        | {"inputs": {n: (as_state(x) if "past" in n else x).tobytes() for n, x in feeds.items()}}
        for feeds in runs
    ]
    results = probe.plan(decoder(spelling), sizes=sizes, state=CACHES, guards=True)["sizes"]
    for feeds, result in zip(runs, results):
        ports = result["outputs"].items()
        yield {name: output_of(y, feeds.get(CACHES.get(name))) for name, y in ports}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_cache_grows_in_place(probe, spelling):
    runs = [feeds_for(spelling, 2, new, old) for new, old in [(5, 0), (1, 5), (1, 200)]]
    for feeds, outputs in zip(runs, run_with_state(probe, spelling, runs)):
        for name, right in expected(feeds).items():
            assert_allclose(outputs[name], right, atol=1e-5)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_token_reads_the_cache_once(explain, spelling):
    sizes = sizes_for(spelling, 1, 1, 2000)
    plan = explain(decoder(spelling), "cpu-avx2", "--state", "present_*=past_*", **sizes)
    cache_bytes = 2 * groups_of(spelling) * 2000 * DEPTH * 4
    assert set(families(plan)) == {"decode"}
    assert sum(launch["bytes"] for launch in plan["launches"]) < 1.1 * cache_bytes


@pytest.mark.parametrize("target", ["cpu-avx2", "nvidia"])
def test_a_later_prompt_copies_no_cache(explain, target):
    sizes = sizes_for("Attention", 1, 64, 2000)
    plan = explain(decoder("Attention"), target, "--state", "present_*=past_*", **sizes)
    moved = sum(launch["bytes"] for launch in plan["launches"] if not launch["schedule"])
    assert moved < groups_of("Attention") * 2000 * DEPTH * 4


def test_padding_within_growing_state_is_no_silent_fault(probe):
    feeds = feeds_for("GroupQueryAttention", 2, 1, 5)
    feeds["last"][1] = 3
    (outputs,) = run_with_state(probe, "GroupQueryAttention", [feeds])
    assert_allclose(outputs["y"][0], expected(feeds)["y"][0], atol=1e-5)
    assert np.isnan(outputs["y"][1]).all()
