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


def compare(title: str, target: Command, folder: Path) -> list[str]:
    recording = folder / "cost.sl"
    dwarf = ["perf", "record", "-N", "-e", "cpu-clock", "-F", str(RATE), "--call-graph", "dwarf"]
    profilers: list[Command] = [
        [],
        [targets.build("empty_bpf.c", folder), str(RATE)],
        [STACKLINE, "record", "--engine", "bpf", "-o", recording, "--"],
        [*dwarf, "--no-bpf-event", "-B", "-o", folder / "perf.data", "--"],
    ]
    rounds = []
    samples = complete = 0
    for _ in range(ROUNDS):
        rounds.append([targets.run_profiler([*p, *target]).short_gaps_s for p in profilers])
        info = stackline_json("info", recording)
        samples += info["samples"]
        complete += info["complete_stacks"]

    background, *gaps = map(statistics.median, zip(*rounds, strict=True))
    floor, ours, perf = (1e6 * (gap - background) / (RATE * SECONDS) for gap in gaps)
    cells = [f"{taken:.1f} µs, {taken / floor:.2f}x" for taken in (ours, perf)]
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
        rows = [compare(title, target, folder) for title, target in cases.items()]
    header = [
        "Stack",
        "Empty BPF program",
        "stackline",
        "perf, DWARF",
        "Complete",
    ]
    print_table(header, rows)
