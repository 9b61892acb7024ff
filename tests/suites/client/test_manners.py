"""Help, mistakes, terminals, signals, the choice of a daemon, man pages and completion."""

import contextlib
import os
import pty
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from tools.driver import Driver
from tools.support.daemon import BUILD, ROOT

from .tools import RELU, Command, X

COMMANDS = [
    "run",
    "bench",
    "explain",
    "verify",
    "precompile",
    "convert",
    "cache",
    "status",
    "devices",
    "doctor",
]


def test_help_and_version(alone):
    assert re.fullmatch(r"opfuse \d+\.\d+\.\d+\n", alone("--version").out)
    overview, manual = alone("--help").out, (ROOT / "docs/command.md").read_text()
    for command in COMMANDS:
        text = alone(command, "--help").out
        assert f"  {command} " in overview and text == alone("help", command).out
        assert f"Examples:\n  opfuse {command}" in text
        assert max(map(len, (text + overview).splitlines())) <= 80
        assert [word for word in re.findall(r"--[a-z-]+", text) if word not in manual] == []


@pytest.mark.parametrize(
    "words, cause",
    [
        ("", "opfuse --help"),
        ("benhc", "did you mean 'bench'?"),
        ("benchmark", "did you mean 'bench'?"),
        ("--socket s status", "the command comes first"),
        ("run", "run needs GRAPH"),
        ("run m --precison f16", "did you mean '--precision'?"),
        ("run m -shape x=1", "did you mean '--shape'?"),
        ("run m --precision fp16", "did you mean 'f16'?"),
        ("run m --tune 1", "see `opfuse run --help`"),
        ("run m --shape", "--shape needs a value"),
        ("run m --no-fuse=1", "takes no value"),
        ("cache lsit", "did you mean 'list'?"),
        ("convert a.onnx b.onnx", ".json or .msgpack"),
    ],
)
def test_mistyped_calls(alone, words, cause):
    assert cause in alone.refusal(*words.split())


def test_a_named_socket_is_used_or_nothing(alone):
    assert "absent.sock: No such file" in alone("status", status=1).err
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(alone.folder / "stale"))
    message = alone("status", "--socket", "stale", "--cache-dir", "cache", status=1).err
    assert "refused" in message and "start opfused" in message and "no effect" in message
    assert not (alone.folder / "cache").exists()


def test_a_private_daemon_that_cannot_serve(alone):
    words = ["bench", alone.write("m.json", RELU), "--shape", "2x3", "--cache-dir", "cache"]
    assert "gone.conf: No such file" in alone.refusal(*words, "--config", "gone.conf")
    assert "the devices are" in alone.refusal(*words, "--device", "no such device")


def test_a_long_socket_path(alone, daemon):
    link = alone.folder / ("long" * 40)
    link.symlink_to(daemon.socket)
    assert "executor" in alone("status", "--socket", link).out


def test_the_system_daemon_comes_first(tmp_path, daemon):
    """In a mount namespace, whose /run is the test's own."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("mount namespaces are not permitted")

    def status(preparation):
        script = f"mount -t tmpfs none /run && mkdir /run/opfuse && {preparation} && $0 status"
        command = ["unshare", "--mount", "sh", "-c", script, BUILD / "opfuse"]
        return subprocess.run(command, env=Command(tmp_path).env, capture_output=True, text=True)

    shared = status(f"ln -s {daemon.socket} /run/opfuse/opfuse.sock")
    assert (shared.returncode, shared.stderr) == (0, "")
    refused = status("touch /run/opfuse/opfuse.sock")
    assert refused.returncode == 1 and "systemctl start" in refused.stderr
    assert not (tmp_path / "caches").exists()
    assert "private" in status("true").stderr and (tmp_path / "caches/opfuse").is_dir()


@contextlib.contextmanager
def terminal():
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as device:
        yield screen, device


def read_until(screen, end):
    shown = b""
    while end not in shown:
        shown += screen.read(1000)
    return shown


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour(alone, no_color):
    with terminal() as (screen, device):
        alone("oops", stderr=device, env={"TERM": "xterm", "NO_COLOR": no_color}, status=2)
        assert (b"\x1b[" in read_until(screen, b"\n")) == (not no_color)


def processes_with(variable):
    """Living processes that inherited this entry of the environment."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            found += [path.parent.name] * (variable.encode() in path.read_bytes())
    return found


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_progress_and_an_interrupted_compile(alone, number):
    driver = Driver(alone.folder)
    driver.fault("build", "hang")
    words = ["run", alone.write("m.json", RELU), "-i", alone.write("x.npy", X), "--cache-dir", "c"]
    options = {"env": driver.env | {"TERM": "xterm"}, "start_new_session": True}
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with terminal() as (screen, device), alone.start(*words, stderr=device, **options) as process:
        read_until(screen, b"loading m.json")
        while not driver.calls("build"):
            time.sleep(0.02)
        os.killpg(process.pid, number)
        assert process.wait() == -number
    deadline = time.monotonic() + 30
    while processes_with(str(driver.folder)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert processes_with(str(driver.folder)) == []


@pytest.mark.parametrize(
    "page",
    ["manual/opfuse.1", "completion/opfuse.bash", "completion/_opfuse", "completion/opfuse.fish"],
)
def test_generated_pages_are_current(page):
    generated = subprocess.check_output([BUILD / "generate-manual", Path(page).name])
    assert generated == (ROOT / "client" / page).read_bytes(), "run `make manual`"


def test_the_daemon_is_in_its_pages():
    page = (ROOT / "client/manual/opfused.8").read_text().replace("\\-", "-")
    usage = subprocess.check_output([BUILD / "opfused", "--help"], text=True)
    assert [word for word in re.findall(r"--[a-z-]+", usage) if word not in page] == []
    settings = re.findall(r"^#(\w.*)", (ROOT / "daemon/opfused.conf").read_text(), re.MULTILINE)
    page = (BUILD / "opfused.conf.5").read_text().replace("\\-", "-")
    assert settings and re.findall(r"^\.B (\w+ =.*)", page, re.MULTILINE) == settings
    described = re.findall(r"^\\fB(\w+)\\fR:", page, re.MULTILINE)
    assert described and all(f".B {name} =" in page for name in described)


@pytest.mark.parametrize(
    "line, offered",
    [
        ("be", "bench"),
        ("bench m --pr", "--profile --precision"),
        ("run m --precision ''", "f32 f16 f16-fast"),
        ("cache ex", "export"),
        ("run mo", "model.onnx"),
        ("run m -i x = mo", "model.onnx"),
        ("bench m --runs ''", ""),
    ],
)
def test_bash_completion(alone, line, offered):
    alone.write("model.onnx", "")
    script = f". $0; COMP_WORDS=(opfuse {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _opfuse"
    command = [
        "bash",
        "-c",
        script + '; echo "${COMPREPLY[@]}"',
        ROOT / "client/completion/opfuse.bash",
    ]
    assert subprocess.check_output(command, cwd=alone.folder, text=True).strip() == offered
