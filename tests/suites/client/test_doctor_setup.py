"""What `opfuse doctor` says of made-up machines."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from tools.driver import Driver
from tools.support.board import MALI_G610, Board
from tools.support.daemon import BUILD

from .tools import Command

RUSTICL = "libRusticlOpenCL.so.1"


@pytest.fixture
def board(tmp_path):
    return Board(tmp_path)


def examine(board, *words, status=1, **env):
    opfuse = Command(board.root.parent, **board.env | env)
    opfuse.env = {k: v for k, v in opfuse.env.items() if k in env or "RUSTICL" not in k}
    return json.loads(opfuse("doctor", "--setup-only", "--json", *words, status=status).out)


def only_finding(report, cause):
    (finding,) = report["findings"]
    assert finding["cause"] == cause, finding
    return finding


def use_test_driver(board, library, **device):
    """Makes it the only driver, under that name. Returns its environment."""
    (board.vendors / "pocl.icd").unlink()
    board.icd("gpu", board.library(library))
    return {"OPFUSE_TEST_DRIVER": str(Driver(board.root, **device).folder)}


def test_displays_npus_and_gpus_of_guests_are_no_gpus(board):
    for driver in ("rockchip-drm", "RKNPU", "vc4-drm", "simple-framebuffer", "virtio_gpu"):
        board.render_node(driver)
    board.on_bus("of:NdpT(null)Carm,mali-dp650")
    board.on_bus("pci:v000010DEd00002330sv000010DEsd000016C1bc03sc02i00", "vfio-pci")
    report = examine(board, status=0)
    assert (report["gpus"], report["findings"], report["service"]) == ([], [], None)
    assert report["devices"][0]["kind"] == "cpu"
    assert "cl_khr_byte_addressable_store" in report["device"]["extensions"]


@pytest.mark.parametrize(
    "driver, name, package",
    [
        ("panthor", "Arm GPU (panthor)", "mesa-opencl-icd"),
        ("msm_dpu", "Qualcomm GPU (msm)", "qcom-adreno-cl1"),
        ("xe", "Intel GPU (xe)", "intel-opencl-icd"),
    ],
)
def test_a_gpu_without_a_driver(board, driver, name, package):
    board.render_node("rockchip-drm")
    board.render_node(driver)
    report = examine(board)
    assert report["gpus"] == [{"name": name, "node": "/dev/dri/renderD129"}]
    assert package in only_finding(report, "no_driver")["remedy"]


def test_beside_kgsl_the_render_node_is_the_displays(board):
    board.render_node("msm")
    board.write("/sys/class/kgsl/kgsl-3d0/uevent")
    board.node("/dev/kgsl-3d0")
    report = examine(board)
    assert report["gpus"] == [{"name": "Qualcomm GPU (kgsl)", "node": "/dev/kgsl-3d0"}]
    assert "mesa" not in only_finding(report, "no_driver")["remedy"]


def test_a_gpu_that_no_kernel_driver_has_taken(board):
    board.on_bus(MALI_G610)
    assert "modprobe panthor" in only_finding(examine(board), "kernel_driver")["remedy"]


def test_what_cannot_or_need_not_be_mended_is_a_note(board):
    board.render_node("lima")
    assert not only_finding(examine(board, status=0), "no_opencl")["problem"]
    board.render_node("i915")
    findings = examine(board, "--device", "cpu", status=0)["findings"]
    assert [finding["cause"] for finding in findings] == ["no_opencl", "no_driver"]


def test_arms_library_from_missing_to_listed(board):
    board.write("/sys/class/misc/mali0/uevent")
    board.node("/dev/mali0")
    assert "libmali" in only_finding(examine(board), "no_driver")["remedy"]
    board.write("/usr/lib/aarch64-linux-gnu/libmali.so.1")
    assert "libmali.so.1" in only_finding(examine(board), "no_icd_file")["text"]
    board.icd("mali", "/absent/libmali.so.1")
    assert "/absent/libmali.so.1: cannot open" in only_finding(examine(board), "library")["text"]
    (board.vendors / "mali.icd").unlink()
    env = use_test_driver(board, "libmali.so")
    only_finding(examine(board, **env), "no_device")
    report = examine(board, status=0, OPFUSE_TEST_DEVICE="preset=mali-g610", **env)
    assert report["findings"] == [] and "G610" in report["device"]["name"]


def test_arms_library_is_of_no_use_with_panthor(board):
    board.render_node("panthor")
    board.icd("mali", "libmali.so.1")
    assert "libmali.so.1 cannot work" in only_finding(examine(board), "no_driver")["text"]


def test_only_clover(board):
    board.render_node("panfrost")
    board.icd("mesa", "/absent/libMesaOpenCL.so.1")
    only_finding(examine(board), "clover")


def test_rusticl_enable_is_blamed_only_where_the_user_left_the_gpu_out(board):
    board.render_node("msm")
    env = use_test_driver(board, RUSTICL)
    only_finding(examine(board, **env), "no_device")
    only_finding(examine(board, RUSTICL_ENABLE="iris,freedreno:0", **env), "no_device")
    report = examine(board, RUSTICL_ENABLE="iris", **env)
    assert "RUSTICL_ENABLE=freedreno" in only_finding(report, "rusticl_enable")["remedy"]
    assert report["environment"]["RUSTICL_ENABLE"] == "iris"


def test_an_old_mesa(board):
    board.render_node("msm")
    env = use_test_driver(board, RUSTICL, platform="rusticl", name="llvmpipe", driver="22.3.6")
    report = examine(board, **env)
    assert report["mesa"] == "22.3.6"
    assert "24.3 or later" in only_finding(report, "old_mesa")["text"]


def test_a_node_that_a_container_hides(board):
    board.render_node("i915", mode=None)
    env = use_test_driver(board, "libigdrcl.so")
    assert "hides /dev/dri/renderD128" in only_finding(examine(board, **env), "sandbox")["text"]


def test_nodes_that_this_user_may_not_open():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        board = Board(folder)
        board.accounts()
        board.write("/sys/class/kgsl/kgsl-3d0/uevent")
        board.node("/dev/kgsl-3d0", 0o060)
        board.node("/dev/dma_heap/qcom,system", 0o000)
        board.node("/dev/dma_heap/system", 0o444)
        board.icd("adreno", "/absent/libOpenCL_adreno.so.1")
        command = [shutil.copy(BUILD / "opfuse", folder), "doctor", "--setup-only", "--json"]
        nobody = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
        done = subprocess.run(command, env=board.env, capture_output=True, **nobody)
    findings = json.loads(done.stdout)["findings"]
    gpu, heap = (finding for finding in findings if finding["text"].startswith("this user"))
    assert '--groups render "$USER"' in gpu["remedy"]
    assert 'SUBSYSTEM=="dma_heap", KERNEL=="qcom,system"' in heap["remedy"]


def test_a_node_that_the_services_user_may_not_open(board):
    board.render_node("i915", mode=0o660)
    env = use_test_driver(board, "libigdrcl.so", preset="intel-xe")
    board.accounts("somebody")
    assert "--groups render opfuse" in only_finding(examine(board, **env), "permission")["remedy"]
    board.accounts("somebody", "opfuse")
    assert examine(board, status=0, **env)["findings"] == []


@pytest.mark.parametrize("action, words", [("abort()", "crashed"), ("pause()", "hung for 2 s")])
def test_the_driver_that_takes_the_loader_down_is_named(board, tmp_path, action, words):
    source = "#include <stdlib.h>\n#include <unistd.h>\n"
    source += f"__attribute__((constructor)) void start(void) {{ {action}; }}"
    library = tmp_path / "libbroken.so"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", library], input=source.encode(), check=True)
    (board.vendors / "pocl.icd").unlink()
    board.icd("absent", "/absent/libother.so")
    board.icd("broken", library)
    finding = only_finding(examine(board, "--timeout", 2 if action == "pause()" else 60), "driver")
    assert finding["subject"] == "libbroken.so" and words in finding["text"]


def test_no_device_at_all_and_a_wrong_choice(board):
    assert "no OpenCL device matches" in Command(board.root, **board.env).refusal(
        "doctor", "--device", "absent"
    )
    (board.vendors / "pocl.icd").unlink()
    assert "pocl-opencl-icd" in only_finding(examine(board), "no_opencl_device")["remedy"]


def test_the_text_has_the_remedy_and_nothing_private(board, tmp_path):
    board.render_node("panthor")
    board.icd("rusticl", tmp_path / RUSTICL)
    board.write("/sys/firmware/devicetree/base/model", "Radxa ROCK 5B\x1b[2J\0")
    opfuse = Command(tmp_path, HOME=str(tmp_path), **board.env)
    done = opfuse("doctor", "--setup-only", status=1)
    assert "Radxa ROCK 5B" in done.out and "\x1b" not in done.out
    assert f"~/{RUSTICL}" in done.out and str(tmp_path) not in done.out
    assert "PROBLEM" in done.out and "try: " in done.out and "1 problem" in done.err


def test_a_service_that_does_not_answer(board):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as silent:
        path = f"{folder}/silent.sock"
        only_finding(examine(board, "--socket", path), "service_unreachable")
        silent.bind(path)
        silent.listen()
        (board.vendors / "pocl.icd").unlink()
        finding = examine(board, "--socket", path, "--timeout", 1)["findings"][-1]
        assert (finding["cause"], finding["text"]) == ("service_unreachable", "it hung for 1 s")
