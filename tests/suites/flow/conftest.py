import pytest
from tools.support.connection import Connection

from .documents import Model


@pytest.fixture
def connection(daemon):
    with Connection(daemon.socket) as opened:
        yield opened


@pytest.fixture
def load(connection):
    return lambda document, **options: Model(connection, document, **options)
