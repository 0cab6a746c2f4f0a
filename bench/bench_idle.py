"""What --idle costs a program that does nothing but switch, and one with many idle threads."""

import statistics
import subprocess
import tempfile
from pathlib import Path

from support.cli import STACKLINE

from bench import targets
from bench.table import print_table
from bench.targets import Command

ROUNDS = 7
BOUNCES = 300_000
SECONDS = 5.0


def switching(folder: Path, record: Command) -> None:
    bounce: Command = [targets.build("bounce.c", folder), str(BOUNCES)]
    ways: dict[str, Command] = {
        "no profiler": [],
        "stackline record": record,
        "stackline record --idle": [*record, "--idle"],
    }
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, prefix in ways.items():
            seconds[name].append(float(subprocess.check_output([*prefix, *bounce])))
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    print_table(
        ["Two processes bounce a byte on one core", "A round trip", "Slowdown"],
        [
            [name, f"{1e6 * time / BOUNCES:.2f} µs", f"{time / medians['no profiler']:.2f}x"]
            for name, time in medians.items()
        ],
    )


def idle_threads(folder: Path, record: Command) -> None:
    rows = []
    for count in (0, 1000):
        target = targets.python_target(folder, SECONDS, count)
        runs = [targets.run_profiler([*record, "--idle", *target]) for _ in range(3)]
        taken = statistics.median(run.short_gaps_s for run in runs) / SECONDS
        own_cpu_s = statistics.median(run.own_cpu_s for run in runs)
        rows.append([str(count), f"{taken:.2%}", f"{1e3 * own_cpu_s:.0f} ms"])
    print_table(
        ["Idle Python threads", "Gaps in the busy one", f"Own CPU in {SECONDS:.0f} s"], rows
    )


def run() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        record: Command = [STACKLINE, "record", "-q", "--engine", "bpf", "-o", folder / "idle.sl"]
        switching(folder, record)
        idle_threads(folder, record)
