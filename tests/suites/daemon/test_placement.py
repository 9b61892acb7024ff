"""A daemon on the CPU beside a GPU: what it says, and when it moves."""

import json
import subprocess

import pytest
from tools.driver import Driver
from tools.support.board import MALI_G610, Board
from tools.support.daemon import BUILD

from .wire import SIZE, Client, Scaler, children_of, wait_until

# The test driver takes the second for itself, and poses as a Mali.
TWO_DEVICES = {"POCL_DEVICES": "basic basic", "OPFUSE_TEST_DEVICE": "preset=mali-g610"}
AT_ONCE = "[executor]\nhang_ms = 600000\ngpu_wait_seconds = 0\n"
JUST_BOOTED = "[executor]\nhang_ms = 600000\ngpu_wait_seconds = 1G\n"


@pytest.fixture
def board(tmp_path):
    board = Board(tmp_path)
    board.on_bus(MALI_G610)
    return board


@pytest.fixture
def start(board, start_daemon):
    return lambda *words, config=AT_ONCE: start_daemon(
        *words, config=config, env=board.env | TWO_DEVICES
    )


def bring_gpu(board):
    board.icd("rusticl", board.library("libRusticlOpenCL.so.1"))
    board.render_node("panthor")


def cause_of(client):
    return client.status().get("unused_gpu", {}).get("cause")


def opfuse(daemon, *words, env=None):
    command = [BUILD / "opfuse", *words, "--socket", daemon.socket]
    return subprocess.run(command, env=env or daemon.env, capture_output=True, text=True).stdout


def test_it_says_why_and_moves_when_the_gpu_comes(board, start):
    daemon = start()
    with Client.to(daemon.socket) as client:
        wait_until(lambda: cause_of(client) == "kernel_driver")
        assert "using the CPU, and not the Arm GPU: no kernel driver" in daemon.log()
        assert "modprobe panthor" in opfuse(daemon, "status")
        assert 'opfuse_gpu_unused{cause="kernel_driver"} 1' in opfuse(
            daemon, "status", "--prometheus"
        )
        findings = json.loads(opfuse(daemon, "doctor", "--setup-only", "--json"))["findings"]
        assert [finding["cause"] for finding in findings] == ["kernel_driver", "service_on_cpu"]
        buffer, _ = client.attach(4096)

        bring_gpu(board)
        wait_until(lambda: "Mali" in client.status()["device"])
        Scaler(client).check()
        client.call("detach", buffer=buffer)
        assert (cause_of(client), client.status()["restarts"]) == (None, 0)
        assert 'opfuse_gpu_unused{cause=""} 0' in opfuse(daemon, "status", "--prometheus")
    assert daemon.stop() == 0


def test_loaded_graphs_keep_it_on_the_cpu_through_compiles_and_crashes(board, start):
    daemon = start()
    with Client.to(daemon.socket) as client:
        first = Scaler(client)
        bring_gpu(board)
        wait_until(lambda: cause_of(client) == "graphs_loaded")
        second = Scaler(client, size=SIZE + 1)
        assert second.loaded["compiled"] == 1 and client.status()["restarts"] == 0
        subprocess.run(["kill", "-KILL", str(client.status()["executor_pid"])], check=True)
        wait_until(lambda: client.status()["restarts"] == 1)
        for scaler in (first, second):
            scaler.check()
            assert "Mali" not in client.status()["device"]
            client.call("unload", graph=scaler.graph)
        wait_until(lambda: "Mali" in client.status()["device"])


def test_what_was_precompiled_for_the_cpu_goes_on_loading(board, start):
    with Client.to(start().socket) as client:
        client.call("unload", graph=Scaler(client, pin=True).graph)
        bring_gpu(board)
        wait_until(lambda: cause_of(client) == "precompiled")
        Scaler(client, cache_only=True).check()
        assert "Mali" not in client.status()["device"]


def test_a_gpu_that_does_not_open_leaves_it_on_the_cpu(board, start_daemon, tmp_path):
    bring_gpu(board)
    driver = Driver(tmp_path)
    driver.fault("open", "fail")
    env = board.env | TWO_DEVICES | {"OPFUSE_TEST_DRIVER": str(driver.folder)}
    daemon = start_daemon(config=AT_ONCE, env=env)
    with Client.to(daemon.socket) as client:
        Scaler(client).check()
        wait_until(lambda: cause_of(client) == "driver")
        assert "Mali" not in client.status()["device"]
    assert "the default device did not open" in daemon.log()
    with Client.to(start_daemon("--device", "Mali", config=AT_ONCE, env=env).socket) as client:
        wait_until(lambda: client.status()["executor_state"] == "down")


def test_at_boot_a_load_waits_for_the_module(board, start):
    board.icd("rusticl", board.library("libRusticlOpenCL.so.1"))
    daemon = start(config=JUST_BOOTED)
    with Client.to(daemon.socket) as client:
        greeting = client.send("hello")
        assert client.status()["executor_pid"] == 0 and "waiting for the Arm GPU" in daemon.log()
        board.render_node("panthor")
        assert "Mali" in client.result_of(greeting)["device"]


def test_a_stop_ends_the_wait(board, start):
    board.icd("rusticl", "/absent/libRusticlOpenCL.so.1")
    daemon = start(config=JUST_BOOTED)
    with Client.to(daemon.socket) as client:
        client.send("hello")
        client.status()
        assert daemon.stop() == 0


def test_a_gpu_with_no_opencl_driver_is_not_waited_for(start):
    with Client.to(start(config=JUST_BOOTED).socket) as client:
        assert "Mali" not in client.call("hello")["device"]


def test_a_chosen_cpu_is_no_news(board, start):
    bring_gpu(board)
    daemon = start("--device", "cpu", config=JUST_BOOTED)
    with Client.to(daemon.socket) as client:
        assert "Mali" not in client.call("hello")["device"]
        assert len(children_of(daemon.process.pid)) == 1 and cause_of(client) is None
    assert "GPU" not in daemon.log()


def test_the_doctor_blames_the_sandbox_for_a_gpu_that_only_it_finds(board, start_daemon):
    bring_gpu(board)
    daemon = start_daemon(config=AT_ONCE, env=board.env)
    report = opfuse(daemon, "doctor", "--setup-only", "--json", env=daemon.env | TWO_DEVICES)
    assert [finding["cause"] for finding in json.loads(report)["findings"]] == ["sandbox"]
    with Client.to(daemon.socket) as client:
        assert cause_of(client) == "no_device"


def test_a_private_daemon_warns(board, tmp_path):
    command = [BUILD / "opfuse", "status", "--json", "--cache-dir", tmp_path]
    done = subprocess.run(command, env=board.env, capture_output=True, text=True, check=True)
    assert "using the CPU, and not the Arm GPU" in done.stderr
    assert json.loads(done.stdout)["unused_gpu"]["remedy"] == "opfuse doctor"
