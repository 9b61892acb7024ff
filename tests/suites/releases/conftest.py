import pytest
from tools.support.daemon import BUILD, ROOT

from .release import COMMIT, built, why_absent


@pytest.fixture(scope="package")
def release():
    """The tree of release 0.1, built."""
    if reason := why_absent(ROOT):
        pytest.skip(f"needs commit {COMMIT[:7]}, release 0.1, but {reason}")
    return built(ROOT, BUILD)
