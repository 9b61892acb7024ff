"""The daemon as a process: its command line, its config, its socket and its service manager."""

import fcntl
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from tools.support.daemon import BUILD, ROOT

from .rig import refused
from .wire import (
    PATIENCE_SECONDS,
    Client,
    Scaler,
    code_of,
    frozen,
    process_state,
    scaling,
    wait_until,
)

OPFUSED = BUILD / "opfused"


def opfused(*arguments):
    command = [OPFUSED, *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False
    )


def test_without_a_driver_the_message_says_what_to_install(start_daemon, tmp_path):
    daemon = start_daemon(env={"OCL_ICD_VENDORS": str(tmp_path)})
    with Client.to(daemon.socket) as client:
        for method, parameters in (("hello", {}), ("load", {"graph": scaling()})):
            with refused("device_lost", "pocl-opencl-icd"):
                client.call(method, **parameters)
        assert "pocl-opencl-icd" in client.status()["executor_error"]
        assert client.call("explain", graph=scaling(), target="mali-g610")["text"]
    assert daemon.stop() == 0
    assert "pocl-opencl-icd" in daemon.log()


def test_the_front_loads_no_driver(rig, client):
    Scaler(client).check()
    assert not re.search("pocl|test-driver", Path(f"/proc/{rig.pid}/maps").read_text())


def test_a_private_daemon_is_silent_and_ends_with_its_connection(rig):
    ours, theirs = socket.socketpair()
    with theirs:
        command = [OPFUSED, "--connection-fd", str(theirs.fileno())]
        command += ["--cache-dir", rig.daemon.cache_dir]
        process = subprocess.Popen(
            command, pass_fds=[theirs.fileno()], env=rig.daemon.env, stderr=subprocess.PIPE
        )
    with Client(ours) as client:
        Scaler(client).check()
        executor = client.status()["executor_pid"]
    assert process.communicate(timeout=PATIENCE_SECONDS)[1] == b""
    assert (process.returncode, process_state(executor)) == (0, "")


def test_a_stop_finishes_the_runs_in_flight(new_rig):
    rig = new_rig()
    client = rig.client()
    scaler = Scaler(client)
    scaler.places[0] = 1
    rig.driver.fault("build", "hang")
    rig.driver.fault("launch", "slow", ms=20)
    load = client.send("load", graph=scaling(size=1001))
    with client.channel() as channel:
        with frozen(rig.pid):
            by_socket = [scaler.send(step, step + 1) for step in range(5)]
            by_channel = scaler.send(0, 7, channel)
            rig.daemon.process.terminate()
        assert [code_of(client.reply_to(number)) for number in by_socket] == ["ok"] * 5
        channel.result_of(by_channel)
    assert code_of(client.reply_to(load)) == "busy"
    assert np.all(scaler.places[5] == 32) and np.all(scaler.places[7] == 2)
    assert rig.daemon.process.wait(PATIENCE_SECONDS) == 0
    assert not os.path.exists(rig.daemon.socket)


def test_a_stop_does_not_wait_for_ever(new_rig):
    rig = new_rig("[service]\nstop_seconds = 1\n")
    scaler = Scaler(rig.client())
    rig.driver.fault("launch", "hang")
    number = scaler.send()
    rig.daemon.process.terminate()
    with refused("device_lost", "stopped"):
        scaler.client.result_of(number)
    assert rig.daemon.process.wait(PATIENCE_SECONDS) == 0


def test_a_killed_daemon_leaves_no_process_and_its_socket_can_be_taken(start_daemon):
    daemon = start_daemon()
    second = opfused("--socket", daemon.socket, "--cache-dir", daemon.cache_dir)
    assert second.returncode == 1 and "another daemon" in second.stderr
    with Client.to(daemon.socket) as client:
        executor = client.status()["executor_pid"]
    daemon.process.kill()
    daemon.process.wait()
    wait_until(lambda: process_state(executor) in ("", "Z"))
    daemon.start()
    with Client.to(daemon.socket) as client:
        assert client.status()["clients"] == 1


def test_under_a_service_manager(rig):
    path, notices = (str(rig.daemon.folder / name) for name in ("activated", "notices"))
    command = ["systemd-socket-activate", "-l", path]
    log_file = rig.daemon.folder / "journal"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, open(log_file, "w") as log:
        manager.bind(notices)
        manager.settimeout(PATIENCE_SECONDS)
        stream = os.fstat(log.fileno())
        env = {"NOTIFY_SOCKET": notices, "WATCHDOG_USEC": 100000, **rig.driver.env}
        env["JOURNAL_STREAM"] = f"{stream.st_dev}:{stream.st_ino}"
        env["CACHE_DIRECTORY"] = rig.daemon.cache_dir
        command += [f"--setenv={name}={value}" for name, value in env.items()]

        def wait_for(notice):
            while manager.recv(4096) != notice:
                pass

        with subprocess.Popen([*command, OPFUSED, "--config", os.devnull], stderr=log) as process:
            try:
                wait_until(lambda: "Listening" in log_file.read_text())
                with Client.to(path) as client:
                    wait_for(b"READY=1")
                    wait_for(b"WATCHDOG=1")
                    Scaler(client, cache_only=True).check()
                process.terminate()
                wait_for(b"STOPPING=1")
                assert process.wait(PATIENCE_SECONDS) == 0
            finally:
                process.send_signal(signal.SIGKILL)
    assert os.path.exists(path)
    assert "\n<6>stopping\n" in log_file.read_text()


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["--sock3t", "s"], "--sock3t"),
        (["--socket"], "needs a value"),
        (["--socket", "s" * 200], "107 bytes"),
        (["--socket", __file__], "not a socket"),
        (["--config", "/no/such/file"], "/no/such/file"),
        (["--connection-fd", "99"], "99"),
    ],
)
def test_a_bad_command_line_is_refused(arguments, text):
    outcome = opfused(*arguments)
    assert outcome.returncode == 2 and text in outcome.stderr


def test_the_manual_names_every_setting():
    settings = re.findall(r"^#(\w+) =", (ROOT / "daemon/opfused.conf").read_text(), re.MULTILINE)
    manual = (ROOT / "docs/operating.md").read_text()
    assert settings
    assert [name for name in settings if f"`{name}`" not in manual] == []


def test_a_run_allocates_nothing_and_waits_once(new_rig, tmp_path):
    tally = tmp_path / "allocations"
    env = {"LD_PRELOAD": str(BUILD / "tests/liballocations.so"), "OPFUSE_ALLOCATIONS": str(tally)}
    rig = new_rig(env=env)
    scaler = Scaler(rig.client())
    with scaler.client.channel() as channel:
        scaler.check()
        scaler.check(channel)
        waits = len(rig.driver.calls("finish"))
        tally.touch()
        for over in [scaler.client, channel] * 10:
            scaler.check(over)
    assert (tally.read_text(), len(rig.driver.calls("finish")) - waits) == ("", 20)
    scaler.client.attach(4096)
    assert tally.read_text()


def test_a_log_that_nobody_reads_holds_up_nobody(rig):
    reader, writer = os.pipe()
    ours, theirs = socket.socketpair()
    with open(reader), open(writer), theirs:
        os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
        command = [OPFUSED, "--connection-fd", str(theirs.fileno())]
        command += ["--cache-dir", "/dev/null/cache"]
        options = {"pass_fds": [theirs.fileno()], "env": rig.daemon.env, "stderr": writer}
        with subprocess.Popen(command, **options), Client(ours) as client, refused("not_cached"):
            client.call("load", graph=scaling(), cache_only=True)
