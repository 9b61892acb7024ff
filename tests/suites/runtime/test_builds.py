"""A compile keeps what it has built, however it ends."""

import pytest
from tools.support.connection import Connection, LoadedGraph, Refused

from suites.daemon.wire import Client, wait_until

KERNELS = 4


def kernels(count, first=0):
    """A graph of so many kernels, each of its own size."""
    sizes = range(first + 3, first + 3 + count)
    return {
        "inputs": [{"name": f"x{n}", "dtype": "float32", "shape": [n, 2]} for n in sizes],
        "nodes": [
            {"op": "Softmax", "inputs": [f"x{n}"], "outputs": [f"y{n}"], "attrs": {"axis": 0}}
            for n in sizes
        ],
        "outputs": [f"y{n}" for n in sizes],
    }


def load(site, graph, **options):
    with Connection(site.daemon.socket) as connection:
        return LoadedGraph(connection, graph, **options).info


def cut_short(site, graph, programs):
    """Leaves a load, which kills its compile, once the compiler has done so many programs."""
    binaries, builds = site.listing()["binaries"], len(site.driver.calls("build"))
    site.driver.fault("build", "hang", after=programs)
    with Client.to(site.daemon.socket) as client:
        client.send("load", graph=graph, pin=True)
        wait_until(lambda: len(site.driver.calls("build")) > builds + programs)
        wait_until(lambda: not all(plan["complete"] for plan in site.listing()["plans"]))
        wait_until(lambda: site.listing()["binaries"] == binaries + programs)
    site.driver.heal("build")


def test_every_retry_gets_further(new_site):
    site = new_site()
    cut_short(site, kernels(KERNELS), programs=0)
    cut_short(site, kernels(KERNELS), programs=1)
    cut_short(site, kernels(KERNELS), programs=1)
    (plan,) = site.listing()["plans"]
    assert (plan["complete"], plan["pinned"]) == (False, False)
    assert "(incomplete)" in site.cache("list")
    with pytest.raises(Refused, match="not_cached"):
        load(site, kernels(KERNELS), cache_only=True)

    assert load(site, kernels(KERNELS))["compiled"] == KERNELS - 2
    assert [plan["complete"] for plan in site.listing()["plans"]] == [True]
    assert load(site, kernels(KERNELS))["cache"] == "hit"


def test_a_time_limit_leaves_progress_that_can_be_evicted(new_site):
    hasty = new_site(config="[compile]\nseconds = 1\n")
    hasty.driver.fault("build", "hang")
    with pytest.raises(Refused, match="longer than the limit"):
        load(hasty, kernels(2))
    site = new_site(cache_dir=hasty.daemon.cache_dir, config="[cache]\nmax_bytes = 1\n")
    cut_short(site, kernels(2), programs=1)
    assert "0 plans and 1 incomplete (0 pinned), 1 binary" in site.cache("prune")
    load(site, kernels(1, first=2))
    assert site.cache("verify").startswith("sound: 1 plan (0 pinned), 1 binary")


def test_a_program_that_builds_only_in_halves_is_logged(new_site):
    site = new_site()
    site.driver.fault("build", "fail", times=1)
    assert load(site, kernels(2))["compiled"] == 2
    assert "2 kernels build apart, but not as one program" in site.daemon.log()
