"""The cost of a sample and of start-up, beside those of the last release, which it builds."""

import statistics
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from support import needs, pythons
from support.cli import STACKLINE

from bench import targets
from bench.program_time import tick_program_seconds
from bench.table import print_table
from bench.targets import Command
from bench.usage import measure

RELEASE = "fd5f6a7"
RATE = 999
SECONDS = 1.0
ROUNDS = 35
START_ROUNDS = 201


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
    low, middle, high = statistics.quantiles([ours / theirs for ours, theirs in pairs], n=4)
    return [title, *medians, f"{middle:.2f}x", f"{low:.2f} to {high:.2f}"]


def run() -> None:
    release = Path(needs.cached("release", RELEASE, build_release)) / "build/stackline"
    programs = [Path(STACKLINE), release]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def record(program: Path, target: Command) -> Command:
            return [program, "record", "--engine", "bpf", "-o", folder / "a.sl", "--", *target]

        def start_up(program: Path) -> list[float]:
            usage = measure(record(program, ["true"]))
            return [1e3 * usage.wall_s, 1e3 * usage.cpu_s]

        def ticks_alone(program: Path) -> list[float]:
            seconds = tick_program_seconds(partial(record, program), ["sleep", str(SECONDS)])
            return [1e6 * seconds / (RATE * SECONDS)]

        def sample_rows(title: str, target: Command) -> list[list[str]]:
            def sample(program: Path) -> list[float]:
                result = targets.run_profiler(record(program, target))
                kernel_s = tick_program_seconds(partial(record, program), target)
                times = result.short_gaps_s, kernel_s, result.own_cpu_s
                return [1e6 * seconds / (RATE * SECONDS) for seconds in times]

            gaps, kernel, own = in_turns(programs, ROUNDS, sample)
            return [
                row(f"{title}: the target's gaps", gaps, "µs"),
                row("  the kernel program", kernel, "µs"),
                row("  the recorder's CPU", own, "µs"),
            ]

        wall, cpu = in_turns(programs, START_ROUNDS, start_up)
        rows = [row("record -- true", wall, "ms"), row("  its CPU", cpu, "ms")]
        (ticks,) = in_turns(programs, ROUNDS, ticks_alone)
        rows.append(row("Every CPU idle: the kernel program", ticks, "µs"))
        rows += sample_rows(
            f"{targets.DEPTH} native frames", targets.native_target(folder, SECONDS)
        )
        for title, version in (("Python 3.13", "3.13"), ("Debian's 3.11", "debian")):
            target = targets.python_target(folder, SECONDS, python=pythons.python(version))
            rows += sample_rows(f"{targets.DEPTH} frames, {title}", target)
    print(f"In turns: {START_ROUNDS} starts, and for each sample {ROUNDS} runs of {SECONDS} s.\n")
    print_table(["", "stackline", RELEASE, "Ratio", "Its quartiles"], rows)
