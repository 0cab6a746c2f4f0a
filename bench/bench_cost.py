"""The time that a sample at 999 Hz takes from the target, beside that of an empty BPF program."""

import statistics
import tempfile
from pathlib import Path

from support import pythons
from support.cli import STACKLINE, stackline_json

from bench import targets
from bench.table import print_table
from bench.targets import Command

RATE = 999
# Many short runs in turn, since the machine's speed drifts from second to second.
SECONDS = 1.5
ROUNDS = 11


def under_perf(target: Command, folder: Path) -> Command:
    dwarf = ["perf", "record", "-N", "-e", "cpu-clock", "-F", str(RATE), "--call-graph", "dwarf"]
    return [*dwarf, "--no-bpf-event", "-B", "-o", folder / "perf.data", "--", *target]


def compare(title: str, target: Command, peer: Command | None, folder: Path) -> list[str]:
    """`peer` is the target under another profiler."""
    recording = folder / "cost.sl"
    commands: list[Command] = [
        target,
        [targets.build("empty_bpf.c", folder), str(RATE), *target],
        [STACKLINE, "record", "--engine", "bpf", "-r", str(RATE), "-o", recording, "--", *target],
        *([peer] if peer else []),
    ]
    rounds = []
    samples = complete = 0
    for _ in range(ROUNDS):
        rounds.append([targets.run_profiler(command).short_gaps_s for command in commands])
        info = stackline_json("info", recording)
        samples += info["samples"]
        complete += info["complete_stacks"]

    background, *gaps = map(statistics.median, zip(*rounds, strict=True))
    floor, *profilers = (1e6 * (gap - background) / (RATE * SECONDS) for gap in gaps)
    cells = [f"{taken:.1f} µs, {taken / floor:.2f}x" for taken in profilers]
    cells += [] if peer else [""]
    return [title, f"{floor:.1f} µs", *cells, f"{complete / samples:.2%}"]


def run() -> None:
    print(f"For each sample. Medians of {ROUNDS} runs of {SECONDS} s.\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cases = {f"{targets.DEPTH} native frames": targets.native_target(folder, SECONDS)}
        for title, version in (("Python 3.13", "3.13"), ("Debian's 3.11", "debian")):
            target = targets.python_target(folder, SECONDS, python=pythons.python(version))
            cases[f"{targets.DEPTH} frames, {title}"] = target
        cases["1 frame, Debian's 3.11"] = targets.python_target(folder, SECONDS, depth=1)
        rows = [
            compare(title, target, under_perf(target, folder), folder)
            for title, target in cases.items()
        ]
    header = [
        "Stack",
        "Empty BPF program",
        "stackline",
        "perf, DWARF",
        "Complete",
    ]
    print_table(header, rows)
