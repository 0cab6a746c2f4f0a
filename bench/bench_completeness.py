"""The share of stacks that reach their thread's root, on real programs at the default rate."""

import tempfile
from pathlib import Path

from support.programs import PROGRAMS, record_program

from bench.table import print_table


def run() -> None:
    rows = []
    for name in PROGRAMS:
        with tempfile.TemporaryDirectory() as folder:
            recorded = record_program(name, Path(folder), samples=5000, rate=999)
        causes = ", ".join(f"{count} {cause}" for cause, count in recorded.info["reasons"].items())
        rows.append([name, str(recorded.info["samples"]), f"{recorded.complete_share:.2%}", causes])
    print_table(["Program", "Samples", "Complete stacks", "The others"], rows)
