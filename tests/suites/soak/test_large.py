"""The generated model and the programs that measure loads, at a size that takes no time."""

import pytest
from long.soak import large
from long.soak.loaders import run_loaders


def test_loaders_check_their_results(tmp_path, daemon, monkeypatch):
    monkeypatch.setattr(large, "WIDTH", 64)
    monkeypatch.setattr(large, "LAYER_BYTES", 4 * 64 * 64)
    job = large.as_downloaded(tmp_path, 3)
    assert run_loaders(daemon, job, "Python", 2).weight_bytes >= 3 * large.LAYER_BYTES
    job.y *= 1.001
    with pytest.raises(AssertionError, match="error is"):
        run_loaders(daemon, job, "Python")
