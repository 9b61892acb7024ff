import pytest

from .tools import Command


@pytest.fixture
def alone(tmp_path):
    """The command, with a socket named that nothing listens on."""
    return Command(tmp_path, OPFUSE_SOCKET=str(tmp_path / "absent.sock"))


@pytest.fixture
def opfuse(tmp_path, daemon):
    """The command, on the shared daemon."""
    return Command(tmp_path, OPFUSE_SOCKET=daemon.socket)
