"""The results that `opfuse doctor` checks and the speeds that it measures."""

import contextlib
import json
import shutil
import sqlite3

import pytest
from tools.driver import Driver
from tools.support.board import Board

from .tools import Command

COMMON = {"depthwise", "pool", "decode", "topk", "cumsum", "scatter", "compact", "suppress"}
COMMON |= {"roi_pool"}
ON_A_CPU = {"gemm", "direct", "dots", "winograd", "attention", "recurrence"}
ON_A_CPU |= {"product_depthwise", "window_product"}


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """The command on the test driver, and its first report, which has filled the cache."""
    folder = tmp_path_factory.mktemp("doctor")
    driver = Driver(folder)
    opfuse = Command(folder, **Board(folder).env | driver.env)
    return opfuse, driver, json.loads(opfuse("doctor", "--json").out)


@pytest.fixture
def with_fault(machine):
    opfuse, driver, _ = machine

    def examine(kind, action, *words, **settings):
        driver.fault(kind, action, **settings)
        try:
            return json.loads(opfuse("doctor", "--json", *words, status=1).out)
        finally:
            driver.heal(kind)

    return examine


def having(report, verdict):
    return {check["name"] for check in report["checks"] if check["verdict"] == verdict}


def test_every_family_is_reached_and_right_in_each_precision(machine):
    *_, report = machine
    assert report["findings"] == []
    for precision, allowed in (("f32", 1e-4), ("f16", 2e-2)):
        checks = [check for check in report["checks"] if check["precision"] == precision]
        assert all(check["verdict"] == "ok" and check["error"] <= allowed for check in checks)
        families = {family for check in checks for family in check["families"]}
        assert families >= COMMON | {f"cpu_{name}" for name in ON_A_CPU}
    products = [check["error"] for check in report["checks"] if check["name"] == "product"]
    assert products[0] < products[1], "f16 rounds the weights, and the host does not"


def test_shares_follow_from_the_times_and_the_peaks(machine):
    *_, report = machine
    peaks = report["peaks"]
    layer = next(layer for layer in report["layers"] if layer["name"].startswith("product"))
    assert layer["gflop_per_s"] * layer["time_us"] * 1e3 == pytest.approx(2 * 128 * 768 * 768)
    assert layer["gb_per_s"] * layer["time_us"] * 1e3 == pytest.approx(4 * (2 * 128 + 768) * 768)
    assert len(report["layers"]) == 10 and peaks["chained_launch_us"] > 0
    for layer in report["layers"]:
        shares = layer["gflop_per_s"] / peaks["gflops"], layer["gb_per_s"] / peaks["memory_gbps"]
        assert layer["share"] == pytest.approx(max(shares)) and layer["families"]


def test_a_refusal_that_a_plan_remembers_is_reported_with_its_reason(machine, tmp_path):
    opfuse, *_ = machine
    cache = shutil.copytree(opfuse.folder / "caches/opfuse", tmp_path / "cache")
    with contextlib.closing(sqlite3.connect(cache / "cache.db")) as db, db:
        db.execute("UPDATE plans SET schedules = schedules || ?", ["\nrefused\tk\ttile\tno room"])
    report = json.loads(opfuse("doctor", "--json", "--cache-dir", cache, status=1).out)
    assert {finding["cause"] for finding in report["findings"]} == {"refused_kernel"}
    assert "k, tile: no room" in report["findings"][0]["text"] and report["layers"]


def test_a_kernel_that_computes_nothing_is_named(machine):
    opfuse, driver, _ = machine
    driver.fault("launch", "skip", match="cumsum")
    try:
        lines = opfuse("doctor", status=1).out.splitlines()
    finally:
        driver.heal("launch")
    assert [line.split() for line in lines if "WRONG" in line] == [
        ["running", "sum", "WRONG", "WRONG", "cumsum"]
    ]
    assert not any(line.startswith("Peaks") for line in lines)


def test_a_kernel_that_crashes_the_driver_is_singled_out(with_fault):
    report = with_fault("launch", "crash", match="cumsum")
    assert having(report, "failed") == having(report, "skipped") == {"running sum"}
    assert len(having(report, "ok")) == len(report["checks"]) // 2 - 1


def test_where_nothing_can_run_the_rest_is_skipped(with_fault):
    report = with_fault("launch", "crash")
    assert having(report, "failed") == {"pointwise"} and not having(report, "ok")
    assert "signal 11" in report["findings"][0]["text"]


def test_a_driver_that_hangs_while_opening(with_fault):
    report = with_fault("open", "hang", "--timeout", 2)
    assert report["findings"][0]["cause"] == "driver" and "checks" not in report
