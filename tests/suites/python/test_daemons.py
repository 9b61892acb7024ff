"""Finding a daemon, starting one, and outliving one."""

import dataclasses
import os
import signal
from pathlib import Path

import opfuse
import pytest
from numpy.testing import assert_array_equal
from opfuse._connection import Connection
from opfuse._daemons import Address

from .models import CLASSES, X, colour_classifier, doubling


def test_the_choice_of_daemon(monkeypatch, tmp_path, daemon):
    def choose(socket=None, private=None, cache_dir=None):
        return Address.choose(socket, private, cache_dir, None)

    monkeypatch.delenv("OPFUSE_DEVICE", raising=False)
    own, system = Address(None, str(tmp_path / "opfuse")), tmp_path / "absent.sock"
    assert choose() == Address(daemon.socket)
    assert choose(private=True) == dataclasses.replace(own, is_shared=False)
    assert choose(cache_dir=str(tmp_path)) == Address(None, str(tmp_path))
    monkeypatch.delenv("OPFUSE_SOCKET")
    assert choose() == own
    assert choose(private=False) == Address(str(system))
    system.touch()
    with pytest.raises(opfuse.DeviceLost, match="no daemon answers at .*absent.sock"):
        opfuse.Session(doubling())
    with pytest.raises(opfuse.BadRequest):
        choose(socket=daemon.socket, private=True)


def test_a_missing_program_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(opfuse.DeviceLost, match="opfused is not on PATH"):
        opfuse.Session(doubling(), private=True)


def test_a_daemon_that_reads_no_files_is_named_as_too_old(monkeypatch):
    monkeypatch.setattr(Connection, "call", lambda *_, **__: {"features": ["channel"]})
    with pytest.raises(opfuse.Unsupported, match="older than this package"):
        opfuse.Session(doubling())


def test_a_private_daemon_ends_with_its_session(tmp_path):
    with opfuse.Session(doubling(), private=True) as session:
        assert_array_equal(session.run(None, {"x": X})[0], 2 * X)
        daemon_pid = Path(f"/proc/{session.status()['executor_pid']}/stat").read_text().split()[3]
    assert not Path(f"/proc/{daemon_pid}").exists()
    assert (tmp_path / "opfuse/cache.db").exists()


def test_runs_go_on_after_a_crash_and_a_restart(start_daemon):
    daemon = start_daemon()
    model = colour_classifier().SerializeToString()
    session = opfuse.Session(model, socket=daemon.socket, reconnect_timeout=0)
    binding = session.bind(shapes={"image": [1, 3, 8, 8]})
    image = binding.inputs["image"]

    def check(brightness):
        image[...] = brightness
        binding.run()
        assert_array_equal(binding.outputs["scores"][0], brightness * CLASSES.sum(0))
        assert_array_equal(session.run(None, {"image": image})[0], binding.outputs["scores"])

    check(1)
    os.kill(session.status()["executor_pid"], signal.SIGKILL)
    check(2)
    daemon.stop()
    daemon.start()
    check(3)
    daemon.stop()
    with pytest.raises(opfuse.DeviceLost, match="no daemon answers"):
        binding.run()
    daemon.start()
    check(4)
    session.close()
