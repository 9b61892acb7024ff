"""Quick samples of the sweeps."""

import itertools
import re
from dataclasses import replace

import pytest
from long.sweep import scaling
from tools.support.daemon import ROOT
from tools.sweep import trials
from tools.sweep.problems import KINDS, random_problem
from tools.sweep.trials import Settings, assert_right

SOURCES = "".join(path.read_text() for path in sorted(ROOT.glob("lib/codegen/families/*/*.c")))
FAMILIES = re.findall(r'struct family \w+ = {\s*\.name = "(\w+)"', SOURCES)
TARGETS = {
    "cpu": ["cpu-avx512", "cpu-neon"],
    "gpu": ["nvidia", "generic-gpu"],
    "mobile": ["mali-g610"],
    "mobile_attention": ["adreno-740-mesa"],
}


def problems_for(probe, settings):
    """The seeded problems to which the settings' family applies, one of each kind in turn."""
    for seed, kind in itertools.product(range(12), KINDS):
        if trials.forcings(probe, random_problem(kind, seed, settings.size), settings, seed):
            yield kind, seed


def targets_of(family):
    return TARGETS.get(family) or TARGETS.get(family.split("_")[0], ["cpu-avx2", "mali-g52"])


@pytest.mark.parametrize("family", FAMILIES)
def test_family_on_the_device(probe, family):
    settings = Settings(target=targets_of(family)[0], family=family)
    task = next(itertools.islice(problems_for(probe, settings), 1, None))
    assert_right([(trials.try_problem, task, settings)])


@pytest.mark.parametrize("family", FAMILIES)
def test_family_under_oclgrind(probe, family):
    settings = Settings(oclgrind=True, size="small", family=family)
    each = [replace(settings, target=target) for target in targets_of(family)]
    assert_right(
        (trials.try_problem, task, one)
        for one in each
        for task in itertools.islice(problems_for(probe, one), 2)
    )


def test_each_kind_of_problem():
    settings = Settings(target="cpu-avx512", oclgrind=True, size="small", schedules=1)
    assert_right((trials.try_problem, (kind, seed), settings) for seed, kind in enumerate(KINDS))


def test_random_graphs_on_the_device():
    assert_right((trials.try_graph, seed, Settings()) for seed in range(10))


@pytest.mark.parametrize(
    ("target", "first"), [("cpu-avx512", 100), ("nvidia", 200), ("mali-g610", 300)]
)
def test_random_graphs_under_oclgrind(target, first):
    settings = Settings(target=target, oclgrind=True)
    assert_right((trials.try_graph, seed, settings) for seed in range(first, first + 30))


@pytest.mark.parametrize("block", scaling.BLOCKS)
def test_planning_memory_grows_with_the_graph(probe, block):
    small, large = scaling.memory(probe, block)
    assert large <= scaling.MOST_GROWTH * small
