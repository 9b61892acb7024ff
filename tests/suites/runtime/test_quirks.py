"""What real drivers do that the standard allows and PoCL does not, played by the test driver."""

import json
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest
from tools.driver import LIBRARY, Driver
from tools.support.connection import Connection, LoadedGraph, Refused
from tools.support.daemon import BUILD, ROOT

from suites.daemon.wire import Client, wait_until

LLVMPIPE = {"preset": "cpu-avx2", "platform": "rusticl", "name": "llvmpipe"}
INVALID_WORK_GROUP_SIZE = -54
MESA_CACHE = "opfuse-mesa-cache"
CLOVER = {"preset": "generic-gpu", "platform": "Clover", "language": "OpenCL C 1.1"}


def outcome(loaded):
    return loaded["cache"], loaded["compiled"] > 0


def document(shape, *ops, constants=()):
    names = ["x", *(f"t{i}" for i in range(len(ops) - 1)), "y"]
    return {
        "inputs": [{"name": "x", "dtype": "float32", "shape": shape}],
        "constants": list(constants),
        "nodes": [
            {"op": op, "inputs": [names[i], *["w"] * (op == "MatMul")], "outputs": [names[i + 1]]}
            for i, op in enumerate(ops)
        ],
        "outputs": ["y"],
    }


def product(rows, weights):
    constant = {"name": "w", "dtype": "float32", "shape": weights.shape, "data": weights.tobytes()}
    return document([rows, len(weights)], "MatMul", constants=[constant])


def seeded(*shape):
    return np.random.default_rng(1).standard_normal(shape, np.float32)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def check(site, graph, x, expected, **options):
    with Connection(site.daemon.socket) as connection:
        loaded = LoadedGraph(connection, graph, **options)
        np.testing.assert_allclose(loaded.run({"x": x})["y"], expected, rtol=1e-4, atol=1e-4)
    return loaded.info


def status(site):
    with Client.to(site.daemon.socket) as client:
        client.call("hello")
        return client.status()


def check_hit(site, load):
    """The cache remembers what was refused."""
    builds = len(site.driver.calls("build"))
    assert outcome(load()) == outcome(load(cache_only=True)) == ("hit", False)
    assert len(site.driver.calls("build")) == builds
    assert status(site)["restarts"] == 0


@pytest.mark.parametrize("preset", ["mali-g610-mesa", "generic-gpu"])
def test_a_family_falls_back_to_groups_that_the_driver_launches(new_site, preset):
    site = new_site(preset=preset, kernel_group_size=24)
    assert outcome(site.load()) == ("miss", True)
    assert "groups of at most 24 items" in site.daemon.log()
    check_hit(site, site.load)


@pytest.mark.parametrize(
    ("op", "right", "limit"),
    [
        ("Neg", np.negative, {"kernel_group_size": 8}),
        ("Softmax", softmax, {"kernel_group_size": 8}),
        ("Softmax", softmax, {"local_bytes": 128}),
    ],
    ids=["map", "row", "local memory"],
)
def test_maps_and_rows_fall_back(new_site, op, right, limit):
    site, x = new_site(preset="intel-xe", **limit), seeded(3, 1024)

    def load(**options):
        return check(site, document(x.shape, op), x, right(x), **options)

    assert outcome(load()) == ("miss", True)
    assert "planning a smaller kernel" in site.daemon.log()
    check_hit(site, load)


@pytest.mark.parametrize("action", ["fail", "crash"])
def test_a_kernel_that_does_not_compile_gives_way_to_the_next_schedule(new_site, action):
    site, x, weights = new_site(preset="adreno-740-mesa"), seeded(2048, 16), seeded(16, 16)
    graph = product(len(x), weights)

    def plan():
        with Connection(site.daemon.socket) as connection:
            return json.loads(connection.call("explain", graph=graph, format="json")["text"])

    (default,) = plan()["launches"]
    site.driver.fault("build", action, match=default["name"])
    check(site, graph, x, x @ weights)
    (refusal,), schedule = plan()["refused"], plan()["launches"][0]["schedule"]
    assert refusal["choice"] == default["schedule"] and "compiler" in refusal["reason"]
    assert schedule != default["schedule"]
    assert schedule.split()[0] == default["schedule"].split()[0]
    check_hit(site, lambda **options: check(site, graph, x, x @ weights, **options))


def test_the_last_schedule_is_the_plain_one(new_site):
    site = new_site(preset="mali-g52")
    site.driver.fault("build", "fail", match="mobile_")
    site.load()
    assert site.problem()[1] == "plain"
    check_hit(site, site.load)


def test_precompiling_tries_a_refused_kernel_again(new_site):
    site = new_site(preset="mali-g52")
    site.driver.fault("build", "fail", match="mobile_")
    site.load()
    site.driver.heal("build")
    assert outcome(site.load()) == ("hit", False)
    assert outcome(site.load(pin=True)) == ("miss", True)
    assert site.problem()[1].startswith("mobile_")
    check_hit(site, site.load)


def test_a_group_that_is_refused_only_at_its_launch_gives_way(new_site):
    site = new_site(**LLVMPIPE | {"preset": "generic-gpu"})
    site.driver.fault("launch", "fail", match="map_", status=INVALID_WORK_GROUP_SIZE, times=2)
    x = seeded(64, 64)
    check(site, document(x.shape, "Neg"), x, -x)
    assert "does not launch it in groups of" in site.daemon.log()


def test_a_mali_has_the_same_kernels_whatever_its_memory(new_site, tmp_path):
    x, found = seeded(8, 8), []
    for limit in (2 << 30, 16 << 30):
        site = new_site(preset="mali-g610", buffer_bytes=limit, cache_dir=tmp_path)
        with Connection(site.daemon.socket) as connection:
            graph = LoadedGraph(connection, document(["n", "m"], "Neg"), example={"x": x.shape})
            assert np.array_equal(graph.run({"x": x})["y"], -x)
            found.append(graph.info["cache"])
            huge = document([5 << 20, 256], "Neg")
            with pytest.raises(Refused, match="limit_exceeded"):
                connection.call("load", graph=huge)
    assert found == ["miss", "hit"]


def test_operators_part_where_only_their_fusion_is_refused(new_site):
    site, x = new_site(), seeded(8, 8)
    graph = document(x.shape, "Neg", "Abs")
    with Connection(site.daemon.socket) as connection:
        text = connection.call("explain", graph=graph, format="json")["text"]
    site.driver.fault("build", "fail", match=json.loads(text)["launches"][0]["name"])
    assert check(site, graph, x, np.abs(x))["kernels"] == 2
    check_hit(site, lambda **options: check(site, graph, x, np.abs(x), **options))


def test_a_load_fails_with_the_reason_where_nothing_smaller_helps(new_site):
    site, x = new_site(preset="mali-g52"), seeded(8, 8)
    site.driver.fault("build", "fail", match="map_")
    with pytest.raises(Refused, match=r"kernel map_.*the OpenCL compiler refused it"):
        check(site, document(x.shape, "Neg"), x, -x)
    assert not site.driver.calls("launch")


def test_a_late_plan_falls_back_too(new_site):
    site, weights = new_site(preset="generic-gpu", kernel_group_size=32), seeded(128, 128)
    with Connection(site.daemon.socket) as connection:
        graph = LoadedGraph(connection, product("n", weights), example={"x": [1, 128]})
        before = site.daemon.log().count("planning a smaller kernel")
        for x in (seeded(1, 128), seeded(700, 128)):
            np.testing.assert_allclose(graph.run({"x": x})["y"], x @ weights, atol=1e-4)
    assert site.daemon.log().count("planning a smaller kernel") > before
    assert (status(site)["late_plans"], status(site)["restarts"]) == (1, 0)


def test_a_helper_makes_the_first_launch_where_that_compiles(new_site):
    site, x = new_site(**LLVMPIPE), seeded(8, 8)
    graph, shaders = document(x.shape, "Neg"), site.daemon.cache_dir / MESA_CACHE

    def helpers_that_launched():
        return len(site.driver.callers("launch") - executors)

    executors = {status(site)["executor_pid"]}
    check(site, graph, x, -x)
    check(site, graph, x, -x)
    assert helpers_that_launched() == 1

    # As after an import: the binaries are there, and the driver's own cache is not.
    shutil.rmtree(shaders)
    assert outcome(check(site, graph, x, -x, cache_only=True)) == ("hit", False)
    assert helpers_that_launched() == 2

    with Connection(site.daemon.socket) as connection:
        loaded = LoadedGraph(connection, graph)
        shutil.rmtree(shaders)
        os.kill(*executors, signal.SIGKILL)
        wait_until(lambda: status(site)["restarts"])
        executors.add(status(site)["executor_pid"])
        assert np.array_equal(loaded.run({"x": x})["y"], -x)
    assert helpers_that_launched() == 3
    assert len(site.driver.calls("build")) == 1


def test_a_late_compile_meets_the_compile_limit_and_not_the_executors(new_site):
    site, x = new_site(config="seconds = 3\n", **LLVMPIPE), seeded(8, 8)
    site.driver.fault("launch", "hang")
    with pytest.raises(Refused, match=r"\[compile\] seconds"):
        check(site, document(x.shape, "Neg"), x, -x)
    assert status(site)["executor_pid"] not in site.driver.callers("launch")
    assert status(site)["restarts"] == 0


def test_llvmpipe_is_left_no_calls(new_site):
    """It crashes on a barrier in a function that it calls."""
    site = new_site(**LLVMPIPE | {"preset": "generic-gpu"})
    with Connection(site.daemon.socket) as connection:
        graph = document([8, 256], "Softmax")
        source = connection.call("explain", graph=graph, format="source")["text"]
    assert "#define INLINE static inline __attribute__((always_inline))" in source


def test_llvmpipe_is_not_told_that_a_group_is_one_item(new_site):
    """It would make every load, whatever branch it is in."""
    site = new_site(**LLVMPIPE)
    with Connection(site.daemon.socket) as connection:
        source = connection.call("explain", graph=document([8], "Neg"), format="source")["text"]
    assert "reqd_work_group_size" not in source and "get_global_id(0)" in source


def test_mesas_cache_is_under_the_cache_folder_and_bounded(new_site):
    site, x = new_site(preset="mali-g610-mesa"), seeded(8, 8)
    shaders = site.daemon.cache_dir / MESA_CACHE
    check(site, document(x.shape, "Neg"), x, -x)
    assert set(site.driver.calls("open")) == {str(shaders)}
    assert len(site.driver.callers("open")) == 2
    users_own = site.daemon.cache_dir / "mesa"
    users_own.mkdir()
    for folder in (shaders, users_own):
        with open(folder / "old", "wb") as file:
            file.truncate(300 << 20)
    check(site, document(x.shape, "Abs"), x, np.abs(x))
    assert not (shaders / "old").exists() and (users_own / "old").exists()
    assert outcome(check(site, document(x.shape, "Neg"), x, -x)) == ("hit", False)
    assert len(list((shaders / "finished").iterdir())) == 2


def test_mesas_cache_is_shared_without_a_cache_folder_too(new_site, tmp_path):
    (tmp_path / "file").touch()
    site, x = new_site(preset="mali-g610-mesa", cache_dir=tmp_path / "file/cache"), seeded(8, 8)
    check(site, document(x.shape, "Neg"), x, -x)
    (shaders,) = set(site.driver.calls("open"))
    assert shaders.endswith(f"/.cache/{MESA_CACHE}")
    assert len(site.driver.callers("open")) == 2


def test_without_a_profiling_queue_the_host_times_launches(new_site):
    site, x, weights = new_site(preset="mali-g610-mesa", profiling=0), seeded(8, 8), seeded(8, 8)
    with Connection(site.daemon.socket) as connection:
        graph = LoadedGraph(connection, product(len(x), weights))
        site.driver.fault("launch", "slow", ms=5)
        (launch,) = connection.call("run", profile=True, **graph.request)["launches"]
    assert launch["time_us"] >= 5000
    site.driver.heal("launch")
    check(site, product(len(x), weights), x, x @ weights, tune_s=0.001)
    assert {trial["outcome"] for trial in site.listing()["trials"]} & {"timed", "won", "lost"}


@pytest.mark.parametrize(
    ("device", "is_in_place"),
    [
        ({"preset": "mali-g610"}, False),
        ({"preset": "intel-xe", "platform": "rusticl"}, False),
        ({"preset": "cpu-avx2"}, True),
    ],
    ids=["Arm", "iris", "CPU"],
)
def test_only_a_cpu_is_given_the_weights_own_pages(new_site, device, is_in_place):
    site, x, weights = new_site(**device), seeded(1, 6), seeded(6, 3)
    check(site, product(1, weights), x, x @ weights)
    assert ("read-only host" in site.driver.calls("allocate")) == is_in_place


def test_adrenos_of_one_name_share_no_binaries(new_site, tmp_path):
    x, found = seeded(8, 8), []
    for model in (640, 650, 640):
        version = f"OpenCL 2.0 Adreno(TM) {model}"
        site = new_site(
            preset="adreno-640", name="QUALCOMM Adreno(TM)", version=version, cache_dir=tmp_path
        )
        found.append(check(site, document(x.shape, "Neg"), x, -x)["cache"])
    assert found == ["miss", "miss", "hit"]


def test_clover_is_passed_over_and_refused_by_name(start_daemon, tmp_path):
    driver, vendors = Driver(tmp_path, **CLOVER), tmp_path / "vendors"
    vendors.mkdir()
    (vendors / "clover.icd").write_text(f"{LIBRARY}\n")
    (vendors / "pocl.icd").write_text("libpocl.so.2\n")
    env = driver.env | {"OCL_ICD_VENDORS": str(vendors)}
    with Client.to(start_daemon(env=env).socket) as client:
        assert client.call("hello")["platform"] == "Portable Computing Language"
    model = ROOT / "client/examples/tinynet.json"
    done = subprocess.run(
        [BUILD / "opfuse", "precompile", model, "--cache-dir", tmp_path, "--device", "clover"],
        env=os.environ | env,
        capture_output=True,
        text=True,
        check=False,
        timeout=60,
    )
    assert "Clover has only OpenCL C 1.1" in done.stderr
