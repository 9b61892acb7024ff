import pytest

from .documents import Model


@pytest.fixture
def load(connection):
    return lambda document, **options: Model(connection, document, **options)
