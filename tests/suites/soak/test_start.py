"""The long runs use a Python of their own, which has no pytest."""

import subprocess
import sys
from pathlib import Path

import pytest

WITHOUT_PYTEST = """import runpy, sys
sys.modules["pytest"] = None
runpy.run_module(sys.argv.pop(1), run_name="__main__")"""


@pytest.mark.parametrize("program", ["long.soak", "long.conformance"])
def test_it_starts_without_pytest(program):
    command = [sys.executable, "-c", WITHOUT_PYTEST, program, "--help"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.stdout.startswith("usage:"), result.stderr
