"""`make install`: its files, the programs run from there, and the units."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from tools.support.daemon import BUILD, ROOT, START_SECONDS

BARE = {"PATH": "/usr/bin:/bin"}
UNITS = ["opfused.socket", "opfused.service", "opfuse-precompile.service"]
FILTERED = [sys.executable, Path(__file__).with_name("filtered.py")]
RELU = Path(__file__).with_name("relu.json")
CONNECT = """
#include <opfuse.h>
#include <stdio.h>
int main(int argc, char **argv)
{
    opfuse_connect_options options = {sizeof options, NULL, OPFUSE_DAEMON_PRIVATE, argv[argc - 1]};
    opfuse_client *client;
    if (opfuse_connect(&options, &client) != OPFUSE_OK)
        return fputs(opfuse_last_error(), stderr), 1;
    puts(opfuse_device_name(client));
    opfuse_disconnect(client);
}
"""


def run(*command, env=BARE):
    done = subprocess.run(command, env=env, capture_output=True, text=True, cwd="/")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def make(*arguments):
    # Without `all`, so that no program is relinked while other tests run it.
    run("make", "-C", ROOT, "--assume-old=all", f"BUILD={BUILD}", *arguments)


def files_in(folder):
    return {str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_symlink() or p.is_file()}


def build_flags(pkgconfig_folder):
    env = {**BARE, "PKG_CONFIG_PATH": str(pkgconfig_folder)}
    return run("pkg-config", "--cflags", "--libs", "opfuse", env=env).split()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


def unit(prefix, name):
    return prefix / "lib/systemd/system" / name


def test_everything_goes_under_the_prefix_and_comes_out_again(tmp_path):
    stage = tmp_path / "a stage"
    places = [f"DESTDIR={stage}", "PREFIX=/opt/x"]
    make("install", *places)
    installed = files_in(stage / "opt/x")
    assert len(installed) == len(files_in(stage))
    assert installed >= {
        "bin/opfuse",
        "bin/opfused",
        "etc/opfuse/opfused.conf",
        "include/opfuse.h",
        "lib/libopfuse.so",
        "lib/pkgconfig/opfuse.pc",
        "lib/sysusers.d/opfuse.conf",
        "lib/udev/rules.d/49-opfuse.rules",
        "share/man/man1/opfuse.1",
        "share/man/man8/opfused.8",
        *(f"lib/systemd/system/{name}" for name in UNITS),
    }
    for name in installed:
        if "bin/" not in name and ".so" not in name and "/doc/" not in name:
            text = (stage / "opt/x" / name).read_text()
            assert not re.search(r"@[A-Z]+@", text) and str(stage) not in text, name
    make("uninstall", *places)
    assert files_in(stage) == set()


def test_an_edited_config_outlives_install_and_uninstall(tmp_path):
    make("install", f"PREFIX={tmp_path}")
    config = tmp_path / "etc/opfuse/opfused.conf"
    run(tmp_path / "bin/opfused", "--config", config, "--check-config")
    config.write_text("# mine\n")
    make("install", f"PREFIX={tmp_path}")
    make("uninstall", f"PREFIX={tmp_path}")
    assert files_in(tmp_path) == {"etc/opfuse/opfused.conf"}
    assert config.read_text() == "# mine\n"


def test_the_command_finds_its_daemon_after_the_tree_is_moved(tmp_path):
    make("install", f"PREFIX={tmp_path}/here")
    moved = (tmp_path / "here").rename(tmp_path / "over there")
    (tmp_path / "opfuse").symlink_to(moved / "bin/opfuse")
    graph = moved / "share/opfuse/models/tinynet.json"
    assert "stem" in run(tmp_path / "opfuse", "explain", graph, "--cache-dir", tmp_path / "cache")


@pytest.mark.parametrize("libdir", ["lib", "lib/some-linux-gnu"])
def test_a_program_finds_the_library_and_the_library_its_daemon(tmp_path, libdir):
    make("install", f"PREFIX={tmp_path}", f"LIBDIR={tmp_path / libdir}")
    source, program = tmp_path / "connect.c", tmp_path / "connect"
    source.write_text(CONNECT)
    run("cc", source, "-o", program, *build_flags(tmp_path / libdir / "pkgconfig"))
    assert run(program, tmp_path / "cache").strip()


@pytest.mark.parametrize("compiler, language", [("cc", "c"), ("c++", "c++")])
def test_the_examples_build_against_the_installed_library(prefix, tmp_path, compiler, language):
    sources = list((ROOT / "client/examples").glob("*.c"))
    assert sources
    flags = ["-Wall", "-Werror", "-o", tmp_path / "example", *build_flags(prefix / "lib/pkgconfig")]
    for source in sources:
        run(compiler, "-x", language, source, *flags)


def test_systemd_accepts_the_units(prefix):
    units = [unit(prefix, name) for name in UNITS]
    run("systemd-analyze", "verify", "--recursive-errors=no", "--man=no", *units)


@pytest.mark.parametrize("name", UNITS[1:])
def test_exposure_is_at_most_2(prefix, name):
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit(prefix, name))


def test_the_filter_refuses_a_privileged_call(prefix, tmp_path):
    chown = ["chown", str(os.getuid()), tmp_path]
    run(*chown)
    with pytest.raises(AssertionError, match="Operation not permitted"):
        run(*FILTERED, unit(prefix, "opfused.service"), *chown)


def test_an_activated_daemon_compiles_and_runs_under_the_filter(prefix):
    notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    with notices, tempfile.TemporaryDirectory(prefix="opfuse-") as folder:
        path = f"{folder}/opfuse.sock"
        notices.bind(f"{folder}/notify")
        notices.settimeout(START_SECONDS)
        command = ["systemd-socket-activate", "-l", path, "-E", f"NOTIFY_SOCKET={folder}/notify"]
        command += [*FILTERED, unit(prefix, "opfused.service")]
        command += [prefix / "bin/opfused", "--cache-dir", folder, "--config", "/dev/null"]
        with subprocess.Popen(command, env=BARE) as daemon:
            try:
                while not os.path.exists(path) and daemon.poll() is None:
                    time.sleep(0.01)
                opfuse = [*FILTERED, unit(prefix, UNITS[2]), prefix / "bin/opfuse"]
                result = json.loads(run(*opfuse, "bench", RELU, "--socket", path, "--json"))
                assert (result["cache"], result["compiled"]) == ("miss", 1)
                assert b"READY=1" in notices.recv(4096)
            finally:
                daemon.terminate()
        assert daemon.returncode == 0
        assert os.path.exists(path), "the socket is systemd's, and outlives the daemon"


def test_the_package_agrees_with_the_build():
    rows = [line.split() for line in (ROOT / "debian/packages.txt").read_text().splitlines()]
    needed = {row[1] for row in rows if row[:1] == ["build"]} - {"gcc", "libc6-dev"}
    control = (ROOT / "debian/control").read_text().replace(" | ", "|")
    assert needed <= set(re.findall(r"[\w.+|-]+", control))
    version = run(BUILD / "opfused", "--version").split()[1]
    assert (ROOT / "debian/changelog").read_text().startswith(f"opfuse ({version})")
