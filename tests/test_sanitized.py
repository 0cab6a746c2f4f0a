"""The unit tests and a few whole runs, again under AddressSanitizer and UBSan.

`./dev test sanitized` runs any test in that way.
"""

import os
import subprocess
import sys

import pytest
from support import sanitized
from support.cli import ROOT

CHOSEN = [
    "test_units.py",
    "recording/test_container.py::test_a_real_recording_of_version_1_stays_readable",
    "export/test_export_totals.py::test_every_export_keeps_the_total[off-cpu-1]",
    "test_limits.py::test_python_frames_names_and_command_line",
    "collect/test_native_frames.py::test_recursion_a_thousand_deep",
]


@pytest.mark.slow
@pytest.mark.timeout(1800)  # It may have to build everything.
def test_chosen_tests_pass_under_the_sanitizers(tmp_path, tmp_path_factory):
    units = [path.stem for path in sorted(ROOT.glob("tests/**/test_*.c"))]
    folder = sanitized.build("stackline", "tool_confine", *units)
    # With a cache of its own it does not wait for its turn behind this very test.
    line = [sys.executable, "-m", "pytest", "-q", "-o", f"cache_dir={tmp_path}"]
    line += [f"--basetemp={tmp_path_factory.mktemp('sanitized')}"]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    result = subprocess.run(
        [*line, *CHOSEN],
        cwd=ROOT / "tests",
        env=environment | {"STACKLINE_BUILD": str(folder)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr
