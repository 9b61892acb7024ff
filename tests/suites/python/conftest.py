import os
import sys

import pytest
from tools.support.daemon import BUILD, ROOT

PACKAGE = ROOT / "client/python"
sys.path.insert(0, str(PACKAGE))


@pytest.fixture(autouse=True)
def environment(monkeypatch, daemon, tmp_path):
    """Whatever a test leaves to the defaults finds the tests' own daemon and programs."""
    monkeypatch.setattr("opfuse._daemons.SYSTEM_SOCKET", str(tmp_path / "absent.sock"))
    monkeypatch.setenv("OPFUSE_SOCKET", daemon.socket)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{BUILD}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE))
    monkeypatch.delenv("OPFUSE_CACHE_DIR", raising=False)
