import pytest
from tools.sweep.trials import worker_probe


@pytest.fixture(scope="session")
def probe():
    return worker_probe()
