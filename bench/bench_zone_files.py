"""Writing and reading recordings of many zones, on one core, at two sizes.

The zones are those of tests/recording/tool_zones.c: 16 events with long names, and lengths from
64 ns to 65 us. Equal times for a zone at both sizes show that a reader is linear.
"""

import os
import subprocess
import tempfile
from pathlib import Path

from support.cli import BUILD, STACKLINE

from bench.bench_export import measure
from bench.table import print_table

MOST_ZONES = int(os.environ.get("STACKLINE_BENCH_ZONES", 20_000_000))
READERS = {
    "info": ["info"],
    "report --by zone": ["report", "--by", "zone"],
    "report --by zone --zone": ["report", "--by", "zone", "--zone", "frame"],
    "export -f html": ["export", "-f", "html", "-o", "-"],
    "export -f perfetto": ["export", "-f", "perfetto", "-o", "-"],
}


def rows_for(count: int, path: Path) -> list[list[str]]:
    writer = [BUILD / "tests/bin/tool_zones", path, str(count)]
    subprocess.run(writer, stdout=subprocess.DEVNULL, check=True)
    print(f"{count:,} zones take {path.stat().st_size / count:.2f} bytes each")
    commands = {"write": writer} | {
        name: [STACKLINE, *words, path] for name, words in READERS.items()
    }
    rows = []
    for name, command in commands.items():
        seconds, megabytes = measure(*command)
        each = f"{seconds * 1e9 / count:.1f} ns"
        rows.append([name, f"{count:,}", f"{seconds:.2f} s", each, f"{megabytes:.0f} MB"])
    return rows


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "zones.sl"
        rows = rows_for(MOST_ZONES // 10, path) + rows_for(MOST_ZONES, path)
    print_table(["", "Zones", "Time", "For each", "Memory"], rows)
