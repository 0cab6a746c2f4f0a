"""A whole job beside perf: start, record clang as it compiles C++, and report with names."""

import re
import shutil
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from support.cli import STACKLINE, stackline_json
from support.programs import clang

from bench.table import fraction, print_table
from bench.targets import Command
from bench.usage import measure

ROUNDS = 5
FUNCTIONS = 18  # Some five seconds of compiling.


def medians(*figures: Callable[[], float]) -> list[float]:
    """The figures take turns, so that a slow spell of the machine meets them all."""
    rounds = [[figure() for figure in figures] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def seconds_of(*command: str | Path) -> Callable[[], float]:
    return lambda: measure(command).wall_s


def row(name: str, ours: float, theirs: float, style: str) -> list[str]:
    return [name, style.format(ours), style.format(theirs), fraction(ours, theirs)]


class Job:
    def __init__(self, folder: Path) -> None:
        self.recording, self.data = folder / "clang.sl", folder / "perf.data"
        self.perf_cache = folder / "perf-cache"
        self.compiler: Command = clang(folder, FUNCTIONS)
        self.perf: Command = ["perf", "--buildid-dir", self.perf_cache]
        self.our_record: Command = [STACKLINE, "record", "--engine", "bpf", "-o", self.recording]
        self.our_report: Command = [STACKLINE, "report", self.recording]
        self.perf_report: Command = [
            *self.perf,
            "report",
            "--stdio",
            "--no-inline",
            "-i",
            self.data,
        ]

    def perf_record(self, *options: str) -> Command:
        return [*self.perf, "record", "-e", "cpu-clock", "-F", "999", *options, "-o", self.data]

    def added_s(self, record: Command, report: Command) -> float:
        """Beyond the compiler's own time in that very run, which leaves out what ticks take."""
        shutil.rmtree(self.perf_cache, ignore_errors=True)
        timed = ["/usr/bin/time", "-f", "compiled in %e", *self.compiler]
        recording = measure([*record, "--", *timed])
        compiling_s = float(re.findall(r"compiled in (\S+)", recording.output)[0])
        return recording.wall_s - compiling_s + measure(report).wall_s

    def peak_mb(self, record: Command) -> float:
        return measure([*record, "--", *self.compiler], watch_memory=True).peak_bytes / 1e6


def run() -> None:
    with tempfile.TemporaryDirectory() as name:
        job = Job(Path(name))
        dwarf = job.perf_record("--call-graph", "dwarf")
        empty = medians(
            seconds_of(*job.our_record, "--", "true"), seconds_of(*job.perf_record(), "--", "true")
        )
        memory = (
            job.peak_mb(job.our_record),
            job.peak_mb(job.perf_record("--call-graph=dwarf,65528")),
        )
        added = medians(
            lambda: job.added_s(job.our_record, job.our_report),
            lambda: job.added_s(dwarf, job.perf_report),
        )
        perf_output = measure([*dwarf, "--", *job.compiler]).output
        reporting = medians(seconds_of(*job.our_report), seconds_of(*job.perf_report))
        info = stackline_json("info", job.recording)
        our_bytes = job.recording.stat().st_size / info["samples"]
        perf_bytes = job.data.stat().st_size / int(re.findall(r"(\d+) samples", perf_output)[-1])

    complete = info["complete_stacks"] / info["samples"]
    print(f"{info['samples']} samples, {complete:.2%} complete. Medians of {ROUNDS} runs.\n")
    rows = [
        row("Bytes for each sample", our_bytes, perf_bytes, "{:,.0f}"),
        row("Peak memory; perf with 64 KB of stack", *memory, "{:.0f} MB"),
        row("record -- true", empty[0], empty[1], "{:.3f} s"),
        row("Time added by recording and reporting", added[0], added[1], "{:.3f} s"),
        row("report", reporting[0], reporting[1], "{:.3f} s"),
    ]
    print_table(["", "stackline", "perf", "Ratio"], rows)
