"""The cost of a Python zone, beside an empty `with` block in the same process."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from support import pythons
from support.cli import BUILD, STACKLINE, stackline_json

from bench.table import print_table

PROGRAM = Path(__file__).parent / "workloads/python_zones.py"
VERSIONS = ["3.9", "debian", "3.14"]


def measure(python: Path, recording: Path | None) -> dict[str, float]:
    """Nanoseconds of thread CPU time for each case."""
    recorder: list[str | Path] = [
        STACKLINE,
        "record",
        "-q",
        "-r",
        "19",
        "-o",
        recording or "",
        "--",
    ]
    result = subprocess.run(
        [*(recorder if recording else []), python, PROGRAM],
        env={**os.environ, "PYTHONPATH": str(BUILD / "python")},
        stdout=subprocess.PIPE,
        check=True,
    )
    times: dict[str, float] = json.loads(result.stdout)
    return times


def run() -> None:
    rows = []
    for version in VERSIONS:
        with tempfile.TemporaryDirectory() as folder:
            recording = Path(folder, "zones.sl")
            off = measure(pythons.python(version), None)
            on = measure(pythons.python(version), recording)
            info = stackline_json("info", recording)
        if info["lost_zones"] or not info["zones"]:
            print(f"{version}: {info['zones']} zones were recorded and {info['lost_zones']} lost")
        for case in off:
            cells = [f"{t[case]:.0f} ns ({t[case] / t['empty with']:.2f})" for t in (off, on)]
            rows.append(["3.11" if version == "debian" else version, case, *cells])
    print("In brackets: as a multiple of `with` on a ready-made, empty Python context manager.\n")
    print_table(["Python", "Case", "Nothing listens", "Recorded"], rows)
