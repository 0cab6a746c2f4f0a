"""What one event costs a program that does nothing but cause it."""

import statistics
import subprocess
import tempfile
from pathlib import Path

from support.cli import STACKLINE

from bench import targets
from bench.table import print_table
from bench.targets import Command

ROUNDS = 5
EVENTS = {
    "page-faults": "fault",
    "rss-growth": "fault",
    "syscalls:sys_enter_getppid": "syscall",
    "call:query": "call",
}


def run() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = targets.build("faults.c", folder)
        record: Command = [STACKLINE, "record", "-q", "-o", folder / "events.sl"]
        rows = []
        for event, kind in EVENTS.items():
            ways: list[Command] = [
                record,
                [*record, "-e", event],
                [*record, "-e", event, "--period", "1"],
                [*record, "-e", event, "--engine", "perf"],
            ]
            times = [
                [float(subprocess.check_output([*way, "--", program, kind])) for way in ways]
                for _ in range(ROUNDS)
            ]
            medians = map(statistics.median, zip(*times, strict=True))
            rows.append([event, *(f"{ns / 1000:.2f} µs" for ns in medians)])
        print_table(["Event", "Without -e", "Default period", "--period 1", "perf engine"], rows)
