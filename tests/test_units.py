"""Runs each cmocka suite."""

import subprocess

import pytest
from support.cli import BUILD, ROOT

SUITES = sorted(path.stem for path in (ROOT / "tests").rglob("test_*.c"))
SLOW = {"test_recording"}


@pytest.mark.parametrize(
    "suite", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in SUITES]
)
def test_unit_suite(suite):
    result = subprocess.run([BUILD / "tests/bin" / suite], capture_output=True, timeout=120)
    output = (result.stdout + result.stderr).decode(errors="replace")
    assert result.returncode == 0, output
    assert "[       OK ]" in output
