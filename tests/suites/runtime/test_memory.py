"""What a load needs is counted before it is taken, against limits that follow the memory."""

import tempfile

import pytest
from tools.support.confinement import LaunchedDaemon, NoCgroup, memory_cgroup
from tools.support.connection import Refused

from suites.daemon.wire import Client, Scaler


def scalar(name, value):
    return {"name": name, "dtype": "int64", "shape": [], "data": [value]}


def masked(length, total=False):
    """x plus a causal mask of length x length floats, as exporters compute one; or plus its sum."""
    steps = [
        ("Range", ["zero", "length", "one"], "columns", {}),
        ("Unsqueeze", ["columns", "axis"], "rows", {}),
        ("Sub", ["columns", "rows"], "ahead", {}),
        ("Min", ["ahead", "one"], "capped", {}),
        ("Max", ["capped", "zero"], "hidden", {}),
        ("Cast", ["hidden"], "mask", {"to": 1}),
        ("ReduceSum", ["mask"], "total", {}),
        ("Add", ["x", "total" if total else "mask"], "y", {}),
    ]
    axis = {"name": "axis", "dtype": "int64", "shape": [1], "data": [1]}
    return {
        "inputs": [{"name": "x", "dtype": "float32", "shape": [1, length]}],
        "constants": [scalar("zero", 0), scalar("one", 1), scalar("length", length), axis],
        "nodes": [
            {"op": op, "inputs": inputs, "outputs": [output], "attrs": attrs}
            for op, inputs, output, attrs in steps
            if total or op != "ReduceSum"
        ],
        "outputs": ["y"],
    }


# Each step's tensor fits the limit by itself.
@pytest.mark.parametrize("total", [False, True], ids=["packed", "while-lowering"])
def test_folding_that_would_not_fit_is_refused_before_it_starts(new_site, total):
    site = new_site(config="[compile]\nmemory_bytes = 1G\n")
    with Client.to(site.daemon.socket) as client:
        with pytest.raises(Refused, match=r"limit_exceeded.*to compute a constant.*memory_bytes"):
            client.call("load", graph=masked(10000, total))
        assert not site.driver.calls("build")
        client.call("load", graph=masked(100, total))


def test_the_packed_weights_count_too(new_site):
    """They lie in shared memory, which the kernel's limit on data leaves out."""
    site = new_site(config="[compile]\nmemory_bytes = 1G\n")
    with Client.to(site.daemon.socket) as client, pytest.raises(Refused, match="memory_bytes"):
        client.call("load", graph=masked(7700))


def test_what_a_driver_reserves_does_not_count(new_site):
    new_site(config="[compile]\nmemory_bytes = 128M\n").load()


def test_the_defaults_follow_the_cgroup():
    try:
        with (
            memory_cgroup(2 << 30) as group,
            tempfile.TemporaryDirectory(prefix="opfuse-") as folder,
            LaunchedDaemon(group.launcher, folder, "--device", "portable") as daemon,
            Client.to(daemon.socket) as client,
        ):
            with pytest.raises(Refused, match=f"memory_bytes is {1 << 30}"):
                client.call("load", graph=masked(10733))
            Scaler(client).check()
            assert not group.kills()
    except NoCgroup as reason:
        pytest.skip(str(reason))
