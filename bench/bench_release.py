"""The cost of a sample and of start-up, beside those of the last release, which it builds."""

import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from support import needs, pythons
from support.cli import STACKLINE

from bench import library_stacks
from bench.program_time import tick_program_seconds
from bench.table import print_table, spread
from bench.targets import Command, Completeness
from bench.usage import measure

RELEASE = "fd5f6a7"
SECONDS = 3.0
ROUNDS = 7
PYTHONS = "3.11", "3.13"
START_ROUNDS = 101
# The second may start any program, and so gets Python's walker.
STARTS = ["true"], ["env", "true"]


def build_release(folder: Path) -> None:
    folder.mkdir()
    root = Path(__file__).parent.parent
    archive = subprocess.run(
        ["git", "-C", root, "archive", RELEASE], capture_output=True, check=True
    )
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    for step in (["-S", ".", "-B", "build", "-G", "Ninja"], ["--build", "build"]):
        subprocess.run(["cmake", *step], cwd=folder, stdout=subprocess.DEVNULL, check=True)


def in_turns(
    programs: Sequence[Path], rounds: int, run: Callable[[Path], Sequence[float]]
) -> list[list[tuple[float, float]]]:
    """For each figure that `run` returns, its pairs of ours and the release's."""
    results = []
    for number in range(rounds):
        order = programs if number % 2 else programs[::-1]
        figures = {program: run(program) for program in order}
        results.append(list(zip(figures[programs[0]], figures[programs[1]], strict=True)))
    return [list(pairs) for pairs in zip(*results, strict=True)]


def row(title: str, pairs: Sequence[tuple[float, float]], unit: str) -> list[str]:
    medians = [f"{statistics.median(side):.1f} {unit}" for side in zip(*pairs, strict=True)]
    return [title, *medians, spread([ours / theirs for ours, theirs in pairs])]


def record(program: Path, recording: Path, target: Command) -> Command:
    return [program, "record", "--engine", "bpf", "-o", recording, "--", *target]


def start_rows(programs: Sequence[Path], recording: Path, command: Command) -> list[list[str]]:
    def start(program: Path) -> list[float]:
        usage = measure(record(program, recording, command))
        return [1e3 * usage.cpu_s, 1e3 * usage.wall_s]

    cpu, wall = in_turns(programs, START_ROUNDS, start)
    title = f"record -- {' '.join(map(str, command))}"
    return [[*row(f"{title}: CPU", cpu, "ms"), ""], [*row("  elapsed", wall, "ms"), ""]]


def sample_row(programs: Sequence[Path], recording: Path, title: str, target: Command) -> list[str]:
    complete = {program: Completeness() for program in programs}

    def sample(program: Path) -> list[float]:
        seconds = tick_program_seconds(partial(record, program, recording), target)
        before = complete[program].samples
        complete[program].add(recording)
        return [1e6 * seconds / (complete[program].samples - before)]

    (pairs,) = in_turns(programs, ROUNDS, sample)
    return [*row(f"{title}: kernel program", pairs, "µs"), ", ".join(map(str, complete.values()))]


def stacks(folder: Path) -> dict[str, Command]:
    """STACKLINE_BENCH_SCRIPT may name a further Python script, which is given the seconds."""
    found = {"C": library_stacks.c(folder, SECONDS)}
    for version in PYTHONS:
        found[f"Python {version}"] = library_stacks.python(folder, SECONDS, version)
        if script := os.environ.get("STACKLINE_BENCH_SCRIPT"):
            found[f"{Path(script).name}, {version}"] = [
                pythons.python(version),
                script,
                str(SECONDS),
            ]
    return found


def run() -> None:
    release = Path(needs.cached("release", RELEASE, build_release)) / "build/stackline"
    programs = [Path(STACKLINE), release]
    with tempfile.TemporaryDirectory() as name:
        recording = Path(name, "a.sl")
        rows = [each for command in STARTS for each in start_rows(programs, recording, command)]
        rows += [sample_row(programs, recording, *each) for each in stacks(Path(name)).items()]
    print(f"In turns: {START_ROUNDS} starts, and for each stack {ROUNDS} runs of {SECONDS} s.\n")
    print_table(["", "stackline", RELEASE, "Ratio, with quartiles", "Complete"], rows)
