"""Shuffles of channels go into the weights around them, and change no result."""

import pytest
from tools.sweep.case import Builder
from tools.sweep.networks import split

HALF = 6


def conv(g, x, outputs, size=1, **attrs):
    inputs = x.shape[1] // attrs.get("group", 1)
    weights = g.weight((outputs, inputs, size, size), terms=4 * inputs * size * size)
    return g.Abs(g.Conv(x, weights, g.weight((outputs,)), pads=[size // 2] * 4, **attrs))


def shuffle(g, x):
    halves = g.Reshape(x, [0, 2, HALF, *x.shape[2:]])
    return g.Reshape(g.Transpose(halves, perm=[0, 2, 1, 3, 4]), [0, *x.shape[1:]])


def stage(g, blocks, batch=2):
    x = g.input((batch, 4, 3, 5))
    x = shuffle(g, g.Concat(conv(g, x, HALF), conv(g, x, HALF), axis=1))
    for _ in range(blocks):
        kept, changed = split(g, x)
        x = shuffle(g, g.Concat(kept, conv(g, changed, HALF), axis=1))
    return x


def network(g, blocks=3, batch=2):
    x = stage(g, blocks, batch)
    return [conv(g, x, 5), conv(g, conv(g, x, 2 * HALF, 3, group=2 * HALF), 5)]


@pytest.mark.parametrize("batch", [1, 2, "n"])
@pytest.mark.parametrize("target", ["cpu-avx2", "mali-g610"])
def test_a_further_block_is_one_more_launch_of_the_same_kernel(probe, target, batch):
    def planned(blocks):
        g = Builder()
        graph = g.case(*network(g, blocks, 1 if batch == 1 else 2)).document()
        graph["inputs"][0]["shape"][0] = batch
        return probe.plan(
            graph,
            target=target,
            offline=True,
            source=True,
            shapes={"x0": [2 - (batch == 1), 4, 3, 5]},
        )

    short, long = planned(8), planned(12)
    assert long["launches"] == short["launches"] + 4
    assert len(long["programs"]) == len(short["programs"])


def test_results(probe):
    g = Builder()
    g.case(*network(g)).check(probe)


def test_other_readers_see_the_channels_in_their_order(probe):
    g = Builder()
    kept, changed = split(g, stage(g, 1))
    scaled = g.Mul(kept, g.input(kept.shape))
    g.case(conv(g, changed, 5), changed, scaled, conv(g, kept, 4, group=2)).check(probe)


def test_a_part_that_no_convolution_makes(probe):
    g = Builder()
    x = g.input((1, HALF, 3, 5))
    kept, changed = split(g, shuffle(g, g.Concat(conv(g, x, HALF), x, axis=1)))
    g.case(kept, conv(g, changed, 5)).check(probe)
