"""What --idle costs a program that does nothing but switch, and one with many idle threads."""

import statistics
import subprocess
import tempfile
from pathlib import Path

from support.cli import STACKLINE

from bench import library_stacks, targets
from bench.table import print_table, spread
from bench.targets import Command, Completeness

ROUNDS = 21
BOUNCES = 100_000
SECONDS = 5.0
ALONE = "no profiler"
RECORDING = "idle.sl"


def switching(folder: Path, record: Command) -> None:
    bounce: Command = [targets.build("bounce.c", folder), str(BOUNCES)]
    ways: dict[str, Command] = {
        ALONE: [],
        "the timer alone": [targets.build("empty_bpf.c", folder), "999"],
        "stackline record": record,
        "stackline record --idle, with hardly a sample": [*record, "--idle", "-r", "9"],
        "stackline record --idle": [*record, "--idle"],
    }
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    complete = {name: Completeness() for name in ways if name.startswith("stackline")}
    for _ in range(ROUNDS):
        for name, prefix in ways.items():
            seconds[name].append(float(subprocess.check_output([*prefix, *bounce])))
            if name in complete:
                complete[name].add(folder / RECORDING)
    rows = [
        [
            name,
            f"{1e6 * statistics.median(times) / BOUNCES:.2f} µs",
            spread([time / alone for time, alone in zip(times, seconds[ALONE], strict=True)]),
            str(complete.get(name, "")),
        ]
        for name, times in seconds.items()
    ]
    print_table(["Two processes bounce a byte", "A round trip", "Slowdown", "Complete"], rows)


def idle_threads(folder: Path, record: Command) -> None:
    rows = []
    for count in (0, 1000):
        target = library_stacks.python(folder, SECONDS, idle_threads=count)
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
        record: Command = [STACKLINE, "record", "-q", "--engine", "bpf", "-o", folder / RECORDING]
        switching(folder, record)
        idle_threads(folder, record)
